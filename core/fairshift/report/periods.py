"""A model's figures period by period."""

from typing import Literal

from fairshift.report.base import Interval, Record

PeriodUnit = Literal["day", "week", "month", "quarter", "year"]
TimelineRows = Literal["applicants", "training", "test", "audited"]


class Period(Record):
    """The rows of one calendar period. A figure that they cannot give, or that fewer than 5 give, is null."""

    name: str
    """Such as `2024`, `2024-Q1`, `2024-03`, `2024-W09` or `2024-03-01`."""
    start: str
    end: str
    """Its first and last day, as YYYY-MM-DD."""
    rows: int
    selection_rate: float | None = None
    selection_rate_interval: Interval | None = None
    disparity: float | None = None
    """The gap under the chosen criterion. Each period's interval holds for that period alone."""
    disparity_interval: Interval | None = None
    score_psi: float | None = None
    """The stability index of the scores: against the population that the model was made for or, where the timeline is
    `fitted`, against all its periods together."""
    chance_psi: float | None = None
    """The index that so many rows show on average when nothing has changed."""
    drifted: bool | None = None
    """The scores have moved by more than chance explains, and by much."""
    rows_with_outcome: int
    gini: float | None = None
    bad_rate: float | None = None
    """The share of unfavourable outcomes among the rows that have an outcome and a favourable decision."""
    bad_rate_interval: Interval | None = None


class Timeline(Record):
    """One set of rows, cut into calendar periods by the `time` column."""

    column: str
    unit: PeriodUnit
    rows: TimelineRows
    """Whose approval rates, gaps and scores these are. `training` rows have outcomes, and are not all who applied."""
    fitted: bool
    """The model was fitted to these rows, so their figures flatter it and are no validation."""
    outcomes_are_selection: bool
    """`gini` and `bad_rate` are those of the loans that were made and have ended, and not of all applicants."""
    holdout_from: str | None = None
    """The first date of the report's `holdout`, as YYYY-MM-DD."""
    undated_rows: int = 0
    """Rows with no date, which are in no period."""
    note: str = ""
    """How to read the figures, in words. Show it wherever they are shown."""
    periods: list[Period]
    """In order. A period with no rows is left out."""
