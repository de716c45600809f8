"""The smooth objective over a linear model's coefficients θ (the intercept last), with margins z = Xθ:

    max over r in U of  mean(r·c·logloss(z, y))  +  ridge/2n·|θ − centre|²  +  Σ μ/2·max(0, excess(d) + push)²

c is the cost of an error on a row and d = sigmoid((z − cut)/T) its smoothed decision. The last sum, over pairs of
groups, is an augmented Lagrangian: μ·max(0, excess + push) is each pair's multiplier.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import linalg, optimize, sparse

from fairshift.fairness.constraint import FairnessConstraint
from fairshift.numerics.arrays import Bools, Floats, Ints, chunks
from fairshift.solver.problem import LearningProblem, Margins

Matrix: TypeAlias = Floats | sparse.csr_array
_ROWS_TO_PRECONDITION = 3_000
_CHUNK_CELLS = 250_000  # a dense piece of this size stays in the processor's cache


def sigmoid(z: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * z)  # several times faster than SciPy's on long arrays


def log_loss(z: Floats, targets: Floats | Bools) -> Floats:
    return np.asarray(np.log1p(np.exp(-np.abs(z))) + np.maximum(z, 0) - targets * z)


class Design:
    """A matrix with a column of ones on its right."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self._transposed = matrix, matrix.T
        self.rows, self.width = matrix.shape[0], matrix.shape[1] + 1

    def __matmul__(self, theta: Floats) -> Floats:
        return np.asarray(self.matrix @ theta[:-1] + theta[-1])

    def pull(self, by_row: Floats) -> Floats:
        """From a derivative by each margin to one by θ."""
        return np.append(self._transposed @ by_row, by_row.sum())

    def ridges(self, ridge: float) -> Floats:
        """The ridge on each coefficient of a mean loss. The intercept's only keeps the curvature positive."""
        return np.append(np.full(self.width - 1, ridge / self.rows), 1e-3 / self.rows)

    def gram(self, weights: Floats) -> Floats:
        gram = np.zeros((self.width, self.width))
        for part in chunks(self.rows, max(_CHUNK_CELLS // self.width, 500)):
            piece = self._dense(part)
            piece *= np.sqrt(weights[part])[:, None]
            gram += piece.T @ piece
        return gram

    def leverages(self, inverse: Floats) -> Floats:
        """xᵀ·inverse·x for each row x."""
        leverages = np.empty(self.rows)
        for part in chunks(self.rows, max(_CHUNK_CELLS // self.width, 500)):
            piece = self._dense(part)
            leverages[part] = np.einsum("ij,ij->i", piece @ inverse, piece)
        return leverages

    def _dense(self, part: slice) -> Floats:
        if isinstance(self.matrix, np.ndarray):
            return np.column_stack([self.matrix[part], np.ones(part.stop - part.start)])
        piece = self.matrix[part]
        dense = sparse.csr_array((piece.data, piece.indices, piece.indptr), (piece.shape[0], self.width)).toarray()
        dense[:, -1] = 1
        return np.asarray(dense)


@dataclass(frozen=True)
class Basis:
    """The columns that a linear model is made of, and what it should fit."""

    train: Design
    population: Design | None
    targets: Floats
    costs: Floats
    signs: Ints
    """For each coefficient: 1 if it may not be negative, −1 if not positive, else 0."""
    centre: Floats
    ridge: float

    def margins(self, theta: Floats) -> Margins:
        return Margins(self.train @ theta, None if self.population is None else self.population @ theta)

    @property
    def ridges(self) -> Floats:
        return self.train.ridges(self.ridge)


@dataclass(frozen=True)
class Penalty:
    goal: FairnessConstraint
    temperature: float
    stiffness: Floats
    pushes: Floats


@dataclass(frozen=True)
class Point:
    """The objective at one θ."""

    value: float
    gradient: Floats
    margins: Margins
    pulls: Margins
    """The derivative by each row's own margin."""
    excess: Floats
    multipliers: Floats


class Objective:
    def __init__(self, problem: LearningProblem, basis: Basis, penalty: Penalty | None = None) -> None:
        self.problem, self.basis, self.penalty, self._ridges = problem, basis, penalty, basis.ridges

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        point = self.at(theta)
        return point.value, point.gradient

    def at(self, theta: Floats) -> Point:
        basis, penalty = self.basis, self.penalty
        margins = basis.margins(theta) if penalty else Margins(basis.train @ theta)
        losses = basis.costs * log_loss(margins.train, basis.targets)
        # By Danskin's theorem, the gradient of the maximum is the gradient at the maximiser.
        weights = self.problem.cells.worst(losses) / basis.train.rows
        pulls = Margins(weights * basis.costs * (sigmoid(margins.train) - basis.targets))
        away = theta - basis.centre
        value = float(weights @ losses + self._ridges @ away**2 / 2)
        excess = multipliers = np.empty(0)
        if penalty:
            excess, pullback = smoothed_excess(self.problem, penalty.goal, margins, penalty.temperature)
            multipliers = penalty.stiffness * np.maximum(excess + penalty.pushes, 0)
            value += float(multipliers**2 @ (0.5 / penalty.stiffness))
            fair = pullback(multipliers)
            pulls = Margins(pulls.train + fair.train, fair.population)
        return Point(value, pull(basis, pulls) + self._ridges * away, margins, pulls, excess, multipliers)

    def curvature(self, theta: Floats) -> Floats:
        """The Hessian of the loss at the estimated weights. The penalty's is left to the quasi-Newton updates."""
        chance = sigmoid(self.basis.train @ theta)
        weights = self.problem.cells.row_weights * self.basis.costs * chance * (1 - chance) / len(chance)
        return self.basis.train.gram(weights) + np.diag(self._ridges)


def pull(basis: Basis, pulls: Margins) -> Floats:
    gradient = basis.train.pull(pulls.train)
    if basis.population is not None and pulls.population is not None:
        gradient += basis.population.pull(pulls.population)
    return gradient


def smoothed_excess(
    problem: LearningProblem, goal: FairnessConstraint, margins: Margins, temperature: float
) -> tuple[Floats, Callable[[Floats], Margins]]:
    """Each pair's excess under smoothed decisions, and the map from multipliers to derivatives by the margins."""
    cut, cut_slopes = 0.0, None
    if problem.selection_rate is not None:
        cut, cut_slopes = _smooth_cut(*problem.rated(margins), problem.selection_rate, temperature)
    measure, share = goal.measure, problem.train_share
    near = sigmoid((margins.train - cut) / temperature)
    if problem.on_population:
        far = sigmoid((problem.judged(margins) - cut) / temperature)
        rates = share * problem.on_train.rates(near) + (1 - share) * measure.rates(far)
        excess = measure.excess(rates, goal.limit)
    else:
        excess, by_cell = measure.linearise(near, goal.limit)

    def pullback(multipliers: Floats) -> Margins:
        if problem.on_population:
            by_slice = measure.by_slice(multipliers, goal.limit) / temperature
            train = problem.on_train.spread(share * by_slice) * near * (1 - near)
            population = measure.spread((1 - share) * by_slice) * far * (1 - far)
        else:
            train, population = measure.spread(by_cell(multipliers / temperature)) * near * (1 - near), None
        if cut_slopes is None:
            return Margins(train, population)
        through_cut = -(train.sum() + (0 if population is None else population.sum())) * cut_slopes
        if margins.population is None:
            return Margins(train + through_cut)
        return Margins(train, through_cut if population is None else population + through_cut)

    return excess, pullback


def _smooth_cut(margins: Floats, weights: Floats, rate: float, temperature: float) -> tuple[float, Floats]:
    """The cut at which the smoothed decisions average `rate`, and its derivative by each margin."""
    shares, reach = weights / weights.sum(), 40 * temperature
    cut = optimize.brentq(
        lambda cut: shares @ sigmoid((margins - cut) / temperature) - rate, margins.min() - reach, margins.max() + reach
    )
    decisions = sigmoid((margins - cut) / temperature)
    slopes = shares * decisions * (1 - decisions) + 1e-300
    return float(cut), slopes / slopes.sum()


class Minimiser:
    """L-BFGS in coordinates where a given curvature is the identity, which makes its first step Newton's."""

    def __init__(self, curvature: Floats, signs: Ints) -> None:
        # With the bounded coefficients last, the triangular map can keep each of them a multiple of one coordinate.
        order = np.argsort(np.append(signs, 0) != 0, kind="stable")
        free = len(order) - np.count_nonzero(signs)
        factor = linalg.cholesky(curvature[np.ix_(order, order)])
        root = linalg.solve_triangular(factor, np.eye(len(order)))
        self.inverse: Floats = (root @ root.T)[np.ix_(order.argsort(), order.argsort())]
        if free < len(order):
            factor[free:, free:] = np.diag(np.linalg.norm(factor[free:, free:], axis=0))
            root = linalg.solve_triangular(factor, np.eye(len(order)))
        self._to_theta, self._from_theta = root[order.argsort()], factor[:, order.argsort()]
        ordered = np.append(signs, 0)[order]
        limits = np.where(ordered > 0, 0, -np.inf), np.where(ordered < 0, 0, np.inf)
        self._bounds = optimize.Bounds(*limits) if signs.any() else None

    def run(
        self, function: Callable[[Floats], tuple[float, Floats]], start: Floats, steps: int, gain: float
    ) -> tuple[Floats, int, bool]:
        """The minimiser, the steps taken, and whether a step came to gain less than `gain`."""

        def whitened(point: Floats) -> tuple[float, Floats]:
            value, gradient = function(self._to_theta @ point)
            return value, gradient @ self._to_theta

        options = {"maxiter": steps, "ftol": gain, "gtol": 1e-7, "maxls": 12}
        found = optimize.minimize(
            whitened, self._from_theta @ start, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options
        )
        return self._to_theta @ found.x, int(found.nit), found.nit < steps


def fit_logistic(matrix: Matrix, labels: Bools, ridge: float, weights: Floats | None = None) -> tuple[Floats, float]:
    """A plain logistic regression: its coefficients and intercept."""
    design = Design(matrix)
    shares = (np.ones(design.rows) if weights is None else weights) / design.rows
    ridges, usual = design.ridges(ridge), float(np.clip(np.average(labels, weights=shares), 1e-4, 1 - 1e-4))

    def function(theta: Floats) -> tuple[float, Floats]:
        z = design @ theta
        gradient = design.pull(shares * (sigmoid(z) - labels)) + ridges * theta
        return float(shares @ log_loss(z, labels) + ridges @ theta**2 / 2), gradient

    some = Design(matrix[:: design.rows // _ROWS_TO_PRECONDITION + 1])
    curvature = some.gram(np.full(some.rows, shares.sum() * usual * (1 - usual) / some.rows)) + np.diag(
        some.ridges(ridge)
    )
    start = np.append(np.zeros(design.width - 1), np.log(usual / (1 - usual)))
    theta, _, _ = Minimiser(curvature, np.zeros(design.width - 1, int)).run(function, start, 40, 1e-5)
    return theta[:-1], float(theta[-1])
