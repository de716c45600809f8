"""The reviewer's table: every group of every attribute against its reference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from fairshift.criteria import PARITY
from fairshift.evaluation.metrics import each_group, error_for_attribute
from fairshift.evaluation.verdict import Finding, breaking_dependence, status_of
from fairshift.evidence.groups import Groups
from fairshift.fairness.bounds import PairwiseComparison
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.fairness.measures import FairnessMeasure
from fairshift.fairness.worst_case import nominal_of
from fairshift.numerics.arrays import Floats, Ints, divide
from fairshift.report import Comparison, Interval, Status

# An interval of a ratio that reaches this has no end worth stating.
_LARGEST_RATIO = 1e6
# Keeps a root apart from the estimate that brackets it.
_LEAST_ERROR = 1e-12


def compare_groups(finding: Finding, groups: Groups) -> list[Comparison]:
    """On the rows of a finding, and with its basis and limit."""
    return [row for place in range(len(groups.attributes)) for row in _Attribute(finding, groups, place).rows()]


@dataclass(frozen=True, kw_only=True)
class Breach:
    """A group that the verdict does not cover, and whose gap is measured beyond the limit."""

    column: str | None
    """None for a crossed group."""
    behind: str
    ahead: str
    rate: float
    other_rate: float
    """Of the criterion, for the one behind and the one ahead."""
    disparity: float
    is_real: bool
    """Chance does not explain that there is a gap."""
    is_sure: bool
    """Nor that it is beyond the limit."""


def uncovered_breaches(finding: Finding, groups: Groups) -> list[Breach]:
    """Among the monitored groups, and those below `min_group_share`; the widest first."""
    found = [
        breach
        for place, attribute in enumerate(groups.attributes)
        if attribute.monitored or (groups.small.any() and not groups.are_crossed)
        for breach in _Attribute(finding, groups, place).breaches()
    ]
    if groups.are_crossed and groups.small.any():
        everyone = replace(groups, small=np.zeros(groups.count, bool)).membership(finding.predictions.evidence)
        measure = nominal_of(finding.measure).regrouped(everyone, finding.measure.weight_error)
        pairs, (high, low) = finding.predictions.compare(measure), np.mod([measure.high, measure.low], groups.count)
        for group in np.flatnonzero(groups.small):
            own = np.flatnonzero(((low == group) & ~groups.small[high]) | ((high == group) & ~groups.small[low]))
            found += _breach(finding, pairs[own], high[own], low[own], groups, None)
    return sorted(found, key=lambda each: -each.disparity)


def _breach(
    finding: Finding, pairs: PairwiseComparison, high: Ints, low: Ints, groups: Groups, column: str | None
) -> Iterator[Breach]:
    """The worst of one group's pairs, if it is one. `high` and `low` are their groups."""
    if (disparity := pairs.disparity()) is not None and disparity > finding.limit:
        worst, least = int(pairs.excess(disparity).argmax()), pairs.lower(1 - finding.confidence)
        yield Breach(
            column=column,
            behind=groups.name(int(low[worst])),
            ahead=groups.name(int(high[worst])),
            rate=float(pairs.low.rate[worst]),
            other_rate=float(pairs.high.rate[worst]),
            disparity=disparity,
            is_real=least > 0,
            is_sure=least > finding.limit,
        )


class _Attribute:
    """One attribute's groups, on every row that has its value."""

    def __init__(self, finding: Finding, groups: Groups, place: int) -> None:
        weights = finding.predictions.evidence.weights
        self._applicants_per_row = 1.0 if weights is None else float(weights.mean())
        self._finding, self._attribute, self._alone = finding, groups.attributes[place], groups.of_attribute(place)
        self._predictions = predictions = finding.predictions
        membership = self._alone.membership(predictions.evidence)
        error = error_for_attribute(finding.measure.weight_error, groups, place)
        self._chosen = finding.measure.regrouped(membership, error)
        self._parity = FairnessMeasure(PARITY, membership, weights=finding.measure.weights, weight_error=error)
        self._approvals = predictions.compare(self._parity)
        self._rates = np.clip(self._parity.rates(predictions.decisions), 0, 1)
        levels = groups.members[finding.measure.membership.covered, place]
        self._constrained = np.isin(np.arange(self._attribute.count), levels)

    def rows(self) -> Iterator[Comparison]:
        names, parity, reference = self._attribute.levels.names, self._parity, self._reference()
        present = parity.present
        for group in (each for each in range(len(names)) if each != reference):
            pair = np.flatnonzero((parity.high == reference) & (parity.low == group))
            yield Comparison(
                column=self._attribute.name,
                group=names[group],
                reference=names[reference],
                rows=round(parity.rows[group]),
                selection_rate=self._rates[group] if present[group] else None,
                reference_rows=round(parity.rows[reference]),
                reference_selection_rate=self._rates[reference] if present[reference] else None,
                constrained=self._constrained[group],
                status=self._status(group, reference),
                estimator="linear" if parity.inferred.any() else "counted",
                **(self._figures(group, reference, self._approvals[pair]) if len(pair) else {}),
            )

    def breaches(self) -> Iterator[Breach]:
        reference, chosen = self._reference(), self._chosen
        for group in np.flatnonzero(~self._constrained).tolist():
            pairs = self._pairs(group, reference)
            high, low = np.mod([chosen.high[pairs], chosen.low[pairs]], chosen.group_count)
            yield from _breach(self._finding, self._of_pairs(pairs)[1], high, low, self._alone, self._attribute.name)

    def _reference(self) -> int:
        """Unless one is named: the most approved group, of those that are large enough for that to mean something."""
        if self._attribute.reference is not None:
            return self._attribute.reference
        rows = self._parity.rows
        present = self._parity.present
        return int(
            np.lexsort((rows, self._rates * present, rows >= MIN_ROWS, self._constrained & present, present))[-1]
        )

    def _figures(self, group: int, reference: int, pair: PairwiseComparison) -> dict[str, Any]:
        own, others = self._rates[group], self._rates[reference]
        z = ndtri((1 + self._finding.interval_confidence) / 2)
        applicants = self._applicants_per_row * self._parity.mass[group] / self._parity.weights.mean()
        figures: dict[str, Any] = {
            "risk_difference": others - own,
            "risk_difference_interval": _difference_interval(pair, z),
            "impact_ratio": own / others if others else None,
            "impact_ratio_interval": _ratio_interval(pair, z),
            "p_value": self._p_value(group, reference, pair),
            "shortfall": max(others - own, 0) * applicants,
            "standardised_score_difference": self._score_difference(group, reference),
        }
        if self._parity.inferred.any():
            totals, weights = self._parity.membership.totals, self._parity.weights
            weighted = divide(totals(weights * self._predictions.decisions), totals(weights))
            figures["weighted_risk_difference"] = weighted[reference] - weighted[group]
            figures["breaking_dependence"] = breaking_dependence(
                self._chosen, self._pairs(group, reference), self._predictions, self._finding.limit
            )
        return figures

    def _pairs(self, group: int, reference: int) -> Ints:
        """The chosen criterion's pairs between two groups: one way against a named reference, else both."""
        high, low = (side % self._chosen.group_count for side in (self._chosen.high, self._chosen.low))
        reverse = (high == group) & (low == reference) & (self._attribute.reference is None)
        return np.flatnonzero(((high == reference) & (low == group)) | reverse)

    def _status(self, group: int, reference: int) -> Status:
        finding, risk = self._finding, 1 - self._finding.confidence
        worst, nominal = self._of_pairs(self._pairs(group, reference))
        if worst.disparity() is None:
            return "inconclusive"
        present = self._chosen.present.reshape(-1, self._chosen.group_count)[:, [group, reference]]
        status = status_of(
            nominal.lower(risk),
            worst.upper(risk),
            finding.limit,
            finding.basis,
            may_claim=not finding.doubted and bool(present.all()),
            inferred=bool(self._chosen.inferred.any()),
        )
        # What holds for all pairs together holds for each, although a pair of crossed groups is not this very pair.
        implied = self._constrained[group] and finding.status in ("met", "conditional") and status == "inconclusive"
        return finding.status if implied else status

    def _of_pairs(self, pairs: Ints) -> list[PairwiseComparison]:
        """At the worst weighting, and at the estimated one."""
        one_way = np.full(len(pairs), self._attribute.reference is not None)
        return [replace(each[pairs], one_way=one_way) for each in self._under_criterion]

    @cached_property
    def _under_criterion(self) -> tuple[PairwiseComparison, PairwiseComparison]:
        return self._predictions.compare(self._chosen), self._predictions.compare(nominal_of(self._chosen))

    def _p_value(self, group: int, reference: int, pair: PairwiseComparison) -> float:
        parity, both = self._parity, [group, reference]
        if parity.inferred.any() or np.ptp(parity.weights):
            gap = self._rates[reference] - self._rates[group]
            return float(2 * ndtr(-abs(gap) / _errors(pair, 1.0, 1.0)[int(gap < 0)]))
        from scipy.stats import fisher_exact  # slow to import, and a process that only scores never needs it

        approved = parity.membership.totals(self._predictions.decisions)[both]
        return float(fisher_exact(np.rint([approved, parity.rows[both] - approved]).astype(np.int64)).pvalue)

    @cached_property
    def _score_moments(self) -> Floats | None:
        """Shape (groups, 2): the mean of the scores, and of their squares."""
        if (scores := self._predictions.scores) is None:
            return None
        weights = [
            each.weights
            for each in each_group(self._alone, self._predictions.evidence, self._parity.weights)
            if each.number is not None
        ]
        return divide(np.array([[each @ scores, each @ scores**2] for each in weights]), self._parity.mass[:, None])

    def _score_difference(self, group: int, reference: int) -> float | None:
        """Cohen's d."""
        if self._score_moments is None:
            return None
        both = [reference, group]
        (means, squares), rows = self._score_moments[both].T, self._parity.rows[both]
        if (
            rows.sum() <= len(both)
            or (pooled := rows @ (squares - means**2) / (rows.sum() - len(both))) <= np.finfo(float).eps
        ):
            return None
        return float((means[0] - means[1]) / np.sqrt(pooled))


def _errors(pair: PairwiseComparison, z: float, kappa: float) -> tuple[float, float]:
    """The standard errors, downward and upward, of κ·(the reference's rate) − the group's, by Newcombe's method."""
    (high_down, high_up), (low_down, low_up) = pair.high.errors(z), pair.low.errors(z)
    down, up = (
        float(np.sqrt((kappa * a) ** 2 + b**2 - 2 * pair.correlation * kappa * a * b)[0]) + _LEAST_ERROR
        for a, b in ((high_down, low_up), (high_up, low_down))
    )
    return down, up


def _difference_interval(pair: PairwiseComparison, z: float) -> Interval:
    gap, (down, up) = float(pair.excess(0.0)[0]), _errors(pair, z, 1.0)
    below, above = (float(pair.allowance(0.0, side)[0]) for side in (-1, 1))
    return max(gap - z * down - below, -1.0), min(gap + z * up + above, 1.0)


def _ratio_interval(pair: PairwiseComparison, z: float) -> Interval | None:
    """Fieller's: the ratios κ at which κ·(the reference's rate) − the group's may be 0. None where it has no end."""
    reference, own = float(pair.high.rate[0]), float(pair.low.rate[0])
    if not reference:
        return None
    as_ratio = replace(pair, is_ratio=True)

    def beyond(kappa: float, side: int) -> float:
        error = _errors(pair, z, kappa)[side > 0]
        return kappa * reference - own + side * (z * error + float(as_ratio.allowance(1 - kappa, side)[0]))

    estimate = own / reference
    low = 0.0 if beyond(0.0, 1) >= 0 else brentq(beyond, 0.0, estimate, args=(1,))
    if beyond(_LARGEST_RATIO, -1) <= 0:
        return None
    return float(low), float(brentq(beyond, estimate, _LARGEST_RATIO, args=(-1,)))
