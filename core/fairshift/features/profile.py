"""How rows are spread over the strata of each input. A model keeps its population's, to measure drift by."""

from typing import Self

import numpy as np
from pydantic import Field

from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats, effective_size
from fairshift.report import Record


class Profile(Record):
    edges: list[list[float] | None]
    shares: list[list[float]]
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
