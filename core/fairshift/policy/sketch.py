"""What a model keeps of its rows: enough to measure drift and to recognise many of them, and none of them singly."""

import base64
import math
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows, Hashes
from fairshift.features.strata import Strata, bin_edges
from fairshift.numerics.arrays import Bools, Floats, Ints, effective_size, sums
from fairshift.report import Record

# An edge may be a score that many rows share. It is lowered by this much, so that rounding moves none across.
_ROUNDING = 1e-12
# With one hash function, about one stranger in five then passes for a member. That is too many to confirm that any one
# person was in the data, and few enough to estimate the members' share of a few hundred rows.
_BITS_PER_ROW = 4
# The histogram is for data with few distinct rows, which then mostly have a bucket each.
BUCKETS = 256
Count = Annotated[float, Field(ge=0, le=1e15)]


def _add_up(shares: list[float]) -> list[float]:
    if min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=0.01):
        raise ValueError("the shares do not add up to 1")
    return shares


Shares = Annotated[list[float], AfterValidator(_add_up)]


class Profile(Record):
    """How the population is spread over the strata of each input."""

    edges: list[list[float] | None]
    shares: list[Shares]
    rows: float | None = Field(default=None, ge=1, le=1e15)
    """The effective number of rows behind the shares; None in older models."""

    @classmethod
    def of(cls, encoder: Encoder, rows: EncodedRows, weights: Floats | None) -> Self:
        strata = Strata.fit(encoder, rows)
        return cls(
            edges=[None if edges is None else edges.tolist() for edges in strata.edges],
            shares=[(counts / counts.sum()).tolist() for counts in strata.counts(rows, weights)],
            rows=len(rows) if weights is None else max(effective_size(weights), 1),
        )

    def strata(self, encoder: Encoder) -> Strata:
        return Strata(encoder=encoder, edges=[None if edges is None else np.array(edges) for edges in self.edges])


class ScoreDistribution(Record):
    """How its scores are spread."""

    edges: list[float]
    """About the deciles. Each opens a range."""
    shares: Shares
    rows: float = Field(ge=1, le=1e15)
    """The effective number of rows behind the shares."""

    @classmethod
    def of(cls, scores: Floats, weights: Floats | None = None) -> Self:
        edges = bin_edges(scores) - _ROUNDING
        counts = _counts(edges, scores, weights)
        rows = len(scores) if weights is None else max(effective_size(weights), 1)
        return cls(edges=edges.tolist(), shares=(counts / counts.sum()).tolist(), rows=rows)

    def counts(self, scores: Floats, weights: Floats | None = None) -> Floats:
        """The weight of other scores in each range."""
        return _counts(np.array(self.edges), scores, weights)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.shares) != len(self.edges) + 1 or self.edges != sorted(self.edges):
            raise ValueError("the shares do not match the edges")
        return self


def _counts(edges: Floats, scores: Floats, weights: Floats | None) -> Floats:
    return sums(np.searchsorted(edges, scores, side="right"), weights, len(edges) + 1)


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

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if not (base64.b64decode(self.bloom_filter, validate=True) and any(self.histogram)):
            raise ValueError("the filter or the histogram is empty")
        return self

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
