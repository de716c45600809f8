"""The search for alternatives, against figures that are worked out here without it."""

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import demographic_parity_difference
from sklearn.metrics import roc_auc_score

from fairshift import InputError, search
from fairshift.alternatives.candidates import split_spec
from fairshift.alternatives.options import SearchSpec
from fairshift.alternatives.steps import check
from fairshift.evidence.tables import Tables
from fairshift.synthetic import loan_applicants
from fairshift.tables import Table
from fairshift.training import job
from fairshift.training.holdout import Split
from fairshift.training.plan import load_tables

LOANS = loan_applicants(2_400)
ONE_FILE = LOANS.spec | {"unlabelled": "unselected"}
ONE = {"learners": ["logistic"], "limits": [0.1], "drop_features": 0}


def tables_of(train, population=None, test=None):
    return Tables(train=Table(frame=train, notes=[]), population=population, test=test)


def grid_of(spec, *tables):
    return check(*split_spec(SearchSpec.parse(spec)), tables_of(*tables))


def held_back(spec, train, population=None):
    grid = grid_of(spec, train, population)
    return Split.draw(load_tables(grid.spec, train, population, None), grid.hold_back)


def approvals(model, rows):
    return np.array(model.score(rows).scores) > 0.5


def test_on_a_test_set_every_figure_is_a_plain_count_and_the_drops_follow_the_gap():
    told, test = [], LOANS.test
    spec = LOANS.spec | {"test_is_population": True, "tolerance": 0.1, "search": ONE | {"drop_features": 2}}
    found = search(spec, LOANS.train, LOANS.population, test, progress=lambda _, fraction: told.append(fraction))

    assert (found.report.compared_on, found.report.compared_rows) == ("test", len(test))
    first, second = (each.name for each in found.trained[0].report.gap_sources[0].inputs[:2])
    assert first == "income"  # women earn less here, and income weighs most
    assert [each.dropped for each in found.candidates] == [[], [], [first], [second], [first, second]]
    good = (test["repaid"] == "yes").to_numpy()
    for each in found.candidates:
        model = found.trained[each.number].model
        approved = approvals(model, test)
        assert not {column.name for column in model.inputs} & set(each.dropped)
        assert each.bad_rate == pytest.approx(1 - good[approved].mean())
        assert each.auc == pytest.approx(roc_auc_score(good, model.score(test).scores), abs=1e-3)
        gap = demographic_parity_difference(good, approved, sensitive_features=test["sex"].to_numpy())
        assert each.disparity == pytest.approx(gap)
        assert each.verdict == model.verdict
        assert each.verdict.confidence == pytest.approx(1 - 0.05 / 5)
    assert told == sorted(told)
    assert 0 <= told[0] < 0.9 < told[-1] <= 1


def test_no_model_depends_on_the_held_back_rows_and_all_are_measured_on_them():
    spec, rows = ONE_FILE | {"search": ONE}, LOANS.applicants
    held = held_back(spec, rows).in_file
    found = search(spec, rows)
    scrambled = pl.when(pl.Series(held)).then(pl.col("debt_ratio").reverse()).otherwise("debt_ratio")
    other = search(spec, rows.with_columns(debt_ratio=scrambled))

    unseen = rows.filter(held)
    assert found.report.compared_rows == len(unseen) == pytest.approx(0.25 * len(rows), abs=1)
    *models, old = found.candidates
    for each in models:
        model = found.trained[each.number].model
        assert model.to_bytes() == other.trained[each.number].model.to_bytes()
        assert each.bad_rate != other.candidates[each.number].bad_rate
        assert each.selection_rate == pytest.approx(approvals(model, unseen).mean())
        truth = (LOANS.test["repaid"] == "no").to_numpy()[approvals(model, LOANS.test)].mean()
        assert each.bad_rate_range[0] < truth < each.bad_rate_range[1]
    made = unseen["repaid"].is_not_null().to_numpy()
    gap = demographic_parity_difference(made, made, sensitive_features=unseen["sex"].to_numpy())
    assert (old.kind, old.disparity) == ("incumbent", pytest.approx(gap))
    assert old.bad_rate == pytest.approx((unseen["repaid"] == "no").mean())


def test_someone_in_both_files_is_held_back_from_both():
    everyone = LOANS.applicants.drop("repaid")
    held = held_back(LOANS.spec, LOANS.train, everyone)
    assert (held.applicants[LOANS.applicants["repaid"].is_not_null().to_numpy()] == held.in_file).all()
    assert held.applicants.mean() == pytest.approx(0.25, abs=0.02)


def test_test_rows_that_were_trained_on_are_not_compared_on():
    found = search(LOANS.spec | {"test_is_population": True, "search": ONE}, LOANS.train, test=LOANS.train)
    assert (found.report.compared_on, found.report.recommended) == ("held_back", None)
    assert {"test_not_used", "population_unknown"} <= {each.code for each in found.report.warnings}


_RNG = np.random.default_rng(0)
_CHANCE = np.where(LOANS.applicants["sex"] == "female", 0.6, 0.1) + 0.3 * _RNG.random(len(LOANS.applicants))
_SHARES = [[{"where": {"housing": value}, "share": 0.5} for value in ("rents", "owns")]]
_REVIEW = {"protected": ["sex", "age"], "combine": "separately", "bands": {"age": [40]}, "reference": {"sex": "male"}}
_OF_INPUTS = {
    "monotone": {"Income": "increasing"},
    "special_values": {"INCOME": [0]},
    "reason_codes": {"Means": ["Income"], "Ties": ["Housing", "purpose"]},
    "categorical": ["Housing"],
}
KINDS = {
    "a review": (ONE_FILE | _REVIEW | {"monitor": ["region"], "criterion": "impact_ratio", "selection_rate": 0.5}, {}),
    "weights and outcomes": (ONE_FILE | {"weight": "w", "criterion": "equalized_odds"}, {"w": 1 + 2 * _CHANCE}),
    "inferred groups": (ONE_FILE | {"group_probabilities": {"sex": {"female": "p"}}}, {"p": _CHANCE}),
    "options of inputs": (ONE_FILE | _OF_INPUTS | {"learner": "scorecard", "points": {"pdo": 40}}, {}),
    "listed inputs": (ONE_FILE | {"features": ["Income", "housing", "debt_ratio"], "monotone": "auto"}, {}),
    "shares": (LOANS.spec | {"unlabelled": "drop", "population_shares": _SHARES}, {}),
    "strata": (LOANS.spec | {"unlabelled": "drop", "selection_features": ["housing"], "guarantee": "worst_case"}, {}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_job_can_be_searched_without_the_inputs_that_it_names(kind):
    spec, columns = KINDS[kind]
    tried = {"learners": ["logistic"], "limits": [0.5], "drop_features": [["income", "housing"]]}
    found = search(spec | {"search": tried}, LOANS.applicants.with_columns(**columns))
    assert [each.error for each in found.candidates] == [None] * len(found.candidates)
    assert all(each.bad_rate > 0 and each.disparity >= 0 for each in found.candidates)
    assert not {"income", "housing"} & {column.name for column in found.trained[2].model.inputs}


def test_an_alternative_that_fails_is_recorded_and_stops_no_other(monkeypatch):
    def train(spec, *tables, **options):
        if spec.tolerance == 0.2:
            raise InputError("no_rows.to_audit")
        return whole(spec, *tables, **options)

    whole = job.train
    monkeypatch.setattr(job, "train", train)
    report = search(ONE_FILE | {"search": ONE | {"limits": [0.2, 0.3]}}, LOANS.applicants).report
    assert [(each.status, each.error) for each in report.candidates[1:3]] == [
        ("failed", "There are no rows to audit."),
        ("succeeded", None),
    ]
    assert "search_incomplete" in [each.code for each in report.warnings]
    assert "2 of 3 models were fitted" in report.summary


def test_by_default_two_learners_are_tried_at_two_limits():
    grid = grid_of(ONE_FILE | {"criterion": "impact_ratio"}, LOANS.applicants)
    assert (grid.learners, grid.limits, grid.planned) == (["logistic", "boosted_trees"], [0.8, 0.9], 17)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"search": {"limits": [0.1, 0.1]}}, "`limits` has an entry twice"),
        ({"search": {"limits": [number / 100 for number in range(1, 20)]}}, "may fit 100"),
        ({"search": {"drop_features": ["sex"]}}, "'sex'"),
        ({"search": {"drop_features": ["income"]}, "features": ["income"]}, "no input"),
        ({"search": {"limits": [1.0]}, "criterion": "impact_ratio"}, "cannot be trained: `min_ratio`"),
        ({"search": {"learner": ["mlp"]}}, "search.learner"),
        ({"algorithm": "paper:lr"}, "paper's algorithms"),
        ({"constrain": False}, "Leave `constrain` out"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_any_fit(changes, words):
    with pytest.raises(InputError, match=words):
        grid_of(ONE_FILE | changes, LOANS.applicants)
