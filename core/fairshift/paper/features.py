"""The paper's inputs: one-hot categories and numbers within [0, 1], and its coding of the group."""

from dataclasses import dataclass, replace

import numpy as np

from fairshift.evidence.evidence import Evidence
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats, Ints, divide, sums


@dataclass(frozen=True, kw_only=True)
class MinMax:
    """The map from the encoder's standardised numbers to [0, 1]. For each slot, (value − least) / span."""

    least: Floats
    span: Floats
    value_slots: Ints
    """For each slot, the first of its column."""

    @classmethod
    def fit(cls, encoder: Encoder, rows: EncodedRows) -> "MinMax":
        least, span = np.zeros(encoder.width), np.ones(encoder.width)
        for place, (column, slot) in enumerate(zip(encoder.columns, encoder.starts, strict=True)):
            present = rows.values[rows.slots[:, place] == slot, place]
            if column.type != "category" and len(present):
                least[slot], span[slot] = present.min(), np.ptp(present) or 1.0
        return cls(
            least=least, span=span, value_slots=np.repeat(encoder.starts, [each.width for each in encoder.columns])
        )

    def apply(self, rows: EncodedRows) -> EncodedRows:
        return replace(rows, values=(rows.values - self.least[rows.slots]) / self.span[rows.slots])

    def standardised(self, theta: Floats) -> Floats:
        """The θ that gives the encoder's rows the margins that `theta` gives the mapped ones."""
        slopes = theta[:-1] / self.span
        offsets = slopes * self.least
        # A missing number or a code fills another slot, and must not get the offset that goes into the intercept.
        return np.append(slopes + offsets[self.value_slots] - offsets, theta[-1] - offsets.sum())


def centred_groups(train: Evidence) -> Floats:
    """a − ā for two groups, where a is 1 in the one with more favourable labels. A row of unknown group gets 0."""
    favoured = divide(sums(train.groups, train.labels, 2), sums(train.groups, None, 2)).argmax()
    known, a = train.groups < 2, train.groups == favoured
    return np.where(known, a - a[known].mean(), 0.0)
