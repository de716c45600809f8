"""Reading applicants' records: from a file, and the cells that a portfolio needs of each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import polars as pl

from fairshift.model import Model
from fairshift.report import InputColumn
from fairshift.tables import (
    Limits,
    ReadOptions,
    category_key,
    category_of,
    column_key,
    find_column,
    matching_columns,
    means_missing,
)
from fairshift.tables.cells import CellError
from fairshift.tables.numbers import FLOAT_EXACT_BOUND
from fairshift.tables.read import column_names, iter_batches
from fairshift_service.errors import Invalid
from fairshift_service.portfolios.schemas import LONGEST_ID, Action

Cells = Mapping[str, Any]
Said = Literal["approve", "decline", "refer", "withdrawn", "not_taken_up"]

_PADDING = re.compile(r"^0+(?=[0-9]+$)")
_MIDNIGHT = re.compile(r"(?<=^[0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00:00(?:\.0+)?Z?$")
_NEGATIONS = {"not", "non", "no", "never"}
# One letter in eight may differ. "Unapproved" is as near to "approved", but has a meaning of its own.
_ALIKE = 0.85
_WORDS: dict[Said, str] = {
    "approve": "approve approved accept accepted grant granted",
    "decline": "decline declined deny denied reject rejected refuse refused unapproved disapproved",
    "refer": "refer referred pending review undecided incomplete",
    "withdrawn": "withdrawn cancelled canceled lapsed expired",
    "not_taken_up": "not_taken_up ntu",
}
_MEANINGS = {word: said for said, words in _WORDS.items() for word in words.split()}


def meaning_of(text: str) -> Said | None:
    """What a decision's usual words say."""
    return _MEANINGS.get(column_key(category_key(text)))


@lru_cache(maxsize=1_024)
def old_action(text: str | None, approvals: frozenset[str]) -> Action | None:
    """What the old policy's value means. None if, taken for a decline, it might turn an approved applicant away."""
    if text is not None and category_key(text) in approvals:
        return "approve"
    if text is None or means_missing(text):
        return None
    words = column_key(key := category_key(text)).split("_")
    said = {meaning_of(text), *map(meaning_of, words)}
    if not said.isdisjoint({"refer", "withdrawn"}):
        return "refer"
    if "decline" in said or ("not_taken_up" not in said and not _NEGATIONS.isdisjoint(words)):
        return "decline"
    return None if said - {None} or get_close_matches(key, approvals, cutoff=_ALIKE) else "decline"


def key_of(applicant_id: str) -> str:
    """The form under which `00123`, `123` and `123.0` are one applicant, since a spreadsheet turns one into another."""
    return _PADDING.sub("", category_of(applicant_id) or "")


def read_id(value: Any, column: str, row: int) -> str:
    # Such a float has lost its last digits, and would stand for several applicants.
    is_rounded = isinstance(value, float) and abs(value) >= FLOAT_EXACT_BOUND
    text = text_of(value, column, row)
    if text is None or len(text) > LONGEST_ID or is_rounded or isinstance(value, bool):
        raise Invalid("invalid_id", field=column, row=row, longest=LONGEST_ID, is_blank=text is None)
    return text


def text_of(value: Any, column: str, row: int) -> str | None:
    try:
        return category_of(value)
    except CellError as error:
        raise error.at(column, row) from None


def cell(record: Cells, name: str, row: int) -> Any:
    return record[name if name in record else find_column(record, name, field=name, table=f"row {row}")]


def optional_cell(record: Cells, name: str, model: Model, row: int) -> Any:
    """As the model's reading rules give it; None if the record has no such column."""
    if name not in record and not matching_columns(record, name):
        return None
    value, rule = cell(record, name, row), model.rules.rule_for(name)
    return rule.read(value) if rule and rule.changes_cells else value


def are_alike(first: Cells, second: Cells) -> bool:
    """Whether two records hold the same, although one came as a file and one as JSON."""

    def plain(record: Cells) -> dict[str, Any]:
        texts = {name: each if isinstance(each, list | dict) else category_of(each) for name, each in record.items()}
        return {
            column_key(name): key_of(_MIDNIGHT.sub("", each)) if isinstance(each, str) else each
            for name, each in texts.items()
            if each is not None
        }

    return first == second or plain(first) == plain(second)


def read_file(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    model: Model,
    required: Sequence[InputColumn],
    optional: Sequence[InputColumn],
    *,
    whole: bool,
) -> Iterator[pl.DataFrame]:
    """These columns as the model reads them, in batches. With `whole`, every other column comes too, as text."""
    names = {column_key(name): name for name in reversed(column_names(path, options, limits))}
    expect = {column_key(each.name): each for each in required}
    others = [InputColumn(name=name, type="category") for name in reversed(names.values()) if whole]
    for each in (*optional, *others):
        if (key := column_key(each.name)) in names:
            expect.setdefault(key, each)
    return iter_batches(path, options, limits, expect=list(expect.values()), rules=model.rules)
