"""Whether two sets of rows hold the same people, told from their fingerprints.

Where few rows are distinct, different people often have the same row. Good and Turing's estimates say how often, from
the numbers of rows that occur once (singletons) and twice.
"""

import numpy as np
from scipy import sparse

from fairshift.features.rows import Hashes
from fairshift.numerics.arrays import Ints, divide

# Selection makes rows that are rare in the sample commoner in the population, so chance gets this much more credit.
_SELECTION_ALLOWANCE = 2.0
# A smaller estimate is within the error of the allowance for chance.
_LEAST_OVERLAP = 0.05
# One sample holds another beyond chance if chance would have missed this many singletons, and ten times as many.
_LEAST_EXPECTED_MISSES, _MISS_RATIO = 20, 10


def overlap(seen: Hashes, other: Hashes) -> float:
    """About what share of `seen` is also in `other`, beyond the matches that two independent samples would have."""
    singletons, matched, expected_copies = _singleton_matches(seen, other)
    if not singletons or matched == singletons:
        return float(singletons > 0)
    by_chance = 1 - np.exp(-_SELECTION_ALLOWANCE * expected_copies)
    share = float(divide(np.array(matched / singletons - by_chance), np.array(1 - by_chance)))
    return share if share > _LEAST_OVERLAP else 0.0


def matches_beyond_chance(seen: Hashes, other: Hashes) -> bool:
    """Whether `other` holds nearly all singletons of `seen`, where an independent sample would lack many."""
    singletons, matched, expected_copies = _singleton_matches(seen, other)
    expected_misses = singletons / (1 + expected_copies)  # geometric, as singletons differ in how common they are
    return expected_misses >= max(_LEAST_EXPECTED_MISSES, _MISS_RATIO * (singletons - matched))


def match_rows(seen: Hashes, other: Hashes) -> Ints:
    """For each row of `seen`, the place of an equal row of `other` that no other row takes; −1 if none is left."""
    order, own_order = np.argsort(other, kind="stable"), np.argsort(seen, kind="stable")
    ranked, own = other[order], seen[own_order]
    earlier_copies = np.arange(len(own)) - np.searchsorted(own, own)
    place = np.searchsorted(ranked, own) + earlier_copies
    found = place < np.searchsorted(ranked, own, side="right")
    places = np.full(len(seen), -1)
    places[own_order[found]] = order[place[found]]
    return places


def shared_rows(seen: Hashes, other: Hashes) -> sparse.csr_array | None:
    """Shape (other, seen): the chance that a row of `other` is that very row of `seen`. None if they share nobody."""
    if not (share := overlap(seen, other)):
        return None
    places = match_rows(seen, other)
    return placement(places, len(other), min(share * len(seen) / (places >= 0).sum(), 1.0))


def placement(places: Ints, rows: int, chance: float = 1.0) -> sparse.csr_array:
    """The matrix that carries a number for each placed row to its place among `rows` others."""
    placed = np.flatnonzero(places >= 0)
    return sparse.csr_array((np.full(len(placed), chance), (places[placed], placed)), shape=(rows, len(places)))


def _singleton_matches(seen: Hashes, other: Hashes) -> tuple[int, int, float]:
    """The singletons of `seen`, how many of them `other` has, and the copies of each that chance would give it."""
    distinct, counts = np.unique(seen, return_counts=True)
    singletons, ranked = distinct[counts == 1], np.sort(other)
    matched = ranked[np.minimum(np.searchsorted(ranked, singletons), len(ranked) - 1)] == singletons
    expected_copies = 2 * (counts == 2).sum() / max(len(singletons), 1) * len(other) / len(seen)
    return len(singletons), int(matched.sum()), float(expected_copies)
