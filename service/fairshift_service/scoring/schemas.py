from typing import Any

from pydantic import Field

from fairshift.report import Caution, Explanation, LabelValue, Record, RowWarning

EXAMPLE_ROW: dict[str, Any] = {  # for the model that `fairshift serve --demo` trains
    "age": 34,
    "income": 52000,
    "employment": "full-time",
    "years_employed": 6,
    "debt_ratio": 0.31,
    "late_payments": 0,
    "credit_lines": 3,
    "housing": "rents",
    "loan_amount": 9000,
    "purpose": "car",
    "region": "north",
    "old_score": 640,
}


class Predictions(Record):
    """One entry for each row, in the order of the rows."""

    model_id: str
    """The model that decided, also when an alias was asked."""
    predictions: list[LabelValue]
    """In the values of the training label."""
    scores: list[float]
    """From 0 to 1. A decision is favourable exactly when its score is above 0.5."""
    risks: list[float] | None = None
    """The chance of an unfavourable outcome, by the risk model alone. Null for a model of release 0.1."""
    points: list[int] | None = None
    """Present for a scorecard."""
    rules: list[list[str]] | None = None
    """Present for a policy with knock-out rules: the names of those that each row meets. Any makes its score 0."""
    warnings: list[Caution]
    reasons: list[Explanation] | None = None
    """Present with `explain`."""
    row_warnings: list[RowWarning] = Field(default_factory=list)
    """The cells that the model could not take at face value. Most rows have none."""
