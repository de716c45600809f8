"""Which columns a job takes as inputs when the spec names none."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fairshift import RFLearn2, search, train
from fairshift.evidence.labels import find_label_values
from fairshift.spec import Spec
from fairshift.training.plan import load_tables
from tests.core.support import refusal

RNG, ROWS = np.random.default_rng(0), 4_000
FEMALE, MERIT, LUCK = RNG.random(ROWS) < 0.45, RNG.normal(size=ROWS), RNG.random(ROWS)
GOOD = RNG.random(ROWS) < expit(1.5 + MERIT)
AMOUNT, SCORE = RNG.lognormal(6, 1, ROWS).round(2), np.rint(650 + 50 * MERIT + RNG.normal(0, 20, ROWS))
APPROVED = SCORE >= 640
BOOK = pl.DataFrame({"sex": np.where(FEMALE, "female", "male"), "merit": MERIT, "repaid": GOOD * 1})
EVERYONE = BOOK.with_columns(pl.when(pl.Series(APPROVED)).then("repaid"))
SPEC = {"label": "repaid", "protected": ["sex"], "tolerance": 0.5}
TITLED = BOOK.with_columns(title=np.where(FEMALE, "Ms", "Mr"), race=np.resize(["White", "Black", "Asian"], ROWS))


def beside(table, values):
    return table.with_columns(pl.Series("x", values, nan_to_null=True))


def loaded(table, population=None, **options):
    spec = Spec.parse(SPEC | options).resolve(has_population=population is not None, has_test=False)
    return load_tables(spec, table, population, None)


def reasons(data):
    return {each.column: each.code for each in data.cautions if each.column in data.left_out}


@pytest.mark.parametrize(
    "values",
    [
        ~GOOD * 250.0,
        np.where(~GOOD & (LUCK < 0.1), AMOUNT, 0),
        np.where(~GOOD & (LUCK < 0.3), AMOUNT, np.nan),
        np.where(~GOOD & (LUCK < 0.3), np.nan, AMOUNT),
        np.where(GOOD & (LUCK < 0.6), AMOUNT, np.nan),
        np.where(~GOOD & (LUCK < 0.2), "settled", "none"),
        np.where(~GOOD & (LUCK < 0.5), "legal", RNG.choice(["none", "letter", "call"], ROWS)),
        np.where(~GOOD & (LUCK < 0.5), -AMOUNT, AMOUNT),
        np.where(LUCK < 0.01, GOOD, ~GOOD),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_left_out(values):
    assert reasons(loaded(beside(BOOK, values))) == {"x": "label_leak_left_out"}


@pytest.mark.parametrize("rows", [300, 1_000, ROWS])
@pytest.mark.parametrize("strength", [2, 4, 6])
def test_an_honest_strong_predictor_stays_as_a_number_a_count_and_a_grade(rows, strength):
    table = BOOK.with_columns(
        repaid=expit(1 + strength * MERIT) > LUCK,
        late=np.clip(np.rint(-2 * MERIT), 0, None),
        grade=np.array([*"ABCDEFG"])[np.clip(np.rint(3 - 1.5 * MERIT), 0, 6).astype(int)],
    )
    assert loaded(table.head(rows)).left_out == []


def test_a_dozen_loans_that_a_column_happens_to_sort_show_no_leak():
    assert loaded(BOOK.with_columns(repaid=pl.col("merit") > 0).head(12)).left_out == []


def test_a_risky_segment_is_no_leak_where_the_good_loans_were_thinned():
    table = beside(BOOK, np.where(GOOD, LUCK < 0.001, LUCK < 0.3)).with_columns(w=np.where(GOOD, 50, 1))
    assert (loaded(table, weight="w").left_out, loaded(table.drop("w")).left_out) == ([], ["x"])


DECISIONS = [
    np.where(APPROVED, "A", "D"),
    np.where(LUCK < 0.02, ~APPROVED, APPROVED),
    np.where(APPROVED, AMOUNT, np.nan),
    np.where(APPROVED, AMOUNT, 0),
    np.where(APPROVED, np.where(LUCK < 0.5, "fixed", "variable"), "no offer"),
    np.char.add(np.where(APPROVED, "approved by ", "declined by "), np.where(LUCK < 0.5, "rule", "hand")),
]


@pytest.mark.parametrize("values", DECISIONS)
def test_a_copy_of_the_old_decision_is_left_out(values):
    table = beside(EVERYONE, values)
    assert reasons(loaded(table, unlabelled="unselected")) == {"x": "old_decision_input_left_out"}
    assert loaded(table.drop_nulls("repaid"), table.drop("repaid")).left_out == ["x"]


@pytest.mark.parametrize(
    "values",
    [
        SCORE,
        np.array([*"FEDCBA"])[np.searchsorted([580, 610, 640, 670, 700], SCORE, side="right")],
        np.where(~APPROVED & (LUCK < 0.3), np.nan, SCORE),
    ],
)
def test_the_score_behind_a_hard_cut_off_stays(values):
    table = beside(EVERYONE, values)
    assert loaded(table, unlabelled="unselected").left_out == []
    assert loaded(table.drop_nulls("repaid"), table.drop("repaid")).left_out == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("offeredRate", np.where(APPROVED & (LUCK < 0.6), AMOUNT, np.nan)),
        ("decision", np.where(APPROVED | (LUCK < 0.05), "A", "D")),
        ("decline_code", np.where(APPROVED, 0, 1 + (LUCK < 0.5))),
    ],
)
def test_a_column_that_binds_one_way_is_left_out_if_its_name_tells_of_the_decision(name, values):
    table = beside(EVERYONE, values).rename({"x": name})
    assert reasons(loaded(table, unlabelled="unselected")) == {name: "old_decision_input_left_out"}


FLAGGED = AMOUNT > 800


@pytest.mark.parametrize(
    ("values", "approved"),
    [
        (FLAGGED * np.resize([1, 2, 3], ROWS), ~FLAGGED | (LUCK < 0.07)),
        (FLAGGED * np.resize([1, 2, 3], ROWS), np.where(LUCK < 0.01, FLAGGED, ~FLAGGED)),
        (np.where(FLAGGED, "yes", "no"), ~FLAGGED | (LUCK < 0.03)),
        (np.where(FLAGGED, "yes", "no"), ~FLAGGED & (LUCK > 0.02)),
        (np.where(FLAGGED, "yes", "no"), ~FLAGGED & APPROVED),
        (np.where(FLAGGED, AMOUNT, np.nan), FLAGGED | APPROVED),
    ],
)
def test_a_knock_out_or_a_fast_track_stays(values, approved):
    table = beside(BOOK, values).with_columns(pl.when(pl.Series(approved)).then("repaid"))
    assert loaded(table, unlabelled="unselected").left_out == []
    assert loaded(table.drop_nulls("repaid"), table.drop("repaid")).left_out == []


@pytest.mark.parametrize(("sharers", "left_out"), [(4, {"x": "identifier_column"}), (5, {})])
def test_a_column_whose_values_would_all_be_pooled_is_left_out_and_names_none(sharers, left_out):
    data = loaded(beside(BOOK.head(600), [f"firm{row // sharers}" for row in range(600)]))
    assert (reasons(data), "firm" in str(data.cautions)) == (left_out, False)


@pytest.mark.parametrize(
    "name",
    [
        "bad90",
        "bad12m",
        "no_of_defaults",
        "Bad30Flag",
        "late90",
        "npl90",
        "NPLFlag",
        "loss12m",
        "chgoff",
        "dflt",
        "90dpd",
        "ever60",
        "non_prime_default",
        "low_doc_default",
        "no_fraud_but_late",
    ],
)
def test_a_label_named_for_the_bad_event_needs_its_favourable_value(name):
    assert refusal(find_label_values, pl.Series(name, [0, 1]), None).field == "positive_label"


@pytest.mark.parametrize("name", ["repaid12m", "not_default", "nondefault", "never90dpd", "is_low_risk", "NoBad12m"])
def test_a_label_named_for_the_good_event_has_1_as_favourable(name):
    assert find_label_values(pl.Series(name, [0, 1]), None).favourable == [1]


def test_a_column_that_no_applicant_has_yet_is_left_out():
    population = beside(BOOK.drop("repaid"), np.full(ROWS, np.nan)).with_columns(merit=RNG.normal(size=ROWS))
    assert reasons(loaded(beside(BOOK, AMOUNT), population)) == {"x": "old_decision_input_left_out"}


def test_a_characteristic_and_a_copy_are_left_out_and_age_stays_with_its_warning():
    table = TITLED.with_columns(age=RNG.integers(18, 80, ROWS), desk=np.where(LUCK < 0.5, 1, 2), region=LUCK < 0.5)
    population = table.drop("repaid", "title", "race", "desk")
    report = train(SPEC | {"monitor": ["region"]}, table.head(1_000), population).report
    assert (report.data.features, report.data.left_out) == (["age", "merit"], ["desk", "race", "title"])
    said = {each.column: each.message for each in report.warnings}
    assert said["title"] == "Column 'title' all but copies the protected 'sex', so it was left out."
    assert "the monitored 'region'" in said["desk"]
    assert "records race" in said["race"]
    assert "records age" in said["age"]


@pytest.mark.parametrize(
    ("options", "inputs"),
    [
        ({"allow_inputs": ["Race"]}, ["merit", "race"]),
        ({"features": ["race", "title"]}, ["race", "title"]),
        ({"algorithm": "paper:lr"}, ["merit", "race", "title"]),
    ],
)
def test_a_column_that_is_named_is_used_with_a_warning(options, inputs):
    data = loaded(TITLED, **options)
    assert data.encoder.names == inputs
    assert any(each.message.startswith("Column 'race' is an input") for each in data.cautions)


def test_an_estimators_x_counts_as_named():
    table = TITLED.head(500)
    with pytest.warns(match="is an input of the model"):
        model = RFLearn2(tolerance=0.5, ignore=["title"]).fit(table, table["repaid"], sensitive_features="sex").model_
    assert [column.name for column in model.inputs] == ["merit", "race"]


@pytest.mark.parametrize(
    "options",
    [
        {"allow_inputs": ["rase"]},
        {"allow_inputs": ["sex"]},
        {"allow_inputs": ["repaid"]},
        {"allow_inputs": ["race"], "ignore": ["race"]},
        {"allow_inputs": ["race"], "monitor": ["race"]},
        {"allow_inputs": ["race"], "features": ["merit"]},
    ],
)
def test_allow_inputs_that_cannot_be_followed_is_refused(options):
    assert refusal(loaded, TITLED, **options).field == "allow_inputs"


@pytest.mark.parametrize(
    "option",
    [{"monotone": {"x": "decreasing"}}, {"special_values": {"x": [-9]}}, {"reason_codes": {"Collections": ["x"]}}],
)
def test_an_option_about_a_column_that_would_be_left_out_is_refused(option):
    table = beside(BOOK, ~GOOD * AMOUNT)
    error = refusal(loaded, table, **option)
    assert (error.field, "allow_inputs" in error.message) == (*option, True)
    assert loaded(table, allow_inputs=["x"], **option).left_out == []


def test_the_holdouts_fit_has_the_same_inputs_although_its_rows_alone_would_not():
    early = np.arange(ROWS) < ROWS / 2
    table = beside(BOOK, np.where(early, ~GOOD, LUCK < 0.5)).with_columns(y=np.where(early, LUCK < 0.01, ~GOOD))
    data = loaded(table.with_columns(y=pl.col("y") & ~pl.Series(GOOD) & (pl.Series(LUCK) < 0.5)))
    assert (data.left_out, loaded(data.frame.filter(early)).left_out) == (["y"], ["x"])
    assert data.without(~early, ~early).encoder.names == ["merit", "x"]


def test_a_search_leaves_out_the_same_columns_and_may_drop_an_allowed_one():
    tried = {"learners": ["logistic"], "limits": [0.5], "drop_features": ["race"]}
    found = search(SPEC | {"allow_inputs": ["race"], "monotone": {"race": "free"}, "search": tried}, TITLED.head(1_000))
    assert all(each.model.document.monotone == ["merit"] for each in found.trained.values())
    inputs = [each.report.data.features for each in found.trained.values()]
    assert inputs == [["merit", "race"], ["merit", "race"], ["merit"]]
    assert all("protected_proxy" not in each.warning_codes for each in found.candidates)
