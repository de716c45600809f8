"""The shapes of a report, an audit and a model's description. Stored copies are read back through these classes,
so a field that is added later needs a default."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]
LabelValue = bool | int | float | str
Status = Literal["met", "conditional", "not_met", "inconclusive"]
Basis = Literal["population", "test", "reweighted", "shares", "worst_case", "training_only"]


class Record(BaseModel):
    """Plain data whose fields read as attributes or, as in its JSON, by key."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    def __getitem__(self, name: str) -> Any:
        if name not in type(self).model_fields:
            raise KeyError(name)
        return getattr(self, name)


class Caution(Record):
    """Something that the reader should know before relying on a result."""

    code: str
    message: str
    remedy: str | None = None
    """What to do about it."""
    column: str | None = None


class Rates(Record):
    """How a set of rows was decided. Rates that need labels, or that are undefined, are null."""

    rows: int
    selection_rate: float | None
    """The share of favourable decisions."""
    selection_rate_interval: Interval | None = None
    accuracy: float | None = None
    accuracy_interval: Interval | None = None
    auc: float | None = None
    precision: float | None = None
    bad_outcome_rate: float | None = None
    """The share of unfavourable outcomes among the approved."""
    true_positive_rate: float | None = None
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None


class GroupMetrics(Rates):
    group: dict[str, str | None]
    """The group's value in each protected column. Rows whose group is unknown have null, and enter no gap."""
    impact_ratio: float | None = None
    """This group's selection rate over the highest group's."""
    impact_ratio_interval: Interval | None = None


class Gaps(Record):
    """The largest differences between groups. Each interval is two-sided and holds over all pairs of groups."""

    risk_difference: float | None
    risk_difference_interval: Interval | None
    disparity: float | None
    """The gap under the chosen criterion; for `impact_ratio`, one minus the ratio."""
    disparity_interval: Interval | None
    impact_ratio: float | None
    impact_ratio_interval: Interval | None
    groups: list[GroupMetrics]


class ColumnGaps(Gaps):
    """The gaps between the values of one protected column."""

    name: str


class CalibrationBin(Record):
    rows: int
    mean_score: float
    favourable_share: float


class Metrics(Gaps, Rates):
    """One model on one set of rows."""

    by_column: list[ColumnGaps] = []
    """With several protected columns, each alone; `groups` then holds their intersections."""
    calibration: list[CalibrationBin] | None = None
    """Outcomes by tenth of the score. Scores are bent by fairness, so they need not match."""
    calibration_error: float | None = None


class Evaluation(Record):
    """One model on every set of rows at hand."""

    train: Metrics | None = None
    weighted_train: Metrics | None = None
    """The training rows, weighted to resemble the population."""
    population: Metrics | None = None
    test: Metrics | None = None
    holdout: Metrics | None = None
    """Without a test set: training rows that a separate fit left out, weighted where weights are known."""


class Baselines(Record):
    unconstrained: Evaluation
    """The same learner with no fairness constraint and no weights."""
    fair_on_train: Evaluation
    """The same learner made fair on its training rows, as if they were the population."""


class Verdict(Record):
    """Whether the criterion holds on the population."""

    status: Status
    basis: Basis
    metric: Literal["risk_difference", "equal_opportunity_difference", "equalized_odds_difference", "impact_ratio"]
    estimate: float | None
    bound: float | None
    """One-sided, with sampling error: an upper bound on a difference, a lower bound on the impact ratio."""
    limit: float
    confidence: float
    summary: str
    rows_needed: int | None = None
    """Where a small group keeps the verdict open: about how many rows of it would settle the question."""


class ColumnShift(Record):
    name: str
    psi: float
    """The population stability index: under 0.1 is slight, over 0.25 is large."""
    weighted_psi: float | None = None
    """The same after the selection weights."""


class SampleBias(Record):
    effective_sample_size: float
    unsupported_share: float | None
    """The share of the population that resembles no training row; null when nothing is known of the population."""
    columns: list[ColumnShift]


class ColumnCertificate(Record):
    name: str
    worst_case_risk_difference: float


class CertificatePoint(Record):
    rho: float
    worst_case_risk_difference: float


class Certificate(Record):
    """The worst risk difference on the training rows when each cell's weight may be off by a factor of 1 ± rho."""

    rho: float
    cells: int
    cell_kind: Literal["selection_score", "identical_rows", "shares", "clusters", "strata"]
    worst_case_risk_difference: float
    sampling_error: float
    """What to add for the verdict's confidence that the figure also holds beyond these rows."""
    largest_certified_rho: float | None
    """The largest rho at which the worst case is within the tolerance; null if it is beyond it even at 0."""
    curve: list[CertificatePoint]
    by_column: list[ColumnCertificate]
    """The worst case if selection depended on one column alone, worst first."""


class FrontierPoint(Record):
    """One refit. Accuracy is on the training rows, weighted where weights are known."""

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


class Importance(Record):
    name: str
    importance: float
    """The mean size of the column's contribution to the margin."""


class DataSummary(Record):
    label: str
    positive_label: LabelValue
    protected: list[str]
    features: list[str]
    left_out: list[str]
    """Columns that were not usable as inputs; a warning gives each one's reason."""
    unlabelled_rows: int
    """Rows of the training file without a label: the unselected, or those dropped."""
    missing: dict[str, int]
    """Training rows with no value, for each input that has any."""


class SolverSummary(Record):
    converged: bool
    feasible: bool
    """The constraint holds for the hard decisions. For `paper:*`, the constraint is the bound on the covariance."""
    iterations: int
    seconds: float


class Provenance(Record):
    data_hashes: dict[str, str]
    spec: dict[str, Any]
    versions: dict[str, str]


class Report(Evaluation):
    format_version: int = 1
    model_id: str | None = None
    algorithm: str
    learner: str
    criterion: str
    tolerance: float
    """The limit on `disparity`; for `impact_ratio`, one minus `min_ratio`."""
    verdict: Verdict
    baselines: Baselines
    sample_bias: SampleBias
    certificate: Certificate
    frontier: list[FrontierPoint] | None = None
    rho_frontier: list[RhoFrontierPoint] | None = None
    importances: list[Importance]
    """What drives the model, largest first."""
    data: DataSummary
    warnings: list[Caution]
    solver: SolverSummary
    provenance: Provenance


class Audit(Record):
    """Decisions on new rows, taken as a sample of the population that the model now meets."""

    format_version: int = 1
    criterion: str
    verdict: Verdict
    metrics: Metrics
    drift: list[ColumnShift]
    """Each column against the population that the model was made for; empty for a model from elsewhere."""
    warnings: list[Caution]


class InputColumn(Record):
    name: str
    type: Literal["number", "category", "date"]
    categories: list[str] | None = None
    """The values seen in training."""


class Coefficient(Record):
    feature: str
    """The column's name, with `=value` for a category and ` is missing` for a missing indicator."""
    column: str
    coefficient: float
    """In the column's own unit; a date's is the day."""


class CellWeight(Record):
    cell: int
    description: str
    rows: int
    weight: float
    low: float
    high: float


class Weights(Record):
    intercept: float | None
    coefficients: list[Coefficient] | None
    """Null for a learner that is not linear; `importances` stands in."""
    importances: list[Importance]
    cells: list[CellWeight]


class Reason(Record):
    column: str
    contribution: float
    """How far this column moved the margin from the average applicant's. Negative pulls the score down."""


class Explanation(Record):
    """`baseline` plus all contributions is `margin`, the log-odds of the score."""

    baseline: float
    margin: float
    contributions: list[Reason]
    """Every input column, the one that pulled the score down most first."""
