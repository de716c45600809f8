"""A propensity score: how under-represented a row is in the training data.

The score is fitted on the very rows that it ranks. Cross-fitting would turn its estimation error into noise, and bands
of a noisy score undo only part of the selection. Fitted in place, the error instead makes the weighted rows match the
population in every column.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.features.rows import EncodedRows, stacked
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most, chunks
from fairshift.numerics.boosting import ResidualBoosting
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import LogisticFit, choose_ridge, fit_logistic
from fairshift.selection.screening import is_wide, screen

# More rows would not change the bands, and this many bound the memory.
_ROWS_TO_FIT = 200_000
# Enough to keep a stratum that holds only one kind of row from an infinite coefficient.
_RIDGE = 5.0
# In standard deviations. The step function covers the tails, so the linear term need not follow them.
_LINEAR_REACH = 5
_ONE_HELD_OUT_IN = 4


def selection_scores(
    data: TrainingData, population: Evidence, train_groups: Ints, groups: Ints, *, interactions: bool
) -> tuple[Floats, Floats]:
    """The log-odds that a row is not a training row, for the training and for the population rows.

    Each group has its own additive model, with a step function on top of each number. `interactions` adds trees.
    """
    rng, train = np.random.default_rng(data.spec.seed), data.train.rows
    parts = [population.rows] if data.holds_everyone else [train, population.rows]
    groups = groups if data.holds_everyone else np.append(train_groups, groups)
    outside = np.ones(len(groups), bool)
    outside[data.places if data.holds_everyone else slice(len(train))] = False
    samples = [population] if data.holds_everyone else [data.train, population]
    weights = np.concatenate([sample.relative_weights for sample in samples])
    strata = Strata.fit(data.encoder, population.rows)
    # The rows are stratified by the first attribute, and selection may have depended on the others too.
    by_others = data.groups.are_separate and population.has_groups
    attributes = np.vstack([each.attributes for each in samples]) if by_others else None

    def design(terms: _Terms, rows: EncodedRows, wanted: Ints) -> sparse.csr_array:
        expanded = terms.expand(strata, rows)
        return (expanded if attributes is None else data.groups.beside(expanded, attributes[wanted])).matrix

    def score(members: Ints, fitted: Ints) -> Floats:
        rows, labels, own = stacked(parts, fitted), outside[fitted], weights[fitted]
        terms = _Terms.choose(rows, labels, own, interactions=interactions)
        matrix = design(terms, rows, fitted)
        linear, held_out = fit_logistic(matrix, labels, _RIDGE, own), np.arange(len(fitted)) % _ONE_HELD_OUT_IN == 0
        trees = ResidualBoosting(matrix, labels, own).fit(linear.margins(matrix), held_out) if interactions else None
        pieces = (members[chunk] for chunk in chunks(len(members), _ROWS_TO_FIT))
        matrices = (
            [matrix] if len(fitted) == len(members) else (design(terms, stacked(parts, each), each) for each in pieces)
        )
        return np.concatenate([linear.margins(each) + (trees(each) if trees else 0) for each in matrices])

    scores = np.zeros(len(groups))
    for group in np.unique(train_groups):
        members = np.flatnonzero(groups == group)
        fitted = at_most(members, _ROWS_TO_FIT, rng)
        if outside[fitted].any() and not outside[fitted].all():
            scores[members] = score(members, fitted)
    if data.holds_everyone:
        return scores[data.places], scores
    return scores[: len(train)], scores[len(train) :]


@dataclass(frozen=True, kw_only=True)
class _Terms:
    """What a score is made of. Steps for every column of a wide table could tell any two samples apart, so there a
    shrunk linear score stands for all columns, and only a few have terms of their own beside it."""

    places: Ints
    """The columns with terms of their own."""
    linear: LogisticFit | None = None

    @classmethod
    def choose(cls, rows: EncodedRows, outside: Bools, weights: Floats, *, interactions: bool) -> "_Terms":
        if not is_wide(rows):
            return cls(places=np.arange(rows.slots.shape[1]))
        ridge = choose_ridge(DesignMatrix.of_filled(rows.matrix), outside, weights, _RIDGE)
        linear = fit_logistic(rows.matrix, outside, ridge, weights)
        places = screen(rows, outside, linear.margins(rows.matrix), weights, main_effects=interactions)
        return cls(places=places, linear=linear)

    def expand(self, strata: Strata, rows: EncodedRows) -> EncodedRows:
        """A one-hot stratum for each of the columns, with each number itself beside it."""
        numbers = [(own, place) for own, place in enumerate(self.places.tolist()) if strata.edges[place] is not None]
        count, width = len(self.places), rows.width
        shape = len(rows), count + len(numbers) + (self.linear is not None)
        slots, values = np.empty(shape, np.int32), np.ones(shape)
        slots[:, :count] = rows.slots if self.linear is None else rows.slots[:, self.places]
        for step, (own, place) in enumerate(numbers, count):
            present = slots[:, own] == strata.encoder.starts[place]
            values[:, own] = np.where(present, np.clip(rows.values[:, place], -_LINEAR_REACH, _LINEAR_REACH), 1)
            slots[:, step] = width + strata.of(rows, place)
            width += strata.count(place)
        if self.linear is not None:
            slots[:, -1], values[:, -1] = width, self.linear.margins(rows.matrix)
        return EncodedRows(slots=slots, values=values, width=width + (self.linear is not None))
