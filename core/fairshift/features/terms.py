"""What a policy reads of an applicant beside the score's inputs: the knock-out rules that they meet, and what their
loan would gain or lose.

Its columns are read as inputs are, so that a cell means the same to a rule as to the score. But no value is pooled with
others, and no amount is held within a range.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field

from fairshift.errors import InputError
from fairshift.features.column import Column
from fairshift.features.encoder import ColumnEncoder, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.report import Record
from fairshift.spec import Product, Range, Rule, Wanted

# The `scale` of every number column here. Dividing by a power of two is exact, and by this one leaves any amount within
# the bounds of a standardised value.
UNIT = 2.0**40
_NUMBERS, _TEXTS, _ABSENT = (int, float), (str, type(None)), object()


class KnockOut(Rule):
    inferred: bool = False
    """Nobody stated it: the old policy's decisions show it."""


@dataclass(frozen=True, kw_only=True)
class Condition:
    """A cell of the column at `place` meets it by filling one of the slots, or with an amount in one of the ranges."""

    place: int
    slots: list[int]
    ranges: list[tuple[float, float]]
    """From the first, included, up to the second."""

    @classmethod
    def of(cls, part: ColumnEncoder, place: int, wanted: Wanted) -> "Condition":
        """Raises CellError for a value that the column cannot hold."""
        if isinstance(wanted, Range):
            return cls(place=place, slots=[], ranges=[wanted.ends])
        slots, ranges = [], []
        for each in wanted if isinstance(wanted, list) else [wanted]:
            slot = part.encode_cell(value := part.read_cell({part.name: each}, 0))[0]
            if isinstance(value, float) and slot == part.start:
                ranges.append((value, math.nextafter(value, math.inf)))
            else:
                slots.append(slot)
        return cls(place=place, slots=slots, ranges=ranges)

    def holds(self, slots: Any, amounts: Any) -> Bools:
        """`amounts` are NaN where a cell has none."""
        lows, highs = self._ends
        in_range = amounts < highs[lows.searchsorted(amounts, side="right") - 1]
        return np.asarray(np.isin(slots, self.slots) | in_range)

    @cached_property
    def _ends(self) -> Floats:
        """The lows, rising, and the highs. No two ranges overlap, and one that is empty comes before them all."""
        return np.array([(-math.inf, -math.inf), *sorted(self.ranges)]).T.copy()


class Terms(Record):
    columns: list[Column] = Field(default=[])
    rules: list[KnockOut] = Field(default=[])
    gain: Product | None = None
    loss: Product | None = None

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.columns)

    @cached_property
    def conditions(self) -> list[list[Condition]]:
        """Each rule's."""
        parts = {part.name: (part, place) for place, part in enumerate(self.encoder.parts)}
        return [[Condition.of(*parts[name], wanted) for name, wanted in rule.where.items()] for rule in self.rules]

    @cached_property
    def products(self) -> list[tuple[float, list[int]]]:
        """Of the gain and then the loss: the constant, and the places of the columns that multiply it."""
        given = [each for each in (self.gain, self.loss) if each is not None]
        return [(each.times, list(map(self.encoder.names.index, each.columns))) for each in given]

    def without_money(self) -> "Terms":
        named = {name for rule in self.rules for name in rule.where}
        return Terms(columns=[column for column in self.columns if column.name in named], rules=self.rules)

    def beside(self, rows: EncodedRows, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> EncodedRows:
        """The frame's encoded `rows`, with their rules and money."""
        return self._beside(rows, *self.cells(frame, table=table, first_row=first_row), table, first_row)

    def _beside(self, rows: EncodedRows, slots: Ints, amounts: Floats, table: str, first_row: int) -> EncodedRows:
        met = [
            np.logical_and.reduce([each.holds(slots[:, each.place], amounts[:, each.place]) for each in conditions])
            for conditions in self.conditions
        ]
        money = [math.prod(amounts[:, places].T, start=np.full(len(rows), times)) for times, places in self.products]
        if money and (wrong := np.isnan(money[0]) | ~(money[1] >= 0)).any():
            raise self._money_error(amounts[row := int(wrong.argmax())].tolist(), first_row + row, table)
        return replace(
            rows,
            rules_met=np.column_stack(met) if met else None,
            term_slots=slots if met else None,
            money=np.column_stack(money) if money else None,
        )

    def cells(self, frame: pl.DataFrame, *, table: str, first_row: int = 1) -> tuple[Ints, Floats]:
        """Shape (rows, columns): the slot of each cell, and its amount or NaN."""
        if not self.columns:
            return np.empty((len(frame), 0), np.int32), np.empty((len(frame), 0))
        return self._amounts(self.encoder.encode(frame, table=table, first_row=first_row))

    def _amounts(self, cells: EncodedRows) -> tuple[Ints, Floats]:
        return cells.slots, np.where(cells.slots == self.encoder.starts, cells.values * UNIT, np.nan)

    def beside_records(self, rows: EncodedRows, records: Sequence[Mapping[str, Any]], first_row: int) -> EncodedRows:
        cells = [self.encoder.encode_record(record, row) for row, record in enumerate(records, first_row)]
        return self._beside(rows, *self._amounts(self.encoder.rows_of(cells)), "the rows to score", first_row)

    def of_record(self, record: Mapping[str, Any]) -> tuple[int, list[float]] | None:
        """`beside` for one record, without arrays: a bit for each rule that it meets, and its gain and loss. None
        unless every cell is a plain number or a known category, and the money is in order."""
        met, amounts = -1 if self.rules else 0, []
        for name, is_plain, by_text, edges, by_range in self._lookups:
            value: Any = record.get(name, _ABSENT)
            if is_plain and type(value) in _NUMBERS and -UNIT < value < UNIT:
                met &= by_range[bisect_right(edges, value)]
            elif type(value) in _TEXTS and value in by_text:
                met &= by_text[value]
                value = math.nan
            else:
                return None
            amounts.append(value)
        money = []
        for amount, places in self.products:
            for place in places:
                amount *= amounts[place]
            money.append(amount)
        return None if money and (math.isnan(money[0]) or not money[1] >= 0) else (met, money)

    @cached_property
    def unknown_slots(self) -> list[int]:
        """Those of a blank or a category that training never had, and that no rule names."""
        named = {slot for conditions in self.conditions for each in conditions for slot in each.slots}
        return [slot for part in self.encoder.parts for slot in part.untrained if slot not in named]

    def names_of(self, bits: int) -> list[str]:
        return [rule.name for place, rule in enumerate(self.rules) if bits >> place & 1] if bits else []

    @cached_property
    def _lookups(self) -> list[tuple[str, bool, dict[str | None, int], list[float], list[int]]]:
        """For each column, the rules that each of its categories and ranges leaves possible, as bits. A number can be
        looked up at once among the edges, unless it may be a code."""
        lookups, by_place = [], [dict[int, Condition]() for _ in self.columns]
        for rule, conditions in enumerate(self.conditions):
            for each in conditions:
                by_place[each.place][rule] = each
        for part, own in zip(self.encoder.parts, by_place, strict=True):
            column = part.column
            edges = sorted({end for each in own.values() for ends in each.ranges for end in ends})
            by_range = self._possible(own, np.full(len(edges) + 1, -1), np.array([-math.inf, *edges]))
            slots: dict[str | None, int] = {text: slot for slot, text in enumerate(column.categories, part.start)}
            slots |= {None: part.missing} if column.has_missing else {}
            possible = self._possible(own, np.array(list(slots.values())), np.full(len(slots), np.nan))
            by_text = dict(zip(slots, possible, strict=True))
            lookups.append((part.name, column.type == "number" and not column.codes, by_text, edges, by_range))
        return lookups

    def _possible(self, by_rule: Mapping[int, Condition], slots: Ints, amounts: Floats) -> list[int]:
        possible = np.ones((len(slots), len(self.rules)), bool)
        for rule, each in by_rule.items():
            possible[:, rule] = each.holds(slots, amounts)
        return [int.from_bytes(bits.tobytes(), "little") for bits in np.packbits(possible, axis=1, bitorder="little")]

    def _money_error(self, amounts: list[float], row: int, table: str) -> InputError:
        for field, (_, places) in zip(("gain", "loss"), self.products, strict=True):
            for name in (self.columns[place].name for place in places if math.isnan(amounts[place])):
                return InputError("invalid_money.missing", field=name, row=row, table=table, name=name, of=field)
        names = [self.columns[place].name for place in self.products[1][1]]
        return InputError("invalid_money.negative_loss", field=names[0], row=row, table=table, names=names)
