import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairshift import Model, RFLearn1, audit_model, train
from tests.core.book.books import changed
from tests.core.policy.lending import FATES, MEETS, PLAIN, ROWS, RULES, TRUTH, fitted, job, loaded, whole
from tests.core.support import LEARNERS, LOANS, approved, codes, gap, quick, refusal

STOPPED = TRUTH.select(pl.any_horizontal(MEETS)).to_series().to_numpy()


def rule(**where):
    return {"rules": [{"name": "Mine", "where": where}]}


@pytest.mark.parametrize("learner", [*LEARNERS, "scorecard"])
@pytest.mark.parametrize("objective", ["risk", "profit"])
def test_rules_and_score_keep_the_limit_and_the_rate_together(learner, objective):
    model = whole(learner) if objective == "profit" else fitted(PLAIN | {"rules": RULES, "learner": learner})
    decisions = approved(model, TRUTH)
    assert not decisions[STOPPED].any()
    assert (model.verdict.status, decisions.mean()) == ("met", pytest.approx(0.45, abs=0.02))
    assert gap(decisions, TRUTH["sex"]) <= 0.055  # with the error of counting on these rows


@pytest.mark.parametrize(
    "options",
    [{}, {"criterion": "equalized_odds", "tolerance": 0.1}, {"criterion": "impact_ratio"}, {"max_bad_rate": 0.2}],
)
@pytest.mark.parametrize("population", [LOANS.population, None], ids=["two files", "loans alone"])
def test_every_form_of_job_takes_rules_and_money(options, population):
    more = rule(late_payments={"min": 3}) | {"gain": {"columns": ["income"], "times": 0.1}, "loss": 5_000}
    trained = train(LOANS.spec | more | options | {"objective": "profit"}, LOANS.train, population, LOANS.test)
    decisions = approved(trained.model, LOANS.test)
    assert decisions.mean() > 0.05
    assert not decisions[(LOANS.test["late_payments"] >= 3).to_numpy()].any()
    assert trained.report.test.selection_rate == pytest.approx(decisions.mean())


def test_the_report_counts_whom_each_rule_stops_and_the_gap_without_it():
    report, model = job("risk").report, job("risk").model
    met = ROWS.select(**dict(zip("ab", MEETS, strict=True))).to_numpy()
    passes = np.array([each.margin > 0 for each in model.score(ROWS, explain=True).reasons])
    for effect, own, other in zip(report.rules, met.T, met.T[::-1], strict=True):
        assert (effect.rows, effect.share, effect.inferred) == (own.sum(), pytest.approx(own.mean()), False)
        by_sex = {each.group["sex"]: each.share for each in effect.groups}
        assert by_sex == pytest.approx({sex: own[ROWS["sex"] == sex].mean() for sex in by_sex})
        assert effect.disparity_without == pytest.approx(gap(passes & ~other, ROWS["sex"]))
        assert effect.disparity_alone == pytest.approx(gap(~own, ROWS["sex"]))
    assert max(each.approval_rate for each in report.cut_offs) == pytest.approx(1 - met.any(1).mean())
    assert audit_model(model, ROWS).rules == report.rules


def test_a_rule_that_makes_the_limit_impossible_is_named_in_the_verdict():
    spec = PLAIN | rule(employment="part-time") | {"selection_rate": 0.65}
    model = fitted(spec)
    for verdict in model.verdict, audit_model(model, TRUTH.drop("status", "ended_on")).verdict:
        assert (verdict.status, "The rule 'Mine' breaks the limit" in verdict.summary) == ("not_met", True)


def test_approving_all_whom_the_rules_leave_is_no_way_out_where_that_is_unfair():
    model = fitted(PLAIN | rule(employment="part-time") | {"selection_rate": None, "cost_ratio": 0.05})
    decisions = approved(model, TRUTH)
    assert (model.verdict.status, gap(decisions, TRUTH["sex"]) < 0.055) == ("met", True)


def test_the_ruled_out_score_0_and_are_told_the_rule_first():
    rows = TRUTH.head(400)
    scored, expected = whole().score(rows, explain=True), rows.select(**dict(zip("ab", MEETS, strict=True))).rows()
    assert scored.rules == [[each["name"] for each, own in zip(RULES, met, strict=True) if own] for met in expected]
    for names, score, explanation in zip(scored.rules, scored.scores, scored.reasons, strict=True):
        assert [(each.kind, each.code) for each in explanation.adverse_reasons[: len(names)]] == [
            ("rule", n) for n in names
        ]
        assert score == 0 or not names
        assert score > 0.5 or explanation.adverse_reasons


CELLS = {
    "bankrupt": ["yes", "no", " YES", "Yes.", "maybe", None, "", "NA"],
    "housing": ["rents", "owns", "RENTS", None, "boat"],
    "debt_ratio": [0.5, 0.49999999, 0, 1, 1e30, None, "0.5", float("nan")],
    "gain": [-50, 0, 1, 3_000, 1e13, "2500"],
    "loan_amount": [0, 500, 20_000.5],
}


@quick
@given(
    st.lists(st.fixed_dictionaries({name: st.sampled_from(own) for name, own in CELLS.items()}), min_size=2, max_size=5)
)
def test_a_record_is_decided_alike_alone_among_others_and_in_a_table(changes):
    model = Model.from_bytes(whole().to_bytes())
    records = [row | own for row, own in zip(TRUTH.head(5).to_dicts(), changes, strict=False)]
    table = {each.name: [record[each.name] for record in records] for each in model.inputs}
    table |= {
        name: [np.nan if cell is None else float(cell) for cell in table[name]]
        for name in ("debt_ratio", "gain", "loan_amount")
    }
    alone = [model.score_records([record]) for record in records]
    for together in model.score_records(records), model.score(table):
        assert together.scores == [each.scores[0] for each in alone]
        assert together.rules == [each.rules[0] for each in alone]


@pytest.mark.parametrize(
    ("where", "meets"),
    [
        ({"late_payments": [2, 4]}, pl.col("late_payments").is_in([2, 4])),
        ({"late_payments": "2"}, pl.col("late_payments") == 2),
        ({"income": {"min": 20_000, "max": 30_000}}, pl.col("income").is_between(20_000, 30_000, "left")),
        ({"Region ": ["NORTH"]}, pl.col("region") == "north"),
        ({"arrears": {"max": 3}}, pl.col("arrears").is_between(0, 2)),
        ({"arrears": [-9, None]}, pl.col("arrears").fill_null(-9) == -9),
        ({"flag": True}, pl.col("flag") == 1),
        ({"branch": "rare"}, pl.col("branch") == "rare"),
        ({"age": {"max": 21}}, pl.col("age") < 21),
    ],
)
def test_a_condition_means_what_it_says(where, meets):
    place = pl.int_range(pl.len())
    rows = ROWS.with_columns(
        arrears=pl.when(place % 9 > 1).then(place % 12).when(place % 9 == 1).then(-9),
        flag=(place % 11 == 0).cast(pl.Int64),
        branch=pl.when(place == 7).then(pl.lit("rare")).otherwise(pl.lit("usual")),
    )
    spec = PLAIN | rule(**where) | {"special_values": {"arrears": [-9]}, "infer_rules": False}
    met = loaded(
        spec | {"monitor": ["age"], "bands": {"age": [62]}, "ignore": ["gain"]}, rows
    ).population.rows.ruled_out
    assert met.any()
    assert met.tolist() == rows.select(meets.fill_null(False)).to_series().to_list()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (rule(bankrupcy="yes"), "'bankrupcy'"),
        (rule(sex="female"), "protected or monitored"),
        (rule(age={"max": 25}) | {"monitor": ["age"], "bands": {"age": [62]}, "ignore": ["gain"]}, "minimum age"),
        (rule(status="Charged off"), "'status'"),
        (rule(income={"min": 0}), "stop every applicant"),
        (rule(income={"min": 30_000}), "`selection_rate` asks"),
        (rule(income={"min": 5, "max": 5}), "holds no number"),
        (rule(housing={"min": 1}), "List its values"),
        (rule(income="plenty"), "'plenty'"),
        (rule(income={"from": 1}), "rule 1 on 'income'"),
        (rule(income=1, Income=2), "'income'"),
        ({"rules": RULES[:1] * 2}, "Two rules"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused_by_name(options, said):
    error = refusal(loaded, PLAIN | options)
    assert (error.field, said in error.message) == ("rules", True), error.message


def test_a_value_that_no_row_has_is_named_and_still_stops_new_applicants():
    model = fitted(PLAIN | rule(housing=["boat"]))
    assert "No applicant has 'boat'" in next(
        each.message for each in model.document.warnings if each.code == "rule_unmet"
    )
    assert model.score(
        TRUTH.head(2).with_columns(housing=pl.Series(["Boat", "tent"]), bankrupt=pl.lit("no"))
    ).rules == [["Mine"], []]
    assert "rule_unmet" not in codes(job("risk").report)


def test_scoring_needs_the_column_of_a_rule_that_is_no_input():
    model = fitted(PLAIN | {"rules": RULES[:1], "ignore": ["age", "gain", "bankrupt"]})
    assert ("bankrupt" in model.encoder.names, model.inputs[-1].name) == (False, "bankrupt")
    for rows in TRUTH.head(2).drop("bankrupt"), TRUTH.head(1).drop("bankrupt").to_dicts():
        assert refusal(model.score, rows).field == "bankrupt"
    rows = TRUTH.head(3).with_columns(bankrupt=pl.Series(["no", "yse", None]))
    for scored in model.score(rows), model.score(rows.to_dicts()):
        assert [(each.row, each.code) for each in scored.row_warnings] == [
            (2, "unknown_to_rule"),
            (3, "unknown_to_rule"),
        ]
    assert codes(model.score(rows[1].to_dicts())) == ["unknown_to_rule"]


def test_a_rules_column_may_have_special_values_and_a_protected_name_without_being_an_input():
    rows = ROWS.with_columns(arrears=pl.int_range(pl.len()) % 30 - 9, citizenship=pl.int_range(pl.len()) % 2)
    spec = PLAIN | rule(arrears={"max": -7}, citizenship=1) | {"ignore": ["gain", "arrears", "citizenship"]}
    assert "allow_inputs" in refusal(loaded, spec, rows).message
    data = loaded(spec | {"special_values": {"arrears": [-9]}, "allow_inputs": ["citizenship"]}, rows)
    assert not {"arrears", "citizenship"} & set(data.encoder.names)
    assert data.population.rows.rules_met[:, 0].tolist() == (rows["arrears"] == -8).to_list()


def test_a_rule_that_no_loan_meets_keeps_the_loans_from_showing_fairness():
    census = [[{"where": {"sex": "female"}, "share": 0.45}, {"where": {"sex": "male"}, "share": 0.55}]]
    spec = {"label": "ever_bad", "positive_label": False, "protected": ["sex"], "features": ["income", "debt_ratio"]}
    spec, loans = spec | {"population_shares": census, "tolerance": 0.1}, FATES.filter(pl.col("decision") == "approved")
    assert [fitted(spec | more, loans).verdict.status for more in ({}, {"rules": RULES[:1]})] == [
        "conditional",
        "inconclusive",
    ]


def test_a_rule_that_stops_a_few_gives_none_of_them_away():
    model = fitted(PLAIN | rule(housing="boat"))
    rows = TRUTH.head(500).drop("status", "ended_on")
    effect = audit_model(model, changed(3, "housing", "boat", rows)).rules[0]
    assert (effect.rows, effect.groups, effect.disparity_without, effect.disparity_alone) == (1, [], None, None)


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_an_estimator_takes_rules():
    fit = RFLearn1(**rule(late_payments={"min": 2})).fit(
        LOANS.train.drop("repaid"), LOANS.train["repaid"], sensitive_features="sex", X_population=LOANS.population
    )
    assert set(fit.predict(LOANS.test.filter(pl.col("late_payments") >= 2))) == {"no"}
