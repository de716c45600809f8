"""The whole ONNX file: an input for each raw column, and the outputs `prediction`, `score` and `risk`."""

from itertools import count
from typing import TYPE_CHECKING

import numpy as np
from onnx import TensorProto, helper

from fairshift.model.export.inputs import inputs_of
from fairshift.model.export.onnx.cells import encode, is_text
from fairshift.model.export.onnx.graph import ML_DOMAIN, Graph
from fairshift.model.export.onnx.margins import margins

if TYPE_CHECKING:
    from fairshift.model.model import Model

# Those of ONNX 1.16, the first with patterns for text and with trees in double precision. They are stated, because the
# installed onnx package would write versions that a runtime may not know yet.
_OPSETS, _IR_VERSION = {"": 21, ML_DOMAIN: 5}, 10
_OUTPUTS = "prediction", "score", "risk"
_SHAPE = ["rows", 1]
_DESCRIPTION = (
    "A fairshift model ({learner}). Each input is one column, of shape [rows, 1]. Numbers are doubles, with NaN for "
    "missing. Categories, dates as YYYY-MM-DD, and numbers among which there may be words are strings, empty for missing."
)


def to_onnx(model: "Model") -> bytes:
    inputs, names = inputs_of(model.encoder, model.rules), _input_names(model.encoder.names)
    graph = Graph(name for number in count() if (name := f"v{number}") not in names)
    encoded = [encode(graph, given, name) for given, name in zip(inputs, names, strict=True)]
    slots = graph("Concat", *(each.slots for each in encoded), axis=1)
    values = graph("Concat", *(each.values for each in encoded), axis=1)
    margin = margins(graph, model.decision_function, slots, values)
    classes = np.array(model.classes)
    favourable = graph("Cast", graph("Greater", margin, 0.0), to=TensorProto.INT64)
    answers = graph("Gather", classes, favourable), _sigmoid(graph, margin), graph("Add", margin, np.nan)
    for name, answer in zip(_OUTPUTS, answers, strict=True):
        graph.node("Identity", [answer], [name])
    described = helper.make_tensor_value_info
    types = helper.np_dtype_to_tensor_dtype(classes.dtype), TensorProto.DOUBLE, TensorProto.DOUBLE
    proto = graph.proto(
        "fairshift",
        [
            described(name, TensorProto.STRING if is_text(given) else TensorProto.DOUBLE, _SHAPE, given.column.type)
            for given, name in zip(inputs, names, strict=True)
        ],
        [described(name, kind, _SHAPE) for name, kind in zip(_OUTPUTS, types, strict=True)],
    )
    file = helper.make_model(
        proto,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        producer_name="fairshift",
        doc_string=_DESCRIPTION.format(learner=model.learner),
    )
    return bytes(file.SerializeToString())


def _input_names(columns: list[str]) -> list[str]:
    """ONNX lets no input have an output's name, or none: a column `score` becomes `score_input`."""
    names = []
    for column in columns:
        name = column
        while name in ("", *_OUTPUTS) or (name != column and name in columns):
            name += "_input"
        names.append(name)
    return names


def _sigmoid(graph: Graph, log_odds: str) -> str:
    return graph("Reciprocal", graph("Add", graph("Exp", graph("Neg", log_odds)), 1.0))
