"""The scorecard, as a lender uses it."""

import math

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from benchmarks import mortgages
from benchmarks.verdicts import Setting
from fairshift import Model, RFLearn2, train
from fairshift.learners import LEARNERS
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import FEW, LOANS, approved, codes, gap, margins_of, model_of, planned, trained

CARD = {"learner": "scorecard"}
PLAIN = CARD | {"label": "good", "protected": ["sex"], "constrain": False}


def added_up(table, row):
    """One applicant's points, from the table alone."""

    def holds(bin_, value):
        if value is None or bin_.kind != "range":
            return bin_.kind == "missing" if value is None else value in bin_.values
        return (bin_.low is None or value >= bin_.low) and (bin_.high is None or value < bin_.high)

    total = table.base
    for column in table.columns:
        listed = [bin_ for bin_ in column.bins if holds(bin_, row[column.name])]
        total += (listed or [column.bins[-1]])[-1].points
    return total


def card_of(columns, log_odds, seed=0, **options):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(columns, strict=False).with_columns(
        good=(rng.random(len(log_odds)) < expit(log_odds)) * 1, sex=rng.integers(2, size=len(log_odds))
    )
    model = fit_tables(Spec.parse(PLAIN | options), rows).model
    return model, {column.name: column.bins for column in model.points_table().columns}


def range_points(bins):
    return np.array([bin_.points for bin_ in bins if bin_.kind == "range"])


def test_it_is_fair_on_new_applicants_and_about_as_good_as_the_logistic_model():
    report = trained("scorecard").report
    assert report.verdict.status == "met"
    assert report.test.risk_difference < 0.06 < 0.1 < report.baselines.fair_on_train.test.risk_difference
    assert report.test.accuracy > trained().report.test.accuracy - 0.01


def test_the_points_in_the_report_add_up_to_every_decision():
    model, table = trained("scorecard").model, trained("scorecard").report.scorecard
    edge = table.columns[model.encoder.names.index("income")].bins[1].low
    rows = LOANS.test.head(1_500).with_columns(
        pl.col("age").shift(9),
        pl.col("region").replace("north", "moon"),
        pl.when(pl.int_range(1_500) < 50).then(edge).otherwise("income").alias("income"),
    )
    points, scored = [added_up(table, row) for row in rows.to_dicts()], model.score(rows)
    assert scored.points == points
    assert scored.predictions == ["yes" if each >= table.cut_off else "no" for each in points]
    assert table.cut_off in points
    assert [model.score_records([row]).points[0] for row in rows.to_dicts()] == points
    assert Model.from_bytes(model.to_bytes()).score(rows) == scored


def test_the_verdict_is_about_the_whole_points():
    report = trained("scorecard").report
    table = report.scorecard
    decisions = np.array([added_up(table, row) >= table.cut_off for row in LOANS.population.to_dicts()])
    assert report.verdict.estimate == pytest.approx(gap(decisions, LOANS.population["sex"]))


def test_bins_are_few_monotone_round_and_hold_enough_rows():
    for column in trained("scorecard").report.scorecard.columns:
        ranges, steps = [bin_ for bin_ in column.bins if bin_.kind == "range"], np.diff(range_points(column.bins))
        assert len(ranges) <= 8
        assert (steps > 0).all() or (steps < 0).all()
        assert all(bin_.share > 0.005 and float(f"{bin_.low or 0:.3g}") == (bin_.low or 0) for bin_ in ranges)
        assert sum(bin_.share for bin_ in column.bins) == pytest.approx(1)


def test_bins_find_a_threshold_and_a_turn_and_little_in_noise():
    rng = np.random.default_rng(1)
    debt, age, noise = rng.uniform(0, 1, 6_000).round(3), rng.integers(18, 80, 6_000), rng.normal(size=6_000)
    _, bins = card_of({"debt": debt, "age": age, "noise": noise}, 2 - 2 * (debt >= 0.4) - ((age - 45) / 20) ** 2)
    drops = np.diff(range_points(bins["debt"]))
    assert bins["debt"][drops.argmin()].high == 0.4
    assert drops.min() == pytest.approx(-2 * 20 / math.log(2), rel=0.15)
    best = bins["age"][range_points(bins["age"]).argmax()]
    assert best.low <= 45 < best.high
    assert np.ptp(range_points(bins["noise"])) < 10


def test_rare_categories_are_merged_by_their_effect():
    rng = np.random.default_rng(2)
    branch = np.where(rng.random(8_000) < 0.6, 0, rng.integers(1, 61, 8_000))
    _, bins = card_of({"branch": [f"b{each}" for each in branch]}, np.where(branch % 2, 1.5, -1.5) * (branch > 0))
    merged = [bin_ for bin_ in bins["branch"] if bin_.kind == "categories"]
    assert len(merged) <= 1 + 2 + 8  # the common one, the pair that is held in order, and the rest
    assert ["b0"] in [bin_.values for bin_ in merged]
    assert all(len({int(name[1:]) % 2 for name in bin_.values}) == 1 for bin_ in merged)


def test_a_wide_table_gives_points_to_the_columns_that_add_something():
    rng = np.random.default_rng(6)
    columns = {f"x{k}": rng.normal(size=3_000).round(2) for k in range(70)}
    columns |= {f"c{k}": rng.choice(list("abcd"), 3_000) for k in range(5)}
    log_odds = columns["x5"] - columns["x40"] ** 2 + (columns["c3"] == "a") + 0.5
    model, bins = card_of(columns, log_odds)
    scoring = {name for name, own in bins.items() if any(bin_.points for bin_ in own)}
    assert {"x5", "x40", "c3"} <= scoring
    assert len(scoring) <= 5
    assert np.corrcoef(model.score(columns).points, log_odds)[0, 1] > 0.9


def test_special_values_words_and_missing_have_their_own_points():
    rng = np.random.default_rng(3)
    kind, amount = rng.choice(5, 6_000, p=[0.6, 0.1, 0.1, 0.1, 0.1]), rng.integers(0, 60, 6_000)
    cells = [[str(number), "-9", "-8", "Exempt", None][each] for each, number in zip(kind, amount, strict=True)]
    effects = np.where(kind == 0, (amount - 30) / 30, np.array([0, -2, 2, 1, -1])[kind])
    model, bins = card_of({"months": cells}, effects, special_values={"months": [-9, -8, -7]})
    points = {bin_.bin: bin_.points for bin_ in bins["months"]}
    assert points["-9"] + 15 < points["missing"] < points["-7"] - 15 < points["Exempt"] - 30 < points["-8"] - 45
    assert points["-7"] == round(sum(bin_.points * bin_.share for bin_ in bins["months"]))
    scored = model.score({"months": ["-9", "exempt", None]})
    assert scored.points == [model.scorecard.base + points[name] for name in ("-9", "Exempt", "missing")]


def test_monotone_holds_even_against_the_data():
    directions = {"income": "increasing", "late_payments": "increasing", "loan_amount": "decreasing"}
    table = model_of(CARD | {"monotone": directions}).points_table()
    steps = {column.name: np.diff(range_points(column.bins)) for column in table.columns}
    assert steps["income"].min() > 0 > steps["loan_amount"].max()
    assert (steps["late_payments"] > 0).all()


def test_monotone_auto_keeps_fairness_from_turning_a_column_round():
    rng = np.random.default_rng(4)
    sex = rng.integers(2, size=6_000)
    skill, proxy, other = rng.normal(0.8 * sex), rng.normal(2.0 * sex), rng.normal(size=6_000)
    kind = np.where(rng.random(6_000) < 0.15 + 0.7 * sex, "a", "b")
    good = rng.random(6_000) < expit(1.5 * skill + 0.25 * proxy + 0.5 * (kind == "a") + other - 1)
    rows = pl.DataFrame({"skill": skill, "proxy": proxy, "kind": kind, "other": other, "sex": sex, "good": good * 1})

    def directions(**options):
        spec = CARD | {"label": "good", "protected": ["sex"], "selection_rate": 0.5} | options
        model = fit_tables(Spec.parse(spec), rows).model
        assert gap(approved(model, rows), sex) <= 0.05
        assert approved(model, rows).mean() == pytest.approx(0.5, abs=0.02)
        bins = {column.name: column.bins for column in model.points_table().columns}
        by_kind = {bin_.bin: bin_.points for bin_ in bins["kind"]}
        return set(np.sign(np.diff(range_points(bins["proxy"])))), by_kind["a"] >= by_kind["b"]

    assert directions(monotone={}) == ({-1}, False)
    assert directions() in [(set(), True), ({1}, True)]


@pytest.mark.parametrize("scale", [{}, {"base": 200, "odds": 2, "pdo": 45}])
def test_the_scale_gives_the_odds_that_it_names(scale):
    model = model_of(CARD | {"points": scale, "selection_rate": 0.8})
    base, odds, pdo = ({"base": 600, "odds": 50, "pdo": 20} | scale).values()
    points, good = np.array(model.score(LOANS.test).points), (LOANS.test["repaid"] == "yes").to_numpy()
    nominal = expit(math.log(odds) + (points - base) / pdo * math.log(2))
    for third in np.array_split(points.argsort(), 3):
        assert nominal[third].mean() == pytest.approx(good[third].mean(), abs=0.04)


def test_bands_cover_the_applicants_and_meet_at_the_cut_off():
    table, scored = trained("scorecard").report.scorecard, trained("scorecard").model.score(LOANS.population)
    points, risks = np.array(scored.points), np.array(scored.risks)
    assert 6 <= len(table.bands) <= 13
    assert table.cut_off in [band.low for band in table.bands]
    assert [band.low for band in table.bands[1:]] == [band.high + 1 for band in table.bands[:-1]]
    assert sum(band.share for band in table.bands) == pytest.approx(1)
    for band in table.bands:
        own = (band.low <= points) & (points <= band.high)
        assert (band.share, band.risk) == pytest.approx((own.mean(), risks[own].mean()))
        assert band.nominal_risk == pytest.approx(np.mean(1 / (1 + 50 * 2 ** ((points[own] - 600) / 20))))
    assert trained().report.scorecard is None


_WIDE = {"tolerance": 0.1}
_SETTINGS = [
    Setting("impact ratio", options={"criterion": "impact_ratio"}),
    Setting("equal opportunity", applicants=12_000, options=_WIDE | {"criterion": "equal_opportunity"}),
    Setting("equalized odds", applicants=12_000, options=_WIDE | {"criterion": "equalized_odds"}),
    Setting("cost ratio", options={"cost_ratio": 3}),
    Setting("four groups", population=12_000, shares=(0.25,) * 4, options=_WIDE),
    Setting("no groups in the population", "mild", knows="rows without groups", options=_WIDE),
    Setting("shares", "on group and grade", knows="shares", options=_WIDE),
    Setting("declined", "hidden cut-off", knows="one file", options={"selection_rate": 0.4}),
    Setting("lottery", "hidden cut-off", knows="one file", lottery=0.1),
    Setting(
        "worst case",
        "on grade, within rho",
        knows="nothing",
        options=_WIDE | {"guarantee": "worst_case", "selection_features": ["grade"]},
    ),
]


@pytest.mark.parametrize("setting", _SETTINGS, ids=lambda setting: setting.name)
def test_it_is_truly_fair_and_useful_under_every_criterion_and_form(setting):
    truth = setting.world(0)
    options, training, population, _ = setting.tables(truth, 0)
    model = fit_tables(spec := Spec.parse(options | CARD), training, population).model
    margins = model.policy.margins(model.encoder.encode(truth.table, table="the world"))
    assert model.verdict.status in ("met", "conditional")
    assert truth.disparity(margins > 0, spec.criterion) <= (0.2 if "impact" in setting.name else spec.tolerance)
    assert truth.figures(margins)["auc"] > 0.75
    assert "selection_rate_missed" not in codes(model.document)


DRAWN = mortgages.mortgages(8_000, seed=6, tiny_group=False)
ONE_FILE = CARD | {"label": "repaid", "unlabelled": "unselected", "selection_rate": 0.6}


def test_it_holds_each_attribute_against_its_reference():
    references = {"sex": "Male", "race": "White"}
    review = {"protected": list(references), "combine": "separately", "reference": references, "min_group_share": 0.1}
    spec = ONE_FILE | review | {"criterion": "impact_ratio", "ignore": ["ethnicity", "age"]}
    model = fit_tables(Spec.parse(spec), DRAWN.applicants).model
    truth = DRAWN.truth.head(30_000)
    decided = truth.with_columns(approved=approved(model, truth))
    assert model.verdict.status == "met"
    for column, reference in references.items():
        rates = decided.drop_nulls(column).group_by(column).agg(pl.col("approved").mean(), pl.len())
        lowest = rates.filter(pl.col("len") > 0.11 * len(truth))["approved"].min()
        assert lowest / rates.filter(pl.col(column) == reference)["approved"].item() >= 0.8


def test_it_takes_groups_known_by_probability():
    sexes = {"Male": 0.58, "Female": 0.42}
    # Inferred groups are noisy: with 8,000 rows even equal rates have a bound beyond the limit.
    drawn = mortgages.mortgages(24_000, seed=6, tiny_group=False)
    rows = mortgages.with_probabilities(drawn.applicants, "sex", sexes, 2.2, np.random.default_rng(0))
    spec = ONE_FILE | {"protected": ["sex"], "group_probabilities": {"sex": {each: f"p_{each}" for each in sexes}}}
    model = fit_tables(Spec.parse(spec), rows.drop(mortgages.ATTRIBUTES)).model
    truth = drawn.truth.head(30_000).drop_nulls("sex")
    assert model.verdict.status == "conditional"
    assert gap(approved(model, truth), truth["sex"]) <= 0.05


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
def test_sampling_weights_give_back_the_full_datas_risks():
    rows = LOANS.test
    kept = mortgages.thinned(rows, rows["repaid"] == "yes", 4, np.random.default_rng(0))
    fitted = RFLearn2(learner="scorecard").fit(
        kept.drop("repaid", "weight"), kept["repaid"], sensitive_features="sex", sample_weight=kept["weight"]
    )
    assert fitted.predict_risk(rows.drop("repaid")).mean() == pytest.approx((rows["repaid"] == "no").mean(), abs=0.03)


def test_it_knows_that_its_bins_flatter_it():
    rng = np.random.default_rng(5)
    noise = {f"c{k}": [f"v{each}" for each in rng.integers(60, size=1_200)] for k in range(6)}
    rows = pl.DataFrame(noise | {"good": rng.integers(2, size=1_200), "sex": rng.integers(2, size=1_200)})
    result = train(PLAIN, rows)
    scored = result.model.score(rows)
    assert roc_auc_score(rows["good"], scored.scores) > 0.62
    assert result.report.performance.auc.interval[0] < 0.53
    assert np.std(scored.risks) < 0.06


@pytest.mark.parametrize("rows", [40, 150])
def test_tiny_data_gives_a_whole_report(rows):
    report = train(FEW.spec | CARD | {"frontier": True}, FEW.train.head(rows), FEW.population).report
    assert sum(band.share for band in report.scorecard.bands) == pytest.approx(1)
    assert sum(line.delivered for line in report.cut_offs) == 1


def test_the_same_seed_gives_the_same_file():
    assert model_of(CARD, FEW).to_bytes() == model_of(CARD, FEW).to_bytes()


def test_the_held_out_margins_approve_as_many_as_the_delivered_model_and_not_the_plain_one():
    data, plan = planned({"learner": "scorecard", "tolerance": 0.03})
    plain, fair = (LEARNERS["scorecard"](each.problem) for each in (plan.unconstrained(), plan))
    plain_rate, rate = ((margins_of(each, data.train.rows) > 0).mean() for each in (plain, fair))
    held = fair.result.leave_one_out.margins()
    assert (np.append(held.seen, held.unseen) > 0).mean() == pytest.approx(rate, abs=0.01)
    assert abs(plain_rate - rate) > 0.02
