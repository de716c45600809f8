"""Writing an ONNX graph as nested calls."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

Operand = Any
"""A value's name, or else a constant: a number, a list or an array. Give text as an array."""
ML_DOMAIN = "ai.onnx.ml"


class Graph:
    """`graph("Add", x, 1.0)` adds a node, and returns the name of its result."""

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._nodes: list[NodeProto] = []
        self._constants: list[Any] = []

    def __call__(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.node(operator, operands, [self.new_name()], **attributes)[0]

    def node(self, operator: str, operands: Sequence[Operand], results: list[str], **attributes: Any) -> list[str]:
        # onnxruntime names the nodes that its optimiser makes after ours, and refuses two of one name.
        attributes.setdefault("name", results[0])
        self._nodes.append(helper.make_node(operator, list(map(self.named, operands)), results, **attributes))
        return results

    def new_name(self) -> str:
        return next(self._names)

    def named(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        self._constants.append(numpy_helper.from_array(np.asarray(operand), name := self.new_name()))
        return name

    def row_sums(self, matrix: Operand) -> str:
        return self("ReduceSum", matrix, [1])

    def inner(self) -> "Graph":
        """The body of a loop, which can use this graph's values."""
        return Graph(self._names)

    def proto(self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        return helper.make_graph(self._nodes, name, inputs, outputs, self._constants)
