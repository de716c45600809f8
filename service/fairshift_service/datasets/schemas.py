from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from fairshift.report import Record
from fairshift.spec import Spec
from fairshift.tables import Note


class Column(Record):
    name: str
    type: str
    """`number`, `category` or `date`."""
    missing: int
    distinct: int


class Dataset(Record):
    id: str
    name: str | None
    created_at: datetime
    rows: int
    size_bytes: int
    """As stored."""
    columns: list[Column]
    notes: list[Note]
    types: dict[str, str] = Field(default={})
    """The columns whose type the upload set, with the read option `types`."""


class ValueCount(Record):
    value: str
    rows: int


class Preview(Record):
    """A look at a data set as it was read. Cells are given as text, and a missing one as null."""

    columns: list[str]
    rows: list[list[str | None]]
    """The first rows, with long cells cut short."""
    values: dict[str, list[ValueCount]]
    """For each column with few distinct values: all of them, the most frequent first."""


class Proposal(BaseModel):
    """What a data set's columns seem to be. Nothing of it is used until a job's spec says so."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    spec: dict[str, Any] = Field(default={})
    """Options of a job. Those that the file leaves in doubt are not among them."""
    reasons: dict[str, str] = Field(default={})
    """Why, by option. That of `positive_label` covers all the statuses."""
    questions: dict[str, str] = Field(default={})
    """What a person has to say, by option."""
    amount: str | None = None
    term: str | None = None
    """Where no columns hold the gain and the loss: those of each loan's amount, and of its term in months."""
    id_column: str | None = None
    decision: str | None = None
    approved: list[str] = Field(default=[])
    """For a portfolio: the column of ids, that of the old decision, and its values for an approval."""
    probabilities: list[list[str]] = Field(default=[])
    """Sets of columns that seem to be the probabilities of one attribute's groups."""

    @property
    def columns(self) -> set[str]:
        """Those that have a role so far."""
        declared = Spec.declared()
        return {name for key, value in self.spec.items() if (own := declared[key].columns) for name in own.names(value)}

    def add(self, option: str, value: Any, reason: str) -> None:
        self.spec[option], self.reasons[option] = value, " ".join(reason.split())

    def leave_out(self, names: str | list[str], reason: str) -> None:
        ignored = [*self.spec.get("ignore", []), *([names] if isinstance(names, str) else names)]
        self.add("ignore", ignored, f"{self.reasons.get('ignore', '')} {reason}")
