"""`Policy.margins` in ONNX. `slots`, `values` and `untrained` are [rows, columns], and results [rows, 1]."""

from typing import Protocol

import numpy as np
from onnx import TensorProto

from fairshift.export.onnx.graph import Graph
from fairshift.export.onnx.trees import Forest
from fairshift.features.encoder import Encoder
from fairshift.policy.policy import Policy
from fairshift.policy.predictors import LinearPredictor, NeuralNetwork
from fairshift.policy.scorecard import Scorecard
from fairshift.policy.trees import TreeEnsemble


class Learner(Protocol):
    def margins(self, slots: str, values: str) -> str:
        """The predictor's log-odds."""

    def contribution(self, slots: str, values: str, untrained: str) -> str:
        """The sum of the contributions of the columns that `untrained` marks with 1."""


def margins(graph: Graph, policy: Policy, slots: str, values: str) -> str:
    if isinstance(card := policy.predictor, Scorecard):
        above = graph("Sub", points(graph, card, slots, values), card.cut_off)
        return graph("Mul", graph("Add", graph("Cast", above, to=TensorProto.DOUBLE), 0.5), card.unit)
    learner, encoder = _learner(graph, policy), policy.encoder
    plain = graph("Sub", learner.margins(slots, values), policy.cut_off)
    if policy.neutral is None:
        return plain
    untrained = graph("Cast", graph("Gather", encoder.untrained, slots), to=TensorProto.DOUBLE)
    if policy.monotone:
        is_centred = np.isin(np.arange(encoder.width), np.array(encoder.starts)[list(policy.monotone)])
        values = graph("Where", graph("Gather", is_centred, slots), 0.0, values)
    average = graph("MatMul", untrained, policy.neutral[:, None])
    return graph("Sub", plain, graph("Sub", learner.contribution(slots, values, untrained), average))


def points(graph: Graph, card: Scorecard, slots: str, values: str) -> str:
    """An amount has the points of its column's lowest range, and a step for each edge that it has reached."""
    by_slot = [column.points[bin_] for column in card.columns for bin_ in column.slot_bins]
    total = graph("Add", graph.row_sums(graph("Gather", by_slot, slots)), card.base)
    edges = [
        (place, column.start, threshold, column.points[number + 1] - column.points[number])
        for place, column in enumerate(card.columns)
        for number, threshold in enumerate(column.thresholds)
    ]
    if not edges:
        return total
    places, starts, thresholds, steps = zip(*edges, strict=True)
    is_amount = graph("Equal", graph("Gather", slots, places, axis=1), starts)
    reached = graph("And", is_amount, graph("GreaterOrEqual", graph("Gather", values, places, axis=1), thresholds))
    return graph("Add", total, graph.row_sums(graph("Where", reached, steps, 0)))


def _learner(graph: Graph, policy: Policy) -> Learner:
    match policy.predictor:
        case LinearPredictor() as linear:
            return _Linear(graph, linear)
        case TreeEnsemble(trees=[]) as bare:
            return _Linear(graph, LinearPredictor(coefficients=[0.0] * bare.width, intercept=bare.intercept))
        case TreeEnsemble() as ensemble:
            return Forest(graph, ensemble, policy.encoder)
        case NeuralNetwork() as network:
            return _Network(graph, network, policy.encoder)
    raise NotImplementedError(type(policy.predictor).__name__)


class _Linear:
    def __init__(self, graph: Graph, linear: LinearPredictor) -> None:
        self._graph, self._intercept, self._coefficients = graph, linear.intercept, graph.named(linear.coefficients)

    def margins(self, slots: str, values: str) -> str:
        return self._graph("Add", self._graph.row_sums(self._terms(slots, values)), self._intercept)

    def contribution(self, slots: str, values: str, untrained: str) -> str:
        return self._graph.row_sums(self._graph("Mul", self._terms(slots, values), untrained))

    def _terms(self, slots: str, values: str) -> str:
        return self._graph("Mul", self._graph("Gather", self._coefficients, slots), values)


class _Network:
    def __init__(self, graph: Graph, network: NeuralNetwork, encoder: Encoder) -> None:
        self._graph, self._network, self._encoder = graph, network, encoder
        self._weights = graph.named(network.weights)

    def margins(self, slots: str, values: str) -> str:
        graph, network = self._graph, self._network
        active = self._activate(self._sums(slots, values))
        return graph("Add", graph("MatMul", active, np.array(network.outputs)[:, None]), network.intercept)

    def contribution(self, slots: str, values: str, untrained: str) -> str:
        """Integrated gradients, as the network computes them. An untrained cell's own value is 0."""
        graph, network = self._graph, self._network
        usual = np.add.reduceat(np.array(network.average)[:, None] * network.weights, self._encoder.starts)
        start, end = graph.named(network.biases + usual.sum(0)), self._sums(slots, values)
        moved, risen = graph("Sub", end, start), graph("Sub", self._activate(end), self._activate(start))
        slopes = graph("Div", risen, graph("Where", graph("Equal", moved, 0.0), 1.0, moved))
        return graph.row_sums(graph("Mul", graph("MatMul", untrained, -usual * network.outputs), slopes))

    def _sums(self, slots: str, values: str) -> str:
        graph = self._graph
        total = graph.named(self._network.biases)
        # Column by column, since all at once would hold every unit for every cell of the batch.
        for place in range(len(self._encoder.columns)):
            weights = graph("Gather", self._weights, graph("Gather", slots, place, axis=1))
            total = graph("Add", total, graph("Mul", weights, graph("Gather", values, [place], axis=1)))
        return total

    def _activate(self, sums: str) -> str:
        floors = np.where(np.arange(len(self._network.biases)), 0.0, -np.inf)  # unit 0 is linear
        return self._graph("Max", sums, floors)
