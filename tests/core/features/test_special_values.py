"""Numbers that are not amounts, and words among numbers."""

from typing import get_args

import numpy as np
import polars as pl
import pytest

from fairshift import Model
from fairshift.evidence.inputs import read_amounts
from fairshift.spec import LearnerName, Spec
from fairshift.tables import CellRules
from fairshift.training.fit import fit_tables
from tests.core.support import codes, refusal

EVERY_LEARNER = get_args(LearnerName)
SPEC = {"label": "repaid", "protected": ["sex"], "tolerance": 1}
# The codes lie among the amounts and in no order of risk, so that no slope or outlier rule can stand in for them.
CHANCES = {-9: 0.15, -8: 0.9, 50: 0.4}
SPECIAL = {"special_values": {"months": list(CHANCES)}}


def bureau(rows=3_000, seed=0):
    rng = np.random.default_rng(seed)
    months = rng.uniform(-20, 100, rows).round(1) + 0.05
    chance = 1 / (1 + np.exp(-(months - 10) / 30))
    kind = rng.integers(0, 8, rows)
    for index, (code, risk) in enumerate(CHANCES.items()):
        months[kind == index], chance[kind == index] = code, risk
    return pl.DataFrame({"months": months, "sex": rng.choice(["f", "m"], rows), "repaid": rng.random(rows) < chance})


def with_words(table, words):
    return table.with_columns(pl.col("months").cast(pl.String).replace({f"{code}.0": w for code, w in words.items()}))


TABLE = bureau()
WORDED = with_words(TABLE, {-9: "Exempt", -8: "<5", 50: None})


def fit(table=TABLE, population=None, **options):
    return fit_tables(Spec.parse(SPEC | options), table, population).model


def scores(model, values):
    records = [{"months": value} for value in values]
    singly = [model.score_records([record]).scores[0] for record in records]
    assert singly == model.score(records).scores == model.score_records(records).scores
    return singly


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_three_codes_with_three_risks_get_three_effects(learner):
    model = Model.from_bytes(fit(learner=learner, **SPECIAL).to_bytes())
    assert scores(model, CHANCES) == pytest.approx(list(CHANCES.values()), abs=0.08)
    assert "likely_code" not in codes(model.document)


def test_no_code_is_taken_for_an_amount():
    far = TABLE.with_columns(pl.col("months").replace({-9: -99_999.0, -8: 7e9}))
    model = fit(far, special_values={"months": [-99_999, 7e9, 50]})
    (column,), (alone,) = (
        model.document.columns,
        fit(TABLE.filter(~pl.col("months").is_in([-9.0, -8.0, 50.0]))).document.columns,
    )
    for field in ("center", "scale", "low", "high", "usual"):
        assert column[field] == alone[field]
    assert model.score(far).warnings == []
    assert not {"wild_values", "likely_code"} & set(codes(model.document))
    edges = np.array(model.document.profile.edges[0]) * column.scale + column.center
    assert -20 < edges.min() < edges.max() < 101
    amounts = read_amounts(TABLE["months"], Spec.parse(SPEC | SPECIAL), CellRules())
    assert np.isnan(amounts).sum() == TABLE["months"].is_in([-9.0, -8.0, 50.0]).sum()


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_codes_are_free_while_amounts_are_monotone(learner):
    model = fit(learner=learner, monotone={"months": "increasing"}, **SPECIAL)
    assert (np.diff(scores(model, np.arange(-20.5, 100, 3).tolist())) >= 0).all()
    assert scores(model, CHANCES) == pytest.approx(list(CHANCES.values()), abs=0.08)


@pytest.mark.parametrize("learner", EVERY_LEARNER)
def test_a_code_that_training_never_had_is_neutral_like_a_blank(learner):
    model = fit(TABLE.head(600), learner=learner, special_values={"months": [-7, *CHANCES]})
    code, blank = scores(model, [-7, None])
    scored = model.score_records([{"months": -7}], explain=True)
    assert code == pytest.approx(blank)
    if table := model.points_table():  # a scorecard's reasons count from its best bin, and not from the average
        average = table.base + sum(each.share * each.points for each in table.columns[0].bins)
        assert scored.points[0] == pytest.approx(average, abs=1)
    else:
        assert scored.reasons[0].contributions[0].contribution == pytest.approx(0, abs=1e-9)
    assert [warning.column for warning in scored.warnings] == ["months"]
    assert "untrained_special_value" in codes(model.document)


def test_a_code_is_known_however_it_is_typed():
    table = TABLE.with_columns(pl.col("months").replace(-9, -999.9).cast(pl.Float32))
    model = fit(table, special_values={"months": [-999.9]})
    assert len({*scores(model, [-999.9, "-999.90"]), model.score(table.sort("months")).scores[0]}) == 1
    assert model.document.columns[0].untrained_codes == []


def test_a_column_of_nothing_but_codes_trains():
    model = fit(TABLE.filter(pl.col("months").is_in([-9.0, -8.0, 50.0])), **SPECIAL)
    assert scores(model, CHANCES) == pytest.approx(list(CHANCES.values()), abs=0.08)
    assert codes(model.score_records([{"months": 30}])) == ["out_of_range"]


@pytest.mark.parametrize(("options", "words"), [({}, "does not hold numbers"), ({"features": ["months"]}, "not among")])
def test_special_values_that_would_be_ignored_are_refused(options, words):
    table = TABLE.with_columns(region=pl.col("months").cast(pl.Int32).mod(2).replace_strict({0: "north", 1: "south"}))
    error = refusal(fit, table, special_values={"region": [-9]}, **options)
    assert (error.field, words in error.message) == ("special_values", True)


def test_words_and_a_blank_get_the_effects_that_codes_would():
    model = Model.from_bytes(fit(WORDED).to_bytes())
    assert (model.inputs[0].type, model.inputs[0].words) == ("number", ["<5", "Exempt"])
    expected = scores(fit(**SPECIAL), [-9, -9, -8, 50, 50, 12.5])
    assert scores(model, ["Exempt", " EXEMPT", "<5", None, "NA", 12.5]) == pytest.approx(expected, abs=1e-4)
    assert "number_words" in codes(model.document)
    for score in (model.score, model.score_records):
        error = refusal(score, [{"months": "Exempt"}, {"months": "Withheld"}])
        assert (error.code, error.row) == ("invalid_number", 2)


def test_a_word_that_only_the_population_has_is_untrained():
    model = fit(TABLE.head(600), with_words(bureau(600, seed=1), {-9: "Exempt"}))
    assert model.document.columns[0].untrained_words == ["Exempt"]
    word, blank = scores(model, ["Exempt", None])
    assert word == pytest.approx(blank)


def test_a_model_file_whose_column_does_not_fit_together_is_refused():
    document = fit(TABLE.head(300)).document
    for change in ({"aliases": {"yes": "seven"}}, {"untrained_words": ["Exempt"]}):
        model = Model(document)
        model.document = document.model_copy(update={"columns": [document.columns[0].model_copy(update=change)]})
        assert refusal(Model.from_bytes, model.to_bytes()).code == "invalid_model"
