"""Measuring a Parquet file before it is read. Polars allocates what a page header claims and does not show the claims,
so this walks the footer and the page headers, which are in Thrift's compact protocol."""

import mmap
from pathlib import Path
from typing import Any

from fairshift.errors import InputError
from fairshift.tables.context import damaged
from fairshift.tables.options import Limits

# Field numbers, from the format's parquet.thrift.
_SCHEMA, _FILE_ROWS, _ROW_GROUPS = 2, 3, 4
_CHILDREN, _TYPE_LENGTH = 5, 2
_COLUMNS, _GROUP_ROWS = 1, 3
_COLUMN_METADATA = 3
_CHUNK_BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET, _PATH = 7, 9, 11, 3
_PAGE_EXPANDED, _PAGE_BYTES, _DATA_PAGES, _DICTIONARY_PAGE = 2, 3, (5, 8), 7
_VALUES = 1
_DEEPEST = 32
_LONGEST_FOOTER = 64 * 2**20


def check_parquet(path: Path, limits: Limits) -> None:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            _check(data, limits)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError):
        raise damaged("Parquet") from None


def _check(data: mmap.mmap, limits: Limits) -> None:
    footer_bytes = int.from_bytes(data[-8:-4], "little")
    _require(data[-4:] == b"PAR1" and footer_bytes <= min(len(data) - 12, _LONGEST_FOOTER))
    footer = _Thrift(data, len(data) - 8 - footer_bytes).struct()
    rows, schema = footer[_FILE_ROWS], footer[_SCHEMA]
    limits.check_shape(rows, schema[0].get(_CHILDREN, 0))
    _require(all(0 <= element.get(_CHILDREN, 0) < len(schema) for element in schema))
    _require(sum(bool(element.get(_CHILDREN)) for element in schema) <= 1_000)  # nesting is read by recursion
    _require(all(group[_GROUP_ROWS] >= 0 for group in footer[_ROW_GROUPS]))
    _require(rows == sum(group[_GROUP_ROWS] for group in footer[_ROW_GROUPS]))
    expanded = rows * sum(abs(element.get(_TYPE_LENGTH, 0)) for element in schema)
    for group in footer[_ROW_GROUPS]:
        for column in group[_COLUMNS] if group[_GROUP_ROWS] else ():
            expanded += _chunk_size(data, column[_COLUMN_METADATA], group[_GROUP_ROWS])
            limits.check_bytes(expanded)


def _chunk_size(data: mmap.mmap, chunk: dict[int, Any], rows: int) -> int:
    """What the pages of one column in one row group say that they expand to."""
    start = chunk.get(_DICTIONARY_OFFSET) or chunk[_DATA_OFFSET]
    end = start + chunk[_CHUNK_BYTES]
    _require(0 <= start <= end <= len(data))
    thrift, expanded, values = _Thrift(data, start), 0, 0
    while thrift.position < end:
        page = thrift.struct()
        _require(page[_PAGE_BYTES] >= 0 and page[_PAGE_EXPANDED] >= 0)
        entries = page.get(_DICTIONARY_PAGE, {}).get(_VALUES, 0)
        _require(0 <= entries <= 8 * page[_PAGE_EXPANDED])
        values += sum(abs(page[kind][_VALUES]) for kind in _DATA_PAGES if kind in page)
        expanded += page[_PAGE_EXPANDED]
        thrift.position += page[_PAGE_BYTES]
    is_nested = len(chunk[_PATH]) > 1  # and so never read
    _require(is_nested or values == rows)
    return 0 if is_nested else expanded


def _require(condition: bool) -> None:
    if not condition:
        raise damaged("Parquet")


class _Thrift:
    """Reads integers, lists and structs, and steps over every other value."""

    def __init__(self, data: mmap.mmap, position: int) -> None:
        self._data = data
        self.position = position

    def struct(self, depth: int = 0) -> dict[int, Any]:
        fields, number = {}, 0
        while header := self._byte():
            number = number + (header >> 4) if header >> 4 else self._integer()
            kind = header & 15
            fields[number] = kind == 1 if kind in (1, 2) else self._value(kind, depth + 1)
        return fields

    def _value(self, kind: int, depth: int) -> Any:
        _require(depth < _DEEPEST and 1 <= kind <= 12 and kind != 11)
        if kind in (4, 5, 6):
            return self._integer()
        if kind == 12:
            return self.struct(depth)
        if kind in (9, 10):
            header = self._byte()
            length = self._unsigned() if header >> 4 == 15 else header >> 4
            return [self._value(header & 15, depth + 1) for _ in range(length)]
        skipped = self._unsigned() if kind == 8 else 8 if kind == 7 else 1
        self.position += skipped
        _require(self.position <= len(self._data))
        return None

    def _byte(self) -> int:
        self.position += 1
        return self._data[self.position - 1]

    def _unsigned(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise damaged("Parquet")

    def _integer(self) -> int:
        value = self._unsigned()
        return (value >> 1) ^ -(value & 1)
