"""Which model to deliver: a fair one if there is one, but never a useless one for the sake of a proof.

One decision for everyone is always fair, and provably so, as long as no knock-out makes it two. A model's *gain* is the
cost that it saves over that rule (or, at a fixed selection rate, over approving at random).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairshift.fairness.worst_case import WorstCaseMeasure
from fairshift.numerics.arrays import Floats, can_pass, cut_for_rate
from fairshift.solver.minimax import Candidate, MinimaxSolver, SolverResult
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import HeldOutMargins, LearningProblem, LeaveOneOut

# A difference in cost beyond the noise between two fits: two points of accuracy.
_NOTICEABLE_COST = 0.02
# A model is poor beside another if it costs noticeably more, and keeps less than this share of the other's gain.
_LEAST_GAIN_KEPT = 0.5
# A smaller group's noise must not cost everyone a useful model.
_LEAST_ROWS_TO_MOVE_CUT_OFF = 200
# The shares of the approvals, or of the refusals, to keep as the cut-off moves: small moves first.
_SHARES_KEPT = (0.98, 0.95, 0.9, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1, 0.05, 0.0)
# In log-odds: how far a constant rule's cut-off lies beyond the last applicant, so that few new ones will pass it.
_CLEAR_OF_EVERYONE = 1.0


def solve(
    problem: LearningProblem, model: LinearModel, start: Floats, refits: Callable[[], HeldOutMargins] | None = None
) -> SolverResult:
    """`refits` gives the optimism of a learner that also learnt the model's columns."""
    solver = MinimaxSolver(problem, model, start, refits)
    if not problem.constraints:
        return solver.result(solver.unconstrained)
    best = solver.constrain()
    if not best.status.feasible and problem.selection_rate is None:
        best = _move_cut_off(solver, best)
    result = solver.result(best)
    # At a selection rate no rule is near-constant, so a proof is never bought that way, and is kept.
    has_proof = problem.selection_rate is not None and best.status.feasible and best.status.provable
    if _may_chase_noise(problem) and not has_proof:
        best, result = _give_up_margins(solver, best, result)
    if problem.selection_rate is None and best.gain < 0:
        return _constant(problem, best, result)
    return result


def _may_chase_noise(problem: LearningProblem) -> bool:
    """The largest of many gaps is mostly noise, which only a near-constant rule removes. With two groups, or a worst
    case that was asked for, a poor model is the true price of the limit."""
    constraints = problem.constraints
    exact = any(each.target == "these_rows" or isinstance(each.measure, WorstCaseMeasure) for each in constraints)
    return not exact and sum(each.measure.membership.covered.sum() for each in constraints) > 2


def _give_up_margins(solver: MinimaxSolver, best: Candidate, result: SolverResult) -> tuple[Candidate, SolverResult]:
    """Ask for less, step by step, while that buys a clearly better model."""
    for target in ("these_rows", "within_noise"):
        # A safety margin that proves nothing is given up sooner than a proof is, or than the limit itself.
        is_kept = best.status.feasible and (best.status.provable or target == "within_noise")
        share = _LEAST_GAIN_KEPT if is_kept else 1.0
        if not _is_poor_beside(best, solver.unconstrained, share):
            break
        solver.relax(target)
        relaxed = solver.constrain()
        if relaxed.status.feasible and _is_poor_beside(best, relaxed, share):
            within_limit = target == "these_rows"
            best, result = relaxed, replace(solver.result(relaxed), feasible=within_limit)
    return best, result


def _is_poor_beside(candidate: Candidate, other: Candidate, share: float) -> bool:
    return candidate.gain < min(share * other.gain, other.gain - _NOTICEABLE_COST)


def _move_cut_off(solver: MinimaxSolver, stuck: Candidate) -> Candidate:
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
            if (candidate := solver.candidate_at(theta, stuck.row_gradients)).status.feasible:
                found.append(candidate)
                break
    return max(found, key=lambda candidate: candidate.gain, default=stuck)


def _constant(problem: LearningProblem, candidate: Candidate, result: SolverResult) -> SolverResult:
    """Nothing that is less accurate than the better constant rule is worth delivering. The cut-off moves past every
    applicant, and the ranking stays: the risks and the table of cut-offs rest on it."""
    known = np.concatenate([candidate.margins.train, problem.judged(candidate.margins)])
    known = known[can_pass(known)] if can_pass(known).any() else np.zeros(1)
    cut = known.min() - _CLEAR_OF_EVERYONE if problem.blindly_approves else known.max() + _CLEAR_OF_EVERYONE

    def held_out() -> HeldOutMargins:
        held = result.leave_one_out.margins()
        return replace(held, seen=held.seen - cut, unseen=held.unseen - cut)

    unmoved = LeaveOneOut(train=lambda: np.zeros(len(problem.train)), margins=held_out)
    theta = np.append(result.theta[:-1], result.theta[-1] - cut)
    return replace(result, theta=theta, leave_one_out=unmoved, feasible=True)
