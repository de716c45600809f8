"""Inputs that give away the label, a protected column or the old policy's decision."""

from collections.abc import Iterator

import numpy as np

from fairshift.features.samples import TrainingData
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Ints, at_most, sums

# A column gives another away when it removes this share of the errors of always guessing the commonest value.
_GIVES_AWAY = 0.9
# So strong a tie shows on this many rows.
_ROWS_TO_CHECK = 5_000
# Numbers are cut into up to this many ranges, of at least this many rows, so that a range does not predict itself.
_MOST_BINS, _ROWS_PER_BIN = 100, 20


def leaks(data: TrainingData) -> Iterator[tuple[str, str]]:
    """Each input that all but copies the label or a protected column, with that column's name."""
    train = data.train.take(_some(len(data.train)))
    strata = Strata.fit(data.encoder, train.rows, bins=int(np.clip(len(train) // _ROWS_PER_BIN, 2, _MOST_BINS)))
    assert train.attributes is not None
    targets: dict[str, Ints] = {data.spec.label: train.labels.astype(np.int64)}
    targets |= {name: data.groups.alone(place, train.attributes)[1] for place, name in enumerate(data.groups.columns)}
    for place, name in enumerate(data.encoder.names):
        codes = strata.of(train.rows, place)
        yield from ((name, other) for other, values in targets.items() if _gives_away(codes, values))


def set_by_old_decision(data: TrainingData) -> Iterator[str]:
    """Inputs that are the old decision itself, or filled in only after it, as a loan's rate is.

    An amount that the old policy cut on predicts its decision too, and is a proper input. So only a number's being
    blank or a code counts, or its having just two values.
    """
    if data.population is None or data.old_decisions is None:
        return
    some = _some(len(data.population))
    rows, approved = data.population.rows.take(some), data.old_decisions.approved[some].astype(np.int64)
    for place, name in enumerate(data.encoder.names):
        codes = rows.slots[:, place] - data.encoder.starts[place]
        if data.encoder.columns[place].type == "category":
            codes = codes if len(np.unique(codes)) == 2 else rows.slots[:, place] == data.encoder.missing_slot(place)
        elif len(distinct := np.unique(rows.values[:, place])) == 2 and not codes.any():
            codes = rows.values[:, place] == distinct[0]
        if _gives_away(codes.astype(np.int64), approved):
            yield name


def _some(rows: int) -> Ints:
    return at_most(np.arange(rows), _ROWS_TO_CHECK, np.random.default_rng(0))


def _gives_away(codes: Ints, target: Ints) -> bool:
    width, values = int(codes.max()) + 1, int(target.max()) + 1
    table = sums(codes * values + target, None, width * values).reshape(width, values)
    # A stratum of one row predicts itself, so it counts as a miss.
    errors, blind = len(codes) - table.max(1)[table.sum(1) > 1].sum(), len(codes) - table.sum(0).max()
    return bool(errors < (1 - _GIVES_AWAY) * blind)
