"""Keeping the estimated bad rate of the approved under `max_bad_rate`.

A policy for profit pays a fine for each bad loan beyond the ceiling's share, and one for risk approves fewer. Either is
tightened until the report's own estimate is just under the ceiling.
"""

from dataclasses import replace

import numpy as np

from fairshift.errors import InputError
from fairshift.solver.profit import choose_hurdle
from fairshift.training.plan import Plan
from fairshift.training.predictions import SolvedPlan

# With fewer approvals a policy is near constant, and its fairness hollow.
_LEAST_RATE = 0.06
# A fine of this many mean stakes leaves the money no say, and the policy ranks by risk.
_MOST_FINE = 100.0
# Each try is a fit. The search ends within this share of the ceiling, which is less than the estimate's own error.
_MOST_TRIES, _PRECISION = 6, 0.02


def under_ceiling(plan: Plan) -> Plan:
    """Raises InputError if no policy that keeps the rest of the spec is under the ceiling."""
    if (ceiling := plan.data.spec.max_bad_rate) is None:
        return plan
    problem, evaluator, asked = plan.problem, plan.evaluator(), plan.problem.selection_rate

    def tried(own: Plan) -> tuple[float, float]:
        """By how much its bad rate passes the ceiling, and its approval rate."""
        solved = SolvedPlan.solve(own)
        figure = evaluator.analysis(solved.model_margins).bad_rate(solved.model_margins)
        return (figure.estimate if figure else 0.0) - ceiling, solved.best_known.selection_rate

    over, first_rate = tried(plan)
    if over <= 0:
        return plan

    def tightened(step: float, rate: float | None = asked) -> Plan:
        """From the plan as it is, at 0, to the strictest, at 1."""
        if problem.hurdle is None:
            rate = asked or first_rate + step * (_LEAST_RATE - first_rate)
            return replace(plan, problem=replace(problem, selection_rate=rate))
        at_rate, fine = replace(problem, selection_rate=rate), step / (1 - step + 1 / _MOST_FINE)
        return replace(plan, problem=replace(at_rate, hurdle=choose_hurdle(at_rate, fine, ceiling)))

    best = tightened(1.0, asked or _LEAST_RATE)
    if (under := over if problem.hurdle is None and asked else tried(best)[0]) > 0:
        lowest = np.ceil((ceiling + under) * 1_000) / 1_000
        raise InputError(
            "invalid_spec.ceiling_out_of_reach", field="max_bad_rate", lowest=lowest, rate=asked, least=_LEAST_RATE
        )
    # Regula falsi, kept off the ends so that a bent curve cannot stall it.
    low, high = 0.0, 1.0
    for _ in range(_MOST_TRIES):
        step = low + (high - low) * float(np.clip((over + _PRECISION * ceiling / 2) / (over - under), 0.15, 0.85))
        excess, rate = tried(own := tightened(step))
        if excess > 0:
            low, over = step, excess
            continue
        high, under, best = step, excess, own if rate >= min(_LEAST_RATE, asked or 1) else best
        if -excess <= _PRECISION * ceiling:
            break
    return best
