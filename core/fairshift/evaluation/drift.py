"""How one set of rows differs from another, column by column."""

from typing import Self

import numpy as np
from scipy.special import chdtrc

from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.features.groups import Groups
from fairshift.features.samples import Sample
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, sums
from fairshift.report import ColumnShift, Record

# An empty stratum would make the index infinite.
_LEAST_SHARE = 1e-4


def psi(reference: Floats, other: Floats) -> float:
    """The population stability index between two sets of counts or shares."""
    first, second = (np.maximum(counts / counts.sum(), _LEAST_SHARE) for counts in (reference, other))
    return float((first - second) @ np.log(first / second))


class Profile(Record):
    """The share of the rows in each stratum of each input. A model keeps its population's, to measure drift by."""

    edges: list[list[float] | None]
    shares: list[list[float]]

    @classmethod
    def of(cls, encoder: Encoder, rows: EncodedRows, weights: Floats | None) -> Self:
        strata = Strata.fit(encoder, rows)
        return cls(
            edges=[None if edges is None else edges.tolist() for edges in strata.edges],
            shares=[(counts / counts.sum()).tolist() for counts in _counts(strata, rows, weights)],
        )

    def strata(self, encoder: Encoder) -> Strata:
        return Strata(encoder, [None if edges is None else np.array(edges) for edges in self.edges])

    def drift(self, encoder: Encoder, rows: EncodedRows) -> list[ColumnShift]:
        counts = zip(encoder.names, self.shares, _counts(self.strata(encoder), rows, None), strict=True)
        return ranked([ColumnShift(name=name, psi=psi(np.array(shares), new)) for name, shares, new in counts])


def ranked(shifts: list[ColumnShift]) -> list[ColumnShift]:
    return sorted(shifts, key=lambda shift: -shift.psi)


def column_counts(strata: Strata, groups: Groups, sample: Sample, weights: Floats | None = None) -> dict[str, Floats]:
    """The rows in each stratum of every input and, where they are known, of the protected columns."""
    counts = dict(zip(strata.encoder.names, _counts(strata, sample.rows, weights), strict=True))
    for place, name in enumerate(groups.columns):
        if sample.groups is not None:
            alone, codes = groups.alone(place, sample.groups)
            counts[name] = sums(codes, weights, alone.count + 1)
    return counts


def unlike_columns(first: dict[str, Floats], second: dict[str, Floats]) -> list[str]:
    """The columns in which two samples differ by more than chance, and by enough to matter; the most first."""
    unlike = {}
    for name in first.keys() & second.keys():
        table = np.array([first[name], second[name]])
        expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
        kept = expected.min(0) >= 5
        chance = chdtrc(max(kept.sum() - 1, 1), ((table - expected)[:, kept] ** 2 / expected[:, kept]).sum())
        if chance < 1e-3 / len(first) and (index := psi(*table)) > 0.01:
            unlike[name] = index
    return sorted(unlike, key=lambda name: (-unlike[name], name))


def _counts(strata: Strata, rows: EncodedRows, weights: Floats | None) -> list[Floats]:
    return [sums(strata.of(rows, place), weights, strata.count(place)) for place in range(len(strata.edges))]
