"""What a model keeps of the rows that it was fitted to: enough to recognise many of them, and none of them singly."""

import base64
from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator

from fairshift.features.rows import Hashes
from fairshift.numerics.arrays import Bools, Ints
from fairshift.report import Record

# With one hash function, about one stranger in five then passes for a member. That is too many to confirm that any one
# person was in the data, and few enough to estimate the members' share of a few hundred rows.
_BITS_PER_ROW = 4
# The histogram is for data with few distinct rows, which then mostly have a bucket each.
BUCKETS = 256
Count = Annotated[float, Field(ge=0, le=1e15)]


class RowSketch(Record):
    """A Bloom filter of the rows' fingerprints, and their histogram."""

    bloom_filter: str
    """Its bits, in base 64."""
    histogram: list[Count] = Field(min_length=BUCKETS, max_length=BUCKETS)
    singleton_share: float = Field(ge=0, le=1)
    """The share of the rows that occur once: Good and Turing's chance that a new row of the same kind is unseen."""

    @classmethod
    def of(cls, fingerprints: Hashes) -> Self:
        distinct, counts = np.unique(fingerprints, return_counts=True)
        bits = np.zeros(8 * (_BITS_PER_ROW * len(distinct) // 8 + 1), bool)
        bits[distinct % np.uint64(len(bits))] = True
        return cls(
            bloom_filter=base64.b64encode(np.packbits(bits).tobytes()).decode(),
            histogram=histogram_of(fingerprints).tolist(),
            singleton_share=(counts == 1).sum() / len(fingerprints),
        )

    @field_validator("bloom_filter")
    @classmethod
    def _has_bits(cls, text: str) -> str:
        if not base64.b64decode(text, validate=True):
            raise ValueError("the filter is empty")
        return text

    @field_validator("histogram")
    @classmethod
    def _has_rows(cls, counts: list[float]) -> list[float]:
        if not any(counts):
            raise ValueError("the histogram is empty")
        return counts

    @property
    def false_positive_rate(self) -> float:
        return float(self._bits().mean())

    def may_hold(self, fingerprints: Hashes) -> Bools:
        """True for every member, and for some strangers."""
        bits = self._bits()
        return np.asarray(bits[fingerprints % np.uint64(len(bits))] > 0)

    def _bits(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(base64.b64decode(self.bloom_filter), np.uint8))


class ColumnCounts(Record):
    """Rows by group and by stratum of one input. The last group is the unknown one."""

    place: int = Field(ge=0)
    train: list[list[Count]]
    population: list[list[Count]] | None
    """Given only where the population is known to differ from the training rows in this column."""


class TrainingSketch(Record):
    train: RowSketch
    population: RowSketch | None
    columns: list[ColumnCounts]


def histogram_of(fingerprints: Hashes) -> Ints:
    # The high bits, so that it is independent of the filter, which reads mostly the low ones.
    return np.bincount((fingerprints // np.uint64(2**64 // BUCKETS)).astype(np.int64), minlength=BUCKETS)
