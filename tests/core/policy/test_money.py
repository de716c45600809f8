from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from fairshift import search, train
from fairshift.policy.hurdle import Hurdle
from tests.core.book.books import changed
from tests.core.policy.lending import FATES, MONEY, PLAIN, PROFIT, ROWS, SPEC, TRUTH, WHOLE, fitted, job, loaded, whole
from tests.core.support import LOANS, approved, codes, quick, refusal

IS_LOAN = (ROWS["decision"] == "approved").to_numpy()


def profit(model):
    return (TRUTH["profit"] * approved(model, TRUTH)).mean()


@quick
@given(st.floats(0.001, 0.999), st.floats(-500, 5_000), st.floats(10, 9_000), st.floats(0, 800))
def test_an_applicant_passes_exactly_where_the_expected_profit_passes_the_hurdle(bad, gain, loss, hurdle):
    own = Hurdle(on_gain=hurdle, on_loss=hurdle)
    assert own.cut_offs(np.array([[gain, loss]])).tolist() == [own.cut_off(gain, loss)]
    assert (logit(1 - bad) > own.cut_off(gain, loss)) == ((1 - bad) * gain - bad * loss > hurdle)


@pytest.mark.parametrize("learner", ["logistic", "scorecard", "boosted_trees", "mlp"])
def test_deciding_by_profit_earns_more_than_by_risk(learner):
    assert profit(whole(learner)) > 1.15 * profit(job("risk").model)


def test_the_risks_stay_those_of_the_horizon_whatever_the_money():
    rows = TRUTH.filter(pl.col("decision") == "approved")
    risks = whole().predict_risk(rows)
    assert risks.mean() == pytest.approx(rows["bad"].mean(), abs=0.025)
    assert risks.tolist() == whole().predict_risk(rows.with_columns(gain=1)).tolist()


def test_open_loans_are_projected_over_their_whole_lives():
    for spec in SPEC | MONEY, {name: value for name, value in (SPEC | MONEY).items() if name != "ended"}:
        loans = loaded(spec | {"ignore": ["ended_on"] if "ended" not in spec else []}).train.lifelong
        error = 1 - loans.labels.mean() - FATES["ever_bad"].to_numpy()[IS_LOAN].mean()
        assert abs(error) < min(2 * loans.label_errors.mean(), 0.03)


@pytest.mark.parametrize("objective", ["risk", "profit"])
def test_the_ranges_of_money_cover_the_truth(objective):
    money, own = job(objective).report.money, profit(job(objective).model)
    old = (TRUTH["profit"] * (TRUTH["decision"] == "approved")).mean()
    free = profit(fitted(WHOLE | {"objective": objective, "constrain": False}))
    figures = (
        (money.profit, own),
        (money.incumbent_profit, old),
        (money.over_incumbent, own - old),
        (money.cost_of_fairness, free - own),
    )
    assert [figure.low <= true <= figure.high for figure, true in figures] == [True] * 4
    assert "gain and loss that were given" in money.assumption


def test_the_cut_offs_and_the_swap_set_agree_with_it():
    report = job("profit").report
    delivered, swaps = next(each for each in report.cut_offs if each.delivered), report.swap_set
    assert (delivered.profit, *delivered.profit_range) == tuple(report.money.profit.model_dump().values())
    assert swaps.kept.profit + swaps.swapped_out.profit == pytest.approx(report.money.incumbent_profit.estimate)
    assert swaps.kept.profit + swaps.swapped_in.profit == pytest.approx(delivered.profit)


def test_on_a_test_set_of_the_population_profit_is_a_plain_mean():
    spec = LOANS.spec | {
        "gain": 100,
        "loss": {"columns": ["debt_ratio", "income"], "times": 0.01},
        "test_is_population": True,
    }
    trained, rows = train(spec, LOANS.train, LOANS.population, LOANS.test), LOANS.test
    each = np.where(rows["repaid"] == "yes", 100, -0.01 * rows["debt_ratio"] * rows["income"]) * approved(
        trained.model, rows
    )
    money = trained.report.money
    assert (money.basis, money.profit.estimate) == ("test", pytest.approx(each.mean()))
    assert money.profit.high - money.profit.estimate == pytest.approx(1.96 * each.std() / len(each) ** 0.5, rel=0.01)
    assert "money_columns_left_out" in codes(trained.report)


def test_money_is_the_first_reason_where_the_risk_alone_would_have_passed():
    rows = TRUTH.filter(pl.col("bankrupt") == "no", pl.col("debt_ratio") < 0.5).head(500)
    rows = rows.with_columns(pl.col("gain") - 1_500)
    scored, hurdle, kinds = whole().score(rows, explain=True), whole().policy.hurdle, set()
    for gain, score, each in zip(rows["gain"], scored.scores, scored.reasons, strict=True):
        of_score = each.baseline + sum(reason.contribution for reason in each.contributions)
        assert of_score + each.money == pytest.approx(each.margin)
        if gain <= hurdle.on_gain or (score <= 0.5 and of_score > 0):
            assert (each.adverse_reasons[0].kind, each.adverse_reasons[0].value, score <= 0.5) == ("money", gain, True)
            kinds.add(each.adverse_reasons[0].code)
    assert len(kinds) == 2


def test_with_the_same_money_for_all_every_refusal_has_a_reason():
    scored = fitted(PLAIN | {"gain": 100, "loss": 317, "objective": "profit", "selection_rate": None}).score(
        TRUTH.head(3_000), explain=True
    )
    assert all(score > 0.5 or each.adverse_reasons for score, each in zip(scored.scores, scored.reasons, strict=True))


def test_a_test_set_that_does_worse_than_the_ceiling_is_warned_of():
    worse = LOANS.test.with_columns(
        repaid=pl.when(pl.int_range(pl.len()) % 5 > 0).then("repaid").otherwise(pl.lit("no"))
    )
    spec = LOANS.spec | {"test_is_population": True}
    found = [
        "ceiling_exceeded"
        in codes(train(spec | {"max_bad_rate": ceiling}, LOANS.train, LOANS.population, worse).report)
        for ceiling in (0.25, 0.6)
    ]
    assert found == [True, False]


def test_more_gain_never_hurts_and_a_policy_for_risk_needs_no_money():
    rows = TRUTH.head(300)
    assert np.all(
        np.diff([whole().score(rows.with_columns(pl.col("gain") + more)).scores for more in (0, 500)], axis=0) >= 0
    )
    assert "gain" not in [each.name for each in job("risk").model.inputs]


@pytest.mark.parametrize(("objective", "rate"), [("profit", 0.45), ("profit", None), ("risk", None)])
def test_a_ceiling_holds_and_is_not_far_undercut(objective, rate):
    spec = WHOLE | {"objective": objective, "selection_rate": rate}
    ceiling = 0.97 * train(spec, ROWS).report.bad_rate.estimate
    trained = train(spec | {"max_bad_rate": ceiling}, ROWS)
    assert (0.95 < trained.report.bad_rate.estimate / ceiling <= 1, trained.model.verdict.status) == (True, "met")


@pytest.mark.parametrize("objective", ["risk", "profit"])
def test_a_ceiling_out_of_reach_is_refused_with_the_lowest_that_holds(objective):
    error = refusal(fitted, WHOLE | {"objective": objective, "max_bad_rate": 0.05})
    lowest = float(error.message.split()[-1].rstrip("."))
    assert error.field == "max_bad_rate"
    assert train(WHOLE | {"objective": objective, "max_bad_rate": lowest}, ROWS).report.bad_rate.estimate <= lowest


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"gain": 100}, "loss"),
        ({"objective": "profit"}, "gain"),
        ({"gain": 100, "loss": -5}, "loss"),
        ({"gain": "housing", "loss": 5}, "gain"),
        ({"gain": "sex", "loss": 5}, "gain"),
        ({"gain": "margin", "loss": 5}, "gain"),
        ({"gain": {"column": "income"}, "loss": 5}, "gain"),
        ({"gain": -1, "loss": 5, "objective": "profit"}, "gain"),
        ({"gain": 1, "loss": 5, "objective": "profit", "cost_ratio": 2, "selection_rate": None}, "cost_ratio"),
    ],
)
def test_money_that_cannot_be_meant_is_refused(options, field):
    assert refusal(loaded, PLAIN | options).field == field


@pytest.mark.parametrize(("column", "value"), [("gain", None), ("loan_amount", None), ("loan_amount", -3.0)])
@pytest.mark.parametrize("row", [int(IS_LOAN.argmax()) + 1, int(IS_LOAN.argmin()) + 1])
def test_a_missing_amount_or_a_negative_loss_is_refused_by_row(column, value, row):
    rows = changed(row, column, value, ROWS)
    errors = (
        refusal(loaded, SPEC | PROFIT, rows),
        *(refusal(whole().score, each) for each in (rows, rows.head(row + 1).to_dicts())),
    )
    assert {(each.row, each.field) for each in errors} == {(row, column)}


def test_a_search_for_profit_recommends_by_it():
    tried = {"learners": ["logistic"], "limits": [0.05, 0.02], "drop_features": 0}
    found = search(WHOLE | {"search": tried}, ROWS.filter(pl.col("applied_on") > date(2022, 6, 1))).report
    assert all(each.profit_range[0] < each.profit < each.profit_range[1] for each in found.candidates)
    assert (
        found.recommended
        == max((each for each in found.candidates if each.keeps_limit), key=lambda each: each.profit).number
    )
