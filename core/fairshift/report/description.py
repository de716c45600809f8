"""A model's inputs, weights and reasons."""

from typing import Literal

from fairshift.report.base import Record


class InputColumn(Record):
    name: str
    type: Literal["number", "category", "date"]
    categories: list[str] | None = None
    """The values seen in training."""


class Importance(Record):
    name: str
    importance: float
    """The mean size of the column's contribution to the margin."""


class Coefficient(Record):
    feature: str
    """The column's name, with `=value` for a category or a code, and ` is missing` for a missing indicator."""
    column: str
    coefficient: float
    """In the column's own unit; a date's is the day."""
    low: float | None = None
    high: float | None = None
    """A number is held within `low` and `high` before it is multiplied."""


class CellWeight(Record):
    cell: int
    description: str
    rows: int
    weight: float
    low: float
    high: float


class Weights(Record):
    intercept: float | None
    coefficients: list[Coefficient] | None
    """Null for a learner that is not linear; `importances` stands in."""
    importances: list[Importance]
    cells: list[CellWeight]


class Reason(Record):
    column: str
    contribution: float
    """How far this column moved the margin from the average applicant's. Negative pulls the score down."""


class Explanation(Record):
    """`baseline` plus all contributions is `margin`, the log-odds of the score."""

    baseline: float
    margin: float
    contributions: list[Reason]
    """Every input column, the one that pulled the score down most first."""


class RowWarning(Record):
    """A cell of a scored row that the model could not take at face value."""

    row: int
    """Counted from 1."""
    column: str
    code: str
    """That of the warning which explains it: `unexpected_missing`, `unseen_category` or `out_of_range`."""
