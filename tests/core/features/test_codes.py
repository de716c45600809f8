"""Codes keep their meaning and their spelling from a lender's file to a score."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from fairshift import DecisionAuditSpec, Model, audit_decisions, train
from fairshift.features.outliers import find_outliers
from fairshift.spec import Spec
from fairshift.tables import ReadOptions, Table, read_table
from fairshift.training.fit import fit_tables
from tests.core.export.targets import by_adding_points, on_onnxruntime, on_sqlite
from tests.core.support import codes, refusal
from tests.core.tables.packages import saved

ROWS, SPEC = 1_200, {"label": "repaid", "protected": ["sex"], "tolerance": 1.0}
NEVER = date(9999, 12, 31)


def loans(chances, **more):
    """A column `x` with each of these values, and the chance of repaying that goes with it."""
    rng = np.random.default_rng(0)
    picks = rng.integers(len(chances), size=ROWS)
    repaid = rng.random(ROWS) < np.array(list(chances.values()))[picks]
    x = pl.Series(list(chances))[picks]
    return pl.DataFrame({"x": x, "sex": rng.choice(["f", "m"], ROWS), "repaid": repaid * 1}).with_columns(**more)


def fit(table, **options):
    spec = Spec.parse(SPEC | options)
    return Model.from_bytes((train if isinstance(table, Table) else fit_tables)(spec, table).model.to_bytes())


def scores(model, values):
    """As records; and a column of them must give the same."""
    found = model.score([{"x": value} for value in values]).scores
    assert model.score({"x": values}).scores == pytest.approx(found)
    return found


@pytest.fixture
def read(tmp_path):
    def read(content, model=None, **options):
        (tmp_path / "table").write_bytes(content.write_csv().encode() if isinstance(content, pl.DataFrame) else content)
        return read_table(
            tmp_path / "table", ReadOptions(**options), expect=model and model.inputs, rules=model and model.rules
        )

    return read


@pytest.mark.parametrize(
    ("amounts", "special"),
    [
        (range(7), [-9, -8, -7]),
        (range(10), [-9]),
        (range(4), [-1]),
        (range(1, 6), [-1]),
        (range(2), [-9]),
        (range(5), [-9, -1]),
        (range(0, 121, 30), [-2, -1]),
        (range(60), [-9, -8, -7, -6, -5]),
        (range(14), [96, 98]),
        (range(30), [97, 98, 99]),
        (range(-2, 3), [-9]),
        (range(-2, 9), []),
        (range(-10, 11, 5), []),
        ([-20, -5, 0, 5, 20], []),
        ([-1, 0], []),
        ([-1.5, 0, 1, 2], []),
        ([24, 36, 48, 96], []),
        (range(100), []),
    ],
    ids=str,
)
def test_codes_are_told_from_counts_and_scales(amounts, special):
    assert find_outliers(np.repeat([*amounts, *special], 20).astype(float)).codes == special


def test_codes_among_counts_have_their_own_effects_unless_a_direction_is_promised():
    chances = {-9: 0.2, -8: 0.9, 0: 0.8, 1: 0.65, 2: 0.5, 3: 0.35}
    model, held = fit(loans(chances)), fit(loans(chances), monotone={"x": "decreasing"})
    assert scores(model, list(chances)) == pytest.approx(list(chances.values()), abs=0.08)
    assert (np.diff(scores(held, list(chances))) <= 0).all()
    for each, words in ((model, "an effect of its own"), (held, "read as an amount, because `monotone`")):
        assert [words in note.message for note in each.document.warnings if note.code == "likely_code"] == [True]


@pytest.mark.parametrize("named", [{}, {"special_values": {"x": ["9999-12-31"]}}], ids=["unasked", "named"])
def test_a_date_for_never_is_no_late_date(named):
    dated = {date(2020, 1, 1) + timedelta(100 * n): 0.7 - 0.05 * n for n in range(10)}
    job = train(SPEC | named | {"learner": "scorecard"}, loans(dated | {NEVER: 0.95}))
    model, cells = job.model, [NEVER, max(dated), min(dated)]
    never, late, _ = found = scores(model, cells)
    assert never > 0.8 > 0.45 > late
    assert (model.inputs[0].codes, "likely_code" in codes(job.report)) == (["9999-12-31"], not named)
    assert model.score([{"x": NEVER}], explain=True).reasons[0].contributions[0].value == "9999-12-31"
    assert_exports_agree(model, list(map(str, cells)), found)


@pytest.mark.parametrize(("cells", "special"), [([1, 2], "9999-12-31"), ([date.min, NEVER], -9), ([1, 2], "0")])
def test_a_special_value_of_another_type_is_refused(cells, special):
    assert refusal(fit, loans(dict.fromkeys(cells, 0.5)), special_values={"x": [special]}).field == "special_values"


def assert_exports_agree(model, cells, expected):
    rows = pl.DataFrame({"x": cells})
    assert on_sqlite(model.export("sql", dialect="sqlite"), rows)["score"] == pytest.approx(expected)
    assert on_onnxruntime(model.export("onnx"), rows)["score"] == pytest.approx(expected)
    assert by_adding_points(model.export("scorecard"), rows)[0] == model.score(rows).points


@pytest.mark.parametrize(("low", "high", "inside"), [(97, 99, [97, 98.5, 99]), (-np.inf, -1, [-1, -0.5e9, -2.5])])
def test_a_range_that_spss_declares_missing_is_missing_wherever_rows_are_scored(read, low, high, inside):
    table = loans({float(n): 0.5 + n / 20 for n in range(8)} | {float(inside[0]): 0.1})
    model = fit(read(saved("sav", table, missing_ranges={"x": [{"lo": low, "hi": high}]})), learner="scorecard")
    cells = [None, *map(float, inside), 96.5, -0.5]
    found = scores(model, cells)
    assert found[1:4] == [found[0]] * 3
    assert found[0] < min(found[4:])
    assert scores(model, [cell and str(cell) for cell in cells]) == found
    assert model.score(read(pl.DataFrame({"x": cells, "id": 1}), model)).scores == found
    assert_exports_agree(model, cells, found)


@pytest.mark.parametrize("labels", [{}, {1: "car", 2: "home", 97: "refused"}], ids=["categorical", "labelled"])
def test_so_it_is_among_categories(read, labels):
    declared = {"missing_ranges": {"x": [{"lo": 97, "hi": 99}]}, "variable_value_labels": {"x": labels}}
    model = fit(read(saved("sav", loans({1: 0.6, 2: 0.9, 97: 0.1}), **declared)), categorical=["x"])
    assert len(set(scores(model, [None, 97, 99, "98.0", labels.get(97)]))) == 1


def test_codes_that_share_a_label_are_apart_as_inputs_and_one_as_outcomes_and_groups(read):
    table = loans({1: 0.8, 2: 0.8, 3: 0.2}, repaid=pl.col("repaid") * (1 + pl.int_range(ROWS) % 2))
    labels = {"x": {1: "car", 2: "other", 3: "Other"}, "repaid": {0: "bad", 1: "good", 2: "good"}}
    content = saved("dta", table, variable_value_labels=labels)
    model = fit(read(content), positive_label="good")
    assert (model.classes, scores(model, [2, 3])) == (("bad", "good"), pytest.approx([0.8, 0.2], abs=0.06))
    assert model.score(read(content, model)).scores == model.score(read(content)).scores == model.score(table).scores
    ruled = fit(read(content), positive_label="good", rules=[{"name": "purpose", "where": {"x": "other"}}])
    for rows in (table, read(content), read(content, ruled)):
        assert [bool(met) for met in ruled.score(rows).rules] == (table["x"] > 1).to_list()
    spec = DecisionAuditSpec(decision="repaid", positive_decision="good", protected=["x"])
    assert len(audit_decisions(read(content), spec).comparisons) == 1


def test_categories_keep_their_zeros_and_twins_their_own_effects(read):
    chances = {"1.1": 0.9, "1.10": 0.2, "2.50": 0.7, "3.0": 0.4, "4.A": 0.5}
    for table in (loans(chances), read(loans(chances))):
        model = fit(table, learner="scorecard")
        assert sorted(model.inputs[0].categories) == list(chances)
        found = scores(model, list(chances))
        assert found[0] > found[1] + 0.5
        assert scores(model, [1.1, 2.5, 3]) == [found[0], *found[2:4]]
    assert_exports_agree(model, list(chances), found)
    assert '"2.50"' in json.dumps(model.points_table().model_dump())
    twins = pl.DataFrame({"x": ["1.1", "1.10"]})
    assert model.score(read(twins, model)).scores == found[:2]
    assert "types=x:category" in refusal(model.score, read(twins)).message
    assert read(loans(chances), merge_spellings=True).frame["x"].n_unique() == 4


def test_curly_quotes_and_dashes_are_the_typed_ones():
    model, cells = (
        fit(loans({"St. John's": 0.9, "Self–employed": 0.1}), learner="scorecard"),
        ["St. John’s", "self-employed"],
    )
    assert (found := scores(model, cells)) == scores(model, ["St. John's", "Self–employed"])
    rows = pl.DataFrame({"x": cells})
    assert on_sqlite(model.export("sql", dialect="sqlite"), rows)["score"] == pytest.approx(found)
    assert on_onnxruntime(model.export("onnx"), rows)["score"] == pytest.approx(found)


@pytest.mark.parametrize(("good", "bad"), [("1.0", "0.0"), ("1.1", "1.10"), ("A", "a")])
def test_outcomes_are_as_the_data_and_the_spec_spell_them(good, bad):
    table = loans({1: 0.1, 2: 0.9}, repaid=pl.col("repaid").replace_strict({1: good, 0: bad}))
    model = fit(table, positive_label=good, negative_label=bad)
    assert model.score({"x": [1, 2]}).predictions == [bad, good]
    assert model.label_values.extended(good, bad, None, None) == model.label_values


def test_twin_outcomes_that_were_read_as_numbers_are_refused_with_the_remedy(read):
    table = loans({1: 0.1, 2: 0.9}, repaid=pl.col("repaid").replace_strict({1: "1.1", 0: "1.10"}))
    spec, as_text = SPEC | {"positive_label": "1.1", "negative_label": "1.10"}, read(table, types=["repaid:category"])
    for error in (refusal(train, spec, read(table)), refusal(train, spec, as_text, test=read(table).frame)):
        assert "types=COLUMN:category" in error.message


def test_a_table_of_counts_is_told_that_weights_are_none():
    rows = loans({n: n / 6 for n in range(1, 6)})
    counts = rows.group_by(pl.all(), maintain_order=True).len("w")
    assert "weights_like_counts" in codes(fit(counts, weight="w").document)
    assert "weights_like_counts" not in codes(fit(rows.with_columns(w=pl.int_range(ROWS) % 9 + 1), weight="w").document)


def test_a_reference_group_without_approvals_is_named():
    rows = loans({1: 0.5}, repaid=pl.col("repaid") * (pl.col("sex") == "f"))
    spec = DecisionAuditSpec(decision="repaid", protected=["sex"], criterion="impact_ratio", reference={"sex": "m"})
    assert "nobody is approved among sex=m" in audit_decisions(rows, spec).verdict.summary
    assert "no row gets" in audit_decisions(rows.with_columns(repaid=0), spec).verdict.summary
