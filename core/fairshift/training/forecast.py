"""The parts of a report that say what the delivered model will do: its performance, its bad rate and its profit,
and those beside the old policy's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshift.criteria import PARITY
from fairshift.evaluation import lending
from fairshift.evaluation.metrics import Predictions, ratio_of
from fairshift.evaluation.performance import (
    ANY_AMOUNT,
    ModelMargins,
    OffPolicyEvaluator,
    SensitivityAnalysis,
)
from fairshift.evidence.book import longest_horizon
from fairshift.numerics.arrays import cut_for_rate
from fairshift.reject_inference.lottery import LEAST_LOTTERY_ROWS
from fairshift.report import BadRate, BadRateAtOdds, Caution, Metrics, Performance, PolicyComparison, SwapSet
from fairshift.report.lending import GroupChange
from fairshift.report.policy import Amount, Money
from fairshift.reporting import lending as sentences
from fairshift.reporting.cautions import about_losses
from fairshift.training.predictions import SolvedPlan
from fairshift.wording import say

# From the paper's assumption, through the 2 to 4 that lenders use, to what a policy with hidden knowledge implies.
_ODDS = (1.0, 2.0, 3.0, 5.0, 10.0, 20.0)
# Approval rates within this of each other count as the same.
_SAME_RATE = 0.02
# With the old score a range is usually narrower than this.
_WIDE_RANGE = 0.08


@dataclass(frozen=True)
class Forecast:
    solved: SolvedPlan
    evaluator: OffPolicyEvaluator

    def margins_of(self, model: SolvedPlan) -> ModelMargins:
        """On the rows that the evaluator counts."""
        test = self.evaluator.test
        return model.model_margins if test is None else ModelMargins(population=model.decide(test.rows).margins)

    @cached_property
    def margins(self) -> ModelMargins:
        return self.margins_of(self.solved)

    @cached_property
    def analysis(self) -> SensitivityAnalysis:
        return self.evaluator.analysis(self.margins)

    @cached_property
    def of_money(self) -> "Forecast | None":
        """The same over the loans' whole lives; None without `gain` and `loss`."""
        plan = self.solved.plan
        return None if plan.data.spec.gain is None else Forecast(self.solved, plan.money_evaluator(self.evaluator))

    def money(self) -> Money | None:
        if (life := self.of_money) is None:
            return None
        plan, data = self.solved.plan, self.solved.plan.data
        free = SolvedPlan.solve(plan.without_limit()) if data.spec.constrain else self.solved
        over_free = life.analysis.compare("profit", life.margins, [life.margins_of(free)])[2]
        assert over_free is not None
        own, old, change = Amount.of(life.analysis.profit(life.margins)), None, None
        if data.old_decisions is not None:
            of_old = life.evaluator.old_profit()
            low, high = of_old.interval(data.spec.confidence, ANY_AMOUNT)
            old = Amount(estimate=of_old.value, low=low, high=high)
            if life.evaluator.test is None:
                change = Amount.of(life.analysis.profit(life.margins, less=of_old))
            else:  # the test rows have no old decisions, so nothing is paired
                change = Amount(estimate=own.estimate - old.estimate, low=own.low - high, high=own.high - low)
        seen = longest_horizon(data.train.ages) if data.train.ages is not None and data.train.is_open.any() else None
        money = Money(
            objective=data.spec.objective,
            basis=(basis := life.analysis.basis),
            profit=own,
            incumbent_profit=old,
            over_incumbent=change,
            cost_of_fairness=Amount(
                estimate=0 - over_free.estimate, low=0 - over_free.bounds[1], high=0 - over_free.bounds[0]
            ),
            assumption=say("money_assumption", seen=seen, basis=sentences.performance_assumption(data, basis)),
            summary="",
        )
        return money.model_copy(update={"summary": say("earnings", money=money, is_limited=data.spec.constrain)})

    def performance(self, unconstrained: SolvedPlan, fair_on_train: SolvedPlan) -> Performance:
        baselines, basis = [self.margins_of(unconstrained), self.margins_of(fair_on_train)], self.analysis.basis
        own, plain, minus_plain, naive, minus_naive = self.analysis.figures(self.margins, baselines)
        data = self.solved.plan.data
        return Performance(
            **dict(own),
            basis=basis,
            assumption=sentences.performance_assumption(data, basis) + sentences.about_horizon(data),
            unconstrained=plain,
            minus_unconstrained=minus_plain,
            fair_on_train=naive,
            minus_fair_on_train=minus_naive,
        )

    @cached_property
    def incumbent(self) -> Metrics | None:
        data = self.solved.plan.data
        return None if data.old_decisions is None else lending.incumbent_metrics(data, self.evaluator.outcomes)

    def swap_set(self, money: Money | None) -> SwapSet | None:
        data, approved = self.solved.plan.data, self.solved.best_known.decisions
        if data.old_decisions is None:
            return None
        earned = (self.of_money.evaluator.outcomes, money.profit.estimate) if self.of_money and money else None
        bad_rate = None if self.bad_rate is None else self.bad_rate.estimate
        return lending.swap_set(data, self.evaluator.outcomes, approved, bad_rate, earned)

    @cached_property
    def bad_rate(self) -> BadRate | None:
        """None where nothing is known of the population, or next to nobody is approved."""
        basis, figure = self.analysis.basis, self.analysis.bad_rate(self.margins)
        if basis == "training_only" or figure is None:
            return None
        data, outcomes, own = self.solved.plan.data, self.evaluator.outcomes, self.solved.model_margins
        approved, old = own.population > 0, self._old_bad_rate
        odds = sorted({*_ODDS, outcomes.odds}) if outcomes.declined.any() and approved.any() else []
        needs_lottery = basis == "assumed" and data.old_decisions is not None
        most, bounded = float(np.min(outcomes.most_odds)), self.analysis.bounded_share(self.margins)
        rate = BadRate(
            estimate=figure.estimate,
            low=figure.bounds[0],
            high=figure.bounds[1],
            observed=lending.bad_share(data.train.labels, (own.train > 0) * data.train.relative_weights),
            basis=basis,
            bounded_share=bounded,
            declined_odds=None if basis == "test" else outcomes.odds,
            most_odds=most if np.isfinite(most) and (basis == "assumed" or bounded) else None,
            horizon=data.spec.horizon,
            by_odds=[
                BadRateAtOdds(odds=each, bad_rate=lending.bad_rate_at(self.evaluator, own, each)) for each in odds
            ],
            break_even_odds=None if old is None else lending.break_even_odds(self.evaluator, own, old),
            lottery_rows_needed=lending.lottery_rows_needed(outcomes, approved, data.spec.confidence)
            if needs_lottery
            else None,
            summary="",
        )
        return rate.model_copy(update={"summary": sentences.describe_bad_rate(rate, data)})

    def against_incumbent(self, groups: list[GroupChange]) -> PolicyComparison | None:
        if (incumbent := self.incumbent) is None or incumbent.bad_outcome_rate is None:
            return None
        data, margins, rate = self.solved.plan.data, self.solved.model_margins.population, incumbent.selection_rate or 0
        moved = abs(self.solved.best_known.selection_rate - rate) > _SAME_RATE
        cut = cut_for_rate(margins, data.applicants.relative_weights, rate) if moved else 0.0
        decided, measured = Predictions.on(data.applicants, margins > cut), self.margins.shifted(cut)
        figure = self.evaluator.analysis(measured).bad_rate(measured)
        # A model with few distinct scores cannot be cut at the old rate.
        if figure is None or abs(decided.selection_rate - rate) > _SAME_RATE:
            return None
        parity = decided.measure(PARITY, data.groups)
        pairs = None if parity is None else decided.compare(parity)
        comparison = PolicyComparison(
            approval_rate=rate,
            cut_off_moved=moved,
            old_risk_difference=incumbent.risk_difference,
            new_risk_difference=None if pairs is None else pairs.disparity(),
            old_impact_ratio=incumbent.impact_ratio,
            new_impact_ratio=ratio_of(pairs, data.spec.confidence)[0],
            old_bad_rate=incumbent.bad_outcome_rate,
            new_bad_rate=figure.estimate,
            new_bad_rate_range=figure.bounds,
            explained=lending.explained_share(data),
            groups=groups,
            summary="",
        )
        return comparison.model_copy(update={"summary": sentences.describe_comparison(comparison, data)})

    def warnings(self, at_old_rate: PolicyComparison | None) -> list[Caution]:
        warnings, stated, outcomes = [], self.analysis.stated, self.evaluator.outcomes
        if self.analysis.basis == "assumed" and outcomes.approval_chances[outcomes.declined].any():
            warnings.append(Caution.of("few_random_approvals", least=LEAST_LOTTERY_ROWS))
        if self.bad_rate is not None:
            warnings += about_losses(
                self.bad_rate,
                self.solved.best_known.selection_rate,
                self._old_bad_rate,
                at_old_rate,
                at_random=1 - float(stated.shares @ stated.chances),
            )
            data, width = self.solved.plan.data, self.bad_rate.high - self.bad_rate.low
            if self.bad_rate.basis == "test" and self.bad_rate.estimate > (data.spec.max_bad_rate or 1):
                warnings.append(Caution.of("ceiling_exceeded", rate=self.bad_rate.estimate))
            could_narrow = self.analysis.basis == "assumed" and data.old_decisions is not None
            if could_narrow and data.spec.incumbent_score is None and width > _WIDE_RANGE:
                warnings.append(Caution.of("old_score_wanted", width=width))
        return warnings

    @property
    def _old_bad_rate(self) -> float | None:
        return self.incumbent.bad_outcome_rate if self.incumbent else None
