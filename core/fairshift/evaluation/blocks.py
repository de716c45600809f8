"""One fitted learner's decisions on each of a job's sets of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from fairshift.arrays import Floats
from fairshift.evaluation.metrics import Outcome
from fairshift.evaluation.verdict import Evidence
from fairshift.fairness.measures import Measure
from fairshift.features.overlap import overlap
from fairshift.features.samples import Data, Labelled, Sample
from fairshift.learners.base import Scorer, Solution
from fairshift.method import Plan
from fairshift.solver.problem import shift_through

_SAME_OUTCOMES = "that, among applicants who look alike, being selected says nothing more of the outcome"


def decide(scorer: Scorer, sample: Sample) -> Outcome:
    scores = expit(scorer.margins(sample.rows))
    return Outcome(scores > 0.5, scores, sample.groups, sample.labels)


@dataclass(frozen=True)
class Blocks:
    data: Data
    plan: Plan
    solution: Solution

    @cached_property
    def train(self) -> Outcome:
        outcome = decide(self.solution.scorer, self.data.train)
        return replace(outcome, shifts=lambda measure: self._shifts(measure, on_population=False))

    @cached_property
    def weighted_train(self) -> Outcome | None:
        cells = self.plan.problem.cells
        return replace(self.train, weights=cells.row_weights, weight_error=cells.error) if cells.error else None

    @cached_property
    def population(self) -> Outcome | None:
        if self.data.population is None:
            return None
        outcome = decide(self.solution.scorer, self.data.population)
        return replace(outcome, shifts=lambda measure: self._shifts(measure, on_population=True))

    @property
    def best_known(self) -> Outcome:
        """The decisions that stand best for the population's."""
        return self.population or self.weighted_train or self.train

    def test(self, test: Labelled) -> Outcome:
        """Test rows that the fit also saw, as training or as population rows, flatter it as those do."""
        unseen, data = self.solution.fit.unseen, self.data
        sources = [(data.train, unseen.train), (data.population, unseen.population)]
        shared = [
            (sample, share * changes())
            for sample, changes in sources
            if sample is not None and changes and (share := overlap(sample.rows, test.rows))
        ]

        def shifts(measure: Measure) -> Floats:
            return sum((shift_through(sample, changes, measure) for sample, changes in shared), np.zeros(measure.count))

        return replace(decide(self.solution.scorer, test), shifts=shifts)

    def evidence(self) -> Evidence:
        data, basis = self.data, self.plan.basis
        outcome = self.best_known if basis == "population" else self.weighted_train or self.train
        rows = {"population": "population", "reweighted": "reweighted training", "shares": "reweighted training"}
        source = f"{len(outcome.decisions):,} {rows.get(basis, 'training')} rows"
        doubt = ""
        if data.population is not None and not data.holds_everyone and repeats_training(data, data.population):
            doubt = "The population rows are the training rows again, so they say nothing of who was left out."
        return Evidence(outcome, self.plan.goal.measure, data.groups, basis, source, self._assumption(), doubt)

    def _assumption(self) -> str:
        data, spec, cells = self.data, self.data.spec, self.plan.problem.cells
        labelled = bool(self.plan.goal.measure.criterion.outcomes)
        match self.plan.basis:
            case "reweighted":
                blind = data.population is not None and data.population.groups is None
                needs = ["that selection depended on the inputs alone, and not on the group"] * blind
            case "shares":
                needs = ["that the population shares capture everything that selection depended on"]
            case "worst_case":
                cause = ", ".join(spec.selection_features or []) or f"which of {len(cells)} clusters a row is in"
                needs = [f"that selection depended only on {cause}, with no weight off by more than {spec.rho:.0%}"]
            case "training_only":
                return "Give population rows or population_shares to find out."
            case _:
                return ""
        return f"This assumes {', and '.join(needs + [_SAME_OUTCOMES] * labelled)}."

    def _shifts(self, measure: Measure, *, on_population: bool) -> Floats:
        return self.plan.problem.shifts(self.solution.fit.unseen, measure, on_population)


def repeats_training(data: Data, sample: Sample) -> bool:
    """Whether nearly all of these rows are training rows, beyond what chance explains."""
    return len(sample) <= 1.05 * len(data.train) and overlap(sample.rows, data.train.rows) > 0.95
