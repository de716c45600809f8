import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairshift.numerics.bfgs import ProjectedBfgs
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import fit_logistic, log_loss
from fairshift.numerics.ridge import choose_ridge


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
