"""Reasons that an applicant can act on."""

from datetime import date
from functools import cache

import pytest
from scipy.special import logit

from fairshift import train
from tests.core.export import lender
from tests.core.support import FEW, LOANS, model_of, refusal

DEBT = ["debt_ratio", "loan_amount"]
# The second is also a column's name, and must not be summed with that column.
CODES = {"Too much debt": DEBT, "income": ["late_payments"]}
ROWS = LOANS.test.head(200)


@cache
def scored(learner):
    model = model_of({"learner": learner, "reason_codes": CODES}, FEW)
    return model, model.score(ROWS, explain=True)


@pytest.mark.parametrize("learner", ["logistic", "boosted_trees", "mlp", "scorecard"])
def test_adverse_reasons_are_the_negative_sums_by_code_the_weightiest_first(learner):
    answers = scored(learner)[1]
    for row, score, explanation in zip(ROWS.to_dicts(), answers.scores, answers.reasons, strict=True):
        moves = {each.column: each.contribution for each in explanation.contributions}
        assert explanation.baseline + sum(moves.values()) == pytest.approx(logit(score), abs=1e-9)
        assert all(each.value == row[each.column] for each in explanation.contributions)
        expected = {(None, name): move for name, move in moves.items() if name not in [*DEBT, "late_payments"]}
        for code, columns in CODES.items():
            expected[code, *sorted(columns)] = sum(moves[name] for name in columns)
        adverse = explanation.adverse_reasons
        found = {(each.code, *sorted(each.columns)): each.contribution for each in adverse}
        assert found == pytest.approx({key: move for key, move in expected.items() if move < -1e-9})
        assert list(found.values()) == sorted(found.values())
        for each in adverse:
            assert (moves[each.column], each.value) == (min(moves[name] for name in each.columns), row[each.column])


def test_a_scorecards_reasons_are_the_points_below_the_average_applicants():
    model, answers = scored("scorecard")
    table = model.points_table()
    averages = {each.name: sum(bin_.points * bin_.share for bin_ in each.bins) for each in table.columns}
    for points, explanation in zip(answers.points, answers.reasons, strict=True):
        own = {each.column: round(averages[each.column]) - each.points_lost for each in explanation.contributions}
        assert table.base + sum(own.values()) == points
        assert all(own[each.name] in [bin_.points for bin_ in each.bins] for each in table.columns)
        lost = [each.points_lost for each in explanation.adverse_reasons]
        assert lost == sorted(lost, reverse=True)
        assert min(lost, default=1) > 0
    assert scored("logistic")[1].reasons[0].contributions[0].points_lost is None


def test_values_are_the_applicants_own_however_the_rows_are_sent():
    model, rows = lender.model("scorecard"), lender.new_rows(1_000)
    reasons = model.score(rows, explain=True).reasons
    assert model.score_records(rows.to_dicts(), explain=True).reasons == reasons
    odd = {"opened": date(1900, 3, 1), "income": 1e300, "age": -999, "ltv": "exempt", "months_since_arrears": -9}
    odd |= {"housing": "OWNS", "region": "moon", "purpose": None, "guarantor": "true"}
    (explanation,) = model.score_records([rows.row(0, named=True) | odd], explain=True).reasons
    values = {each.column: each.value for each in explanation.contributions}
    assert [values[name] for name in odd] == ["1900-03-01", 1e300, None, "Exempt", -9, "owns", "moon", None, 1]


@pytest.mark.parametrize("codes", [{"A": ["nothing"]}, {"A": ["age"], "B": ["age"]}, {"A": ["sex"]}, {"A": []}])
def test_a_code_needs_inputs_of_its_own(codes):
    assert refusal(train, FEW.spec | {"reason_codes": codes}, FEW.train).field.startswith("reason_codes")
