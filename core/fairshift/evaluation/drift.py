"""How one set of rows differs from another, column by column."""

import numpy as np
from scipy.special import chdtrc

from fairshift.features.encoder import Encoder
from fairshift.features.groups import Groups
from fairshift.features.profile import Profile
from fairshift.features.rows import EncodedRows
from fairshift.features.samples import Sample
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, sums
from fairshift.report import ColumnShift

# An empty stratum would make the index infinite.
_LEAST_SHARE = 1e-4
# Two samples differ if chance would make any column differ so once in this many, and by an index that matters.
_SIGNIFICANCE, _LEAST_PSI = 1e-3, 0.01
# Cochran's rule for the chi-square test.
_LEAST_EXPECTED = 5


def psi(reference: Floats, other: Floats) -> float:
    """The population stability index between two sets of counts or shares."""
    first, second = (np.maximum(counts.ravel() / counts.sum(), _LEAST_SHARE) for counts in (reference, other))
    return float((first - second) @ np.log(first / second))


def drift(profile: Profile, encoder: Encoder, rows: EncodedRows) -> list[ColumnShift]:
    counts = zip(encoder.names, profile.shares, profile.strata(encoder).counts(rows), strict=True)
    return ranked([ColumnShift(name=name, psi=psi(np.array(shares), new)) for name, shares, new in counts])


def ranked(shifts: list[ColumnShift]) -> list[ColumnShift]:
    return sorted(shifts, key=lambda shift: -shift.psi)


def column_counts(strata: Strata, groups: Groups, sample: Sample, weights: Floats | None = None) -> dict[str, Floats]:
    """The rows in each stratum of every input and, where they are known, of the protected columns."""
    counts = dict(zip(strata.encoder.names, strata.counts(sample.rows, weights), strict=True))
    for place, name in enumerate(groups.columns):
        if sample.attributes is not None:
            alone, codes = groups.alone(place, sample.attributes)
            counts[name] = sums(codes, weights, alone.count + 1)
    return counts


def chi_square(first: Floats, second: Floats) -> tuple[float, int]:
    """Pearson's statistic for two sets of counts coming from one distribution, and its degrees of freedom."""
    table = np.array([first.ravel(), second.ravel()])
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    kept = expected.min(0) >= _LEAST_EXPECTED
    return float(((table - expected)[:, kept] ** 2 / expected[:, kept]).sum()), max(int(kept.sum()) - 1, 1)


def unlike_columns(first: dict[str, Floats], second: dict[str, Floats]) -> list[str]:
    """The columns in which two samples differ by more than chance, and by enough to matter; the most first."""
    unlike = {}
    for name in first.keys() & second.keys():
        statistic, freedom = chi_square(first[name], second[name])
        if chdtrc(freedom, statistic) < _SIGNIFICANCE / len(first):
            unlike[name] = psi(first[name], second[name])
    return sorted((name for name in unlike if unlike[name] > _LEAST_PSI), key=lambda name: (-unlike[name], name))
