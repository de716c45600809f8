from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fairshift.report import Certificate, ColumnShift, InputColumn, LabelValue, Provenance, Record, Verdict
from fairshift.report.book import BacktestStatus
from fairshift.report.deployment import RiskSummary
from fairshift.report.documents import Origin
from fairshift.spec import Product


class AuditSummary(Record):
    id: str
    created_at: datetime
    dataset_name: str | None
    spec: dict[str, Any] = Field(default={})
    """The options that were given. With any, the verdict may be about other groups, or another limit."""
    verdict: Verdict
    warning_codes: list[str]
    drift: ColumnShift | None
    """The column that has moved most."""
    score_psi: float | None
    backtest: BacktestStatus | None = None
    """Its backtest's status, if the rows had loans."""


class ModelSummary(Origin):
    id: str
    created_at: datetime
    job_id: str | None
    """The job that trained it, and holds its report. It may have been deleted since."""
    search_id: str | None = None
    """The search that it is a candidate of. It may have been deleted since."""
    aliases: list[str]
    """The model is live if it has any."""
    rollback_for: list[str] = Field(default=[])
    """The aliases that a rollback would return to this model."""
    last_audit: AuditSummary | None = None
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


MoveAction = Literal["set", "rollback", "delete"]


class AliasMove(Record):
    id: str
    created_at: datetime
    action: MoveAction
    model_id: str | None
    """Where the alias pointed from then on; null if it was deleted."""
    model_name: str | None
    model_exists: bool
    previous_model_id: str | None


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model_id: str = Field(
        description="A model's id, or another alias, which stands for the model that it names now.",
        examples=["model_065f1c0de5a7b39c41d2e8f0"],
    )
