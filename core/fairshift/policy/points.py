"""A scorecard as the table that people and other programs read."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.policy.predictors.scorecard import ColumnPoints, Scorecard
from fairshift.report.deployment import PointsBin, PointsColumn, PointsTable
from fairshift.tables import category_key

_EPOCH = date(1970, 1, 1)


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


def day_text(days: float) -> str:
    """The date that lies this many days after 1970-01-01."""
    return (_EPOCH + timedelta(days=days)).isoformat()


def _number_bins(column: Column, own: ColumnPoints) -> Iterator[tuple[int, dict[str, Any]]]:
    edges = [day_text(edge) if column.type == "date" else edge for edge in own.edges]
    for bin_, (low, high) in enumerate(zip([None, *edges], [*edges, None], strict=True)):
        yield bin_, {"bin": _range_name(low, high), "kind": "range", "low": low, "high": high}
    apart: list[float | str] = [*column.codes, *column.words]
    for bin_, value in zip(own.slot_bins[2:], apart, strict=True):
        yield bin_, {"bin": _text(value), "kind": "special", "values": [value]}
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


def _range_name(low: float | str | None, high: float | str | None) -> str:
    if low is None:
        return "any value" if high is None else f"<{_text(high)}"
    return f"{_text(low)}+" if high is None else f"{_text(low)} to <{_text(high)}"


def _text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"
