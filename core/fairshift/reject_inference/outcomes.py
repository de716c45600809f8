"""Reject inference: the outcomes of applicants who have none.

μ(x), the chance of a good outcome, is cross-fitted on the approved. A declined applicant's odds of a bad outcome are Γ
times those of approved look-alikes, so its chance is sigmoid(logit μ − log Γ). Γ is the spec's `declined_odds`, unless
some of the declined were approved by lot: their outcomes then calibrate the chances of the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints, effective_size
from fairshift.numerics.design import DesignMatrix, with_ridges
from fairshift.numerics.logistic import MOST_NARROW_COLUMNS, RIDGE, fit_logistic, sigmoid
from fairshift.reject_inference.cross_fitting import FOLDS, CrossFit
from fairshift.reject_inference.old_score import MOST_EXTRAPOLATED_ODDS
from fairshift.selection.cells import Cells
from fairshift.spec import USUAL_DECLINED_ODDS

# A lottery has few rows, so what it adds to μ for each column is shrunk hard.
_LOTTERY_RIDGE = 20.0
# A lottery's estimate of Γ starts from the assumed odds, with the weight of this many loans, so that a few cannot swing
# it. The correction by column waits until the lottery has twice as many.
_PRIOR_LOANS = 10
# In those two fits a loan with a small chance counts for at most this many usual ones, or it would be the whole fit.
_MOST_RELATIVE_WEIGHT = 5.0
# With fewer loans of the old policy's own, as where every approval was left to chance, μ learns from the lot's too.
_LEAST_OWN_LOANS = 100
# Estimated odds stay within e^±7, about a thousandfold, even if every lottery loan ended alike.
_MOST_LOG_ODDS = 7.0
# Beyond every training row, μ has the wrong shape by an amount that no sampling error shows. Its log-odds there are
# taken to be off by this standard deviation in each group, which is about what the public cut-offs showed.
_EXTRAPOLATION_ERROR = 0.5


@dataclass(frozen=True, kw_only=True)
class InferredOutcomes:
    """Arrays are over the population rows, unless named for the training rows."""

    rows: EncodedRows
    train_rows: EncodedRows
    look_alike: Floats
    """logit μ. For a row whose outcome is known, from a fit that did not see it."""
    train_look_alike: Floats
    own_effects: Floats
    """How far each training row's outcome moves logit μ of applicants just like it."""
    train_labels: Floats
    weights: Floats
    train_weights: Floats
    """The two samples' sampling weights. Each averages 1."""
    places: Ints
    """Each training row's place among the population rows; −1 if it has none."""
    observed: Floats
    """The outcome, or NaN."""
    declined: Bools
    """The rows that Γ applies to."""
    unsupported: Bools
    """The rows that resemble no training row."""
    odds: float
    most_odds: Floats | float
    """The highest that each row's may be: without a limit, unless the old score accounts for its decision."""
    train_label_errors: Floats | None
    by_lot: Bools
    """Approved at random, and with an outcome."""
    approval_chances: Floats
    """Each row's chance of approval, where there was a lot; else 0."""
    lottery_margins: Floats | None
    """With a lottery: each row's log-odds of a good outcome, were it declined."""
    fitted_on: Bools
    """The training rows that μ was fitted to: all but the lottery's, and overrides of the old score."""

    @cached_property
    def known(self) -> Bools:
        return ~np.isnan(self.observed)

    def chances(self, odds: Floats | float | None = None) -> Floats:
        """Each row's chance of a good outcome, whether or not it is known; by default at the job's own odds."""
        if odds is None and self.lottery_margins is not None:
            return sigmoid(np.where(self.declined, self.lottery_margins, self.look_alike))
        return sigmoid(self.look_alike - np.where(self.declined, np.log(self.odds if odds is None else odds), 0))

    def labels(self, odds: Floats | float | None = None) -> Floats:
        """The outcome where it is known, and elsewhere its chance."""
        return np.where(self.known, self.observed, self.chances(odds))

    def on_training_rows(self, values: Floats, otherwise: Floats | float) -> Floats:
        """The population rows' values for the training rows that are among them."""
        return np.where(self.places >= 0, values[self.places], otherwise)

    def influence(self, by_margin: Floats, by_train_margin: Floats | None = None) -> Floats:
        """How much each training row's outcome moves a figure through μ, given the figure's gradient by logit μ.

        This is the delta method for μ's linear part, which carries the error of extrapolating it.
        """
        gradient = self._population_design.transpose_times(by_margin)
        if by_train_margin is not None:
            gradient += self._design.transpose_times(by_train_margin)
        by_row = self._design @ linalg.cho_solve(self._information, gradient)
        return np.where(self.fitted_on, self.train_weights * by_row, 0.0)

    def shape_error(self, by_margin: Floats) -> float:
        """How far a figure moves with one standard deviation of μ's error beyond the training rows."""
        return float(_EXTRAPOLATION_ERROR * by_margin @ self.unsupported)

    def label_variance(self, factors: Floats) -> float:
        """The variance of Σ factors·labels that comes from the inferred labels, if the odds are right."""
        spread = self._unknown_spread
        if self.lottery_margins is None:
            of_shape = self.shape_error(factors * spread)
            return float(self.influence(factors * spread) ** 2 @ self._train_spread + of_shape**2)
        # The declined are known no better than the lottery's sample of them tells.
        sampled = _inverse_weights(self.weights[self.by_lot], self.approval_chances[self.by_lot])
        thinning = effective_size(self.weights[self.declined]) / effective_size(sampled)
        among_declined = (factors**2 * spread)[self.declined].sum() * thinning
        of_others = self.influence(factors * spread * ~self.declined) ** 2 @ self._train_spread
        of_shape = self.shape_error(factors * spread * (self.approval_chances == 0))
        return float(among_declined + of_others + of_shape**2)

    @cached_property
    def _unknown_spread(self) -> Floats:
        labels = self.labels()
        return labels * (1 - labels)

    @cached_property
    def _train_spread(self) -> Floats:
        chances = sigmoid(self.train_look_alike)
        return chances * (1 - chances) * self.fitted_on

    @cached_property
    def _design(self) -> DesignMatrix:
        filled = (DesignMatrix.of_filled(each.matrix).columns for each in (self.rows, self.train_rows))
        return DesignMatrix(self.train_rows.matrix, np.union1d(*filled))

    @cached_property
    def _population_design(self) -> DesignMatrix:
        return DesignMatrix(self.rows.matrix, self._design.columns)

    @cached_property
    def _information(self) -> tuple[Floats, bool]:
        # The least ridge, even where μ had more: what shrinking saves in variance, it may cost in bias.
        ridges = self._design.ridges(RIDGE) * self._design.rows
        factor: tuple[Floats, bool] = linalg.cho_factor(
            with_ridges(self._design.gram(self._train_spread * self.train_weights), ridges).T, overwrite_a=True
        )
        return factor


def infer_outcomes(data: TrainingData, cells: Cells, *, with_groups: bool = False) -> InferredOutcomes:
    """Without population rows, the training rows stand in for them.

    `with_groups` lets μ see the group, as it must where the groups' error rates are measured on its labels.
    """
    groups, odds = data.groups, data.spec.declined_odds

    def inputs(evidence: Evidence) -> EncodedRows:
        rows = evidence.with_old_score()
        if with_groups and groups.are_separate:
            return groups.beside(rows, evidence.attributes)
        return rows.with_category(evidence.groups, groups.count + 1) if with_groups else rows

    return infer_from(
        data.train,
        data.population,
        data.places,
        inputs=inputs,
        odds=odds or (USUAL_DECLINED_ODDS if data.has_lottery else 1.0),
        unsupported=cells.unsupported_rows,
        seed=data.spec.seed,
    )


def infer_from(
    train: Evidence,
    everyone: Evidence | None,
    places: Ints,
    *,
    inputs: Callable[[Evidence], EncodedRows] = Evidence.with_old_score,
    odds: float = USUAL_DECLINED_ODDS,
    unsupported: Bools | None = None,
    seed: int = 0,
) -> InferredOutcomes:
    """`places` are those of the loans, `train`, among `everyone`. A lottery's estimate takes the place of `odds`."""
    population, rng = train if everyone is None else everyone, np.random.default_rng(seed)
    rows, train_rows = inputs(population), inputs(train)
    places = np.arange(len(train)) if everyone is None else places
    placed, observed = places >= 0, population.labels
    by_lot = np.zeros(len(rows), bool) if population.by_lot is None else population.by_lot & population.known
    chances = np.zeros(len(rows)) if population.approval_chances is None else population.approval_chances
    below = population.below_cut_off
    # Whoever overrode the old score may have known more, so those loans say nothing of the others below its cut-off.
    overrides = below is not None and below & np.asarray(population.approved)
    fitted_on = ~(placed & (by_lot | overrides)[places])
    if fitted_on.sum() < min(_LEAST_OWN_LOANS, by_lot.sum()):
        fitted_on[:] = True
    fits = CrossFit(train_rows, train.labels, fitted_on, rng, train.uneven_weights)
    train_look_alike = fits.unseen()
    look_alike = train_look_alike.copy() if everyone is None else fits.mean(rows)
    look_alike[places[placed]] = train_look_alike[placed]

    lottery_margins, weights = None, population.relative_weights
    if by_lot.any():
        lottery, assumed = np.flatnonzero(by_lot), odds
        sampled = _inverse_weights(weights[lottery], chances[lottery])
        odds = _estimated_odds(look_alike[lottery], observed[lottery], sampled, assumed)
        log_odds = np.full(len(rows), np.log(odds))
        if population.past_rule is not None:
            # μ knows nothing of a value that was never approved, and the shrunk correction would learn too little.
            for own in population.past_rule, ~population.past_rule:
                if (some := own[lottery]).any():
                    loans = lottery[some]
                    log_odds[own] = np.log(_estimated_odds(look_alike[loans], observed[loans], sampled[some], assumed))
        lottery_margins = _calibrated(rows, look_alike - log_odds, lottery, observed, sampled, rng)
    unsupported = np.zeros(len(rows), bool) if unsupported is None else unsupported
    return InferredOutcomes(
        rows=rows,
        train_rows=train_rows,
        look_alike=look_alike,
        train_look_alike=train_look_alike,
        own_effects=fits.own_effects(),
        train_labels=train.labels,
        weights=weights,
        train_weights=train.relative_weights,
        places=places,
        observed=observed,
        declined=unsupported if population.approved is None else ~population.approved,
        unsupported=unsupported,
        odds=odds,
        most_odds=np.inf if below is None else np.where(below, max(MOST_EXTRAPOLATED_ODDS, odds), np.inf),
        train_label_errors=train.label_errors,
        by_lot=by_lot,
        approval_chances=chances,
        lottery_margins=lottery_margins,
        fitted_on=fitted_on,
    )


def _inverse_weights(weights: Floats, chances: Floats) -> Floats:
    """What makes a lot's loans stand for all who were in it. They average 1."""
    inverse = weights / np.maximum(chances, np.median(chances) / _MOST_RELATIVE_WEIGHT)
    return np.asarray(inverse / inverse.mean())


def _estimated_odds(look_alike: Floats, outcomes: Floats, weights: Floats, assumed: float) -> float:
    """The Γ at which the lottery's loans, with the prior's, have as many good outcomes as expected."""
    shares, loans = weights / weights.sum(), effective_size(weights)
    prior = _PRIOR_LOANS * shares @ sigmoid(look_alike - np.log(assumed))
    good = (loans * shares @ outcomes + prior) / (loans + _PRIOR_LOANS)
    found = optimize.minimize_scalar(
        lambda log_odds: (shares @ sigmoid(look_alike - log_odds) - good) ** 2, bounds=(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    )
    return float(np.exp(found.x))


def _calibrated(
    rows: EncodedRows, margins: Floats, lottery: Ints, observed: Floats, weights: Floats, rng: np.random.Generator
) -> Floats:
    """The margins with a linear correction from the lottery's rows, whose own are cross-fitted. `weights` are
    theirs."""
    if len(lottery) < 2 * _PRIOR_LOANS:
        return margins
    folds, matrix = rng.permutation(len(lottery)) % FOLDS, rows.take(lottery).matrix
    corrections = np.zeros((FOLDS, len(rows)))
    # The lottery's rows are too few to choose a ridge by, so a wide table's columns share what a narrow one's may add.
    ridge = _LOTTERY_RIDGE * max(rows.slots.shape[1] / MOST_NARROW_COLUMNS, 1)
    for fold, correction in enumerate(corrections):
        seen = (folds != fold) * weights
        coefficients, intercept = fit_logistic(matrix, observed[lottery], ridge, seen, margins[lottery])
        correction[:] = rows.matrix @ coefficients + intercept
    mean = corrections.mean(0)
    mean[lottery] = corrections[folds, lottery]
    return np.asarray(margins + mean)
