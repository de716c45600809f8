"""The training rows never pass for the population, and a true population is not taken for them."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairshift import Model, audit_model, train
from fairshift.features.rows import EncodedRows
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.fit import fit_tables
from tests.core.support import LOANS, codes, refusal

TESTS = Path(__file__).resolve().parents[2]
DUTCH = TESTS.parents[1] / "shared" / "data" / "dutch.csv"
# So wide that nothing but a doubt keeps a verdict from `met`.
SPEC = LOANS.spec | {"tolerance": 0.5}
OTHER_LOANS = loan_applicants(6_000, seed=7).train
RICH = (pl.col("income") > 40_000).alias("rich")
INPUTS = {
    "distinct rows": [pl.exclude("sex", "repaid")],
    "many alike": [RICH, "housing", "employment", "purpose", pl.col("age") // 15, pl.col("late_payments").clip(0, 2)],
    "sixty kinds": [RICH, "housing", "employment", "purpose"],
    "four kinds": [RICH, "housing"],
}
REPEATS = {
    "shuffled": lambda rows: rows.sample(fraction=1, shuffle=True, seed=0),
    "stacked": lambda rows: pl.concat([rows, rows]),
    "saved": lambda rows: pl.read_csv(io.StringIO(rows.write_csv())),
    "float32": lambda rows: rows.cast({pl.Float64: pl.Float32}),
    "6% repeated": lambda rows: pl.concat([rows, rows.head(len(rows) * 6 // 100)]),
    "four fifths": lambda rows: rows.sample(fraction=0.8, seed=0),
    "a third": lambda rows: rows.sample(fraction=0.3, seed=0),
    "resampled": lambda rows: rows.sample(fraction=2, with_replacement=True, seed=0),
}
# The fewer the distinct rows, the more a part of the sample looks like any other sample.
RECOGNISED = {"distinct rows": 8, "many alike": 8, "sixty kinds": 6, "four kinds": 4}
CASES = [(kind, form) for kind, count in RECOGNISED.items() for form in list(REPEATS)[:count]]


def narrowed(kind, table):
    return table.select(*INPUTS[kind], *{"sex", "repaid"} & set(table.columns))


def fitted(table, population=None, **options):
    return fit_tables(Spec.parse(SPEC | options), table, population).model


@cache
def model(kind="distinct rows", *, blind=False):
    table = narrowed(kind, LOANS.train)
    return fitted(table, clusters=2) if blind else fitted(table, narrowed(kind, LOANS.population))


@pytest.mark.parametrize(("kind", "form"), CASES)
def test_the_training_rows_are_recognised_as_population_and_in_audits(kind, form):
    table = narrowed(kind, LOANS.train)
    again = REPEATS[form](table).drop("repaid")
    result = fitted(table, again)
    assert (result.verdict.status, codes(result.document)[0]) == ("inconclusive", "population_repeats_training")
    for blind in (False, True):
        audit = audit_model(model(kind, blind=blind), again)
        assert (audit.verdict.status, "training_rows" in codes(audit)) == ("inconclusive", True)


@pytest.mark.parametrize("form", list(REPEATS)[4:])
def test_where_content_cannot_tell_they_still_block_or_warn(form):
    table = narrowed("four kinds", LOANS.train)
    again = REPEATS[form](table)
    assert {"population_repeats_training", "population_like_training"} & set(codes(fitted(table, again).document))
    assert audit_model(model("four kinds"), again).verdict.status == "inconclusive"


@pytest.mark.parametrize("kind", INPUTS)
def test_a_true_population_passes_whether_or_not_it_holds_the_training_rows(kind):
    assert model(kind).verdict.status == "met"
    assert audit_model(model(kind), narrowed(kind, LOANS.test)).verdict.status == "met"
    everyone = narrowed(kind, LOANS.applicants)
    holding = fitted(narrowed(kind, LOANS.train), everyone)
    assert holding.verdict.status == audit_model(holding, everyone).verdict.status == "met"


@pytest.mark.parametrize("kind", INPUTS)
def test_a_population_passes_where_selection_was_random(kind):
    everyone = narrowed(kind, LOANS.test)
    for population in (everyone, narrowed(kind, LOANS.population)):
        assert fitted(everyone.head(3_000), population).verdict.status == "met"


@pytest.mark.skipif(not DUTCH.exists(), reason="the public data is not in ../shared")
def test_the_dutch_census_passes_and_its_sample_does_not():
    census = pl.read_csv(DUTCH, infer_schema=False).sample(12_000, seed=0, shuffle=True)
    chance = np.where(census["marital_status"].head(6_000) == "2", 0.75, 0.25)
    sample = census.head(6_000).filter(np.random.default_rng(0).random(6_000) < chance)
    options = {"label": "occupation", "positive_label": "1"}
    statuses = [fitted(sample, rows, **options).verdict.status for rows in (census.tail(6_000), sample.head(2_400))]
    assert statuses == ["met", "inconclusive"]


def test_training_rows_among_fresh_ones_block_an_audit():
    audit = audit_model(model(blind=True), pl.concat([LOANS.test.head(3_000), LOANS.train.head(1_500)]))
    assert (audit.verdict.status, "training_rows" in codes(audit)) == ("inconclusive", True)


def test_training_rows_given_as_test_rows_show_nothing():
    options = SPEC | {"clusters": 2, "test_is_population": True}
    report = train(options, LOANS.train, test=REPEATS["four fifths"](LOANS.train)).report
    assert (report.verdict.status, report.performance.basis) == ("inconclusive", "training_only")
    assert "test_repeats_training" in codes(report)


def test_rows_that_only_resemble_the_sample_block_where_it_is_known_to_be_biased_and_else_warn():
    audits = [audit_model(model(blind=blind), OTHER_LOANS) for blind in (False, True)]
    assert [(each.verdict.status, codes(each)) for each in audits] == [
        ("inconclusive", ["like_training"]),
        ("met", ["like_training"]),
    ]
    assert "population_like_training" in codes(fitted(LOANS.train, OTHER_LOANS).document)


def test_the_approved_part_of_the_models_own_population_is_no_population():
    later = loan_applicants(6_000, seed=7)
    audit = audit_model(fitted(LOANS.train, later.applicants), later.train)
    assert (audit.verdict.status, codes(audit)) == ("inconclusive", ["like_training"])


def test_the_loans_of_a_lender_who_declines_few_are_not_its_applicants():
    everyone = LOANS.test.with_columns(pl.when(pl.col("income") > pl.col("income").quantile(0.06)).then("repaid"))
    lenient = fitted(everyone, unlabelled="unselected")
    assert audit_model(lenient, everyone).verdict.status == "met"
    assert audit_model(lenient, everyone.drop_nulls("repaid")).verdict.status == "inconclusive"


def test_one_file_with_next_to_no_declined_is_only_the_sample():
    table = pl.concat([LOANS.train, LOANS.applicants.filter(pl.col("repaid").is_null()).head(5)])
    assert fitted(table, unlabelled="unselected").verdict.status == "inconclusive"


def test_the_model_file_cannot_confirm_that_one_person_was_in_the_data():
    sketch, strangers = model().document.sketch.train, model().encoder.encode(LOANS.test, table="rows")
    assert sketch.may_hold(strangers.fingerprints).mean() > 0.15
    assert len(sketch.bloom_filter) < len(LOANS.train)  # under a byte for each row


def test_fingerprints_are_part_of_the_stored_format():
    slots, values = np.array([[0, 2], [0, 3], [1, 2]], np.int32), np.array([[-1.25, 1], [0.3, 1], [0, 1]])
    assert EncodedRows(slots=slots, values=values, width=4).fingerprints.tolist() == [
        11067684549341591271,
        5868425304084141509,
        8803326113030060456,
    ]


@pytest.mark.parametrize("form", ["shuffled", "stacked", "saved", "float32"])
def test_a_model_of_the_first_format_recognises_its_whole_training_file(form):
    old = Model.load(TESTS / "fixtures" / "0.1.0" / "logistic.fairshift")
    assert "training_rows" in codes(audit_model(old, REPEATS[form](loan_applicants(600).train)))
    assert "training_rows" not in codes(audit_model(old, LOANS.test))


@pytest.mark.parametrize(
    "change",
    [pl.col("income") / 1_000, pl.col("debt_ratio") * 100, pl.col("housing").replace({"owns": "O", "rents": "R"})],
    ids=["thousands", "per cent", "recoded"],
)
def test_a_column_on_another_scale_is_refused_in_training_and_blocks_an_audit(change):
    other = LOANS.population.with_columns(change)
    error = refusal(fitted, LOANS.train, other)
    assert (error.code, change.meta.output_name() in error.message) == ("population_unlike_training", True)
    audit = audit_model(model(), other)
    assert (audit.verdict.status, "unlike_training" in codes(audit)) == ("inconclusive", True)


def test_later_dates_are_no_other_scale():
    def dated(table, year):
        return table.with_columns(applied=pl.date(year, pl.col("age") % 12 + 1, pl.col("credit_lines") + 1))

    result = fitted(dated(LOANS.train, 2023), dated(LOANS.population, 2024))
    assert result.verdict.status == audit_model(result, dated(LOANS.test, 2025)).verdict.status == "met"
