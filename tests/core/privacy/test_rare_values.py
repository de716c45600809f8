"""Values and numbers that few rows have: no model, export or report holds them, and scoring cannot tell them."""

import io
import json
import re
import zipfile
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fairshift import Model, audit_model, search, train
from fairshift.spec import Spec
from fairshift.tables import read_table
from fairshift.training.fit import fit_tables
from tests.core.support import codes, refusal
from tests.core.tables.packages import saved

LEARNERS = ["logistic", "boosted_trees", "mlp", "scorecard"]
SPEC = {"label": "repaid", "protected": ["sex"], "tolerance": 0.5}
EPOCH = date(1970, 1, 1)


def loans(rows=600, seed=0):
    """No two incomes are alike, and nobody was born on the first of a month."""
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10.5, 0.4, rows).round(2) + 0.003
    born = [EPOCH + timedelta(days) for days in rng.choice(12_000, rows, replace=False).tolist()]
    return pl.DataFrame(
        {
            "sex": rng.choice(["f", "m"], rows),
            "income": income,
            "born": [day.replace(day=max(day.day, 2)) for day in born],
            "employer": rng.choice(["Mill", "School", "Clinic"], rows),
            "arrears": rng.integers(0, 90, rows).astype(str),
            "lien": np.zeros(rows),
            "region": rng.choice(["north", "south"], rows),
            "applied": [date(2024, 1, 1) + timedelta(days) for days in rng.integers(0, 300, rows).tolist()],
            "repaid": (rng.random(rows) < expit(0.8 + 3 * (np.log(income) - 10.5))) * 1,
        }
    )


def planted(table, **cells):
    """Each column's values go into its first rows."""
    return table.with_columns(table[name].clone().scatter(range(len(each)), each) for name, each in cells.items())


SECRETS = {
    "employer": ["Quillfeather"] * 4 + ["Thistledown"],
    "arrears": ["Garnisheed", "Garnisheed", "987654321", "987654321"],
    "lien": [48_613.0],
    "region": ["Puffinholm"],
    "income": [731_957.0],
}
TABLE = planted(loans(), **SECRETS)
REVIEWED = SPEC | {"monitor": ["region"], "time": "applied"}
JOBS = {
    **{learner: {"learner": learner} for learner in LEARNERS},
    "paper": {"algorithm": "paper:lr"},
    "strata": {"selection_features": ["employer", "income", "born", "region"]},
    "population": {"protected": ["sex", "region"], "monitor": []},
}


@cache
def job(name):
    # A population that holds the training rows must not count them twice.
    population = pl.concat([TABLE, loans(seed=1)]).drop("repaid") if name == "population" else None
    with TemporaryDirectory() as folder:  # only a file's column can be one of numbers with words
        TABLE.write_csv(path := Path(folder, "loans.csv"))
        return train(REVIEWED | JOBS[name], read_table(path), population, TABLE.head(300))


def stored(model):
    return zipfile.ZipFile(io.BytesIO(model.to_bytes())).read("model.json").decode()


def artefacts(name):
    model, report = job(name).model, job(name).report
    texts = [stored(model), report.model_dump_json(), model.weights().model_dump_json()]
    formats = {"mlp": [], "scorecard": ["sql", "scorecard"]}.get(name, ["sql"])
    return "\n".join(texts + [model.export(each) for each in formats])


def checks(name):
    return "\n".join(map(job(name).model.export, ["onnx_check"] if name == "mlp" else ["onnx_check", "sql_check"]))


def numbers_in(text):
    return np.unique([float(each) for each in re.findall(r"-?\d+(?:\.\d+)?(?:e-?\d\d?\b)?", text)])


def nearest(numbers, wanted):
    """The least distance between any two of them."""
    numbers = np.sort(numbers)
    places = np.searchsorted(numbers, wanted)
    return min(np.abs(numbers.take(places - side, mode="clip") - wanted).min() for side in (0, 1))


@pytest.mark.parametrize("name", JOBS)
def test_nothing_stored_or_exported_names_a_value_of_few_rows(name):
    text = (artefacts(name) + job(name).model.export("onnx").decode("latin-1") + checks(name)).lower()
    secrets = ["quillfeather", "thistledown", "garnisheed", "987654321", "48613", "puffinholm", "731957"]
    assert [each for each in secrets if re.search(rf"\b{each}\b", text)] == []
    assert "clinic" in text


@pytest.mark.parametrize("name", JOBS)
def test_no_bound_edge_or_split_is_a_rows_number_or_halfway_between_two(name):
    model, text = job(name).model, artefacts(name)
    numbers, columns = numbers_in(text), {column.name: column for column in model.document.columns}
    for column, own in (columns["income"], TABLE["income"]), (columns["born"], TABLE["born"].to_physical()):
        values = np.sort(own.to_numpy().astype(float))
        telling = values if column.type == "date" else np.append(values, (values[1:] + values[:-1]) / 2)
        assert nearest(numbers * column.scale + column.center, telling) > 1e-6
    assert nearest(numbers, TABLE["income"].to_numpy()) > 1e-6
    assert nearest(numbers_in(checks(name)), TABLE["income"].to_numpy()) > 1e-6
    assert not {str(day) for day in TABLE["born"]} & set(re.findall(r"\d{4}-\d\d-\d\d", text))


@pytest.mark.parametrize("name", ["logistic", "mlp"])
def test_no_stored_score_or_knot_is_one_rows(name):
    model = job(name).model
    margins = model.policy.margins(model.encoder.encode(TABLE.tail(-5), table="the rows"))
    assert nearest(model.document.risk.margins, margins) > 1e-9
    assert nearest(model.document.score_distribution.edges, expit(margins)) > 1e-9


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_rare_value_scores_and_warns_as_an_unseen_one(learner):
    usual = TABLE.row(9, named=True)
    for model in job(learner).model, Model.from_bytes(job(learner).model.to_bytes()):
        for name, rare, unseen, code in (
            ("employer", "Quillfeather", "Elsewhere", "unseen_category"),
            ("arrears", 987_654_321, 123_456_789, "out_of_range"),
            ("arrears", "Garnisheed", "Elsewhere", "unseen_category"),
            ("lien", 48_613, 7, "out_of_range"),
        ):
            own, other = (model.score([usual | {name: value}], explain=True) for value in (rare, unseen))
            assert (own.scores, own.warnings, own.row_warnings) == (other.scores, other.warnings, other.row_warnings)
            assert [(each.column, each.code) for each in own.row_warnings] == [(name, code)]
            first, second = ([each.contribution for each in one.reasons[0].contributions] for one in (own, other))
            assert first == second
        assert refusal(model.score, [usual | {"arrears": "12o0"}]).code == "invalid_number"
    assert "rare_words" in codes(job(learner).report)


def fitted(table, **options):
    return fit_tables(Spec.parse(SPEC | {"features": ["income", "employer"]} | options), table).model


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("value", ["Quillfeather", None])
def test_a_value_alone_in_the_pool_leaves_the_predictor_of_the_commonest(learner, value):
    table = loans()
    commonest = table["employer"].mode().item()
    lone, plain = (fitted(planted(table, employer=[each]), learner=learner, rho=0) for each in (value, commonest))
    assert lone.document.scorer == plain.document.scorer
    assert lone.document.columns == plain.document.columns


def test_five_rows_make_a_category_a_blank_or_a_pool():
    def column(cells):
        return fitted(planted(loans(), employer=cells)).document.columns[0]

    assert ["Depot" in column(["Depot"] * rows).categories for rows in (4, 5)] == [False, True]
    assert [column([None] * rows).has_missing for rows in (4, 5)] == [False, True]
    assert [column([*"abcde"][:rows]).has_other for rows in (4, 5)] == [False, True]


def test_the_largest_number_leaves_no_trace_in_its_column():
    first, second = (fitted(planted(loans(), income=[each])).document for each in (731_957.0, 5_408_113.0))
    assert (first.columns, first.scorer) == (second.columns, second.scorer)


def test_a_column_that_few_rows_fill_stores_none_of_their_numbers():
    table = loans().with_columns(bonus=pl.Series([8_317.0, 9_411.0] + [None] * 598))
    bonus = fitted(table, features=["bonus", "income"]).document.columns[0]
    assert (bonus.center, bonus.scale, bonus.low, bonus.high, bonus.usual) == (0, 1, 0, 0, (0, 0))


def test_value_labels_of_few_rows_are_not_stored(tmp_path):
    table = loans().select("sex", "income", "repaid", employer=pl.int_range(600) % 2, name=pl.int_range(600))
    labels = {"employer": {0: "Mill", 1: "School", 2: "Quillfeather"}, "name": {k: f"Person{k}" for k in range(600)}}
    (path := tmp_path / "loans.sav").write_bytes(
        saved("sav", planted(table, employer=[2]), variable_value_labels=labels)
    )
    model = train(SPEC | {"ignore": ["name"]}, read_table(path)).model
    assert not re.search("quillfeather|person7", stored(model).lower())
    by_code, by_label = (model.score({"income": [3e4], "employer": [each]}) for each in (1, "School"))
    assert by_code == by_label


@pytest.mark.parametrize(("negatives", "warns"), [(0, True), (4, True), (40, False)])
def test_a_negative_amount_warns_unless_training_had_enough_of_them(negatives, warns):
    model = fitted(planted(loans(), income=(-100.5 - np.arange(negatives)).tolist() or [1.0]))
    rows = [{"income": amount, "employer": "Mill"} for amount in (-0.5, 0)]
    for scored in model.score(rows), model.score_records(rows), model.score_records(rows[:1]):
        assert [(each.row, each.code) for each in scored.row_warnings] == ([(1, "out_of_range")] if warns else [])
        assert ["below 0" in each.message for each in scored.warnings] == ([True] if warns else [])


def test_an_audit_names_no_rare_value_and_does_not_miss_the_models():
    model = job("population").model
    audit = audit_model(model, planted(loans(seed=2), employer=["Brackenfield"], region=["Sealskerry"]))
    assert not re.search("brackenfield|sealskerry", audit.model_dump_json().lower())
    assert "absent_group" not in codes(audit_model(model, loans(seed=2)))


def test_the_sketch_does_not_hold_the_inputs_of_a_group_of_one():
    document = json.loads(stored(fitted(planted(loans(), sex=["x"]))))
    assert document["groups"] == [["f"], ["m"], ["(rare value 1)"]]
    assert [len(set(each["train"][2])) for each in document["sketch"]["columns"]] == [1, 1]


def test_a_search_names_no_rare_value():
    table = planted(loans(1_500), employer=["Quillfeather"], region=["Puffinholm"] * 4)
    grid = {"learners": ["logistic"], "limits": [0.5], "drop_features": 0}
    found = search(SPEC | {"protected": ["sex", "region"], "search": grid}, table, table.vstack(loans()).drop("repaid"))
    text = found.report.model_dump_json()
    assert not re.search("quillfeather|puffinholm", text.lower())
    assert "(rare value 1)" in text
