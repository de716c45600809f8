"""The policy beyond its score: whom each rule stops, and what the whole earns."""

from typing import Any, Literal, Self

from fairshift.report.base import Basis, Record
from fairshift.report.lending import Estimate


class StoppedGroup(Record):
    group: dict[str, str | None]
    rows: int
    share: float
    """Of this group's applicants."""


class RuleEffect(Record):
    """A knock-out rule. An applicant who meets several is counted under each. One that stops 1 to 4 rows has no
    groups and no disparities."""

    name: str
    inferred: bool
    """The old policy's decisions show it, and the spec does not state it."""
    where: dict[str, Any]
    conditions: str
    """`where` in words."""
    rows: int
    share: float
    """Of all applicants, as far as they are known."""
    groups: list[StoppedGroup]
    disparity_without: float | None
    """The policy's disparity with this rule lifted and all else as it is, on the rows that the verdict rests on."""
    disparity_alone: float | None
    """That of approving everyone whom this rule does not stop."""


class Amount(Record):
    """Money for each applicant, approved or not, in the unit of `gain` and `loss`."""

    estimate: float
    low: float
    high: float

    @classmethod
    def of(cls, figure: Estimate) -> Self:
        return cls(estimate=figure.estimate, low=figure.bounds[0], high=figure.bounds[1])


class Money(Record):
    """Profit over the loans' whole lives, whatever the horizon, if everyone who is approved takes the loan."""

    objective: Literal["risk", "profit"]
    basis: Basis
    """As `Performance.basis`. With `assumed`, `low` and `high` span the same odds as the bad rate's range."""
    profit: Amount
    incumbent_profit: Amount | None
    over_incumbent: Amount | None
    """The first less the second, with paired errors. Both are null unless the old decisions are known."""
    cost_of_fairness: Amount
    """What the same policy would earn beyond this one if it were fitted without the limit."""
    assumption: str
    summary: str
