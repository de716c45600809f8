"""From a lender's file to its model and scores."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from fairshift import audit_model, train
from fairshift.features.aliases import find_aliases
from fairshift.tables import ReadOptions, read_table
from tests.core.support import FEW, codes, refusal
from tests.core.tables.forms import FORMS, cells, delimited
from tests.core.tables.packages import saved

SPEC = {"label": "repaid", "protected": ["sex"], "tolerance": 1}
EVERY_FORMAT = [
    *("semicolons", "spaces", "lined up", "gzip", "zip", "xlsx", "xls", "xlsx in zip", "parquet", "json", "json lines"),
    *("sas7bdat", "xpt", "dta", "dta of Stata 12", "sav", "zsav in gzip"),
]


def random_table(seed, rows=150):
    """A label, a group, and a random choice of the kinds of column, most with blanks."""
    rng = np.random.default_rng(seed)
    kinds = {
        "count": lambda: rng.integers(-3, 10 ** rng.integers(1, 4), rows).tolist(),
        "amount": lambda: (rng.lognormal(rng.uniform(-2, 10), 1, rows)).round(rng.choice([2, 4, 6])).tolist(),
        "day": lambda: [date(1965, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 25_000, rows)],
        "text": lambda: rng.choice(["NA", "Genève", "South, coast", "3+", "a b"], rows).tolist(),
        "code": lambda: rng.choice(["01234", "00501", "75001"], rows).tolist(),
        "worded": lambda: [str(rng.choice(["Exempt", "<5", f"{n}.25"], p=[0.4, 0.1, 0.5])) for n in range(rows)],
    }
    columns = {"sex": rng.choice(["f", "m"], rows), "repaid": rng.integers(0, 2, rows)}
    for index, kind in enumerate([*kinds, *rng.choice(list(kinds), 2)]):
        blank = rng.random(rows) < rng.choice([0, 0.05, 0.3])
        columns[f"{kind}_{index}"] = pl.Series(kinds[kind]()).set(pl.Series(blank), None)
    return pl.DataFrame(columns).select(rng.permutation(list(columns)).tolist())


@pytest.fixture
def read(tmp_path):
    def read(content, model=None, **options):
        (tmp_path / "file").write_bytes(content)
        for_model = {"expect": model.inputs, "rules": model.rules} if model else {}
        return read_table(tmp_path / "file", ReadOptions.parse(options), **for_model)

    return read


def fit(table, population=None, **options):
    return train(SPEC | options, table, population).model


@pytest.mark.parametrize("seed", range(3))
def test_a_random_table_gives_the_same_model_and_scores_in_every_format(read, seed):
    frame = random_table(seed)
    expected = fit(frame)
    assert len(expected.inputs) == frame.width - 2
    for form in EVERY_FORMAT:
        content = FORMS[form](frame)
        model = fit(read(content))
        assert (model.document.columns, model.document.scorer) == (expected.document.columns, expected.document.scorer)
        assert model.score(read(content, model).frame).scores == expected.score(frame).scores, form


BASE = random_table(9).select("sex", "repaid", income="amount_1")
ROW = pl.int_range(pl.len())


def with_column(values):
    return BASE.with_columns(
        x=pl.Series([values[(row + 2 * good) % len(values)] for row, good in enumerate(BASE["repaid"])])
    )


def scored_every_way(read, model, value):
    record = {"income": 10, "x": value}
    files = delimited([["income", "x"], [10, value]]), json.dumps([record]).encode()
    answers = [
        model.score_records([record]),
        model.score([record]),
        *(model.score(read(f, model).frame) for f in files),
    ]
    assert len({(answer.scores[0], *codes(answer)) for answer in answers}) == 1
    return answers[0].scores[0], [w.code for w in answers[0].warnings if w.column == "x"]


@pytest.mark.parametrize(
    ("trained", "same", "others"),
    [
        ([True, False, False], [True, "true", "TRUE", 1, "1", 1.0, "yes", "Y"], [2, "maybe"]),
        (["Y", "N", "Unknown"], ["N", "no", False, 0], ["U"]),
        ([1, 0, 0], [1, True, "true", "Yes"], []),
        (["01234", "05678", "75001"], ["01234", 1234, "1234", 1234.0, "001234"], ["12340"]),
        (["01234", "001234", "7"], ["7", "007"], [1234]),
        (["M", "F", "F"], ["F"], [0, False]),
    ],
)
def test_a_value_typed_another_way_gets_the_same_score(read, trained, same, others):
    model = fit(with_column(trained), allow_inputs=["x"])
    expected = scored_every_way(read, model, same[0])[0]
    assert [scored_every_way(read, model, value) for value in same] == [(expected, [])] * len(same)
    assert all(scored_every_way(read, model, value)[1] == ["unseen_category"] for value in others)


def test_a_population_may_type_its_values_another_way():
    for trained, typed in (([True, False, False], [1, 0, 0]), ([1, 0, 0], [True, False, False])):
        models = [fit(with_column(trained), with_column(values).reverse()) for values in (trained, typed)]
        assert models[0].document.scorer == models[1].document.scorer


def test_scales_and_initials_are_not_truths():
    assert not {"true", "false"} & {*find_aliases(["0", "1", "2"]), *find_aliases(["Y", "N", "S"])}


def test_spellings_that_training_kept_apart_are_apart_at_scoring(read):
    content = delimited(cells(with_column(["A", "B", "B"])))
    merged, apart = fit(read(content)), fit(read(content, merge_spellings=False))
    assert scored_every_way(read, merged, "a") == scored_every_way(read, merged, "A")
    assert scored_every_way(read, apart, "a")[1] == ["unseen_category"]


def test_months_that_are_categories_are_known_as_dates_and_as_text(read):
    frame = with_column(["Nov-2015", "Dec-2015", "Dec-2015"])
    uploaded = read(delimited(cells(frame)))
    for model in (fit(frame, categorical=["x"]), fit(uploaded, categorical=["x"])):
        assert model.score(frame) == model.score(uploaded)
        assert "unseen_category" not in codes(model.score(frame))


def test_a_model_trained_on_labels_takes_their_codes(read):
    frame = with_column([1, 2, 2]).with_columns(income=pl.when(ROW % 9 == 0).then(7).otherwise("income"))
    labels = {"x": {1: "owner", 2: "tenant"}, "income": {7: "refused"}}
    model = fit(read(saved("sav", frame, variable_value_labels=labels)))
    assert scored_every_way(read, model, 2) == scored_every_way(read, model, "tenant")
    assert [(column.codes, column.aliases.get("2")) for column in model.document.columns] == [
        ([7], None),
        ([], "tenant"),
    ]


def test_a_column_named_in_features_is_used_or_refused_with_the_reason():
    text = ROW.cast(pl.String)
    frame = BASE.with_columns(
        serial=ROW,
        same=pl.lit(1),
        town=pl.when(ROW < 30).then(pl.lit("Bern")).otherwise("T" + text),
        key="K" + text,
        empty=None,
    )
    assert [column.name for column in fit(frame).inputs] == ["income"]
    model = fit(frame, features=["income", "same", "serial", "town"])
    assert [(column.name, column.categories) for column in model.inputs][1:] == [
        ("same", None),
        ("serial", None),
        ("town", ["Bern"]),
    ]
    assert "constant_column" in codes(model.document)
    for name, reason in (("key", "identifier"), ("empty", "empty")):
        error = refusal(fit, frame, features=["income", name])
        assert (error.code, reason in error.message) == ("unusable_feature", True)
    remedies = {warning.column: warning.remedy for warning in fit(frame).document.warnings}
    assert ["features" in remedies[name] for name in ("serial", "town", "key")] == [True, True, False]


def test_a_saved_row_index_is_never_an_input(read):
    stacked = BASE.to_pandas().set_axis([row % 50 for row in range(len(BASE))])
    for table in (read(stacked.to_csv().encode()), pl.from_pandas(stacked.reset_index(names="Unnamed: 0"))):
        assert [column.name for column in fit(table).inputs] == ["income"]
    assert "row index" in refusal(fit, read(stacked.to_csv().encode()), features=["column_1"]).message


def test_different_columns_under_one_name_are_refused_only_if_they_are_used(read):
    table = read(delimited([[*row, *(["debt"] * 2 if not n else [n % 3, n % 5])] for n, row in enumerate(cells(BASE))]))
    for options in ({}, {"features": ["debt"]}, {"protected": ["debt"]}):
        assert refusal(fit, table, **options).code == "duplicate_column"
    assert fit(table, features=["income"]).inputs == fit(table, ignore=["Debt"]).inputs == fit(BASE).inputs


def test_a_table_that_was_read_otherwise_than_the_training_table_is_refused(read):
    rows = cells(BASE.with_columns(income=1.001 + ROW % 40 / 500), income="{:.3f}".format)
    grouped, fractions = read(delimited(rows), decimal=","), read(delimited(rows))
    errors = [refusal(train, SPEC, grouped, **{role: fractions}) for role in ("population", "test")]
    errors.append(refusal(audit_model, fit(grouped), fractions))
    assert {(error.code, error.field) for error in errors} == {("read_differently", "decimal")}


def test_a_label_of_integer_categories_in_parquet_is_predicted_as_integers(tmp_path):
    frame = FEW.train.with_columns(repaid=(pl.col("repaid") == "yes").cast(pl.Int64)).to_pandas()
    frame.astype({"repaid": "category"}).to_parquet(path := tmp_path / "loans.parquet")
    assert train(SPEC, read_table(path)).model.classes == (0, 1)
