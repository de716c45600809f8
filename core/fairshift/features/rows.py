"""Encoded rows, in the form that every learner reads."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairshift.numerics.arrays import Bools, Floats, Ints

Hashes = NDArray[np.uint64]
# Model files hold sketches of the fingerprints, so these two constants and `mix` must never change.
# Standardised values are rounded to this many steps, so that a row is the same after a spreadsheet has saved it.
_STEPS_PER_DEVIATION = 2.0**14
_GOLDEN_RATIO_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, kw_only=True)
class EncodedRows:
    """A sparse design matrix with one entry for each row and input column: the slot that it fills, and its value."""

    slots: NDArray[np.int32]
    values: Floats
    width: int
    """The number of slots."""
    out_of_range: Bools | None = None
    """The cells with a number far outside the training range, or an unknown word; None if there are none."""
    rules_met: Bools | None = None
    """Shape (rows, rules), where the policy has knock-out rules."""
    term_slots: Ints | None = None
    """Shape (rows, columns): the slots of the cells that the rules and the money were read from."""
    money: Floats | None = None
    """Shape (rows, 2): what each loan would gain if it were good, and lose if it were bad."""

    def __len__(self) -> int:
        return len(self.slots)

    def take(self, rows: Ints | Bools | slice) -> "EncodedRows":
        arrays = {
            name: getattr(self, name)
            for name in ("slots", "values", "out_of_range", "rules_met", "term_slots", "money")
        }
        return replace(self, **{name: array[rows] for name, array in arrays.items() if array is not None})

    @cached_property
    def ruled_out(self) -> Bools:
        return np.zeros(len(self), bool) if self.rules_met is None else np.asarray(self.rules_met.any(1))

    def with_category(self, codes: Ints, count: int) -> "EncodedRows":
        """These rows with one more column, of `count` categories."""
        return replace(
            self,
            out_of_range=None,
            slots=np.column_stack([self.slots, self.width + codes]).astype(np.int32),
            values=np.column_stack([self.values, np.ones(len(self))]),
            width=self.width + count,
        )

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """It shares this object's memory."""
        starts = np.arange(0, self.slots.size + 1, self.slots.shape[1], dtype=np.int32)
        return sparse.csr_array((self.values.ravel(), self.slots.ravel(), starts), shape=(len(self), self.width))

    def dense(self) -> Floats:
        matrix = np.zeros((len(self), self.width))
        matrix[np.arange(len(self))[:, None], self.slots] = self.values
        return matrix

    @cached_property
    def fingerprints(self) -> Hashes:
        """A hash of each row, which equal rows share and others all but never do."""
        total = np.zeros(len(self), np.uint64)
        for slots, values in zip(self.slots.T, self.values.T, strict=True):
            total = mix(mix(total, slots), np.rint(values * _STEPS_PER_DEVIATION).astype(np.int64))
        return total


def stacked(parts: list[EncodedRows], wanted: Ints) -> EncodedRows:
    """Some rows, in order, of the parts put end to end."""
    shape = len(wanted), parts[0].slots.shape[1]
    slots, values, start = np.empty(shape, np.int32), np.empty(shape), 0
    for part in parts:
        own = slice(*np.searchsorted(wanted, [start, start + len(part)]))
        # Only with this mode does NumPy write straight to `out`, with no copy between.
        part.slots.take(wanted[own] - start, 0, slots[own], mode="clip")
        part.values.take(wanted[own] - start, 0, values[own], mode="clip")
        start += len(part)
    return EncodedRows(slots=slots, values=values, width=parts[0].width)


def mix(hashes: Hashes, numbers: Ints) -> Hashes:
    """Fold one more whole number into each hash."""
    total = (hashes + numbers.astype(np.uint64) + np.uint64(1)) * _GOLDEN_RATIO_MULTIPLIER
    total = (total ^ (total >> np.uint64(31))) * _GOLDEN_RATIO_MULTIPLIER
    return np.asarray(total ^ (total >> np.uint64(29)))
