"""The neural network, fitted by Adam to the costs of the constraints."""

import numpy as np
from scipy import sparse

from fairshift.features.rows import EncodedRows
from fairshift.learners.base import Solution
from fairshift.numerics.arrays import Floats
from fairshift.numerics.logistic import RIDGE, sigmoid
from fairshift.policy.predictors import NeuralNetwork, activate
from fairshift.solver.cost_sensitive import AdditiveTerms, WeightedLabels, fit_to_costs
from fairshift.solver.problem import LearningProblem, RowValues

# Tables of tens of columns need few units, and the decay switches off those that are spare.
_UNITS = 32
# On the summed loss. Decay on both layers switches off the units that the data does not support, so with little
# data the network falls back to its linear part, whose decay is the logistic learner's ridge.
_DECAY, _LINEAR_DECAY = 28.0, RIDGE
# Standard deviations at the start, of a unit's input and of its output weight: small, so that it starts nearly linear.
_FIRST_INPUT, _FIRST_OUTPUT = 0.5, 0.1
# A step has one batch for this many rows, so a fit is about 40 passes. Small data needs more passes, and large fewer.
_BATCH_ROWS, _ROWS_PER_BATCH, _BATCHES = 256, 600, (10, 200)
# Adam's step size, which falls linearly to this share of itself; its two decay rates; and its ε.
_LEARNING_RATE, _LAST_SHARE, _BETA_1, _BETA_2, _EPSILON = 0.01, 0.02, 0.9, 0.995, 1e-8


def fit_network(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    fit = fit_to_costs(problem, AdamNetwork, warm.multipliers if warm else None)
    rows, adam, theta = problem.train.rows, fit.learner, fit.result.theta
    network = NeuralNetwork(
        weights=np.column_stack([theta[: rows.width], adam.weights[:, 1:]]).tolist(),
        biases=[0.0, *adam.biases[1:].tolist()],
        outputs=[1.0, *theta[rows.width : -1].tolist()],
        intercept=float(theta[-1]),
        average=(problem.row_weights @ rows.matrix / len(rows)).tolist(),
    )
    return Solution(predictor=network, result=fit.result, multipliers=fit.multipliers)


class AdamNetwork:
    steps = 100
    own_group_share = 0.6

    def __init__(self, problem: LearningProblem) -> None:
        self._rows, self._rng = problem.train.rows, np.random.default_rng(problem.seed)
        self._population = None if problem.read_population is None else problem.read_population.rows
        width, columns = self._rows.width, self._rows.slots.shape[1]
        self.parameters = np.zeros((width + 2, _UNITS + 1))
        self.weights, self.biases, self.outputs = self.parameters[:width], *self.parameters[width:]
        self.weights[:, 1:] = self._rng.normal(size=(width, _UNITS)) * _FIRST_INPUT / np.sqrt(columns)
        self.outputs[:] = np.append(1.0, self._rng.normal(size=_UNITS) * _FIRST_OUTPUT)
        self.decay = np.tile(np.append(_LINEAR_DECAY, np.full(_UNITS, _DECAY)) / len(self._rows), (width + 2, 1))
        self.decay[width] = 0
        self._mean, self._square, self._taken = np.zeros_like(self.parameters), np.zeros_like(self.parameters), 0
        # A unit that keeps the sign of its output is monotone in an input if that input's weight keeps its sign too,
        # and so is the sum of such units. Half of them rise and half fall, so that the sum can bend either way.
        self._signs = np.zeros(self.parameters.shape, np.int64)
        if problem.monotone.any():
            self._signs[-1] = (-1) ** np.arange(_UNITS + 1)
            self._signs[:width] = np.outer(problem.monotone, self._signs[-1])
            self.parameters[self.parameters * self._signs < 0] *= -1
        self._batches = int(np.clip(len(self._rows) // _ROWS_PER_BATCH, *_BATCHES))

    def step(self, labels: WeightedLabels, progress: float) -> RowValues:
        rate = _LEARNING_RATE * (1 + _LAST_SHARE - progress)
        for _ in range(self._batches):
            batch = self._rng.integers(len(self._rows), size=_BATCH_ROWS)
            gradient = self.gradient(
                self._rows.take(batch).dense(), labels.weights[batch], labels.targets[batch], labels.offsets[batch]
            )
            self._taken += 1
            self._mean += (1 - _BETA_1) * (gradient - self._mean)
            self._square += (1 - _BETA_2) * (gradient**2 - self._square)
            unbiased = np.sqrt(1 - _BETA_2**self._taken) / (1 - _BETA_1**self._taken)
            self.parameters -= rate * unbiased * self._mean / (np.sqrt(self._square) + _EPSILON)
            self.parameters[self.parameters * self._signs < 0] = 0
        population = None if self._population is None else self._units(self._population) @ self.outputs
        return RowValues(train=self._units(self._rows) @ self.outputs, population=population)

    def gradient(self, inputs: Floats, weights: Floats, targets: Floats, offsets: Floats | float = 0.0) -> Floats:
        """Of the mean weighted log-loss, with the decay, by the weights, biases and outputs stacked."""
        sums = inputs @ self.weights + self.biases
        active = activate(sums)
        by_margin = weights * (sigmoid(active @ self.outputs + offsets) - targets) / len(targets)
        by_sum = by_margin[:, None] * self.outputs * (active == sums)
        gradient: Floats = np.vstack([inputs.T @ by_sum, by_sum.sum(0), by_margin @ active])
        gradient += self.decay * self.parameters
        gradient[-1, 0] = 0  # the linear unit's output stays 1
        return gradient

    def terms(self) -> AdditiveTerms:
        """The linear unit's inputs, then the other units. The units alone are too few to bring many groups level."""

        def columns(rows: EncodedRows) -> sparse.csr_array:
            return sparse.hstack([rows.matrix, sparse.csr_array(self._units(rows)[:, 1:])], format="csr")

        theta = np.concatenate([self.weights[:, 0], self.outputs[1:], self.biases[:1]])
        return AdditiveTerms(
            train=columns(self._rows),
            population=None if self._population is None else columns(self._population),
            theta=theta,
            signs=np.append(self._signs[:-2, 0], self._signs[-1, 1:]),
        )

    def _units(self, rows: EncodedRows) -> Floats:
        return activate(rows.matrix @ self.weights + self.biases)
