"""What every learner provides."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.numerics.arrays import Floats
from fairshift.solver.minimax import SolverResult
from fairshift.solver.problem import LearningProblem
from fairshift.uncertainty.cells import Cells

Parameter = Annotated[float, Field(ge=-1e50, le=1e50)]
"""Far beyond any fitted value, and small enough that no margin overflows."""


def score_of(margin: float) -> float:
    """A margin as a score in [0, 1]. A decision is favourable exactly when this is above 0.5."""
    return 1 / (1 + math.exp(-margin)) if margin > -700 else 0.0


class Scorer(BaseModel, ABC):
    """A fitted learner. Its fields are what the model file stores.

    A row's margin must not depend, even in its last bit, on the rows scored with it. Matrix products choose their
    order of addition by the size of the batch, so scorers add column by column instead.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    @abstractmethod
    def fit(cls, problem: LearningProblem, warm: "Solution | None" = None) -> "Solution":
        """Solve the problem. `warm` is this learner's solution of a neighbouring problem on the same rows."""

    @abstractmethod
    def margins(self, rows: EncodedRows) -> Floats:
        """The log-odds of each row's score. A decision is favourable when it is above 0."""

    @abstractmethod
    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Shape (rows, columns). Each row's add up to its margin, less a constant."""

    @abstractmethod
    def checked(self, width: int) -> Self:
        """This scorer, if it is whole and reads `width` slots; otherwise a ValueError."""

    def margin(self, filled: list[tuple[int, float]], width: int) -> float:
        """`margins` for one encoded record."""
        slots, values = zip(*filled, strict=True)
        return float(self.margins(EncodedRows(np.array([slots], np.int32), np.array([values]), width))[0])


@dataclass(frozen=True)
class Solution:
    scorer: Scorer
    fit: SolverResult
    multipliers: Floats | None = None
    """The costs of the constraints, for a learner that is fitted to costs."""
    cells: Cells | None = None
    """The uncertainty set, where the algorithm used one of its own in place of the problem's."""
