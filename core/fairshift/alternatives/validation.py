"""One measure for every candidate: the same unseen rows, and the same view of the declined.

A candidate's own report infers the outcomes of the declined from its own inputs, so one that drops a column would be
judged by another standard. Here they are inferred once, from all rows and all inputs. The estimator is the report's,
over the held-back rows alone; no model was fitted to those, so it needs no correction for optimism.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fairshift.audit.rows import judge_rows
from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.performance import ANY_AMOUNT, ModelMargins, counting
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.training_data import TrainingData
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Floats
from fairshift.report import Audit
from fairshift.report.search import Candidate
from fairshift.reporting.reservations import qualified
from fairshift.training.holdout import Split
from fairshift.training.plan import make_plan


class ValidationSet:
    """The held rows of a split, or else a test set of the population. Margins are over all rows, and are −∞ on those
    that were not held out."""

    def __init__(self, data: TrainingData, held: Split | pl.DataFrame) -> None:
        self._plan = plan = make_plan(data)
        self._data = data = plan.data
        if isinstance(held, Split):
            self._evaluator = replace(plan.evaluator(), held_out=(held.applicants, held.loans))
            self._applicants, self._loans = held.applicants, held.loans
            self._frames = data.applicants_frame.filter(held.applicants), data.frame[data.origins[held.loans]]
        else:
            self._evaluator = plan.evaluator(prepare_test(data, held)[0])
            self._applicants, self._loans = np.ones(len(held), bool), np.zeros(0, bool)
            self._frames = (frame := data.rules.apply(held)), frame.clear()
        self._of_money = None if data.spec.gain is None else plan.money_evaluator(self._evaluator)
        if self._of_money is not None and self._of_money.test is not self._evaluator.test:
            self._of_money = None  # the test rows, which are all that was scored, cannot speak of money
        self.rows = int(self._applicants.sum())

    def measure(self, model: Model, plain: Model | None) -> dict[str, Any]:
        """The fields of `Candidate` that hold a model's figures."""
        return self._figures(self._margins(model), [self._margins(plain)] if plain else [])[0]

    def incumbent(self, number: int) -> Candidate | None:
        """The old policy, where its decisions are known. It has no scores."""
        data = self._data
        if data.old_decisions is None:
            return None
        sides = np.where(data.old_decisions, 1.0, -1.0)
        on_loans = self._evaluator.outcomes.on_training_rows(sides, 1.0)[self._loans]
        figures, audit = self._figures(self._spread(sides[self._applicants], on_loans), [])
        # Its own loans have outcomes, so nothing need be inferred.
        analysis = counting(data.train.take(self._loans), "observed", data.spec.confidence)
        own = analysis.bad_rate(ModelMargins(population=on_loans))
        figures |= {"bad_rate": own and own.estimate, "bad_rate_range": own and own.bounds}
        figures |= {"bad_rate_basis": analysis.basis, "auc": None}
        if self._of_money is not None:
            profit = self._of_money.old_profit()
            figures |= {"profit": profit.value, "profit_range": profit.interval(data.spec.confidence, ANY_AMOUNT)}
        if self._is_direct:
            figures |= {
                "verdict": qualified(audit.verdict, audit.warnings),
                "warning_codes": sorted({each.code for each in audit.warnings}),
            }
        return Candidate(number=number, kind="incumbent", name="Old policy", changes={}, status="succeeded", **figures)

    @cached_property
    def _is_direct(self) -> bool:
        """The gap is measured on rows of the population itself, and nothing of them was inferred."""
        return self._evaluator.test is not None or self._plan.basis == "population"

    def _figures(self, margins: ModelMargins, plain: list[ModelMargins]) -> tuple[dict[str, Any], Audit]:
        analysis, audit = self._evaluator.analysis(margins), self._audit(margins)
        bad_rate, *beside_plain = analysis.compare("bad_rate", margins, plain)
        auc, protected = analysis.compare("auc", margins, [])[0], self._data.groups.columns
        # An audit knows nothing of the error of selection weights or of inferred outcomes.
        is_counted = self._is_direct or analysis.basis == "training_only"
        profit = self._of_money.analysis(margins).profit(margins) if self._of_money else None
        figures = {
            "profit": profit and profit.estimate,
            "profit_range": profit and profit.bounds,
            "selection_rate": analysis.approval_rate(margins),
            "bad_rate": bad_rate and bad_rate.estimate,
            "bad_rate_range": bad_rate and bad_rate.bounds,
            "bad_rate_basis": analysis.basis,
            "bad_rate_over_plain": beside_plain[-1] if plain else None,
            "auc": auc and auc.estimate,
            "disparity": audit.metrics.disparity,
            "disparity_interval": audit.metrics.disparity_interval if is_counted else None,
            "comparisons": [each for each in audit.comparisons if self._is_direct and each.column in protected],
        }
        return figures, audit

    def _audit(self, margins: ModelMargins) -> Audit:
        """The gap is measured as a verdict's is: on the applicants if it can be, and else on the weighted loans."""
        plan, data, approved = self._plan, self._data, margins.population[self._applicants] > 0
        if self._evaluator.test is not None:
            rows = self._evaluator.test
        elif plan.basis in ("population", "inferred_outcomes"):
            rows = replace(data.applicants, labels=self._evaluator.outcomes.labels()).take(self._applicants)
        else:
            rows = replace(data.train, weights=plan.train_weights).take(self._loans)
            approved = margins.train[self._loans] > 0
        predictions = Predictions.on(replace(rows, days=None), approved)
        return judge_rows(predictions, data.groups, data.spec, is_population=self._is_direct, doubts=[])

    def _margins(self, model: Model) -> ModelMargins:
        rows = (model.policy.encode(frame, table="the rows of the comparison") for frame in self._frames)
        return self._spread(*(model.policy.decide(each).margins if len(each) else np.empty(0) for each in rows))

    def _spread(self, on_applicants: Floats, on_loans: Floats) -> ModelMargins:
        return ModelMargins(population=_placed(on_applicants, self._applicants), train=_placed(on_loans, self._loans))


def _placed(values: Floats, where: Bools) -> Floats:
    spread = np.full(len(where), -np.inf)
    spread[where] = values
    return spread
