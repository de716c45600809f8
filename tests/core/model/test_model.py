import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from fairshift import Model, train
from tests.core.support import FEW, LOANS, refusal, trained


def rewritten(model, change):
    document = json.loads(zipfile.ZipFile(io.BytesIO(model.to_bytes())).read("model.json"))
    change(document)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("model.json", json.dumps(document))
    return buffer.getvalue()


def test_published_coefficients_reproduce_the_scores():
    table = FEW.train.with_columns(pl.when(pl.col("age") != 40).then(pl.col("income")))
    model = train(FEW.spec, table, FEW.population).model
    weights = model.weights()
    by_feature = {each.feature: each.coefficient for each in weights.coefficients}

    def term(name, value):
        if value is None:
            return by_feature[f"{name} is missing"]
        return by_feature[f"{name}={value}"] if isinstance(value, str) else by_feature[name] * value

    margins = [weights.intercept + sum(term(c.name, row[c.name]) for c in model.inputs) for row in table.to_dicts()]
    assert expit(margins) == pytest.approx(model.score(table).scores)
    assert sum(cell.rows * cell.weight for cell in weights.cells) == pytest.approx(len(table))
    assert all(cell.low <= cell.weight <= cell.high for cell in weights.cells)


@pytest.mark.parametrize(
    ("values", "positive"), [((0, 1), None), ((False, True), None), ((2.5, 1.0), 1), (("bad", "good"), "Good")]
)
def test_predictions_are_the_users_own_values(values, positive):
    table = FEW.train.with_columns(repaid=pl.Series([values[outcome == "yes"] for outcome in FEW.train["repaid"]]))
    scored = Model.from_bytes(train(FEW.spec | {"positive_label": positive}, table).model.to_bytes()).score(table)
    assert scored.predictions == [values[score > 0.5] for score in scored.scores]
    assert np.mean(np.array(scored.predictions) == table["repaid"].to_numpy()) > 0.65
    assert isinstance(scored.predictions[0], type(values[0]) if values[0] != 2.5 else int | float)


def test_scoring_errors_name_the_row_and_column_and_not_the_value():
    model, good = trained().model, LOANS.test.row(0, named=True)
    error = refusal(model.score_records, [good, good | {"income": "secret"}])
    assert (error.code, error.row, error.field, "secret" in error.message) == ("invalid_number", 2, "income", False)
    error = refusal(model.score_records, [{name: value for name, value in good.items() if name != "age"}])
    assert (error.code, error.row, error.field) == ("unknown_column", 1, "age")


@pytest.mark.parametrize(
    ("learner", "change"),
    [
        ("logistic", lambda d: d.pop("columns")),
        ("logistic", lambda d: d["scorer"]["coefficients"].pop()),
        ("logistic", lambda d: d["columns"][0].update(scale=0)),
        ("logistic", lambda d: d["columns"][0].update(scale=1e-320)),
        ("logistic", lambda d: d["scorer"].update(intercept=1e308)),
        ("logistic", lambda d: d["profile"]["shares"].pop()),
        ("logistic", lambda d: d.update(learner="mlp")),
        ("boosted_trees", lambda d: d["scorer"]["trees"][0]["left_child"].__setitem__(0, 0)),
        ("boosted_trees", lambda d: d["scorer"]["trees"][0]["split_feature"].__setitem__(0, 10**6)),
        ("mlp", lambda d: d["scorer"]["weights"][3].pop()),
    ],
)
def test_a_damaged_file_is_refused(learner, change):
    assert Model.from_bytes(rewritten(trained(learner).model, len)).learner == learner
    assert refusal(Model.from_bytes, rewritten(trained(learner).model, change)).code == "invalid_model"


def test_other_files_and_later_formats_are_refused():
    for data in (b"", b"\x80\x04K\x01.", trained().model.to_bytes()[:-40]):
        assert refusal(Model.from_bytes, data).code == "invalid_model"
    later = rewritten(trained().model, lambda d: d.update(format_version=99))
    assert "Upgrade" in refusal(Model.from_bytes, later).message
