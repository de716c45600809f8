"""What an audit may be asked. Apart from `audit/`, so that the command line lists its flags without SciPy."""

from typing import Literal

from pydantic import StrictBool

from fairshift.options import Column, option
from fairshift.spec import EXCLUSIVE, MOST_ATTRIBUTES, MOST_VALUES, LabelOptions, ReviewOptions, Values


class _AuditOptions(ReviewOptions):
    is_population: StrictBool = option("Who is in these rows?", "rows", True, inherited=False)
    """The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`."""


class DecisionAuditSpec(LabelOptions, _AuditOptions):
    """Which columns hold the decisions of a model from elsewhere, and what to hold them to.

    Beside its own fields it takes a job's options for what counts as fair, who is compared with whom, the rows and the
    outcome's values. An unknown field is an error.

    Examples
    --------
    >>> from fairshift import DecisionAuditSpec
    >>> DecisionAuditSpec(decision="approved", protected=["sex"], criterion="impact_ratio").min_ratio
    0.8
    """

    decision: Column = option("Decision column", "decisions", columns=EXCLUSIVE)
    """The column of decisions that were made elsewhere."""
    positive_decision: Values | None = option("Approved", "decisions", None, most=MOST_VALUES)
    """The favourable decision.

    Or a list of them. It may be left out for 0/1, true/false and yes/no, unless the column is named for a refusal, as
    `declined` is."""
    negative_decision: Values | None = option("Refused", "decisions", None, most=MOST_VALUES)
    """The unfavourable decisions, where the column has more than two values."""
    pending_decision: Values | None = option("No decision yet", "decisions", None, most=MOST_VALUES)
    """Values that are no decision, such as "pending" or "withdrawn". Their rows are left out and counted."""
    undecided: Literal["refuse", "drop"] = option("Leave out the rows that have no decision", "decisions", "refuse")
    """What a row with an empty decision is: an error, or a row to leave out and count.

    With `drop` and both `positive_decision` and `negative_decision`, so is a row with any other value."""
    protected: list[str] = option("Groups", "groups", min_length=1, columns=EXCLUSIVE, most=MOST_ATTRIBUTES)
    """The columns whose values are the groups, such as sex, race and age."""
    label: str | None = option("Outcome column", "outcome", None, columns=EXCLUSIVE)
    """The column of outcomes, if any are known. It may be empty for the declined."""


class ModelAuditSpec(_AuditOptions):
    """What to hold a model to. An option that is left out is the one that the model was trained with."""

    protected: list[str] | None = option(
        "Groups", "groups", None, min_length=1, columns=EXCLUSIVE, most=MOST_ATTRIBUTES
    )
    """The columns whose values are the groups. They need not be those of training."""
    positive_label: Values | None = option("Further good outcomes", "outcome", None, inherited=False, most=MOST_VALUES)
    """Favourable values of the label that the model has not seen."""
    negative_label: Values | None = option("Further bad outcomes", "outcome", None, inherited=False, most=MOST_VALUES)
    """Unfavourable values of the label that the model has not seen."""
    pending_label: Values | None = option(
        "Further outcomes that are still open", "outcome", None, inherited=False, most=MOST_VALUES
    )
    """Values that the model has not seen, such as `Current`, which mark a loan that has no outcome yet."""
    unselected_label: Values | None = option(
        "Further values that mean no loan", "outcome", None, inherited=False, most=MOST_VALUES
    )
    """Values that the model has not seen, such as `Declined`, which mark an applicant who got no loan."""
