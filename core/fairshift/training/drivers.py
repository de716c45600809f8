"""What drives a model: each input's effect beside the plain model's, its part in the gaps between groups, and what
holding its direction costs."""

from dataclasses import replace

import numpy as np

from fairshift.evaluation.gap_sources import split_gaps, widest_pairs
from fairshift.numerics.arrays import Floats
from fairshift.policy.trees import TreeEnsemble
from fairshift.reject_inference.outcomes import InferredOutcomes
from fairshift.report import Caution, Effect, GapSources
from fairshift.reporting.cautions import about_holding
from fairshift.training.holdout import STEP_FACTOR
from fairshift.training.predictions import SolvedPlan

# A point of accuracy or of bad rate: less is within the noise between two fits.
_NOTICEABLE = 0.01
# A direction can only cost something where it binds, which leaves its column less than this share of its plain effect.
_MUTED = 0.2
# Each column that is tried takes a fit.
_MOST_TRIED = 3
# A column mends the loss if it wins back this share of it.
_MENDS = 1 / 3


def gap_sources_of(solved: SolvedPlan, plain: SolvedPlan) -> list[GapSources]:
    """On the population rows if their groups are known, and else on the weighted training rows."""
    data = solved.plan.data
    decided = (
        plain.best_known if data.applicants.has_groups else replace(plain.train, weights=solved.plan.train_weights)
    )
    pairs = list(widest_pairs(data.groups, decided, data.spec.min_group_share))
    costly = isinstance(solved.solution.predictor, TreeEnsemble)
    return split_gaps(
        pairs, data.encoder, decided.evidence.rows, [solved.contributions, plain.contributions], costly=costly
    )


def holding_cost(
    solved: SolvedPlan, plain: SolvedPlan, outcomes: InferredOutcomes, effects: list[Effect]
) -> list[Caution]:
    """A warning if the directions that the product chose are costly. `plain` is the unconstrained baseline."""
    plan, spec, encoder = solved.plan, solved.plan.data.spec, solved.plan.data.encoder
    held = [each for each in effects if each.held and each.name not in spec.directions]
    binds = any(abs(each.effect or 0) <= _MUTED * abs(each.plain_effect or 0) for each in held)
    chances, is_feasible = outcomes.chances(), solved.solution.result.feasible
    own = _expected_loss(solved, chances)
    if (
        not (spec.constrain and binds)
        or spec.objective == "profit"
        or (is_feasible and own - _expected_loss(plain, chances) < _NOTICEABLE)
    ):
        return []

    def freeing(names: list[str]) -> SolvedPlan:
        is_free = np.repeat(np.isin(encoder.names, names), [column.width for column in encoder.columns])
        problem = replace(
            plan.problem, monotone=plan.problem.monotone * ~is_free, may_refit=False, step_factor=STEP_FACTOR
        )
        return SolvedPlan.solve(replace(plan, problem=problem))

    free = freeing([each.name for each in held])
    lost = own - _expected_loss(free, chances)
    if not free.solution.result.feasible or (is_feasible and lost < _NOTICEABLE):
        return []
    sizes = dict(zip(encoder.names, plan.matched_pairs.effects(free.solution.predictor), strict=True))
    signs = dict(zip(encoder.names, (trend.direction for trend in plan.data.trends), strict=True))
    against = {each.name: -sizes[each.name] * signs[each.name] for each in held}
    regained = {}
    for name in sorted(against, key=lambda name: -against[name])[:_MOST_TRIED]:
        if against[name] > 0 and (alone := freeing([name])).solution.result.feasible:
            regained[name] = own - _expected_loss(alone, chances)
    best = max(regained, key=lambda name: regained[name], default=None)
    if best is None or (is_feasible and regained[best] < _MENDS * lost):
        return [about_holding(lost if is_feasible else None, None, 0.0, spec)]
    return [about_holding(max(lost, regained[best]) if is_feasible else None, best, regained[best], spec)]


def _expected_loss(solved: SolvedPlan, chances: Floats) -> float:
    """The bad rate at a selection rate, and else the cost of the wrong decisions. It rests on each applicant's
    cross-fitted chance of a good outcome, so that a freer model gains nothing by fitting its own rows' outcomes."""
    spec, approved, weights = solved.plan.data.spec, solved.best_known.decisions, solved.best_known.row_weights
    if spec.selection_rate is not None and approved.any():
        return float(np.average(1 - chances, weights=weights * approved))
    costs = np.where(approved, (1 - chances) * spec.cost_ratio, chances) * 2 / (1 + spec.cost_ratio)
    return float(np.average(costs, weights=weights))
