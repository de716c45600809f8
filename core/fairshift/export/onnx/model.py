"""The whole ONNX file: an input for each raw column, and the outputs `prediction`, `score` and `risk`."""

import json
from itertools import count

import numpy as np
from onnx import TensorProto, helper

from fairshift.export.check import TOLERANCE, MadeUp
from fairshift.export.inputs import Input
from fairshift.export.onnx.cells import encode, is_text
from fairshift.export.onnx.graph import ML_DOMAIN, Graph
from fairshift.export.onnx.terms import deciding
from fairshift.export.onnx.trees import Forest
from fairshift.features.encoder import Encoder
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Policy
from fairshift.policy.predictors import LinearPredictor, NeuralNetwork
from fairshift.policy.risk import RiskMap
from fairshift.policy.scorecard import Scorecard
from fairshift.policy.trees import TreeEnsemble
from fairshift.tables import category_of
from fairshift.tables.numbers import one_way

# Those of ONNX 1.16, the first with patterns for text and with trees in double precision. They are stated, because the
# installed onnx package would write versions that a runtime may not know yet.
_OPSETS, _IR_VERSION = {"": 21, ML_DOMAIN: 5}, 10
_SHAPE = "rows", 1
_DESCRIPTION = (
    "A fairshift model ({learner}). Each input is one column, of shape [rows, 1]. Numbers are doubles, with NaN for "
    "missing. Categories, dates as YYYY-MM-DD, and numbers with words among them are strings, empty for missing. "
    "It needs onnxruntime 1.21 or later."
)


def to_onnx(policy: Policy, document: ModelDocument, inputs: list[Input], of_terms: list[Input]) -> bytes:
    card, classes = policy.scorecard, np.array(document.classes)
    types = {"prediction": helper.np_dtype_to_tensor_dtype(classes.dtype)}
    types |= {"score": TensorProto.DOUBLE, "risk": TensorProto.DOUBLE} | ({"points": TensorProto.INT64} if card else {})
    by_name = {given.name: given for given in inputs}
    by_name |= {given.name: given for given in of_terms if given.name not in by_name}
    names = dict(zip(by_name, _input_names(list(by_name), list(types)), strict=True))
    graph = Graph(name for number in count() if (name := f"v{number}") not in names.values())
    encoded = [encode(graph, given, names[given.name]) for given in inputs]
    slots, values = (graph("Concat", *columns, axis=1) for columns in zip(*encoded, strict=True))
    if card:
        graph.node("Identity", [_points(graph, card, slots, values)], ["points"])
        above = graph("Cast", graph("Sub", "points", card.cut_off), to=TensorProto.DOUBLE)
        margin = graph("Mul", graph("Add", above, 0.5), card.unit)
    else:
        margin = _margins(graph, policy, slots, values)
    decided = margin
    if policy.terms.rules or policy.hurdle:
        decided = deciding(graph, policy, margin, [(given, names[given.name]) for given in of_terms])
    graph.node("Gather", [classes, graph("Cast", graph("Greater", decided, 0.0), to=TensorProto.INT64)], ["prediction"])
    graph.node("Identity", [_sigmoid(graph, decided)], ["score"])
    graph.node("Identity", [_risk(graph, policy.risk_map, margin, slots, values)], ["risk"])
    described = helper.make_tensor_value_info
    proto = graph.proto(
        "fairshift",
        [
            described(name, TensorProto.STRING if is_text(given) else TensorProto.DOUBLE, _SHAPE, given.column.type)
            for given, name in zip(by_name.values(), names.values(), strict=True)
        ],
        [described(name, kind, _SHAPE) for name, kind in types.items()],
    )
    file = helper.make_model(
        proto,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        producer_name="fairshift",
        doc_string=_DESCRIPTION.format(learner=document.learner),
    )
    return bytes(file.SerializeToString())


def to_json(policy: Policy, made_up: MadeUp) -> str:
    """The made-up rows by input, and the library's answers by output; null is NaN. A row that the library refuses
    would fail the whole run, so there is none."""
    cases = [case for case in made_up.cases if case.answers["score"] is not None]
    outputs = ["prediction", "score", "risk", *(["points"] if policy.scorecard else [])]
    names, inputs = _input_names([given.name for given in made_up.inputs], outputs), {}
    for name, given in zip(names, made_up.inputs, strict=True):
        cells = [case.cells[given.name] for case in cases]
        inputs[name] = [_text(given, cell) for cell in cells] if is_text(given) else cells
    answers = {name: [case.answers[name] for case in cases] for name in outputs}
    return json.dumps({"inputs": inputs, "outputs": answers, "tolerance": TOLERANCE}) + "\n"


def _text(given: Input, cell: object) -> str:
    text = cell if isinstance(cell, str) else category_of(cell) or ""
    return one_way(text, decimal=True) if given.column.type == "number" and isinstance(cell, float) else text


def _input_names(columns: list[str], outputs: list[str]) -> list[str]:
    """ONNX lets no input have an output's name, or none: a column `score` becomes `score_input`."""
    names = []
    for column in columns:
        name = column
        while name in ("", *outputs) or (name != column and name in columns):
            name += "_input"
        names.append(name)
    return names


def _risk(graph: Graph, risk: RiskMap | None, margin: str, slots: str, values: str) -> str:
    if risk is None:
        return graph("Add", margin, np.nan)
    passed = graph("GreaterOrEqual", margin, [*risk.margins[1:-1], np.inf])  # never empty, and the last never holds
    piece = graph.row_sums(graph("Cast", passed, to=TensorProto.INT64))
    knot, log_odds, slope = (graph("Gather", each, piece) for each in (risk.margins, risk.log_odds, risk.slopes))
    log_odds = graph("Add", log_odds, graph("Mul", slope, graph("Sub", margin, knot)))
    if risk.correction is not None:
        log_odds = graph("Add", log_odds, _linear(graph, risk.correction, slots, values))
    return _sigmoid(graph, log_odds)


def _linear(graph: Graph, linear: LinearPredictor, slots: str, values: str) -> str:
    return graph(
        "Add", graph.row_sums(graph("Mul", graph("Gather", linear.coefficients, slots), values)), linear.intercept
    )


def _sigmoid(graph: Graph, log_odds: str) -> str:
    return graph("Reciprocal", graph("Add", graph("Exp", graph("Neg", log_odds)), 1.0))


def _margins(graph: Graph, policy: Policy, slots: str, values: str) -> str:
    """`Policy.margins`. `slots`, `values` and `untrained` are [rows, columns], and results [rows, 1]."""
    predictor, encoder = policy.predictor, policy.encoder
    learner: Forest | _Network | None = None
    match predictor:
        case TreeEnsemble(trees=[_, *_]):
            log_odds = (learner := Forest(graph, predictor, encoder)).margins(slots, values)
        case NeuralNetwork():
            log_odds = (learner := _Network(graph, predictor, encoder)).margins(slots, values)
        case LinearPredictor():
            log_odds = _linear(graph, predictor, slots, values)
        case TreeEnsemble():  # without a tree, only its intercept is left
            log_odds = _linear(
                graph, LinearPredictor.of(np.append(np.zeros(encoder.width), predictor.intercept)), slots, values
            )
        case _:
            raise NotImplementedError(type(predictor).__name__)
    plain = graph("Sub", log_odds, policy.cut_off)
    if policy.neutral is None:
        return plain
    untrained = graph("Cast", graph("Gather", encoder.untrained, slots), to=TensorProto.DOUBLE)
    average = graph("MatMul", untrained, policy.neutral[:, None])
    if learner is None:  # an untrained cell's value is 0, so it adds nothing to a sum
        return graph("Add", plain, average)
    if policy.monotone:
        is_centred = np.isin(np.arange(encoder.width), np.array(encoder.starts)[list(policy.monotone)])
        values = graph("Where", graph("Gather", is_centred, slots), 0.0, values)
    return graph("Sub", plain, graph("Sub", learner.contribution(slots, values, untrained), average))


def _points(graph: Graph, card: Scorecard, slots: str, values: str) -> str:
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


class _Network:
    def __init__(self, graph: Graph, network: NeuralNetwork, encoder: Encoder) -> None:
        self._graph, self._network, self._encoder = graph, network, encoder
        self._weights = graph.named(network.weights)

    def margins(self, slots: str, values: str) -> str:
        graph, network = self._graph, self._network
        active = self._activate(self._sums(slots, values))
        return graph("Add", graph("MatMul", active, np.array(network.outputs)[:, None]), network.intercept)

    def contribution(self, slots: str, values: str, untrained: str) -> str:
        """The sum of the untrained columns' integrated gradients. An untrained cell's own value is 0."""
        graph, network = self._graph, self._network
        usual = network.average_inputs(self._encoder)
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
