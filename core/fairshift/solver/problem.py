"""What a learner is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from fairshift.evidence.evidence import Evidence
from fairshift.fairness.constraint import ConstraintStatus, FairnessConstraint
from fairshift.features.encoder import Encoder
from fairshift.features.trends import Shape
from fairshift.numerics.arrays import NEVER, TIE, Bools, Floats, Ints, cut_for_rate, divide, effective_size
from fairshift.policy.hurdle import Hurdle
from fairshift.selection.cells import Cells
from fairshift.spec import PointScale

# A selection rate is missed if it is off by more than rounding to whole points would hide.
RATE_PRECISION = 0.01
# A model that is further off than this is another policy than the one that was asked for.
MOST_RATE_ERROR = 0.025


@dataclass(frozen=True, kw_only=True)
class RowValues:
    """A number, such as a margin, for each training row and, where the problem reads them, each population row."""

    train: Floats
    population: Floats | None = None

    def measured_by(self, constraint: FairnessConstraint) -> Floats:
        return self.population if constraint.on_population and self.population is not None else self.train


@dataclass(frozen=True, kw_only=True)
class HeldOutMargins:
    """Each training row's margin, less the cut-off, from a fit that saw the row and from one that did not."""

    seen: Floats
    unseen: Floats
    scale: float = 1.0
    """The share of the difference that a fit to all the rows would show."""
    uncertainty: float = 0.0
    """The standard error of that share."""


@dataclass(frozen=True, kw_only=True)
class LeaveOneOut:
    """How each row's chance of approval would change had the fit not seen that row.

    A model looks fairer and more accurate on the rows that it was tuned on than it is. Averaged, these changes estimate
    that optimism. They are computed when asked for, because for a flexible learner that takes further fits.
    """

    train: Callable[[], Floats]
    margins: Callable[[], HeldOutMargins]
    population: Callable[[], Floats] | None = None


@dataclass(frozen=True, kw_only=True)
class LearningProblem:
    """Minimise the worst-case loss on `train` over the weights in `cells`, subject to every constraint."""

    train: Evidence
    cells: Cells
    monotone: Ints
    """For each slot: 1 if the margin may only rise with it, −1 if only fall, else 0."""
    held_shapes: Mapping[int, Shape] = field(default_factory=dict)
    """By their places, the columns whose effect turns. Points and trees rise and fall where the outcomes do."""
    constraints: Sequence[FairnessConstraint] = ()
    population: Evidence | None = None
    shared_rows: sparse.csr_array | None = None
    """Shape (population, train): the chance that two rows are the same applicant."""
    population_offsets: Floats | float = 0.0
    """What the stored model will add to the population's margins, for values that no training row has."""
    cost_ratio: float = 1.0
    hurdle: Hurdle | None = None
    """Given where the loss is in money, over the loans' whole lives."""
    selection_rate: float | None = None
    encoder: Encoder | None = None
    """What the slots stand for; a scorecard cuts columns in their own unit."""
    points: PointScale = field(default_factory=PointScale)
    seed: int = 0
    may_refit: bool = True
    """False spares a flexible learner the fits that estimate its optimism, where no verdict will rest on it."""
    step_factor: int = 1
    """For a fit that is only measured on: on large data a learner may take steps this many times as long, and fewer."""

    @cached_property
    def on_population(self) -> bool:
        return any(constraint.on_population for constraint in self.constraints)

    @property
    def read_population(self) -> Evidence | None:
        """The population rows, if the solver needs their margins."""
        return self.population if self.on_population or self.selection_rate is not None else None

    @cached_property
    def row_weights(self) -> Floats:
        """Each training row's sampling weight times its estimated selection weight."""
        return self.train.relative_weights * self.cells.row_weights

    @cached_property
    def chances(self) -> Floats:
        """Of the good outcome that the loss is about."""
        return self.train.labels if self.hurdle is None else self.train.lifelong.labels

    @cached_property
    def stakes(self) -> Floats:
        """Shape (2, rows or 1): what approving a row gains if it is good, and costs if it is bad. The two add up to 1
        on average."""
        if self.hurdle is None:
            return np.asarray(np.array([[1], [self.cost_ratio]]) / (1 + self.cost_ratio))
        stakes = self.hurdle.stakes(np.asarray(self.train.rows.money))
        return np.asarray(stakes / max(np.average(stakes.sum(0), weights=self.row_weights), TIE))

    @cached_property
    def error_costs(self) -> Floats:
        """Shape (2, rows): the expected cost of refusing each row, and of approving it. An error costs 1 on average."""
        return np.asarray(2 * self.stakes * [self.chances, 1 - self.chances])

    @cached_property
    def loss_offsets(self) -> Floats | float:
        """What the loss adds to a learner's margins, so that they need only be the log-odds of a good outcome. The rows
        that a rule stops stay in it, since their outcomes tell of the others' too."""
        if self.hurdle is None:
            return 0.0
        cut_offs = self.hurdle.cut_offs(np.asarray(self.train.rows.money))
        return np.where(np.isfinite(cut_offs), -cut_offs, 0.0)

    def deciding(self, margins: RowValues, scale: float = 1.0) -> RowValues:
        """From a learner's margins to the policy's, with its rules and each row's own cut-off. `scale` is the
        learner's unit for each of log-odds."""
        if self._cut_offs is None:
            return margins
        train, population = (
            None if own is None else np.maximum(own - scale * cut_offs, NEVER)
            for own, cut_offs in zip((margins.train, margins.population), self._cut_offs, strict=False)
        )
        return RowValues(train=np.asarray(train), population=population)

    @cached_property
    def _cut_offs(self) -> list[Floats] | None:
        if self.hurdle is None and self.train.rows.rules_met is None:
            return None
        samples = self.train.rows, (self.population or self.train).rows
        own = [0.0 if self.hurdle is None else self.hurdle.cut_offs(np.asarray(rows.money)) for rows in samples]
        return [np.where(rows.ruled_out, np.inf, each) for rows, each in zip(samples, own, strict=True)]

    @cached_property
    def eligible(self) -> Bools:
        """The training rows that some score would pass."""
        return np.ones(len(self.train), bool) if self._cut_offs is None else np.isfinite(self._cut_offs[0])

    @cached_property
    def costs(self) -> Floats:
        """The weights with which a log-loss on `targets` is least where a margin of 0 breaks even."""
        return np.asarray(self.error_costs.sum(0))

    @cached_property
    def targets(self) -> Floats:
        return divide(self.error_costs[0], self.costs)

    @cached_property
    def train_share(self) -> float:
        """The training rows' weight, beside the population rows', in the gradient of a constraint on the population.

        Both are evidence of which rows belong to which group, and count by their effective size. Pooling them keeps a
        small population from being fitted row by row. Only the population rows decide whether the constraint holds.
        """
        if self.population is None:
            return 1.0
        shared = 0.0 if self.shared_rows is None else self.shared_rows.sum() / len(self.train)
        size = effective_size(self.row_weights) * (1 - shared) * (1 - (self.cells.unsupported_share or 0))
        return float(size / (size + effective_size(self.population.relative_weights)))

    def worst_weights(self, losses: Floats) -> Floats:
        """The `row_weights` that an adversary would pick."""
        sampling = None if self.train.weights is None else self.train.relative_weights
        worst = self.cells.worst(losses, sampling)
        return worst if sampling is None else worst * sampling

    def by_constraint(self, by_pair: Floats) -> list[Floats]:
        """A number for each pair of all the constraints, split by constraint."""
        return np.split(by_pair, np.cumsum([constraint.pair_count for constraint in self.constraints])[:-1])

    def assess(self, margins: RowValues, cut_off: float, leave_one_out: LeaveOneOut | None = None) -> ConstraintStatus:
        statuses = []
        for constraint in self.constraints:
            changes = None
            if leave_one_out and constraint.target != "these_rows":
                changes = self.population_changes(leave_one_out) if constraint.on_population else leave_one_out.train()
            statuses.append(constraint.assess(margins.measured_by(constraint) > cut_off, changes))
        return ConstraintStatus.of_all(statuses)

    def population_changes(self, leave_one_out: LeaveOneOut) -> Floats:
        """The population rows' leave-one-out changes, with those of the training rows that are among them."""
        assert self.population is not None
        changes = leave_one_out.population() if leave_one_out.population else np.zeros(len(self.population))
        return changes if self.shared_rows is None else changes + self.shared_rows @ leave_one_out.train()

    def judged(self, margins: RowValues) -> Floats:
        """The margins of the population rows if a constraint is on those, and else of the training rows."""
        return margins.population if self.on_population and margins.population is not None else margins.train

    def rated(self, margins: RowValues) -> tuple[Floats, Floats]:
        """The margins and weights of the rows that stand for the population's selection rate."""
        if margins.population is None or self.population is None:
            return margins.train, self.row_weights
        return margins.population, self.population.relative_weights

    def cut_off(self, margins: RowValues) -> float:
        """The margin above which a decision is favourable."""
        return 0.0 if self.selection_rate is None else cut_for_rate(*self.rated(margins), self.selection_rate)

    def approval_rate(self, margins: RowValues, cut_off: float) -> float:
        rated, weights = self.rated(margins)
        return float(np.average(rated > cut_off, weights=weights))

    def cost(self, approved: Bools | bool) -> float:
        """The weighted cost of the wrong decisions on the training rows."""
        return float(
            self.row_weights @ np.where(approved & self.eligible, self.error_costs[1], self.error_costs[0])
        ) / len(self.train)

    @cached_property
    def blindly_approves(self) -> bool:
        """The better constant rule that is fair. With rules, or loans that cannot pay, approving all others may not
        be."""
        if self.cost(True) >= self.cost(False) or self._cut_offs is None:
            return self.cost(True) < self.cost(False)
        train, population = (np.where(np.isfinite(each), 1.0, NEVER) for each in self._cut_offs)
        return self.assess(RowValues(train=train, population=population), 0.0).feasible

    def gain(self, margins: RowValues, cut_off: float) -> float:
        """The cost that these margins save over the better constant rule or, at a selection rate, over a lottery."""
        everyone, nobody, rate = self.cost(True), self.cost(False), self.selection_rate
        if rate is not None:
            rate /= max(float(np.average(self.eligible, weights=self.row_weights)), rate)
        blind = (
            (everyone if self.blindly_approves else nobody) if rate is None else rate * everyone + (1 - rate) * nobody
        )
        return blind - self.cost(margins.train > cut_off)
