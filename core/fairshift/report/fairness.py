"""What is claimed about fairness: the verdict, the certificate and the frontier."""

from typing import Literal

from pydantic import Field

from fairshift.report.base import Basis, Record

Status = Literal["met", "conditional", "not_met", "inconclusive"]
CellKind = Literal["selection_score", "identical_rows", "shares", "clusters", "strata"]


class Verdict(Record):
    """Whether the criterion holds on the population."""

    status: Status
    basis: Basis
    metric: Literal["risk_difference", "equal_opportunity_difference", "equalized_odds_difference", "impact_ratio"]
    estimate: float | None
    """An impact ratio is above 1 where every group is approved more often than its named reference."""
    bound: float | None
    """One-sided, with sampling error: an upper bound on a difference, a lower bound on the impact ratio."""
    limit: float
    confidence: float
    summary: str
    reservations: dict[str, str] = Field(default={})
    """For `met`: the warnings that outweigh it, each code with its clause of the summary. It is then not green."""
    status_within_bound: Status | None = None
    """The status under any limit that `bound` keeps: `met`, `conditional`, or `inconclusive` if something else is in
    doubt. Null in older records."""
    rows_needed: int | None = None
    """Where a small group keeps the verdict open: about how many rows of it would settle the question."""
    not_covered: list[str] = Field(default=[])
    """The groups below `min_group_share`, as `column=value`. The verdict says nothing of them."""
    gap_exists: bool = False
    """Some group is behind another by more than chance, whether or not that is beyond the limit."""
    breaking_dependence: float | None = None
    """For a `conditional` verdict on inferred groups: the limit would break if, among people of one true group, the
    chance of approval rose by this much from a probability of 0 to one of 1. Null if no rise would do it, and for a
    criterion that needs outcomes."""


class ColumnCertificate(Record):
    name: str
    worst_case_risk_difference: float
    worst_case_disparity: float | None = None


class CertificatePoint(Record):
    rho: float
    worst_case_risk_difference: float
    worst_case_disparity: float | None = None


class Certificate(Record):
    """The worst gaps on the rows that the model was fitted to, when each cell's weight may be off by 1 ± rho."""

    rho: float
    cells: int
    cell_kind: CellKind
    worst_case_risk_difference: float
    worst_case_disparity: float | None = None
    """The same under the chosen criterion; for `impact_ratio`, one minus the ratio. Null in format 1."""
    limit: float | None = None
    """The limit on the disparity. Null in format 1, which held the risk difference to `tolerance` (else 0.05)."""
    sampling_error: float
    """What to add to the disparity, for the verdict's confidence that it also holds beyond these rows."""
    largest_certified_rho: float | None
    """The largest rho at which the worst case is within the limit; null if it is beyond it even at 0."""
    curve: list[CertificatePoint]
    by_column: list[ColumnCertificate]
    """The worst case if selection depended on one column alone, worst first."""


class FrontierPoint(Record):
    """One refit. Accuracy is on the rows that it was fitted to, with their weights or inferred outcomes."""

    tolerance: float
    """The limit of this refit; for `impact_ratio`, one minus its `min_ratio`."""
    accuracy: float
    disparity: float | None
    """Measured where the verdict is."""
    selection_rate: float
    largest_certified_rho: float | None
    feasible: bool
    near_constant: bool


class RhoFrontierPoint(Record):
    """One refit of RFLearn2 that holds the limit for every weighting within `rho`."""

    rho: float
    accuracy: float
    selection_rate: float
    feasible: bool
    near_constant: bool
