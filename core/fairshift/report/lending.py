"""What the model is expected to do on new applicants, and how that compares with the old policy."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from fairshift.report.base import Basis, Interval, Record
from fairshift.report.fairness import Status
from fairshift.report.metrics import Metrics
from fairshift.report.review import Comparison


class Estimate(Record):
    """One figure for new rows."""

    estimate: float
    interval: Interval
    """The error of sampling and of extrapolation, at the job's confidence, if `Performance.assumption` holds."""
    range: Interval | None = None
    """From the declined doing as well as approved look-alikes to all of them going bad, with sampling error. Null
    where no outcome had to be assumed. Where it is given, it is the figure to quote."""

    @property
    def bounds(self) -> Interval:
        return self.range or self.interval


class Figures(Record):
    accuracy: Estimate
    auc: Estimate | None
    bad_rate: Estimate | None
    """The share of unfavourable outcomes among those whom the model approves; null if it approves nobody."""


class Performance(Figures):
    """The delivered model itself, and the two baselines, on new rows of the population."""

    basis: Basis
    """As `BadRate.basis`, or `training_only` for figures of rows like the training rows, and not of the population."""
    assumption: str
    unconstrained: Figures
    fair_on_train: Figures
    minus_unconstrained: Figures
    """The delivered model's figures less that baseline's: the cost of fairness. The intervals are paired."""
    minus_fair_on_train: Figures


class BadRateAtOdds(Record):
    odds: float
    bad_rate: float


class BadRate(Record):
    """The share of bad outcomes among the applicants whom the delivered model approves, on the population."""

    estimate: float
    low: float
    high: float
    """With the basis `assumed`, from odds of 1 to `most_odds`, widened by sampling error and by that of projecting
    open loans. Otherwise a confidence interval, which is widened in that way for the `bounded_share` alone."""
    observed: float | None
    """Among the model's approvals that have an outcome. They are a selection: this is not the model's bad rate."""
    basis: Basis
    """`assumed`, `random_approvals` or `test`."""
    bounded_share: float | None = None
    """With `random_approvals`: the share of the model's approvals who had no chance of a loan, or too little."""
    declined_odds: float | None
    """How many times the odds of a bad outcome of approved look-alikes the declined have: assumed, or estimated from
    random approvals. Null with the basis `test`, whose estimate does not use it."""
    most_odds: float | None = None
    """Where the old score reproduces the old decisions, the odds at which the range ends. Otherwise null, and it ends
    with every swap-in going bad."""
    horizon: int | None = None
    """In months; null for a loan's whole life."""
    by_odds: list[BadRateAtOdds]
    break_even_odds: float | None
    """The odds at which the bad rate equals the old policy's; null if there are none."""
    lottery_rows_needed: int | None
    """How many swap-ins would have to be approved by lot to know their part of the bad rate to ±1 point. Null if there
    are not that many, or the range is an interval already."""
    summary: str


class AuditedBadRate(Record):
    """The share of bad outcomes among all the audited applicants whom the policy approves, with a loan or without."""

    estimate: float
    low: float
    high: float
    """As in `BadRate`."""
    basis: Basis
    """`random_approvals`; `assumed` if the lot made too few loans that the policy approves; or `observed` if the policy
    approves nobody who was declined."""
    bounded_share: float
    """The share of its approvals who had no chance of a loan, or too little."""
    rows: int
    """The applicants that it rests on. In a running book, those who applied at least `horizon` months ago."""
    lottery_loans: int
    """The lot's loans among its approvals."""
    horizon: int | None
    summary: str


class SwapGroup(Record):
    group: dict[str, str | None]
    rows: int
    share: float
    """Of this group's applicants."""
    bad_rate: float | None


class SwapCell(Record):
    rows: int
    share: float | None = None
    """Of all applicants, with their sampling weights. Null in older reports."""
    bad_rate: float | None
    counted_bad_rate: float | None = None
    """Of an old policy's loans that have an outcome. It is `bad_rate`, unless the swap-ins are too few to take the
    estimate's correction."""
    inferred: bool
    """The old policy declined them, so their rates are not counted, and rest on what `Report.bad_rate` does."""
    groups: list[SwapGroup]
    profit: float | None = None
    """With `gain` and `loss`: what lending to these would add for each of all applicants. Null under 5 rows."""


class SwapSet(Record):
    """The applicants, by the old policy's decision and the new model's.

    `kept` and `swapped_in` are the parts of the model's estimates: their bad rates, weighted by `share`, average to
    `Report.bad_rate.estimate`, and their profits add up to `Money.profit.estimate`.
    """

    kept: SwapCell
    """Approved by both."""
    swapped_in: SwapCell
    """Declined by the old policy, and approved by the new model."""
    swapped_out: SwapCell
    declined: SwapCell


class GroupChange(Record):
    """One group's approvals under the old policy, and under the model at its own cut-off. Null under 5 rows."""

    column: str
    group: str
    reference: str
    constrained: bool
    status: Status | None
    """These four are as in `Comparison`. The status is the new model's; a reference has none."""
    rows: int
    old_selection_rate: float | None
    new_selection_rate: float | None
    old_impact_ratio: float | None
    new_impact_ratio: float | None
    """Both are against the same reference."""

    @classmethod
    def of_all(cls, comparisons: Sequence[Comparison], old: Metrics | None, new: Metrics | None) -> list[Self]:
        """Column by column, protected or monitored: the reference, then the other groups."""
        if old is None or new is None:
            return []
        before, after = (
            {tuple(each.group.items()): each for gaps in (policy, *policy.by_column) for each in gaps.groups}
            for policy in (old, new)
        )
        changes = {}
        for pair in comparisons:
            for name in (pair.reference, pair.group):
                own, reference = ((pair.column, name),), ((pair.column, pair.reference),)
                if own not in after or own in changes:
                    continue
                figures = {}
                for policy, groups in ("old", before), ("new", after):
                    rate, against = groups[own].selection_rate, groups[reference].selection_rate
                    figures[f"{policy}_selection_rate"] = rate
                    figures[f"{policy}_impact_ratio"] = rate / against if rate is not None and against else None
                is_reference = own == reference
                is_held = any(each.constrained for each in comparisons if each.column == pair.column)
                changes[own] = cls(
                    column=pair.column,
                    group=name,
                    reference=pair.reference,
                    constrained=is_held if is_reference else pair.constrained,
                    status=None if is_reference else pair.status,
                    rows=after[own].rows,
                    **figures,
                )
        return list(changes.values())


class PolicyComparison(Record):
    """The new model beside the old policy, at the old policy's approval rate."""

    approval_rate: float
    cut_off_moved: bool
    """The delivered model approves another share, so its cut-off was moved for this comparison. The verdict does not
    hold there."""
    old_risk_difference: float | None
    new_risk_difference: float | None
    old_impact_ratio: float | None = None
    new_impact_ratio: float | None = None
    old_bad_rate: float
    new_bad_rate: float
    new_bad_rate_range: Interval
    """At best and at worst, as `BadRate.low` and `high`."""
    explained: float | None
    """The share of the deviance of the old decisions that the model's inputs explain, on held-out rows. The rest is
    what the old policy knew and the new model cannot, or chance."""
    groups: list[GroupChange] = Field(default=[])
    """Every group, also those that the verdict does not cover. These alone are at the model's own cut-off."""
    summary: str
