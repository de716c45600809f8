"""The arithmetic of bins, against brute force and SciPy."""

from datetime import date
from itertools import product

import numpy as np
import pytest

from fairshift.learners.scorecard.binning import Binner
from fairshift.learners.scorecard.design import BinDesign, BinLayout
from fairshift.learners.scorecard.segments import FineClasses
from fairshift.numerics.disclosure import roundest_day, roundest_number
from tests.core.support import planned


@pytest.mark.parametrize("seed", range(8))
def test_the_runs_are_the_best_of_all_ways_to_cut(seed):
    rng = np.random.default_rng(seed)
    classes = FineClasses(effects=rng.normal(size=9), precisions=rng.uniform(1, 9, 9), rows=rng.integers(1, 9, 9) * 1.0)

    def cost(runs):
        """The weighted squared error, with the price of the cuts."""
        means = np.bincount(runs, classes.precisions * classes.effects) / np.bincount(runs, classes.precisions)
        return classes.precisions @ (classes.effects - means[runs]) ** 2 + 1.5 * runs[-1]

    every = [np.cumsum([0, *cuts]) for cuts in product((0, 1), repeat=8)]
    allowed = [runs for runs in every if runs[-1] < 4 and np.bincount(runs, classes.rows).min() >= 7]
    assert classes.best_runs(most=4, least_rows=7, price=1.5).tolist() == min(allowed, key=cost).tolist()


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [(48_700, 51_200, 50_000), (0.27, 0.31, 0.3), (-3, 2, 0), (-17.2, -14, -15), (3, 4, 4), (0.7, 0.71, 0.71)],
)
def test_an_edge_is_the_roundest_number_between_two_amounts(low, high, edge):
    assert roundest_number(low, high) == edge


def test_a_date_is_cut_at_the_start_of_a_year_a_quarter_or_a_month():
    def days(*parts):
        return (date(*parts) - date(1970, 1, 1)).days

    assert roundest_day(days(2021, 11, 3), days(2022, 8, 9)) == days(2022, 1, 1)
    assert roundest_day(days(2022, 2, 3), days(2022, 5, 9)) == days(2022, 4, 1)
    assert roundest_day(days(2022, 5, 3), days(2022, 5, 9)) == days(2022, 5, 9)


def test_the_design_is_the_product_that_it_never_forms():
    problem, rng = planned()[1].problem, np.random.default_rng(0)
    rows, weights = problem.train.rows, problem.row_weights
    binning = Binner(problem.encoder, rows, problem.monotone).fit(problem.train.labels, weights)
    layout = BinLayout(binning.columns, rows, weights)
    design, dense = BinDesign(layout.train, layout.coding), np.c_[layout.train.dense(), 0 * weights + 1] @ layout.coding
    theta, square = rng.normal(size=design.width), rng.normal(size=(design.width, design.width))
    assert design @ theta == pytest.approx(dense @ theta)
    assert design.transpose_times(weights) == pytest.approx(dense.T @ weights)
    assert design.gram(weights) == pytest.approx(dense.T * weights @ dense)
    square = square + square.T  # as an inverse Hessian is
    assert design.leverages(square) == pytest.approx(np.diag(dense @ square @ dense.T))
