"""RFLearn1's set from census tables: the training rows raked to the known shares."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fairshift.errors import InputError
from fairshift.evidence.inputs import kind_of, read_amounts
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.bounds import wilson
from fairshift.fairness.measures import WeightError
from fairshift.features.levels import MISSING, Factor, Levels
from fairshift.numerics.arrays import Bools, Floats, Ints, cross, divide, effective_size, first_rows, sums
from fairshift.selection.cells import Cells
from fairshift.spec import Range, Share, Value
from fairshift.tables import category_of, find_column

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


def share_cells(data: TrainingData) -> Cells:
    tables = [_table(data, lines, number) for number, lines in enumerate(data.spec.population_shares or [], 1)]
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


def _table(data: TrainingData, lines: list[Share], number: int) -> CensusTable:
    owner = np.full(len(data.train), len(lines))
    for place, line in enumerate(lines):
        inside = np.logical_and.reduce([_meets(data, name, wanted) for name, wanted in line.where.items()])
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


def _meets(data: TrainingData, name: str, wanted: Value | Range | None) -> Bools:
    name = find_column(data.frame.columns, name, field=_FIELD, table=TRAINING)
    if name == data.spec.label:
        raise InputError("invalid_shares.label", field=_FIELD, name=name)
    if not isinstance(wanted, Range):
        text = category_of(wanted)
        return np.asarray(
            Levels([text] if text else []).codes(Factor.of(data.column(name))) == (0 if text else MISSING)
        )
    if kind_of(data.frame[name], data.spec, data.rules) != "number" and not data.frame[name].dtype.is_numeric():
        raise InputError("invalid_shares.no_numbers", field=_FIELD, name=name)
    low, high = wanted.ends
    if low >= high:
        raise InputError("invalid_shares.empty_range", field=_FIELD, name=name, low=low, high=high)
    numbers = read_amounts(data.frame[name], data.spec, data.rules)[data.origins]
    return (numbers >= low) & (numbers < high)


def _describe(name: str, wanted: Value | Range | None) -> str:
    if not isinstance(wanted, Range):
        return f"{name} is missing" if wanted is None else f"{name}={category_of(wanted)}"
    return (
        ("" if wanted.min is None else f"{wanted.min:g} ≤ ")
        + name
        + ("" if wanted.max is None else f" < {wanted.max:g}")
    )
