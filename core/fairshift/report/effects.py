"""Which way each input moves the score, and which inputs carry the gap between groups."""

from typing import Literal

from fairshift.report.base import Record


class Effect(Record):
    """One input's effect on the log-odds of the score, with every other input held as it is.

    For a number or a date, take two applicants who differ in it alone: the effect is how much higher, on average, the
    one with the higher value scores. For a category it is how much higher `value` scores than `against`.
    """

    name: str
    effect: float | None
    """In the delivered model. Null, as the next is, for a column that has only one value beside being missing."""
    plain_effect: float | None
    """In the `unconstrained` baseline."""
    value: str | None = None
    against: str | None = None
    """For a category: its two values, or of more the two whose outcomes differ most clearly."""
    direction: Literal["increasing", "decreasing"] | None
    """The sign that the training rows' outcomes clearly give the effect; null if they give none."""
    held: bool
    """`monotone` fixed the sign."""
    reversed: bool
    """The delivered model goes against `direction`. A `direction_reversed` warning says so too."""


class GapShare(Record):
    """One input's part in the gap between two groups' mean scores."""

    name: str
    difference: float
    """The reference's mean contribution to the log-odds less the group's. Positive counts against the group."""
    share: float
    """`difference` over the sum of the positive ones. Inputs that widen the gap add up to 1; the others are below 0."""
    plain_difference: float
    plain_share: float
    """The same two in the `unconstrained` baseline, where the gap arises."""


class GapSources(Record):
    """For one protected column, the gap between two of its groups, split among the inputs."""

    column: str
    group: str
    """The group that the plain model approves least, among those that are not small."""
    reference: str
    """The one that the spec names, or else the one that the plain model approves most."""
    score_gap: float
    """The reference's mean log-odds less the group's: the sum of the inputs' `difference`."""
    plain_score_gap: float
    inputs: list[GapShare]
    """Every input, the largest `plain_share` first."""
