"""A running book: its vintages, and a model's risks against what has happened so far."""

from typing import Literal

from pydantic import Field

from fairshift.report.base import Record

BacktestStatus = Literal["as_expected", "worse", "better", "too_early"]


class Vintage(Record):
    """The loans that were made in one period. Under 5 loans it has no figures."""

    period: str
    loans: int
    open: int | None = None
    bad_so_far: float | None = None
    """The share that is known to have gone bad within the horizon. Without `ended`, at any age."""
    bad_rate: float | None = None
    """At the horizon, with the open loans projected."""
    low: float | None = None
    high: float | None = None
    """A confidence interval for this vintage alone, with the projection's error."""
    curve: list[float] = Field(default=[])
    """The share that has gone bad by the end of each month. Empty without `ended`."""
    months_seen: int
    """Every one of its loans is this old. From there on the curve is projected."""


class Book(Record):
    """The loans as they stood on the day of the extract."""

    as_of: str
    horizon: int | None
    """A loan is bad if it goes bad within this many months. Null for its whole life."""
    loans: int
    open: int
    projected: int
    """The loans whose outcome at the horizon is a chance, and not a fact."""
    vintages: list[Vintage]
    summary: str = ""


class BacktestRow(Record):
    """Some loans. Under 5 of them it has no figures."""

    loans: int
    expected_bad: float | None
    """How many of them the risks expected to have gone bad, each by its present age."""
    observed_bad: float | None
    """Where the rows have sampling weights, both are sums of those, scaled to average 1."""
    status: BacktestStatus


class RiskBand(BacktestRow):
    risk: float
    """The mean of the risks that the model gave these loans."""


class BacktestGroup(BacktestRow):
    group: dict[str, str | None]


class Backtest(BacktestRow):
    """Bad loans so far against those that the model's risks expected."""

    as_of: str | None
    horizon: int | None
    expectation: Literal["risks", "approved_look_alikes", "whole_life"]
    """What `expected_bad` is: the risks as they stand; for loans that the old policy chose, the bad rate of its earlier
    loans with the same score; or the risks in full, where nothing says how far each loan has come."""
    bands: list[RiskBand]
    """By fifth of the risk."""
    groups: list[BacktestGroup]
    summary: str = ""
