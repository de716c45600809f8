"""A column of real decisions: approved, refused, or not decided yet."""

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.labels import (
    OBVIOUS,
    Given,
    LabelValues,
    as_list,
    encode_labels,
    find_label_values,
    with_counterpart,
)
from fairshift.features.levels import MISSING, Factor, Levels
from fairshift.numerics.arrays import Ints
from fairshift.report import Caution
from fairshift.tables import category_key, category_of, means_missing
from fairshift.wording import listing


def read_decisions(
    series: pl.Series, favourable: Given, unfavourable: Given, pending: Given, *, drop: bool, table: str
) -> tuple[Ints, LabelValues, list[Caution]]:
    """As `encode_labels`. With `drop`, a row may lack a decision, and so may have a value that neither side names."""
    held = [name for name in Factor.of(series).counts() if not means_missing(name)]
    rest = _others(held, favourable, unfavourable, pending)
    if drop and favourable is not None and unfavourable is not None:
        pending, rest = [*as_list(pending), *rest], []
    elif drop and favourable is None and unfavourable is None and len(others := _beside_obvious(rest)) < len(rest):
        pending, rest = [*as_list(pending), *others], _others(rest, others)
    decided = _others(held, pending)
    if not decided:
        raise InputError("missing_decision", f"No row has a decision in column {series.name!r}.", field="decision")
    if len(rest) > (favourable is None) + (unfavourable is None):
        message = (
            f"Column {series.name!r} holds {len(held)} values: {listing(held)}. List the approvals in "
            "positive_decision, the refusals in negative_decision, and those that are no decision in pending_decision."
        )
        raise InputError("invalid_label", message, field="decision")
    # In a file of refusals alone, or of approvals, one side has no value to be found by.
    absent = [
        str(value) for side in (favourable, unfavourable) for value in as_list(side)[:1] if _others(held, side) == held
    ]
    sides = pl.Series(series.name, [*decided, *absent]) if len(decided) == 1 and absent else series
    if len(decided) == 1 and not absent:
        sides = with_counterpart(series.filter(Levels(decided).codes(Factor.of(series)) >= 0))
        if (favourable, unfavourable) != (None, None) and len(Factor.of(sides).counts()) == 1:
            sides = pl.Series(series.name, [*decided, f"not {decided[0]}"])
    values = find_label_values(sides, favourable, unfavourable, pending, decisions=True)
    decisions, warnings = encode_labels(series, values, table=table)
    if not drop and (decisions == MISSING).any():
        row = int(np.argmax(decisions == MISSING)) + 1
        message = (
            f'Row {row} has no decision in column {series.name!r}. Fill it in, or set undecided to "drop" to leave '
            "such rows out and count them."
        )
        raise InputError("missing_decision", message, field="decision", row=row)
    return decisions, values, warnings


def _others(held: list[str], *sides: Given) -> list[str]:
    """The values that none of the sides names."""
    named = Levels([category_of(value) or "" for side in sides for value in as_list(side)])
    return [name for name in held if named.code(name) < 0]


def _beside_obvious(held: list[str]) -> list[str]:
    """The values beside a pair such as yes and no; all of them if there is no such pair."""
    keys = set(map(category_key, held))
    pair = next((pair for pair in OBVIOUS if pair <= keys), frozenset[str]())
    return [name for name in held if category_key(name) not in pair]
