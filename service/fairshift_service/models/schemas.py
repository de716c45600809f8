from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StringConstraints

from fairshift.report import (
    Caution,
    Certificate,
    ColumnShift,
    InputColumn,
    LabelValue,
    Provenance,
    Record,
    Report,
    Verdict,
)
from fairshift.report.book import BacktestStatus
from fairshift.report.deployment import RiskSummary
from fairshift.report.documents import Origin
from fairshift.spec import Product

ReviewDecision = Literal["approve", "reject"]
DRIFT_CODES = ("drift", "score_drift", "period_drift")
# A few pages for a review and a few paragraphs for an override, since every model card repeats them.
_LONGEST_COMMENT, _LONGEST_REASON = 10_000, 2_000
OverrideReason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_LONGEST_REASON)]


class AuditSummary(Record):
    id: str
    created_at: datetime
    dataset_name: str | None
    spec: dict[str, Any] = Field(default={})
    """The options that were given."""
    changed: list[str] = Field(default=[])
    """Those by which it asks another question than the model's own, such as a looser limit or other groups."""
    weight: str | None = None
    """The column of sampling weights, if the rows were weighted."""
    verdict: Verdict
    warning_codes: list[str]
    drift: ColumnShift | None
    """The column that has moved most."""
    drift_warnings: list[Caution] = Field(default=[])
    """Empty unless a column or the score has moved by much, and by more than chance."""
    score_psi: float | None
    backtest: BacktestStatus | None = None
    """Its backtest's status, if the rows had loans."""


class ModelSummary(Origin):
    id: str
    created_at: datetime
    job_id: str | None
    """The job that trained it, and holds its report. It may have been deleted since."""
    uploaded: bool = False
    """It came as a file, so its verdict is the file's own word. `fingerprints.model` is that file's SHA-256."""
    search_id: str | None = None
    """The search that it is a candidate of. It may have been deleted since."""
    aliases: list[str]
    """The model is live if it has any."""
    rollback_for: list[str] = Field(default=[])
    """The aliases that a rollback would return to this model."""
    last_audit: AuditSummary | None = None
    failing_audit: AuditSummary | None = None
    """It shows that the model breaks its own limit, and no later one shows that it keeps it."""
    drift_audit: AuditSummary | None = None
    """It found drift, and no later one of enough rows found none."""
    backtest_audit: AuditSummary | None = None
    """It found more bad loans than expected, and no later backtest says otherwise."""
    review: ReviewDecision | None = None
    """`reject` while any reviewer's latest review rejects it. Null if it has none."""
    algorithm: str
    learner: str
    criterion: str
    label: str
    classes: tuple[LabelValue, LabelValue]
    """The unfavourable value, then the favourable one."""
    protected: list[str]
    combine: Literal["crossed", "separately"] = "crossed"
    verdict: Verdict
    warning_codes: list[str] = Field(default_factory=list)
    """The codes of its report's warnings. Some, such as `may_be_worse_than_incumbent`, outweigh a verdict of `met`."""


class ModelRule(Record):
    """An applicant who meets every condition is declined."""

    name: str
    where: dict[str, Any]
    """As in a spec's `rules`."""
    conditions: str
    """`where` in words."""
    inferred: bool
    """The old policy's decisions show it, and the spec does not state it."""


class ModelDetail(ModelSummary):
    inputs: list[InputColumn]
    """The columns that scoring needs: the score's, and then any others of the rules, the gain and the loss."""
    score_inputs: list[str] = Field(default=[])
    """The names of the score's."""
    rules: list[ModelRule] = Field(default=[])
    objective: Literal["risk", "profit"] = "risk"
    gain: Product | None = None
    loss: Product | None = None
    """With the objective `profit`: what each applicant's own cut-off is worked out from."""
    label_values: list[LabelValue] = Field(default=[])
    """Every value of the label that it knows. An audit must sort any other."""
    points_cut_off: int | None = None
    """For a scorecard: the fewest points that are approved. Deciding by profit, with the median gain and loss."""
    certificate: Certificate
    provenance: Provenance
    risk: RiskSummary | None = None
    """What its `risks` rest on. Null for a model of release 0.1.0, which gives none."""


class Alias(Record):
    name: str
    model_id: str
    previous_model_id: str | None
    """Where it pointed before its last move, for a rollback."""
    updated_at: datetime
    requires_review: bool = False
    """Only a model that a reviewer has approved may be put behind it."""


MoveAction = Literal["set", "rollback", "delete", "require_review", "lift_review"]


class AliasMove(Record):
    id: str
    created_at: datetime
    alias: str
    action: MoveAction
    """The last two changed `requires_review` and nothing else."""
    model_id: str | None
    """Where the alias pointed from then on; null if it was deleted."""
    model_name: str | None
    model_exists: bool
    previous_model_id: str | None
    actor: str | None
    """The name of the key. Null on a server without keys."""
    override: str | None
    """The reason that was given."""
    overridden: list[str]
    """The codes of the causes that it passed."""
    requires_review: bool
    """As it stood from then on."""


class AliasCheck(Record):
    live_model_id: str | None
    """The model that would be replaced."""
    causes: list[Caution]
    """All that holds the model back."""
    may_override: bool
    """The caller's override would pass them."""


class Precondition(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    if_model_id: str | None = None
    """409 unless the alias still points to this model. Empty for a name that must not be in use."""


class Rollback(Precondition):
    if_previous_model_id: str | None = None
    """409 unless the rollback would return to this model."""
    override: OverrideReason | None = None
    """An admin's reason for returning to a model that a review rejects."""


class AliasTarget(Precondition):
    model_id: str = Field(examples=["model_065f1c0de5a7b39c41d2e8f0"])
    """A model's id, or another alias, which stands for the model that it names now."""
    override: OverrideReason | None = None
    """A reason for going live although the gate holds the model back. It stands in the history and the model card."""
    requires_review: StrictBool | None = None
    """True makes this move and every later one wait for a reviewer's approval. Only an admin may lift that."""


class ReviewRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: ReviewDecision
    comment: str = Field(default="", max_length=_LONGEST_COMMENT)


class Review(Record):
    id: str
    created_at: datetime
    model_id: str
    actor: str | None
    """The name of the reviewer's key. Null on a server without keys."""
    decision: ReviewDecision
    comment: str


class Override(Record):
    created_at: datetime
    actor: str | None
    place: str
    """What the model was put behind, such as `alias production`."""
    reason: str
    causes: list[Caution]
    """What would have held it back."""


class SignOff(Record):
    actor: str | None = None
    """Who trained or uploaded the model. Null on a server without keys."""
    review: ReviewDecision | None = None
    """`reject` while any reviewer's latest review rejects it."""
    reviews: list[Review] = Field(default=[])
    overrides: list[Override] = Field(default=[])
    """Both are oldest first."""
    failing_audit: str | None = None
    """The id of an audit that found the model beyond its own limit, until a later one clears it."""


class SignedReport(SignOff, Report):
    """A job's report, with what has been decided about its model since."""
