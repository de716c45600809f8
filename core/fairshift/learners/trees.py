"""Boosted trees: one LightGBM ensemble, fitted to the costs of the constraints."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, hstack

from fairshift.features.rows import EncodedRows
from fairshift.features.strata import column_edges
from fairshift.learners.base import Solution
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.numerics.logistic import sigmoid
from fairshift.policy.trees import Tree, TreeEnsemble
from fairshift.solver.cost_sensitive import AdditiveTerms, WeightedLabels, fit_to_costs
from fairshift.solver.problem import LearningProblem, RowValues

# There is no early stopping, because the multipliers need a fixed number of steps to settle in.
_TREES, _LEARNING_RATE = 240, 0.1
# Longer steps are noisier, which more rows make up for: a fit with a `step_factor` merges one step for each this many.
_ROWS_PER_MERGED_STEP = 40_000
# LightGBM takes 255 bins, and the edges may make a few more than they are asked for.
_BINS = 240
# In standard deviations. A split lies this far below its edge, so that single precision moves no amount across it.
_CLEARANCE = 1e-5
# From this many rows, every fit has two thirds of the trees. That costs under 0.001 of accuracy.
_MANY_ROWS, _MERGED_ON_MANY_ROWS = 100_000, 1.5
# The size of the data limits the trees instead: a leaf for this many rows, up to LightGBM's default.
_ROWS_PER_LEAF, _LEAVES = 1_000, (4, 31)
# The fewest rows in a leaf: 10, or a twentieth of tiny data, so that it can still be split.
_LEAF_SHARE, _LEAF_ROWS = 1 / 20, (LEAST_ROWS, 10)
_OPTIONS = {
    "objective": "none",
    # Both keep single trees from fitting the noise in the costs.
    "lambda_l2": 2.0,
    "feature_fraction": 0.5,
    "use_missing": False,  # missing values have their own slots
    "feature_pre_filter": False,
    "bin_construct_sample_cnt": 50_000,  # enough to meet every bin
    "num_threads": 1,
    "force_row_wise": True,
    "deterministic": True,
    "verbosity": -1,
}
# The solver rescales runs of trees. Short runs give it more ways to reach many groups, but each takes a column of
# memory, so large data gets long ones.
_SHORT_RUN, _LONG_RUN, _LARGE_ROWS = 2, 8, 200_000
# Keeps a leaf's Newton step finite where its rows are already certain.
_LEAST_CURVATURE = 1e-6


def fit_trees(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    fit = fit_to_costs(problem, GradientBoosting, warm.multipliers if warm else None)
    theta, run = fit.result.theta, fit.learner.run
    trees = [
        tree.model_copy(update={"leaf_value": (theta[step // run] * np.array(tree.leaf_value)).tolist()})
        for step, tree in fit.learner.trees().items()
        if theta[step // run]
    ]
    ensemble = TreeEnsemble(trees=trees, intercept=float(theta[-1]), width=problem.train.rows.width)
    return Solution(predictor=ensemble, result=fit.result, multipliers=fit.multipliers)


def count_runs(rows: int, observed: int, step_factor: int) -> int:
    """How many columns a fit keeps for its rows, of which the `observed` have an outcome of their own."""
    return math.ceil(round(_TREES / _merged_steps(observed, step_factor)) / _run_length(rows))


def _merged_steps(observed: int, step_factor: int) -> float:
    least = _MERGED_ON_MANY_ROWS if observed >= _MANY_ROWS else 1
    return max(min(observed // _ROWS_PER_MERGED_STEP, step_factor), least)


def _run_length(rows: int) -> int:
    return _SHORT_RUN if rows <= _LARGE_ROWS else _LONG_RUN


class _Splits:
    """Where amounts may be split: at round edges. LightGBM, left to itself, splits halfway between two rows' values.

    So it is given the number of each amount's bin, counted from the bin of 0, which is what other slots' rows have.
    A column whose shape is held is given as one monotone feature for each leg, so that it turns only between them.
    """

    def __init__(self, problem: LearningProblem) -> None:
        rows, encoder = problem.train.rows, problem.encoder
        self._places: dict[int, int] = {}
        self._thresholds: dict[int, Floats] = {}
        self._legs: dict[int, tuple[int, float, float]] = {}
        """For the feature of each leg: its column's slot, and its first and last bin."""
        self.signs: list[int] = problem.monotone.tolist()
        for place, (column, start) in enumerate(zip(encoder.columns, encoder.starts, strict=True) if encoder else ()):
            if column.type != "category":
                edges = column_edges(column, rows.values[rows.slots[:, place] == start, place], _BINS)
                self._places[start], self._thresholds[start] = place, edges - _CLEARANCE
            if shape := problem.held_shapes.get(place):
                ends = pairwise([-np.inf, *self._bins(start, np.array(shape.turns)), np.inf])
                features = [start, *range(len(self.signs), len(self.signs) + len(shape.turns))]
                self._legs |= {feature: (start, *own) for feature, own in zip(features, ends, strict=True)}
                self.signs[start] = shape.first_sign
                self.signs += [shape.first_sign * (-1) ** leg for leg in range(1, len(features))]
            elif column.type != "category":
                # A blank or a code has the average amount. Where most rows have it, it says "never", and if it is held
                # above the amounts then none may score above that average; likewise below.
                commonest = int(np.bincount(rows.slots[:, place]).argmax())
                if commonest != start and (side := self.signs[start] * self.signs[commonest]):
                    self._legs[start] = (start, -np.inf, 0) if side > 0 else (start, 0, np.inf)

    def binned(self, rows: EncodedRows) -> csr_matrix:
        values, further = rows.values.copy(), list[csr_matrix]()
        for start, place in self._places.items():
            amounts = rows.slots[:, place] == start
            values[amounts, place] = self._bins(start, values[amounts, place])
        for feature, (start, low, high) in reversed(self._legs.items()):  # a column's first leg takes its slot, so last
            amounts = rows.slots[:, (place := self._places[start])] == start
            leg = (np.clip(values[:, place], low, high) - np.clip(0, low, high)) * amounts
            if feature == start:
                values[amounts, place] = leg[amounts]
            else:
                further.insert(0, csr_matrix(leg[:, None]))
        matrix = csr_matrix(replace(rows, values=values).matrix)
        return hstack([matrix, *further], format="csr") if further else matrix

    def split(self, feature: str, between_bins: str) -> tuple[int, float]:
        """The slot and the threshold, from the fields of a split in LightGBM's text."""
        slot, low, high = self._legs.get(int(feature), (int(feature), -np.inf, np.inf))
        if (thresholds := self._thresholds.get(slot)) is None:
            return slot, float(between_bins)
        last_on_the_left = math.floor(float(between_bins) + np.clip(0, low, high))
        return slot, float(thresholds[last_on_the_left + thresholds.searchsorted(0)])

    def _bins(self, start: int, amounts: Floats) -> Ints:
        thresholds = self._thresholds[start]
        return np.asarray(np.searchsorted(thresholds, amounts) - thresholds.searchsorted(0))


class GradientBoosting:
    own_group_share = 0.15

    def __init__(self, problem: LearningProblem) -> None:
        import lightgbm  # needs the system's OpenMP library, so it is imported only when used

        sets = [sample.rows for sample in (problem.train, problem.read_population) if sample is not None]
        # An inferred label brings no new evidence, so it earns no more leaves.
        observed = int(np.isin(problem.train.labels, (0, 1)).sum()) or len(problem.train)
        merged = _merged_steps(observed, problem.step_factor)
        self.steps = round(_TREES / merged)
        options = _OPTIONS | {
            "learning_rate": _LEARNING_RATE * merged,
            "num_leaves": int(np.clip(observed // _ROWS_PER_LEAF, *_LEAVES)),
            "min_data_in_leaf": int(np.clip(_LEAF_SHARE * len(problem.train), *_LEAF_ROWS)),
            "seed": problem.seed % 2**31,
        }
        self._splits = _Splits(problem)
        if any(self._splits.signs):
            options["monotone_constraints"] = self._splits.signs
        train = lightgbm.Dataset(self._splits.binned(sets[0]), np.zeros(len(sets[0])), params=options)
        self._booster = lightgbm.Booster(options, train)
        for binned in map(self._splits.binned, sets[1:]):
            population = lightgbm.Dataset(binned, np.zeros(binned.shape[0]), reference=train, params=options)
            self._booster.add_valid(population, "population")
        self.run = _run_length(sum(map(len, sets)))
        self._margins = [np.zeros(len(rows)) for rows in sets]
        self._runs = [np.zeros((len(rows), -(-self.steps // self.run)), order="F") for rows in sets]
        self._before_run = [np.zeros(len(rows)) for rows in sets]
        self._steps_of_trees: list[int] = []
        self._taken = 0

    def step(self, labels: WeightedLabels, progress: float) -> RowValues:
        chance = sigmoid(self._margins[0] + labels.offsets)
        gradient = labels.weights * (chance - labels.targets)
        curvature = labels.weights * np.maximum(chance * (1 - chance), _LEAST_CURVATURE)
        no_split = self._booster.update(fobj=lambda *_: (gradient, curvature))
        if not no_split:
            self._steps_of_trees.append(self._taken)
            self._margins = self._running_margins()
        self._taken += 1
        if self._taken % self.run == 0 or self._taken == self.steps:
            for runs, margins, before in zip(self._runs, self._margins, self._before_run, strict=True):
                np.subtract(margins, before, out=runs[:, (self._taken - 1) // self.run])
                before[:] = margins
        return RowValues(train=self._margins[0], population=self._margins[1] if len(self._margins) > 1 else None)

    def terms(self) -> AdditiveTerms:
        count = self._runs[0].shape[1]
        return AdditiveTerms(
            train=self._runs[0],
            population=self._runs[1] if len(self._runs) > 1 else None,
            theta=np.append(np.ones(count), 0.0),
            signs=np.ones(count, np.int64),  # scales that are not negative keep every monotone constraint
        )

    def trees(self) -> dict[int, Tree]:
        """Each tree, under the step that grew it."""
        blocks = self._booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]
        fields = [dict(line.split("=") for line in block.splitlines()[1:] if line) for block in blocks]
        grown = [tree for tree in fields if tree["num_leaves"] != "1"]
        trees: list[dict[str, list[Any]]] = [{name: tree[name].split() for name in Tree.model_fields} for tree in grown]
        for tree in trees:  # counts are estimated from the weights, and may round to none
            for name in ("internal_count", "leaf_count"):
                tree[name] = [count if count != "0" else "1" for count in tree[name]]
            splits = list(map(self._splits.split, tree["split_feature"], tree["threshold"]))
            tree["split_feature"], tree["threshold"] = map(list, zip(*splits, strict=True))
        return dict(zip(self._steps_of_trees, map(Tree.model_validate, trees), strict=True))

    def _running_margins(self) -> list[Floats]:
        """LightGBM keeps every set's margins up to date, and hands them to an evaluation function."""
        found: list[Floats] = []

        def collect(margins: Floats, _: object) -> tuple[str, float, bool]:
            found.append(margins)
            return "none", 0.0, False

        self._booster.eval_train(collect)
        self._booster.eval_valid(collect)
        return found
