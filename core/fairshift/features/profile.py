"""How rows are spread over the strata of each input. A model keeps its population's, to measure drift by."""

from typing import Self

import numpy as np

from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Floats
from fairshift.report import Record


class Profile(Record):
    edges: list[list[float] | None]
    shares: list[list[float]]

    @classmethod
    def of(cls, encoder: Encoder, rows: EncodedRows, weights: Floats | None) -> Self:
        strata = Strata.fit(encoder, rows)
        return cls(
            edges=[None if edges is None else edges.tolist() for edges in strata.edges],
            shares=[(counts / counts.sum()).tolist() for counts in strata.counts(rows, weights)],
        )

    def strata(self, encoder: Encoder) -> Strata:
        return Strata(encoder=encoder, edges=[None if edges is None else np.array(edges) for edges in self.edges])
