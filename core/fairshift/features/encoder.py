"""Input columns as numbers.

Each column owns a run of slots: a number has (value, missing), a category has one for each value, then (missing,
other). A row fills exactly one slot of each column, so rows are two arrays of shape (rows, columns). A slot that no
training row filled gets the value 0, so it moves no model.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from fairshift.errors import InputError
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.report import Record
from fairshift.tables import as_days, as_numbers, category_of, days_of, find_column, number_of

Kind = Literal["number", "category", "date"]
Values = Floats | Factor
MAX_CATEGORIES = 250
_FAR = 1e6  # standard deviations; keeps an absurd number from overflowing a margin


class Column(Record):
    name: str
    type: Kind
    has_missing: bool
    categories: list[str] = Field(default_factory=list)
    has_other: bool = False
    """Training had more categories than are kept; the rarest share a slot with unseen ones."""
    center: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    low: float = Field(default=-_FAR, ge=-_FAR, le=_FAR)
    high: float = Field(default=_FAR, ge=-_FAR, le=_FAR)
    """Standardised values are held within `low` and `high`."""

    @classmethod
    def fit(cls, name: str, kind: Kind, values: Values) -> "Column":
        if isinstance(values, Factor):
            counts = values.counts()
            kept = set(sorted(counts, key=lambda text: -counts[text])[:MAX_CATEGORIES])
            return cls(
                name=name,
                type=kind,
                has_missing=sum(counts.values()) < len(values.index),
                categories=[text for text in counts if text in kept],
                has_other=len(counts) > len(kept),
            )
        present = values[~np.isnan(values)]
        size = float(np.abs(present).max()) or 1.0  # dividing first keeps squares of huge numbers finite
        center, scale = float((present / size).mean()) * size, float((present / size).std()) * size or 1.0
        # Every future date lies beyond the training range, and a trend in time must not run on for ever.
        low, high = (np.array([present.min(), present.max()]) - center) / scale if kind == "date" else (-_FAR, _FAR)
        return cls(
            name=name, type=kind, has_missing=len(present) < len(values), center=center, scale=scale, low=low, high=high
        )

    @property
    def width(self) -> int:
        return len(self.categories) + 2

    def slot_names(self) -> list[str | None]:
        """What each slot stands for; None for one that no training row filled."""
        missing = f"{self.name} is missing" if self.has_missing else None
        if self.type != "category":
            return [self.name, missing]
        other = f"{self.name} is another value" if self.has_other else None
        return [*(f"{self.name}={category}" for category in self.categories), missing, other]


@dataclass(frozen=True)
class EncodedRows:
    """Encoded rows: for each row and column, the slot that it fills and the value there."""

    slots: NDArray[np.int32]
    values: Floats
    width: int

    def __len__(self) -> int:
        return len(self.slots)

    def take(self, rows: Ints | Bools | slice) -> "EncodedRows":
        return EncodedRows(self.slots[rows], self.values[rows], self.width)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The design matrix. It shares this object's memory."""
        starts = np.arange(0, self.slots.size + 1, self.slots.shape[1], dtype=np.int32)
        return sparse.csr_array((self.values.ravel(), self.slots.ravel(), starts), shape=(len(self), self.width))

    def filled_slots(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.slots.ravel())).tolist()

    def dense(self) -> Floats:
        matrix = np.zeros((len(self), self.width))
        matrix[np.arange(len(self))[:, None], self.slots] = self.values
        return matrix

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row that equal rows share and others all but never do."""
        total = np.zeros(len(self), np.uint64)
        for slots, values in zip(self.slots.T, self.values.T, strict=True):
            total = (total ^ (values + 0.0).view(np.uint64)) + slots.astype(np.uint64)
            total = (total ^ (total >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        return total


def read_values(series: pl.Series, kind: Kind, first_row: int = 1) -> Values:
    if kind == "category":
        return Factor.of(series)
    return (as_days if kind == "date" else as_numbers)(series, first_row=first_row)


class Encoder:
    """Turns tables and records into Rows by the schema that training fixed."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = list(columns)
        self.names = [column.name for column in columns]
        self.starts = np.cumsum([0, *(column.width for column in columns)]).tolist()
        self.width: int = self.starts.pop()
        self._levels = [Levels(column.categories) for column in columns]

    def encode(self, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> EncodedRows:
        found = [frame[find_column(frame.columns, name, field=name, table=table)] for name in self.names]
        return self.encode_values(
            [read_values(series, column.type, first_row) for series, column in zip(found, self.columns, strict=True)]
        )

    def encode_values(self, columns: Sequence[Values]) -> EncodedRows:
        first = columns[0]
        shape = len(first.index if isinstance(first, Factor) else first), len(columns)
        slots, values = np.empty(shape, np.int32), np.empty(shape)
        for place, (column, given) in enumerate(zip(self.columns, columns, strict=True)):
            if isinstance(given, Factor):
                filled = np.array([self._category(place, text) for text in given.texts]).reshape(-1, 2)
                slots[:, place], values[:, place] = filled[given.index, 0], filled[given.index, 1]
            else:
                missing = np.isnan(given)
                with np.errstate(over="ignore"):
                    standard = np.clip((given - column.center) / column.scale, column.low, column.high)
                slots[:, place] = self.starts[place] + missing
                values[:, place] = np.where(missing, column.has_missing, standard)
        return EncodedRows(slots, values, self.width)

    def encode_record(self, record: Mapping[str, Any], row: int) -> list[tuple[int, float]]:
        """One record's (slot, value) in each column: the arithmetic of `encode_values`, without its overhead."""
        filled = []
        for place, column in enumerate(self.columns):
            name = column.name
            try:
                value = record[name if name in record else find_column(record, name, field=name, table=f"row {row}")]
                if column.type == "category":
                    filled.append(self._category(place, category_of(value)))
                    continue
                number = days_of(value) if column.type == "date" else number_of(value)
            except InputError as error:
                raise InputError(error.code, error.message, field=name, row=row) from None
            except ValueError as error:
                code = "unsupported_column" if column.type == "category" else f"invalid_{column.type}"
                raise InputError(code, f"Row {row}, column {name!r}: {error}", field=name, row=row) from None
            if math.isnan(number):
                filled.append((self.starts[place] + 1, float(column.has_missing)))
            else:
                standard = (number - column.center) / column.scale
                filled.append((self.starts[place], min(max(standard, column.low), column.high)))
        return filled

    def missing_slot(self, place: int) -> int:
        column = self.columns[place]
        return int(self.starts[place]) + (len(column.categories) if column.type == "category" else 1)

    @cached_property
    def untrained_slots(self) -> dict[int, tuple[str, bool]]:
        """The slots of unseen categories and of unexpected missing values: their column, and whether it is missing."""
        slots = {}
        for place, column in enumerate(self.columns):
            if not column.has_missing:
                slots[self.missing_slot(place)] = column.name, True
            if column.type == "category":
                slots[self.missing_slot(place) + 1] = column.name, False
        return slots

    def _category(self, place: int, text: str | None) -> tuple[int, float]:
        code = self._levels[place].code(text)
        if code == MISSING:
            return self.missing_slot(place), float(self.columns[place].has_missing)
        if code == UNSEEN:
            return self.missing_slot(place) + 1, float(self.columns[place].has_other)
        return self.starts[place] + code, 1.0
