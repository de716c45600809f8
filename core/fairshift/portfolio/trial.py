"""A trial's estimates, their intervals, and how many loans a wanted width needs.

Applicants fall into strata by who approves them. A stratum's size is known, and its bad rate is that of its loans, each
weighted by one over its chance of approval. A policy's bad rate is the mean over its strata. That is the doubly robust
estimator whose outcome model is the stratum's mean.

People look every month, so each stratum has a confidence sequence, which holds at all looks together. The strata's are
joined as Newcombe joins Wilson's intervals. Until its loans have reached the horizon, a stratum's share gone bad is
developed by the model's timing, as in the chain ladder, and the interval allows for that timing being well off.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln, expit, logit

from fairshift.errors import InputError
from fairshift.numerics.arrays import Bools, Floats, effective_size
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.portfolio.ledger import Ledger, Progress
from fairshift.report.portfolio import Rate, Segment, TrialLook, TrialPlan, TrialStatus

# A confidence sequence is narrowest near one size, here about 250 bad loans. It is within a tenth of its best from 40
# bad loans to 20,000.
_MIXTURE_PRECISION = 30.0
# The odds of the bad loans still to come may be off by these factors: for all loans together, as when a book ages
# otherwise than the training loans did; and for one stratum, since riskier loans go bad sooner.
_COMMON_TIMING_ERROR, _OWN_TIMING_ERROR = 1.5, 1.35
# The loans' pace against their risks starts from 1, with the weight of this many bad loans.
_PRIOR_BAD_LOANS = 5
# At its narrowest, such a sequence reaches the square root of this times −log(1 − confidence) standard errors.
_SQUARED_ERRORS = 3.1
# In log-odds: as good as a rate of 0 or 1. Further out, the beta functions lose their difference to rounding.
_FURTHEST = 15.0
# Stands in where a model has no risks.
_UNKNOWN_RISK = 0.5
_MOST_APPLICANTS = 1e10


@dataclass(frozen=True, kw_only=True)
class Stratum:
    """The shares are weighted means over its loans."""

    size: float
    """The applicants who would take a loan."""
    loans: float
    """Kish's effective number."""
    risk: float
    bad: float = 0.0
    unsettled: float = 1.0
    seen: float = 0.0
    passed: float = 1.0

    @property
    def estimate(self) -> float:
        """What is still to come is expected at the loans' own rate so far, with the model's risk as a prior that is
        worth one bad loan."""
        if not self.seen:  # nothing says how far they have come
            return self.bad + self.unsettled * self.risk
        rate = (self.bad * self.loans + 1) / (self.seen * self.loans + 1 / self.risk)
        return self.bad + min((1 - self.seen) * rate, self.unsettled)

    def limit(self, side: int, timing_error: float, confidence: float) -> tuple[float, float]:
        """The rate at its highest (side 1) or lowest (−1) for this error of timing, and how much further chance may
        take it."""

        def by_chance(share: float) -> float:
            return confidence_sequence(share, self.loans, confidence, side)

        def developed(share: float, come: float) -> float:
            return share * (1 + timing_error * _OWN_TIMING_ERROR**side * (1 - come) / come) if come else float(side > 0)

        come, at_worst = self.seen if side > 0 else self.passed, self.bad + self.unsettled
        centre = min(developed(self.bad, come), at_worst)
        return centre, abs(min(developed(by_chance(self.bad), come), by_chance(at_worst)) - centre)


@lru_cache(maxsize=256)  # each figure of a look asks for the same few
def confidence_sequence(share: float, size: float, confidence: float, side: int) -> float:
    """One end of the beta-binomial mixture's (Howard, Ramdas, McAuliffe and Sekhon, 2021). The rates between its ends
    are those against which the evidence has not reached 1 / (1 − confidence)."""
    share = min(share, 1.0)
    hits, misses = share * size, (1 - share) * size

    def evidence(log_odds: float) -> float:
        p, q = expit(log_odds), expit(-log_odds)
        a, b = _MIXTURE_PRECISION / q, _MIXTURE_PRECISION / p
        mixed = betaln(a + hits, b + misses) - betaln(a, b)
        return float(mixed - hits * np.log(p) - misses * np.log(q) + np.log1p(-confidence))

    start, end = float(np.clip(logit(share), -_FURTHEST, _FURTHEST)), side * _FURTHEST
    return float(expit(brentq(evidence, start, end))) if evidence(end) > 0 > evidence(start) else float(side > 0)


def policy_rate(
    strata: Sequence[Stratum],
    approves: Sequence[bool],
    confidence: float,
    less: Sequence[bool] | None = None,
    timing_errors: tuple[float, ...] = (1.0,),
) -> Rate | None:
    """The bad rate of a policy that approves these strata; with `less`, less that of another."""
    sizes, rates = np.array([[each.size, each.estimate] for each in strata]).T
    coefficients, influences = np.zeros(len(strata)), np.zeros(len(strata))
    for sign, policy in (1, approves), (-1, less):
        if policy is not None:
            if (total := sizes @ policy) < LEAST_ROWS:
                return None
            coefficients += sign * sizes * policy / total
            influences += sign * np.multiply(policy, rates - sizes * rates @ policy / total) / total
    # The strata's sizes are a sample too.
    of_sizes = np.sqrt(-_SQUARED_ERRORS * np.log1p(-confidence) * sizes @ influences**2)

    def limit(side: int, timing_error: float) -> float:
        centres, errors = np.array(
            [
                each.limit(side if coefficient > 0 else -side, timing_error, confidence) if coefficient else (0, 0)
                for each, coefficient in zip(strata, coefficients, strict=True)
            ]
        ).T
        return float(coefficients @ centres + side * np.hypot(np.linalg.norm(coefficients * errors), of_sizes))

    estimate = float(coefficients @ rates)
    return Rate(
        estimate=estimate,
        low=max(min(estimate, *(limit(-1, each) for each in timing_errors)), 0 if less is None else -1),
        high=min(max(estimate, *(limit(1, each) for each in timing_errors)), 1),
    )


def look_at_trial(rows: Ledger, day: float, margin: float, confidence: float) -> TrialLook:
    """`rows` are the applicants who came while one model's lot was drawn."""
    rows = rows.take(rows.days <= day)
    # A person's approval is no draw, so such a loan says nothing of the others.
    is_loan = rows.is_loan & rows.approved
    progress = rows.take(is_loan).progress(day)

    def stratum(members: Bools) -> Stratum:
        return _stratum(rows, members, is_loan, progress)

    model, old, in_lot = rows.model_approves, rows.incumbent_approves, (rows.chances > 0) & (rows.chances < 1)
    in_lot |= rows.by_lot
    has_chance, compared = rows.chances > 0, bool(len(rows)) and bool(rows.in_shadow.all())
    agreed = model & has_chance & ~in_lot
    strata = list(map(stratum, (agreed, model & in_lot, model & ~has_chance, old & ~model)))
    by_model, by_old = [True, True, True, False], [True, False, False, True]
    rate_of = partial(policy_rate, confidence=confidence, timing_errors=_timing_errors(strata[0]))
    difference = rate_of(strata, by_model, less=by_old) if compared else None
    drawn_bad = progress.is_bad & rows.by_lot[is_loan]
    has_money = len(rows) > 0 and not np.isnan(rows.losses[rows.by_lot] * rows.risks[rows.by_lot]).any()
    has_money = has_money and rows.models[rows.model[0]].provenance.spec.get("loss") is not None
    return TrialLook(
        loans=rows.by_lot.sum(),
        bad_loans=drawn_bad.sum(),
        expected_loss=(rows.risks * rows.losses)[rows.by_lot].sum() if has_money else None,
        loss=rows.losses[is_loan][drawn_bad].sum() if has_money else None,
        bad_rate=rate_of(strata, by_model),
        incumbent_bad_rate=rate_of(strata, by_old) if compared else None,
        difference=difference,
        lot_bad_rate=rate_of([stratum(in_lot)], [True]),
        status=_status(difference, margin),
    )


def _timing_errors(usual: Stratum) -> tuple[float, float]:
    """The least and the most that the odds of the bad loans still to come may be, as multiples of the model's.

    Loans that go bad more often than their risks say may only be going bad sooner, and the reverse.
    """
    pace = (usual.bad * usual.loans + _PRIOR_BAD_LOANS) / (usual.risk * usual.seen * usual.loans + _PRIOR_BAD_LOANS)
    if_sooner = max(1 / pace - usual.seen, 0) / (1 - usual.seen) if 0 < usual.seen < 1 else 1.0
    return min(1 / _COMMON_TIMING_ERROR, if_sooner), max(_COMMON_TIMING_ERROR, 1 / pace)


def _stratum(rows: Ledger, members: Bools, is_loan: Bools, progress: Progress) -> Stratum:
    risks = rows.risks[members]
    risk = max(float(risks.mean()), expit(-_FURTHEST)) if np.isfinite(risks).any() else _UNKNOWN_RISK
    if not (own := members[is_loan]).any():
        return Stratum(size=float(members.sum()), loans=0, risk=risk)
    weights = 1 / rows.chances[members & is_loan]

    def mean(values: Floats | Bools) -> float:
        return float(np.average(values[own], weights=weights))

    take_up, unsettled = weights.sum() / (1 / rows.chances[members & rows.approved]).sum(), mean(progress.unsettled)
    # Without a timing, nothing says how far an open loan has come: any of them may yet go bad, or none.
    is_timed = rows.is_timed[members].all()
    return Stratum(
        size=float(members.sum() * take_up),
        loans=effective_size(weights),
        risk=risk,
        bad=mean(progress.is_bad),
        unsettled=unsettled,
        seen=1.0 if not unsettled else mean(progress.seen) if is_timed else 0.0,
        passed=mean(progress.passed) if unsettled else 1.0,
    )


def _status(difference: Rate | None, margin: float) -> TrialStatus:
    if difference is None:
        return "running"
    if difference.high <= margin:
        return "better" if difference.high < 0 else "no_worse"
    return "worse" if difference.low > margin else "running"


def plan_trial(
    segments: Sequence[Segment],
    *,
    width: float,
    chance: float,
    among: Literal["swap_ins", "declined"],
    in_shadow: bool,
    applicants_per_month: float,
    horizon: int | None,
    confidence: float,
) -> TrialPlan:
    """The fewest applicants with whom the interval has this width, once their loans have reached the horizon."""
    lot = [each for each in segments if each.name in ("swap_ins", among)]
    measured = [each for each in segments if each.name in ("agreed", "swap_ins")] if in_shadow else lot
    if not any(each in lot for each in measured):
        raise InputError("no_plan.empty_lot")

    def excess(log_applicants: float) -> float:
        strata = []
        for each in measured:
            size, rate = math.exp(log_applicants) * each.share, each.bad_rate
            stratum = Stratum(size=size, loans=size, risk=rate, bad=rate, unsettled=0, seen=1)
            strata.append(replace(stratum, loans=size * chance) if each in lot else stratum)
        found = policy_rate(strata, [True] * len(strata), confidence)
        return (1 if found is None else found.high - found.low) - width

    if excess(math.log(_MOST_APPLICANTS)) > 0:
        raise InputError("no_plan.too_narrow", field="width")
    applicants = math.ceil(math.exp(brentq(excess, 0, math.log(_MOST_APPLICANTS))))
    months, losses = math.ceil(applicants / applicants_per_month), [each.expected_loss for each in lot]
    loans = applicants * chance * np.array([each.share for each in lot])
    return TrialPlan(
        width=width,
        chance=chance,
        among=among,
        figure="bad_rate" if in_shadow else "lot_bad_rate",
        loans=math.ceil(loans.sum()),
        applicants=applicants,
        applicants_per_month=applicants_per_month,
        months=months,
        months_to_answer=horizon and months + horizon,
        expected_loss=None if None in losses else loans @ np.array(losses, float),
    )
