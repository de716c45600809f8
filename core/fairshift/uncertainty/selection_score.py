"""A score of how under-represented a row is in the training data.

The score is fitted on the very rows that it ranks. Cross-fitting would turn its estimation error into noise, and bands
of a noisy score undo only part of the selection. Fitted in place, the error instead makes the weighted rows match the
population in every column.
"""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.special import log_expit

from fairshift.features.encoder import EncodedRows
from fairshift.features.samples import Sample, TrainingData
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most, chunks
from fairshift.solver.objective import fit_logistic

_ROWS_TO_FIT = 200_000
_RIDGE = 5.0


def selection_scores(
    data: TrainingData, population: Sample, train_groups: Ints, groups: Ints, *, thorough: bool
) -> tuple[Floats, Floats]:
    """The log-odds that a row is not a training row, for the training and for the population rows.

    Each group has its own additive model, with a step function on top of each number.
    """
    rng, train = np.random.default_rng(data.spec.seed), data.train.rows
    parts = [population.rows] if data.holds_everyone else [train, population.rows]
    groups = groups if data.holds_everyone else np.append(train_groups, groups)
    outside = np.ones(len(groups), bool)
    outside[data.origins if data.holds_everyone else slice(len(train))] = False
    strata = Strata.fit(data.encoder, population.rows)
    scores = np.zeros(len(groups))
    for group in np.unique(train_groups):
        members = np.flatnonzero(groups == group)
        fitted = at_most(members, _ROWS_TO_FIT, rng)
        if outside[fitted].all() or not outside[fitted].any():
            continue
        rows = _expand(strata, parts, fitted)
        coefficients, intercept = fit_logistic(rows.matrix, outside[fitted], _RIDGE)
        trees = _Interactions(rows, outside[fitted], rows.matrix @ coefficients + intercept) if thorough else None
        for chunk in chunks(len(members), _ROWS_TO_FIT):
            rows = rows if len(fitted) == len(members) else _expand(strata, parts, members[chunk])
            scores[members[chunk]] = rows.matrix @ coefficients + intercept + (trees(rows) if trees else 0)
    if data.holds_everyone:
        return scores[data.origins], scores
    return scores[: len(train)], scores[len(train) :]


def _expand(strata: Strata, parts: list[EncodedRows], wanted: Ints) -> EncodedRows:
    """Some rows of the stacked parts, with a one-hot stratum for every column and each number itself beside it."""
    offsets = np.cumsum([0, *map(len, parts)])
    taken = [
        part.take(wanted[(wanted >= start) & (wanted < start + len(part))] - start)
        for part, start in zip(parts, offsets, strict=False)
    ]
    rows = EncodedRows(
        np.vstack([part.slots for part in taken]), np.vstack([part.values for part in taken]), parts[0].width
    )
    numbers = [place for place, edges in enumerate(strata.edges) if edges is not None]
    slots, values, width = [rows.slots], [np.ones(rows.slots.shape)], rows.width
    for place in numbers:
        present = rows.slots[:, place] == strata.encoder.starts[place]
        values[0][:, place] = np.where(present, np.clip(rows.values[:, place], -5, 5), 1)
        slots.append((width + strata.of(rows, place)[:, None]).astype(np.int32))
        values.append(np.ones((len(rows), 1)))
        width += strata.count(place)
    return EncodedRows(np.hstack(slots), np.hstack(values), width)


class _Interactions:
    """Shallow trees on top of the additive score, for a selection rule that mixes columns. Kept only if they help."""

    def __init__(self, rows: EncodedRows, outside: Bools, margins: Floats) -> None:
        self._booster = None
        if len(rows) < 1_000:
            return
        import lightgbm  # needs the system's OpenMP library, so it is imported only when used

        held = np.arange(len(rows)) % 4 == 0
        fit, check = (
            lightgbm.Dataset(csr_matrix(rows.take(part).matrix), outside[part], init_score=margins[part])
            for part in (~held, held)
        )
        options = {"objective": "binary", "num_leaves": 8, "learning_rate": 0.3, "min_data_in_leaf": 40, "max_bin": 63}
        booster = lightgbm.train(
            options | {"lambda_l2": 10, "num_threads": 1, "force_row_wise": True, "verbosity": -1},
            fit,
            40,
            valid_sets=[check],
            callbacks=[lightgbm.early_stopping(4, verbose=False)],
        )
        additive = -log_expit(np.where(outside[held], margins[held], -margins[held])).mean()
        if booster.best_score["valid_0"]["binary_logloss"] < additive - 0.002:
            self._booster = booster

    def __call__(self, rows: EncodedRows) -> Floats:
        if self._booster is None:
            return np.zeros(len(rows))
        return np.asarray(self._booster.predict(csr_matrix(rows.matrix), raw_score=True, num_threads=1))
