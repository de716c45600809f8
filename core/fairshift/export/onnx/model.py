"""The whole ONNX file: an input for each raw column, and the outputs `prediction`, `score` and `risk`."""

from itertools import count

import numpy as np
from onnx import TensorProto, helper

from fairshift.export.inputs import Input
from fairshift.export.onnx.cells import encode, is_text
from fairshift.export.onnx.graph import ML_DOMAIN, Graph
from fairshift.export.onnx.margins import margins, points
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Policy
from fairshift.policy.risk import RiskMap

# Those of ONNX 1.16, the first with patterns for text and with trees in double precision. They are stated, because the
# installed onnx package would write versions that a runtime may not know yet.
_OPSETS, _IR_VERSION = {"": 21, ML_DOMAIN: 5}, 10
_SHAPE = "rows", 1
_DESCRIPTION = (
    "A fairshift model ({learner}). Each input is one column, of shape [rows, 1]. Numbers are doubles, with NaN for "
    "missing. Categories, dates as YYYY-MM-DD, and numbers with words among them are strings, empty for missing."
)


def to_onnx(policy: Policy, document: ModelDocument, inputs: list[Input]) -> bytes:
    classes, card = np.array(document.classes), policy.scorecard
    types = {
        "prediction": helper.np_dtype_to_tensor_dtype(classes.dtype),
        "score": TensorProto.DOUBLE,
        "risk": TensorProto.DOUBLE,
        **({"points": TensorProto.INT64} if card else {}),
    }
    names = _input_names(policy.encoder.names, list(types))
    graph = Graph(name for number in count() if (name := f"v{number}") not in names)
    encoded = [encode(graph, given, name) for given, name in zip(inputs, names, strict=True)]
    slots = graph("Concat", *(each.slots for each in encoded), axis=1)
    values = graph("Concat", *(each.values for each in encoded), axis=1)
    margin = margins(graph, policy, slots, values)
    favourable = graph("Cast", graph("Greater", margin, 0.0), to=TensorProto.INT64)
    answers = [graph("Gather", classes, favourable), _sigmoid(graph, margin), _risk(graph, policy.risk_map, margin)]
    if card:
        answers.append(points(graph, card, slots, values))
    for name, answer in zip(types, answers, strict=True):
        graph.node("Identity", [answer], [name])
    described = helper.make_tensor_value_info
    proto = graph.proto(
        "fairshift",
        [
            described(name, TensorProto.STRING if is_text(given) else TensorProto.DOUBLE, _SHAPE, given.column.type)
            for given, name in zip(inputs, names, strict=True)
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


def _input_names(columns: list[str], outputs: list[str]) -> list[str]:
    """ONNX lets no input have an output's name, or none: a column `score` becomes `score_input`."""
    names = []
    for column in columns:
        name = column
        while name in ("", *outputs) or (name != column and name in columns):
            name += "_input"
        names.append(name)
    return names


def _risk(graph: Graph, risk: RiskMap | None, margin: str) -> str:
    if risk is None:
        return graph("Add", margin, np.nan)
    passed = graph("GreaterOrEqual", margin, [*risk.margins[1:-1], np.inf])  # never empty, and the last never holds
    piece = graph.row_sums(graph("Cast", passed, to=TensorProto.INT64))
    knot, log_odds, slope = (graph("Gather", each, piece) for each in (risk.margins, risk.log_odds, risk.slopes))
    return _sigmoid(graph, graph("Add", log_odds, graph("Mul", slope, graph("Sub", margin, knot))))


def _sigmoid(graph: Graph, log_odds: str) -> str:
    return graph("Reciprocal", graph("Add", graph("Exp", graph("Neg", log_odds)), 1.0))
