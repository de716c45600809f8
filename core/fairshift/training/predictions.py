"""One fitted learner's decisions on each of a job's sets of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.verdict import Measurement
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.overlap import overlap
from fairshift.features.samples import LabelledSample, Sample, TrainingData
from fairshift.learners.base import Scorer, Solution
from fairshift.numerics.arrays import Floats
from fairshift.solver.problem import shift_through
from fairshift.training.plan import Plan

_SAME_OUTCOMES = "that, among applicants who look alike, being selected says nothing more of the outcome"


def decide(scorer: Scorer, sample: Sample) -> Predictions:
    scores = expit(scorer.margins(sample.rows))
    return Predictions(scores > 0.5, scores, sample.groups, sample.labels)


@dataclass(frozen=True)
class PredictionSets:
    data: TrainingData
    plan: Plan
    solution: Solution

    @cached_property
    def train(self) -> Predictions:
        outcome = decide(self.solution.scorer, self.data.train)
        return replace(outcome, shifts=lambda measure: self._shifts(measure, on_population=False))

    @cached_property
    def weighted_train(self) -> Predictions | None:
        cells = self.plan.problem.cells
        return replace(self.train, weights=cells.row_weights, weight_error=cells.error) if cells.error else None

    @cached_property
    def population(self) -> Predictions | None:
        if self.data.population is None:
            return None
        outcome = decide(self.solution.scorer, self.data.population)
        return replace(outcome, shifts=lambda measure: self._shifts(measure, on_population=True))

    @property
    def best_known(self) -> Predictions:
        """The decisions that stand best for the population's."""
        return self.population or self.weighted_train or self.train

    def test(self, test: LabelledSample) -> Predictions:
        """Test rows that the fit also saw, as training or as population rows, flatter it as those do."""
        unseen, data = self.solution.fit.unseen, self.data
        sources = [(data.train, unseen.train), (data.population, unseen.population)]
        shared = [
            (sample, share * changes())
            for sample, changes in sources
            if sample is not None and changes and (share := overlap(sample.rows, test.rows))
        ]

        def shifts(measure: FairnessMeasure) -> Floats:
            return sum((shift_through(sample, changes, measure) for sample, changes in shared), np.zeros(measure.count))

        return replace(decide(self.solution.scorer, test), shifts=shifts)

    def evidence(self) -> Measurement:
        data, basis = self.data, self.plan.basis
        outcome = self.best_known if basis == "population" else self.weighted_train or self.train
        rows = {"population": "population", "reweighted": "reweighted training", "shares": "reweighted training"}
        source = f"{len(outcome.decisions):,} {rows.get(basis, 'training')} rows"
        doubt = ""
        if data.population is not None and not data.holds_everyone and repeats_training(data, data.population):
            doubt = "The population rows are the training rows again, so they say nothing of who was left out."
        return Measurement(outcome, self.plan.goal.measure, data.groups, basis, source, self._assumption(), doubt)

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

    def _shifts(self, measure: FairnessMeasure, *, on_population: bool) -> Floats:
        return self.plan.problem.shifts(self.solution.fit.unseen, measure, on_population)


def repeats_training(data: TrainingData, sample: Sample) -> bool:
    """Whether nearly all of these rows are training rows, beyond what chance explains."""
    return len(sample) <= 1.05 * len(data.train) and overlap(sample.rows, data.train.rows) > 0.95
