"""The table that a fair-lending reviewer reads: each group against its reference."""

from typing import Literal

from fairshift.report.base import Interval, Record
from fairshift.report.fairness import Status


class Comparison(Record):
    """One group against its reference, on the rows that know this column's value. Under 5 rows it has no figures."""

    column: str
    group: str
    reference: str
    """The one that the spec names, or else the group with the highest approval rate among those that are not small."""
    rows: int
    """For a group that is known by probability, the expected number."""
    selection_rate: float | None
    reference_rows: int
    reference_selection_rate: float | None
    impact_ratio: float | None = None
    """The group's approval rate over the reference's."""
    impact_ratio_interval: Interval | None = None
    risk_difference: float | None = None
    """The reference's approval rate less the group's: positive where the group does worse."""
    risk_difference_interval: Interval | None = None
    p_value: float | None = None
    """Two-sided, against equal rates: Fisher's exact test, or a z-test where rows are weighted or groups inferred."""
    shortfall: float | None = None
    """How many more of the group would be approved at the reference's rate; 0 where it does as well."""
    standardised_score_difference: float | None = None
    """The reference's mean score less the group's, over the pooled standard deviation. Null without scores."""
    constrained: bool
    """The verdict covers this group. A monitored column's groups and small groups are only measured."""
    status: Status
    """This pair alone against the limit, under the chosen criterion."""
    estimator: Literal["counted", "linear"] = "counted"
    """`linear` for groups that are known by probability: a regression of the decision on the probabilities."""
    weighted_risk_difference: float | None = None
    """For those: the gap with each row counted by its probabilities. It understates the gap, and is no bound."""
    breaking_dependence: float | None = None
    """For those: this pair's own `Verdict.breaking_dependence`."""
