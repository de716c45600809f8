import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from fairshift import train
from fairshift.evaluation.certificate import Tally, largest_rho, worst_gaps
from tests.core.support import LOANS, approved, quick


@st.composite
def tallies(draw, most_cells):
    shape = draw(st.integers(2, 3)), draw(st.integers(1, most_cells))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    mass = rng.gamma(draw(st.sampled_from([0.3, 3])), size=shape) * (rng.random(shape) > 0.15)
    mass[:, 0] += 0.05
    rate = rng.random(shape)
    return mass, rate.round() if draw(st.booleans()) else rate


def as_tally(mass, rate):
    return Tally(mass=mass, rate=rate)


def rates_under(factors, mass, rate):
    return (factors * mass * rate).sum(-1) / (factors * mass).sum(-1)


radii = st.floats(0, 0.95)


@quick
@given(tallies(40), radii, st.booleans())
def test_no_weighting_in_the_set_exceeds_the_certificate(tally, rho, shared):
    rng, shape = np.random.default_rng(0), (2000, 1 if shared else len(tally[0]), tally[0].shape[1])
    factors = 1 + rho * np.concatenate([rng.uniform(-1, 1, shape), rng.choice([-1, 1], shape)])
    bound = worst_gaps([as_tally(*tally)], np.array([rho]), shared=shared)[0]
    assert np.ptp(rates_under(factors, *tally), axis=1).max() <= bound + 1e-9


@quick
@given(tallies(6), radii)
def test_with_weights_for_each_group_it_equals_brute_force(tally, rho):
    corners = np.array(list(itertools.product([1 - rho, 1 + rho], repeat=tally[0].shape[1])))
    rates = rates_under(corners[:, None], *tally)
    expected = max(rates[:, a].max() - rates[:, b].min() for a, b in itertools.permutations(range(rates.shape[1]), 2))
    assert worst_gaps([as_tally(*tally)], np.array([rho]), shared=False)[0] == pytest.approx(expected, abs=1e-9)


@quick
@given(tallies(4), radii)
def test_with_shared_weights_it_is_within_two_thousandths_of_brute_force(tally, rho):
    cells = tally[0].shape[1]
    grid = np.array(list(itertools.product(np.linspace(1 - rho, 1 + rho, 13), repeat=cells)))
    start = grid[np.ptp(rates_under(grid[:, None], *tally), axis=1).argmax()]
    # The largest gap can lie inside an edge of the box, so the best grid point is polished.
    found = optimize.minimize(lambda w: -np.ptp(rates_under(w, *tally)), start, bounds=[(1 - rho, 1 + rho)] * cells)
    assert -1e-9 <= worst_gaps([as_tally(*tally)], np.array([rho]), shared=True)[0] + found.fun <= 0.002


def test_largest_rho_worked_on_paper():
    # Each group has one cell that is all approved and one that is not: the rates reach (1 ± ρ)/2, a gap of ρ.
    tally = np.ones((2, 2)), np.array([[1.0, 0.0], [1.0, 0.0]])
    assert 0.049 <= largest_rho(as_tally(*tally), 0.05, shared=False) <= 0.05
    assert largest_rho(as_tally(*tally), 0.05, shared=True) == pytest.approx(0.999)
    assert largest_rho(as_tally(np.ones((2, 1)), np.array([[0.6], [0.5]])), 0.05, shared=False) is None


@pytest.mark.parametrize("columns", [["employment"], ["employment", "sex"]])
def test_a_worst_case_model_holds_for_every_weighting_of_its_strata(columns):
    options = {"guarantee": "worst_case", "selection_features": columns, "rho": 0.2}
    result = train(LOANS.spec | options, LOANS.train, test=LOANS.test)
    rows = LOANS.train.with_columns(approved=approved(result.model, LOANS.train)).to_pandas()
    stratum = rows.groupby(columns).ngroup().to_numpy()
    women, decided = (rows["sex"] == "female").to_numpy(), rows["approved"].to_numpy()
    worst = 0
    for corner in itertools.product([0.8, 1.2], repeat=stratum.max() + 1):
        weights = np.array(corner)[stratum]
        rates = [np.average(decided[side], weights=weights[side]) for side in (women, ~women)]
        worst = max(worst, np.ptp(rates))
    certificate, verdict = result.report.certificate, result.report.verdict
    assert worst <= certificate.worst_case_risk_difference <= min(worst + 0.002, 0.05)
    assert (verdict.status, verdict.basis) == ("conditional", "worst_case")
    assert verdict.estimate == pytest.approx(certificate.worst_case_risk_difference, abs=1e-3)
    assert certificate.largest_certified_rho >= 0.2
    if columns == ["employment"]:
        alone = {column.name: column.worst_case_risk_difference for column in certificate.by_column}
        assert alone["employment"] == pytest.approx(worst, abs=0.002)
