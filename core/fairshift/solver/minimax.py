"""The solver: the least worst-case loss whose hard decisions meet the constraints.

Each round minimises the smooth objective, then moves every pair's offset by how far its *hard* gap is from its aim.
That one update is both the multiplier step of the augmented Lagrangian and the correction for the smoothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fairshift.fairness.constraint import ConstraintStatus, Target
from fairshift.numerics.arrays import Floats
from fairshift.numerics.bfgs import Minimum, ProjectedBfgs
from fairshift.solver.objective import AugmentedLagrangian, LinearModel, Objective
from fairshift.solver.optimism import LinearLeaveOneOut
from fairshift.solver.problem import MOST_RATE_ERROR, HeldOutMargins, LearningProblem, LeaveOneOut, RowValues
from fairshift.solver.smoothing import SmoothedGaps, Smoothing

# Two groups settle in about five rounds, and a round in about ten steps. These limits are for many small groups.
_MAX_ROUNDS, _STEPS_PER_ROUND = 24, 40
# A few steps bring θ near enough for a useful Hessian. The unconstrained optimum then gets all the steps it needs.
_FIRST_STEPS, _UNCONSTRAINED_STEPS = 6, 200
# A step that lowers the summed loss by less than the first changes a handful of decisions at most. On small data the
# second, on the mean loss, is the stricter.
_SUM_TOLERANCE, _MEAN_TOLERANCE = 0.02, 1e-5
# How much more curved the penalty is than the loss, along each pair's gradient. A round removes all but 1/(1 + this)
# of the violation; much more would slow the inner steps.
_RELATIVE_PENALTY = 10.0
# A gap that the model can hardly move would otherwise get an enormous penalty.
_LEAST_SENSITIVITY = 1e-3
# Step sizes adapt as in Rprop: halved when a pair overshoots its aim, and grown back to 1 while it does not.
_STEP_GROWTH = 1.3
# Small groups' gaps jump about their aims, and are seldom all within the limit unless the aims lie well inside it.
# After this many rounds without a feasible model, each moves the aims inward by this share of the limit.
# Without that, one fit in twelve to eight uneven groups ended outside it.
_ROUNDS_BEFORE_TIGHTENING, _TIGHTENING = 16, 0.08
# Bisection between two models stops at 1/64 of the way, which is a few decisions.
_BISECTIONS = 6
# At a selection rate the gaps depend on the direction of θ alone, and have local minima. Steps that move the log-odds
# by no more than about 0.4 keep to the one that is nearest to the unconstrained model.
_TRUST_RADIUS = 0.15
# A smoothed gap moves less than its hard one, so to ask for a whole large violation at once is to ask for too much,
# which held directions may not allow at all. A round asks for this share of it, or for this much if that is more.
_SHARE_PER_ROUND, _SHORT_STEP = 0.6, 0.01
# Held directions can leave a model so few inputs that most applicants tie, which is fair and misses the selection rate.
# This share of the round before then ranks them. A mix of two models keeps every direction.
_TIE_BREAKING_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class SolverResult:
    theta: Floats
    """The coefficients, then the intercept."""
    cut_off: float
    """A decision is favourable when its margin is above this."""
    leave_one_out: LeaveOneOut
    converged: bool
    feasible: bool
    iterations: int


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One model that the solver tried, judged by its hard decisions."""

    theta: Floats
    margins: RowValues
    cut_off: float
    row_gradients: RowValues
    leave_one_out: LeaveOneOut
    status: ConstraintStatus
    loss: float
    gain: float
    """The cost that it saves over the better constant rule or, at a selection rate, over a lottery."""


class MinimaxSolver:
    """Construction finds the unconstrained optimum, and `constrain` goes on from it."""

    def __init__(
        self, problem: LearningProblem, model: LinearModel, start: Floats, refits: Callable[[], HeldOutMargins] | None
    ) -> None:
        self.problem, self._model, self._loss = problem, model, Objective(problem, model)
        self._tolerance, self._iterations = min(_SUM_TOLERANCE / model.design.rows, _MEAN_TOLERANCE), 0
        # The curvature that the adversary and the penalties add is left to the quasi-Newton updates.
        as_estimated = replace(model, weights=problem.row_weights * model.weights, offsets=problem.loss_offsets)
        for steps, rough in (_FIRST_STEPS, True), (_UNCONSTRAINED_STEPS, False):
            self._search = ProjectedBfgs(as_estimated.hessian(start, rough=rough), model.signs, rough=rough)
            minimum = self._minimise(self._loss, start, steps)
            start = minimum.theta
        self._leave_one_out = LinearLeaveOneOut(problem, model, self._search.inverse_hessian, refits)
        self._converged = minimum.converged
        self.unconstrained = self.candidate_at(start, self._loss.at(start).row_gradients)

    def candidate_at(self, theta: Floats, row_gradients: RowValues) -> Candidate:
        return self._judged(theta, self._loss.margins(theta), row_gradients, self._loss(theta)[0])

    def _judged(self, theta: Floats, margins: RowValues, row_gradients: RowValues, loss: float) -> Candidate:
        cut_off = self.problem.cut_off(margins)
        leave_one_out = self._leave_one_out.at(theta, margins, cut_off, row_gradients)
        return Candidate(
            theta=theta,
            margins=margins,
            cut_off=cut_off,
            row_gradients=row_gradients,
            leave_one_out=leave_one_out,
            status=self.problem.assess(margins, cut_off, leave_one_out),
            loss=loss,
            gain=self.problem.gain(margins, cut_off),
        )

    def result(self, candidate: Candidate) -> SolverResult:
        return SolverResult(
            theta=candidate.theta,
            cut_off=candidate.cut_off,
            leave_one_out=candidate.leave_one_out,
            converged=self._converged,
            feasible=candidate.status.feasible,
            iterations=self._iterations,
        )

    def relax(self, target: Target) -> None:
        """From now on, hold every constraint to this target."""
        self.problem = replace(self.problem, constraints=[replace(c, target=target) for c in self.problem.constraints])
        self.unconstrained = self.candidate_at(self.unconstrained.theta, self.unconstrained.row_gradients)

    def constrain(self) -> Candidate:
        problem, candidates = self.problem, [self.unconstrained]
        if self.unconstrained.status.on_target:
            return self.unconstrained
        self._search.forget()
        smoothing = Smoothing.of(problem, self.unconstrained.margins)
        gaps = SmoothedGaps(problem, self.unconstrained.margins, smoothing)
        penalties, smooth_excess = _RELATIVE_PENALTY / self._sensitivities(gaps), gaps.excess
        limits = np.concatenate([np.full(each.pair_count, each.limit) for each in problem.constraints])
        multipliers, last_violation, tightening = np.zeros((3, len(penalties)))
        step_sizes = np.ones(len(penalties))
        for round_ in range(_MAX_ROUNDS):
            candidate = candidates[-1]
            if round_ >= _ROUNDS_BEFORE_TIGHTENING and not any(each.status.feasible for each in candidates):
                tightening += _TIGHTENING * limits
            violation = np.maximum(
                candidate.status.violation + tightening, -1.0
            )  # no gap is further than 1 from its aim
            grown = np.minimum(step_sizes * _STEP_GROWTH, 1.0)
            step_sizes, last_violation = np.where(violation * last_violation < 0, step_sizes / 2, grown), violation
            step = np.where((multipliers > 0) | (violation > 0), step_sizes, 1) * violation
            if problem.selection_rate is not None:
                step = np.minimum(step, np.maximum(_SHARE_PER_ROUND * step, _SHORT_STEP))
            offsets = multipliers / penalties + step - smooth_excess
            lagrangian = AugmentedLagrangian(smoothing=smoothing, penalties=penalties, offsets=offsets)
            objective = Objective(problem, self._model, lagrangian)
            theta = self._minimise(objective, candidate.theta, _STEPS_PER_ROUND).theta
            if self._misses_rate(margins := objective.at(theta).margins, problem.cut_off(margins)):
                theta = theta + _TIE_BREAKING_SHARE * (candidate.theta - theta)
            iterate = objective.at(theta)
            candidates.append(self._judged(theta, iterate.margins, iterate.row_gradients, iterate.loss))
            multipliers, smooth_excess, status = iterate.multipliers, iterate.excess, candidates[-1].status
            # Complementary slackness: the pairs that cost something are at their aims, and not far inside them.
            active = multipliers > 0
            if status.on_target and multipliers[active] @ (status.violation + status.precision)[active] >= 0:
                self._converged = True
                return candidates[-1] if self._useful(candidates)[-1] is candidates[-1] else self._best(candidates)
        self._converged = False
        return self._best(candidates)

    def _useful(self, candidates: list[Candidate]) -> list[Candidate]:
        """At a selection rate a model must keep that rate and beat a lottery, or its fairness is hollow. Nor is one
        bent until nothing can be proved of it worth having beside one that is within the limit without that."""
        if self.problem.selection_rate is None:
            return candidates
        kept = [each for each in candidates[1:] if each.gain > 0 and not self._misses_rate(each.margins, each.cut_off)]
        if any(each.status.provable and each.status.within_limit for each in kept):
            kept = [each for each in kept if each.status.provable]
        return [candidates[0], *kept]

    def _misses_rate(self, margins: RowValues, cut_off: float) -> bool:
        """Whether ties that the unconstrained model does not have keep these margins from the selection rate."""
        if (wanted := self.problem.selection_rate) is None:
            return False
        least = abs(self.problem.approval_rate(self.unconstrained.margins, self.unconstrained.cut_off) - wanted)
        return abs(self.problem.approval_rate(margins, cut_off) - wanted) > least + MOST_RATE_ERROR

    def _best(self, candidates: list[Candidate]) -> Candidate:
        """Where the rounds did not settle: the best on target, moved as far toward a better one as stays so."""
        candidates = self._useful(candidates)
        passing = [candidate for candidate in candidates if candidate.status.on_target]
        if not passing:
            return min(candidates, key=lambda each: (not each.status.feasible, each.status.violation.max()))
        best = min(passing, key=lambda candidate: (not candidate.status.provable, candidate.loss))
        better = [candidate for candidate in candidates if candidate.loss < best.loss]
        if not better:
            return best
        beyond = min(better, key=lambda candidate: candidate.status.violation.max())
        for _ in range(_BISECTIONS):
            middle = self.candidate_at((best.theta + beyond.theta) / 2, best.row_gradients)
            keeps = middle.status.on_target and middle.status.provable >= best.status.provable
            best, beyond = (middle, beyond) if keeps else (best, middle)
        return best

    def _sensitivities(self, gaps: SmoothedGaps) -> Floats:
        """How far each pair's smoothed gap moves for a unit of its multiplier: gᵀ·H⁻¹·g, for its gradient g."""
        found, places = [], np.arange(len(gaps.excess), dtype=float)
        for constraint, own in zip(self.problem.constraints, self.problem.by_constraint(places), strict=True):
            measure, by_slice = constraint.measure, np.zeros(constraint.measure.count)
            # The smaller slice of a pair decides, so one pass over the rows for each slice is enough.
            one_each = np.unique(measure.low[constraint.pairs], return_index=True)[1]
            for pair in constraint.pairs[one_each]:
                gradient = self._model.gradient(gaps.gradient(1.0 * (places == own[pair])))
                by_slice[measure.low[pair]] = gradient @ self._search.inverse_hessian @ gradient
            found.append(np.maximum(by_slice[measure.high], by_slice[measure.low]))
        return np.asarray(np.maximum(np.concatenate(found), _LEAST_SENSITIVITY))

    def _minimise(self, objective: Objective, start: Floats, steps: int) -> Minimum:
        is_curved = objective.lagrangian is not None and self.problem.selection_rate is not None
        radius = _TRUST_RADIUS if is_curved else np.inf
        minimum = self._search.minimise(objective, start, steps, self._tolerance, radius)
        self._iterations += minimum.steps
        return minimum
