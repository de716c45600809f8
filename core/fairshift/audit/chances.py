"""What known chances of approval add to an audit: the bad rate among all whom a policy approves."""

from dataclasses import replace

import numpy as np

from fairshift.audit.outcomes import fair_outcomes
from fairshift.evaluation.performance import ModelMargins, by_lottery
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.roles import AUDITED
from fairshift.features.encoder import Encoder
from fairshift.numerics.arrays import Bools
from fairshift.reject_inference.lottery import LEAST_LOTTERY_ROWS, LotteryWeights, refuse_chosen_approvals
from fairshift.reject_inference.outcomes import infer_from
from fairshift.report import Audit, AuditedBadRate, Caution
from fairshift.spec import ReviewOptions
from fairshift.wording import say

# Fewer loans would give a bad rate to no better than ten points.
_LEAST_LOANS = 50


def with_bad_rate(
    audit: Audit, rows: Evidence, approved: Bools, encoder: Encoder | None, options: ReviewOptions
) -> Audit:
    """`approved` are the policy's decisions. Those of a model from elsewhere come with no `encoder`, and no inputs."""
    if (column := options.approval_chance) is None:
        return audit
    if rows.approval_chances is not None:
        refuse_chosen_approvals(rows, encoder, "approval_chance", column)
    if encoder is None:
        rows = replace(rows, rows=rows.rows.with_category(approved.astype(int), 2))
    counted, _ = fair_outcomes(rows, audit.horizon, AUDITED)
    if rows.ages is not None and rows.durations is not None and audit.horizon is not None:
        # Those who applied too lately for an outcome go, with or without a loan, so the rest are still all applicants.
        counted, approved = counted.take(is_old := rows.ages >= audit.horizon), approved[is_old]
    rate = _bad_rate(counted, approved, audit.horizon, options.confidence)
    if rate is None:
        warnings = [Caution.of("no_bad_rate", column=column, least=_LEAST_LOANS, horizon=audit.horizon)]
        return audit.model_copy(update={"warnings": audit.warnings + warnings})
    who = "policy" if encoder is None else "model"
    summary = say("lottery.bad_rate", rate=rate, who=who, confidence=options.confidence, most_odds=None)
    warnings = []
    if rate.basis == "assumed" and np.any(rows.by_lot):
        warnings.append(Caution.of("few_random_approvals", least=LEAST_LOTTERY_ROWS))
    changes = {"bad_rate": rate.model_copy(update={"summary": summary}), "warnings": audit.warnings + warnings}
    return audit.model_copy(update=changes)


def _bad_rate(rows: Evidence, approved: Bools, horizon: int | None, confidence: float) -> AuditedBadRate | None:
    places = np.flatnonzero(rows.known)
    if len(places) < _LEAST_LOANS or not np.ptp(rows.labels[places]):
        return None
    outcomes, sides = infer_from(rows.take(places), rows, places), np.where(approved, 1.0, -1.0)
    lot, margins = LotteryWeights.of(outcomes, approved), ModelMargins(population=sides, train=sides[places])
    analysis = by_lottery(outcomes, lot, approved, confidence)
    if (figure := analysis.bad_rate(margins)) is None:
        return None
    bounded = analysis.bounded_share(margins) or 0.0
    return AuditedBadRate(
        estimate=figure.estimate,
        low=figure.bounds[0],
        high=figure.bounds[1],
        basis="random_approvals" if (lot.estimated & approved).any() else "assumed" if bounded else "observed",
        bounded_share=bounded,
        rows=len(rows),
        lottery_loans=np.count_nonzero(outcomes.by_lot & approved),
        horizon=horizon,
        summary="",
    )
