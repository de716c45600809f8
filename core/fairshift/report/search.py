"""The record of a search for alternatives: every model that was tried, measured on the same unseen rows."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from fairshift.report.base import Basis, Caution, Interval, LabelValue, Record
from fairshift.report.fairness import Verdict
from fairshift.report.lending import Estimate
from fairshift.report.review import Comparison


class Candidate(Record):
    """One model that was tried, or the old policy. Its figures are null until its job has succeeded."""

    number: int
    """Its place in the search, from 0."""
    kind: Literal["plain", "alternative", "incumbent"]
    """`plain` is the search's own spec with no limit enforced. `incumbent` is the old policy, and has no model."""
    name: str
    changes: dict[str, Any]
    """How it differs from the search's spec: `learner`, `tolerance` or `min_ratio`, `dropped`, or `constrain`."""
    learner: str | None = None
    limit: float | None = None
    """The `tolerance` or `min_ratio` that it was trained to. Null for the plain model and the incumbent."""
    dropped: list[str] = Field(default=[])
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"] = "queued"
    error: str | None = None
    job_id: str | None = None
    model_id: str | None = None
    """Both ids are null outside the service, and once the job or the model has been deleted."""
    verdict: Verdict | None = None
    """Its model's, against `verdict.limit`, and allowing for the choice among all candidates."""
    warning_codes: list[str] = Field(default=[])
    selection_rate: float | None = None
    bad_rate: float | None = None
    """Among all whom it approves, the swap-ins included. With the basis `assumed` it rests on `declined_odds`."""
    bad_rate_range: Interval | None = None
    """The figure to quote, as a report's `bad_rate.low` and `high`."""
    bad_rate_basis: Basis | None = None
    """As a report's. `observed` is the old policy's own loans; `training_only` says nothing of the population."""
    bad_rate_over_plain: Estimate | None = None
    """Its bad rate less the plain model's. The interval is paired, and so narrower than the two ranges suggest.
    Null for the incumbent."""
    profit: float | None = None
    profit_range: Interval | None = None
    """With `gain` and `loss`: for each applicant, as a report's `money.profit`."""
    auc: float | None = None
    disparity: float | None = None
    """The largest gap that the verdict covers, under the criterion; for `impact_ratio`, one minus the ratio."""
    disparity_interval: Interval | None = None
    comparisons: list[Comparison] = Field(default=[])
    keeps_limit: bool = False
    """Its verdict's bound is within the search's own limit, whether the one it was trained to is wider or stricter; the
    rows of the comparison do not refute that; and it is neither near constant nor worse than approving at random."""
    dominated: bool = False
    """Another candidate is no worse in `disparity` and in `bad_rate`, or `profit` where that is the objective, and
    better in one. It may be so by chance."""

    @property
    def holds_own_limit(self) -> bool:
        return self.verdict is not None and self.verdict.status in ("met", "conditional")


class SearchReport(Record):
    """What a search tried, and what came of it."""

    name: str | None = None
    created_at: datetime | None = None
    files: dict[str, str | None] = Field(default={})
    """The name of each table, under `train`, `population` and `test`."""
    spec: dict[str, Any]
    """As resolved, with `search`."""
    criterion: str
    limit: float
    """The spec's own limit on `disparity`; for `impact_ratio`, one minus `min_ratio`."""
    planned: int
    """The number of models that every verdict allows for."""
    positive_label: LabelValue | None = None
    compared_on: Literal["held_back", "test"] | None = None
    """Null, as `positive_label` and `compared_rows` are, until the plain model is done."""
    compared_rows: int | None = None
    candidates: list[Candidate]
    recommended: int | None = None
    """The `number` of the candidate that serves best, of those that keep the limit. Null while any is unfinished."""
    summary: str
    warnings: list[Caution]
