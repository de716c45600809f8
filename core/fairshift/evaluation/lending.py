"""The new model against the old policy: the swap set, the break-even odds, and what a lottery would tell."""

import math

import numpy as np
from scipy import optimize
from scipy.special import ndtri

from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.performance import DoublyRobust, ModelMargins
from fairshift.fairness.criteria import CRITERIA
from fairshift.features.samples import OldDecisions, Sample, TrainingData
from fairshift.numerics.arrays import Bools, at_most
from fairshift.numerics.logistic import log_loss
from fairshift.report import Metrics, SwapCell, SwapGroup, SwapSet
from fairshift.uncertainty.cells import Cells
from fairshift.uncertainty.outcomes import InferredOutcomes, cross_fit

# The break-even odds are sought within e^±7, about a thousandfold, beyond which the bad rate no longer moves. They are
# shown to two digits.
_MOST_LOG_ODDS, _LOG_ODDS_TOLERANCE = 7.0, 1e-3
# The half-width that a lottery should bring the swap-ins' part of the bad rate to: one point.
_WANTED_HALF_WIDTH = 0.01
# With fewer of the swap-ins approved by lot, a normal interval cannot be trusted.
LEAST_LOTTERY_ROWS = 20
# How seldom a true lottery may be taken for a choice.
_FALSE_ALARMS = 1e-4
# The share of deviance explained is known to about a point from this many rows.
_ROWS_TO_EXPLAIN = 8_000


def bad_rate_at(outcomes: InferredOutcomes, cells: Cells, margins: ModelMargins, odds: float) -> float:
    estimate = DoublyRobust.at_odds(outcomes, cells, odds).estimate("bad_rate", margins)
    return float(np.clip(estimate.value, 0, 1)) if estimate else 0.0


def break_even_odds(
    outcomes: InferredOutcomes, cells: Cells, margins: ModelMargins, old_bad_rate: float
) -> float | None:
    def excess(log_odds: float) -> float:
        return bad_rate_at(outcomes, cells, margins, math.exp(log_odds)) - old_bad_rate

    if not excess(-_MOST_LOG_ODDS) < 0 < excess(_MOST_LOG_ODDS):
        return None
    return math.exp(optimize.brentq(excess, -_MOST_LOG_ODDS, _MOST_LOG_ODDS, xtol=_LOG_ODDS_TOLERANCE))


def lottery_rows_needed(outcomes: InferredOutcomes, approved: Bools, confidence: float) -> int | None:
    """The size of a random sample of the swap-ins, at the least favourable bad rate that they may have."""
    swapped_in = approved & outcomes.declined
    if not swapped_in.any():
        return None
    bad = max(1 - float(outcomes.chances(1.0)[swapped_in].mean()), 0.5)
    share = swapped_in.sum() / approved.sum()
    rows = math.ceil((ndtri((1 + confidence) / 2) * share / _WANTED_HALF_WIDTH) ** 2 * bad * (1 - bad))
    rows = max(rows, LEAST_LOTTERY_ROWS)
    return rows if rows <= swapped_in.sum() else None


def lottery_is_random(outcomes: InferredOutcomes, approved: Bools) -> bool:
    """False if the lottery's swap-ins look better or worse than the others, as an underwriter's overrides would."""
    scores = outcomes.look_alike[approved & outcomes.declined]
    drawn = outcomes.look_alike[approved & outcomes.by_lot]
    error = scores.std() * math.sqrt(1 / len(drawn) - 1 / len(scores))
    return bool(abs(drawn.mean() - scores.mean()) <= -ndtri(_FALSE_ALARMS / 2) * error + 1e-12)


def swap_set(data: TrainingData, population: Sample, outcomes: InferredOutcomes, approved: Bools) -> SwapSet:
    labels, old = outcomes.labels(), ~outcomes.declined

    def cell(rows: Bools, *, inferred: bool) -> SwapCell:
        counted = rows if inferred else rows & outcomes.known
        groups = []
        for group in [] if population.groups is None else np.unique(population.groups):
            members = population.groups == group
            groups.append(
                SwapGroup(
                    group=data.groups.describe(group),
                    rows=int((rows & members).sum()),
                    share=float(rows[members].mean()),
                    bad_rate=bad_share(labels, counted & members),
                )
            )
        return SwapCell(rows=int(rows.sum()), bad_rate=bad_share(labels, counted), inferred=inferred, groups=groups)

    return SwapSet(
        kept=cell(old & approved, inferred=False),
        swapped_in=cell(~old & approved, inferred=True),
        swapped_out=cell(old & ~approved, inferred=False),
        declined=cell(~old & ~approved, inferred=True),
    )


def incumbent_metrics(data: TrainingData, population: Sample, outcomes: InferredOutcomes) -> Metrics:
    """Rates that need the outcomes of the declined, such as accuracy, stay null."""
    old, spec = ~outcomes.declined, data.spec
    decisions = Predictions(decisions=old, groups=population.groups, attributes=population.attributes)
    metrics = measure_block(decisions, data.groups, CRITERIA[spec.criterion], spec.confidence)
    loans = old & outcomes.known

    def rates(rows: Bools) -> dict[str, float | None]:
        bad = bad_share(outcomes.observed, rows)
        return {"bad_outcome_rate": bad, "precision": None if bad is None else 1 - bad}

    groups = [each.model_copy(update=rates(loans & (population.groups == k))) for k, each in enumerate(metrics.groups)]
    return metrics.model_copy(update={**rates(loans), "groups": groups})


def explained_share(population: Sample, old: OldDecisions, seed: int) -> float | None:
    """McFadden's pseudo-R² of the old decisions on the inputs, cross-fitted."""
    rng = np.random.default_rng(seed)
    some = at_most(np.arange(len(population)), _ROWS_TO_EXPLAIN, rng)
    approved = old.approved[some].astype(float)
    if not 0 < (rate := approved.mean()) < 1:
        return None
    margins, _ = cross_fit(population.rows.take(some), approved, np.ones(len(some), bool), None, rng)
    blind = log_loss(np.full(len(some), math.log(rate / (1 - rate))), approved).mean()
    return max(float(1 - log_loss(margins, approved).mean() / blind), 0.0)


def bad_share(labels: np.ndarray, rows: Bools) -> float | None:
    return float(1 - labels[rows].mean()) if rows.any() else None
