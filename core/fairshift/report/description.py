"""A model's inputs, weights and reasons."""

from typing import Literal

from pydantic import Field

from fairshift.report.base import Record


class InputColumn(Record):
    name: str
    type: Literal["number", "category", "date"]
    categories: list[str] | None = None
    """The values that at least 5 training rows had."""
    codes: list[float | str] | None = None
    """Numbers or dates that are not amounts, each with an effect of its own."""
    words: list[str] | None = None
    """Text that a number column takes, such as `Exempt`."""
    other_words: bool = False
    """A number column that takes any other word for a blank, since training had words too rare to name."""
    flag: bool = False
    """A number column of 0 and 1, which also takes false and true."""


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
    weight: float | None
    """Null, as its bounds are, for a cell of fewer than 5 rows."""
    low: float | None
    high: float | None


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
    value: float | str | None = None
    """The applicant's own; null if it is missing."""
    code: str | None = None
    """The lender's wording, where `reason_codes` gives one."""
    points_lost: int | None = None
    """For a scorecard: how many fewer points than the average applicant gets for this column."""


class AdverseReason(Reason):
    """Something that counted against the applicant. Columns with the same `code` are one reason: `contribution` and
    `points_lost` are their sums, and `column` and `value` those of the one that counted most."""

    columns: list[str]
    kind: Literal["score", "rule", "money"] = "score"
    """A rule has its name for its `code`. It has no contribution, nor has a loan that is too small to pay."""


class Explanation(Record):
    """`baseline` plus all contributions, and `money`, is `margin`. That is the log-odds of the score, unless a rule or
    a loan too small to pay makes the score 0."""

    baseline: float
    margin: float
    money: float = 0.0
    """Where the policy decides by profit: what the loan's gain and loss add, beside the median applicant's."""
    contributions: list[Reason]
    """Every input column, the one that pulled the score down most first."""
    adverse_reasons: list[AdverseReason] = Field(default=[])
    """Only what counted against the applicant, the weightiest first."""


class RowWarning(Record):
    """A cell of a scored row that the model could not take at face value."""

    row: int
    """Counted from 1."""
    column: str
    code: str
    """That of the warning which explains it: `unexpected_missing`, `unseen_category`, `out_of_range` or
    `unknown_to_rule`."""
