"""JSON and JSON Lines. A list of records, or one record to a line, is read a record at a time."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any, TypeGuard

import polars as pl

from fairshift.errors import InputError, LimitError
from fairshift.tables.cells import unsupported_column
from fairshift.tables.context import ReadContext, duplicate_column
from fairshift.tables.formats.streams import CHUNK, open_text
from fairshift.tables.frames import series_of
from fairshift.tables.names import literal_name

_BATCH_ROWS = 10_000
_BATCH_CHARS = 8 * 2**20
_DEEPEST = 32
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Scanner:
    """JSON values one after another, from a text that is never in memory whole."""

    def __init__(self, context: ReadContext, text: IO[str]) -> None:
        self._context = context
        self._text = text
        self._buffer, self._position, self._lines_before, self._chars_before = "", 0, 0, 0
        self._decode = json.JSONDecoder(object_pairs_hook=self._object).raw_decode

    @property
    def chars_read(self) -> int:
        return self._chars_before + self._position

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._position = _SPACE.match(self._buffer, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._position += found
        return found

    def value(self, limit: int) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 16
                if cut_short and len(self._buffer) - self._position > limit:
                    raise _too_long(limit) from None
                position = error.pos - self._position
                if not (cut_short and self._read_more()):
                    raise self.fault(position) from None
            except RecursionError:
                raise _too_deep() from None
            except InputError:
                raise
            except ValueError:  # an integer of thousands of digits
                raise self.fault() from None
            else:
                if end - self._position > limit:
                    raise _too_long(limit)
                self._position = end
                return value

    def fault(self, offset: int = 0) -> InputError:
        line = self._lines_before + self._buffer.count("\n", 0, self._position + offset) + 1
        message = f"The JSON is broken or cut short on line {line}. It may hold no comment, code fence or spare comma."
        return InputError("invalid_json", message)

    def _read_more(self) -> bool:
        more = self._text.read(max(CHUNK, len(self._buffer) - self._position))
        self._lines_before += self._buffer.count("\n", 0, self._position)
        self._chars_before += self._position
        self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            self._context.distinct_names([name for name, _ in pairs])
        return record


def json_batches(context: ReadContext, encoding: str) -> Iterator[pl.DataFrame]:
    context.names_vary = True
    spellings: dict[str, str] = {}
    with open_text(context.path, encoding) as text:
        scanner = _Scanner(context, text)
        batch, batch_start = [], 0
        for row, record in enumerate(_records(context, scanner), 1):
            if not isinstance(record, dict):
                message = f'Record {row} is not an object. Write the table as [{{"column": value, ...}}, ...].'
                raise InputError("invalid_json", message, row=row)
            batch.append(record)
            if len(batch) == _BATCH_ROWS or scanner.chars_read - batch_start > _BATCH_CHARS:
                yield _frame(context, batch, spellings)
                batch, batch_start = [], scanner.chars_read
        if batch:
            yield _frame(context, batch, spellings)


def _records(context: ReadContext, scanner: _Scanner) -> Iterator[Any]:
    limits = context.limits
    if scanner.take("["):
        more = not scanner.take("]")
        while more:
            yield scanner.value(limits.max_row_bytes)
            more = scanner.take(",")
            if not more and not scanner.take("]"):
                raise scanner.fault()
        if scanner.peek():
            raise scanner.fault()
        return
    if scanner.peek() and context.options.format != "jsonl":
        first = scanner.value(limits.max_document_bytes)
        yield from [first] if scanner.peek() else _unwrapped(context, first)
    while scanner.peek():
        yield scanner.value(limits.max_row_bytes)


def _unwrapped(context: ReadContext, document: Any) -> Iterator[Any]:
    """The records in an object that holds the whole table, in the shapes that pandas and most APIs write."""
    if not isinstance(document, dict) or not document:
        return iter([document])
    values = list(document.values())
    names, rows = document.get("columns"), document.get("data")
    lists = [key for key, value in document.items() if value and _all(value, dict)]
    if _all(names, str) and _all(rows, list) and all(len(row) == len(names) for row in rows):
        context.distinct_names(names)
        shape, records = "'columns' and 'data'", (dict(zip(names, row, strict=True)) for row in rows)
    elif len(lists) == 1 and not (context.wanted and any(map(context.wants, document.keys() - lists))):
        shape, records = f"the list {lists[0]!r}", (record for record in document[lists[0]])
    elif _all(values, list) and len(set(map(len, values))) == 1:
        shape, records = (
            "a list for each column",
            (dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)),
        )
    elif _all(values, dict) and all(value.keys() == values[0].keys() for value in values):
        if all(map(str.isdigit, document)) and not all(map(str.isdigit, values[0])):
            shape, records = "an object for each row", (record for record in values)
        else:
            shape, records = (
                "an object for each column",
                ({name: document[name][key] for name in document} for key in values[0]),
            )
    else:
        return iter([document])
    context.note("json_shape", f"The table was taken from {shape}.", option="format", routine=True)
    return records


def _all(values: Any, kind: type) -> TypeGuard[list[Any]]:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _frame(context: ReadContext, records: list[dict[str, Any]], spellings: dict[str, str]) -> pl.DataFrame:
    """`spellings` keeps the first spelling of each name, so that `Age` in one record is `age` in another."""
    columns: dict[str, list[Any]] = {}
    for key in dict.fromkeys(chain.from_iterable(records)):
        tidy = literal_name(_SURROGATE.sub("\ufffd", " ".join(key.split())))
        name = spellings.setdefault(tidy.casefold(), tidy)
        context.limits.check_shape(0, len(spellings))
        values = [record.get(key) for record in records]
        if name in columns:
            pairs = list(zip(columns[name], values, strict=True))
            if context.wants(name) and any(old is not None and new is not None for old, new in pairs):
                raise duplicate_column(name)
            values = [new if old is None else old for old, new in pairs]
        columns[name] = values
    series = {name: _column(context, name, values) for name, values in columns.items()}
    return pl.DataFrame(series) if series else pl.DataFrame(height=len(records))


def _column(context: ReadContext, name: str, values: list[Any]) -> pl.Series:
    if {list, dict} & set(map(type, values)):
        _check_depth(values)
        if context.wanted and context.wants(name):
            raise unsupported_column(name)
        context.note("nested", f"The lists and objects in {name!r} were kept as text.", column=name)
        values = [json.dumps(value) if isinstance(value, list | dict) else value for value in values]
    try:
        return series_of(name, values)
    except UnicodeEncodeError:  # half of an emoji, which JSON can escape and UTF-8 cannot hold
        return series_of(name, [_SURROGATE.sub("\ufffd", v) if isinstance(v, str) else v for v in values])


def _check_depth(values: list[Any]) -> None:
    for _ in range(_DEEPEST):
        nested = (
            value.values() if isinstance(value, dict) else value for value in values if isinstance(value, list | dict)
        )
        if not (values := list(chain.from_iterable(nested))):
            return
    raise _too_deep()


def _too_deep() -> LimitError:
    return LimitError("too_deep", f"The JSON is nested more than {_DEEPEST} levels deep. Give flat records.")


def _too_long(limit: int) -> LimitError:
    message = f"One JSON object is longer than the limit of {limit:,} bytes. Write a list of records, or JSON Lines."
    return LimitError("row_too_long", message)
