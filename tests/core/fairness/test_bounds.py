import numpy as np
import pytest
from scipy import stats

from fairshift.criteria import PARITY
from fairshift.evidence.membership import Membership
from fairshift.fairness.bounds import PairwiseComparison, RateEstimates, wilson
from fairshift.fairness.measures import FairnessMeasure, WeightError


def compare(hits, sizes, *, is_ratio=False, shift=0.0, unknown=0.0):
    sizes = np.array(sizes, float)
    rates = RateEstimates(
        rate=np.array(hits) / sizes,
        size=sizes,
        optimism=0 * sizes + shift,
        unknown=0 * sizes + unknown,
        least_error=0 * sizes,
    )
    high, low = np.nonzero(~np.eye(len(sizes), dtype=bool))
    return PairwiseComparison(
        high=rates[high], low=rates[low], is_ratio=is_ratio, one_way=high < 0, correlation=0.0 * high
    )


@pytest.mark.parametrize(("hits", "size"), [(0, 10), (3, 10), (10, 10), (420, 1000)])
def test_wilson_agrees_with_scipy(hits, size):
    expected = stats.binomtest(hits, size).proportion_ci(0.95, method="wilson")
    assert wilson(np.array(hits / size), np.array(size), stats.norm.ppf(0.975)) == pytest.approx(tuple(expected))


def test_a_clear_gap_gets_newcombes_published_interval():
    # Newcombe (1998), example (a): 56/70 against 48/80.
    assert compare([56, 48], [70, 80]).interval(0.95) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_a_gap_of_zero_may_err_either_way():
    error = np.sqrt(2 * 0.25 / 10_000)
    assert compare([5000, 5000], [10_000, 10_000]).upper(0.05) == pytest.approx(1.96 * error, rel=1e-3)


@pytest.mark.parametrize("is_ratio", [False, True])
@pytest.mark.parametrize(
    ("rates", "sizes"),
    [([0.5, 0.5], [200, 200]), ([0.3, 0.04], [2000, 40]), ([0.6, 0.6, 0.5, 0.5], [500] * 4), ([0.99, 0.95], [300, 60])],
)
def test_intervals_cover_the_truth(rates, sizes, is_ratio):
    rng = np.random.default_rng(0)
    truth = 1 - min(rates) / max(rates) if is_ratio else max(rates) - min(rates)
    spans = np.array([compare(rng.binomial(sizes, rates), sizes, is_ratio=is_ratio).interval(0.95) for _ in range(300)])
    assert ((spans[:, 0] <= truth) & (truth <= spans[:, 1])).mean() >= 0.92


def test_optimism_widens_only_the_side_that_it_flatters():
    plain, tuned = (compare([6000, 5000], [10_000] * 2, shift=shift) for shift in (0.0, np.array([0.01, -0.01])))
    assert tuned.upper(0.05) == pytest.approx(plain.upper(0.05) + 0.02)
    assert tuned.lower(0.05) == pytest.approx(plain.lower(0.05))


def test_unsupported_rows_count_at_their_worst():
    # A tenth of each group is unknown: the rates may be 0.9·0.6 + 0.1 and 0.9·0.5.
    assert compare([6e11, 5e11], [1e12] * 2, unknown=0.1).upper(0.05) == pytest.approx(0.19, abs=1e-4)


def test_no_favourable_decision_leaves_the_ratio_undefined():
    assert compare([0, 0], [50, 50], is_ratio=True).interval(0.95) is None


def test_weights_counted_on_few_population_rows_make_a_rate_less_sure():
    cells = np.arange(4000) % 2
    sizes = [
        FairnessMeasure(
            PARITY,
            Membership.of(np.arange(4000) // 2000, 2),
            weight_error=WeightError(cells=cells, population_rows=rows, unsupported=np.zeros(2)),
        )
        .estimates(cells == 1)
        .size
        for rows in (np.inf, 200)
    ]
    assert sizes[0] == pytest.approx([2000, 2000])
    assert sizes[1] == pytest.approx(1 / (1 / 2000 + 1 / 100))
