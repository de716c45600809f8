"""From tables and records to encoded rows, by the schema that training fixed.

A row fills exactly one slot of each column. A slot that no training row filled is *untrained*, and gets the value 0.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.aliases import Readings
from fairshift.features.column import Column
from fairshift.features.levels import MISSING, UNSEEN, Factor
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Values, Worded, numbers_in, row_count
from fairshift.numerics.arrays import Bools
from fairshift.tables import category_key, category_of, days_of, find_column, number_of
from fairshift.tables.cells import CellError, each_column

Cell = tuple[int, float, bool]
"""A slot, its value, and whether the cell was a number far outside the training range or an unknown word."""


class Encoder:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self.names = [column.name for column in columns]
        self.starts = np.cumsum([0, *(column.width for column in columns)]).tolist()
        self.width: int = self.starts.pop()
        names = [name for column in columns for name in column.slot_names()]
        self.untrained: Bools = np.array([name is None for name in names])
        self._levels = [column.levels for column in columns]
        self._readings = [Readings(column.categories) for column in columns]
        self._usual = [column.usual_range for column in columns]

    def read(self, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> list[Values]:
        """Each input's values, in the column's own unit."""
        found = [frame[find_column(frame.columns, name, field=name, table=table)] for name in self.names]
        return each_column(partial(self._read, place, series, first_row) for place, series in enumerate(found))

    def encode(self, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> EncodedRows:
        return self.encode_values(self.read(frame, table=table, first_row=first_row))

    def encode_values(self, columns: Sequence[Values]) -> EncodedRows:
        shape = row_count(columns[0]), len(columns)
        slots, values, outside = np.empty(shape, np.int32), np.empty(shape), np.zeros(shape, bool)
        for place, (column, given) in enumerate(zip(self.columns, columns, strict=True)):
            if isinstance(given, Factor):
                filled = np.array([self._category(place, text) for text in given.texts]).reshape(-1, 3)
                slots[:, place], values[:, place] = filled[given.index, 0], filled[given.index, 1]
                continue
            numbers, (least, most) = numbers_in(given), self._usual[place]
            missing = np.isnan(numbers)
            with np.errstate(over="ignore"):
                standard = np.clip((numbers - column.center) / column.scale, column.low, column.high)
            slots[:, place] = self.starts[place] + missing
            values[:, place] = np.where(missing, column.has_missing, standard)
            outside[:, place] = (numbers < least) | (numbers > most)
            apart = [numbers == code for code in column.codes]
            if isinstance(given, Worded):
                words = self._levels[place].codes(given.words)
                outside[:, place] |= words == UNSEEN
                apart += [words == word for word in range(len(column.words))]
            for index, rows in enumerate(apart):
                slots[rows, place], values[rows, place], outside[rows, place] = self._apart(place, index)
        return EncodedRows(
            slots=slots, values=values, width=self.width, out_of_range=outside if outside.any() else None
        )

    def encode_record(self, record: Mapping[str, Any], row: int) -> list[Cell]:
        """One record's cells: the arithmetic of `encode_values`, without its overhead."""
        cells = []
        for place, column in enumerate(self.columns):
            name = column.name
            try:
                value = record[name if name in record else find_column(record, name, field=name, table=f"row {row}")]
                if column.type == "category":
                    cells.append(self._category(place, category_of(value)))
                    continue
                if column.words and isinstance(value, str) and (word := self._levels[place].code(value)) >= 0:
                    cells.append(self._apart(place, len(column.codes) + word))
                    continue
                if column.aliases and isinstance(value, str | bool | np.bool_):
                    value = column.aliases.get(category_key(str(value)), value)
                if column.is_other_word(value):
                    cells.append((self.starts[place] + 1, float(column.has_missing), True))
                    continue
                number = days_of(value) if column.type == "date" else number_of(value)
            except InputError as error:
                raise InputError(error.code, error.message, field=name, row=row) from None
            except CellError as error:
                raise error.at(name, row) from None
            if math.isnan(number):
                cells.append((self.starts[place] + 1, float(column.has_missing), False))
            elif number in column.codes:
                cells.append(self._apart(place, column.codes.index(number)))
            else:
                standard, (least, most) = (number - column.center) / column.scale, self._usual[place]
                bounded = min(max(standard, column.low), column.high)
                cells.append((self.starts[place], bounded, not least <= number <= most))
        return cells

    def rows_of(self, records: Sequence[Sequence[Cell]]) -> EncodedRows:
        cells = np.array(records, float).reshape(len(records), len(self.columns), 3)
        return EncodedRows(
            slots=cells[..., 0].astype(np.int32),
            values=cells[..., 1].copy(),
            width=self.width,
            out_of_range=cells[..., 2] > 0 if cells[..., 2].any() else None,
        )

    def missing_slot(self, place: int) -> int:
        column = self.columns[place]
        return int(self.starts[place]) + (len(column.categories) if column.type == "category" else 1)

    def _read(self, place: int, series: pl.Series, first_row: int) -> Values:
        values = self.columns[place].read(series, first_row)
        if not isinstance(values, Factor):
            return values
        refused = {}
        for index, text in enumerate(values.texts):
            try:
                self._category(place, text)
            except CellError as error:
                refused[index] = error
        if refused:
            row = int(np.isin(values.index, list(refused)).argmax())
            raise refused[int(values.index[row])].at(self.names[place], first_row + row)
        return values

    def _apart(self, place: int, index: int) -> Cell:
        """The cell of one of a number column's codes and words, which are counted together."""
        slot = self.starts[place] + 2 + index
        return slot, float(not self.untrained[slot]), False

    def _category(self, place: int, text: str | None) -> Cell:
        code = self._levels[place].code(text)
        if code == UNSEEN and text is not None and (found := self._readings[place].code(text)) is not None:
            code = found
        if code == MISSING:
            return self.missing_slot(place), float(self.columns[place].has_missing), False
        if code == UNSEEN:
            return self.missing_slot(place) + 1, float(self.columns[place].has_other), False
        return self.starts[place] + code, 1.0, False
