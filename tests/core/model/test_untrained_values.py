"""Values that training never had: neutral in new models, described truly in old ones, and marked on their rows."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fairshift import Model
from fairshift.policy import shapley
from tests.core.model.test_model import rewritten
from tests.core.support import FEW, LEARNERS, model_of, refusal

RELEASED = Path(__file__).resolve().parents[2] / "fixtures" / "0.1.0"
ROWS = FEW.test.head(30)
ODD = ROWS.with_columns(income=None, region=pl.lit("moon"), housing=None)


@cache
def model(learner, *, monotone=False):
    return model_of({"learner": learner, "monotone": {"debt_ratio": "decreasing"} if monotone else {}}, FEW)


def contributions(reason):
    return {each.column: each.contribution for each in reason.contributions}


@pytest.mark.parametrize(("learner", "monotone"), [*((each, False) for each in LEARNERS), ("boosted_trees", True)])
def test_they_contribute_nothing_and_the_reasons_add_up(learner, monotone):
    own = model(learner, monotone=monotone)
    scored = own.score(ODD, explain=True)
    for reason in scored.reasons:
        parts = contributions(reason)
        assert (parts["income"], parts["region"], parts["housing"]) == (0, 0, 0)
        assert reason.baseline + sum(parts.values()) == pytest.approx(reason.margin, abs=1e-9)
    assert scored.scores == [own.score_records([row]).scores[0] for row in ODD.to_dicts()]
    assert scored.scores == own.score(pl.concat([ROWS, ODD], how="vertical_relaxed")).scores[30:]
    (empty,) = own.score_records([dict.fromkeys(ROWS.columns)], explain=True).reasons
    assert empty.margin == pytest.approx(empty.baseline, abs=1e-9)


@pytest.mark.parametrize("learner", ["logistic", "boosted_trees"])
def test_a_monotone_score_stays_so_beside_them(learner):
    steps = np.linspace(-0.5, 2, 60)
    scores = np.array([model(learner, monotone=True).score(ODD.with_columns(debt_ratio=x)).scores for x in steps])
    assert (np.diff(scores, axis=0) <= 1e-12).all()
    assert (scores[0] > scores[-1]).all()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("released", [False, True])
def test_each_such_cell_is_marked_and_its_effect_told_truly(learner, released):
    own = Model.load(RELEASED / f"{learner}.fairshift") if released else model(learner)
    usual = ROWS.row(0, named=True)
    rows = [usual, usual | {"age": 410, "debt_ratio": 18.5}, usual | {"income": None}, usual | {"region": "moon"}]
    scored = own.score(rows)
    assert scored == own.score_records(rows)
    assert [(each.row, each.column, each.code) for each in scored.row_warnings] == [
        (2, "age", "out_of_range"),
        (2, "debt_ratio", "out_of_range"),
        (3, "income", "unexpected_missing"),
        (4, "region", "unseen_category"),
    ]
    told = {each.column: each.message for each in scored.warnings}
    assert ("either way" in told["income"], "neither for nor against" in told["income"]) == (released, not released)
    assert ("as it is" in told["age"], "held at a bound" in told["age"]) == (released, not released)
    if released:
        mean = next(column.center for column in own.document.columns if column.name == "income")
        assert scored.scores[2] == own.score([usual | {"income": mean}]).scores[0]
    else:
        assert scored.scores[1] == own.score([usual | {"age": 4_100, "debt_ratio": 185}]).scores[0]
    assert own.score(FEW.test).row_warnings == []


@pytest.mark.parametrize("learner", LEARNERS)
def test_renaming_categories_changes_no_score(learner):
    names = pl.col("purpose", "region", "housing", "employment").str.reverse()
    tables = {name: getattr(FEW, name).with_columns(names) for name in ("train", "population", "test")}
    renamed = model_of({"learner": learner}, type(FEW)(**vars(FEW) | tables))
    assert renamed.score(tables["test"]).scores == model_of({"learner": learner}, FEW).score(FEW.test).scores


DAMAGE = {
    "cut-off": lambda d: d.update(cut_off="high"),
    "monotone column": lambda d: d.update(monotone=["height"]),
    "monotone category": lambda d: d.update(monotone=["region"]),
    "no favourable value": lambda d: d["label_values"].update(favourable=[]),
    "labels swapped": lambda d: d["label_values"].update(favourable=["no"], unfavourable=["yes"]),
    "bounds crossed": lambda d: d["columns"][0].update(low=3, high=-3),
    "codes without coefficients": lambda d: d["columns"][0].update(codes=[999]),
    "filter": lambda d: d["sketch"]["train"].update(bloom_filter="!"),
    "short histogram": lambda d: d["sketch"]["train"]["histogram"].pop(),
    "empty histogram": lambda d: d["sketch"]["train"].update(histogram=[0] * 256),
    "sketched column": lambda d: d["sketch"]["columns"][0].update(place=99),
    "sketched groups": lambda d: d["sketch"]["columns"][0]["train"].pop(),
    "sketched population": lambda d: d["sketch"]["columns"][0].update(population=[]),
    "rules": lambda d: d.update(rules=[1]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_the_second_formats_fields_is_refused(damage):
    assert refusal(Model.from_bytes, rewritten(model("logistic"), DAMAGE[damage])).code == "invalid_model"


@pytest.mark.parametrize("learner", LEARNERS)
def test_loading_and_scoring_import_nothing_that_trains(learner, tmp_path):
    model(learner).save(tmp_path / "model")
    code = (
        "import sys, fairshift; model = fairshift.Model.load(sys.argv[1]); "
        f"model.score({ODD.head(2).to_dicts()!r}, explain=True); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True).split())
    assert not {f"fairshift.{name}" for name in ("solver", "learners", "training", "paper", "uncertainty")} & loaded
    assert learner == "boosted_trees" or not {"sklearn", "lightgbm"} & loaded  # LightGBM imports scikit-learn itself


@pytest.mark.parametrize("tabulated", [0, 1, 10])
@pytest.mark.parametrize("centred", [frozenset(), frozenset({0})])
def test_trees_look_up_the_shapley_values_that_lightgbm_works_out(monkeypatch, tabulated, centred):
    monkeypatch.setattr(shapley, "_MOST_TABULATED", tabulated)
    own = Model.from_bytes(model("boosted_trees").to_bytes())
    trees, encoder = own.policy.predictor, own.encoder
    rows = encoder.encode(pl.concat([ROWS, ODD], how="vertical_relaxed"), table="")
    rows.values[np.isin(rows.slots, list(centred))] = 0
    untrained = encoder.untrained[rows.slots]
    found = trees.untrained_contributions(rows, untrained, encoder, centred)
    assert np.abs(found).max() > 0.01
    assert np.allclose(found, trees.contributions(rows, encoder) * untrained, rtol=0, atol=1e-12)
    alone = [trees.untrained_contributions(rows.take([n]), untrained[[n]], encoder, centred)[0] for n in range(60)]
    assert np.array_equal(alone, found)


@pytest.mark.parametrize("learner", LEARNERS)
def test_one_record_gets_the_answer_and_warnings_of_a_table(learner):
    for row in [*ROWS.to_dicts(), *ODD.with_columns(age=410).head(5).to_dicts()]:
        assert model(learner).score_records([row]) == model(learner).score(pl.DataFrame([row]))
