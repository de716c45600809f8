"""What a learner is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.samples import LabelledSample, Sample
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, effective_size, sums
from fairshift.uncertainty.cells import Cells


@dataclass(frozen=True)
class Margins:
    """A number for each training row and, where the problem reads them, for each population row."""

    train: Floats
    population: Floats | None = None

    def blend(self, other: "Margins", share: float) -> "Margins":
        far = None
        if self.population is not None and other.population is not None:
            far = self.population + share * (other.population - self.population)
        return Margins(self.train + share * (other.train - self.train), far)


@dataclass(frozen=True)
class Unseen:
    """How each row's chance of approval would change had the fit not seen that row.

    A model looks fairer on the rows that it was tuned on than it is. Summed over a slice, these changes estimate by
    how much. They are computed when asked for, because for a flexible learner that takes further fits.
    """

    train: Callable[[], Floats]
    population: Callable[[], Floats] | None = None


@dataclass(frozen=True)
class LearningProblem:
    train: LabelledSample
    cells: Cells
    monotone: Ints
    """For each slot: 1 if the margin may only rise with it, −1 if only fall, else 0."""
    goal: FairnessConstraint | None = None
    population: Sample | None = None
    on_population: bool = False
    """The goal's measure is on the population rows, and not on the training rows."""
    overlap: float = 0.0
    """The share of the training rows that are among the population rows."""
    cost_ratio: float = 1.0
    selection_rate: float | None = None
    seed: int = 0

    @property
    def reads_population(self) -> bool:
        return self.population is not None and (self.on_population or self.selection_rate is not None)

    @cached_property
    def error_costs(self) -> Floats:
        """What a wrong decision on each training row costs; 1 when both errors cost the same."""
        return np.where(self.train.labels, 2, 2 * self.cost_ratio) / (1 + self.cost_ratio)

    @cached_property
    def on_train(self) -> FairnessMeasure:
        """The goal's criterion on the training rows at their estimated weights."""
        assert self.goal is not None
        measure, train = self.goal.measure, self.train
        return FairnessMeasure(
            measure.criterion, train.groups, measure.group_count, train.labels, self.cells.row_weights
        )

    @cached_property
    def train_share(self) -> float:
        """How much say the weighted training rows get, beside the population rows, in the way toward the goal.

        Both are evidence of which rows belong to which group. Pooling them keeps a small population from being
        fitted row by row. Only the population rows decide whether the goal is reached.
        """
        if self.population is None:
            return 1.0
        worth = (
            effective_size(self.cells.row_weights) * (1 - self.overlap) * (1 - (self.cells.unsupported_share or 0)) ** 4
        )
        return worth / (worth + len(self.population))

    def judged(self, margins: Margins) -> Floats:
        """The margins of the rows that the goal is measured on."""
        return margins.population if self.on_population and margins.population is not None else margins.train

    def rated(self, margins: Margins) -> tuple[Floats, Floats]:
        """The margins and weights of the rows that stand for the population's selection rate."""
        if margins.population is None:
            return margins.train, self.cells.row_weights
        return margins.population, np.ones(len(margins.population))

    def cut_off(self, margins: Margins) -> float:
        """The margin above which a decision is favourable."""
        return 0.0 if self.selection_rate is None else cut_for_rate(*self.rated(margins), self.selection_rate)

    def cost(self, approved: Bools | bool) -> float:
        """The weighted cost of the wrong decisions on the training rows."""
        return float((self.cells.row_weights * self.error_costs) @ (approved != self.train.labels)) / len(self.train)

    def shifts(self, unseen: Unseen, measure: FairnessMeasure, on_population: bool) -> Floats:
        """How each slice's rate would move on new rows, for a measure on the training or the population rows."""
        if not on_population:
            return measure.rates(unseen.train())
        shifts = measure.rates(unseen.population()) if unseen.population else np.zeros(measure.count)
        if self.overlap:
            shifts += self.overlap * shift_through(self.train, unseen.train(), measure)
        return shifts


def shift_through(seen: Sample, changes: Floats, measure: FairnessMeasure) -> Floats:
    """How each slice's rate moves if all of the rows in `seen` are among the measure's unweighted rows."""
    if seen.groups is None:
        return np.zeros(measure.count)
    slices = measure.criterion.slices(seen.groups, measure.group_count, seen.labels)
    return divide(sums(slices, changes, measure.count), measure.mass)


def cut_for_rate(margins: Floats, weights: Floats, rate: float) -> float:
    """A cut between two margins that puts as near to `rate` of the weight above it as ties allow."""
    order = np.argsort(-margins)
    ranked = np.concatenate([[margins.max() + 2], margins[order], [margins.min() - 2]])
    above = np.append(0, weights[order].cumsum()) / weights.sum()
    place = np.where(ranked[:-1] - ranked[1:] > 1e-9, np.abs(above - rate), np.inf).argmin()
    return float(ranked[place] + ranked[place + 1]) / 2
