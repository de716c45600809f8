"""How the scores of a model's population were spread. The model keeps it, to measure the drift of its scores by."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fairshift.features.strata import bin_edges
from fairshift.numerics.arrays import Floats, effective_size, sums
from fairshift.report import Record

# An edge may be a score that many rows share. It is lowered by this much, so that rounding moves none across.
_ROUNDING = 1e-12


class ScoreDistribution(Record):
    edges: list[float]
    """About the deciles. Each opens a range."""
    shares: list[float]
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
        if min(self.shares) < 0 or not math.isclose(sum(self.shares), 1, abs_tol=0.01):
            raise ValueError("the shares do not add up to 1")
        return self


def _counts(edges: Floats, scores: Floats, weights: Floats | None) -> Floats:
    return sums(np.searchsorted(edges, scores, side="right"), weights, len(edges) + 1)
