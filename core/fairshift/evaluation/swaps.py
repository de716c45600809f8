"""How a margin changes when one cell of a row is changed, for every column in turn.

Scoring a copy of the rows for each column would take the square of the number of columns. Each kind of predictor
allows one pass instead.
"""

from functools import singledispatch

import numpy as np

from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats
from fairshift.policy.predictors import LinearPredictor, NeuralNetwork, Predictor, activate
from fairshift.policy.scorecard import Scorecard
from fairshift.policy.trees import TreeEnsemble


@singledispatch
def swap_effects(
    predictor: Predictor, encoder: Encoder, rows: EncodedRows, high: EncodedRows, low: EncodedRows
) -> Floats:
    """Entry (row, column): the row's margin with that column's cell from `high`, less its margin with that from `low`.

    This is the definition, and serves a predictor that has no quicker way.
    """

    def margins(source: EncodedRows, place: int) -> Floats:
        slots, values = rows.slots.copy(), rows.values.copy()
        slots[:, place], values[:, place] = source.slots[:, place], source.values[:, place]
        return predictor.margins(EncodedRows(slots=slots, values=values, width=rows.width))

    return np.column_stack([margins(high, place) - margins(low, place) for place in range(len(encoder.names))])


@swap_effects.register
def _of_a_sum(
    predictor: LinearPredictor | Scorecard, encoder: Encoder, rows: EncodedRows, high: EncodedRows, low: EncodedRows
) -> Floats:
    return predictor.contributions(high, encoder) - predictor.contributions(low, encoder)


@swap_effects.register
def _of_a_network(
    predictor: NeuralNetwork, encoder: Encoder, rows: EncodedRows, high: EncodedRows, low: EncodedRows
) -> Floats:
    weights, outputs = np.array(predictor.weights), np.array(predictor.outputs)
    sums, effects = rows.matrix @ weights + np.array(predictor.biases), np.empty(rows.slots.shape)
    for place in range(len(encoder.names)):
        own, higher, lower = (weights[each.slots[:, place]] * each.values[:, [place]] for each in (rows, high, low))
        effects[:, place] = (activate(sums - own + higher) - activate(sums - own + lower)) @ outputs
    return effects


@swap_effects.register
def _of_trees(
    predictor: TreeEnsemble, encoder: Encoder, rows: EncodedRows, high: EncodedRows, low: EncodedRows
) -> Floats:
    """Only the trees that split on a column can change with it."""
    column_of = np.repeat(np.arange(len(encoder.names)), [column.width for column in encoder.columns])
    by_slot = np.stack([each.dense().T for each in (rows, high, low)], axis=1)
    effects = np.zeros((len(encoder.names), len(rows)))
    for tree in predictor.trees:
        places, owners = np.unique(column_of[tree.split_feature], return_inverse=True)
        goes_left = by_slot[tree.split_feature] <= np.array(tree.threshold)[:, None, None]
        # From the leaves up: what each node gives with each column's cell swapped, of shape (places, 2, rows).
        gives: dict[int, Floats | float] = {~leaf: value for leaf, value in enumerate(tree.leaf_value)}
        for node in reversed(range(len(owners))):
            turns = np.broadcast_to(goes_left[node, 0], (len(places), 2, len(rows))).copy()
            turns[owners[node]] = goes_left[node, 1:]
            gives[node] = np.where(turns, gives.pop(tree.left_child[node]), gives.pop(tree.right_child[node]))
        effects[places] -= np.diff(np.asarray(gives[0]), axis=1)[:, 0]
    return effects.T
