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
from fairshift.features.levels import UNSEEN, Factor, Levels
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Value, Values, Worded, numbers_in, read_values, row_count
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.tables import (
    ColumnNames,
    category_key,
    category_of,
    days_of,
    find_column,
    flags_as_numbers,
    is_word,
    month_as_date,
    number_of,
    spelling_of,
)
from fairshift.tables.cells import CellError, each_column

Cell = tuple[int, float, bool]
"""A slot, its value, and whether the cell was a number far outside the training range or an unknown word."""


class ColumnEncoder:
    """One input, whose slots begin at `start`. It reads and encodes a table's column, or with the same arithmetic and
    none of its overhead, one record's cell."""

    def __init__(self, column: Column, start: int = 0) -> None:
        self.column, self.name, self.start = column, column.name, start
        self.slots = range(start, start + column.width)
        self.missing = start + (len(column.categories) if column.type == "category" else 1)
        labels = dict(enumerate(column.slot_names(), start))
        self.untrained = [slot for slot, label in labels.items() if label is None]
        # The cell of each slot but that of an amount.
        self.indicators = {slot: (slot, float(label is not None), False) for slot, label in labels.items()}
        self._code_slots = {code: slot for slot, code in enumerate(column.codes, self.missing + 1)}
        self._words, self._usual = Levels(column.words), column.usual_range
        self._readings = Readings(column.categories)
        aliases = column.aliases if column.type == "category" else None
        self._categories = Levels(column.categories, aliases=aliases, exact=column.exact_spellings)

    def read(self, series: pl.Series, first_row: int = 1) -> Values:
        """Later cells, read as training's were."""
        column = self.column
        if column.type == "number" and column.aliases:
            series = flags_as_numbers(series)
        if column.type == "category" and series.dtype == pl.Date:
            # An upload now has dates where an older model was trained on the texts Dec-2015 and Jan-2016.
            months = {day: text for text in column.categories if (day := month_as_date(text))}
            series = series.cast(pl.String).replace(months)
        values = read_values(series, column.type, column.words, column.codes, first_row, others=column.other_words)
        if isinstance(values, Factor):
            self._refuse_first(values, first_row)
        return values

    def read_cell(self, record: Mapping[str, Any], row: int) -> Value:
        """`read` for one record, but that a missing number is NaN. Raises CellError."""
        column, name = self.column, self.name
        value = record[name if name in record else find_column(record, name, field=name, table=f"row {row}")]
        if column.type == "category":
            return spelling_of(value)
        if column.words and isinstance(value, str) and self._words.code(value) >= 0:
            return value
        if column.aliases and isinstance(value, str | bool | np.bool_):
            value = column.aliases.get(category_key(str(value)), value)
        if column.other_words and isinstance(value, str) and is_word(value):
            return value
        return days_of(value) if column.type == "date" else number_of(value)

    def encode(self, given: Values) -> tuple[Ints, Floats, Bools | bool]:
        """The three parts of each row's `Cell`."""
        if isinstance(given, Factor):
            cells = np.array(list(map(self._category, given.texts))).reshape(-1, 3)
            return cells[:, 0].astype(np.int32)[given.index], cells[given.index, 1], False
        column, numbers, (least, most) = self.column, numbers_in(given), self._usual
        missing, outside = np.isnan(numbers), (numbers < least) | (numbers > most)
        with np.errstate(over="ignore"):
            standard = np.clip((numbers - column.center) / column.scale, column.low, column.high)
        slots, values = missing + np.int32(self.start), np.where(missing, column.has_missing, standard)
        if self._code_slots:
            coded = np.flatnonzero(np.isin(numbers, column.codes))
            codes, places = np.unique(numbers[coded], return_inverse=True)
            cells = np.array([self.indicators[self._code_slots[code]] for code in codes.tolist()]).reshape(-1, 3)
            slots[coded], values[coded], outside[coded] = cells[places].T
        if isinstance(given, Worded):
            words = self._words.codes(given.words)
            outside |= words == UNSEEN
            for word in range(len(column.words)):
                rows = words == word
                slots[rows], values[rows], outside[rows] = self.indicators[self.missing + 1 + len(column.codes) + word]
        return slots, values, outside

    def encode_cell(self, value: Value) -> Cell:
        """`encode` for what `read_cell` gave. Raises CellError."""
        column = self.column
        if value is None or isinstance(value, str):
            if column.type == "category":
                return self._category(value)
            if (word := self._words.code(value)) < 0:
                return self.missing, float(column.has_missing), True
            return self.indicators[self.missing + 1 + len(column.codes) + word]
        if math.isnan(value):
            return self.indicators[self.missing]
        if value in self._code_slots:
            return self.indicators[self._code_slots[value]]
        standard, (least, most) = (value - column.center) / column.scale, self._usual
        return self.start, min(max(standard, column.low), column.high), not least <= value <= most

    def _category(self, text: str | None) -> Cell:
        code = self._categories.code(text)
        if (
            code == UNSEEN
            and text is not None
            and (found := self._readings.code(category_of(text) or text)) is not None
        ):
            code = found
        return self.indicators[self.start + code if code >= 0 else self.missing + (code == UNSEEN)]

    def _refuse_first(self, values: Factor, first_row: int) -> None:
        refused = {}
        for index, text in enumerate(values.texts):
            try:
                self._category(text)
            except CellError as error:
                refused[index] = error
        if refused:
            row = int(np.isin(values.index, list(refused)).argmax())
            raise refused[int(values.index[row])].at(self.name, first_row + row)


class Encoder:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self.names = [column.name for column in columns]
        self.starts = np.cumsum([0, *(column.width for column in columns)]).tolist()
        self.width: int = self.starts.pop()
        self.parts = list(map(ColumnEncoder, columns, self.starts))
        self.untrained: Bools = np.isin(range(self.width), [slot for each in self.parts for slot in each.untrained])

    def read(self, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> list[Values]:
        """Each input's values, in the column's own unit."""
        names = ColumnNames(frame.columns)
        found = [(each, frame[names.find(each.name, field=each.name, table=table)]) for each in self.parts]
        return each_column(partial(each.read, series, first_row) for each, series in found)

    def encode(self, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> EncodedRows:
        return self.encode_values(self.read(frame, table=table, first_row=first_row))

    def encode_values(self, columns: Sequence[Values]) -> EncodedRows:
        shape = row_count(columns[0]), len(columns)
        slots, values, outside = np.empty(shape, np.int32), np.empty(shape), np.empty(shape, bool)
        for place, (each, given) in enumerate(zip(self.parts, columns, strict=True)):
            slots[:, place], values[:, place], outside[:, place] = each.encode(given)
        return self._rows(slots, values, outside)

    def encode_record(self, record: Mapping[str, Any], row: int) -> list[Cell]:
        cells = []
        try:
            for each in self.parts:
                cells.append(each.encode_cell(each.read_cell(record, row)))
        except InputError as error:
            error.row = row  # its message names the row already
            raise
        except CellError as error:
            raise error.at(each.name, row) from None
        return cells

    def rows_of(self, records: Sequence[Sequence[Cell]]) -> EncodedRows:
        cells = np.array(records, float).reshape(len(records), len(self.columns), 3)
        return self._rows(cells[..., 0].astype(np.int32), cells[..., 1].copy(), cells[..., 2] > 0)

    def missing_slot(self, place: int) -> int:
        return self.parts[place].missing

    def _rows(self, slots: np.ndarray, values: Floats, far: Bools) -> EncodedRows:
        return EncodedRows(slots=slots, values=values, width=self.width, out_of_range=far if far.any() else None)
