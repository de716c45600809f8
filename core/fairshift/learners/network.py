"""A neural network: a linear model with one layer of rectified units beside it, fitted to the constraint's costs."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.learners.base import Parameter, Scorer, Solution
from fairshift.numerics.arrays import Floats, chunks
from fairshift.solver.costs import Parts, fit_to_costs
from fairshift.solver.objective import sigmoid
from fairshift.solver.problem import LearningProblem, Margins

_UNITS = 32
_BATCH = 256
_RATE = 0.01
# On the summed loss. Decay on both layers switches off the units that the data does not support, so with little
# data the network falls back to its linear part.
_DECAY, _LINEAR_DECAY = 28.0, 3.0


class Network(Scorer):
    """margin = intercept + outputs · activate(biases + x·weights). Unit 0 is linear and the others are rectified."""

    weights: list[list[Parameter]]
    biases: list[Parameter]
    outputs: list[Parameter]
    intercept: Parameter
    average: list[Parameter]
    """The average training row, from which contributions are measured."""

    @classmethod
    def fit(cls, problem: LearningProblem, warm: Solution | None = None) -> Solution:
        adam, fit, multipliers = fit_to_costs(problem, _Adam, warm.multipliers if warm else None)
        rows = problem.train.rows
        network = cls(
            weights=np.column_stack([fit.theta[: rows.width], adam.weights[:, 1:]]).tolist(),
            biases=[0.0, *adam.biases[1:].tolist()],
            outputs=[1.0, *fit.theta[rows.width : -1].tolist()],
            intercept=float(fit.theta[-1]),
            average=(problem.cells.row_weights @ rows.matrix / len(rows)).tolist(),
        )
        return Solution(network, fit, multipliers)

    def margins(self, rows: EncodedRows) -> Floats:
        outputs = self._arrays[2]
        pieces = (_activate(self._sums(rows.take(part))) * outputs for part in chunks(len(rows), 4_096))
        return np.concatenate([piece.cumsum(1)[:, -1] + self.intercept for piece in pieces])

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Integrated gradients from the average row, which for one rectified layer have a closed form."""
        weights, biases, outputs = self._arrays
        usual = np.add.reduceat(np.array(self.average)[:, None] * weights, encoder.starts)
        start, end = biases + usual.sum(0), self._sums(rows)
        moved = end - start
        # Each unit's mean slope on the way: the share of the way on which it is active.
        slopes = np.divide(_activate(end) - _activate(start), moved, out=np.zeros_like(end), where=moved != 0) * outputs
        columns = zip(rows.slots.T, rows.values.T, usual, strict=True)
        return np.column_stack(
            [((weights[slots] * values[:, None] - mean) * slopes).sum(1) for slots, values, mean in columns]
        )

    def checked(self, width: int) -> Self:
        sizes = {len(self.biases), len(self.outputs), *map(len, self.weights)}
        if len(self.weights) != width or len(self.average) != width or len(sizes) != 1 or not self.biases:
            raise ValueError("the network does not match the columns")
        return self

    def _sums(self, rows: EncodedRows) -> Floats:
        weights, biases, _ = self._arrays
        total = np.tile(biases, (len(rows), 1))
        for slots, values in zip(rows.slots.T, rows.values.T, strict=True):
            total += weights[slots] * values[:, None]
        return total

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return np.array(self.weights), np.array(self.biases), np.array(self.outputs)


def _activate(sums: Floats) -> Floats:
    active = np.maximum(sums, 0)
    active[..., 0] = sums[..., 0]
    return active


class _Adam:
    steps = 100
    own_group = 0.6

    def __init__(self, problem: LearningProblem) -> None:
        self._rows, self._rng = problem.train.rows, np.random.default_rng(problem.seed)
        self._far = problem.population.rows if problem.population is not None and problem.reads_population else None
        width, units = self._rows.width, _UNITS + 1
        self._all = np.zeros((width + 2, units))
        self.weights, self.biases, self.outputs = self._all[:width], self._all[width], self._all[width + 1]
        self.weights[:, 1:] = self._rng.normal(size=(width, _UNITS)) * 0.5 / np.sqrt(self._rows.slots.shape[1])
        self.outputs[:] = np.append(1.0, self._rng.normal(size=_UNITS) * 0.1)
        self._decay = np.tile(np.append(_LINEAR_DECAY, np.full(_UNITS, _DECAY)) / len(self._rows), (width + 2, 1))
        self._decay[width] = 0
        self._mean, self._square, self._taken = np.zeros_like(self._all), np.zeros_like(self._all), 0
        self._batches = int(np.clip(len(self._rows) // 600, 10, 200))

    def step(self, gains: Floats, done: float) -> Margins:
        for _ in range(self._batches):
            batch = self._rng.integers(len(gains), size=_BATCH)
            gradient = self.gradient(self._rows.take(batch).dense(), gains[batch])
            self._taken += 1
            self._mean += 0.1 * (gradient - self._mean)
            self._square += 0.005 * (gradient**2 - self._square)
            rate = _RATE * (1.02 - done) * np.sqrt(1 - 0.995**self._taken) / (1 - 0.9**self._taken)
            self._all -= rate * self._mean / (np.sqrt(self._square) + 1e-8)
        return Margins(self._margins(self._rows), None if self._far is None else self._margins(self._far))

    def gradient(self, inputs: Floats, gains: Floats) -> Floats:
        """Of the mean of 2|c|·logloss(margin, c > 0), with the decay, by the weights, biases and outputs stacked."""
        sums = inputs @ self.weights + self.biases
        active = _activate(sums)
        pulls = 2 * np.abs(gains) * (sigmoid(active @ self.outputs) - (gains > 0)) / len(gains)
        by_sum = pulls[:, None] * self.outputs * (active == sums)
        gradient: Floats = np.vstack([inputs.T @ by_sum, by_sum.sum(0), pulls @ active]) + self._decay * self._all
        gradient[-1, 0] = 0  # the linear unit's output stays 1
        return gradient

    def parts(self) -> Parts:
        """The linear unit's inputs, then the other units. The units alone are too few to bring many groups level."""

        def columns(rows: EncodedRows) -> sparse.csr_array:
            return sparse.hstack([rows.matrix, sparse.csr_array(self._units(rows)[:, 1:])], format="csr")

        theta = np.concatenate([self.weights[:, 0], self.outputs[1:], self.biases[:1]])
        far = None if self._far is None else columns(self._far)
        return Parts(columns(self._rows), far, theta, np.zeros(len(theta) - 1, np.int64))

    def _units(self, rows: EncodedRows) -> Floats:
        return _activate(rows.matrix @ self.weights + self.biases)

    def _margins(self, rows: EncodedRows) -> Floats:
        return np.asarray(self._units(rows) @ self.outputs)
