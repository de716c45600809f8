"""The new model against the old policy: the swap set, the break-even odds, and what a lottery would tell."""

import math

import numpy as np
from scipy import optimize
from scipy.special import ndtri

from fairshift.evaluation.metrics import Predictions, each_group, measure_block, weighted_share
from fairshift.evaluation.performance import ModelMargins, OffPolicyEvaluator
from fairshift.evidence.training_data import TrainingData
from fairshift.numerics.arrays import Bools, Floats, at_most, divide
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
# An estimate's correction is some tenths of a point. Laid on fewer of the approvals, it would swamp their rate.
_LEAST_SWAPPED_IN = 0.02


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
    data: TrainingData,
    outcomes: InferredOutcomes,
    approved: Bools,
    bad_rate: float | None,
    money: tuple[InferredOutcomes, float] | None = None,
) -> SwapSet:
    """The parts of the model's estimated `bad_rate`. `money` is the outcomes that it rests on, and its estimate.

    An estimate is more than the mean of the inferred outcomes: it corrects them by the loans' residuals, a lot's or a
    test set's. The old policy's loans are counted, so that correction belongs to the swap-ins. Only what they cannot
    take goes to the kept, and is taken from the swapped out, so that those two still make up the old policy.
    """
    old, weights = ~outcomes.declined, outcomes.weights
    cells = {"kept": old & approved, "swapped_in": ~old & approved, "swapped_out": old & ~approved}
    cells["declined"] = ~old & ~approved
    shares = {name: float(np.mean(weights * rows)) for name, rows in cells.items()}
    approving = shares["kept"] + shares["swapped_in"]
    has_room = shares["swapped_in"] >= _LEAST_SWAPPED_IN * approving and cells["swapped_in"].sum() >= LEAST_ROWS

    def corrected(parts: dict[str, float], total: float, least: float, most: float) -> dict[str, float]:
        swapped_in = float(np.clip(total - parts["kept"], least, most)) if has_room else parts["swapped_in"]
        rest = total - parts["kept"] - swapped_in
        return parts | {
            "swapped_in": swapped_in,
            "kept": total - swapped_in,
            "swapped_out": parts["swapped_out"] - rest,
        }

    bad, counts = 1 - outcomes.labels(), weights * (outcomes.known | ~old)
    plain = {
        name: float(divide(np.array(bad @ (counts * rows)), np.array(counts @ rows))) for name, rows in cells.items()
    }
    losses = {name: shares[name] * rate for name, rate in plain.items()}
    if bad_rate is not None:
        losses = corrected(losses, bad_rate * approving, 0, shares["swapped_in"])
    profits = {}
    if money is not None:
        lifelong, profit = money
        stakes = np.asarray(lifelong.rows.money)
        earned = weights * (lifelong.labels() * stakes.sum(1) - stakes[:, 1])
        profits = {name: float(np.mean(earned * rows)) for name, rows in cells.items()}
        profits = corrected(profits, profit, -np.inf, np.inf)
    listed = list(each_group(data.groups, data.applicants, weights)) if data.applicants.has_groups else []
    # The counts of a group of a few rows would be their decisions.
    listed = [each for each in listed if round(each.chances.sum()) >= LEAST_ROWS]

    def cell(name: str, *, inferred: bool) -> SwapCell:
        rows = cells[name]
        counted = rows & (counts > 0)
        rate = float(np.clip(losses[name] / shares[name], 0, 1)) if shares[name] else 0.0
        own = _moved(bad, plain[name], rate)
        groups = [
            SwapGroup(
                group=each.values,
                rows=round(float(each.chances @ rows)),
                share=weighted_share(rows, each.weights) or 0.0,
                bad_rate=weighted_share(own, counted * each.weights) if each.chances @ counted >= LEAST_ROWS else None,
            )
            for each in listed
        ]
        return SwapCell(
            rows=int(rows.sum()),
            share=shares[name],
            bad_rate=weighted_share(own, counted * weights),
            counted_bad_rate=None if inferred else weighted_share(bad, counted * weights),
            inferred=inferred,
            groups=groups,
            profit=profits.get(name) if rows.sum() >= LEAST_ROWS else None,
        )

    return SwapSet(**{name: cell(name, inferred=name in ("swapped_in", "declined")) for name in cells})


def _moved(chances: Floats, mean: float, wanted: float) -> Floats:
    """Chances that average `wanted` in place of `mean`, each moved in proportion to its room."""
    if wanted < mean:
        return chances * wanted / mean
    return chances if wanted == mean else 1 - (1 - chances) * (1 - wanted) / (1 - mean)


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
