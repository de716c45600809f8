"""A live policy's record: its decisions and loans month by month, its trial and its alarms."""

from typing import Literal

from pydantic import Field

from fairshift.report.base import Caution, Interval, Record
from fairshift.report.book import Backtest
from fairshift.report.documents import ColumnShift
from fairshift.report.fairness import Verdict
from fairshift.report.review import Comparison

AlarmCode = Literal["bad_loans", "input_drift", "fairness_gap"]
TrialStatus = Literal["running", "better", "no_worse", "worse"]
SegmentName = Literal["agreed", "swap_ins", "swap_outs", "declined"]


class Rate(Record):
    """With an interval that holds at every look together."""

    estimate: float
    low: float
    high: float


class TrialLook(Record):
    """A trial as it stood on one day."""

    loans: int
    """Approved by the lot."""
    bad_loans: int
    """Those of them that have gone bad so far."""
    expected_loss: float | None
    loss: float | None
    """Each of the lot's loans' risk times its loss, which is what a budget counts; and the losses of the bad ones. Null
    for a model without `loss`."""
    bad_rate: Rate | None
    """Of the model as frozen, on all who applied while the lot was drawn. Null for under 5 approvals."""
    incumbent_bad_rate: Rate | None
    difference: Rate | None
    """The model's less the old policy's. Both are null unless the model runs in its shadow."""
    lot_bad_rate: Rate | None
    """Of all who were in the lot, had they been approved."""
    status: TrialStatus


class Trial(TrialLook):
    model_id: str
    applicants: int
    horizon: int | None
    margin: float
    confidence: float
    approval_rate: float | None
    incumbent_approval_rate: float | None
    projected: bool
    """Some loans have not reached the horizon, and the intervals allow for what they may yet do."""
    summary: str = ""


class TrialPlan(Record):
    """What a wanted width needs, if loans go bad as the model expects."""

    width: float
    chance: float
    among: Literal["swap_ins", "declined"]
    figure: Literal["bad_rate", "lot_bad_rate"]
    """Whose interval gets that width."""
    loans: int
    applicants: int
    applicants_per_month: float
    months: int
    """For which the lot must be drawn."""
    months_to_answer: int | None
    """Until the last of its loans reaches the horizon. Null for a model without one."""
    expected_loss: float | None
    """The budget that it needs. Null for a model without `loss`."""


class Segment(Record):
    """The applicants whom both policies approve, the model alone, the old policy alone, or neither. Where the model
    decides, `agreed` are its approvals. Those whom no lot may take are in none."""

    name: SegmentName
    share: float
    bad_rate: float
    """As the model expects it."""
    expected_loss: float | None
    """For each loan."""


class Alarm(Record):
    code: AlarmCode
    since: str
    """The first day of the month from which it has stood without a break."""
    message: str


class Overrides(Record):
    """Final decisions against the policy's, in one group. Under 5 decisions it has no figures."""

    group: dict[str, str | None]
    """Empty for all applicants."""
    decisions: int
    approved_instead: int | None = None
    declined_instead: int | None = None
    referred: int | None = None
    referred_approved: int | None = None
    referred_declined: int | None = None
    rate_up: float | None = None
    """The share of the policy's declines that a person approved."""
    rate_down: float | None = None
    """The share of its approvals that a person declined."""


class Fairness(Record):
    approval_rate: float | None
    verdict: Verdict | None
    """Null where the records show under two groups."""
    comparisons: list[Comparison] = Field(default=[])


class Month(Record):
    """One calendar month's applicants. A figure that under 5 rows would give is null."""

    month: str
    """As YYYY-MM."""
    decisions: int
    approval_rate: float | None = None
    disparity: float | None = None
    disparity_interval: Interval | None = None
    """The gap under the model's criterion. The interval holds for this month alone."""
    model_approval_rate: float | None = None
    model_disparity: float | None = None
    """The same for the model's own decisions, where it ran in shadow."""
    drift: ColumnShift | None = None
    """The input that had moved most."""
    overrides: int = 0
    loans: int = 0
    observed_bad: float | None = None
    expected_bad: float | None = None
    """Of this vintage, so far."""
    curve: list[float] = Field(default=[])
    """The share of its loans that had gone bad by the end of each month of age that all have reached."""
    expected_curve: list[float] = Field(default=[])
    """As the risks expected it, up to the horizon."""
    trial: TrialLook | None = None
    """At the end of this month."""


class PortfolioReport(Fairness):
    """`approval_rate`, `verdict` and `comparisons` are of the decisions that stood, with the trial's and people's."""

    as_of: str | None
    """The day of the latest outcomes or decisions."""
    outcomes_as_of: str | None = None
    model_id: str
    criterion: str
    horizon: int | None = None
    decisions: int
    undecided: int = 0
    """Referred, and with no final decision yet. They are in no rate."""
    shadow: Fairness | None = None
    """The same for the model's own decisions, while it runs in shadow."""
    backtest: Backtest | None = None
    drift: list[ColumnShift] = Field(default=[])
    """The inputs of the present model's applicants, against the population that it was made for."""
    overrides: list[Overrides] = Field(default=[])
    """All applicants, then each group."""
    trial: Trial | None = None
    """The present model's."""
    earlier_trials: list[Trial] = Field(default=[])
    """Of earlier models, or from before the model left the shadow, the latest first. Their loans run on."""
    segments: list[Segment] = Field(default=[])
    applicants_per_month: float | None = None
    """What a plan is made from."""
    alarms: list[Alarm] = Field(default=[])
    warnings: list[Caution] = Field(default=[])
    months: list[Month] = Field(default=[])
