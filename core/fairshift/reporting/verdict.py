"""A verdict in words, with what it rests on."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from fairshift.evaluation.verdict import DIRECT, Finding, is_near_constant
from fairshift.evidence.groups import Groups
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.worst_case import nominal_of
from fairshift.features.terms import Terms
from fairshift.report import Basis, Caution, Verdict
from fairshift.reporting.reservations import MET
from fairshift.wording import say

_OPENINGS = {
    "met": f"{MET}.",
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
_GROUPS_NAMED, _SMALL_GROUPS_NAMED = 3, 10
_DECIMALS = range(3, 7)


def state_verdict(
    finding: Finding, groups: Groups, *, assumption: str = "", doubts: Sequence[Caution] = (), rows: str = ""
) -> Verdict:
    """`rows` is what to call the rows, where the basis does not say."""
    criterion = finding.measure.criterion
    opening = _OPENINGS[finding.status]
    if finding.status == "inconclusive" and finding.basis == "training_only":
        opening = "Fairness on the population is not shown."
    gap = finding.surest_gap if finding.basis in DIRECT and not finding.doubted else None
    if finding.status == "inconclusive" and gap:
        opening = "There is a gap between groups, and the data cannot tell whether it is within the limit."
    source = f"{len(finding.measure.membership):,} {rows or _ROWS[finding.basis]}"
    sentences = [opening, _figures(finding, groups, source)]
    if gap and finding.status in ("inconclusive", "not_met"):
        sentences.append(
            f"The rate of {groups.name(gap.low)} is {gap.low_rate:.1%} against {gap.high_rate:.1%} for "
            f"{groups.name(gap.high)}, which chance does not explain."
        )
    if finding.status != "not_met" or finding.basis not in DIRECT:
        sentences += [assumption, *(doubt.message for doubt in doubts)]
    sentences += _about_probabilities(finding, groups)
    return Verdict(
        status=finding.status,
        status_within_bound=finding.status_within_bound,
        basis=finding.basis,
        metric=criterion.metric,
        estimate=None if finding.estimate is None else criterion.shown(finding.estimate),
        bound=None if finding.upper is None else criterion.shown(finding.upper),
        limit=criterion.shown(finding.limit),
        confidence=finding.confidence,
        summary=" ".join(filter(None, [*sentences, *_scope(finding, groups)])),
        rows_needed=finding.rows_needed,
        not_covered=groups.small_names,
        gap_exists=gap is not None,
        breaking_dependence=finding.breaking_dependence,
    )


def blaming_rules(verdict: Verdict, finding: Finding, terms: Terms) -> Verdict:
    """A verdict on a gap beyond the limit says so if the rules break it by themselves."""
    met, measure = finding.predictions.evidence.rows.rules_met, nominal_of(finding.measure)
    if met is None or (finding.estimate or 0) <= finding.limit:
        return verdict
    alone = {rule.name: measure.compare(~own).disparity() or 0.0 for rule, own in zip(terms.rules, met.T, strict=True)}
    blamed = [gap > finding.limit for gap in alone.values()]
    blamed = blamed if any(blamed) else [own.any() for own in met.T]
    if (disparity := measure.compare(np.equal(met[:, blamed].sum(1), 0)).disparity() or 0.0) <= finding.limit:
        return verdict
    sentence = say("rules_alone", names=list(compress(alone, blamed)), disparity=disparity, criterion=measure.criterion)
    return verdict.model_copy(update={"summary": f"{verdict.summary} {sentence}"})


def out_of_reach(selection_rate: float) -> str:
    return f"With these inputs, no model was found that holds the limit while it approves {selection_rate:.0%}."


def assumption_of(data: TrainingData, basis: Basis, cells: int) -> str:
    """What must be true for the rows of this basis to speak for the population."""
    spec, needs = data.spec, []
    match basis:
        case "population":
            return ""
        case "training_only":
            return "Give population rows or `population_shares` to find out."
        case "inferred_outcomes":
            return f"This assumes {about_the_declined(data)}."
        case "reweighted" if not data.applicants.has_groups:
            needs = ["that selection depended on the inputs alone, and not on the group"]
        case "shares":
            needs = ["that the population shares capture everything that selection depended on"]
        case "worst_case":
            cause = ", ".join(spec.selection_features or []) or f"which of {cells} clusters a row is in"
            needs = [f"that selection depended only on {cause}, with no weight off by more than {spec.rho:.0%}"]
    if spec.fairness.outcomes:
        needs.append(NO_HIDDEN_SELECTION)
    return f"This assumes {', and '.join(needs)}."


def about_the_declined(data: TrainingData) -> str:
    """The assumption behind inferred outcomes, as a clause."""
    if data.has_lottery:
        return say("lottery.assumption", bounded=not np.all(data.applicants.approval_chances))
    odds = data.spec.declined_odds or 1
    is_known = data.old_decisions is not None
    who = "the declined" if is_known else "applicants who resemble no training row"
    how = "the same odds of a bad outcome as" if odds == 1 else f"{odds:g} times the odds of a bad outcome of"
    clause = f"that {who} have {how} approved look-alikes, as a model of the approved extends to them"
    return clause if is_known else f"{clause}, and that there was no hidden selection among the others"


def _about_probabilities(finding: Finding, groups: Groups) -> Iterator[str]:
    if not finding.measure.inferred.any():
        return
    names = " and ".join(each.name for each in groups.attributes if each.is_inferred and not each.monitored)
    yield (
        f"The groups of {names} are inferred. This assumes that the probabilities are calibrated on these rows, and "
        "that within a group they say nothing of the decision."
    )
    if finding.breaking_dependence is not None:
        yield (
            "The limit would break if, within a group, the chance of approval rose by "
            f"{100 * finding.breaking_dependence:.1f} points between a probability of 0 and one of 1."
        )


def _beside_limit(value: float, limit: float) -> str:
    """With as many decimals as it takes to show which side of the limit the value is on."""
    places = next((n for n in _DECIMALS if (round(value, n) - limit) * (value - limit) > 0), _DECIMALS[0])
    return f"{value:.{places}f}"


def _figures(finding: Finding, groups: Groups, source: str) -> str:
    criterion, refuted = finding.measure.criterion, finding.status == "not_met"
    estimate, bound = (finding.nominal_estimate, finding.lower) if refuted else (finding.estimate, finding.upper)
    if estimate is None or bound is None:
        held_against = [
            groups.name(int(each)) for each in np.unique(finding.measure.high % finding.measure.group_count)
        ]
        reason = "fewer than two groups have the rows it needs"
        if held_against and finding.selection_rate:
            reason = f"the rate to divide by is 0: nobody is approved among {'; '.join(held_against[:_GROUPS_NAMED])}"
        elif held_against:
            reason = "no row gets a favourable decision"
        return f"On {source} the metric is undefined, because {reason}."
    worst = "at worst " if finding.basis == "worst_case" and not refuted else ""
    one_way, limit = finding.measure.one_way, criterion.shown(finding.limit)
    value = _beside_limit(criterion.shown(estimate), limit)
    within = ", in any one attribute," if groups.are_separate else ""
    if criterion.is_ratio:
        highest = (
            "its reference group's"
            if one_way.all()
            else "the one it is held against"
            if one_way.any()
            else "the highest"
        )
        what = f"the lowest approval rate{within} is {worst}{value} {'times' if estimate < 0 else 'of'} {highest}"
    else:
        between = "of a group behind its reference" if one_way.all() else "between groups"
        what = f"the largest gap {between} in {criterion.phrase}{within} is {worst}{value}"
    side = "at least" if refuted != criterion.is_ratio else "at most"
    return (
        f"On {source} {what}, and with {finding.confidence * 100:g}% confidence {side} "
        f"{_beside_limit(criterion.shown(bound), limit)}; the limit is {limit:g}."
    )


def _scope(finding: Finding, groups: Groups) -> Iterator[str]:
    measure, absent = finding.measure, [groups.name(group) for group in finding.absent_groups]
    if absent and finding.status != "not_met":
        others = " and others" if len(absent) > _GROUPS_NAMED else ""
        yield f"There are too few rows to measure for {'; '.join(absent[:_GROUPS_NAMED])}{others}."
    if finding.rows_needed:
        slices = np.union1d(measure.high, measure.low)
        smallest = int(slices[measure.rows[slices].argmin()]) % measure.group_count
        rows = round(measure.membership.rows[smallest])
        yield (
            f"The group {groups.name(smallest)} has {rows:,} rows; "
            f"about {finding.rows_needed:,} in each could settle it."
        )
    unknown = {each.first: int((each.codes == each.count).sum()) for each in measure.membership.divisions}
    if groups.are_separate and any(unknown.values()):
        counts = (f"{rows:,} for {', '.join(groups.describe(first))}" for first, rows in unknown.items() if rows)
        yield f"Each attribute leaves out only the rows that lack it: {', '.join(counts)}."
    elif any(unknown.values()):
        yield f"The verdict leaves out {unknown[0]:,} rows whose group is unknown."
    if small := groups.small_names:
        others = f" and {len(small) - _SMALL_GROUPS_NAMED} others" if len(small) > _SMALL_GROUPS_NAMED else ""
        yield f"It does not cover the groups below `min_group_share`: {'; '.join(small[:_SMALL_GROUPS_NAMED])}{others}."
    if finding.confidence > finding.interval_confidence:
        yield "The confidence was raised to allow for picking this model from several."
    if is_near_constant(rate := finding.selection_rate):
        yield f"The model gives nearly everyone the same decision ({rate:.1%} approved), so this says little."
