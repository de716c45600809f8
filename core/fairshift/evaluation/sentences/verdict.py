"""A verdict in words, with what it rests on."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairshift.evaluation.verdict import DIRECT, Finding, is_near_constant
from fairshift.fairness.criteria import CRITERIA
from fairshift.features.groups import Groups
from fairshift.features.samples import TrainingData
from fairshift.report import Basis, Caution, Verdict

_OPENINGS = {
    "met": "The limit is met on the population.",
    "conditional": "The limit is met only under an assumption that the data cannot check.",
    "not_met": "The limit is not met.",
    "inconclusive": "The data cannot tell whether the limit is met.",
}
_ROWS: dict[Basis, str] = {
    "population": "population rows",
    "test": "test rows of the population",
    "reweighted": "reweighted training rows",
    "inferred_outcomes": "population rows, with outcomes inferred where none is known,",
    "shares": "reweighted training rows",
    "worst_case": "training rows",
    "training_only": "training rows",
}
NO_HIDDEN_SELECTION = "that, among applicants who look alike, being selected says nothing more of the outcome"
_GROUPS_NAMED = 3


def state_verdict(
    finding: Finding, groups: Groups, *, assumption: str = "", doubts: Sequence[Caution] = (), rows: str = ""
) -> Verdict:
    """`rows` is what to call the rows, where the basis does not say."""
    criterion = finding.measure.criterion
    opening = _OPENINGS[finding.status]
    if finding.status == "inconclusive" and finding.basis == "training_only":
        opening = "Nothing is known of the population, so fairness on it is not shown."
    sentences = [opening, _figures(finding, f"{len(finding.measure.groups):,} {rows or _ROWS[finding.basis]}")]
    if finding.status != "not_met" or finding.basis not in DIRECT:
        sentences += [assumption, *(doubt.message for doubt in doubts)]
    return Verdict(
        status=finding.status,
        basis=finding.basis,
        metric=criterion.metric,
        estimate=None if finding.estimate is None else criterion.shown(finding.estimate),
        bound=None if finding.upper is None else criterion.shown(finding.upper),
        limit=criterion.shown(finding.limit),
        confidence=finding.confidence,
        summary=" ".join(filter(None, [*sentences, *_reservations(finding, groups)])),
        rows_needed=finding.rows_needed,
    )


def assumption_of(data: TrainingData, basis: Basis, cells: int) -> str:
    """What must be true for the rows of this basis to speak for the population."""
    spec, needs = data.spec, []
    match basis:
        case "population" | "test":
            return ""
        case "training_only":
            return "Give population rows or population_shares to find out."
        case "inferred_outcomes":
            return f"This assumes {about_the_declined(data)}."
        case "reweighted" if data.population is not None and data.population.groups is None:
            needs = ["that selection depended on the inputs alone, and not on the group"]
        case "shares":
            needs = ["that the population shares capture everything that selection depended on"]
        case "worst_case":
            cause = ", ".join(spec.selection_features or []) or f"which of {cells} clusters a row is in"
            needs = [f"that selection depended only on {cause}, with no weight off by more than {spec.rho:.0%}"]
    return f"This assumes {', and '.join(needs + [NO_HIDDEN_SELECTION] * bool(CRITERIA[spec.criterion].outcomes))}."


def about_the_declined(data: TrainingData) -> str:
    """The assumption behind inferred outcomes, as a clause."""
    if data.spec.random_approval:
        return "that the random approvals are a fair sample of the declined"
    odds = data.spec.declined_odds or 1
    who = "the declined" if data.old_decisions else "applicants who resemble no training row"
    how = "the same odds of a bad outcome as" if odds == 1 else f"{odds:g} times the odds of a bad outcome of"
    clause = f"that {who} have {how} approved look-alikes, as a model of the approved extends to them"
    return clause if data.old_decisions else f"{clause}, and that there was no hidden selection among the others"


def _figures(finding: Finding, source: str) -> str:
    criterion, refuted = finding.measure.criterion, finding.status == "not_met"
    estimate, bound = (finding.nominal_estimate, finding.lower) if refuted else (finding.estimate, finding.upper)
    if estimate is None or bound is None:
        reason = "fewer than two groups have the rows it needs"
        reason = "no row gets a favourable decision" if len(finding.measure.high) else reason
        return f"On {source} the metric is undefined, because {reason}."
    worst = "at worst " if finding.basis == "worst_case" and not refuted else ""
    what = (
        f"the lowest approval rate is {worst}{criterion.shown(estimate):.3f} of the highest"
        if criterion.is_ratio
        else f"the largest gap between groups in {criterion.phrase} is {worst}{estimate:.3f}"
    )
    side = "at least" if refuted != criterion.is_ratio else "at most"
    return (
        f"On {source} {what}, and with {finding.confidence * 100:g}% confidence {side} {criterion.shown(bound):.3f}; "
        f"the limit is {criterion.shown(finding.limit):g}."
    )


def _reservations(finding: Finding, groups: Groups) -> Iterator[str]:
    measure, absent = finding.measure, [groups.name(group) for group in finding.absent_groups]
    if absent and finding.status != "not_met":
        others = " and others" * (len(absent) > _GROUPS_NAMED)
        yield f"There are no rows to measure for {'; '.join(absent[:_GROUPS_NAMED])}{others}."
    if finding.rows_needed:
        smallest = int(np.where(measure.rows > 0, measure.rows, np.inf).argmin()) % measure.group_count
        rows = int((measure.groups == smallest).sum())
        yield (
            f"The group {groups.name(smallest)} has {rows:,} rows; "
            f"about {finding.rows_needed:,} in each would settle it."
        )
    if unknown := int((measure.groups == measure.group_count).sum()):
        yield f"The verdict leaves out {unknown:,} rows whose group is unknown."
    if is_near_constant(rate := finding.selection_rate):
        yield f"The model gives nearly everyone the same decision ({rate:.1%} approved), so this says little."
