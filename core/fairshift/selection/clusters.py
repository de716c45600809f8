"""RFLearn2's sets: each cell's weight is within rho of 1, over clusters or over the strata of named columns."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fairshift.errors import InputError
from fairshift.evidence.inputs import fit_alone
from fairshift.evidence.roles import probability_columns
from fairshift.evidence.training_data import TrainingData
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.strata import BINS, Strata
from fairshift.numerics.arrays import Ints, at_most, chunks, cross, first_rows
from fairshift.selection.cells import Cells

# A cell of fewer rows lets the adversary pick out single rows' noise.
_ROWS_PER_CELL = 30
# Cells need only be compact, so a few rounds on a sample, with at least ten rows to a cluster, are enough.
_ROWS_TO_FIT, _LEAST_ROWS_PER_CLUSTER, _ROUNDS = 20_000, 10, 8
# In standard deviations. Without it, outliers would take the clusters.
_REACH = 3
# The worst case is searched over all strata at every step of the solver.
_MAX_STRATA = 5_000


def cluster_cells(data: TrainingData) -> Cells:
    rows, rng = data.train.rows, np.random.default_rng(data.spec.seed)
    size = max(_ROWS_TO_FIT, _LEAST_ROWS_PER_CLUSTER * data.spec.clusters)
    fitted = _points(rows.take(at_most(np.arange(len(rows)), size, rng)))
    count = max(1, min(data.spec.clusters, len(rows) // _ROWS_PER_CELL))
    with kmeans(count, _ROUNDS, data.spec.seed) as means:
        means.fit(fitted)
        nearest = [means.predict(_points(rows.take(part))) for part in chunks(len(rows), _ROWS_TO_FIT)]
    return numbered_clusters(np.concatenate(nearest), data.spec.rho)


@contextmanager
def kmeans(clusters: int, rounds: int, seed: int) -> Iterator[Any]:
    """K-means from one random start, to be used inside the block, where it runs on one thread."""
    from sklearn.cluster import KMeans  # slow to import, and most processes never need it
    from sklearn.exceptions import ConvergenceWarning

    # Few distinct rows simply make fewer cells.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield KMeans(clusters, init="random", n_init=1, max_iter=rounds, random_state=seed)


def numbered_clusters(nearest: Ints, rho: float) -> Cells:
    index = cross([nearest])
    return Cells.around_one("clusters", index, rho, [f"cluster {k}" for k in range(index.max() + 1)])


def strata_cells(data: TrainingData) -> Cells:
    """Every combination of the selection columns' strata. Numbers are cut more coarsely until cells are not tiny."""
    names = data.spec.selection_features or []
    encoder, rows = encode_columns(data, names)
    for bins in range(BINS, 1, -1):
        strata = Strata.fit(encoder, rows, bins)
        codes = [strata.of(rows, place) for place in range(len(names))]
        index = cross(codes)
        if index.max() < len(rows) / _ROWS_PER_CELL:
            break
    if index.max() >= _MAX_STRATA:
        raise InputError("too_many_strata", field="selection_features", strata=index.max() + 1, most=_MAX_STRATA)
    descriptions = [
        ", ".join(strata.describe(place, int(column[row])) for place, column in enumerate(codes))
        for row in first_rows(index)
    ]
    shared = not set(names) & {*data.spec.protected, *probability_columns(data.spec)}
    return Cells.around_one("strata", index, data.spec.rho, descriptions, shared=shared)


def encode_columns(data: TrainingData, names: list[str]) -> tuple[Encoder, EncodedRows]:
    """Any columns of the labelled training rows, whether or not they are inputs."""
    for name in names:
        if data.column(name).null_count() == len(data.train):
            raise InputError("invalid_spec.empty_selection_feature", field="selection_features", name=name)
    columns, values = zip(
        *(fit_alone(data.frame[name], data.spec, data.rules, data.origins) for name in names), strict=True
    )
    encoder = Encoder(list(columns))
    return encoder, encoder.encode_values(list(values))


def _points(rows: EncodedRows) -> np.ndarray:
    points = np.zeros((len(rows), rows.width), np.float32)
    points[np.arange(len(rows))[:, None], rows.slots] = np.clip(rows.values, -_REACH, _REACH)
    return points
