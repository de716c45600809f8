"""The verdict: whether the criterion holds on the population, and what that rests on."""

from dataclasses import dataclass, replace

import numpy as np

from fairshift.evaluation.metrics import Predictions
from fairshift.fairness.bounds import Comparison
from fairshift.fairness.measures import FairnessMeasure, WorstCaseMeasure
from fairshift.features.groups import Groups
from fairshift.report import Basis, Status, Verdict

_NEAR_CONSTANT = 0.05
_DIRECT = ("population", "test")


@dataclass(frozen=True)
class Measurement:
    """Decisions, and where they were measured."""

    outcome: Predictions
    measure: FairnessMeasure
    groups: Groups
    basis: Basis
    source: str
    """The rows, as a phrase: "10,222 population rows"."""
    assumption: str = ""
    """What must be true for these rows to speak for the population."""
    doubt: str = ""
    """A reason why these rows cannot show fairness, whatever they measure."""


def is_near_constant(selection_rate: float) -> bool:
    return not _NEAR_CONSTANT <= selection_rate <= 1 - _NEAR_CONSTANT


def selection_rate(outcome: Predictions) -> float:
    return float(np.average(outcome.decisions, weights=outcome.weights))


def judge(evidence: Measurement, limit: float, confidence: float) -> Verdict:
    measure, basis, risk = evidence.measure, evidence.basis, 1 - confidence
    criterion, comparison = measure.criterion, evidence.outcome.compare(measure)
    # A worst case beyond the limit does not show the population to be; only the sample itself can speak against it.
    nominal = evidence.outcome.compare(measure.nominal) if isinstance(measure, WorstCaseMeasure) else comparison
    estimate = comparison.disparity()
    upper = None if estimate is None else comparison.upper(risk)
    absent = [
        evidence.groups.name(group) for group in np.unique(np.flatnonzero(measure.rows == 0) % measure.group_count)
    ]
    status: Status = "inconclusive"
    if upper is not None and nominal.lower(risk) > limit:
        status = "not_met"
    elif upper is not None and upper <= limit and basis != "training_only" and not absent and not evidence.doubt:
        status = "met" if basis in _DIRECT else "conditional"
    needed = _rows_needed(comparison, measure, limit, risk) if status == "inconclusive" else None

    sentences = [_opening(status, basis), _finding(evidence, status, comparison, nominal, limit, confidence)]
    if status != "not_met" or basis not in _DIRECT:
        sentences += [evidence.assumption, evidence.doubt]
    if absent and status != "not_met":
        sentences.append(
            f"There are no rows to measure for {'; '.join(absent[:3])}{' and others' * (len(absent) > 3)}."
        )
    if needed and basis != "training_only":
        smallest = int(np.where(measure.rows > 0, measure.rows, np.inf).argmin()) % measure.group_count
        rows = int((measure.groups == smallest).sum())
        sentences.append(
            f"The group {evidence.groups.name(smallest)} has {rows:,} rows; about {needed:,} in each would settle it."
        )
    if unknown := int((measure.groups == measure.group_count).sum()):
        sentences.append(f"The verdict leaves out {unknown:,} rows whose group is unknown.")
    if is_near_constant(rate := selection_rate(evidence.outcome)):
        sentences.append(
            f"The model gives nearly everyone the same decision ({rate:.1%} approved), so this says little."
        )
    return Verdict(
        status=status,
        basis=basis,
        metric=criterion.metric,
        estimate=None if estimate is None else criterion.shown(estimate),
        bound=None if upper is None else criterion.shown(upper),
        limit=criterion.shown(limit),
        confidence=confidence,
        summary=" ".join(filter(None, sentences)),
        rows_needed=needed if basis != "training_only" else None,
    )


def weigh_test(own: Verdict, test: Verdict) -> Verdict:
    """The verdict once a test set that is a sample of the population has had its say."""
    if test.status == "not_met":
        return own if own.status == "not_met" and own.basis == "population" else test
    if own.basis == "population" and own.status != "inconclusive":
        return own
    if test.status == "met" or (own.basis == "training_only" and own.status == "inconclusive"):
        return test
    return own


def _opening(status: Status, basis: Basis) -> str:
    if status == "inconclusive" and basis == "training_only":
        return "Nothing is known of the population, so fairness on it is not shown."
    return {
        "met": "The limit is met on the population.",
        "conditional": "The limit is met only under an assumption that the data cannot check.",
        "not_met": "The limit is not met.",
        "inconclusive": "The data cannot tell whether the limit is met.",
    }[status]


def _finding(
    evidence: Measurement, status: Status, comparison: Comparison, nominal: Comparison, limit: float, confidence: float
) -> str:
    criterion, risk = evidence.measure.criterion, 1 - confidence
    shown = nominal if status == "not_met" else comparison
    if (estimate := shown.disparity()) is None:
        reason = "no row gets a favourable decision" if len(shown) else "fewer than two groups have the rows it needs"
        return f"On {evidence.source} the metric is undefined, because {reason}."
    worst = "at worst " if shown is not nominal else ""
    what = (
        f"the lowest approval rate is {worst}{criterion.shown(estimate):.3f} of the highest"
        if criterion.is_ratio
        else f"the largest gap between groups in {criterion.phrase} is {worst}{estimate:.3f}"
    )
    bound = criterion.shown(nominal.lower(risk) if status == "not_met" else comparison.upper(risk))
    side = "at least" if (status == "not_met") != criterion.is_ratio else "at most"
    return (
        f"On {evidence.source} {what}, and with {confidence * 100:g}% confidence {side} {bound:.3f}; the limit is "
        f"{criterion.shown(limit):g}."
    )


def _rows_needed(comparison: Comparison, measure: FairnessMeasure, limit: float, risk: float) -> int | None:
    """Where too few rows keep the bound beyond the limit: how many in each group would leave room to meet it."""
    if comparison.disparity() is None or (parity := comparison.at_parity()).upper(risk) < 0.8 * limit:
        return None
    group_rows = np.bincount(measure.groups, minlength=measure.group_count)
    for rows in (first * 10**power for power in range(2, 8) for first in (1, 1.5, 2, 3, 4, 5, 7)):
        growths = (np.maximum(rows / group_rows[side % measure.group_count], 1) for side in (measure.high, measure.low))
        high, low = (
            replace(side, size=side.size * growth, shift=side.shift / growth)
            for side, growth in zip((parity.high, parity.low), growths, strict=True)
        )
        if Comparison(high, low, parity.is_ratio).upper(risk) < 0.8 * limit:
            return int(rows)
    return None
