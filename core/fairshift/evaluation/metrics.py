"""A block of the report: one set of decisions, measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit, ndtri

from fairshift.criteria import PARITY, Criterion
from fairshift.evaluation.crossed import crossed_groups
from fairshift.evidence.groups import ANY, Groups, HasGroups
from fairshift.evidence.samples import Sample
from fairshift.fairness.bounds import PairwiseComparison, wilson
from fairshift.fairness.measures import FairnessMeasure, WeightError
from fairshift.numerics.arrays import TIE, Bools, Floats, Ints, divide, effective_size, sums
from fairshift.numerics.disclosure import LEAST_ROWS, well_apart
from fairshift.policy.risk import RiskMap
from fairshift.report import CalibrationBin, ColumnGaps, Gaps, GroupMetrics, Interval, Metrics

_CALIBRATION_BINS = 10


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Decisions on some rows, with whatever else is known of those rows."""

    decisions: Bools
    scores: Floats | None = None
    groups: Ints | None = None
    attributes: Ints | None = None
    chances: Floats | None = None
    labels: Floats | None = None
    weights: Floats | None = None
    weight_error: WeightError | None = None
    leave_one_out: Callable[[], Floats] | None = None
    """How each row's chance of approval would change had the model not been tuned on it."""

    @classmethod
    def on(cls, sample: Sample, decisions: Bools, scores: Floats | None = None) -> "Predictions":
        return cls(
            decisions=decisions,
            scores=scores,
            groups=sample.groups,
            attributes=sample.attributes,
            chances=sample.chances,
            labels=sample.labels,
            weights=sample.uneven_weights,
        )

    def take(self, rows: Ints) -> "Predictions":
        arrays = {
            name: getattr(self, name)
            for name in ("decisions", "scores", "groups", "attributes", "chances", "labels", "weights")
        }
        error, changes = self.weight_error, self.leave_one_out
        return Predictions(
            **{name: array[rows] for name, array in arrays.items() if array is not None},
            weight_error=error and replace(error, cells=error.cells[rows]),
            leave_one_out=None if changes is None else lambda: np.asarray(self.changes)[rows],
        )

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
        if self.groups is None or (criterion.outcomes and self.labels is None):
            return None
        return FairnessMeasure(
            criterion, groups.membership(self), labels=self.labels, weights=self.weights, weight_error=self.weight_error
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


def each_group(groups: Groups, rows: HasGroups, weights: Floats) -> Iterator[GroupRows]:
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


def error_for_attribute(error: WeightError | None, groups: Groups, place: int) -> WeightError | None:
    """For one attribute's groups: each is taken to be as unsupported as the worst group that it may overlap."""
    if error is None:
        return None
    levels = groups.members[:, place]
    overlaps = (levels == np.arange(groups.attributes[place].count)[:, None]) | (levels == ANY).all()
    return replace(error, unsupported=(error.unsupported * overlaps).max(1))


def measure_block(
    predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float, risk: RiskMap | None = None
) -> Metrics:
    """`risk` is that of the model which gave the scores."""
    by_column = []
    all_pairs = groups.compared.sum() == groups.count * (groups.count - 1)
    if predictions.attributes is not None and (len(groups.attributes) > 1 or not all_pairs):
        for place, attribute in enumerate(groups.attributes):
            error = error_for_attribute(predictions.weight_error, groups, place)
            alone = replace(
                predictions,
                weight_error=error,
                leave_one_out=predictions.leave_one_out and (lambda: np.asarray(predictions.changes)),
            )
            gaps = _gaps(alone, groups.of_attribute(place), criterion, confidence)
            by_column.append(ColumnGaps(name=attribute.name, monitored=attribute.monitored, **gaps))
    return Metrics(
        crossed=_crossed(predictions, groups, criterion, confidence),
        **_rates(predictions, len(predictions.decisions), predictions.row_weights, confidence),
        **_gaps(predictions, groups, criterion, confidence),
        **_calibration(predictions, risk),
        by_column=by_column,
    )


def _crossed(predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> Gaps | None:
    if (found := crossed_groups(groups, predictions.attributes, predictions.weight_error)) is None:
        return None
    regrouped = replace(
        predictions,
        groups=found.codes,
        weight_error=found.weight_error,
        scores=None,  # a ranking in each of up to a hundred groups would take longer than the rest of the block
        leave_one_out=predictions.leave_one_out and (lambda: np.asarray(predictions.changes)),
    )
    return Gaps(**_gaps(regrouped, found.groups, criterion, confidence))


def ratio_of(comparison: PairwiseComparison | None, confidence: float) -> tuple[float | None, Interval | None]:
    if comparison is None or (gap := comparison.disparity()) is None or not (span := comparison.interval(confidence)):
        return None, None
    return 1 - gap, (1 - span[1], 1 - span[0])


def _gaps(predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> dict[str, Any]:
    parity = predictions.measure(PARITY, groups)
    chosen = parity if criterion is PARITY else predictions.measure(criterion, groups)
    difference = predictions.compare(parity) if parity else None
    ratio = None if difference is None else replace(difference, is_ratio=True)
    gaps: dict[str, Any] = {"groups": _groups(predictions, groups, parity, confidence) if parity else []}
    compared = {"risk_difference": difference, "disparity": predictions.compare(chosen) if chosen else None}
    for name, comparison in compared.items():
        gaps[name] = None if comparison is None else comparison.disparity()
        gaps[f"{name}_interval"] = None if comparison is None else comparison.interval(confidence)
    gaps["impact_ratio"], gaps["impact_ratio_interval"] = ratio_of(ratio, confidence)
    return gaps


def _groups(predictions: Predictions, groups: Groups, parity: FairnessMeasure, confidence: float) -> list[GroupMetrics]:
    estimates = parity.estimates(predictions.decisions, predictions.changes)
    lows, highs = estimates.intervals(confidence)
    pairs, listed = predictions.compare(parity), []
    for each in each_group(groups, predictions, predictions.row_weights):
        fields = _rates(predictions, round(each.chances.sum()), each.weights, confidence)
        if (group := each.number) is not None and fields["selection_rate"] is not None:
            fields["selection_rate_interval"] = lows[group], highs[group]
            against_others = replace(pairs[np.flatnonzero(parity.low == group)], is_ratio=True)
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

    def share(hits: Bools, among: Bools | bool = True) -> float | None:
        return weighted_share(hits, weights * among)

    def interval(rate: float | None, among: Bools | bool = True) -> Interval | None:
        if rate is None:
            return None
        low, high = wilson(np.array(rate), np.array(effective_size(weights * among)), ndtri((1 + confidence) / 2))
        return float(low), float(high)

    rate = share(decisions)
    fields = {"rows": rows, "selection_rate": rate, "selection_rate_interval": interval(rate)}
    if predictions.labels is None:
        return fields
    labels = predictions.labels[members] == 1
    accuracy, bad_rate = share(decisions == labels), share(~labels, decisions)
    return fields | {
        "accuracy": accuracy,
        "accuracy_interval": interval(accuracy),
        **({} if predictions.scores is None else ranking(predictions.scores[members], labels, weights)),
        "precision": share(labels, decisions),
        "bad_outcome_rate": bad_rate,
        "bad_outcome_rate_interval": interval(bad_rate, decisions),
        "true_positive_rate": share(decisions, labels),
        "false_positive_rate": share(decisions, ~labels),
        "false_negative_rate": share(~decisions, labels),
    }


def ranking(scores: Floats, labels: Bools, weights: Floats) -> dict[str, float]:
    """How well the scores rank the outcomes; nothing for one outcome only, too few rows, or an inferred group."""
    from sklearn.metrics import auc, roc_curve  # slow to import, and a process that only scores never needs it

    if labels.all() or not labels.any() or len(labels) < LEAST_ROWS or (weights < 0).any():
        return {}
    false, true, _ = roc_curve(labels, scores, pos_label=True, sample_weight=weights, drop_intermediate=False)
    area = float(auc(false, true))
    return {"auc": area, "gini": 2 * area - 1, "ks": float(np.abs(true - false).max())}


def _calibration(predictions: Predictions, risk: RiskMap | None) -> dict[str, Any]:
    scores, labels, weights = predictions.scores, predictions.labels, predictions.row_weights
    if scores is None or labels is None or len(scores) < LEAST_ROWS:
        return {}
    # A score of exactly 0 or 1 has no margin.
    risks = None if risk is None else risk.risks(logit(np.clip(scores, TIE, 1 - TIE)))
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
