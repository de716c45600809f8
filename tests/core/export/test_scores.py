"""Every export gives the model's own answers."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

from fairshift import Model, train
from fairshift.features.column import Column
from fairshift.policy.predictors import LinearPredictor
from fairshift.policy.trees import Tree, TreeEnsemble
from fairshift.tables import ReadOptions, read_table
from tests.core.export import lender
from tests.core.export.targets import on_onnxruntime
from tests.core.support import FEW, model_of

RELEASED = Path(__file__).resolve().parents[2] / "fixtures" / "0.1.0"
DATABASES = ["sqlite", "postgres", "duckdb", "mysql"]
TARGETS = [*DATABASES, "onnx"]
RELEASED_PAIRS = [(learner, target) for learner in ("logistic", "boosted_trees") for target in TARGETS] + [
    ("mlp", "onnx")
]
PAIRS = RELEASED_PAIRS + [("scorecard", target) for target in TARGETS]


def assert_same(answers, model, frame):
    scored = model.score(frame)
    assert answers["prediction"] == scored.predictions
    np.testing.assert_allclose(answers["score"], scored.scores, rtol=0, atol=1e-8)
    np.testing.assert_allclose(np.array(answers["risk"], float), scored.risks or np.nan, rtol=0, atol=1e-8)
    assert answers.get("points") == scored.points


def rebuilt(model, **fields):
    return Model(model.document.model_copy(update=fields))


@pytest.mark.parametrize(("learner", "target"), PAIRS)
def test_ten_thousand_rows_with_every_kind_of_cell(learner, run):
    model, rows = lender.model(learner), lender.new_rows()
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize(("learner", "target"), PAIRS)
def test_risks_that_read_the_inputs(learner, run):
    plain, rows = lender.model(learner), lender.new_rows(300)
    correction = LinearPredictor.of(np.random.default_rng(0).normal(0, 0.3, plain.encoder.width + 1))
    model = rebuilt(plain, risk=plain.document.risk.model_copy(update={"correction": correction}))
    assert model.score(rows).risks != pytest.approx(plain.score(rows).risks, abs=0.01)
    assert_same(run(model, rows), model, rows)


def test_those_rows_have_every_kind_of_cell():
    model = lender.model("boosted_trees")
    columns = {column.name: column for column in model.encoder.columns}
    assert columns["branch"].has_other
    assert columns["ltv"].words == ["Exempt"]
    assert columns["months_since_arrears"].untrained_codes == [-7]
    assert columns["opened"].type == "date"
    assert {-9, -8} <= set(columns["months_since_arrears"].codes)
    assert sorted(columns[lender.NAME].categories) == sorted(lender.CATEGORIES)
    assert -999 in model.rules.rule_for("income").missing_values
    found = {warning.code for warning in model.score(lender.new_rows()).warnings}
    assert found == {"unexpected_missing", "unseen_category", "out_of_range"}


@pytest.mark.parametrize(("learner", "target"), RELEASED_PAIRS)
def test_models_of_the_last_release(learner, run):
    model = Model.load(RELEASED / f"{learner}.fairshift")
    rows = lender.new_rows()
    assert model.score(rows).risks is None
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize(("learner", "target"), PAIRS)
@pytest.mark.parametrize("rows", [0, 1])
def test_no_row_and_one_row(learner, rows, run):
    model, frame = lender.model(learner), lender.new_rows().head(rows)
    assert run(model, frame)["score"] == pytest.approx(model.score(frame).scores)


def random_tree(rng, slots, thresholds, *, chain):
    """31 leaves, the most that is fitted. As a chain it is also as deep as can be."""
    children, open_ends = [[0] * 30, [0] * 30], [(0, 0), (1, 0)]
    for split in range(1, 30):
        side, parent = open_ends.pop(-rng.integers(1, 3) if chain else rng.integers(len(open_ends)))
        children[side][parent] = split
        open_ends += [(0, split), (1, split)]
    for leaf, (side, parent) in enumerate(open_ends):
        children[side][parent] = ~leaf
    leaf_count, internal_count = rng.integers(1, 90, 31).tolist(), [0] * 30
    for split in reversed(range(30)):
        internal_count[split] = sum(
            leaf_count[~s[split]] if s[split] < 0 else internal_count[s[split]] for s in children
        )
    features = rng.choice(slots, 30).tolist()
    return Tree(
        split_feature=features,
        threshold=[thresholds(slot) for slot in features],
        left_child=children[0],
        right_child=children[1],
        internal_count=internal_count,
        leaf_value=rng.normal(0, 0.5, 31).tolist(),
        leaf_count=leaf_count,
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("count", [0, 6])
def test_the_deepest_trees_and_none(count, run):
    model, rng = lender.model("boosted_trees"), np.random.default_rng(0)
    encoder, rows = model.encoder, lender.new_rows().head(300)
    amounts = [
        start for column, start in zip(encoder.columns, encoder.starts, strict=True) if column.type != "category"
    ]
    slots = [start + step for start in encoder.starts for step in (0, 1)] + 2 * amounts

    def threshold(slot):
        return rng.uniform(-0.5, 0.5) if slot in amounts else 1e-35

    trees = [random_tree(rng, slots, threshold, chain=number % 2) for number in range(count)]
    forest = TreeEnsemble(trees=trees, intercept=0.1, width=encoder.width)
    split = {np.searchsorted(encoder.starts, slot, "right") - 1 for tree in trees for slot in tree.split_feature}
    averages = [rng.normal() * (place in split) for place in range(len(encoder.columns))]
    model = rebuilt(model, scorer=forest.model_dump(), average_contributions=averages)
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("target", TARGETS)
def test_margins_too_large_to_exponentiate(run):
    model = lender.model("logistic")
    huge = {"coefficients": [1e4 * each for each in model.document.scorer["coefficients"]], "intercept": 0.0}
    model, rows = rebuilt(model, scorer=huge), lender.new_rows().head(200)
    assert {0.0, 1.0} <= set(model.score(rows).scores)
    assert_same(run(model, rows), model, rows)


def wide_model(columns):
    model = model_of({"monotone": {}}, FEW)
    place = model.encoder.names.index("income")
    profile = {name: [getattr(model.document.profile, name)[place]] * columns for name in ("edges", "shares")}
    return rebuilt(
        model,
        columns=[Column(name=f"x{number}", type="number", has_missing=False) for number in range(columns)],
        scorer={"coefficients": [0.03, 0.0] * columns, "intercept": 0.0},
        average_contributions=[0.01] * columns,
        approved_contributions=[],
        profile=model.document.profile.model_copy(update=profile),
        sketch=None,
    )


@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_more_terms_than_an_expression_may_be_deep(run):
    model = wide_model(1_100)
    cells = np.random.default_rng(0).integers(-2, 3, (3, 1_100)).astype(str)
    rows = pl.DataFrame(cells, schema=model.encoder.names)
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("classes", [(False, True), (2, 1), (0.5, 1.5), ('it\'s "bad"', "gut ✓")])
def test_predictions_are_the_labels_own_values(classes, run):
    model, rows = rebuilt(lender.model("logistic"), classes=classes, label_values=None), lender.new_rows().head(20)
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("target", TARGETS)
def test_other_spellings_and_types(run):
    model = lender.model("logistic")
    rows = (
        lender.new_rows()
        .head(6)
        .with_columns(
            pl.Series(lender.NAME, ["Zu\u0308rich", "zürich.", '\xa0say\n "NO"', "Zurich", "A|(B", "b"]),
            guarantor=pl.Series([True, False, None] * 2),
            insured=pl.Series(["1", "0", "Yes", "N", "TRUE", "2"]),
            term=pl.Series([12.0, 24.0, 24.5, -999.0, None, 48.0]),
            opened=pl.Series([datetime(2012, 5, day, 23, 59) for day in range(1, 7)]),
        )
    )
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("target", DATABASES)
def test_a_table_of_nothing_but_text(run):
    model, rows = lender.model("logistic"), lender.new_rows().head(500).cast(pl.String).fill_null("")
    assert_same(run(model, rows), model, rows)


def trained_on(frame, folder, **options):
    frame.write_csv(folder / "loans.csv")
    return train(
        FEW.spec | {"unlabelled": "unselected"}, read_table(folder / "loans.csv", ReadOptions(**options))
    ).model


@pytest.mark.parametrize("target", TARGETS)
def test_spellings_that_training_kept_apart(run, tmp_path):
    grades = pl.Series("grade", np.resize(["Aa", "AA", "aa", "b", "É", "é"], len(FEW.applicants)))
    model = trained_on(FEW.applicants.with_columns(grades), tmp_path, merge_spellings=False)
    rows = FEW.test.head(9).with_columns(grade=pl.Series(["Aa", "AA", "aa", "aA", " AA ", "b", "B", "É", "é"]))
    assert len(model.encoder.columns[model.encoder.names.index("grade")].categories) == 6
    assert_same(run(model, rows), model, rows)


@pytest.mark.parametrize("target", DATABASES)
def test_a_point_that_grouped_thousands_in_training_is_not_taken_for_decimals(run, tmp_path):
    written = [f"{amount:_.2f}".replace(".", ",").replace("_", ".") for amount in FEW.applicants["income"]]
    model = trained_on(FEW.applicants.with_columns(income=pl.Series(written)), tmp_path)
    numbers = FEW.test.head(2).with_columns(income=pl.Series([41.125, 41_125]))
    assert_same(run(model, numbers), model, numbers)
    assert run(model, numbers.with_columns(income=pl.Series(["41.125", "41125"])))["score"] == [
        None,
        pytest.approx(model.score(numbers).scores[1]),
    ]


UNREADABLE = [("income", "12,5"), ("ltv", "80 or so"), ("opened", "03/04/2012"), ("opened", "2013-02-29")]


@pytest.mark.parametrize("learner", ["logistic", "scorecard", "boosted_trees"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("column", "cell"), UNREADABLE)
def test_a_cell_in_another_form_never_gets_a_decision(learner, target, column, cell, run):
    cell = np.inf if (target, column) == ("onnx", "income") else cell
    model, rows = lender.model(learner), lender.new_rows().head(1).with_columns(pl.lit(cell).alias(column))
    if target in DATABASES:
        assert set(map(tuple, run(model, rows).values())) == {(None,)}
    else:
        with pytest.raises(Exception, match=f"column '{column}' has a cell"):
            run(model, rows)


def test_onnx_counts_days_as_the_calendar_does():
    days = pl.date_range(date(1899, 12, 1), date(2101, 3, 2), "13d", eager=True)
    model = lender.model("logistic")
    columns = [
        c.model_copy(update={"low": -1e6, "high": 1e6}) if c.type == "date" else c for c in model.encoder.columns
    ]
    model, rows = rebuilt(model, columns=columns), lender.new_rows().head(len(days)).with_columns(opened=days)
    assert_same(on_onnxruntime(model.export("onnx"), rows), model, rows)


@pytest.mark.parametrize("learner", sorted({learner for learner, _ in PAIRS}))
def test_onnx_files_are_valid_and_take_the_raw_columns(learner):
    model = lender.model(learner)
    file = onnx.load_from_string(model.export("onnx"))
    onnx.checker.check_model(file, full_check=True)
    assert [each.name for each in file.graph.input] == [
        f"{n}_input" if n == "score" else n for n in model.encoder.names
    ]
    assert [each.name for each in file.graph.output][:3] == ["prediction", "score", "risk"]
