"""The solver: the least worst-case loss whose hard decisions meet the constraints.

Each round minimises the smooth objective, then moves every pair's offset by how far its *hard* gap is from its aim.
That one update is both the multiplier step of the augmented Lagrangian and the correction for the smoothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fairshift.fairness.constraint import ConstraintStatus, Target
from fairshift.numerics.arrays import Floats
from fairshift.numerics.lbfgs import Minimum, PreconditionedLbfgs
from fairshift.solver.leave_one_out import LinearLeaveOneOut
from fairshift.solver.objective import AugmentedLagrangian, LinearModel, Objective
from fairshift.solver.problem import MOST_RATE_ERROR, HeldOutMargins, LearningProblem, LeaveOneOut, RowValues
from fairshift.solver.smoothing import Smoothing, smoothed_excess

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
class Trial:
    """One model that the solver tried, judged by its hard decisions."""

    theta: Floats
    margins: RowValues
    row_gradients: RowValues
    leave_one_out: LeaveOneOut
    status: ConstraintStatus
    loss: float


class MinimaxSolver:
    """Construction finds the unconstrained optimum, and `constrain` goes on from it."""

    def __init__(
        self, problem: LearningProblem, model: LinearModel, start: Floats, refits: Callable[[], HeldOutMargins] | None
    ) -> None:
        self.problem, self._model, self._loss = problem, model, Objective(problem, model)
        self._tolerance, self._iterations = min(_SUM_TOLERANCE / model.train.rows, _MEAN_TOLERANCE), 0
        for steps in (_FIRST_STEPS, _UNCONSTRAINED_STEPS):
            self._lbfgs = PreconditionedLbfgs(self._loss.hessian(start, rough=steps == _FIRST_STEPS), model.signs)
            minimum = self._minimise(self._loss, start, steps)
            start = minimum.theta
        self._leave_one_out = LinearLeaveOneOut(problem, model, self._lbfgs.inverse_hessian, refits)
        self._converged = minimum.converged
        self.unconstrained = self.trial(start, self._loss.at(start).row_gradients)
        self._smoothing = Smoothing.of(problem, self.unconstrained.margins)

    def trial(self, theta: Floats, row_gradients: RowValues) -> Trial:
        return self._judged(theta, self._loss.margins(theta), row_gradients, self._loss(theta)[0])

    def _judged(self, theta: Floats, margins: RowValues, row_gradients: RowValues, loss: float) -> Trial:
        leave_one_out = self._leave_one_out.at(theta, margins, row_gradients)
        return Trial(
            theta=theta,
            margins=margins,
            row_gradients=row_gradients,
            leave_one_out=leave_one_out,
            status=self.problem.assess(margins, leave_one_out),
            loss=loss,
        )

    def result(self, trial: Trial) -> SolverResult:
        return SolverResult(
            theta=trial.theta,
            cut_off=self.problem.cut_off(trial.margins),
            leave_one_out=trial.leave_one_out,
            converged=self._converged,
            feasible=trial.status.feasible,
            iterations=self._iterations,
        )

    def relax(self, target: Target) -> None:
        """From now on, hold every constraint to this target."""
        self.problem = replace(self.problem, constraints=[replace(c, target=target) for c in self.problem.constraints])
        self.unconstrained = self.trial(self.unconstrained.theta, self.unconstrained.row_gradients)

    def constrain(self) -> Trial:
        problem, trials = self.problem, [self.unconstrained]
        if self.unconstrained.status.on_target:
            return self.unconstrained
        penalties = _RELATIVE_PENALTY / self._sensitivities(self.unconstrained.margins)
        limits = np.concatenate([np.full(each.pair_count, each.limit) for each in problem.constraints])
        multipliers, last_violation, tightening = np.zeros((3, len(penalties)))
        step_sizes = np.ones(len(penalties))
        for round_ in range(_MAX_ROUNDS):
            trial = trials[-1]
            if round_ >= _ROUNDS_BEFORE_TIGHTENING and not any(each.status.feasible for each in trials):
                tightening += _TIGHTENING * limits
            violation = np.maximum(trial.status.violation + tightening, -1.0)  # no gap is further than 1 from its aim
            grown = np.minimum(step_sizes * _STEP_GROWTH, 1.0)
            step_sizes, last_violation = np.where(violation * last_violation < 0, step_sizes / 2, grown), violation
            step = np.where((multipliers > 0) | (violation > 0), step_sizes, 1) * violation
            if problem.selection_rate is not None:
                step = np.minimum(step, np.maximum(_SHARE_PER_ROUND * step, _SHORT_STEP))
            smooth_excess, _ = smoothed_excess(problem, trial.margins, self._smoothing)
            lagrangian = AugmentedLagrangian(
                smoothing=self._smoothing,
                penalties=penalties,
                offsets=multipliers / penalties + step - smooth_excess,
            )
            objective = Objective(problem, self._model, lagrangian)
            theta = self._minimise(objective, trial.theta, _STEPS_PER_ROUND).theta
            if self._misses_rate(objective.at(theta).margins):
                theta = theta + _TIE_BREAKING_SHARE * (trial.theta - theta)
            iterate = objective.at(theta)
            trials.append(self._judged(theta, iterate.margins, iterate.row_gradients, iterate.loss))
            multipliers, status = iterate.multipliers, trials[-1].status
            # Complementary slackness: the pairs that cost something are at their aims, and not far inside them.
            active = multipliers > 0
            if status.on_target and multipliers[active] @ (status.violation + status.precision)[active] >= 0:
                self._converged = True
                return trials[-1] if self._useful(trials)[-1] is trials[-1] else self._best(trials)
        self._converged = False
        return self._best(trials)

    def _useful(self, trials: list[Trial]) -> list[Trial]:
        """At a selection rate a model must keep that rate and beat a lottery, or its fairness is hollow. Nor is one
        bent until nothing can be proved of it worth having beside one that is within the limit without that."""
        if self.problem.selection_rate is None:
            return trials
        kept = [
            each for each in trials[1:] if self.problem.gain(each.margins) > 0 and not self._misses_rate(each.margins)
        ]
        if any(each.status.provable and each.status.within_limit for each in kept):
            kept = [each for each in kept if each.status.provable]
        return [trials[0], *kept]

    def _misses_rate(self, margins: RowValues) -> bool:
        """Whether ties that the unconstrained model does not have keep these margins from the selection rate."""
        if (wanted := self.problem.selection_rate) is None:
            return False
        own, least = (abs(self.problem.approval_rate(each) - wanted) for each in (margins, self.unconstrained.margins))
        return own > least + MOST_RATE_ERROR

    def _best(self, trials: list[Trial]) -> Trial:
        """Where the rounds did not settle: the best trial on target, moved as far toward a better one as stays so."""
        trials = self._useful(trials)
        passing = [trial for trial in trials if trial.status.on_target]
        if not passing:
            return min(trials, key=lambda trial: (not trial.status.feasible, trial.status.violation.max()))
        best = min(passing, key=lambda trial: (not trial.status.provable, trial.loss))
        better = [trial for trial in trials if trial.loss < best.loss]
        if not better:
            return best
        beyond = min(better, key=lambda trial: trial.status.violation.max())
        for _ in range(_BISECTIONS):
            middle = self.trial((best.theta + beyond.theta) / 2, best.row_gradients)
            keeps = middle.status.on_target and middle.status.provable >= best.status.provable
            best, beyond = (middle, beyond) if keeps else (best, middle)
        return best

    def _sensitivities(self, margins: RowValues) -> Floats:
        """How far each pair's smoothed gap moves for a unit of its multiplier: gᵀ·H⁻¹·g, for its gradient g."""
        excess, gradient_of = smoothed_excess(self.problem, margins, self._smoothing)
        found, places = [], self.problem.by_constraint(np.arange(len(excess), dtype=float))
        for constraint, own in zip(self.problem.constraints, places, strict=True):
            measure, by_slice = constraint.measure, np.zeros(constraint.measure.count)
            # The smaller slice of a pair decides, so one pass over the rows for each slice is enough.
            one_each = np.unique(measure.low[constraint.pairs], return_index=True)[1]
            for pair in constraint.pairs[one_each]:
                gradient = self._model.gradient(gradient_of((np.arange(len(excess)) == own[pair]).astype(float)))
                by_slice[measure.low[pair]] = gradient @ self._lbfgs.inverse_hessian @ gradient
            found.append(np.maximum(by_slice[measure.high], by_slice[measure.low]))
        return np.asarray(np.maximum(np.concatenate(found), _LEAST_SENSITIVITY))

    def _minimise(self, objective: Objective, start: Floats, steps: int) -> Minimum:
        is_curved = objective.lagrangian is not None and self.problem.selection_rate is not None
        minimum = self._lbfgs.minimise(objective, start, steps, self._tolerance, _TRUST_RADIUS if is_curved else np.inf)
        self._iterations += minimum.steps
        return minimum
