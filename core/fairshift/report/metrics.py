"""One model measured on one set of rows."""

from pydantic import Field

from fairshift.report.base import Interval, Record


class Rates(Record):
    """How a set of rows was decided. A rate is null if it needs labels, or would be over fewer than 5 rows."""

    rows: int
    selection_rate: float | None
    """The share of favourable decisions."""
    selection_rate_interval: Interval | None = None
    accuracy: float | None = None
    accuracy_interval: Interval | None = None
    auc: float | None = None
    gini: float | None = None
    """Twice the AUC, less 1."""
    ks: float | None = None
    """Kolmogorov and Smirnov's statistic: the largest distance between the good and the bad rows' scores."""
    precision: float | None = None
    bad_outcome_rate: float | None = None
    """The share of unfavourable outcomes among the approved of these rows. The model's is `Report.bad_rate`."""
    bad_outcome_rate_interval: Interval | None = None
    true_positive_rate: float | None = None
    false_positive_rate: float | None = None
    false_negative_rate: float | None = None


class GroupMetrics(Rates):
    group: dict[str, str | None]
    """The group's value in each protected column. Rows whose group is unknown have null, and enter no gap."""
    impact_ratio: float | None = None
    """This group's selection rate over its reference's, which may be above 1; without one, over the highest group's."""
    impact_ratio_interval: Interval | None = None


class Gaps(Record):
    """The largest differences among the pairs of groups that are compared. Each interval is two-sided and holds over
    all those pairs. A group of fewer than 5 rows is in no pair."""

    risk_difference: float | None
    risk_difference_interval: Interval | None
    disparity: float | None
    """The gap under the chosen criterion; for `impact_ratio`, one minus the ratio, so it may be below 0."""
    disparity_interval: Interval | None
    impact_ratio: float | None
    impact_ratio_interval: Interval | None
    groups: list[GroupMetrics]


class ColumnGaps(Gaps):
    """The gaps between all the values of one column, both ways, whatever its reference and however small they are."""

    name: str
    monitored: bool = False


class CalibrationBin(Record):
    rows: int
    mean_score: float
    favourable_share: float
    mean_risk: float | None = None


class Metrics(Gaps, Rates):
    """One model on one set of rows."""

    crossed: Gaps | None = None
    """Where several protected columns are taken separately: their combinations, which no verdict covers. One of under
    30 rows is in no gap, and one of under 5 is counted with the rows whose group is unknown."""
    by_column: list[ColumnGaps] = Field(default=[])
    """Each protected and monitored column alone, on every row that has its value. Empty if that is `groups`."""
    calibration: list[CalibrationBin] | None = None
    """Outcomes by tenth of the score, a thin one joined to the next. They should match the risk, not the score."""
    calibration_error: float | None = None
    """The mean distance between the risk and the bad share, over deciles of the risk. Null without risks."""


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
