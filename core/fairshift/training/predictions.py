"""One solved plan, and its decisions on each of a job's sets of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshift.evaluation.metrics import Predictions
from fairshift.evaluation.performance import ModelMargins
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.overlap import shared_rows
from fairshift.features.rows import EncodedRows
from fairshift.features.trends import monotone_places
from fairshift.learners import LEARNERS
from fairshift.learners.base import Solution
from fairshift.numerics.arrays import Floats, at_most
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.paper import fit_paper
from fairshift.policy.policy import Decisions, Policy
from fairshift.report import Effect
from fairshift.training.plan import Plan

# The average applicant is known well enough from this many, and Shapley values are slow.
_ROWS_TO_AVERAGE = 2_000
# If making untrained values neutral changes more of the population's decisions than this, the solver must allow for it.
_MOST_CHANGED = 0.001


@dataclass(frozen=True, kw_only=True)
class AverageApplicant:
    margin: float
    contributions: Floats
    among_approved: Floats
    """The average contributions of those who are approved; empty if they are too few."""
    importances: Floats
    """The mean distance of each column's contribution from the average."""


@dataclass(frozen=True, kw_only=True)
class SolvedPlan:
    plan: Plan
    solution: Solution

    @classmethod
    def solve(cls, plan: Plan, warm: "SolvedPlan | None" = None) -> "SolvedPlan":
        """`warm` is a neighbouring plan, to start from."""
        if plan.data.spec.algorithm.startswith("paper:") and not plan.is_baseline:
            return cls(plan=plan, solution=fit_paper(plan.data))
        learner = LEARNERS[plan.data.spec.learner]
        solved = cls(plan=plan, solution=learner(plan.problem, warm.solution if warm else None))
        population = plan.problem.read_population
        if population is None or not plan.data.encoder.untrained[population.rows.slots].any():
            return solved
        as_solved, as_stored = solved._as_trained.decide(population.rows), solved.on_applicants
        if (as_solved.approved != as_stored.approved).mean() <= _MOST_CHANGED:
            return solved
        problem = replace(plan.problem, population_offsets=as_stored.risk_margins - as_solved.risk_margins)
        return cls(plan=plan, solution=learner(problem, solved.solution))

    def with_baselines(self) -> list["SolvedPlan"]:
        """This one, the unconstrained baseline, and the one that is fair on its training rows."""
        plain = SolvedPlan.solve(self.plan.unconstrained())
        return [self, plain, SolvedPlan.solve(self.plan.fair_on_train(), plain)]

    @cached_property
    def average(self) -> AverageApplicant:
        """Of the population, as far as it is known."""
        data = self.plan.data
        some = at_most(np.arange(len(data.applicants)), _ROWS_TO_AVERAGE, np.random.default_rng(data.spec.seed))
        rows, weights = data.applicants.rows.take(some), self.plan.applicant_weights[some]
        contributions = self._as_trained.contributions(rows)
        counted = weights[:, None] * ~data.encoder.untrained[rows.slots]
        counted[:, ~counted.any(0)] = 1
        average = np.average(contributions, axis=0, weights=counted)
        margins = self._as_trained.margins(rows)
        constant, approved, among_approved = (margins - contributions.sum(1)).mean(), margins > 0, np.empty(0)
        if approved.sum() >= LEAST_ROWS:
            among_approved = np.average(contributions[approved], axis=0, weights=weights[approved])
        return AverageApplicant(
            margin=float(constant + average.sum()),
            contributions=average,
            among_approved=among_approved,
            importances=np.average(np.abs(contributions - average), axis=0, weights=counted),
        )

    def decide(self, rows: EncodedRows) -> Decisions:
        """As the stored model will."""
        return self._policy_for(rows).decide(rows)

    def contributions(self, rows: EncodedRows) -> Floats:
        return self._policy_for(rows).contributions(rows)

    def effects(self, plain: "SolvedPlan | None" = None) -> list[Effect]:
        """Over the population, as far as it is known; the most important input first."""
        effects = self.plan.matched_pairs.describe(
            self.solution.predictor, plain.solution.predictor if plain else None, self.plan.problem.monotone
        )
        return [effects[place] for place in np.argsort(-self.average.importances, kind="stable")]

    def on(self, evidence: Evidence) -> Predictions:
        return Predictions.on(evidence, self.decide(evidence.rows))

    @cached_property
    def train(self) -> Predictions:
        return replace(Predictions.on(self.plan.data.train, self.on_loans), leave_one_out=self._train_changes)

    @cached_property
    def weighted_train(self) -> Predictions | None:
        error = self.plan.cells.error
        return replace(self.train, weights=self.plan.train_weights, weight_error=error) if error else None

    @cached_property
    def population(self) -> Predictions | None:
        if (sample := self.plan.data.population) is None:
            return None
        return replace(Predictions.on(sample, self.on_applicants), leave_one_out=self._population_changes)

    @property
    def best_known(self) -> Predictions:
        """The decisions that stand best for the population's."""
        return self.population or self.weighted_train or self.train

    @property
    def in_loss(self) -> Predictions:
        """The decisions on the problem's training rows."""
        return self.best_known if self.plan.outcomes else self.train

    @property
    def judged(self) -> Predictions:
        """The decisions on the rows that the constraint is measured on."""
        on_population = self.plan.outcomes or self.plan.constraint.on_population
        return self.best_known if on_population else self.weighted_train or self.train

    def test(self, test: Evidence) -> Predictions:
        """Test rows that the fit also saw, as training or as population rows, flatter it as those do."""
        problem, leave_one_out = self.plan.problem, self.solution.result.leave_one_out

        def changes() -> Floats:
            total = np.zeros(len(test))
            for sample, own in (problem.train, leave_one_out.train), (problem.population, leave_one_out.population):
                if sample is not None and own is not None:
                    shared = shared_rows(*sample.fingerprints_beside(test))
                    total += 0 if shared is None else shared @ own()
            return total

        return replace(self.on(test), leave_one_out=changes)

    @cached_property
    def model_margins(self) -> ModelMargins:
        held, train = self.solution.result.leave_one_out.margins(), self.on_loans.margins
        if outcomes := self.plan.outcomes:
            # An outcome also reaches the model through the labels that were inferred from it, which leaving its row
            # out does not undo. That lies between no effect and as much again for each inferred label.
            reach = float(np.sqrt(max(len(outcomes.known) / len(outcomes.places), 1)))
            # A row that is not in the loss reaches the model through those labels alone, as far as it moves μ.
            moves = outcomes.own_effects / (held.scale * reach)
            seen = outcomes.on_training_rows(held.seen, train)
            unseen = outcomes.on_training_rows(held.unseen, train - moves)
            held = replace(
                held, seen=seen, unseen=unseen, scale=held.scale * reach, uncertainty=held.uncertainty * reach
            )
        return ModelMargins(population=self.on_applicants.margins, train=train, held_out=held)

    @cached_property
    def _as_trained(self) -> Policy:
        solution = self.solution
        data, hurdle = self.plan.data, self.plan.problem.hurdle
        return Policy(
            predictor=solution.predictor,
            encoder=data.encoder,
            cut_off=solution.result.cut_off,
            terms=data.scoring_terms,
            hurdle=hurdle,
        )

    def _policy_for(self, rows: EncodedRows) -> Policy:
        """The average applicant is slow to work out, and only an untrained value needs it."""
        encoder = self.plan.data.encoder
        if not encoder.untrained[rows.slots].any():
            return self._as_trained
        monotone = monotone_places(encoder, self.plan.problem.monotone)
        return replace(self._as_trained, neutral=self.average.contributions, monotone=monotone)

    @cached_property
    def on_loans(self) -> Decisions:
        data, everyone = self.plan.data, self.on_applicants
        if data.population is None:
            return everyone
        if not data.holds_everyone:
            return self.decide(data.train.rows)
        cut_offs = np.broadcast_to(everyone.cut_offs, len(everyone.rows))[data.places]
        return Decisions(rows=data.train.rows, risk_margins=everyone.risk_margins[data.places], cut_offs=cut_offs)

    @cached_property
    def on_applicants(self) -> Decisions:
        return self.decide(self.plan.data.applicants.rows)

    def _train_changes(self) -> Floats:
        changes = self.solution.result.leave_one_out.train()
        return self.plan.outcomes.on_training_rows(changes, 0.0) if self.plan.outcomes else changes

    def _population_changes(self) -> Floats:
        leave_one_out = self.solution.result.leave_one_out
        return leave_one_out.train() if self.plan.outcomes else self.plan.problem.population_changes(leave_one_out)
