"""JSON and JSON Lines. A list of records, or one record to a line, is read a record at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO, Any, TypeGuard

import json_stream
import polars as pl
from json_stream.base import StreamingJSONBase, StreamingJSONList
from json_stream.select_tokenizer import default_tokenizer
from json_stream.tokenizer import TokenType

from fairshift.errors import InputError, LimitError
from fairshift.tables.cells import unsupported_column
from fairshift.tables.context import ReadContext, duplicate_column
from fairshift.tables.formats.text import open_text
from fairshift.tables.frames import series_of
from fairshift.tables.names import column_key, literal_name

# Records are Python objects until a batch of them becomes a frame, and take about ten times their text.
_BATCH_ROWS = 10_000
_BATCH_CHARS = 8 * 2**20
_PIECE_CHARS = 8 * 2**10  # handed to the parser at a time; a record may pass its limit by this much
_CELLS = frozenset({str, int, float, bool, type(None)})
_END = object()
_DEEPEST = 32  # far more than any record has, and far less than Python's limit on recursion
# Half of an emoji, left where a program cut text short. The group matches the escapes that must stay as they are.
_LONE_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


@dataclass(kw_only=True)
class _Progress:
    """How far the parser has read. It reports no position itself, and has no limit on the length of a value."""

    line: int = 0
    chars: int = 0
    value_start: int = 0
    value_limit: int
    refusal: Exception | None = None
    """What went wrong in reading the text, which the parser would report as an error of its own."""

    def start_value(self, limit: int) -> None:
        self.value_start, self.value_limit = self.chars, limit

    def pieces(self, text: IO[str]) -> Iterator[str]:
        rest, line = "", 1
        try:
            while piece := rest + text.readline(_PIECE_CHARS):
                if self.chars - self.value_start > self.value_limit:
                    raise LimitError("row_too_long.json", limit=self.value_limit)
                end = max(piece.rfind(","), piece.rfind("\n")) + 1 or len(piece)  # so as not to split an escape
                piece, rest = piece[:end], piece[end:]
                self.line, self.chars = line, self.chars + end
                line += piece.endswith("\n")
                yield _LONE_SURROGATE.sub(lambda found: found[1] or "\ufffd", piece) if "\\" in piece else piece
        except Exception as error:
            self.refusal = error
            raise


def json_batches(context: ReadContext, encoding: str) -> Iterator[pl.DataFrame]:
    context.names_vary = True
    spellings: dict[str, str] = {}
    progress = _Progress(value_limit=context.limits.max_row_bytes)
    with open_text(context, encoding) as text:
        batch, batch_start, needed = [], 0, {column.name for column in context.inputs.values()}
        for row, record in enumerate(_records(context, text, progress), 1):
            if not isinstance(record, dict):
                raise InputError("invalid_json.not_an_object", row=row)
            if not record.keys() >= needed:
                needed = _names_of_inputs(context, record, row)
            batch.append(record)
            progress.start_value(context.limits.max_row_bytes)
            if len(batch) == _BATCH_ROWS or progress.chars - batch_start > _BATCH_CHARS:
                yield _frame(context, batch, spellings)
                batch, batch_start = [], progress.chars
        if batch:
            yield _frame(context, batch, spellings)


def _names_of_inputs(context: ReadContext, record: dict[str, Any], row: int) -> set[str]:
    """How a record spells the model's inputs. One that lacks any is refused, as it would be if it came alone."""
    names = {column_key(name): name for name in record}
    for key, column in context.inputs.items():
        if key not in names:
            name = column.name
            raise InputError("unknown_column.in_record", field=name, row=row, column=name, names=list(record))
    return {names[key] for key in context.inputs}


def _records(context: ReadContext, text: IO[str], progress: _Progress) -> Iterator[Any]:
    """The entries of one list, the rows of one object around the table, or else the file's values one by one."""
    try:
        values = json_stream.load_many(progress.pieces(text), tokenizer=_checked_tokens)
        for first in islice(values, 1):
            if isinstance(first, StreamingJSONList):
                yield from (_loaded(context, record) for record in first)
                if next(values, _END) is not _END:
                    raise ValueError("text after the list")
            elif context.options.format == "jsonl":
                yield _loaded(context, first)
            else:
                progress.start_value(context.limits.max_document_bytes)
                document = _loaded(context, first)
                progress.start_value(context.limits.max_row_bytes)
                second = next(values, _END)
                yield from _unwrapped(context, document) if second is _END else [document, _loaded(context, second)]
        yield from (_loaded(context, record) for record in values)
    except InputError:
        raise
    except (ValueError, OSError):
        raise progress.refusal or InputError("invalid_json.broken", line=progress.line) from None


def _checked_tokens(*arguments: Any, **options: Any) -> Iterator[tuple[Any, Any]]:
    """The parser's tokens. By itself it takes two values with no comma between them, as in a file edited by hand."""
    depth, after_value, operator = 0, False, TokenType.OPERATOR
    for token in default_tokenizer(*arguments, **options):
        mark = token[1] if token[0] == operator else None
        if after_value and depth and mark in (None, "{", "["):
            raise ValueError("a comma is lacking")
        if mark is None:
            after_value = True
        else:
            after_value = mark in "]}"
            depth += (mark in "[{") - after_value
        yield token


def _loaded(context: ReadContext, value: Any, depth: int = 0) -> Any:
    """A value that the parser is streaming, as plain lists and dicts."""
    if not isinstance(value, StreamingJSONBase):
        return value
    if depth > _DEEPEST:
        raise LimitError("too_deep.json", limit=_DEEPEST)
    if isinstance(value, StreamingJSONList):
        return [_loaded(context, item, depth + 1) for item in value]
    pairs = [
        (name, item if type(item) in _CELLS else _loaded(context, item, depth + 1)) for name, item in value.items()
    ]
    record = dict(pairs)
    if len(record) < len(pairs):
        for name, item in pairs:
            if item != record[name] and context.wants(name):
                raise duplicate_column(name)
    return record


def _unwrapped(context: ReadContext, document: Any) -> Iterable[Any]:
    """The records in an object that holds the whole table, in the shapes that pandas and most APIs write."""
    if not isinstance(document, dict) or not document:
        return [document]
    values = list(document.values())
    names, rows = document.get("columns"), document.get("data")
    lists = [key for key, value in document.items() if value and _all(value, dict)]
    note = partial(context.note, "json_shape", option="format", routine=True)
    if _all(names, str) and _all(rows, list) and all(len(row) == len(names) for row in rows):
        note(shape="split")
        names = context.distinct_names(names)
        return (dict(zip(names, row, strict=True)) for row in rows)
    if len(lists) == 1 and not (context.wanted and any(map(context.wants, document.keys() - lists))):
        note(shape="records", key=lists[0])
        return list(document[lists[0]])
    if _all(values, list) and len(set(map(len, values))) == 1:
        note(shape="lists")
        return (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True))
    if not (_all(values, dict) and all(value.keys() == values[0].keys() for value in values)):
        return [document]
    if all(map(str.isdigit, document)) and not all(map(str.isdigit, values[0])):
        note(shape="index")
        return values
    note(shape="columns")
    return ({name: document[name][key] for name in document} for key in values[0])


def _all(values: Any, kind: type) -> TypeGuard[list[Any]]:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _frame(context: ReadContext, records: list[dict[str, Any]], spellings: dict[str, str]) -> pl.DataFrame:
    """`spellings` keeps the first spelling of each name, so that `Age` in one record is `age` in another."""
    columns: dict[str, list[Any]] = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        tidy = literal_name(" ".join(key.split()))
        name = spellings.setdefault(tidy.casefold(), tidy)
        context.limits.check_shape(0, len(spellings))
        values = [record.get(key) for record in records]
        if name in columns:
            pairs = list(zip(columns[name], values, strict=True))
            if context.wants(name) and any(None not in pair and pair[0] != pair[1] for pair in pairs):
                raise duplicate_column(name)
            values = [new if old is None else old for old, new in pairs]
        columns[name] = values
    series = {name: _column(context, name, values) for name, values in columns.items()}
    return pl.DataFrame(series) if series else pl.DataFrame(height=len(records))


def _column(context: ReadContext, name: str, values: list[Any]) -> pl.Series:
    is_nested = {list, dict} & set(map(type, values))
    if is_nested and context.wanted and context.wants(name):
        raise unsupported_column(name)
    try:
        if is_nested:
            context.note("nested", column=name)
            values = [json.dumps(value) if isinstance(value, list | dict) else value for value in values]
        return series_of(name, values)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        raise InputError("invalid_json.long_number", field=name, column=name) from None
