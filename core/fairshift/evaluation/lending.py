"""The new model against the old policy: the swap set, the break-even odds, and what a lottery would tell."""

import math

import numpy as np
from scipy import optimize
from scipy.special import ndtri

from fairshift.evaluation.metrics import Predictions, each_group, measure_block, weighted_share
from fairshift.evaluation.performance import ModelMargins, OffPolicyEvaluator
from fairshift.evidence.training_data import TrainingData
from fairshift.numerics.arrays import Bools, Floats, at_most
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.numerics.logistic import log_loss
from fairshift.reject_inference.cross_fitting import CrossFit
from fairshift.reject_inference.lottery import LEAST_LOTTERY_ROWS
from fairshift.reject_inference.outcomes import InferredOutcomes
from fairshift.report import Metrics, SwapCell, SwapGroup, SwapSet

# The break-even odds are sought within e^±7, about a thousandfold, beyond which the bad rate no longer moves. They are
# shown to two digits.
_MOST_LOG_ODDS, _LOG_ODDS_TOLERANCE = 7.0, 1e-3
# The half-width that a lottery should bring the swap-ins' part of the bad rate to: one point.
_WANTED_HALF_WIDTH = 0.01
# The share of deviance explained is known to about a point from this many rows.
_ROWS_TO_EXPLAIN = 8_000


def bad_rate_at(evaluator: OffPolicyEvaluator, margins: ModelMargins, odds: float) -> float:
    estimate = evaluator.at_odds(odds).estimate("bad_rate", margins)
    return float(np.clip(estimate.value, 0, 1)) if estimate else 0.0


def break_even_odds(evaluator: OffPolicyEvaluator, margins: ModelMargins, old_bad_rate: float) -> float | None:
    def excess(log_odds: float) -> float:
        return bad_rate_at(evaluator, margins, math.exp(log_odds)) - old_bad_rate

    if not excess(-_MOST_LOG_ODDS) < 0 < excess(_MOST_LOG_ODDS):
        return None
    return math.exp(optimize.brentq(excess, -_MOST_LOG_ODDS, _MOST_LOG_ODDS, xtol=_LOG_ODDS_TOLERANCE))


def lottery_rows_needed(outcomes: InferredOutcomes, approved: Bools, confidence: float) -> int | None:
    """The size of a random sample of the swap-ins, at the least favourable bad rate that they may have."""
    swapped_in = approved & outcomes.declined
    if not swapped_in.any():
        return None
    weights = outcomes.weights
    bad = max(bad_share(outcomes.chances(1.0), swapped_in * weights) or 0.0, 0.5)
    share = weights @ swapped_in / (weights @ approved)
    rows = math.ceil((ndtri((1 + confidence) / 2) * share / _WANTED_HALF_WIDTH) ** 2 * bad * (1 - bad))
    rows = max(rows, LEAST_LOTTERY_ROWS)
    return rows if rows <= swapped_in.sum() else None


def swap_set(
    data: TrainingData, outcomes: InferredOutcomes, approved: Bools, lifelong: InferredOutcomes | None = None
) -> SwapSet:
    """`lifelong` are the outcomes that money rests on."""
    labels, old, weights = outcomes.labels(), ~outcomes.declined, outcomes.weights
    listed = list(each_group(data.groups, data.applicants, weights)) if data.applicants.has_groups else []
    # The counts of a group of a few rows would be their decisions.
    listed = [each for each in listed if round(each.chances.sum()) >= LEAST_ROWS]

    def cell(rows: Bools, *, inferred: bool) -> SwapCell:
        counted = rows if inferred else rows & outcomes.known
        groups = [
            SwapGroup(
                group=each.values,
                rows=round(float(each.chances @ rows)),
                share=weighted_share(rows, each.weights) or 0.0,
                bad_rate=bad_share(labels, counted * each.weights) if each.chances @ counted >= LEAST_ROWS else None,
            )
            for each in listed
        ]
        bad_rate = bad_share(labels, counted * weights)
        profit = None
        if lifelong is not None and rows.sum() >= LEAST_ROWS:
            money = np.asarray(lifelong.rows.money)
            profit = float(np.mean(weights * rows * (lifelong.labels() * money.sum(1) - money[:, 1])))
        return SwapCell(rows=int(rows.sum()), bad_rate=bad_rate, inferred=inferred, groups=groups, profit=profit)

    return SwapSet(
        kept=cell(old & approved, inferred=False),
        swapped_in=cell(~old & approved, inferred=True),
        swapped_out=cell(old & ~approved, inferred=False),
        declined=cell(~old & ~approved, inferred=True),
    )


def incumbent_metrics(data: TrainingData, outcomes: InferredOutcomes) -> Metrics:
    """Rates that need the outcomes of the declined, such as accuracy, stay null."""
    population, old, spec, weights = data.applicants, ~outcomes.declined, data.spec, outcomes.weights
    metrics = measure_block(Predictions.on(population, old), data.groups, spec.fairness, spec.confidence)
    loans, good = old & outcomes.known, np.nan_to_num(outcomes.observed)

    def rates(among: Floats) -> dict[str, float | None]:
        bad = bad_share(good, loans * among)
        return {"bad_outcome_rate": bad, "precision": None if bad is None else 1 - bad}

    listed = each_group(data.groups, population, weights) if metrics.groups else []
    groups = [
        own.model_copy(update=rates(each.weights) if each.chances @ loans >= LEAST_ROWS else {})
        for own, each in zip(metrics.groups, listed, strict=True)
    ]
    return metrics.model_copy(update={**rates(weights), "groups": groups})


def explained_share(data: TrainingData) -> float | None:
    """McFadden's pseudo-R² of the old decisions on the inputs, cross-fitted."""
    rng = np.random.default_rng(data.spec.seed)
    some = data.applicants.take(at_most(np.arange(len(data.applicants)), _ROWS_TO_EXPLAIN, rng))
    approved, weights = np.asarray(some.approved, float), some.uneven_weights
    if not 0 < (rate := np.average(approved, weights=weights)) < 1:
        return None
    margins = CrossFit(some.rows, approved, np.ones(len(some), bool), rng, weights).unseen()
    own, blind = (
        np.average(log_loss(each, approved), weights=weights)
        for each in (margins, np.full(len(some), math.log(rate / (1 - rate))))
    )
    return max(float(1 - own / blind), 0.0)


def bad_share(labels: Floats, weights: Floats | Bools) -> float | None:
    return weighted_share(1 - labels, weights)
