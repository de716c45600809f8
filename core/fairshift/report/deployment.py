"""What a lender takes into production: the points table, what the risks rest on, and the choice of a cut-off."""

from typing import Literal

from pydantic import Field

from fairshift.report.base import Basis, Interval, Record

BinKind = Literal["range", "categories", "special", "missing", "other"]


class PointsBin(Record):
    """One line of a scorecard. Every cell falls in exactly one bin of its column."""

    bin: str
    """Its name for people, such as `25 to <40`."""
    kind: BinKind
    """`special` is a code or a word in a number column. `other` is any category that no bin lists."""
    low: float | str | None = None
    high: float | str | None = None
    """A range is from `low`, included, up to `high`, not included. Null is an open end; dates are as 2024-01-31."""
    values: list[float | str] = Field(default=[])
    """The categories, or the special value."""
    points: int
    share: float
    """Of the applicants that the model was fitted for."""
    bad_rate: float | None
    """Among those, with inferred outcomes where the model used them. Null for a bin of fewer than 5 rows, which
    gets the average applicant's points."""


class PointsColumn(Record):
    name: str
    type: Literal["number", "category", "date"]
    bins: list[PointsBin]


class PointsBand(Record):
    """The applicants whose points are from `low` to `high`, both included."""

    low: int
    high: int
    share: float
    risk: float | None
    """Their mean calibrated risk. Null, as the next is, for fewer than 5 rows."""
    nominal_risk: float | None
    """What the scale's base, odds and pdo would make it."""


class PointsTable(Record):
    """A scorecard. An applicant's points are `base` and those of one bin in each column."""

    base: int
    cut_off: int
    """The decision is favourable with this many points or more, unless a rule stops it. Under a policy for profit this
    is the median applicant's, and each has their own."""
    columns: list[PointsColumn]
    bands: list[PointsBand] = Field(default=[])
    """From the fewest points to the most. Only in a report."""


class RiskSummary(Record):
    """What the model's risks rest on."""

    basis: Basis
    """`assumed`, `random_approvals`, `reweighted` or `training_only`."""
    declined_odds: float | None
    """Assumed, or estimated from random approvals. Weights assume 1. Null with the basis `training_only`."""
    horizon: int | None = None
    """A risk is the chance of going bad within this many months. Null for a loan's whole life."""
    mean: float
    """Over all applicants, as far as they are known."""
    assumption: str


class CutOff(Record):
    """What the model would do if its cut-off were moved here. The verdict is about the delivered one alone."""

    score: float
    """Applicants with a score above this are approved."""
    points: int | None
    """For a scorecard: or with this many points or more."""
    risk: float
    """Of an applicant on the cut-off; under a policy for profit, of one with the median gain and loss."""
    approval_rate: float
    bad_rate: float | None
    bad_rate_range: Interval | None
    """At best and at worst, as `BadRate.low` and `high`."""
    basis: Basis = "assumed"
    """Of the bad rate, as `Performance.basis`. With `training_only` it is that of rows like the training rows."""
    profit: float | None = None
    profit_range: Interval | None = None
    """With `gain` and `loss`: for each applicant, as `Money.profit`."""
    gap: float | None
    """The disparity of the job's criterion, on the rows that the verdict rests on."""
    delivered: bool
