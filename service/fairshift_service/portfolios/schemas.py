"""A portfolio, its decisions and its outcomes, as clients send and see them."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, model_validator

from fairshift.report import AdverseReason, Caution, Record
from fairshift.report.portfolio import Alarm
from fairshift.spec import Number, Value, Values
from fairshift.wording import say
from fairshift_service.models.schemas import OverrideReason

Action = Literal["approve", "decline", "refer"]
Among = Literal["swap_ins", "declined"]
RowWarningCode = Literal["unexpected_missing", "unseen_category", "out_of_range", "unknown_to_rule"]

# One point of bad rate: about the least that a lender would change a policy for.
USUAL_MARGIN = 0.01
LONGEST_ID = 200
"""In characters, of an applicant's id and of a column's name. It is several times that of any lender's."""
_MOST_VALUES = 100  # of a column of decisions
# A lot's loan stands for one over its chance of others. With more than this many, no trial would ever end.
LEAST_CHANCE = 0.001
_MOST_LOANS = 10**9


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Incumbent(_Settings):
    """The old policy, whose decision stands in each record. The model then runs in its shadow."""

    column: str = Field(min_length=1, max_length=LONGEST_ID)
    approved: Value | Annotated[list[Value], Field(min_length=1, max_length=_MOST_VALUES)] = Field(
        examples=["approved"]
    )
    """The value that means approval, or a list of them. `refer` and `pending` are referrals, and the rest declines."""

    @property
    def values(self) -> list[Value]:
        return self.approved if isinstance(self.approved, list) else [self.approved]


class TrialSettings(_Settings):
    """Approve some of the declined by lot. It needs `max_loans` or `budget`."""

    chance: Number = Field(ge=LEAST_CHANCE, le=1, examples=[0.25])
    among: Among | None = None
    """Those whom the model in shadow approves, or all whom no stated rule stops. By default the first in shadow."""
    max_loans: StrictInt | None = Field(default=None, ge=1, le=_MOST_LOANS, examples=[2000])
    budget: Number | None = Field(default=None, gt=0)
    """For the sum of its loans' expected losses: each one's risk times its `loss`."""
    margin: Number = Field(default=USUAL_MARGIN, ge=0, lt=1)
    """By how much the model's bad rate may pass the old policy's, and count as `no_worse`."""
    paused: StrictBool = False

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if self.max_loans is None and self.budget is None:
            raise ValueError(say("endless_trial"))
        return self


class PortfolioSettings(_Settings):
    id_column: str = Field(min_length=1, max_length=LONGEST_ID, examples=["application_id"])
    """The column that tells applicants apart."""
    model_id: str = Field(max_length=LONGEST_ID, examples=["production"])
    """A model's id, or an alias, whose moves the portfolio then follows."""
    incumbent: Incumbent | None = None
    trial: TrialSettings | None = None
    refer_on: list[RowWarningCode] | None = Field(default=None, max_length=_MOST_VALUES)
    """The row warnings that send an applicant to a person. By default, all."""

    @property
    def model_acts(self) -> bool:
        """Some applicant may get a loan, or a refusal, because of the model."""
        return self.incumbent is None or (self.trial is not None and not self.trial.paused)


class PortfolioRequest(PortfolioSettings):
    """All of a portfolio's settings. One that is left out goes back to its default."""

    override: OverrideReason | None = None
    """A reason, which passes the gate."""
    requires_review: StrictBool | None = None
    """As for an alias. Left out, it stays as it is."""
    if_model_id: str | None = Field(default=None, max_length=LONGEST_ID)
    """409 unless this is still the `current_model_id`. The empty text says that there is no such portfolio yet."""


class TrialState(Record):
    """What the present model's lot has done so far."""

    state: Literal["drawing", "paused", "stopped"]
    loans: int
    expected_loss: float | None


class Portfolio(PortfolioSettings):
    model_config = ConfigDict(extra="ignore")

    name: str
    current_model_id: str
    """The model that `model_id` stands for now."""
    model_name: str | None
    requires_review: bool
    created_at: datetime
    updated_at: datetime
    actor: str | None
    """Who changed it last."""
    decisions: int
    trial_state: TrialState | None
    alarms: list[Alarm]
    reported_at: datetime | None
    """When the report that gave the alarms was worked out."""


class PortfolioChange(Record):
    id: str
    created_at: datetime
    action: Literal["set", "delete"]
    actor: str | None
    settings: PortfolioSettings | None
    model_id: str | None
    """What `settings.model_id` stood for then."""
    requires_review: bool
    override: str | None
    overridden: list[str]
    """The codes of what the override passed."""


class CellWarning(Record):
    column: str
    code: RowWarningCode


class Decision(Record):
    id: str
    action: Action
    by: Literal["model", "rule", "incumbent", "trial"]
    model_id: str
    score: float
    risk: float | None
    approval_chance: float
    """1, 0 or the lot's."""
    adverse_reasons: list[AdverseReason]
    """Why the model or a rule declined. Empty where the old policy did, since its reasons are not known here."""
    row_warnings: list[CellWarning]


class Decisions(Record):
    decisions: list[Decision]
    """In the order of the records."""


class Outcome(Record):
    status: Literal["open", "good", "bad"] | None
    as_of: date | None
    """The day of the extract that gave the status."""
    ended: date | None
    decision: Literal["approve", "decline", "not_taken_up"] | None


class StoredDecision(Decision):
    decided_on: date
    """By the model's `time` column, or else the day of `created_at`."""
    created_at: datetime
    model_action: Action
    model_reasons: list[AdverseReason]
    """What the model alone would have done, and why not approve."""
    record: dict[str, Any]
    outcome: Outcome | None


class Erasure(Record):
    datasets: list[str]
    """The data sets that were made from the portfolio since the decision. They remain until they are deleted."""


class Extract(_Settings):
    """What is said of an extract beside its rows."""

    as_of: date
    """The day on which the statuses were as the extract has them."""
    positive_label: Values | None = None
    negative_label: Values | None = None
    pending_label: Values | None = Field(default=None, examples=["Current"])
    unselected_label: Values | None = None
    """Statuses that the model has not seen: good, bad, of a loan that is still running, and of no loan."""


class OutcomeCounts(Record):
    """What became of an extract's rows. The first five counts add up to `rows`."""

    as_of: date
    rows: int
    updated: int
    unchanged: int
    superseded: int
    """A later extract had come before."""
    repeated: int
    """Further copies of a row in this extract."""
    unknown: int
    unknown_ids: list[str]
    """Of no decision, and not stored. Send them again after their decisions."""
    corrected: int
    corrected_ids: list[str]
    """Among the updated: loans that had ended, and now have another status."""
    declined_with_outcome: int
    declined_with_outcome_ids: list[str]
    """Loans to applicants whom the policy had declined. They count as overrides. Each list has at most 1,000 ids."""


class TrainingSet(Record):
    id: str
    """The data set's."""
    spec: dict[str, Any]
    """For `POST /jobs`, with `train` set to the id."""
    rows: int
    warnings: list[Caution]
    """What was left out of the rows, and how the spec differs from the model's."""
