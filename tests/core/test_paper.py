"""The paper's algorithms against scikit-learn, SciPy's solvers, finite differences and sums worked by hand."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fairshift
from fairshift.evidence.prepare import prepare
from fairshift.numerics.design import DesignMatrix
from fairshift.paper import fit_paper
from fairshift.paper.adversary import LARGEST, fit_against_kernels, frequency_cells, gaussian_kernels, worst_weights
from fairshift.paper.features import MinMax, centred_groups
from fairshift.paper.learner import CovariancePenalty, Learner, PenalisedLoss
from fairshift.selection.cells import Cells
from fairshift.solver.smoothing import bandwidth
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants

pytestmark = pytest.mark.filterwarnings("ignore::fairshift.errors.FairshiftWarning")
ALGORITHMS = ["lr", "fairlr", "wen", "rflearn1", "rflearn1-", "rflearn2", "rflearn2-"]
SPEC = {"label": "y", "protected": ["sex"]}


def people(rows=600, seed=0):
    """Men are favoured though women are more, and some incomes are missing."""
    rng = np.random.default_rng(seed)
    man, job = rng.random(rows) < 0.4, rng.integers(3, size=rows)
    income, age = rng.normal(50 + 15 * man, 10), rng.integers(20, 60, rows)
    return pl.DataFrame(
        {
            "sex": np.where(man, "m", "f"),
            "income": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, income)).fill_nan(None),
            "age": age,
            "job": np.array(["a", "b", "c"])[job],
            "y": (rng.random(rows) < expit((income - 56) / 5 + job - 1 + (age - 40) / 20)).astype(int),
        }
    )


def by_hand(frame, fitted_on):
    """The paper's features, made without the library."""
    numbers = [
        ((pl.col(name) - fitted_on[name].min()) / (fitted_on[name].max() - fitted_on[name].min())).fill_null(0)
        for name in ("income", "age")
    ]
    flags = [pl.col("income").is_null().alias("missing"), *((pl.col("job") == job).alias(job) for job in "abc")]
    return frame.select(*numbers, *flags).cast(pl.Float64).to_numpy()


def prepared(name, frame, population=None, **options):
    spec = Spec.parse(SPEC | options | {"algorithm": f"paper:{name}"})
    return prepare(spec.resolve(has_population=population is not None, has_test=False), frame, population)


def margins_of(name, frame, population=None, **options):
    data = prepared(name, frame, population, **options)
    return fit_paper(data).predictor.margins(data.train.rows)


def losses_of(margins, frame):
    return np.logaddexp(0, margins) - frame["y"].to_numpy() * margins


def contrast(frame):
    man = (frame["sex"] == "m").to_numpy()
    return (man - man.mean()) / len(man)


def equation_9(frame, weights, *, beta, sigma, weighted):
    """The margins that minimise it, found by SciPy from its value alone."""
    inputs = by_hand(frame, frame)

    def value(theta):
        margins = inputs @ theta[:-1] + theta[-1]
        covariance = contrast(frame) @ (margins * weights if weighted else margins)
        ridge = theta[:-1] @ theta[:-1] / (2 * len(frame))
        return (weights * losses_of(margins, frame)).mean() + beta * (covariance - sigma) ** 2 + ridge

    theta = optimize.minimize(value, np.zeros(7), jac="3-point", options={"gtol": 1e-9}).x
    return inputs @ theta[:-1] + theta[-1]


def test_lr_is_scikit_learns_on_min_max_features_also_for_new_rows():
    frame, new = people(), people(seed=1)
    theirs = LogisticRegression(tol=1e-10, max_iter=5_000).fit(by_hand(frame, frame), frame["y"])
    ours = fairshift.PaperClassifier("paper:lr").fit(frame.drop("y"), frame["y"], sensitive_features="sex")
    assert ours.predict_proba(new) == pytest.approx(theirs.predict_proba(by_hand(new, frame)), abs=1e-4)


@pytest.mark.parametrize("weighted", [True, False])
def test_the_gradient_matches_finite_differences(weighted):
    rng = np.random.default_rng(0)
    fairness = CovariancePenalty(centred_groups=rng.normal(size=50), beta=3.0, sigma=0.2, weighted=weighted)
    loss = PenalisedLoss(
        design=DesignMatrix(rng.random((50, 4))),
        labels=rng.random(50) < 0.4,
        weights=2 * rng.random(50),
        fairness=fairness,
    )
    theta = rng.normal(size=5)
    assert loss(theta)[1] == pytest.approx(optimize.approx_fprime(theta, lambda at: loss(at)[0]), abs=1e-6)


def test_fairlr_minimises_equation_9_without_weights():
    expected = equation_9(people(), 1.0, beta=2.0, sigma=0.05, weighted=False)
    assert margins_of("fairlr", people(), beta=2.0, sigma=0.05) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("sigma", [0.0, 0.2, 1.5])
def test_the_penalty_pulls_the_covariance_to_sigma_from_either_side(sigma):
    margins = margins_of("fairlr", people(), beta=1e4, sigma=sigma)
    assert contrast(people()) @ margins == pytest.approx(sigma, abs=1e-3)


def test_the_unweighted_variant_ends_with_every_weight_at_the_top():
    expected = equation_9(people(), 1.3, beta=1.0, sigma=0.2, weighted=False)
    assert margins_of("rflearn2-", people(), rho=0.3) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", ["rflearn1", "rflearn2"])
def test_the_alternation_is_that_of_scipys_solvers(name, monkeypatch):
    monkeypatch.setattr("fairshift.paper.algorithms._ROUNDS", 3)
    frame = people().with_columns(pl.col("income") // 10, pl.col("age") // 20)
    data = prepared(name, frame, frame[:200].drop("y") if name == "rflearn1" else None)
    solution = fit_paper(data)
    cells = solution.cells
    member, weights, history = np.eye(len(cells))[cells.index], cells.weight, []
    for _ in range(3):
        history.append(margins := equation_9(frame, member @ weights, beta=1.0, sigma=0.2, weighted=True))
        covariance = (contrast(frame) * margins) @ member
        bounds = np.column_stack([cells.low, cells.high])
        weights = optimize.linprog(
            -losses_of(margins, frame) @ member, [covariance, -covariance], [0.2, 0.2], bounds=bounds
        ).x
    assert np.abs(history[-1] - history[0]).max() > 0.05
    assert solution.predictor.margins(data.train.rows) == pytest.approx(margins, abs=2e-3)
    assert solution.result.feasible
    assert not solution.result.converged


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 8), st.sampled_from([0.0, 0.1, 1.0, 5.0]))
def test_the_adversary_solves_the_linear_programme(seed, count, sigma):
    rng = np.random.default_rng(seed)
    low = rng.random(count)
    high = low + 2 * rng.random(count) * (rng.random(count) < 0.9)
    losses, covariances = rng.random(count).round(1), rng.normal(size=count).round(1)
    cells = Cells(kind="clusters", index=np.arange(count), weight=low, low=low, high=high, descriptions=[""] * count)
    weights, feasible = worst_weights(cells, losses, covariances, sigma)
    best = optimize.linprog(-losses, [covariances, -covariances], [sigma, sigma], bounds=np.column_stack([low, high]))
    assert feasible == best.success
    assert ((low - 1e-9 <= weights) & (weights <= high)).all()
    if feasible:
        assert losses @ weights == pytest.approx(-best.fun)
        assert abs(covariances @ weights) <= sigma + 1e-9
    else:
        corners = [covariances @ np.where(sign * covariances > 0, low, high) for sign in (1, -1)]
        assert abs(covariances @ weights) == pytest.approx(np.abs(corners).min())


def four_kinds(counts):
    kinds = np.repeat(np.arange(4), counts)
    columns = {"sex": np.where(kinds < 2, "f", "m"), "job": np.where(kinds % 2, "b", "a")}
    return pl.DataFrame(columns | {"y": np.arange(len(kinds)) % 2})


@pytest.mark.parametrize("one_file", [False, True])
def test_frequencies_and_lemma_1_worked_by_hand(one_file):
    train, others = four_kinds([400, 600, 500, 950]), four_kinds([600, 400, 1500, 50]).drop("y")
    if one_file:
        data = prepared("rflearn1", pl.concat([train, others], how="diagonal"), unlabelled="unselected", delta=0.05)
    else:
        data = prepared("rflearn1", train, others, delta=0.05)
    cells = frequency_cells(data, data.population)
    own = cells.index[[0, 400, 1000, 1500]]
    chance, epsilon = np.array([0.4, 0.6, 0.25, 0.95]), np.sqrt((np.log(8) + np.log(20)) / (0.2 * 5_000))
    assert cells.weight[own] == pytest.approx(0.49 / chance)
    assert cells.high[own] == pytest.approx(0.49 / (chance - epsilon))
    assert cells.low[own] == pytest.approx([*0.49 / (chance[:3] + epsilon), 0.49])


def test_where_lemma_1_says_nothing_the_weights_are_still_bounded():
    data = prepared("rflearn1", four_kinds([1, 2, 2, 5]), four_kinds([4, 2, 2, 2]).drop("y"))
    cells = frequency_cells(data, data.population)
    assert cells.low == pytest.approx(0.5)
    assert cells.high == pytest.approx(0.5 / 0.1)


def test_population_rows_without_the_group_are_matched_on_their_inputs():
    data = prepared("rflearn1", four_kinds([10, 20, 30, 40]), four_kinds([60, 40, 0, 0]).select("job"))
    assert sorted(frequency_cells(data, data.population).weight) == pytest.approx([0.5 / 0.6, 0.5 / 0.4])


def test_the_favoured_group_is_one_and_an_unknown_group_is_neutral():
    frame = pl.DataFrame({"sex": ["f", "f", "f", "m", None], "x": [1, 2, 2, 3, 3], "y": [0, 1, 0, 1, 1]})
    assert centred_groups(prepared("fairlr", frame).train) == pytest.approx([-0.25, -0.25, -0.25, 0.75, 0])


def test_wen_reaches_a_saddle_point():
    frame = people(100)
    data, inputs = prepared("wen", frame), by_hand(frame, frame)
    rows = MinMax.fit(data.encoder, data.train.rows).apply(data.train.rows)
    kernels, squares = gaussian_kernels(rows, 0), cdist(inputs, inputs, "sqeuclidean")
    width = np.sqrt(np.quantile(squares, 0.2, axis=0)).mean()
    assert kernels == pytest.approx(np.exp(-squares / (2 * width**2)))

    learner = Learner(DesignMatrix(rows.matrix), data.train.labels)
    assert fit_against_kernels(learner, kernels)
    margins, weights = margins_of("wen", frame), learner.loss.weights
    theirs = LogisticRegression(tol=1e-10, max_iter=5_000).fit(inputs, frame["y"], sample_weight=weights)
    assert margins == pytest.approx(theirs.decision_function(inputs), abs=1e-3)

    def worst(margins):
        gains = losses_of(margins, frame) @ kernels / 100
        return -optimize.linprog(-gains, A_eq=[kernels.mean(0)], b_eq=[1], bounds=(0, LARGEST)).fun

    assert weights.mean() == pytest.approx(1)
    assert (weights * losses_of(margins, frame)).mean() == pytest.approx(worst(margins), abs=1e-3)
    assert worst(margins) < worst(margins_of("lr", frame)) - 0.002


def test_leave_one_out_follows_real_fits_without_each_row():
    frame = people(150)
    inputs, labels = by_hand(frame, frame), frame["y"].to_numpy()
    model = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    seen = model.fit(inputs, labels).decision_function(inputs)
    rows = np.argsort(np.abs(seen))[:20]
    left_out = np.array(
        [model.fit(np.delete(inputs, row, 0), np.delete(labels, row)).decision_function(inputs)[row] for row in rows]
    )
    temperature = bandwidth(seen) / 2
    expected = expit(left_out / temperature) - expit(seen[rows] / temperature)
    assert fit_paper(prepared("lr", frame)).result.leave_one_out.train()[rows] == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("name", ["fairlr", "rflearn2-", "rflearn2"])
def test_an_infeasible_programme_is_reported(name):
    spec = SPEC | {"algorithm": f"paper:{name}", "beta": 0.01, "rho": 0.05}
    for sigma, feasible in [(0.01, False), (5.0, True)]:
        report = fairshift.train(spec | {"sigma": sigma}, people()).report
        assert report.solver.feasible == feasible
        assert ("constraint_not_met" in [warning.code for warning in report.warnings]) != feasible


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_job_and_the_estimator_give_one_model_that_survives_saving(name, tmp_path):
    loans, algorithm = loan_applicants(1_500), f"paper:{name}"
    trained = fairshift.train(loans.spec | {"algorithm": algorithm}, loans.train, loans.population)
    estimator = fairshift.PaperClassifier(algorithm).fit(
        loans.train.drop("repaid"), loans.train["repaid"], sensitive_features="sex", X_population=loans.population
    )
    estimator.save(tmp_path / "model")
    scores = trained.model.score(loans.test).scores
    assert fairshift.load(tmp_path / "model").predict_proba(loans.test)[:, 1].tolist() == scores
    assert trained.report.algorithm == algorithm
    assert trained.report.holdout.accuracy > 0.7
    assert trained.report.population.risk_difference > 0.1
    assert trained.report.verdict.status == "not_met"
    cells = trained.model.weights().cells
    assert sum(cell.rows for cell in cells) == len(loans.train)
    assert [cell.weight is None for cell in cells] == [cell.rows < 5 for cell in cells]
    for cell in (each for each in cells if each.rows >= 5):
        assert cell.low <= cell.weight <= cell.high
        assert (cell.low < cell.high) == (name not in ("lr", "fairlr"))


def test_clusters_and_rho_set_the_cells():
    cells = fit_paper(prepared("rflearn2", people(), clusters=7, rho=0.25)).cells
    assert (cells.low.tolist(), cells.high.tolist()) == ([0.75] * 7, [1.25] * 7)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_handful_of_separable_rows_and_the_largest_penalty_still_train(name):
    frame = pl.DataFrame({"sex": ["f", "m"] * 4, "x": [0, 0, 0, 1, 0, 1, 1, 1], "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    spec = SPEC | {"algorithm": f"paper:{name}"} | ({} if name in ("lr", "wen") else {"beta": 1e6, "sigma": 10.0})
    model = fairshift.train(spec, frame, frame.drop("y").reverse()).model
    assert model.score(frame).predictions == frame["y"].to_list()
