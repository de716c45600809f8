"""A policy's accuracy, AUC, bad rate and profit on new rows, with standard errors.

Each is a smooth function of means of y·h(margin), where h is the decision or the margin's rank. Such a mean is
estimated doubly robustly:

    mean over the population rows of q·h   +   Σ over the training rows of c·(y − q)·h / (population rows)

q is the cross-fitted chance of a good outcome, and c how many population rows a training row's residual stands for. In
the second term h is the row's leave-one-out value, because a model follows the residuals that it was fitted to. The
standard errors come from each row's influence, so that two models' differences are paired.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtri

from fairshift.evidence.evidence import Evidence
from fairshift.numerics.arrays import Bools, Floats, divide, sums
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.numerics.logistic import sigmoid
from fairshift.reject_inference.lottery import LotteryWeights
from fairshift.reject_inference.outcomes import InferredOutcomes
from fairshift.report import Basis, Estimate, Figures, Interval
from fairshift.selection.cells import Cells
from fairshift.solver.problem import HeldOutMargins

METRICS = "accuracy", "auc", "bad_rate"
_SHARES, _DIFFERENCES, ANY_AMOUNT = (0.0, 1.0), (-1.0, 1.0), (-np.inf, np.inf)
# At the edge of a cut-off a few rows stand for very many. Their weights are capped at this many times the mean, and the
# outcome model's own error covers the rest.
_MOST_RELATIVE_WEIGHT = 5.0
# The model is tuned on the lottery's few rows too, and errs where they mislead. In simulation that made the true error
# this many times the sampling error.
_LOTTERY_INFLATION = 1.15


@dataclass(frozen=True, kw_only=True)
class ModelMargins:
    """One model's margins, less its cut-off."""

    population: Floats
    train: Floats = field(default_factory=lambda: np.empty(0))
    """Empty where the population rows have every outcome."""
    held_out: HeldOutMargins | None = None

    def shifted(self, cut: float) -> "ModelMargins":
        if not cut:
            return self
        held = self.held_out and replace(
            self.held_out, seen=self.held_out.seen - cut, unseen=self.held_out.unseen - cut
        )
        return ModelMargins(population=self.population - cut, train=self.train - cut, held_out=held)

    @cached_property
    def order(self) -> np.ndarray:
        return np.argsort(self.population)

    @cached_property
    def positions(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Where the population's, the training rows' and the held-out margins fall among the population's."""
        ranked, held = self.population[self.order], self.held_out
        sets = [self.population, self.train, *([held.seen, held.unseen] if held else [])]
        return [_tied_places(ranked, each) for each in sets]


@dataclass(frozen=True, kw_only=True)
class LinearisedEstimate:
    """A figure, and the independent errors that it is the sum of."""

    value: float
    errors: Floats
    """One for each row, and so shared with another model's estimate."""
    own_error: float
    """That of its correction for optimism, and of having few rows."""
    shape_error: float = 0.0
    """That of extrapolating the outcome model, with its sign. The extremes of the odds allow for it already."""

    def __sub__(self, other: "LinearisedEstimate") -> "LinearisedEstimate":
        return LinearisedEstimate(
            value=self.value - other.value,
            errors=self.errors - other.errors,
            own_error=float(np.hypot(self.own_error, other.own_error)),
            shape_error=self.shape_error - other.shape_error,
        )

    def interval(self, confidence: float, limits: Interval = _SHARES, *, with_shape: bool = False) -> Interval:
        errors = np.linalg.norm(self.errors), self.own_error, self.shape_error * with_shape
        half = ndtri((1 + confidence) / 2) * math.hypot(*errors)
        low, high = np.clip([self.value - half, self.value + half], *limits)
        return float(low), float(high)


@dataclass(frozen=True, kw_only=True)
class DoublyRobust:
    """The estimator under one assumption about the declined."""

    shares: Floats
    """Each population row's weight; they add up to 1."""
    chances: Floats
    residual_weights: Floats
    """c, over the number of population rows."""
    train_labels: Floats
    train_chances: Floats
    money: Floats | None = None
    """Of the population rows."""
    outcomes: InferredOutcomes | None = None
    modelled: Bools | bool = True
    """The population rows whose chances carry the outcome model's error."""
    inflation: Floats | float = 1.0

    @classmethod
    def of_labelled_rows(cls, labels: Floats, weights: Floats, money: Floats | None = None) -> "DoublyRobust":
        """For a sample of the population with every outcome, which needs no correction."""
        none, shares = np.empty(0), weights / weights.sum()
        return cls(
            shares=shares, chances=labels, residual_weights=none, train_labels=none, train_chances=none, money=money
        )

    @classmethod
    def at_odds(cls, outcomes: InferredOutcomes, cells: Cells, odds: Floats | float) -> "DoublyRobust":
        chances = outcomes.chances(odds)
        own = outcomes.on_training_rows(chances, sigmoid(outcomes.train_look_alike))
        sampling = outcomes.train_weights
        shares = weights = cells.row_weights * sampling  # without population rows, the training rows stand in
        if cells.population_index is not None and cells.unsupported_rows is not None:
            # A residual also stands for its cell's rows without an outcome, as far as their chances move with it.
            moving = chances * (1 - chances) * ~outcomes.known * ~cells.unsupported_rows * outcomes.weights
            others = divide(
                sums(cells.population_index, moving, len(cells)),
                sums(cells.index, own * (1 - own) * sampling, len(cells)),
            )
            most = _MOST_RELATIVE_WEIGHT * len(chances) / len(own)
            shares = outcomes.weights
            weights = (
                outcomes.on_training_rows(shares, 0.0)
                + np.minimum(others, most)[cells.index] * sampling * outcomes.fitted_on
            )
        return cls(
            shares=shares / shares.sum(),
            chances=chances,
            residual_weights=weights / shares.sum(),
            train_labels=outcomes.train_labels,
            train_chances=own,
            money=outcomes.rows.money,
            outcomes=outcomes,
        )

    @classmethod
    def from_lottery(
        cls, outcomes: InferredOutcomes, lot: LotteryWeights, odds: Floats | float | None = None
    ) -> "DoublyRobust":
        """The lot's loans stand for all who were in it. `odds` are for the declined who are only bounded."""
        chances = outcomes.chances()
        if odds is not None:
            chances = np.where(lot.bounded, outcomes.chances(odds), chances)
        weights = outcomes.on_training_rows(outcomes.weights * lot.factors, 0.0)
        return cls(
            shares=outcomes.weights / len(chances),
            chances=chances,
            residual_weights=weights / len(chances),
            train_labels=outcomes.train_labels,
            train_chances=outcomes.on_training_rows(chances, 0.0),
            money=outcomes.rows.money,
            outcomes=outcomes,
            modelled=~outcomes.declined | lot.bounded,
            inflation=_LOTTERY_INFLATION * outcomes.on_training_rows(lot.inflation, 1.0),
        )

    def among(self, applicants: Bools, loans: Bools) -> "DoublyRobust":
        """The same estimator over some of the rows."""
        shares, residual_weights = self.shares * applicants, self.residual_weights * loans
        return replace(self, shares=shares / shares.sum(), residual_weights=residual_weights / shares.sum())

    def estimate(self, metric: str, margins: ModelMargins) -> LinearisedEstimate | None:
        """None where the metric is undefined, or too few are approved to show their bad rate."""
        shares, q = self.shares, self.chances
        residuals = self.residual_weights * (self.train_labels - self.train_chances)
        h, train_h, held_out_change = self._ranks(margins) if metric == "auc" else _decisions(margins)
        joint, good, mean_h = (
            shares @ (q * h) + residuals @ (train_h + held_out_change),
            shares @ q + residuals.sum(),
            shares @ h,
        )
        # Each metric moves with a row's outcome by slope·h + level. Money has a stake on each row for its slope.
        stakes = train_stakes = np.ones(1)
        if metric == "profit":
            assert self.money is not None
            stakes, slope, level = self.money.sum(1), 1.0, 0.0
            if self.outcomes is not None:
                train_stakes = np.asarray(self.outcomes.train_rows.money).sum(1)
            by_row = h * (q * stakes - self.money[:, 1])
            h, train_h, held_out_change = h * stakes, train_h * train_stakes, held_out_change * train_stakes
            value = shares @ by_row + residuals @ (train_h + held_out_change)
        elif metric == "accuracy":
            value, slope, level = 2 * joint + 1 - good - mean_h, 2.0, -1.0
            by_row = q * (2 * h - 1) - h
        elif metric == "bad_rate":
            if np.count_nonzero(shares * h) < LEAST_ROWS:
                return None
            value, slope, level = 1 - joint / mean_h, float(-1 / mean_h), 0.0
            by_row = h * (1 - q - value) / mean_h
        else:
            if not 0 < good < 1:
                return None
            slope = float(1 / (good * (1 - good)))
            value = (joint - good**2 / 2) * slope
            level = float(-(good + value * (1 - 2 * good)) * slope)
            by_row = q * (slope * h + level) - slope * self._share_below(margins, shares * q)[0]
        by_outcome = self.residual_weights * (slope * (train_h + held_out_change) + level)
        spread, shape_error = self.train_chances * (1 - self.train_chances), 0.0
        if self.outcomes is not None:
            by_margin = shares * (slope * h + level) * q * (1 - q) * self.modelled
            shape_error = self.outcomes.shape_error(by_margin)
            by_outcome = by_outcome + self.outcomes.influence(
                by_margin,
                -self.residual_weights * (slope * train_h + level) * spread * self.outcomes.fitted_on,
            )
        # Half of each row's variance is its squared residual and half the model's, which steadies it where few are bad.
        deviations = np.sqrt(((self.train_labels - self.train_chances) ** 2 + spread) / 2)
        errors = np.concatenate([shares * (by_row - shares @ by_row), self.inflation * by_outcome * deviations])
        if self.outcomes is not None and self.outcomes.train_label_errors is not None:
            errors = np.append(errors, by_outcome @ self.outcomes.train_label_errors)  # of projecting the open loans
        held = margins.held_out
        own_error = held.uncertainty / held.scale * slope * np.sum(residuals * held_out_change) if held else 0.0
        # A normal interval collapses on a few rows that agree. This error gives it the reach of Wilson's there.
        rows = np.count_nonzero(h) if metric == "bad_rate" else len(h)
        return LinearisedEstimate(
            value=float(value),
            errors=errors,
            own_error=float(np.hypot(own_error, 2 * np.abs(stakes).mean() / (rows + 4))),
            shape_error=shape_error,
        )

    def _ranks(self, margins: ModelMargins) -> tuple[Floats, Floats, Floats | float]:
        population, train, *held = self._share_below(margins, self.shares)
        return population, train, margins.held_out.scale * (held[1] - held[0]) if margins.held_out else 0.0

    @staticmethod
    def _share_below(margins: ModelMargins, mass: Floats) -> list[Floats]:
        """The population's mass below each margin, with ties as half."""
        below = np.append(0, mass[margins.order].cumsum())
        return [(below[first] + below[last]) / 2 for first, last in margins.positions]


@dataclass(frozen=True, kw_only=True)
class SensitivityAnalysis:
    """The estimator under the job's own assumption, and under the extremes that the declined leave open."""

    basis: Basis
    stated: DoublyRobust
    confidence: float
    extremes: Sequence[DoublyRobust] = ()
    """The declined do as well as their look-alikes; they do as badly as they may."""
    split_extremes: Callable[[], list[DoublyRobust]] = list
    """One of those on each side of the cut-off. They widen any figure but a policy's own bad rate."""
    unseen_share: float = 0.0
    """Of the population, in census lines that hold no loan."""
    bounded: Bools | None = None
    """Beside a lottery: the population rows that the extremes are about."""

    def bad_rate(self, margins: ModelMargins) -> Estimate | None:
        figure = self._summary([self._figure(each.estimate("bad_rate", margins)) for each in self._assumptions()])
        if figure is None or not self.unseen_share:
            return figure
        # At worst, everyone in those lines is approved and goes bad.
        low, high = figure.bounds
        seen = (1 - self.unseen_share) * self.approval_rate(margins)
        high = (high * seen + self.unseen_share) / (seen + self.unseen_share)
        return figure.model_copy(update={"range": (low, high)})

    def profit(self, margins: ModelMargins, less: LinearisedEstimate | None = None) -> Estimate:
        """For each applicant; with `less`, beyond that of another policy on the same rows."""
        found = (each.estimate("profit", margins) for each in self._assumptions())
        figure = self._summary([self._figure(each - less if each and less else each, ANY_AMOUNT) for each in found])
        assert figure is not None
        if not self.unseen_share:
            return figure
        loss, (low, high) = self.stated.shares @ np.asarray(self.stated.money)[:, 1], figure.bounds
        return figure.model_copy(update={"range": (low - self.unseen_share * (low + loss), high)})

    def approval_rate(self, margins: ModelMargins) -> float:
        return min(float(self.stated.shares @ (margins.population > 0)), 1.0)

    def bounded_share(self, margins: ModelMargins) -> float | None:
        """Of a policy's approvals."""
        if self.bounded is None:
            return None
        return float(self.stated.shares @ (self.bounded & (margins.population > 0))) / self.approval_rate(margins)

    def compare(self, metric: str, own: ModelMargins, others: Sequence[ModelMargins]) -> list[Estimate | None]:
        """A model's figure, then for each of the others theirs, and the model's less that."""
        by_assumption, (limits, apart) = [], (ANY_AMOUNT, ANY_AMOUNT) if metric == "profit" else (_SHARES, _DIFFERENCES)
        for assumption in self._assumptions(split=True):
            first = assumption.estimate(metric, own)
            figures = [self._figure(first, limits)]
            for other in (assumption.estimate(metric, each) for each in others):
                figures += [
                    self._figure(other, limits),
                    self._figure(first - other if first and other else None, apart),
                ]
            by_assumption.append(figures)
        summaries = [self._summary(each) for each in zip(*by_assumption, strict=True)]
        if metric == "bad_rate":
            summaries[0], summaries[1::2] = self.bad_rate(own), [self.bad_rate(each) for each in others]
        return summaries

    def figures(self, own: ModelMargins, others: Sequence[ModelMargins]) -> list[Figures]:
        """`compare`, for every metric."""
        by_model = zip(*(self.compare(metric, own, others) for metric in METRICS), strict=True)
        return [Figures.model_validate(dict(zip(METRICS, each, strict=True))) for each in by_model]

    def _assumptions(self, *, split: bool = False) -> list[DoublyRobust]:
        return [self.stated, *self.extremes, *(self.split_extremes() if split else [])]

    def _figure(self, found: LinearisedEstimate | None, limits: Interval = _SHARES) -> Estimate | None:
        if found is None:
            return None
        narrow, wide = (found.interval(self.confidence, limits, with_shape=each) for each in (False, True))
        return Estimate(estimate=np.clip(found.value, *limits), interval=wide, range=narrow if self.extremes else None)

    def _summary(self, by_assumption: Sequence[Estimate | None]) -> Estimate | None:
        if (stated := by_assumption[0]) is None or not self.extremes:
            return stated
        ends = [end for each in by_assumption if each for end in each.bounds]
        interval = max(stated.interval[0], min(ends)), min(stated.interval[1], max(ends))
        return stated.model_copy(update={"interval": interval, "range": (min(ends), max(ends))})


@dataclass(frozen=True, kw_only=True)
class OffPolicyEvaluator:
    """What any policy would do on new applicants. A report, its table of cut-offs and a search all ask this."""

    outcomes: InferredOutcomes
    cells: Cells
    confidence: float
    test: Evidence | None = None
    """A sample of the population with every outcome. The margins are then its rows', and nothing is inferred."""
    held_out: tuple[Bools, Bools] | None = None
    """The only population rows and training rows to count."""

    def analysis(self, margins: ModelMargins) -> SensitivityAnalysis:
        if self.test is not None:
            return counting(self.test, "test", self.confidence)
        approved, outcomes = margins.population > 0, self.outcomes
        # A lottery speaks only for a policy that approves enough of its rows.
        if outcomes.by_lot.any() and ((lot := LotteryWeights.of(outcomes, approved)).estimated & approved).any():
            return by_lottery(outcomes, lot, approved, self.confidence, self._counted)
        sides = [(outcomes.most_odds, 1.0), (1.0, outcomes.most_odds)] if outcomes.declined.any() else []
        split = cache(lambda: [self.at_odds(np.where(approved, *odds)) for odds in sides])
        return replace(self._assumed, split_extremes=split)

    def old_profit(self) -> LinearisedEstimate:
        """The old policy's loans have their outcomes, so each stands for itself alone."""
        outcomes, own = self.outcomes, DoublyRobust.at_odds(self.outcomes, self.cells, 1.0)
        sides = np.where(outcomes.declined, -1.0, 1.0)
        counted = self._counted(replace(own, residual_weights=outcomes.on_training_rows(own.shares, 0.0)))
        found = counted.estimate("profit", ModelMargins(population=sides, train=outcomes.on_training_rows(sides, 1.0)))
        assert found is not None
        return found

    def at_odds(self, odds: Floats | float) -> DoublyRobust:
        return self._counted(DoublyRobust.at_odds(self.outcomes, self.cells, odds))

    @cached_property
    def _assumed(self) -> SensitivityAnalysis:
        cells, has_declined = self.cells, self.outcomes.declined.any()
        return SensitivityAnalysis(
            basis="assumed" if cells.error else "training_only",
            stated=self.at_odds(self.outcomes.odds),
            extremes=[self.at_odds(1.0), self.at_odds(self.outcomes.most_odds)] if has_declined else [],
            confidence=self.confidence,
            unseen_share=(cells.unsupported_share or 0.0) if cells.population_index is None else 0.0,
        )

    def _counted(self, estimator: DoublyRobust) -> DoublyRobust:
        return estimator if self.held_out is None else estimator.among(*self.held_out)


def by_lottery(
    outcomes: InferredOutcomes,
    lot: LotteryWeights,
    approved: Bools,
    confidence: float,
    counted: Callable[[DoublyRobust], DoublyRobust] = lambda estimator: estimator,
) -> SensitivityAnalysis:
    """Those who had a chance are estimated from the lot's loans, and the others of the declined are bounded."""

    def at(*odds: Floats | float) -> list[DoublyRobust]:
        return [counted(DoublyRobust.from_lottery(outcomes, lot, each)) for each in odds] if lot.bounded.any() else []

    most = outcomes.most_odds
    return SensitivityAnalysis(
        basis="random_approvals",
        stated=counted(DoublyRobust.from_lottery(outcomes, lot)),
        confidence=confidence,
        extremes=at(1.0, most),
        split_extremes=cache(lambda: at(np.where(approved, most, 1.0), np.where(approved, 1.0, most))),
        bounded=lot.bounded,
    )


def counting(rows: Evidence, basis: Basis, confidence: float) -> SensitivityAnalysis:
    """For rows that all have an outcome."""
    stated = DoublyRobust.of_labelled_rows(rows.labels, rows.relative_weights, rows.rows.money)
    return SensitivityAnalysis(basis=basis, stated=stated, confidence=confidence)


def _tied_places(ranked: Floats, margins: Floats) -> tuple[np.ndarray, np.ndarray]:
    """How many of `ranked` lie below each margin, and how many at or below it."""
    order = np.argsort(margins)  # searches in order stay in the processor's cache, and are several times quicker
    first, last = np.empty((2, len(margins)), np.int32)
    first[order], last[order] = (np.searchsorted(ranked, margins[order], side) for side in ("left", "right"))
    return first, last


def _decisions(margins: ModelMargins) -> tuple[Floats, Floats, Floats | float]:
    held = margins.held_out
    change = held.scale * (1.0 * (held.unseen > 0) - (held.seen > 0)) if held else 0.0
    return (margins.population > 0).astype(float), (margins.train > 0).astype(float), change
