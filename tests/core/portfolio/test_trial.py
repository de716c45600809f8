"""A trial's estimates and intervals, against textbook estimators and by simulation."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.linear_model import LogisticRegression

from fairshift.evidence.times import DAYS_IN_MONTH
from fairshift.portfolio.alarms import BadLoanTest, standing
from fairshift.portfolio.ledger import Ledger, last_day
from fairshift.portfolio.trial import confidence_sequence, look_at_trial, plan_trial
from fairshift.report.portfolio import Segment

HORIZON, AGES = 12, stats.beta(2, 2, scale=12)
MODEL = SimpleNamespace(
    risk=SimpleNamespace(horizon=HORIZON),
    document=SimpleNamespace(timing=AGES.cdf(np.arange(1, 13)).tolist()),
    provenance=SimpleNamespace(spec={}),
)


def world(rows, seed, noise=1.0, old_noise=0.0):
    """Each applicant's chance of going bad, and whom the two policies approve."""
    rng = np.random.default_rng(seed)
    merit, seen = rng.normal(size=rows), rng.normal(size=(2, rows))
    return 1 / (1 + np.exp(1.5 + 1.5 * merit)), merit + noise * seen[0] > 0, merit + old_noise * seen[1] > 0


def trial(rows, seed, months=6, speed=1.0, odds=1.0, **noises):
    """With a chance that is raised half way. Gives the ledger at maturity, and what would have become of everyone."""
    (risks, model, old), rng = world(rows, seed, **noises), np.random.default_rng([seed, 1])
    days = np.sort(rng.integers(0, int(months * DAYS_IN_MONTH), rows)).astype(float)
    bad = rng.random(rows) < odds * risks / (1 + (odds - 1) * risks)
    chances = np.where(old, 1, model * np.where(np.arange(rows) < rows / 2, 0.2, 0.4))
    approved, yes = rng.random(rows) < chances, np.ones(rows, bool)
    paid = np.where(rng.random(rows) < 0.3, rng.uniform(1, 20, rows), np.nan)
    ends = days + np.floor(DAYS_IN_MONTH * np.where(bad, AGES.rvs(rows, random_state=rng) / speed, paid))
    as_of = last_day(months + 30)
    flags = {"in_shadow": yes, "in_trial": yes, "drawable": ~old, "referred": ~yes, "undecided": ~yes}
    flags |= dict.fromkeys(["approved", "finally_approved", "is_loan"], approved)
    ledger = Ledger(
        **flags,
        models=[MODEL],
        model=np.zeros(rows, int),
        days=days,
        model_approves=model,
        by_lot=approved & ~old,
        chances=chances,
        risks=risks,
        losses=np.full(rows, np.nan),
        is_bad=bad & approved,
        ends=np.where(approved, ends, np.nan),
        known=np.where(approved, as_of, np.nan),
        as_of=as_of,
    )
    return ledger, bad


def truths(**noises):
    risks, model, old = world(1_000_000, 99, **noises)
    return risks[model].mean(), risks[old].mean()


def look(rows, day=np.inf):
    return look_at_trial(rows, day, 0.01, 0.95)


def test_at_the_horizon_it_agrees_with_inverse_probability_and_doubly_robust_estimators():
    rows, bad = trial(40_000, 0)
    own, found = rows.model_approves, look(rows)
    weights, is_swap_in = np.divide(rows.approved, rows.chances, where=own, out=np.zeros(len(rows))), rows.chances < 1
    horvitz_thompson = (weights * bad)[own].mean()

    def doubly_robust(expected):
        return (expected + weights * (bad - expected))[own].mean()

    means = [np.average(bad, weights=weights * (is_swap_in == kind)) for kind in (False, True)]
    assert found.bad_rate.estimate == pytest.approx(doubly_robust(np.where(is_swap_in, means[1], means[0])), abs=1e-12)
    inputs = np.column_stack([np.log(rows.risks / (1 - rows.risks)), is_swap_in])
    fitted = LogisticRegression().fit(inputs[rows.approved], bad[rows.approved]).predict_proba(inputs)[:, 1]
    assert found.bad_rate.estimate == pytest.approx(doubly_robust(fitted), abs=0.002)
    assert found.bad_rate.estimate == pytest.approx(horvitz_thompson, abs=0.006)
    assert found.incumbent_bad_rate.estimate == pytest.approx(bad[rows.incumbent_approves].mean())
    # Allowing for every look costs about half as much again as one look's interval.
    error = np.std((fitted + weights * (bad - fitted))[own]) / np.sqrt(own.sum())
    assert 1.4 < (found.bad_rate.high - found.bad_rate.low) / (2 * 1.96 * error) < 1.9


@pytest.mark.parametrize(("hits", "size"), [(0, 400), (3, 50), (120, 1_000)])
def test_a_confidence_sequence_ends_where_the_mixtures_likelihood_ratio_is_twenty(hits, size):
    rate = confidence_sequence(hits / size, size, 0.95, 1)
    prior = stats.beta(30 / (1 - rate), 30 / rate)
    mixed = integrate.quad(lambda p: stats.binom.pmf(hits, size, p) * prior.pdf(p), 0, min(2 * rate, 1), points=[rate])[
        0
    ]
    assert mixed / stats.binom.pmf(hits, size, rate) == pytest.approx(20, rel=1e-3)


@pytest.mark.parametrize("speed", [1.0, 1.3, 3.0])
def test_the_intervals_hold_at_every_look_and_close_in(speed):
    (own, old), missed = truths(), 0
    for seed in range(12):
        rows, _ = trial(8_000, seed, speed=speed)
        looks = [look(rows, last_day(month)) for month in range(0, 19, 2)]
        pairs = [pair for each in looks for pair in ((each.bad_rate, own), (each.difference, own - old))]
        missed += not all(rate.low <= truth <= rate.high for rate, truth in pairs)
        assert {each.status for each in looks} <= {"running", "worse"}
        assert looks[-1].status == "worse"
        assert looks[-1].bad_rate.high - looks[-1].bad_rate.low < (looks[3].bad_rate.high - looks[3].bad_rate.low) / 2
    assert missed <= 1


@pytest.mark.parametrize(("noises", "status"), [((0.0, 1.0), "better"), ((0.1, 0.1), "no_worse")])
def test_a_good_model_is_told_so(noises, status):
    assert look(trial(30_000, 0, noise=noises[0], old_noise=noises[1])[0]).status == status


def test_extracts_that_leave_out_running_loans_widen_the_interval_and_keep_it_right():
    (rows, _), (own, _), day = trial(60_000, 1), truths(), last_day(9)
    whole = replace(
        rows, as_of=day, known=np.minimum(rows.known, day), ends=np.where(rows.ends <= day, rows.ends, np.nan)
    )
    is_left_out = np.arange(len(rows)) % 2 == 0
    early = np.where(rows.ends <= last_day(6), rows.ends, np.nan)
    half = replace(
        whole,
        known=np.where(is_left_out, np.minimum(rows.known, last_day(6)), whole.known),
        ends=np.where(is_left_out, early, whole.ends),
    )
    only_ended = replace(whole, known=np.where(np.isnan(whole.ends), np.nan, day))
    rates = [look(each).bad_rate for each in (whole, half, only_ended)]
    assert all(rate.low <= own <= rate.high for rate in rates)
    assert rates[0].high - rates[0].low < min(rate.high - rate.low for rate in rates[1:])
    assert [rate.estimate for rate in rates[:2]] == pytest.approx([own, own], rel=0.1)


def test_whoever_had_no_chance_is_bounded_and_a_persons_approval_is_no_draw():
    rows, bad = trial(20_000, 2)
    undrawn = rows.model_approves & ~rows.approved
    overridden = replace(rows, is_loan=rows.is_loan | undrawn & ~bad, finally_approved=rows.is_loan | undrawn & ~bad)
    assert look(overridden) == look(rows)
    rate = look(replace(rows, chances=np.where(undrawn, 0, rows.chances))).bad_rate
    assert rate.high - rate.low > undrawn.sum() / rows.model_approves.sum()


def test_a_plan_gives_the_width_that_it_promises():
    risks, model, old = world(200_000, 5)
    kinds = {"agreed": model & old, "swap_ins": model & ~old}
    segments = [
        Segment(name=name, share=own.mean(), bad_rate=risks[own].mean(), expected_loss=10)
        for name, own in kinds.items()
    ]
    about = {"in_shadow": True, "applicants_per_month": 1_000, "horizon": HORIZON, "confidence": 0.95}
    plan = plan_trial(segments, width=0.03, chance=0.8 / 3, among="swap_ins", **about)  # as good as 0.2 and then 0.4
    found = look(trial(plan.applicants, 3)[0])
    assert found.bad_rate.high - found.bad_rate.low == pytest.approx(0.03, rel=0.06)
    assert (plan.months, plan.expected_loss) == (-(-plan.applicants // 1_000), pytest.approx(10 * plan.loans, rel=0.01))


@pytest.mark.parametrize(("odds", "caution", "sounds"), [(1, 1, False), (2, 1, True), (1, 2, False), (2, 2, True)])
def test_twice_the_odds_in_later_vintages_sounds_the_alarm_even_under_cautious_risks(odds, caution, sounds):
    usual, changed = (trial(60_000, 4, months=18, odds=each)[0] for each in (1, odds))
    is_later = usual.days > last_day(11)
    outcomes = {name: np.where(is_later, getattr(changed, name), getattr(usual, name)) for name in ("is_bad", "ends")}
    loans = replace(usual, **outcomes).take(usual.incumbent_approves)
    test = BadLoanTest(loans=loans, expected=caution * loans.risks, training_bad_loans=2_000, has_end_dates=True)
    assert not any(map(test, range(12)))
    assert ["1971" in each.since for each in standing("bad_loans", test, range(18))] == ([True] if sounds else [])
