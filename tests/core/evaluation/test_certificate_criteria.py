"""A certificate is about the criterion that the model was trained for."""

import itertools

import numpy as np
import pytest

from fairshift.evaluation.certificate import Tally, worst_gaps
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import FEW, model_of


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_the_bound_on_a_ratio_is_just_above_brute_force(shared, seed):
    rng = np.random.default_rng(seed)
    mass, rate, rho = rng.gamma(1, size=(3, 3)) + 0.02, rng.uniform(0.05, 1, (3, 3)), rng.uniform(0, 0.9)
    factors = np.array(list(itertools.product(np.linspace(1 - rho, 1 + rho, 25), repeat=3)))
    rates = factors @ (mass * rate).T / (factors @ mass.T)
    pairs = list(itertools.permutations(rates.T, 2))
    least = min((low / high).min() if shared else low.min() / high.max() for low, high in pairs)
    bound = worst_gaps([Tally(mass=mass, rate=rate)], np.array([rho]), shared=shared, is_ratio=True)[0]
    assert 1 - least - 1e-9 <= bound <= 1 - least + (0.01 if shared else 1e-9)


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"criterion": "impact_ratio", "min_ratio": 0.7}, 0.3),
        ({"criterion": "equal_opportunity", "tolerance": 0.2}, 0.2),
    ],
)
def test_the_certified_radius_is_where_the_chosen_criterion_meets_its_limit(options, limit):
    certificate = model_of(options, FEW).certificate
    assert certificate.limit == pytest.approx(limit)
    assert certificate.worst_case_disparity != certificate.worst_case_risk_difference
    for point in certificate.curve:
        assert (point.worst_case_disparity <= limit) == (point.rho <= certificate.largest_certified_rho)


def test_its_sampling_error_has_the_verdicts_optimism():
    """Without a population both rest on the training rows as they are."""
    model = fit_tables(Spec.parse(FEW.spec | {"learner": "boosted_trees"}), FEW.train).model
    assert model.certificate.sampling_error == pytest.approx(model.verdict.bound - model.verdict.estimate)
