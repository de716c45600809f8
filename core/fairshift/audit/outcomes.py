"""What an audit can say of outcomes while loans are still running."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fairshift.evaluation.backtest import backtest
from fairshift.evaluation.recognition import recognise
from fairshift.evidence.book import expected_open_loans, has_many_open, outcomes_within, usual_horizon
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.model import Model
from fairshift.numerics.arrays import Floats
from fairshift.policy.policy import Decisions
from fairshift.report import Caution
from fairshift.report.book import Backtest
from fairshift.wording import say

# Loans were chosen by the model if it approves all of them, but for some overrides.
_LEAST_OWN_SHARE = 0.95
# It also approves all the loans of a stricter policy, but few of those are in the weaker half of its approvals.
_LEAST_WEAKER_SHARE = 0.4


def own_horizon(rows: Evidence) -> int | None:
    """The one that a running book takes where none is given."""
    if rows.ages is None or rows.durations is None or not rows.is_open.any():
        return None
    return usual_horizon(rows.ages[rows.is_loan], least_loans=1)


def fair_outcomes(rows: Evidence, horizon: int | None, table: str) -> tuple[Evidence, list[Caution]]:
    """The rows with only those outcomes that are not a selection by early ending: of every loan that has reached the
    horizon, or else of all loans if nearly all have ended."""
    loans, none = rows.take(rows.is_loan), replace(rows, labels=np.full(len(rows), np.nan))
    expected = expected_open_loans(loans)
    if expected or (rows.durations is None and has_many_open(loans)):
        return none, [Caution.of("open_loans.audited", expected=expected, open=loans.is_open.sum())]
    if rows.ages is None or loans.ages is None or rows.durations is None:
        unchecked = horizon is not None and rows.known.any()
        return rows, [Caution.of("horizon_unchecked", table=table, horizon=horizon)] if unchecked else []
    if horizon is None and not loans.is_open.any():
        return rows, []
    if horizon is None:
        return none, [Caution.of("young_loans", loans=len(loans), horizon=None)]
    mature = replace(rows, labels=np.where(rows.ages >= horizon, outcomes_within(rows, horizon), np.nan))
    young = np.count_nonzero(loans.ages < horizon)
    return mature, [Caution.of("young_loans", loans=young, horizon=horizon)] if young else []


def backtest_of(
    model: Model, rows: Evidence, decided: Decisions, groups: Groups, horizon: int | None
) -> Backtest | None:
    """None for a model without risks, or rows without loans. The risks say nothing beyond the model's own horizon."""
    if model.risk is None or decided.risks is None or expected_open_loans(rows.take(rows.is_loan)):
        return None
    document, used, own = model.document, rows.is_loan, model.risk.horizon
    if rows.by_lot is not None:  # the policy declined them, so they are not expected to do as its loans do
        used = used & ~rows.by_lot
    horizon = min(filter(None, (horizon, own)), default=None)
    come, is_timed = np.ones(len(rows)), horizon == own and not has_many_open(rows.take(used))
    if rows.ages is not None and (rows.is_open.any() or rows.durations is not None):
        if horizon is not None:
            if rows.durations is None:  # an older loan may have gone bad after the horizon
                used = used & (rows.ages <= horizon)
            rows = replace(rows, labels=outcomes_within(rows, horizon))
        if document.timing:
            months, is_timed = np.fmin(np.asarray(rows.ages), horizon or np.inf), True
            come = np.interp(months, np.arange(len(document.timing) + 1), [0, *document.timing])
    if not used.any():
        return None
    loans, risks, margins = rows.take(used), decided.risks[used], decided.risk_margins[used]
    # An old policy that knew more chose loans that do better than their risks, which are those of all applicants. For a
    # model that did not keep by how much, no loans can be shown to do better.
    look_alikes = risks * (model.risk.basis == "training_only")
    if document.look_alike_risk is not None:
        look_alikes = document.look_alike_risk.risks(margins, loans.rows)
    by_model = decided.approved[used].mean() >= _LEAST_OWN_SHARE and not _are_its_best(model, decided.scores[used])
    expectation: Literal["risks", "approved_look_alikes", "whole_life"] = "risks"
    expected, least = risks, np.minimum(risks, look_alikes)
    if not by_model and _resemble_old_loans(model, loans):
        if document.look_alike_risk is not None:
            expectation, expected, least = "approved_look_alikes", look_alikes, look_alikes
    elif not by_model and rows.is_loan.all():  # everyone got a loan, so nobody was chosen
        least = risks
    found = backtest(
        loans,
        groups,
        risks,
        expected * come[used],
        least * come[used],
        expectation=expectation if is_timed else "whole_life",
        training_bad_loans=document.bad_loans,
        horizon=horizon,
    )
    return found.model_copy(update={"summary": say("backtest_summary", test=found)})


def _are_its_best(model: Model, scores: Floats) -> bool:
    if (usual := model.document.score_distribution) is None:
        return False
    edges, below = [0, *usual.edges, 1], np.cumsum([0, *usual.shares])
    middle = np.interp((1 + np.interp(0.5, edges, below)) / 2, below, edges)
    return bool((scores < middle).mean() < _LEAST_WEAKER_SHARE)


def _resemble_old_loans(model: Model, loans: Evidence) -> bool:
    """They are more like the loans that the model was trained on than like all who applied."""
    sketch, strata = model.document.sketch, model.document.profile.strata(model.encoder)
    return sketch is not None and recognise(sketch, strata, loans.rows, None).resemblance == "sample_and_not_population"
