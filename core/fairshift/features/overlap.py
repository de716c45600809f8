"""Whether two sets of rows hold the same people."""

import numpy as np

from fairshift.features.encoder import EncodedRows


def overlap(seen: EncodedRows, other: EncodedRows) -> float:
    """About what share of `seen` is also in `other`, beyond the matches that two independent samples would have.

    EncodedRows that occur once are the evidence. By Good and Turing's estimate, an independent sample of the same size
    repeats them twice as often as there are rows that occur twice.
    """
    prints, counts = np.unique(seen.fingerprints, return_counts=True)
    single = prints[counts == 1]
    if not len(single):
        return 0.0
    ranked = np.sort(other.fingerprints)
    matched = (ranked[np.minimum(np.searchsorted(ranked, single), len(ranked) - 1)] == single).mean()
    if matched == 1:
        return 1.0
    # Doubled, because selection makes rows that are rare in the sample commoner in the population.
    by_chance = 1 - np.exp(-4 * (counts == 2).sum() / len(single) * len(other) / len(seen))
    share = (matched - by_chance) / max(1 - by_chance, 1e-9)
    return float(share) if share > 0.05 else 0.0
