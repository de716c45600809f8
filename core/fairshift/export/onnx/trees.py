"""Boosted trees in ONNX: the standard ensemble operator, and TreeSHAP for the rows that have an untrained value."""

from collections import defaultdict
from functools import reduce

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fairshift.export.onnx.graph import ML_DOMAIN, Graph
from fairshift.export.paths import Leaf, leaves_of, quadrature, root_of
from fairshift.features.encoder import Encoder
from fairshift.policy.trees import TreeEnsemble

_AT_MOST = 0  # TreeEnsemble's number for the comparison <=


class Forest:
    """`slots`, `values` and `untrained` have the shape [rows, columns], and results [rows, 1]."""

    def __init__(self, graph: Graph, ensemble: TreeEnsemble, encoder: Encoder) -> None:
        self._graph, self._ensemble = graph, ensemble
        self._used = np.unique([slot for tree in ensemble.trees for slot in tree.split_feature])
        self._places = np.searchsorted(encoder.starts, self._used, side="right") - 1

    def margins(self, slots: str, values: str) -> str:
        trees = self._ensemble.trees
        sizes = [len(tree.threshold) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        # Before 1.24, onnxruntime takes a root for a leaf if its children have one number, though one is a split and
        # the other a leaf. So the leaves are numbered on from the splits, and those before them are never reached.
        first_split, first_leaf = np.repeat(roots, sizes), np.repeat(sum(sizes) + roots + np.arange(len(trees)), sizes)
        branches: dict[str, list[int]] = {}
        for truth, field in (("true", "left_child"), ("false", "right_child")):
            children = np.concatenate([getattr(tree, field) for tree in trees])
            numbers = np.where(children < 0, first_leaf + ~children, first_split + children)
            branches |= {f"nodes_{truth}nodeids": numbers.tolist(), f"nodes_{truth}leafs": (children < 0).tolist()}
        leaves = np.concatenate([np.zeros(sum(sizes)), *(tree.leaf_value for tree in trees)])
        sums = self._graph(
            "TreeEnsemble",
            self._dense(slots, values),
            domain=ML_DOMAIN,
            n_targets=1,
            tree_roots=roots.tolist(),
            nodes_featureids=np.searchsorted(
                self._used, np.concatenate([tree.split_feature for tree in trees])
            ).tolist(),
            nodes_modes=numpy_helper.from_array(np.full(sum(sizes), _AT_MOST, np.uint8)),
            nodes_splits=numpy_helper.from_array(np.concatenate([tree.threshold for tree in trees])),
            leaf_targetids=[0] * len(leaves),
            leaf_weights=numpy_helper.from_array(leaves),
            **branches,
        )
        return self._graph("Add", sums, self._ensemble.intercept)

    def contribution(self, slots: str, values: str, untrained: str) -> str:
        """The sum of the untrained columns' Shapley values. A loop takes the rows that have any one at a time, so
        the other rows cost nothing and the memory does not grow with the batch."""
        graph, body = self._graph, self._graph.inner()
        counts = graph.row_sums(untrained)
        affected = graph("Gather", graph("NonZero", graph("Greater", counts, 0.0)), 0)
        dense, flags = self._dense(slots, values), graph("Gather", untrained, self._places, axis=1)
        turn, going = body.new_name(), body.new_name()
        row = body("Gather", affected, turn)
        own_values, own_flags = body("Gather", dense, row), body("Gather", flags, row)
        by_length = defaultdict(list)
        for leaf in leaves_of([root_of(tree) for tree in self._ensemble.trees]):
            by_length[len(leaf.path)].append(leaf)
        parts = [self._shapley_values(body, leaves, own_values, own_flags) for leaves in by_length.values()]
        described = helper.make_tensor_value_info
        inputs = [described(turn, TensorProto.INT64, []), described(going, TensorProto.BOOL, [])]
        outputs = [
            described(body("Identity", going), TensorProto.BOOL, []),
            described(reduce(lambda a, b: body("Add", a, b), parts), TensorProto.DOUBLE, [1]),
        ]
        sums = graph("Loop", graph("Size", affected), True, body=body.proto("tree_shap", inputs, outputs))
        return graph("ScatterND", counts, graph("Unsqueeze", affected, [1]), sums)  # the other rows' counts are 0

    def _shapley_values(self, graph: Graph, leaves: list[Leaf], values: str, flags: str) -> str:
        """For one row, from leaves with paths of one length. `paths` has the method."""
        slots, low, high, share = (
            np.array([[getattr(interval, field) for interval in leaf.path] for leaf in leaves]).T
            for field in ("slot", "low", "high", "share")
        )
        features, shares = graph.named(np.searchsorted(self._used, slots).astype(np.int32)), graph.named(share)
        own = graph("Gather", values, features)
        inside = graph("And", graph("Greater", own, low), graph("LessOrEqual", own, high))
        slopes = graph("Sub", graph("Cast", inside, to=TensorProto.DOUBLE), shares)
        points, weights = quadrature(len(slots))
        factors = graph("Add", shares, graph("Mul", slopes, points[:, None, None]))  # [points, slots, leaves]
        relative = graph("Div", graph("Mul", slopes, graph("Gather", flags, features)), factors)
        derivatives = graph(
            "Mul", graph("ReduceProd", factors, [1], keepdims=0), graph("ReduceSum", relative, [1], keepdims=0)
        )
        return graph("MatMul", weights, graph("MatMul", derivatives, [[leaf.value] for leaf in leaves]))

    def _dense(self, slots: str, values: str) -> str:
        """The design matrix, with only the slots that some tree splits."""
        graph = self._graph
        filled = graph("Equal", graph("Gather", slots, self._places, axis=1), self._used)
        return graph("Where", filled, graph("Gather", values, self._places, axis=1), 0.0)
