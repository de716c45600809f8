"""The commands that need no server."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from inspect import signature
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from fairshift.alternatives.options import SearchOptions
from fairshift.audit import DecisionAuditSpec, ModelAuditSpec, audit_model
from fairshift.model import Model
from fairshift.spec import Spec
from fairshift.tables import ReadOptions
from fairshift.training.job import train
from fairshift_service.cli import main
from fairshift_service.cli.flags import AuditFlags, ReadFlags, SearchFlags, SpecFlags
from fairshift_service.cli.spec import spec_fields
from tests.core.tables.forms import FORMS, SPEC, applicants

TABLE = applicants(400)
TRAIN = ["train", "rows.csv", "--label", "repaid", "--protected", "sex", "--unlabelled", "unselected"]
SEARCH = ["search", *TRAIN[1:]]
COMMAND = [sys.executable, "-m", "fairshift_service"]


@pytest.fixture(scope="module")
def trained():
    return train(Spec.parse(SPEC), TABLE)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, trained):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("rows.csv")
    trained.model.save("loan.fairshift")


@pytest.fixture
def run(monkeypatch, capsys):
    """The command in this process, which spares each test the imports. A traceback would fail the test."""
    monkeypatch.setattr("fairshift_service.logs.configure_logging", lambda level: None)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["fairshift", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        assert (stopped.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err, words=" ".join(out.split()))

    return run


def test_train_prints_a_summary_and_writes_the_model_and_the_page(run, trained):
    result = run(*TRAIN, "--out", "new.fairshift")
    assert Path("new.fairshift").read_bytes() == trained.model.to_bytes()
    assert Path("new.report.html").read_text(encoding="utf-8").lower().startswith("<!doctype html>")
    report = trained.report
    assert result.out.startswith(f"Verdict: {report.verdict.status.replace('_', ' ')}")
    assert report.verdict.summary in result.words
    assert report.warnings[0].message in result.words
    assert f"{report.bad_rate.low:.1%} to {report.bad_rate.high:.1%}" in result.words
    assert f"Approved {report.population.selection_rate:.1%} {report.incumbent.selection_rate:.1%}" in result.words
    (pair,) = report.comparisons
    line = f"sex {pair.group} {pair.reference} {pair.status.replace('_', ' ')} {pair.rows} {pair.selection_rate:.1%} /"
    assert line in result.words
    assert all(words in result.words for words in ("Who is worse off?", "before it goes live?", "Gini"))


def test_the_saved_files_say_what_they_are(run, trained):
    flags = "--name", "Spring <b>", "--comparisons", "table.csv", "--json"
    report = json.loads(run(*TRAIN, *flags).out)
    assert (report["name"], report["files"]) == ("Spring <b>", {"train": "rows.csv"})
    page = Path("rows.report.html").read_text(encoding="utf-8")
    assert all(shown in page for shown in ("Spring &lt;b&gt;", "rows.csv", report["created_at"][:10]))
    assert pl.read_csv("table.csv")["p_value"].to_list() == [pair.p_value for pair in trained.report.comparisons]


def test_the_flags_for_shares_a_plain_model_and_a_choice(run):
    shares = [[{"where": {"sex": sex}, "share": 0.5} for sex in ("Male", "Female")]]
    Path("census.json").write_text(json.dumps(shares))
    flags = "--unlabelled drop --population-shares census.json --no-constrain --chosen-among 5 --json --no-report"
    report = json.loads(run(*TRAIN[:-2], *flags.split()).out)
    spec = report["provenance"]["spec"]
    assert (spec["population_shares"], spec["constrain"], report["verdict"]["confidence"]) == (shares, False, 0.99)


def test_search_saves_every_model_and_the_record(run):
    Path("spec.json").write_text('{"name": "Spring", "search": {"learners": ["logistic"]}}')
    flags = "--spec spec.json --tolerance 0.3 --limits 0.3 --drop-features income --hold-back 0.3"
    result = run(*SEARCH, *flags.split(), "--out", "found")
    record = json.loads(run(*SEARCH, *flags.split(), "--json", "--no-report").out)
    assert record["spec"]["search"] == {
        "learners": ["logistic"],
        "limits": [0.3],
        "drop_features": [["income"]],
        "hold_back": 0.3,
    }
    assert record["summary"] in result.words
    assert "Old policy" in result.words
    page = Path("found.search.html").read_text(encoding="utf-8")
    assert all(each["name"] in page for each in record["candidates"])
    for each in record["candidates"][:3]:
        model = Model.load(f"found/{each['number']}.fairshift")
        assert model.verdict.model_dump(mode="json") == each["verdict"]
        assert ("income" in [column.name for column in model.inputs]) == (not each["dropped"])
        assert f"Spring: {each['name']}" in Path(f"found/{each['number']}.report.html").read_text(encoding="utf-8")


def test_audit_of_a_model_and_of_its_decisions_agree(run, trained):
    rows = applicants(600).with_columns(pl.col("region").replace("Málaga", "=Málaga"))
    rows.with_columns(said=pl.Series(trained.model.score(rows).predictions)).write_csv("new.csv")
    asked = ["new.csv", "--protected", "region", "--criterion", "impact_ratio"]
    own = json.loads(run("audit", "loan.fairshift", *asked, "--json").out)
    assert own == audit_model(trained.model, rows, protected=["region"], criterion="impact_ratio").model_dump(
        mode="json"
    )
    theirs = run("audit", *asked, "--decision", "said", "--positive-decision", "yes", "--comparisons", "table.csv")
    table = pl.read_csv("table.csv")
    assert table["selection_rate"].to_list() == [pair["selection_rate"] for pair in own["comparisons"]]
    assert "'=Málaga" in {*table["group"], *table["reference"]}
    assert "Favourable: said = yes. Rows: 600" in theirs.words

    printed = run("audit", "loan.fairshift", "new.csv", "--no-is-population", "--tolerance", "0.9")
    assert printed.out.startswith("Verdict: inconclusive")
    assert "not a fair sample" in printed.words
    assert "Bad rate of the loans with an outcome: " in printed.words
    assert re.search(rf"{own['drift'][0]['name']} +[A-Z][a-z, ]+{own['drift'][0]['psi']:.3f}", printed.out)


def test_json_is_alone_on_standard_output(run, trained):
    Path("rows.csv").write_bytes(FORMS["title"](TABLE))
    result = run(*TRAIN, "--json", "--report", "page.html")
    assert json.loads(result.out)["verdict"] == trained.report.verdict.model_dump(mode="json")
    assert "Skipped 3 lines" in result.err
    assert "separator" not in result.err
    assert "The separator is a comma" in run(*TRAIN, "--no-report", "--verbose").err
    assert [page.name for page in Path().glob("*.html")] == ["page.html"]


def test_the_spec_file_and_the_flags_are_merged(run):
    Path("spec.json").write_text('{"label": "repaid", "rho": 0.3, "unlabelled": "drop"}', encoding="utf-8-sig")
    flags = "--spec spec.json --label repaid --protected sex --protected postcode --monotone income:increasing"
    result = run("train", "rows.csv", *flags.split(), "--criterion=impact_ratio", "--frontier", "--no-report")
    assert "Impact ratio" in result.out
    assert "Refits by limit" in result.out
    spec = json.loads(run("train", "rows.csv", *flags.split(), "--json", "--no-report").out)["provenance"]["spec"]
    assert (spec["rho"], spec["protected"], spec["monotone"]) == (0.3, ["sex", "postcode"], {"income": "increasing"})


@pytest.mark.parametrize(
    ("name", "entries", "field"),
    [
        ("monotone", ["auto"], "auto"),
        ("monotone", ["none"], {}),
        ("monotone", ["age:free"], {"age": "free"}),
        ("monotone", ["a:b:increasing"], {"a:b": "increasing"}),
        ("reference", ["sex=Male", "income:>=50K"], {"sex": "Male", "income": ">=50K"}),
        ("bands", ["age:25,62", "age:80"], {"age": [25, 62, 80]}),
        ("special_values", ["months:-9,-8", "on:9999-12-31"], {"months": [-9, -8], "on": ["9999-12-31"]}),
        ("group_probabilities", ["race:Black:b", "race:White=w"], {"race": {"Black": "b", "White": "w"}}),
        ("points", ["base:500,odds:20", "pdo:40"], {"base": 500, "odds": 20, "pdo": 40}),
        ("reason_codes", ["R1: debt, high:debt", "R1: debt, high:dti"], {"R1: debt, high": ["debt", "dti"]}),
    ],
)
def test_flags_for_the_fields_that_are_objects(name, entries, field):
    Path("spec.json").write_text(json.dumps({name: field}))
    assert spec_fields(None, {name: entries}) == spec_fields(Path("spec.json"), {name: entries}) == {name: field}
    Spec.parse(SPEC | spec_fields(None, {name: entries}))


def test_read_flags_reach_every_file_but_one_with_options_of_its_own(run):
    labelled = TABLE.drop_nulls("repaid")
    labelled.write_csv("train.data", include_header=False)
    labelled.head(50).write_csv("test.data", include_header=False)
    TABLE.write_parquet("everyone")
    flags = "train train.data --test test.data --population everyone --label repaid --protected sex --json --no-report"
    flags = [*flags.split(), "--no-header", "--columns", ",".join(TABLE.columns)]
    assert "does not apply to Parquet" in run(*flags, status=1).err
    report = json.loads(run(*flags, "--population-read", "format=parquet").out)
    assert [report[block]["rows"] for block in ("train", "test", "population")] == [labelled.height, 50, 400]


def test_a_users_text_is_neither_markup_nor_an_escape(run):
    groups = {"Male": "[/bold] [red]x", "Female": "\x1b]0;title\x07\x9b:smile:"}
    TABLE.with_columns(pl.col("sex").replace(groups)).rename({"reference": "[/]\x1b[2J"}).write_csv("rows.csv")
    result = run(*TRAIN, "--no-report", "--verbose")
    assert "[/bold] [red]x" in result.out
    assert r"\x1b]0;title\x07\x9b:smile:" in result.out
    assert not {"\x1b", "\x07", "\x9b"} & set(result.out + result.err)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "rows.csv", "--protected", "sex"], "--label"),
        (["train", "absent.csv", *TRAIN[2:]], "absent.csv: No such file"),
        (["train", ".", *TRAIN[2:]], "directory"),
        ([*TRAIN, "--ignore", "regon"], "Did you mean 'region'"),
        ([*TRAIN, "--tolerance", "2"], "tolerance"),
        ([*TRAIN, "--clusters", "5"], "does not apply"),
        ([*TRAIN, "--bands", "age:old"], "--bands as COLUMN:NUMBER"),
        ([*TRAIN, "--reference", "sex:Male", "--reference", "sex:Female"], "nothing twice"),
        ([*TRAIN, "--monotone", "auto", "--monotone", "income:increasing"], "auto alone"),
        ([*TRAIN, "--decimal", "dot"], "decimal"),
        ([*TRAIN, "--spec", "other.json"], "--label contradicts label in other.json"),
        ([*TRAIN, "--spec", "rows.csv"], "not valid JSON"),
        ([*TRAIN, "--test", "ragged.csv"], "ragged.csv: The rows are ragged: line 3"),
        ([*TRAIN, "--test-read", "header=false"], "no --test file"),
        ([*TRAIN, "--out", "rows.csv"], "written over"),
        ([*TRAIN, "--out", "absent/model"], "Cannot write"),
        ([*TRAIN, "--report", "page.html", "--no-report"], "contradict"),
        ([*TRAIN, "--comparisons", "rows.csv"], "Choose another --comparisons"),
        ([*TRAIN, "--name", ""], "name must be"),
        ([*SEARCH, "--out", "."], "new or empty folder"),
        ([*SEARCH, "--drop-features", "incom"], "Did you mean 'income'"),
        ([*SEARCH, "--learners", "forest"], "search.learners"),
        ([*SEARCH, "--hold-back", "0.1"], "needs 100"),
        (["audit", "rows.csv", "--protected", "sex"], "--decision"),
        (["audit", "loan.fairshift", "rows.csv", "--decision", "repaid"], "--decision does not apply"),
        (["audit", "loan.fairshift", "rows.csv", "rows.csv"], "one file of rows"),
        (["predict", "rows.csv", "rows.csv"], "not a usable fairshift model"),
        (["predict", "absent", "rows.csv"], "absent: No such file"),
        (["predict", "loan.fairshift", "other.json"], "which the model needs"),
    ],
)
def test_a_mistake_is_one_message_and_a_failing_status(run, arguments, words):
    Path("other.json").write_text('{"label": "defaulted"}')
    Path("ragged.csv").write_text("a,b\n1,2\n3\n")
    result = run(*arguments, status=1)
    (error,) = [line for line in result.err.splitlines() if not line.startswith("Note: ")]
    assert error.startswith("Error: ")
    assert words in error
    assert result.out == ""
    assert not list(Path().glob("*.html"))


def test_limits_come_from_the_environment(run, monkeypatch):
    monkeypatch.setenv("FAIRSHIFT_MAX_ROWS", "399")
    assert "399 rows" in run(*TRAIN, status=1).err
    assert "399 rows" in run("predict", "loan.fairshift", "rows.csv", status=1).err


def test_predict_writes_the_models_scores_and_warns_apart(run):
    table = TABLE.with_columns(pl.col("region").replace("Málaga", "Atlantis"))
    Path("new.xlsx").write_bytes(FORMS["xlsx"](table))
    result = run("predict", "loan.fairshift", "new.xlsx", "--keep", "reference", "--explain")
    rows, expected = list(csv.DictReader(io.StringIO(result.out))), Model.load("loan.fairshift").score(table)
    answers = [(row["reference"], row["prediction"], float(row["score"])) for row in rows]
    assert answers == list(zip(table["reference"], expected.predictions, expected.scores, strict=True))
    assert {row["reason_1"] for row in rows if row["prediction"] == "no"} <= set(table.columns)
    assert result.err.startswith("Warning: ")
    assert "'region'" in result.err


def test_predict_writes_nothing_for_a_file_with_a_bad_row(run):
    Path("rows.csv").write_text(TABLE.write_csv() + "R9,2024-01-01,Male,thirty,1,0.1,NA,02138,\n", encoding="utf-8")
    result = run("predict", "loan.fairshift", "rows.csv", status=1)
    assert result.out == ""
    assert "Row 401, column 'age'" in result.err
    assert "thirty" not in result.err


def test_predict_works_in_a_pipeline_that_stops_early():
    pl.concat([TABLE] * 200).write_csv("many.csv")
    script = 'cat many.csv | "$@" predict loan.fairshift - | head -n 1'
    done = subprocess.run(["sh", "-c", script, "sh", *COMMAND], capture_output=True, timeout=120, check=True)
    assert (done.stdout, done.stderr) == (b"prediction,score,risk\n", b"")


def test_progress_goes_to_a_terminals_standard_error_and_any_locale_will_do():
    flags = ["train", "rows.csv", "--label", "repaid", "--protected", "region", "--unlabelled", "drop", "--no-report"]
    terminal = {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm", "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*COMMAND, *flags], env=os.environ | terminal, capture_output=True, timeout=120, check=True)
    assert b"%" in done.stderr
    assert rb"M\xe1laga" in done.stdout


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "train", "--help"], capture_output=True)
    assert b"--protected" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported & {"polars", "numpy", "sklearn", "fastapi", "sqlalchemy"}


def test_every_option_has_a_flag():
    def names(flags):
        return set(signature(flags.__metadata__[0].callback).parameters)

    assert names(ReadFlags) == set(ReadOptions.model_fields)
    assert names(SpecFlags) == {*Spec.model_fields, "name"}
    assert names(SearchFlags) == set(SearchOptions.model_fields)
    assert names(AuditFlags) == {*DecisionAuditSpec.model_fields, *ModelAuditSpec.model_fields}


def test_what_train_was_told_of_the_cells_need_not_be_told_again(run):
    labelled = TABLE.drop_nulls("repaid")
    day_numbers = pl.col("applied_on").to_physical() + 25_569
    labelled.with_columns(day_numbers, pl.col("debt_ratio").fill_null(-999)).write_csv("coded.csv")
    labelled.write_csv("plain.csv")
    spec = ["--label", "repaid", "--protected", "sex", "--no-report", "--json"]
    told = ["--missing", "-999", "--types", "applied_on:date", "--test-read", "format=csv"]
    coded = run("train", "coded.csv", "--test", "coded.csv", "--out", "coded.fairshift", *spec, *told)
    plain = run("train", "plain.csv", "--test", "plain.csv", "--out", "plain.fairshift", *spec)
    assert json.loads(coded.out)["test"] == json.loads(plain.out)["test"]
    assert run("predict", "coded.fairshift", "coded.csv").out == run("predict", "plain.fairshift", "plain.csv").out
