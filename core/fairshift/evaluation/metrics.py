"""A block of the report: one set of decisions, measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairshift.criteria import PARITY, Criterion
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import ANY, MAX_GROUPS, Groups
from fairshift.fairness.bounds import PairwiseComparison, wilson
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.fairness.measures import FairnessMeasure, WeightError
from fairshift.features.levels import MISSING
from fairshift.numerics.arrays import Bools, Floats, Ints, cross, divide, effective_size, first_rows, sums
from fairshift.numerics.disclosure import LEAST_ROWS, well_apart
from fairshift.policy.policy import Decisions
from fairshift.policy.risk import RiskMap
from fairshift.report import CalibrationBin, ColumnGaps, Gaps, GroupMetrics, Interval, Metrics

_CALIBRATION_BINS = 10


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Decisions on some applicants, and how those rows are weighted."""

    evidence: Evidence
    decisions: Bools
    margins: Floats | None = None
    """Of the risk model alone."""
    scores: Floats | None = None
    risks: Floats | None = None
    weights: Floats | None = None
    weight_error: WeightError | None = None
    leave_one_out: Callable[[], Floats] | None = None
    """How each row's chance of approval would change had the model not been tuned on it."""

    @classmethod
    def on(cls, evidence: Evidence, decided: Decisions | Bools) -> "Predictions":
        """A policy's decisions, or bare ones, under the rows' own sampling weights."""
        weights = evidence.uneven_weights
        if not isinstance(decided, Decisions):
            return cls(evidence=evidence, decisions=decided, weights=weights)
        return cls(
            evidence=evidence,
            decisions=decided.approved,
            margins=decided.risk_margins,
            scores=decided.scores,
            risks=decided.risks,
            weights=weights,
        )

    def take(self, rows: Ints) -> "Predictions":
        arrays = {name: getattr(self, name) for name in ("decisions", "margins", "scores", "risks", "weights")}
        error, changes = self.weight_error, self.leave_one_out
        return Predictions(
            evidence=self.evidence.take(rows),
            **{name: array[rows] for name, array in arrays.items() if array is not None},
            weight_error=error and replace(error, cells=error.cells[rows]),
            leave_one_out=None if changes is None else lambda: np.asarray(self.changes)[rows],
        )

    def with_risks(self, risk_map: RiskMap) -> "Predictions":
        return replace(self, risks=risk_map.risks(np.asarray(self.margins), self.evidence.rows))

    def regrouped(self, groups: Ints, error: WeightError | None) -> "Predictions":
        """In other groups, without working out the leave-one-out changes again."""
        changes = self.leave_one_out and (lambda: np.asarray(self.changes))
        return replace(self, evidence=replace(self.evidence, groups=groups), weight_error=error, leave_one_out=changes)

    @cached_property
    def changes(self) -> Floats | None:
        return self.leave_one_out() if self.leave_one_out else None

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.decisions)) if self.weights is None else self.weights

    @property
    def selection_rate(self) -> float:
        return float(np.average(self.decisions, weights=self.weights))

    def measure(self, criterion: Criterion, groups: Groups) -> FairnessMeasure | None:
        """None if the rows lack the groups, or outcomes that the criterion needs."""
        rows = self.evidence
        if not rows.has_groups or (criterion.outcomes and rows.outcomes is None):
            return None
        return FairnessMeasure(
            criterion,
            groups.membership(rows),
            labels=rows.outcomes,
            weights=self.weights,
            weight_error=self.weight_error,
        )

    def compare(self, measure: FairnessMeasure) -> PairwiseComparison:
        return measure.compare(self.decisions, self.changes)


@dataclass(frozen=True, kw_only=True)
class GroupRows:
    """One group's part of some rows."""

    number: int | None
    """None for the rows whose group is unknown."""
    values: dict[str, str | None]
    chances: Floats
    weights: Floats
    """What to weigh each row by in a mean over the group. For an inferred group some are negative."""


def each_group(groups: Groups, rows: Evidence, weights: Floats) -> Iterator[GroupRows]:
    """Attribute by attribute: its groups, then the rows that lack it, if there are any."""
    for division in groups.membership(rows).divisions:
        codes, chances, loadings = division.layers(weights)
        for group in range(division.first, division.first + division.count):
            own = codes == group
            yield GroupRows(
                number=group,
                values=groups.describe(group),
                chances=(chances * own).sum(0),
                weights=(loadings * own).sum(0) * weights,
            )
        if (unknown := division.codes == division.count).any():
            values: dict[str, str | None] = dict.fromkeys(groups.describe(division.first))
            yield GroupRows(number=None, values=values, chances=unknown.astype(float), weights=unknown * weights)


def weighted_share(hits: Floats | Bools, weights: Floats | Bools) -> float | None:
    """None where too few rows have any weight for it to be shown."""
    total = float(np.sum(weights))
    if total <= 0 or np.count_nonzero(weights) < LEAST_ROWS:
        return None
    return float(np.clip(float(np.sum(hits * weights)) / total, 0, 1))


def share_with_interval(
    hits: Floats | Bools, weights: Floats, confidence: float
) -> tuple[float | None, Interval | None]:
    """Wilson's interval, at Kish's effective size."""
    if (share := weighted_share(hits, weights)) is None:
        return None, None
    low, high = wilson(np.array(share), np.array(effective_size(weights)), ndtri((1 + confidence) / 2))
    return share, (float(low), float(high))


def error_for_attribute(error: WeightError | None, groups: Groups, place: int) -> WeightError | None:
    """For one attribute's groups: each is taken to be as unsupported as the worst group that it may overlap."""
    if error is None:
        return None
    levels = groups.members[:, place]
    overlaps = (levels == np.arange(groups.attributes[place].count)[:, None]) | (levels == ANY).all()
    return replace(error, unsupported=(error.unsupported * overlaps).max(1))


def measure_block(predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> Metrics:
    by_column, rows = [], predictions.evidence
    all_pairs = groups.compared.sum() == groups.count * (groups.count - 1)
    if rows.has_groups and (len(groups.attributes) > 1 or not all_pairs):
        for place, attribute in enumerate(groups.attributes):
            alone = predictions.regrouped(rows.groups, error_for_attribute(predictions.weight_error, groups, place))
            gaps = _gaps(alone, groups.of_attribute(place), criterion, confidence)
            by_column.append(ColumnGaps(name=attribute.name, monitored=attribute.monitored, **gaps))
    return Metrics(
        crossed=_crossed(predictions, groups, criterion, confidence),
        **_rates(predictions, len(rows), predictions.row_weights, confidence),
        **_gaps(predictions, groups, criterion, confidence),
        **_calibration(predictions),
        by_column=by_column,
    )


def _crossed(predictions: Predictions, separate: Groups, criterion: Criterion, confidence: float) -> Gaps | None:
    """The crossed groups, such as older women, where the verdict takes several recorded attributes separately. A group
    too small to steer is in no gap."""
    places = [place for place, each in enumerate(separate.attributes) if not each.monitored and not each.is_inferred]
    if not separate.are_separate or len(places) < 2:
        return None
    attributes, error = predictions.evidence.attributes, predictions.weight_error
    cells = cross([attributes[:, place] - MISSING for place in places])
    levels, rows = attributes[first_rows(cells)][:, places], np.bincount(cells)
    shown = (levels >= 0).all(1) & (rows >= LEAST_ROWS)
    shown[np.argsort(-rows * shown, kind="stable")[MAX_GROUPS:]] = False
    if shown.sum() < 2:
        return None
    members = np.full((shown.sum(), len(separate.attributes)), ANY)
    members[:, places] = levels[shown]
    if error is not None:  # each is taken to be as unsupported as the worst group that it is a part of
        within = (levels[shown][:, None] == separate.members[:, places]).any(2)
        error = replace(error, unsupported=(error.unsupported * within).max(1))
    unreferenced = [replace(each, reference=None) for each in separate.attributes]
    groups = Groups(attributes=unreferenced, members=members, small=rows[shown] < MIN_ROWS)
    regrouped = predictions.regrouped(np.where(shown, shown.cumsum() - 1, shown.sum())[cells], error)
    # A ranking in each of up to a hundred groups would take longer than the rest of the block.
    return Gaps(**_gaps(replace(regrouped, scores=None), groups, criterion, confidence))


def ratio_of(comparison: PairwiseComparison | None, confidence: float) -> tuple[float | None, Interval | None]:
    ratio = None if comparison is None else replace(comparison, is_ratio=True).as_reported()
    if ratio is None or (gap := ratio.disparity()) is None or not (span := ratio.interval(confidence)):
        return None, None
    return 1 - gap, (1 - span[1], 1 - span[0])


def _gaps(predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> dict[str, Any]:
    parity = predictions.measure(PARITY, groups)
    chosen = parity if criterion is PARITY else predictions.measure(criterion, groups)
    difference = predictions.compare(parity) if parity else None
    gaps: dict[str, Any] = {"groups": _groups(predictions, groups, parity, confidence) if parity else []}
    disparity = difference if chosen is parity else predictions.compare(chosen).as_reported() if chosen else None
    compared = {"risk_difference": difference, "disparity": disparity}
    for name, comparison in compared.items():
        gaps[name] = None if comparison is None else comparison.disparity()
        gaps[f"{name}_interval"] = None if comparison is None else comparison.interval(confidence)
    gaps["impact_ratio"], gaps["impact_ratio_interval"] = ratio_of(difference, confidence)
    return gaps


def _groups(predictions: Predictions, groups: Groups, parity: FairnessMeasure, confidence: float) -> list[GroupMetrics]:
    estimates = parity.estimates(predictions.decisions, predictions.changes)
    lows, highs = estimates.intervals(confidence)
    pairs, listed = predictions.compare(parity), []
    for each in each_group(groups, predictions.evidence, predictions.row_weights):
        fields = _rates(predictions, round(each.chances.sum()), each.weights, confidence)
        if (group := each.number) is not None and fields["selection_rate"] is not None:
            fields["selection_rate_interval"] = lows[group], highs[group]
            against_others = pairs[np.flatnonzero(parity.low == group)]
            fields["impact_ratio"], fields["impact_ratio_interval"] = ratio_of(against_others, confidence)
            if fields["impact_ratio"] is None and estimates.rate[group] > 0 and group in parity.high:
                fields["impact_ratio"] = 1.0  # it is the reference, or no other group has a favourable decision
        listed.append(GroupMetrics(group=each.values, **fields))
    return listed


def _rates(predictions: Predictions, rows: int, weights: Floats, confidence: float) -> dict[str, Any]:
    if rows < LEAST_ROWS:
        return {"rows": rows, "selection_rate": None}
    members = weights != 0
    decisions, weights = predictions.decisions[members], weights[members]

    rate, interval = share_with_interval(decisions, weights, confidence)
    fields = {"rows": rows, "selection_rate": rate, "selection_rate_interval": interval}
    if predictions.evidence.outcomes is None:
        return fields
    good = predictions.evidence.outcomes[members]
    accuracy, accuracy_interval = share_with_interval(np.where(decisions, good, 1 - good), weights, confidence)
    bad_rate, bad_rate_interval = share_with_interval(1 - good, weights * decisions, confidence)
    return fields | {
        "accuracy": accuracy,
        "accuracy_interval": accuracy_interval,
        **({} if predictions.scores is None else ranking(predictions.scores[members], good, weights)),
        "precision": weighted_share(good, weights * decisions),
        "bad_outcome_rate": bad_rate,
        "bad_outcome_rate_interval": bad_rate_interval,
        "true_positive_rate": weighted_share(decisions, weights * good),
        "false_positive_rate": weighted_share(decisions, weights * (1 - good)),
        "false_negative_rate": weighted_share(~decisions, weights * good),
    }


def ranking(scores: Floats, labels: Floats, weights: Floats) -> dict[str, float]:
    """How well the scores rank the outcomes; nothing for one outcome only, too few rows, or an inferred group."""
    if len(labels) < LEAST_ROWS or labels.min() == 1 or labels.max() == 0 or (weights < 0).any():
        return {}
    order = np.argsort(-scores)
    last_of_ties = np.append(np.diff(scores[order]) != 0, True)
    # The ROC curve: the shares of the good and of the bad rows at or above each score.
    good, bad = (np.append(0, (weights * each)[order].cumsum()[last_of_ties]) for each in (labels, 1 - labels))
    good, bad = good / good[-1], bad / bad[-1]
    area = float(np.trapezoid(good, bad))
    return {"auc": area, "gini": 2 * area - 1, "ks": float(np.abs(good - bad).max())}


def _calibration(predictions: Predictions) -> dict[str, Any]:
    scores, risks, weights = predictions.scores, predictions.risks, predictions.row_weights
    if scores is None or (labels := predictions.evidence.outcomes) is None or len(scores) < LEAST_ROWS:
        return {}
    tenths = np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS
    bins = np.searchsorted(well_apart(tenths, np.sort(scores)), scores, side="right")
    rows = np.bincount(bins).tolist()

    def means(values: Floats) -> list[float]:
        return list(divide(sums(bins, weights * values, len(rows)), sums(bins, weights, len(rows))).tolist())

    listed = zip(rows, means(scores), means(labels), [None] * len(rows) if risks is None else means(risks), strict=True)
    return {
        "calibration": [CalibrationBin(rows=n, mean_score=s, favourable_share=f, mean_risk=r) for n, s, f, r in listed],
        "calibration_error": None if risks is None else _calibration_error(risks, 1 - labels, weights),
    }


def _calibration_error(risks: Floats, bad: Floats, weights: Floats) -> float:
    """The expected calibration error, over deciles of the risk."""
    edges = np.quantile(risks, np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS)
    return float(np.abs(np.bincount(np.searchsorted(edges, risks), weights * (risks - bad))).sum() / weights.sum())
