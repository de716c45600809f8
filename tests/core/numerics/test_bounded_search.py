import numpy as np
import pytest
from scipy.optimize import lsq_linear

from fairshift.numerics.bfgs import ProjectedBfgs


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("knows_the_hessian", [True, False])
def test_it_finds_the_bounded_least_squares_of_nearly_collinear_columns(seed, knows_the_hessian):
    rng = np.random.default_rng(seed)
    columns, targets = rng.normal(size=(200, 1)) + 0.1 * rng.normal(size=(200, 20)), rng.normal(size=200)
    signs = rng.integers(-1, 2, 19)
    held = np.append(signs, 0)
    limits = np.where(held > 0, 0, -np.inf), np.where(held < 0, 0, np.inf)
    expected = lsq_linear(columns, targets, limits, method="bvls").x

    def loss(theta):
        residuals = columns @ theta - targets
        return residuals @ residuals / 2, columns.T @ residuals

    rows = columns if knows_the_hessian else columns[:60] * 2
    found = ProjectedBfgs(rows.T @ rows, signs).minimise(loss, np.zeros(20), 100, 1e-13)
    assert found.theta == pytest.approx(expected, abs=1e-5)
    assert (found.theta * held >= 0).all()
    assert found.steps <= 2 or not knows_the_hessian
