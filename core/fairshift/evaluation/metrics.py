"""A block of the report: one set of decisions, measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairshift.fairness.bounds import PairwiseComparison, wilson
from fairshift.fairness.criteria import PARITY, Criterion
from fairshift.fairness.measures import FairnessMeasure, WeightError
from fairshift.features.groups import Groups
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, effective_size, sums
from fairshift.report import CalibrationBin, ColumnGaps, GroupMetrics, Interval, Metrics

_CALIBRATION_BINS = 10


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Decisions on some rows, with whatever else is known of those rows."""

    decisions: Bools
    scores: Floats | None = None
    groups: Ints | None = None
    attributes: Ints | None = None
    labels: Floats | None = None
    weights: Floats | None = None
    weight_error: WeightError | None = None
    leave_one_out: Callable[[], Floats] | None = None
    """How each row's chance of approval would change had the model not been tuned on it."""

    @cached_property
    def changes(self) -> Floats | None:
        return self.leave_one_out() if self.leave_one_out else None

    @property
    def selection_rate(self) -> float:
        return float(np.average(self.decisions, weights=self.weights))

    def measure(self, criterion: Criterion, group_count: int) -> FairnessMeasure | None:
        if self.groups is None or (criterion.outcomes and self.labels is None):
            return None
        return FairnessMeasure(
            criterion,
            self.groups,
            group_count,
            labels=self.labels,
            weights=self.weights,
            weight_error=self.weight_error,
        )

    def compare(self, measure: FairnessMeasure) -> PairwiseComparison:
        return measure.compare(self.decisions, self.changes)


def measure_block(predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> Metrics:
    by_column = []
    if predictions.attributes is not None and len(groups.columns) > 1:
        for place, name in enumerate(groups.columns):
            alone, codes = groups.alone(place, predictions.attributes)
            if error := predictions.weight_error:
                worst = [error.unsupported[groups.members[:, place] == k].max(initial=0) for k in range(alone.count)]
                error = replace(error, unsupported=np.array(worst))
            gaps = _gaps(replace(predictions, groups=codes, weight_error=error), alone, criterion, confidence)
            by_column.append(ColumnGaps(name=name, **gaps))
    return Metrics(
        **_rates(predictions, np.ones(len(predictions.decisions), bool), confidence),
        **_gaps(predictions, groups, criterion, confidence),
        **_calibration(predictions),
        by_column=by_column,
    )


def _gaps(predictions: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> dict[str, Any]:
    parity, chosen = (predictions.measure(each, groups.count) for each in (PARITY, criterion))
    difference = predictions.compare(parity) if parity else None
    ratio = None if difference is None else replace(difference, is_ratio=True)
    gaps: dict[str, Any] = {"groups": _groups(predictions, groups, parity, confidence) if parity else []}
    compared = {"risk_difference": difference, "disparity": predictions.compare(chosen) if chosen else None}
    for name, comparison in compared.items():
        gaps[name] = None if comparison is None else comparison.disparity()
        gaps[f"{name}_interval"] = None if comparison is None else comparison.interval(confidence)
    gaps["impact_ratio"], gaps["impact_ratio_interval"] = _ratio(ratio, confidence)
    return gaps


def _ratio(comparison: PairwiseComparison | None, confidence: float) -> tuple[float | None, Interval | None]:
    if comparison is None or (gap := comparison.disparity()) is None or not (span := comparison.interval(confidence)):
        return None, None
    return 1 - gap, (1 - span[1], 1 - span[0])


def _groups(predictions: Predictions, groups: Groups, parity: FairnessMeasure, confidence: float) -> list[GroupMetrics]:
    estimates = parity.estimates(predictions.decisions, predictions.changes)
    lows, highs = estimates.intervals(confidence)
    pairs, listed = predictions.compare(parity), []
    for group in range(groups.count + 1):
        members = parity.groups == group
        if group == groups.count and not members.any():
            break
        fields = _rates(predictions, members, confidence)
        if group < groups.count and members.any():
            fields["selection_rate_interval"] = lows[group], highs[group]
            against_others = replace(pairs[np.flatnonzero(parity.low == group)], is_ratio=True)
            fields["impact_ratio"], fields["impact_ratio_interval"] = _ratio(against_others, confidence)
            if fields["impact_ratio"] is None and estimates.rate[group] > 0:
                fields["impact_ratio"] = 1.0  # no other group has a favourable decision
        listed.append(GroupMetrics(group=groups.describe(group), **fields))
    return listed


def _rates(predictions: Predictions, members: Bools, confidence: float) -> dict[str, Any]:
    decisions = predictions.decisions[members]
    weights = np.ones(len(decisions)) if predictions.weights is None else predictions.weights[members]

    def share(hits: Bools, among: Bools | bool = True) -> float | None:
        kept = weights * among
        return min(float(kept @ hits / kept.sum()), 1.0) if kept.sum() else None

    def interval(rate: float | None, among: Bools | bool = True) -> Interval | None:
        if rate is None:
            return None
        low, high = wilson(np.array(rate), np.array(effective_size(weights * among)), ndtri((1 + confidence) / 2))
        return float(low), float(high)

    rate = share(decisions)
    fields = {"rows": len(decisions), "selection_rate": rate, "selection_rate_interval": interval(rate)}
    if predictions.labels is None:
        return fields
    labels = predictions.labels[members] == 1
    accuracy, bad_rate = share(decisions == labels), share(~labels, decisions)
    return fields | {
        "accuracy": accuracy,
        "accuracy_interval": interval(accuracy),
        "auc": None if predictions.scores is None else _auc(predictions.scores[members], labels, weights),
        "precision": share(labels, decisions),
        "bad_outcome_rate": bad_rate,
        "bad_outcome_rate_interval": interval(bad_rate, decisions),
        "true_positive_rate": share(decisions, labels),
        "false_positive_rate": share(decisions, ~labels),
        "false_negative_rate": share(~decisions, labels),
    }


def _auc(scores: Floats, labels: Bools, weights: Floats) -> float | None:
    from sklearn.metrics import auc, roc_curve  # slow to import, and a process that only scores never needs it

    if labels.all() or not labels.any():
        return None
    return float(auc(*roc_curve(labels, scores, pos_label=True, sample_weight=weights, drop_intermediate=False)[:2]))


def _calibration(predictions: Predictions) -> dict[str, Any]:
    scores, labels = predictions.scores, predictions.labels
    if scores is None or labels is None:
        return {}
    weights = np.ones(len(scores)) if predictions.weights is None else predictions.weights
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    rows, mass = sums(bins, None, _CALIBRATION_BINS), sums(bins, weights, _CALIBRATION_BINS)
    score, share = (divide(sums(bins, weights * part, _CALIBRATION_BINS), mass) for part in (scores, labels))
    return {
        "calibration": [
            CalibrationBin(rows=int(rows[k]), mean_score=score[k], favourable_share=share[k])
            for k in np.flatnonzero(rows)
        ],
        "calibration_error": float(mass @ np.abs(score - share) / mass.sum()),
    }
