"""RFLearn1's set from census tables: the training rows raked to the known shares."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from fairshift.errors import InputError
from fairshift.evidence.inputs import kind_of, read_amounts
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.bounds import wilson
from fairshift.fairness.measures import WeightError
from fairshift.features.levels import Factor
from fairshift.numerics.arrays import Bools, Floats, Ints, cross, divide, effective_size, first_rows, sums
from fairshift.selection.cells import Cells
from fairshift.spec import Range, Share, Value
from fairshift.tables import ColumnNames, category_key, category_of, means_missing

_FIELD = "population_shares"
# Published shares are rounded.
_ROUNDING = 0.011
# Raking converges in tens of rounds if the tables agree, and never if they do not.
_MAX_ROUNDS, _CONVERGED = 500, 1e-6
# A share of 0 keeps this trace of weight, so that every group's weighted rate is defined.
_LEAST_WEIGHT = 1e-6


@dataclass(frozen=True, kw_only=True)
class CensusTable:
    lines: Ints
    """Each training row's line."""
    shares: Floats
    descriptions: list[str]

    @property
    def empty_lines(self) -> Bools:
        return np.equal(sums(self.lines, None, len(self.shares)), 0)


class _Columns:
    """The loans' cells. Each column is read once, however many lines name it."""

    def __init__(self, data: TrainingData) -> None:
        self._data, self._names = data, ColumnNames(data.frame.columns)
        self._categories, self._amounts = cache(self._read_categories), cache(self._read_amounts)

    def meets(self, name: str, wanted: Value | Range | None) -> Bools:
        name = self._names.find(name, field=_FIELD, table=TRAINING)
        if name == self._data.spec.label:
            raise InputError("invalid_shares.label", field=_FIELD, name=name)
        if not isinstance(wanted, Range):
            (index, by_key, missing), text = self._categories(name), category_of(wanted)
            return np.isin(index, by_key.get(category_key(text), []) if text else missing)
        numbers, (low, high) = self._amounts(name), wanted.ends
        if low >= high:
            raise InputError("invalid_shares.empty_range", field=_FIELD, name=name, low=low, high=high)
        return (numbers >= low) & (numbers < high)

    def _read_categories(self, name: str) -> tuple[Ints, dict[str, list[int]], list[int]]:
        """Each loan's place among the column's texts; the places of each category's spellings, and of the blanks."""
        column, by_key = Factor.of(self._data.column(name)), defaultdict(list)
        for place, text in enumerate(column.texts):
            if text is not None:
                by_key[category_key(text)].append(place)
        missing = [place for place, text in enumerate(column.texts) if text is None or means_missing(text)]
        return column.index, by_key, missing

    def _read_amounts(self, name: str) -> Floats:
        data, cells = self._data, self._data.frame[name]
        if kind_of(cells, data.spec, data.rules) != "number" and not cells.dtype.is_numeric():
            raise InputError("invalid_shares.no_numbers", field=_FIELD, name=name)
        return read_amounts(cells, data.spec, data.rules)[data.origins]


def share_cells(data: TrainingData) -> Cells:
    columns = _Columns(data)
    tables = [_table(data, columns, lines, number) for number, lines in enumerate(data.spec.population_shares or [], 1)]
    total = len(data.train)
    index = cross([table.lines for table in tables])
    firsts = first_rows(index)
    sampling = data.train.relative_weights
    rows, size = sums(index, sampling, len(firsts)), effective_size(sampling)
    weight = _rake(rows / total, [(table.lines[firsts], table.shares * ~table.empty_lines) for table in tables])
    rarest, commonest = wilson(rows / total, np.full(len(rows), size), -ndtri(data.spec.delta / (2 * len(rows))))
    unsupported = min(1.0, sum(float(table.shares[table.empty_lines].sum()) for table in tables))
    mass = data.groups.membership(data.train).totals(sampling * weight[index]) / total
    return Cells(
        kind="shares",
        index=index,
        weight=weight,
        low=weight * rows / total / commonest,
        high=weight * rows / total / rarest,
        descriptions=["; ".join(table.descriptions[table.lines[row]] for table in tables) for row in firsts],
        error=WeightError(
            cells=index,
            population_rows=np.inf,
            # Whose the unsupported rows are is not known, so they may all be any one group's.
            unsupported=divide(np.full(len(mass), unsupported), mass + unsupported),
        ),
        unsupported_share=unsupported,
    )


def _rake(mass: Floats, margins: list[tuple[Ints, Floats]]) -> Floats:
    """Iterative proportional fitting: scale the weights to each table in turn until all agree."""
    weight, worst = np.ones(len(mass)), 0.0
    for _ in range(_MAX_ROUNDS):
        worst = 0.0
        for lines, shares in margins:
            reached, wanted = sums(lines, mass * weight, len(shares)), shares / shares.sum()
            worst = max(worst, np.abs(reached - wanted).max())
            weight = np.maximum(weight * divide(wanted, reached)[lines], _LEAST_WEIGHT)
        if worst < _CONVERGED:
            break
    if worst > _ROUNDING:
        raise InputError("invalid_shares.disagree", field=_FIELD)
    return np.asarray(weight / (mass @ weight))


def _table(data: TrainingData, columns: _Columns, lines: list[Share], number: int) -> CensusTable:
    owner = np.full(len(data.train), len(lines))
    for place, line in enumerate(lines):
        inside = np.logical_and.reduce([columns.meets(name, wanted) for name, wanted in line.where.items()])
        if (taken := owner[inside & (owner < place)]).size:
            raise InputError(
                "invalid_shares.overlap", field=_FIELD, lines=[int(taken[0]) + 1, place + 1], number=number
            )
        owner[inside] = place
    shares, outside = np.array([line.share for line in lines]), np.flatnonzero(owner == len(lines))
    rest = 1 - shares.sum()
    if rest < -_ROUNDING or (rest > _ROUNDING and not outside.size):
        raise InputError("invalid_shares.total", field=_FIELD, number=number, total=shares.sum())
    if outside.size and rest <= 1e-9:
        row = int(data.origins[outside[0]]) + 1
        raise InputError("invalid_shares.row_outside", field=_FIELD, row=row, number=number)
    descriptions = [", ".join(_describe(name, wanted) for name, wanted in line.where.items()) for line in lines]
    table = CensusTable(
        lines=owner, shares=np.append(shares, rest if outside.size else 0), descriptions=[*descriptions, "all others"]
    )
    if not table.shares[~table.empty_lines].any():
        raise InputError("invalid_shares.no_rows", field=_FIELD, number=number)
    return table


def _describe(name: str, wanted: Value | Range | None) -> str:
    if not isinstance(wanted, Range):
        return f"{name} is missing" if wanted is None else f"{name}={category_of(wanted)}"
    return (
        ("" if wanted.min is None else f"{wanted.min:g} ≤ ")
        + name
        + ("" if wanted.max is None else f" < {wanted.max:g}")
    )
