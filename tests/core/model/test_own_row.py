"""A decision depends on its own row alone."""

import io
import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairshift import Model, audit_model, train
from fairshift.tables import CellRules
from fairshift.tables.formats import delimited, records
from tests.core.export.targets import on_onnxruntime, on_sqlite
from tests.core.model.written_rows import SPEC, TRAININGS, as_csv, calls, loans, outcome, read, trained_on, written
from tests.core.support import refusal

ROW = {"income": 41000, "rate": 0.05, "opened": "2023-03-04", "band": "5%", "branch": "A", "insured": 1}


def as_parquet(rows):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO())
    return file.getvalue()


def routes(model):
    files = as_csv, lambda rows: as_csv(rows, ";"), json.dumps
    tables = [list, pl.DataFrame, pd.DataFrame, *(lambda rows, write=each: read(write(rows), model) for each in files)]
    return [lambda rows, table=each: model.score(table(rows)).scores for each in tables]


def score(model, **cells):
    """The one outcome that every route gives."""
    first, *others = (outcome(route, [ROW | cells]) for route in routes(model))
    assert others == [first] * len(others)
    return first[0]


@pytest.mark.parametrize(("seed", "training"), list(enumerate(TRAININGS)))
def test_any_split_order_and_route_gives_the_same_score_or_refusal(seed, training, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 300)
    model = Model.from_bytes(trained_on(training).to_bytes())
    for number, (rows, expected) in enumerate(calls(model, seed)):
        for route in routes(model)[number % 2 :: 2] if len(rows) == 1 else routes(model):
            assert outcome(route, rows) == expected, rows
        if len(rows) > 10:
            assert model.score(read(as_parquet(rows), model)).scores == expected


@pytest.mark.parametrize(("seed", "training"), list(enumerate(TRAININGS)))
def test_a_table_that_was_read_without_the_model_is_scored_the_same_or_refused(seed, training):
    model = trained_on(training)
    results = [
        (found, expected)
        for rows, expected in calls(model, seed)
        if isinstance(found := outcome(lambda each: model.score(read(as_csv(each))).scores, rows), list)
    ]
    assert len(results) >= 10
    assert [found for found, _ in results] == [expected for _, expected in results]


@pytest.mark.parametrize("learner", ["logistic", "scorecard", "boosted_trees"])
@pytest.mark.parametrize("training", ["plain frame", "German file", "American file"])
def test_sql_gives_the_librarys_score_or_no_decision(training, learner):
    model = trained_on(training, learner)
    plain = {name: str(value) for name, value in ROW.items()}
    rows = [plain | {name: cell} for (row, *_), _ in calls(model, 0, 0) for name, cell in row.items() if name != "id"]
    rows = pl.DataFrame(rows).unique(maintain_order=True)
    decided = 0
    for row, found in zip(
        rows.to_dicts(), on_sqlite(model.export("sql", dialect="sqlite"), rows)["score"], strict=True
    ):
        expected = outcome(lambda each: model.score(each).scores, [row])
        if found is not None:
            assert [found] == pytest.approx(expected), row
        elif isinstance(expected, list):  # only a number or a date that is not plain may go without
            assert any(row[name] != plain[name] for name in ("income", "rate", "opened")), row
        decided += found is not None
    assert decided > 20


@pytest.mark.parametrize("training", ["German file", "German frame of text"])
def test_a_german_model_reads_its_own_way_whatever_stands_beside(training):
    model = trained_on(training)
    assert score(model, income="85.000", opened="04/03/2023") == score(model, income=85000)
    assert score(model, rate="1,125") == score(model, rate="1.1250")
    assert score(model, opened="04/25/2023") == "invalid_date"


def test_a_cell_that_training_left_open_is_refused():
    plain, german, american = map(trained_on, ("plain frame", "German file", "American file"))
    assert score(plain, rate="1.125") == score(plain, rate=1.125)
    assert score(american, income="85,000", opened="03/04/2023", rate="5%") == score(american, income=85000)
    for model, cells in (
        (plain, {"income": "85.000"}),
        (plain, {"income": "85,000"}),
        (plain, {"income": "12%"}),
        (german, {"rate": "1.125"}),
        (american, {"rate": 7}),
    ):
        assert score(model, **cells) == "ambiguous_number"
    assert score(plain, opened="03/04/2023") == "ambiguous_date"


def test_an_option_settles_what_training_left_open():
    plain, american = trained_on("plain frame"), trained_on("American file")
    file = as_csv([ROW | {"income": "85.000", "rate": "0,05", "opened": "04/03/2023"}], ";")
    for table in (read(file, plain, decimal=",", date_order="dmy"), read(file, decimal=",", date_order="dmy")):
        assert plain.score(table).scores == [score(plain, income=85000)]
    table = read(as_csv([ROW | {"rate": 7}]), american, types="rate:number")
    assert american.score(table).scores == [score(american, rate="700%")]


def test_amounts_that_had_three_decimals_in_training_keep_their_point():
    rounded = pl.DataFrame([row | {"income": row["income"] + 0.125} for row in loans()])
    padded = read(as_csv([row | {"income": f"{row['income'] // 100:.3f}"} for row in loans()]))
    for model in (train(SPEC, table).model for table in (rounded, padded)):
        assert score(model, income="850.125") == score(model, income=850.125)


def test_an_older_model_file_refuses_what_its_rules_leave_open():
    model = trained_on("plain frame")
    older = Model(model.document.model_copy(update={"rules": CellRules()}))
    assert score(older, income="85.000") == "ambiguous_number"
    assert score(older, rate="1.125", income="85000.125") == score(model, rate=1.125, income=85000.125)


def older_with_balance(least, most):
    """As the release stored a frame's column: no rule, and a range that reaches equally far beyond both ends."""
    document = trained_on("plain frame").document
    sized = {"center": 1_800.0, "scale": 2_000.0, "low": -3.0, "high": 10.0, "usual": (least - 3_700, most + 3_700)}
    columns = [each.model_copy(update=sized) if each.name == "income" else each for each in document.columns]
    return Model(document.model_copy(update={"rules": CellRules(), "columns": columns}))


@pytest.mark.parametrize(("ends", "small_is_read"), [((22.211, 23_530.124), True), ((22.21, 23_530.12), False)])
def test_an_older_model_file_keeps_the_three_decimals_that_cannot_be_thousands(ends, small_is_read):
    older = older_with_balance(*ends)
    for cell, is_read in ("123.456", True), ("22.211", small_is_read):
        expected = score(older, income=float(cell) + 1e-13)
        assert score(older, income=cell) == (pytest.approx(expected) if is_read else "ambiguous_number")
        table = read(as_csv([ROW | {"income": each} for each in (cell, "1234.567")]))
        if is_read:
            assert older.score(table).scores[0] == pytest.approx(expected)
        else:
            assert refusal(older.score, table).code == "read_differently"


def with_rare_word(word, blanks=0):
    rows = [row | {"income": str(row["income"])} for row in loans()]
    cells = [word] * 3 + [None] * blanks
    return pl.DataFrame([row | {"income": cell} for row, cell in zip(rows, cells, strict=False)] + rows[len(cells) :])


@pytest.mark.parametrize("blanks", [0, 20])
def test_after_a_rare_word_in_training_any_word_is_a_blank_with_a_warning(blanks):
    table = with_rare_word("Exempt", blanks)
    model = Model.from_bytes(train(SPEC, table).model.to_bytes())
    assert audit_model(model, table).metrics.rows == len(table)
    blank = score(model, income=None)
    for word in "Exempt", "withheld", "<5", "ND 5", "10-20":
        rows = [ROW | {"income": word}, ROW | {"income": "41000"}]
        assert score(model, income=word) == blank
        for given in rows, pl.DataFrame(rows), read(as_csv(rows), model):
            warned = model.score(given, explain=True).row_warnings
            assert [(each.row, each.column, each.code) for each in warned] == [(1, "income", "unseen_category")]
    for slip in "12o0", "1,2,3", "USD 1,2,3", "inf", "2024-01-31":
        assert score(model, income=slip) == "invalid_number"
    answers = on_sqlite(model.export("sql", dialect="sqlite"), pl.DataFrame([ROW | {"income": "Exempt"}]))
    assert answers["prediction"] == [None]
    assert score(model, income="41,000") == "ambiguous_number"


def test_rare_text_that_scoring_would_take_for_a_slip_is_refused_in_training():
    error = refusal(train, SPEC, with_rare_word("12o0"))
    assert (error.code, error.field, error.row) == ("invalid_number", "income", 1)


@pytest.mark.parametrize("cell", ["31/02/2023", "02/31/2023", "2023-02-31", "31.02.2023", "31 Feb 2023", "20230231"])
def test_31_february_is_refused(cell):
    year_first = read(as_csv([row | {"opened": f"{row['opened']:%y/%m/%d}"} for row in loans()]), date_order="ymd")
    for model in (*map(trained_on, TRAININGS), train(SPEC, year_first).model):
        assert score(model, opened=cell) == "invalid_date"
        file = as_csv([ROW] * 30 + [ROW | {"opened": cell}])
        for options in ({}, {"date_order": "dmy"}, {"date_order": "ymd"}, {"types": "opened:date"}):
            for known in (model, None):
                error = refusal(lambda: model.score(read(file, known, **options)))  # noqa: B023
                assert (error.code, error.row) == ("invalid_date", 31)
    assert score(model, opened="23/02/31") == "invalid_date"


def test_a_category_that_looks_like_a_number_is_the_same_as_text_and_as_that_number():
    rows = [ROW | {"band": band, "branch": "1.10"} for band in ("5%", "10%", "20%")]
    for model in map(trained_on, ("plain frame", "American file")):
        scored = model.score(rows)
        assert (len(set(scored.scores)), scored.warnings) == (3, [])
        assert model.score(read(as_csv(rows)).frame) == model.score(read(as_csv(rows))) == scored


def test_numbers_that_the_reader_took_for_categories_keep_their_zeros():
    model = trained_on("German file")
    rows = [ROW | {"income": income} for income in ("85.000", "1.1250", "041000")]
    assert model.score(read(as_csv(rows)).frame).scores == model.score(rows).scores


def test_a_number_that_two_categories_fit_is_refused():
    rows = [row | {"band": {"5%": "$5", "10%": "€5"}.get(row["band"], "other")} for row in loans()]
    model = train(SPEC, pl.DataFrame(rows)).model
    assert score(model, band="$5") != score(model, band="€5")
    assert score(model, band="£5") == score(model, band="unseen")
    error = refusal(model.score, read(as_csv([ROW | {"band": "$5"}])).frame)
    assert (error.code, error.field, error.row) == ("ambiguous_category", "band", 1)
    five = pl.DataFrame([ROW | {"band": "5"}])
    assert on_sqlite(model.export("sql", dialect="sqlite"), five)["prediction"] == [None]
    with pytest.raises(Exception, match="column 'band'"):
        on_onnxruntime(model.export("onnx"), five)


def test_a_category_that_the_reader_took_for_a_blank_is_refused():
    rows = [row | {"band": {"5%": "1", "10%": "2"}.get(row["band"], "None")} for row in loans()]
    model = train(SPEC, pl.DataFrame(rows)).model
    assert refusal(model.score, read(as_csv(rows))).code == "read_differently"
    assert model.score(read(as_csv(rows), words="None")) == model.score(rows)


def test_other_rows_do_not_settle_a_cell_of_an_audit_a_population_or_a_test_set():
    plain = pl.DataFrame(loans())
    rows = [row | {"opened": f"{row['opened']:%d/%m/%Y}"} for row in loans()]
    guessed, told = read(as_csv(rows)), read(as_csv(rows), date_order="dmy")
    errors = [refusal(train, SPEC, plain, **{role: guessed}) for role in ("population", "test")]
    errors += [refusal(audit_model, trained_on(name), guessed) for name in ("plain frame", "American file")]
    assert {(error.code, error.field) for error in errors} == {("read_differently", "date_order")}
    assert audit_model(trained_on("plain frame"), told).metrics == audit_model(trained_on("plain frame"), plain).metrics
    for training in (plain.drop("opened"), pl.DataFrame(rows)):
        assert train(SPEC, training, guessed).model.inputs == train(SPEC, training, told).model.inputs


def test_a_frame_of_text_trains_as_its_file_does():
    rows = [written(row, german=False) for row in loans()]
    rows[0]["income"] = "1,052,000"
    spec = SPEC | {"ignore": ["band"], "categorical": ["branch"]}
    from_frame, from_file = (train(spec, table).model for table in (pl.DataFrame(rows), read(as_csv(rows))))
    assert from_frame.score(rows) == from_file.score(rows)
    doubtful = pl.DataFrame([written(row, german=True) for row in loans()])
    assert refusal(train, spec, doubtful).code == "ambiguous_number"


def test_a_record_that_lacks_a_column_is_refused_beside_one_that_has_it(monkeypatch):
    model = trained_on("plain frame")
    lacking = {name: value for name, value in ROW.items() if name != "rate"}
    monkeypatch.setattr(records, "_BATCH_ROWS", 2)
    for table in (list, lambda rows: read(json.dumps(rows), model)):
        error = refusal(lambda: model.score(table([ROW, ROW, lacking])))  # noqa: B023
        assert (error.code, error.field, error.row) == ("unknown_column", "rate", 3)
        assert model.score(table([ROW, lacking | {"Rate": 0.05}])).scores == [score(model)] * 2


def test_values_of_numpy_and_pandas_are_the_same_in_records_and_frames():
    model = trained_on("plain frame")
    rows = [
        ROW | {"rate": np.float32(0.05), "opened": np.datetime64("2023-03-04T10:30")},
        ROW | {"rate": pd.NA, "band": pd.NA, "opened": pd.NaT},
    ]
    expected = [score(model), score(model, rate=None, band=None, opened=None)]
    assert model.score(rows).scores == model.score(pd.DataFrame(rows)).scores == expected
    narrow = pl.DataFrame([ROW | {"opened": date(2023, 3, 4)}]).cast({"rate": pl.Float32})
    assert model.score(narrow).scores == expected[:1]


def test_the_first_and_last_rows_of_a_file_are_applicants_like_the_others():
    rows = [row | {"branch": "Total" if row["branch"] == "A" else "Mill"} for row in loans()]
    model = train(SPEC | {"features": ["branch", "income", "rate"], "categorical": []}, pl.DataFrame(rows)).model
    usual = [{"branch": "Mill", "income": 30_000 + step, "rate": 0.1} for step in range(5)]
    file = [{"branch": "", "income": "-", "rate": "-"}, *usual, usual[0] | {"branch": "Total"}]
    assert model.score(read(as_csv(file), model)) == model.score(file)

    doubtful = as_csv([*usual, usual[0] | {"branch": "Total Security", "rate": ""}])
    assert (error := refusal(read, doubtful, model)).code == "ambiguous_footer"
    assert error.row == read(doubtful, model, skip_footer=0).frame.height == 6
    assert read(as_csv([*usual, {"branch": "Sum", "income": 150_010}]), model).frame.height == 5
