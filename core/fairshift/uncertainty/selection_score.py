"""A propensity score: how under-represented a row is in the training data.

The score is fitted on the very rows that it ranks. Cross-fitting would turn its estimation error into noise, and bands
of a noisy score undo only part of the selection. Fitted in place, the error instead makes the weighted rows match the
population in every column.
"""

import numpy as np
from scipy import sparse

from fairshift.features.rows import EncodedRows
from fairshift.features.samples import Sample, TrainingData
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, Ints, at_most, chunks
from fairshift.numerics.boosting import boost
from fairshift.numerics.logistic import fit_logistic

# More rows would not change the bands, and this many bound the memory.
_ROWS_TO_FIT = 200_000
# Enough to keep a stratum that holds only one kind of row from an infinite coefficient.
_RIDGE = 5.0
# In standard deviations. The step function covers the tails, so the linear term need not follow them.
_LINEAR_REACH = 5
_ONE_HELD_OUT_IN = 4


def selection_scores(
    data: TrainingData, population: Sample, train_groups: Ints, groups: Ints, *, interactions: bool
) -> tuple[Floats, Floats]:
    """The log-odds that a row is not a training row, for the training and for the population rows.

    Each group has its own additive model, with a step function on top of each number. `interactions` adds trees.
    """
    rng, train = np.random.default_rng(data.spec.seed), data.train.rows
    parts = [population.rows] if data.holds_everyone else [train, population.rows]
    groups = groups if data.holds_everyone else np.append(train_groups, groups)
    outside = np.ones(len(groups), bool)
    outside[data.origins if data.holds_everyone else slice(len(train))] = False
    samples = [population] if data.holds_everyone else [data.train, population]
    weights = np.concatenate([sample.relative_weights for sample in samples])
    strata = Strata.fit(data.encoder, population.rows)

    def design(wanted: Ints) -> sparse.csr_array:
        rows = _with_steps(strata, parts, wanted)
        if data.groups.are_separate and population.attributes is not None:
            # The rows are stratified by the first attribute, and selection may have depended on the others too.
            attributes = np.vstack([sample.attributes for sample in samples if sample.attributes is not None])
            rows = data.groups.beside(rows, attributes[wanted])
        return rows.matrix

    scores = np.zeros(len(groups))
    for group in np.unique(train_groups):
        members = np.flatnonzero(groups == group)
        fitted = at_most(members, _ROWS_TO_FIT, rng)
        if outside[fitted].all() or not outside[fitted].any():
            continue
        matrix, own = design(fitted), weights[fitted] if data.spec.weight else None
        coefficients, intercept = fit_logistic(matrix, outside[fitted], _RIDGE, own)
        held_out = np.arange(len(fitted)) % _ONE_HELD_OUT_IN == 0
        trees = (
            boost(matrix, outside[fitted], matrix @ coefficients + intercept, held_out, own) if interactions else None
        )
        for chunk in chunks(len(members), _ROWS_TO_FIT):
            matrix = matrix if len(fitted) == len(members) else design(members[chunk])
            scores[members[chunk]] = matrix @ coefficients + intercept + (trees(matrix) if trees else 0)
    if data.holds_everyone:
        return scores[data.origins], scores
    return scores[: len(train)], scores[len(train) :]


def _with_steps(strata: Strata, parts: list[EncodedRows], wanted: Ints) -> EncodedRows:
    """Some rows of the stacked parts, with a one-hot stratum for every column and each number itself beside it."""
    offsets = np.cumsum([0, *map(len, parts)])
    taken = [
        part.take(wanted[(wanted >= start) & (wanted < start + len(part))] - start)
        for part, start in zip(parts, offsets, strict=False)
    ]
    rows = EncodedRows(
        slots=np.vstack([part.slots for part in taken]),
        values=np.vstack([part.values for part in taken]),
        width=parts[0].width,
    )
    numbers = [place for place, edges in enumerate(strata.edges) if edges is not None]
    slots, values, width = [rows.slots], [np.ones(rows.slots.shape)], rows.width
    for place in numbers:
        present = rows.slots[:, place] == strata.encoder.starts[place]
        values[0][:, place] = np.where(present, np.clip(rows.values[:, place], -_LINEAR_REACH, _LINEAR_REACH), 1)
        slots.append((width + strata.of(rows, place)[:, None]).astype(np.int32))
        values.append(np.ones((len(rows), 1)))
        width += strata.count(place)
    return EncodedRows(slots=np.hstack(slots), values=np.hstack(values), width=width)
