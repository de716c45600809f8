"""The parts of a report that say what the delivered model will do: its performance, its bad rate, and both beside the
old policy's."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairshift.criteria import PARITY
from fairshift.evaluation import lending
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.performance import DoublyRobust, ModelMargins, SensitivityAnalysis
from fairshift.evidence.samples import LabelledSample
from fairshift.numerics.arrays import Bools, Floats, cut_for_rate
from fairshift.reject_inference.outcomes import InferredOutcomes, infer_outcomes
from fairshift.report import BadRate, BadRateAtOdds, Caution, Estimate, Metrics, Performance, PolicyComparison, SwapSet
from fairshift.reporting import lending as sentences
from fairshift.training.plan import Plan
from fairshift.training.predictions import SolvedPlan

Source = Literal["test", "random_approvals", "assumed", "training_only"]
# From the paper's assumption, through the 2 to 4 that lenders use, to what a policy with hidden knowledge implies.
_ODDS = (1.0, 2.0, 3.0, 5.0, 10.0, 20.0)
# Approval rates within this of each other count as the same.
_SAME_RATE = 0.02


@dataclass(frozen=True, kw_only=True)
class PopulationTest:
    """Test rows that are a fair sample of the population."""

    sample: LabelledSample
    margins: list[Floats]
    """The delivered model's, then each baseline's."""


@dataclass(frozen=True, kw_only=True)
class Forecast:
    performance: Performance
    outcomes: InferredOutcomes
    bad_rate: BadRate | None = None
    swap_set: SwapSet | None = None
    incumbent: Metrics | None = None
    against_incumbent: PolicyComparison | None = None
    warnings: list[Caution]


def forecast(
    models: list[SolvedPlan], test: PopulationTest | None, outcomes: InferredOutcomes | None = None
) -> Forecast:
    """`models` are the delivered one, the unconstrained baseline and the one that is fair on its training rows."""
    plan, data = models[0].plan, models[0].plan.data
    outcomes, own = outcomes or plan.outcomes or infer_outcomes(data, plan.cells), models[0].model_margins()
    approved = own.population > 0
    if test is None:
        source, analysis, warnings = analysis_of(plan, outcomes, approved)
        margins = [own, *(each.model_margins() for each in models[1:])]
    else:
        source, warnings = "test", []
        stated = DoublyRobust.of_labelled_rows(test.sample.labels, test.sample.relative_weights)
        analysis = SensitivityAnalysis(stated=stated, extremes=[], confidence=data.spec.confidence)
        margins = [ModelMargins(population=each, train=np.empty(0)) for each in test.margins]
    figures, plain, minus_plain, naive, minus_naive = analysis.compare(margins[0], margins[1:])
    performance = Performance(
        **dict(figures),
        basis=source,
        assumption=sentences.performance_assumption(data, source),
        unconstrained=plain,
        minus_unconstrained=minus_plain,
        fair_on_train=naive,
        minus_fair_on_train=minus_naive,
    )
    result, old_bad_rate = Forecast(performance=performance, outcomes=outcomes, warnings=warnings), None
    if data.population is not None and data.old_decisions is not None:
        incumbent = lending.incumbent_metrics(data, data.population, outcomes)
        old_bad_rate = incumbent.bad_outcome_rate
        result = replace(
            result,
            swap_set=lending.swap_set(data, data.population, outcomes, approved),
            incumbent=incumbent,
            against_incumbent=_compare(plan, outcomes, incumbent, own, margins[0], analysis if test else None),
        )
    if source == "training_only" or figures.bad_rate is None:
        return result
    bad_rate = _bad_rate(plan, outcomes, own, figures.bad_rate, source, old_bad_rate)
    at_random = 1 - float(analysis.stated.shares @ analysis.stated.chances)
    return replace(
        result, bad_rate=bad_rate, warnings=[*warnings, *sentences.about_losses(bad_rate, old_bad_rate, at_random)]
    )


def analysis_of(
    plan: Plan, outcomes: InferredOutcomes, approved: Bools
) -> tuple[Source, SensitivityAnalysis, list[Caution]]:
    confidence, warnings = plan.data.spec.confidence, []
    if outcomes.by_lot.any():
        if (approved & outcomes.by_lot).sum() < lending.LEAST_LOTTERY_ROWS:
            warnings = [sentences.TOO_FEW_BY_LOT]
        else:
            stated = DoublyRobust.from_lottery(outcomes, approved)
            return "random_approvals", SensitivityAnalysis(stated=stated, extremes=[], confidence=confidence), []
    source: Source = "assumed" if plan.cells.error else "training_only"
    return source, SensitivityAnalysis.of_odds(outcomes, plan.cells, approved, confidence), warnings


def bad_rate_range(plan: Plan, figure: Estimate, basis: Source, approved: Bools) -> tuple[float, float]:
    low, high = figure.range or figure.interval
    if basis == "assumed" and plan.data.population is None:
        # Census lines with no training row: at worst all of their applicants are approved, and go bad.
        unsupported = plan.cells.unsupported_share or 0.0
        supported = (1 - unsupported) * float(np.average(approved, weights=plan.train_weights))
        high = (high * supported + unsupported) / (supported + unsupported)
    return low, high


def _bad_rate(
    plan: Plan,
    outcomes: InferredOutcomes,
    margins: ModelMargins,
    figure: Estimate,
    basis: Literal["test", "random_approvals", "assumed"],
    old_bad_rate: float | None,
) -> BadRate:
    data, cells, approved = plan.data, plan.cells, margins.population > 0
    low, high = bad_rate_range(plan, figure, basis, approved)
    grid = sorted({*_ODDS, outcomes.odds}) if outcomes.declined.any() and approved.any() else []
    needs_lottery = basis == "assumed" and data.old_decisions is not None
    rate = BadRate(
        estimate=figure.estimate,
        low=low,
        high=high,
        observed=lending.bad_share(data.train.labels, (margins.train > 0) * data.train.relative_weights),
        basis=basis,
        declined_odds=None if basis == "test" else outcomes.odds,
        by_odds=[
            BadRateAtOdds(odds=odds, bad_rate=lending.bad_rate_at(outcomes, cells, margins, odds)) for odds in grid
        ],
        break_even_odds=None
        if old_bad_rate is None
        else lending.break_even_odds(outcomes, cells, margins, old_bad_rate),
        lottery_rows_needed=lending.lottery_rows_needed(outcomes, approved, data.spec.confidence)
        if needs_lottery
        else None,
        summary="",
    )
    return rate.model_copy(update={"summary": sentences.describe_bad_rate(rate, data)})


def _compare(
    plan: Plan,
    outcomes: InferredOutcomes,
    incumbent: Metrics,
    own: ModelMargins,
    measured: ModelMargins,
    on_test: SensitivityAnalysis | None,
) -> PolicyComparison | None:
    """`own` is on the applicants, and `measured` on the rows that the bad rate is measured on."""
    data, rate = plan.data, incumbent.selection_rate or 0.0
    assert data.population is not None
    assert data.old_decisions is not None
    moved = abs(Predictions.on(data.population, own.population > 0).selection_rate - rate) > _SAME_RATE
    cut = cut_for_rate(own.population, data.population.relative_weights, rate) if moved else 0.0
    decided = Predictions.on(data.population, approved := own.population > cut)
    analysis = on_test or analysis_of(plan, outcomes, approved)[1]
    figure = analysis.summarise(analysis.estimates("bad_rate", measured.shifted(cut) if moved else measured))
    # A model with few distinct scores cannot be cut at the old rate.
    if figure is None or incumbent.bad_outcome_rate is None or abs(decided.selection_rate - rate) > _SAME_RATE:
        return None
    parity = decided.measure(PARITY, data.groups)
    gap = None if parity is None else decided.compare(parity).disparity()
    comparison = PolicyComparison(
        approval_rate=rate,
        cut_off_moved=moved,
        old_risk_difference=incumbent.risk_difference,
        new_risk_difference=gap,
        old_bad_rate=incumbent.bad_outcome_rate,
        new_bad_rate=figure.estimate,
        new_bad_rate_range=figure.range or figure.interval,
        explained=lending.explained_share(data.population, data.old_decisions, data.spec.seed),
        summary="",
    )
    return comparison.model_copy(update={"summary": sentences.describe_comparison(comparison)})
