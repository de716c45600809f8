"""How one set of rows differs from another, column by column and in its scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, chdtrc, gammaln, xlog1py, xlogy

from fairshift.evaluation.metrics import Predictions
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, effective_size, sums
from fairshift.policy.sketch import Profile, ScoreDistribution
from fairshift.report import ColumnShift

# An empty stratum would make the index infinite.
_LEAST_SHARE = 1e-4
# Two samples differ if chance would make any column differ so once in this many, and by an index that matters.
_SIGNIFICANCE, _LEAST_PSI = 1e-3, 0.01
# Cochran's rule for the chi-square test.
_LEAST_EXPECTED = 5
# The usual threshold for a large index. It is applied to what is left when chance has had its part.
_LARGE_PSI = 0.25
# A stratum that expects this many rows is all but never empty, and its part in the index follows the chi-square law.
_MANY_EXPECTED = 20


@dataclass(frozen=True, kw_only=True)
class Stability:
    psi: float
    chance_psi: float
    """The mean of the index over samples of this size in which nothing has changed."""
    drifted: bool


def psi(reference: Floats, other: Floats) -> float:
    """The population stability index between two sets of counts or shares."""
    first, second = (np.maximum(counts.ravel() / counts.sum(), _LEAST_SHARE) for counts in (reference, other))
    return float((first - second) @ np.log(first / second))


def stability(
    shares: Floats, reference_rows: float | None, counts: Floats, rows: float, among: int, least_psi: float = _LARGE_PSI
) -> Stability:
    """New counts against a reference's shares. Both numbers of rows are effective ones; an older model did not keep
    the reference's. This is one of `among` tests, of which any one would raise the alarm."""
    index, of_reference = psi(shares, counts), 1 / reference_rows if reference_rows else 0.0
    by_chance = _chance_psi(shares, max(round(rows), 1)) + (np.count_nonzero(shares) - 1) * of_reference
    drifted = bool(index - by_chance > least_psi)
    if drifted:
        expected, found = np.maximum(shares, max(of_reference, _LEAST_SHARE)), counts / counts.sum()
        size = 1 / (1 / rows + of_reference)  # both samples' errors add up to those of one with this many rows
        p_values = _p_of_all(shares, found, size), _p_of_any(expected, found, size)
        drifted = min(p_values) < _SIGNIFICANCE / len(p_values) / among
    return Stability(psi=index, chance_psi=float(by_chance), drifted=bool(drifted))


def drift(profile: Profile, encoder: Encoder, rows: EncodedRows, weights: Floats | None = None) -> list[ColumnShift]:
    size = len(rows) if weights is None else effective_size(weights)
    return drift_of_counts(profile, encoder, profile.strata(encoder).counts(rows, weights), size)


def drift_of_counts(
    profile: Profile,
    encoder: Encoder,
    by_column: list[Floats],
    rows: float,
    least_psi: float = _LARGE_PSI,
    windows: int = 1,
) -> list[ColumnShift]:
    """Each input, the most clearly moved first. Later rows have later dates, so a date comes last and never drifts.
    These rows are one of as many `windows`, of which any one would raise an alarm."""
    shifts = []
    for column, shares, counts in zip(encoder.columns, profile.shares, by_column, strict=True):
        found = stability(np.array(shares), profile.rows, counts, rows, len(by_column) * windows, least_psi)
        is_date = column.type == "date"
        drifted = found.drifted and not is_date
        shift = ColumnShift(name=column.name, psi=found.psi, chance_psi=found.chance_psi, drifted=drifted)
        shifts.append(((is_date, not drifted, found.chance_psi - found.psi), shift))
    return [shift for _, shift in sorted(shifts, key=lambda each: each[0])]


def score_distribution(predictions: Predictions) -> ScoreDistribution:
    assert predictions.scores is not None
    return ScoreDistribution.of(predictions.scores, predictions.weights)


def score_drift(reference: ScoreDistribution, scores: Floats, weights: Floats | None, among: int = 1) -> Stability:
    size = len(scores) if weights is None else effective_size(weights)
    return stability(np.array(reference.shares), reference.rows, reference.counts(scores, weights), size, among)


def _chance_psi(shares: Floats, rows: int) -> float:
    """Each stratum's count is binomial. Where it may be 0, the index is far above the chi-square law's."""
    is_thin = shares * rows < _MANY_EXPECTED
    thin, counts = shares[is_thin, None], np.arange(min(rows, 3 * _MANY_EXPECTED) + 1)
    ways = gammaln(rows + 1) - gammaln(counts + 1) - gammaln(rows - counts + 1)
    chances = np.exp(ways + xlogy(counts, thin) + xlog1py(rows - counts, -thin))
    expected, found = np.maximum(thin, _LEAST_SHARE), np.maximum(counts / rows, _LEAST_SHARE)
    return float((chances * (expected - found) * np.log(expected / found)).sum() + (1 - shares[~is_thin]).sum() / rows)


def _p_of_all(expected: Floats, found: Floats, rows: float) -> float:
    """Of the likelihood-ratio test between two sets of shares. Neighbouring strata are joined until each expects
    enough rows. Pearson's statistic would do for most levels, but its far tail is too heavy for small counts."""
    starts, total = [0], 0.0
    for stratum, share in enumerate(expected.tolist(), 1):
        if (total := total + share) * rows >= _LEAST_EXPECTED:
            starts, total = [*starts, stratum], 0.0
    if len(starts) < 3:
        return 1.0
    # What is left at the end joins the last run.
    expected, found = (np.add.reduceat(each, starts[:-1]) for each in (expected, found))
    return float(chdtrc(len(expected) - 1, max(2 * rows * xlogy(found, found / expected).sum(), 0)))


def _p_of_any(expected: Floats, found: Floats, rows: float) -> float:
    """Of binomial tests that some stratum has grown. They see a rare value become common, which joining would hide."""
    grown = found > expected
    counts = found[grown] * rows
    return float(betainc(counts, rows - counts + 1, expected[grown]).min(initial=1) * len(expected))


def column_counts(strata: Strata, groups: Groups, sample: Evidence, weights: Floats | None = None) -> dict[str, Floats]:
    """The rows in each stratum of every input and, where they are known, of the protected columns."""
    counts = dict(zip(strata.encoder.names, strata.counts(sample.rows, weights), strict=True))
    for place, name in enumerate(groups.columns):
        if sample.has_groups:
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
