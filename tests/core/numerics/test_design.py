import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairshift.numerics.bfgs import ProjectedBfgs
from fairshift.numerics.boosting import ResidualBoosting
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import LogisticLoss, choose_ridge, fit_logistic, log_loss


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_design_without_its_empty_columns_is_the_plain_matrix_without_them(form):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(40_000, 7)) * [1, 0, 1, 1, 0, 1, 1]
    matrix[:, 2] = np.tile([1, -1], 20_000)  # adds up to zero, and is not empty
    design, plain = DesignMatrix.of_filled(form(matrix)), np.column_stack([matrix[:, [0, 2, 3, 5, 6]], np.ones(40_000)])
    theta, weights = rng.normal(size=6), rng.random(40_000) * (rng.random(40_000) < 0.7)
    gram = plain.T @ (plain * weights[:, None])
    assert design @ theta == pytest.approx(plain @ theta)
    assert design.transpose_times(weights) == pytest.approx(plain.T @ weights)
    assert design.gram(weights) == pytest.approx(gram)
    assert design.leverages(np.linalg.inv(gram)) == pytest.approx((plain @ np.linalg.inv(gram) * plain).sum(1))


@pytest.mark.parametrize("signs", [None, np.array([1, 0, -1, 0])])
def test_the_preconditioner_inverts_the_hessian_with_or_without_bounds(signs):
    root = np.random.default_rng(0).normal(size=(9, 5))
    assert ProjectedBfgs(root.T @ root, signs).inverse_hessian == pytest.approx(np.linalg.inv(root.T @ root))


@pytest.mark.parametrize("spread", [0.03, 0.1])
def test_the_ridge_of_a_wide_design_is_about_the_best_on_new_rows(spread):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(12_000, 200))
    labels = rng.random(12_000) < expit(matrix @ rng.normal(0, spread, 200) + 1)
    seen = np.arange(12_000) < 2_000
    chosen = choose_ridge(DesignMatrix(matrix), labels, seen * 1.0, 3.0)

    def loss(ridge):
        model = LogisticRegression(C=1 / ridge).fit(matrix[seen], labels[seen])
        return log_loss(model.decision_function(matrix[~seen]), labels[~seen]).mean()

    assert loss(chosen) < min(map(loss, [30, 100, 300, 1_000, 3_000])) + 0.003 < loss(3) - 0.01
    coefficients, intercept = fit_logistic(matrix, labels, chosen, seen * 1.0)
    assert log_loss(matrix @ coefficients + intercept, labels)[~seen].mean() == pytest.approx(loss(chosen), abs=0.002)
    assert choose_ridge(DesignMatrix(matrix[:, :40]), labels, seen * 1.0, 3.0) == 3.0


def test_the_gram_matrix_and_leverages_of_one_hot_rows_leave_out_the_same_columns():
    rng = np.random.default_rng(0)
    dense = np.hstack([np.eye(20)[rng.integers(20, size=500)] * rng.normal(size=(500, 1)) for _ in range(3)])
    kept = np.flatnonzero(np.arange(60) % 7)
    plain = np.column_stack([dense[:, kept], np.ones(500)])
    inverse = np.linalg.inv(plain.T @ plain)
    design, weights = DesignMatrix(sparse.csr_array(dense), kept), rng.random(500)
    assert design.leverages(inverse) == pytest.approx((plain @ inverse * plain).sum(1))
    for own in weights, weights * (weights > 0.5):
        assert design.gram(own) == pytest.approx(plain.T * own @ plain)


def test_the_losss_gradient_and_hessian_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    labels, weights, offsets = rng.random((3, 50))
    design, theta = DesignMatrix(rng.normal(size=(50, 3))), rng.normal(size=4)
    loss = LogisticLoss(design=design, labels=labels, weights=weights, offsets=offsets, centre=rng.normal(size=4))
    assert loss(theta)[1] == pytest.approx(approx_fprime(theta, lambda t: loss(t)[0]), abs=1e-6)
    assert loss.hessian(theta) == pytest.approx(approx_fprime(theta, lambda t: loss(t)[1]), abs=1e-6)


def test_the_log_loss_holds_where_the_chance_rounds_to_0_or_1():
    margins = np.array([-900.0, -40, 40, 900])
    assert log_loss(margins, np.ones(4)) == pytest.approx([900, 40, 0, 0])
    assert log_loss(margins, np.zeros(4)) == pytest.approx([0, 0, 40, 900])


def test_a_fractional_label_is_part_of_a_row_of_each_outcome():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(2_000, 4))
    labels = expit(matrix.sum(1) + rng.normal(size=2_000))
    theirs = LogisticRegression(C=1 / 3, tol=1e-8).fit(
        np.vstack([matrix, matrix]), np.repeat([1, 0], 2_000), np.append(labels, 1 - labels)
    )
    assert fit_logistic(matrix, labels).coefficients == pytest.approx(theirs.coef_[0], abs=0.01)


def test_each_boosting_of_the_same_rows_starts_from_its_own_margins():
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(columns := rng.normal(size=(6_000, 2)))
    truth, held_out = np.where(columns[:, 0] > 0, 1.5, -1.5), np.arange(6_000) % 4 == 0
    boosting = ResidualBoosting(matrix, rng.random(6_000) < expit(truth), np.ones(6_000))
    assert np.abs(truth / 2 + boosting.fit(truth / 2, held_out)(matrix) - truth).mean() < 0.25
    assert boosting.fit(truth, held_out) is None
