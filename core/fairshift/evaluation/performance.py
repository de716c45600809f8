"""A model's accuracy, AUC and bad rate on new rows, with standard errors.

Each is a smooth function of means of y·h(margin), where h is the decision or the margin's rank. Such a mean is
estimated doubly robustly:

    mean over the population rows of q·h   +   Σ over the training rows of c·(y − q)·h / (population rows)

q is the cross-fitted chance of a good outcome, and c how many population rows a training row's residual stands for. In
the second term h is the row's leave-one-out value, because a model follows the residuals that it was fitted to. The
standard errors come from each row's influence, so that two models' differences are paired.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from fairshift.numerics.arrays import Bools, Floats, divide, sums
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.numerics.logistic import sigmoid
from fairshift.reject_inference.outcomes import InferredOutcomes
from fairshift.report import Estimate, Figures, Interval
from fairshift.selection.cells import Cells
from fairshift.solver.problem import HeldOutMargins

METRICS = "accuracy", "auc", "bad_rate"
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
    train: Floats
    held_out: HeldOutMargins | None = None

    def shifted(self, cut: float) -> "ModelMargins":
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

    def __sub__(self, other: "LinearisedEstimate") -> "LinearisedEstimate":
        return LinearisedEstimate(
            value=self.value - other.value,
            errors=self.errors - other.errors,
            own_error=float(np.hypot(self.own_error, other.own_error)),
        )

    def condensed(self) -> "LinearisedEstimate":
        """With the same interval, but without the rows' errors, which only a difference needs."""
        return replace(self, errors=np.array([np.linalg.norm(self.errors)]))

    def interval(self, confidence: float, least: float = 0.0) -> Interval:
        half = ndtri((1 + confidence) / 2) * np.hypot(np.linalg.norm(self.errors), self.own_error)
        low, high = np.clip([self.value - half, self.value + half], least, 1)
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
    outcomes: InferredOutcomes | None = None
    modelled: Bools | bool = True
    """The population rows whose chances carry the outcome model's error."""
    inflation: float = 1.0

    @classmethod
    def of_labelled_rows(cls, labels: Floats, weights: Floats) -> "DoublyRobust":
        """For a sample of the population with every outcome, which needs no correction."""
        none, shares = np.empty(0), weights / weights.sum()
        return cls(shares=shares, chances=labels, residual_weights=none, train_labels=none, train_chances=none)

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
            outcomes=outcomes,
        )

    @classmethod
    def from_lottery(cls, outcomes: InferredOutcomes, approved: Bools) -> "DoublyRobust":
        """The lottery's rows stand for the declined on their side of the cut-off, so it may favour the swap-ins."""
        chances, side = outcomes.chances(), approved.astype(np.int64)
        unknown, drawn = (
            sums(side, outcomes.weights * rows, 2) for rows in (outcomes.declined & ~outcomes.known, outcomes.by_lot)
        )
        weights = outcomes.on_training_rows(
            outcomes.weights * (1 + divide(unknown, drawn)[side] * outcomes.by_lot), 0.0
        )
        return cls(
            shares=outcomes.weights / len(chances),
            chances=chances,
            residual_weights=weights / len(chances),
            train_labels=outcomes.train_labels,
            train_chances=outcomes.on_training_rows(chances, 0.0),
            outcomes=outcomes,
            modelled=~outcomes.declined,
            inflation=_LOTTERY_INFLATION,
        )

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
        # Each metric moves with a row's outcome by slope·h + level.
        if metric == "accuracy":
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
        spread = self.train_chances * (1 - self.train_chances)
        if self.outcomes is not None:
            by_outcome = by_outcome + self.outcomes.influence(
                shares * (slope * h + level) * q * (1 - q) * self.modelled,
                -self.residual_weights * (slope * train_h + level) * spread * self.outcomes.fitted_on,
            )
        # Half of each row's variance is its squared residual and half the model's, which steadies it where few are bad.
        deviations = np.sqrt(((self.train_labels - self.train_chances) ** 2 + spread) / 2)
        errors = np.concatenate([shares * (by_row - shares @ by_row), self.inflation * by_outcome * deviations])
        held = margins.held_out
        own_error = held.uncertainty / held.scale * slope * np.sum(residuals * held_out_change) if held else 0.0
        # A normal interval collapses on a few rows that agree. This error gives it the reach of Wilson's there.
        rows = np.count_nonzero(h) if metric == "bad_rate" else len(h)
        return LinearisedEstimate(
            value=float(value), errors=errors, own_error=float(np.hypot(own_error, 2 / (rows + 4)))
        )

    def paired(
        self, metric: str, delivered: ModelMargins, baselines: list[ModelMargins]
    ) -> list[LinearisedEstimate | None]:
        """The delivered model's estimate, then for each baseline its own and the delivered model's less that."""
        own = self.estimate(metric, delivered)
        estimates = [own and own.condensed()]
        for baseline in baselines:
            other = self.estimate(metric, baseline)
            estimates += [other and other.condensed(), (own - other).condensed() if own and other else None]
        return estimates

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

    stated: DoublyRobust
    extremes: list[DoublyRobust]
    confidence: float

    @classmethod
    def of_odds(
        cls, outcomes: InferredOutcomes, cells: Cells, approved: Bools, confidence: float
    ) -> "SensitivityAnalysis":
        """The declined on each side of the cut-off either do as well as their look-alikes, or all go bad."""
        sides = [(1.0, 1.0), (np.inf, 1.0), (1.0, np.inf), (np.inf, np.inf)] if outcomes.declined.any() else []
        return cls(
            stated=DoublyRobust.at_odds(outcomes, cells, outcomes.odds),
            extremes=[DoublyRobust.at_odds(outcomes, cells, np.where(approved, *odds)) for odds in sides],
            confidence=confidence,
        )

    def estimates(self, metric: str, margins: ModelMargins) -> list[LinearisedEstimate | None]:
        return [each.paired(metric, margins, [])[0] for each in (self.stated, *self.extremes)]

    def summarise(self, estimates: list[LinearisedEstimate | None], least: float = 0.0) -> Estimate | None:
        if (stated := estimates[0]) is None:
            return None
        ends = [end for each in estimates if each for end in each.interval(self.confidence, least)]
        return Estimate(
            estimate=float(np.clip(stated.value, least, 1)),
            interval=stated.interval(self.confidence, least),
            range=(min(ends), max(ends)) if self.extremes else None,
        )

    def compare(self, delivered: ModelMargins, baselines: list[ModelMargins]) -> list[Figures]:
        """The delivered model's figures, then for each baseline its own and the delivered model's less those."""
        columns, least = {}, [0.0, *[0.0, -1.0] * len(baselines)]
        for metric in METRICS:
            by_assumption = [each.paired(metric, delivered, baselines) for each in (self.stated, *self.extremes)]
            columns[metric] = [self.summarise(own, low) for low, *own in zip(least, *by_assumption, strict=True)]
        return [
            Figures.model_validate(dict(zip(METRICS, row, strict=True))) for row in zip(*columns.values(), strict=True)
        ]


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
