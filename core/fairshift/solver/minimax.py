"""The solver: the least robust loss whose hard decisions meet the goal.

Each round minimises the smooth objective, then moves every pair's push by how far its *hard* gap is from its aim.
That one update is both the multiplier step of the augmented Lagrangian and the correction for the smoothing.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fairshift.fairness.constraint import ConstraintStatus, FairnessConstraint
from fairshift.numerics.arrays import Floats
from fairshift.solver.objective import Basis, Minimiser, Objective, Penalty, pull, sigmoid, smoothed_excess
from fairshift.solver.problem import LearningProblem, Margins, Unseen, cut_for_rate

_ROUNDS = 24
_STEPS = 40
# A step that gains less loss than this, over the number of rows, changes a handful of decisions at most.
_GAIN = 0.02
# How much stiffer the penalty is than the loss, along each pair's gradient. A round removes all but 1/(1 + this) of
# the error; much more would slow the inner steps.
_STIFFNESS = 10.0
# The smoothing's width, in interquartile ranges of the margins at 10,000 rows.
_WIDTH = 0.3
_SQUEEZE = 0.08
_ROWS_TO_RETREAT = 200


@dataclass(frozen=True)
class SolverResult:
    theta: Floats
    """The coefficients, then the intercept. A decision is favourable when its margin is above 0."""
    unseen: Unseen
    converged: bool
    feasible: bool
    iterations: int
    resume: Floats
    """The coefficients before any cut-off or fallback, from which a neighbouring problem can start."""


@dataclass(frozen=True)
class _Trial:
    theta: Floats
    margins: Margins
    pulls: Margins
    unseen: Unseen
    standing: ConstraintStatus
    loss: float


def solve(
    problem: LearningProblem, basis: Basis, start: Floats, inherited: Callable[[], Floats] | None = None
) -> SolverResult:
    """`inherited` is the Unseen of the training rows that comes from learning the basis itself."""
    return _Search(problem, basis, inherited).run(start)


def smoothing_width(margins: Floats) -> float:
    """The temperature at which to smooth these rows' decisions: a kernel's bandwidth, narrower for more rows."""
    low, high = np.quantile(margins[:: len(margins) // 20_000 + 1], [0.25, 0.75])
    return float(_WIDTH * max(high - low, 0.02) * (10_000 / min(len(margins), 100_000)) ** 0.2)


class _Search:
    def __init__(self, problem: LearningProblem, basis: Basis, inherited: Callable[[], Floats] | None) -> None:
        self.problem, self.basis, self.inherited = problem, basis, inherited
        self.loss = Objective(problem, basis)
        self.gain = min(_GAIN / basis.train.rows, 1e-5)
        self.iterations = 0

    def run(self, start: Floats) -> SolverResult:
        problem, basis = self.problem, self.basis
        self.minimiser = Minimiser(self.loss.curvature(start), basis.signs)
        theta, _ = self._minimise(self.loss, start, 6)
        self.minimiser = Minimiser(self.loss.curvature(theta), basis.signs)
        theta, converged = self._minimise(self.loss, theta, 200)
        self.leverages = cache(lambda design: design.leverages(self.minimiser.inverse))
        margins = basis.margins(theta)
        self.temperature = smoothing_width(problem.judged(margins))
        pulls = self.loss.at(theta).pulls
        if problem.goal is None:
            unseen = self._unseen(margins, pulls)
            return SolverResult(self._with_cut_off(theta, margins), unseen, converged, True, self.iterations, theta)
        best = self._trial(problem.goal, theta, margins, pulls)
        if not best.standing.on_target:
            best, converged = self._constrain(problem.goal, best)
        if not best.standing.feasible:
            best = self._retreat(problem.goal, best)
        final = self._with_cut_off(best.theta, best.margins)
        fit = SolverResult(final, best.unseen, converged, best.standing.feasible, self.iterations, best.theta)
        return self._no_worse_than_constant(fit, best)

    def _constrain(self, goal: FairnessConstraint, free: _Trial) -> tuple[_Trial, bool]:
        stiffness = _STIFFNESS / self._compliance(goal, free.margins)
        trials, multipliers = [free], np.zeros(len(stiffness))
        pace, last = np.ones(len(stiffness)), np.zeros(len(stiffness))
        squeeze = 0.0
        for round_ in range(_ROUNDS):
            trial = trials[-1]
            # Small groups' gaps jump about their aims, and are seldom all within the limit unless those lie inside it.
            if round_ >= 2 * _ROUNDS // 3 and not any(each.standing.feasible for each in trials):
                squeeze += _SQUEEZE * goal.limit
            miss = np.maximum(trial.standing.excess + squeeze, -1.0)
            # Hard gaps move in steps, so halve a pair's pace when it overshoots, and regain it while it does not.
            pace = np.where(miss * last < 0, pace / 2, np.minimum(pace * 1.3, 1.0 if round_ < 3 else 3.0))
            last = miss
            excess, _ = smoothed_excess(self.problem, goal, trial.margins, self.temperature)
            pushes = multipliers / stiffness + np.where((multipliers > 0) | (miss > 0), pace, 1) * miss - excess
            objective = Objective(self.problem, self.basis, Penalty(goal, self.temperature, stiffness, pushes))
            theta, _ = self._minimise(objective, trial.theta, _STEPS)
            point = objective.at(theta)
            multipliers = point.multipliers
            trials.append(self._trial(goal, theta, point.margins, point.pulls))
            standing, active = trials[-1].standing, multipliers > 0
            if standing.on_target and multipliers[active] @ (standing.excess + standing.precision)[active] >= 0:
                return trials[-1], True
        return self._best(goal, trials), False

    def _best(self, goal: FairnessConstraint, trials: list[_Trial]) -> _Trial:
        """Where the rounds did not settle: the best trial on target, moved as far toward a better one as stays so."""
        passing = [trial for trial in trials if trial.standing.on_target]
        if not passing:
            return min(trials, key=lambda trial: (not trial.standing.feasible, trial.standing.excess.max()))
        best = min(passing, key=lambda trial: (not trial.standing.provable, trial.loss))
        better = [trial for trial in trials if trial.loss < best.loss]
        if not better:
            return best
        beyond = min(better, key=lambda trial: trial.standing.excess.max())
        for _ in range(6):
            theta, margins = (best.theta + beyond.theta) / 2, best.margins.blend(beyond.margins, 0.5)
            middle = self._trial(goal, theta, margins, best.pulls)
            keeps = middle.standing.on_target and middle.standing.provable >= best.standing.provable
            best, beyond = (middle, beyond) if keeps else (best, middle)
        return best

    def _retreat(self, goal: FairnessConstraint, stuck: _Trial) -> _Trial:
        """The last resort: move the cut-off toward one decision for everyone, which is always fair, until it is.

        Not for the sake of a small group, whose noise would then cost everyone a useful model.
        """
        problem, measure = self.problem, goal.measure
        if problem.selection_rate is not None or measure.rows[measure.high[goal.pairs]].min() < _ROWS_TO_RETREAT:
            return stuck
        judged, found = problem.judged(stuck.margins), []
        rate = float((judged > 0).mean())
        for end in (0.0, 1.0):
            for left in (0.98, 0.95, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.05, 0.0):
                theta = stuck.theta.copy()
                theta[-1] -= cut_for_rate(judged, np.ones(len(judged)), end + left * (rate - end))
                if (trial := self._trial(goal, theta, self.basis.margins(theta), stuck.pulls)).standing.feasible:
                    found.append(trial)
                    break
        return min(found, key=lambda trial: problem.cost(trial.margins.train > 0), default=stuck)

    def _no_worse_than_constant(self, fit: SolverResult, best: _Trial) -> SolverResult:
        """One decision for everyone is always fair, so nothing less accurate is worth shipping."""
        problem = self.problem
        constant = problem.cost(True) < problem.cost(False)
        if problem.selection_rate is not None or problem.cost(best.margins.train > 0) <= problem.cost(constant):
            return fit
        theta = np.append(np.zeros(len(fit.theta) - 1), 1.0 if constant else -1.0)
        return replace(fit, theta=theta, unseen=Unseen(lambda: np.zeros(len(problem.train))), feasible=True)

    def _trial(self, goal: FairnessConstraint, theta: Floats, margins: Margins, pulls: Margins) -> _Trial:
        problem, unseen = self.problem, self._unseen(margins, pulls)
        # A goal with neither a bound nor headroom is about these very rows.
        exact = goal.confidence is None and not goal.headroom
        shifts = None if exact else problem.shifts(unseen, goal.measure, problem.on_population)
        standing = goal.assess(problem.judged(margins) > problem.cut_off(margins), shifts)
        return _Trial(theta, margins, pulls, unseen, standing, self.loss(theta)[0])

    def _unseen(self, margins: Margins, pulls: Margins) -> Unseen:
        """Leaving a row out moves θ by about H⁻¹·x times its pull, and so its own margin by leverage times pull."""
        basis, cut = self.basis, self.problem.cut_off(margins)
        # Fairness can narrow the margins a great deal, and then the same move changes more decisions.
        temperature = smoothing_width(self.problem.judged(margins)) / 2

        def change(z: Floats, moved: Floats) -> Floats:
            return sigmoid((z + moved - cut) / temperature) - sigmoid((z - cut) / temperature)

        def train() -> Floats:
            own = change(margins.train, self.leverages(basis.train) * pulls.train)
            return own + self.inherited() if self.inherited else own

        far, far_pulls = margins.population, pulls.population
        if far is None or far_pulls is None:
            return Unseen(train)
        return Unseen(train, lambda: change(far, self._free_leverages(far_pulls) * far_pulls))

    def _free_leverages(self, pulls: Floats) -> Floats:
        """The population rows' leverages, less the direction that the rounds hold fixed by moving the pushes."""
        design = self.basis.population
        assert design is not None
        gradient = design.pull(pulls)
        step = self.minimiser.inverse @ gradient
        return np.asarray(self.leverages(design) - (design @ step) ** 2 / max(float(gradient @ step), 1e-300))

    def _compliance(self, goal: FairnessConstraint, margins: Margins) -> Floats:
        """How far each pair's smoothed gap moves for a unit of its multiplier."""
        excess, pullback = smoothed_excess(self.problem, goal, margins, self.temperature)
        measure = goal.measure
        # Each slice's part is taken from one of its pairs, which spares a pass over the rows for every pair.
        moves = np.zeros(len(excess))
        for pair in goal.pairs[np.unique(measure.high[goal.pairs], return_index=True)[1]]:
            gradient = pull(self.basis, pullback((np.arange(len(excess)) == pair).astype(float)))
            moves[measure.high == measure.high[pair]] = gradient @ self.minimiser.inverse @ gradient
        own = np.zeros(measure.count)
        own[measure.high] = moves
        return np.maximum(np.maximum(own[measure.high], own[measure.low]), 1e-3)

    def _with_cut_off(self, theta: Floats, margins: Margins) -> Floats:
        return np.append(theta[:-1], theta[-1] - self.problem.cut_off(margins))

    def _minimise(self, objective: Objective, start: Floats, steps: int) -> tuple[Floats, bool]:
        theta, taken, converged = self.minimiser.run(objective, start, steps, self.gain)
        self.iterations += taken
        return theta, converged
