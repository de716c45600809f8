"""A scorecard: whole points for each bin of each column, and the table of them that people and programs read."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from fairshift.features.column import Column
from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.values import day_text, range_names, value_text
from fairshift.numerics.arrays import Floats, Ints
from fairshift.policy.predictors import Parameter, Predictor, Stored
from fairshift.report.deployment import PointsBin, PointsColumn, PointsTable
from fairshift.tables import category_key

Points = Annotated[int, Field(ge=-(10**12), le=10**12)]
"""Far beyond any scale, and small enough that a sum is exact even as a float."""
Share = Annotated[float, Field(ge=0, le=1)]


class Bins(Stored):
    """How one column is cut. A number's ranges are its first bins, from the lowest up."""

    start: int
    """The column's first slot."""
    slot_bins: list[int] = Field(min_length=1)
    """The bin of each of the column's slots. That of a number's amount is 0, plus the edges that it has reached."""
    edges: list[float] = Field(default=[])
    """In the column's own unit. An amount that equals an edge is in the bin above it."""
    center: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    """As the encoder standardises the column."""

    @cached_property
    def thresholds(self) -> list[float]:
        """The edges, by the encoder's own arithmetic."""
        return [(edge - self.center) / self.scale for edge in self.edges]

    @property
    def count(self) -> int:
        return max(*self.slot_bins, len(self.edges)) + 1

    def of(self, slots: Ints, values: Floats) -> Ints:
        """The bin of each of the column's cells."""
        bins = np.array(self.slot_bins)[slots - self.start]
        if self.edges:
            bins += np.searchsorted(self.thresholds, values, side="right") * (slots == self.start)
        return bins


class ColumnPoints(Bins):
    """Each list has an entry for each bin."""

    points: list[Points]
    shares: list[Share]
    bad_rates: list[Share | None]
    """None for a bin that no training row fell in."""

    def is_whole(self) -> bool:
        return (
            min(self.slot_bins) >= 0
            and len(self.points) == len(self.shares) == len(self.bad_rates) == self.count
            and self.edges == sorted(set(self.edges))
            and not (self.edges and self.slot_bins[0])
        )


class Scorecard(Predictor):
    """margin = (points − cut_off + ½) · unit, so a decision is favourable from `cut_off` points up."""

    scores_untrained: ClassVar[bool] = True

    columns: list[ColumnPoints]
    base: Points
    cut_off: Points
    unit: Parameter = Field(ge=1e-12)
    """What one point adds to the margin."""

    def column_points(self, rows: EncodedRows) -> Ints:
        """Shape (rows, columns)."""
        cells = zip(self.columns, rows.slots.T, rows.values.T, strict=True)
        return np.column_stack([np.array(column.points)[column.of(slots, values)] for column, slots, values in cells])

    def margins(self, rows: EncodedRows) -> Floats:
        return np.asarray((self.base + self.column_points(rows).sum(1) - self.cut_off + 0.5) * self.unit)

    def margin(self, cells: Sequence[Cell], encoder: Encoder) -> float:
        total = self.base
        for (slot, value, _), (start, thresholds, points, slot_points) in zip(cells, self._lookups, strict=True):
            is_amount = slot == start and thresholds
            total += points[bisect_right(thresholds, value)] if is_amount else slot_points[slot - start]
        return self.margin_at(total)

    def margin_at(self, points: int) -> float:
        return (points - self.cut_off + 0.5) * self.unit

    def points_at(self, margin: float) -> int:
        """The points that have this margin."""
        return round(margin / self.unit - 0.5) + self.cut_off

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        return np.asarray(self.column_points(rows) * self.unit)

    def checked(self, width: int) -> Self:
        ends = np.cumsum([0, *(len(column.slot_bins) for column in self.columns)]).tolist()
        if ends != [*(column.start for column in self.columns), width] or not all(c.is_whole() for c in self.columns):
            raise ValueError("the bins do not match the columns")
        return self

    @cached_property
    def _lookups(self) -> list[tuple[int, list[float], list[int], list[int]]]:
        return [(c.start, c.thresholds, c.points, [c.points[bin_] for bin_ in c.slot_bins]) for c in self.columns]


def points_table(scorecard: Scorecard, encoder: Encoder) -> PointsTable:
    columns = []
    for column, own in zip(encoder.columns, scorecard.columns, strict=True):
        described = _category_bins(column, own) if column.type == "category" else _number_bins(column, own)
        bins = [
            PointsBin(**fields, points=own.points[bin_], share=own.shares[bin_], bad_rate=own.bad_rates[bin_])
            for bin_, fields in described
        ]
        columns.append(PointsColumn(name=column.name, type=column.type, bins=bins))
    return PointsTable(base=scorecard.base, cut_off=scorecard.cut_off, columns=columns)


def _number_bins(column: Column, own: ColumnPoints) -> Iterator[tuple[int, dict[str, Any]]]:
    edges = [day_text(edge) if column.type == "date" else edge for edge in own.edges]
    for bin_, (name, low, high) in enumerate(zip(range_names(edges), [None, *edges], [*edges, None], strict=True)):
        yield bin_, {"bin": name, "kind": "range", "low": low, "high": high}
    apart: list[float | str] = [*map(column.shown, column.codes), *column.words]
    for bin_, value in zip(own.slot_bins[2:], apart, strict=True):
        yield bin_, {"bin": value_text(value), "kind": "special", "values": [value]}
    yield own.slot_bins[1], {"bin": "missing", "kind": "missing"}


def _category_bins(column: Column, own: ColumnPoints) -> Iterator[tuple[int, dict[str, Any]]]:
    *known, missing, other = own.slot_bins
    members: dict[int, list[str]] = {}
    for bin_, category in sorted(zip(known, column.categories, strict=True), key=lambda pair: category_key(pair[1])):
        members.setdefault(bin_, []).append(category)
    for bin_ in sorted(members, key=lambda bin_: (own.points[bin_], bin_)):
        yield bin_, {"bin": ", ".join(members[bin_]), "kind": "categories", "values": members[bin_]}
    yield missing, {"bin": "missing", "kind": "missing"}
    yield other, {"bin": "any other value", "kind": "other"}
