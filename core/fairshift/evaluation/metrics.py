"""A block of the report: one set of decisions, measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairshift.fairness.bounds import Comparison, Estimates, wilson
from fairshift.fairness.criteria import PARITY, Criterion
from fairshift.fairness.measures import FairnessMeasure, WeightError
from fairshift.features.groups import Groups
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, effective_size, sums
from fairshift.report import CalibrationBin, ColumnGaps, GroupMetrics, Interval, Metrics


@dataclass(frozen=True)
class Predictions:
    """Decisions on some rows, with whatever else is known of those rows."""

    decisions: Bools
    scores: Floats | None = None
    groups: Ints | None = None
    labels: Bools | None = None
    weights: Floats | None = None
    weight_error: WeightError | None = None
    shifts: Callable[[FairnessMeasure], Floats] | None = None
    """How each slice's rate would move on rows that the model was not tuned on."""

    def measure(self, criterion: Criterion, group_count: int) -> FairnessMeasure | None:
        if self.groups is None or (criterion.outcomes and self.labels is None):
            return None
        return FairnessMeasure(criterion, self.groups, group_count, self.labels, self.weights, self.weight_error)

    def compare(self, measure: FairnessMeasure) -> Comparison:
        return measure.compare(self.decisions, self.shifts(measure) if self.shifts else None)


def measure_block(outcome: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> Metrics:
    by_column = []
    if outcome.groups is not None and len(groups.columns) > 1:
        for place, name in enumerate(groups.columns):
            alone, codes = groups.alone(place, outcome.groups)
            error = outcome.weight_error
            if error:
                unsupported = [
                    error.unsupported[groups.members[:, place] == k].max(initial=0) for k in range(alone.count)
                ]
                error = replace(error, unsupported=np.array(unsupported))
            gaps = _gaps(replace(outcome, groups=codes, weight_error=error), alone, criterion, confidence)
            by_column.append(ColumnGaps(name=name, **gaps))
    return Metrics(
        **_rates(outcome, np.ones(len(outcome.decisions), bool), confidence),
        **_gaps(outcome, groups, criterion, confidence),
        **_calibration(outcome),
        by_column=by_column,
    )


def _gaps(outcome: Predictions, groups: Groups, criterion: Criterion, confidence: float) -> dict[str, Any]:
    parity, chosen = (outcome.measure(each, groups.count) for each in (PARITY, criterion))
    difference = outcome.compare(parity) if parity else None
    ratio = None if difference is None else replace(difference, is_ratio=True)
    gaps: dict[str, Any] = {"groups": _groups(outcome, groups, parity, confidence) if parity else []}
    compared = {"risk_difference": difference, "disparity": outcome.compare(chosen) if chosen else None}
    for name, comparison in compared.items():
        gaps[name] = None if comparison is None else comparison.disparity()
        gaps[f"{name}_interval"] = None if comparison is None else comparison.interval(confidence)
    gaps["impact_ratio"], gaps["impact_ratio_interval"] = _ratio(ratio, confidence)
    return gaps


def _ratio(comparison: Comparison | None, confidence: float) -> tuple[float | None, Interval | None]:
    if comparison is None or (gap := comparison.disparity()) is None or not (span := comparison.interval(confidence)):
        return None, None
    return 1 - gap, (1 - span[1], 1 - span[0])


def _groups(outcome: Predictions, groups: Groups, parity: FairnessMeasure, confidence: float) -> list[GroupMetrics]:
    estimates: Estimates = parity.estimates(outcome.decisions, outcome.shifts(parity) if outcome.shifts else None)
    lows, highs = estimates.intervals(confidence)
    pairs, listed = outcome.compare(parity), []
    for group in range(groups.count + 1):
        members = parity.groups == group
        if group == groups.count and not members.any():
            break
        fields = _rates(outcome, members, confidence)
        if group < groups.count and members.any():
            fields["selection_rate_interval"] = lows[group], highs[group]
            against_others = replace(pairs[np.flatnonzero(parity.low == group)], is_ratio=True)
            fields["impact_ratio"], fields["impact_ratio_interval"] = _ratio(against_others, confidence)
            if fields["impact_ratio"] is None and estimates.rate[group] > 0:
                fields["impact_ratio"] = 1.0  # no other group has a favourable decision
        listed.append(GroupMetrics(group=groups.describe(group), **fields))
    return listed


def _rates(outcome: Predictions, members: Bools, confidence: float) -> dict[str, Any]:
    decisions = outcome.decisions[members]
    weights = np.ones(len(decisions)) if outcome.weights is None else outcome.weights[members]

    def share(hits: Bools, among: Bools | None = None) -> float | None:
        kept = weights if among is None else weights * among
        return min(float(kept @ hits / kept.sum()), 1.0) if kept.sum() else None

    def interval(rate: float | None) -> Interval | None:
        if rate is None:
            return None
        low, high = wilson(np.array(rate), np.array(effective_size(weights)), ndtri((1 + confidence) / 2))
        return float(low), float(high)

    rate = share(decisions)
    fields = {"rows": len(decisions), "selection_rate": rate, "selection_rate_interval": interval(rate)}
    if outcome.labels is None:
        return fields
    labels = outcome.labels[members]
    accuracy = share(decisions == labels)
    return fields | {
        "accuracy": accuracy,
        "accuracy_interval": interval(accuracy),
        "auc": None if outcome.scores is None else _auc(outcome.scores[members], labels, weights),
        "precision": share(labels, decisions),
        "bad_outcome_rate": share(~labels, decisions),
        "true_positive_rate": share(decisions, labels),
        "false_positive_rate": share(decisions, ~labels),
        "false_negative_rate": share(~decisions, labels),
    }


def _auc(scores: Floats, labels: Bools, weights: Floats) -> float | None:
    """The chance that a favourable row outscores an unfavourable one, with ties as half."""
    if labels.all() or not labels.any():
        return None
    distinct, ranks = np.unique(scores, return_inverse=True)
    good, bad = (sums(ranks, weights * side, len(distinct)) for side in (labels, ~labels))
    return float(good @ (bad.cumsum() - bad / 2) / (good.sum() * bad.sum()))


def _calibration(outcome: Predictions) -> dict[str, Any]:
    if outcome.scores is None or outcome.labels is None:
        return {}
    weights = np.ones(len(outcome.scores)) if outcome.weights is None else outcome.weights
    tenths = np.minimum(outcome.scores * 10, 9).astype(int)
    rows, mass = sums(tenths, None, 10), sums(tenths, weights, 10)
    score, share = (divide(sums(tenths, weights * part, 10), mass) for part in (outcome.scores, outcome.labels))
    return {
        "calibration": [
            CalibrationBin(rows=int(rows[k]), mean_score=score[k], favourable_share=share[k])
            for k in np.flatnonzero(rows)
        ],
        "calibration_error": float(mass @ np.abs(score - share) / mass.sum()),
    }
