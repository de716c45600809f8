"""A whole report and a whole audit."""

from datetime import datetime
from typing import Any

from pydantic import Field

from fairshift.report.base import Caution, LabelValue, Record
from fairshift.report.book import Backtest, Book
from fairshift.report.deployment import CutOff, PointsTable, RiskSummary
from fairshift.report.description import Importance
from fairshift.report.effects import Effect, GapSources
from fairshift.report.fairness import Certificate, FrontierPoint, RhoFrontierPoint, Verdict
from fairshift.report.lending import AuditedBadRate, BadRate, Performance, PolicyComparison, SwapSet
from fairshift.report.metrics import Baselines, Evaluation, Metrics
from fairshift.report.periods import Timeline
from fairshift.report.policy import Money, RuleEffect
from fairshift.report.review import Comparison

REPORT_FORMAT = 2
"""Of new reports and audits. Format 2 added fields, and holds the certificate to the chosen criterion."""


class ColumnShift(Record):
    name: str
    psi: float
    """The population stability index: under 0.1 is slight, over 0.25 is large."""
    weighted_psi: float | None = None
    """The same after the selection weights."""
    chance_psi: float | None = None
    """In an audit: the index that so many rows show on average when nothing has changed."""
    drifted: bool | None = None
    """In an audit: it has moved by more than chance explains, and by much. Never so for a date."""


class SampleBias(Record):
    effective_sample_size: float
    unsupported_share: float | None
    """The share of the population that resembles no training row; null when nothing is known of the population."""
    columns: list[ColumnShift]


class DataSummary(Record):
    label: str
    positive_label: LabelValue
    protected: list[str]
    features: list[str]
    left_out: list[str]
    """Columns that have no role and are no inputs either; the warning about each gives the reason."""
    unlabelled_rows: int
    """Rows of the training file without a label: the unselected, open loans, or those dropped."""
    pending_rows: int = 0
    """Those of them that were approved and are still open."""
    weightless_rows: dict[str, int] = Field(default={})
    """Rows of weight 0, under `train`, `population` or `test`. They are in no other figure."""
    missing: dict[str, int]
    """Training rows with no value, for each input that has any."""


class SolverSummary(Record):
    converged: bool
    feasible: bool
    """The constraint holds for the hard decisions. For `paper:*`, the constraint is the bound on the covariance."""
    iterations: int
    seconds: float


class Origin(Record):
    """What tells a job, its model and a search from others."""

    name: str | None = None
    files: dict[str, str | None] = Field(default={})
    """The name of each table, under `train`, `population` and `test`. It stays when the data set is deleted."""
    fingerprints: dict[str, str] = Field(default={})
    """A hash of each table's cells: the same for a file that was uploaded twice. Empty before release 0.2.0."""
    actor: str | None = None
    """The name of the key that started it, or uploaded it. Null on a server without keys, and in older records."""


class Provenance(Record):
    data_hashes: dict[str, str]
    spec: dict[str, Any]
    versions: dict[str, str]


class Report(Evaluation):
    format_version: int = 1
    model_id: str | None = None
    name: str | None = None
    created_at: datetime | None = None
    files: dict[str, str | None] = Field(default={})
    """Each table's file name, by its role. The service and the command line fill these three in."""
    search_id: str | None = None
    """The search that this model was a candidate of."""
    algorithm: str
    learner: str
    criterion: str
    tolerance: float
    """The limit on `disparity`; for `impact_ratio`, one minus `min_ratio`."""
    verdict: Verdict
    comparisons: list[Comparison] = Field(default=[])
    """Each group against its reference, on the rows that the verdict rests on. Empty in format 1."""
    book: Book | None = None
    """Where the loans' ages are known. Every bad rate and risk of the report is then at its horizon."""
    performance: Performance | None = None
    """What the delivered model is expected to do on new rows. Null in format 1."""
    bad_rate: BadRate | None = None
    """Null where nothing is known of the population."""
    swap_set: SwapSet | None = None
    """Null, as the next two are, unless the old policy's decision is known for each applicant."""
    incumbent: Metrics | None = None
    """The old policy. Its `bad_outcome_rate` is that of its loans with an outcome."""
    against_incumbent: PolicyComparison | None = None
    rules: list[RuleEffect] = Field(default=[])
    """The knock-out rules, stated and inferred. Every figure of the report is of the rules and the score together."""
    money: Money | None = None
    """With `gain` and `loss`."""
    baselines: Baselines
    sample_bias: SampleBias
    certificate: Certificate
    frontier: list[FrontierPoint] | None = None
    rho_frontier: list[RhoFrontierPoint] | None = None
    importances: list[Importance]
    """What drives the model, largest first."""
    effects: list[Effect] = Field(default=[])
    gap_sources: list[GapSources] = Field(default=[])
    risk: RiskSummary | None = None
    """What the model's `risks` rest on. Null in format 1, as the next two are."""
    cut_offs: list[CutOff] | None = None
    """What other cut-offs would do, the strictest first."""
    scorecard: PointsTable | None = None
    timeline: Timeline | None = None
    """With `time`: the applicants period by period."""
    test_timeline: Timeline | None = None
    data: DataSummary
    warnings: list[Caution]
    solver: SolverSummary
    provenance: Provenance


class Audit(Record):
    """Decisions on new rows, taken as a sample of the population that the model now meets."""

    format_version: int = 1
    criterion: str
    decision: str | None = None
    """The column of decisions, or the model's label."""
    favourable: LabelValue | None = None
    undecided_rows: int = 0
    """Rows that were left out, on request, because they have no decision yet."""
    weight: str | None = None
    """The column of sampling weights. Every rate is then weighted, and counts of rows are not."""
    weightless_rows: int = 0
    """Rows of weight 0. They are in no other figure."""
    verdict: Verdict
    metrics: Metrics
    comparisons: list[Comparison] = Field(default=[])
    with_outcomes: Metrics | None = None
    """Where only some rows have an outcome: those rows alone. They are a selection, and not the population."""
    horizon: int | None = None
    """The figures of outcomes count a loan as bad if it goes bad within this many months. Null for its whole life."""
    rules: list[RuleEffect] = Field(default=[])
    bad_rate: AuditedBadRate | None = None
    """With `approval_chance`."""
    backtest: Backtest | None = None
    """For a model with risks, and rows with loans. It leaves out those that a lot approved."""
    drift: list[ColumnShift]
    """Each column against the population that the model was made for; empty for a model from elsewhere."""
    score_psi: float | None = None
    """The same index for the model's scores. Null for a model from elsewhere, or of format 1."""
    timeline: Timeline | None = None
    warnings: list[Caution]
