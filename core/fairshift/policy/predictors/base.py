"""What the stored form of every learner provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats

Parameter = Annotated[float, Field(ge=-1e50, le=1e50)]
"""Far beyond any fitted value, and small enough that no margin overflows."""


class Predictor(BaseModel, ABC):
    """A fitted learner. Its fields are what the model file stores.

    A row's margin must not depend, even in its last bit, on the rows scored with it. Matrix products choose their
    order of addition by the size of the batch, so predictors add column by column instead.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    scores_untrained: ClassVar[bool] = False
    """Its margins already give a value that training never had the average applicant's effect."""

    @abstractmethod
    def margins(self, rows: EncodedRows) -> Floats:
        """Each row's log-odds, before any cut-off."""

    @abstractmethod
    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        """Shape (rows, columns). Each row's add up to its margin, less a constant."""

    @abstractmethod
    def checked(self, width: int) -> Self:
        """This predictor, if it is whole and reads `width` slots; otherwise a ValueError."""

    def margin(self, cells: Sequence[Cell], encoder: Encoder) -> float:
        """`margins` for one encoded record."""
        return float(self.margins(encoder.rows_of([cells]))[0])
