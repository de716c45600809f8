"""Which model to deliver: a fair one if there is one, but never a useless one for the sake of a proof.

One decision for everyone is always fair, and provably so. A model's *gain* is the cost that it saves over that rule.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairshift.fairness.worst_case import WorstCaseMeasure
from fairshift.numerics.arrays import Floats, cut_for_rate
from fairshift.solver.minimax import MinimaxSolver, SolverResult, Trial
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import HeldOutMargins, LearningProblem, LeaveOneOut

# A model is too poor a stand-in for another if it keeps less than this share of its gain, and loses more than this
# much accuracy, which is beyond the noise between two fits.
_LEAST_GAIN_KEPT, _NOTICEABLE_COST = 0.5, 0.02
# A smaller group's noise must not cost everyone a useful model.
_LEAST_ROWS_TO_MOVE_CUT_OFF = 200
# The shares of the approvals, or of the refusals, to keep as the cut-off moves: small moves first.
_SHARES_KEPT = (0.98, 0.95, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.05, 0.0)


def solve(
    problem: LearningProblem, model: LinearModel, start: Floats, refits: Callable[[], HeldOutMargins] | None = None
) -> SolverResult:
    """`refits` gives the optimism of a learner that also learnt the model's columns."""
    solver = MinimaxSolver(problem, model, start, refits)
    if not problem.constraints:
        return solver.result(solver.unconstrained)
    best = solver.constrain()
    if problem.selection_rate is not None:
        return solver.result(best)
    # With two groups, or a worst case that was asked for, a poor model is the true price of the limit.
    measures = [constraint.measure for constraint in problem.constraints]
    several = sum(each.group_count for each in measures) > 2 and not isinstance(measures[0], WorstCaseMeasure)
    if not best.status.feasible:
        moved = _move_cut_off(solver, best)
        best = best if several and _is_poor_beside(problem, moved, best) else moved
    result = solver.result(best)
    aimed_at_bound = any(constraint.target == "bound" for constraint in problem.constraints)
    if (
        several
        and aimed_at_bound
        and (not best.status.feasible or _is_poor_beside(problem, best, solver.unconstrained))
    ):
        solver.aim_at_estimates()
        useful = solver.constrain()
        if useful.status.feasible and (not best.status.feasible or _is_poor_beside(problem, best, useful)):
            best, result = useful, solver.result(useful)
    return result if _gain(problem, best) >= 0 else _constant(problem, result)


def _gain(problem: LearningProblem, trial: Trial) -> float:
    return min(problem.cost(True), problem.cost(False)) - problem.cost(trial.margins.train > 0)


def _is_poor_beside(problem: LearningProblem, trial: Trial, other: Trial) -> bool:
    gain, others = _gain(problem, trial), _gain(problem, other)
    return gain < min(_LEAST_GAIN_KEPT * others, others - _NOTICEABLE_COST)


def _move_cut_off(solver: MinimaxSolver, stuck: Trial) -> Trial:
    """The last resort: move the cut-off toward one decision for everyone until the constraints hold."""
    problem, found = solver.problem, []
    sizes = [c.measure.rows[np.append(c.measure.high[c.pairs], c.measure.low[c.pairs])] for c in problem.constraints]
    if np.concatenate(sizes).min() < _LEAST_ROWS_TO_MOVE_CUT_OFF:
        return stuck
    margins = problem.judged(stuck.margins)
    rate = float((margins > 0).mean())
    for end in (0.0, 1.0):
        for kept in _SHARES_KEPT:
            theta = stuck.theta.copy()
            theta[-1] -= cut_for_rate(margins, np.ones(len(margins)), end + kept * (rate - end))
            if (trial := solver.trial(theta, stuck.row_gradients)).status.feasible:
                found.append(trial)
                break
    return max(found, key=lambda trial: _gain(problem, trial), default=stuck)


def _constant(problem: LearningProblem, result: SolverResult) -> SolverResult:
    """Nothing that is less accurate than the better constant rule is worth delivering."""
    margins = np.full(len(problem.train), 1.0 if problem.cost(True) < problem.cost(False) else -1.0)
    unmoved = LeaveOneOut(train=lambda: 0 * margins, margins=lambda: HeldOutMargins(seen=margins, unseen=margins))
    theta = np.append(np.zeros(len(result.theta) - 1), margins[0])
    return replace(result, theta=theta, cut_off=0.0, leave_one_out=unmoved, feasible=True)
