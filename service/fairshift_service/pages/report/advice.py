"""What must be done before a model goes live, in order. A step that blocks is a cause for which `models/gate.py` would
refuse the model. Every grave warning has a step, and only the steps' details give way on a crowded page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from fairshift.reporting.reservations import RESERVATIONS
from fairshift_service.models.schemas import SignOff
from fairshift_service.pages.labels import in_form_words
from fairshift_service.pages.report.content import Answer, Step
from fairshift_service.pages.report.view import AuditView, ReportView, View
from fairshift_service.pages.wording import clipped, counted, percent, width

# Each of these holds warnings, gravest first, and the step that each calls for.
# Under the first, not even the verdict can be taken as read.
_BEFORE_THE_VERDICT = {
    "favourable_value": "Check the favourable value before anything else",
    "worse_than_random": "Do not use this model, which does worse than approving at random",
    "label_leak": "Check an input that may give the outcome away",
    "old_decision_input": "Take out an input that records the old decision",
}
_ABOUT_FAIRNESS = {
    "protected_proxy": "Take out an input that copies a protected column",
    "protected_input": "Decide whether an input may record a protected characteristic",
    "near_constant": "Find out why nearly everyone gets the same decision",
    "test_beyond_limit": "Find out why the test rows are beyond the limit",
    "constraint_not_met": "Train again, since the fit did not keep its constraint",
    "population_like_training": "Check that the population includes the declined",
}
_ABOUT_LENDING = {
    "rule_not_applied": "Decide on a rule that the old policy kept, and this one does not",
    "direction_reversed": "Hold an input to the direction that its outcomes show",
    "ceiling_exceeded": "Find out why the bad rate is above its ceiling",
    "may_be_worse_than_incumbent": "Weigh its bad loans against the old policy's",
    "risks_off": "Find out why the loans do not go bad as the risks expected",
    "rule_suggested": "Decide on what may have been a rule of the old policy",
    "rule_unmet": "Check how a rule is written",
    "category_reversed": "Check a value that scores better than its loans did",
    "open_loans": "Allow for the loans that are still open",
    "drift": "Find out why the applicants have changed",
    "score_drift": "Find out why the scores have drifted",
}
# These have steps that are worked out from the figures, which a report of an earlier release has without the warning.
_FROM_FIGURES = {"rule_inferred", "group_beyond_limit", "loses_money", "earns_less_than_incumbent"}
# A longer list is not read. Further steps share one item, but for those that block.
_MOST_STEPS = 6
# Characters. All steps together may take about a dozen lines, and each title takes one of them.
_ROOM, _LINE = 1_500, 100
# Characters of the columns or rules that a step or the small print names.
_LONGEST_NAMES = 36

_COUNT_DECISIONS = "Audit the model on all who applied in a period, approved or not, with their protected columns."
_COUNT_OUTCOMES = "Only outcomes can check it: approve some of the declined by lot, and train again once they are in."
_RELY = "Do not rely on its fairness yet"


def advice(view: ReportView) -> Answer:
    report = view.report
    signed = report if isinstance(report, SignOff) else SignOff()  # only the service keeps reviews and audits
    steps = [
        *_of_warnings(view, _BEFORE_THE_VERDICT),
        *_blocking(view, signed),
        *_of_verdict(view),
        *_of_uncovered(view),
        *_of_warnings(view, _ABOUT_FAIRNESS),
        *_of_other_reservations(view),
        *_of_losses(view),
        *_of_warnings(view, _ABOUT_LENDING),
    ]
    if blocks := sum(step.blocks for step in steps):
        headline = f"It is blocked on {counted(blocks, 'point')}."
        if others := len(steps) - blocks:
            headline += f" {others:,} more {'is' if others == 1 else 'are'} open."
    elif steps:
        headline = f"Nothing blocks it, but it has {counted(len(steps), 'open point')}."
    else:
        headline = "Nothing blocks it, and it has been approved." if signed.review else "Nothing blocks it."
    tone = "not_met" if blocks else "conditional" if steps else ""
    steps = _shortened(steps)
    if signed.review is None:
        steps.append(Step("Have it reviewed by someone who did not train it"))
    later = "A model is also held back if it lacks a required review, or needs a column that the live one does not."
    small_print = " ".join([*_left_out(view), *_pointer(view), later])
    topic = "What must be done before it goes live?"
    return Answer(headline, "", steps=_fitted(steps), small_print=small_print, id="advice", topic=topic, tone=tone)


def audit_advice(view: AuditView, *, holds_back: bool) -> Answer:
    """`holds_back` says that this is a model's audit by its own question, whose failure the gate counts."""
    steps = list(_of_warnings(view, _BEFORE_THE_VERDICT))
    if view.verdict.status == "not_met":
        gate = "Until a later audit meets the limit, the model cannot be put live without an override."
        steps.append(Step("Replace or retrain what made these decisions", gate if holds_back else ""))
    elif view.verdict.status == "inconclusive":
        detail = "Audit all the applicants of a longer or later period, the declined among them."
        if view.criterion.outcomes and view.audit.metrics.accuracy is None:
            detail = "No number of rows can settle this criterion while some lack an outcome. Audit the approval rates."
        steps.append(Step(_RELY, detail))
    elif view.verdict.status == "conditional":
        steps.append(Step("Check the assumption before you rely on it", "This is not a pass."))
    steps += [*_of_uncovered(view), *_of_warnings(view, _ABOUT_FAIRNESS), *_of_other_reservations(view)]
    steps += _of_warnings(view, _ABOUT_LENDING)
    headline = f"It has {counted(len(steps), 'open point')}." if steps else "Nothing, until the next audit."
    answer = Answer(headline, "", steps=_fitted(_shortened(steps)), small_print=" ".join(_pointer(view)), id="advice")
    tone = "not_met" if view.verdict.status == "not_met" else "conditional" if steps else ""
    return replace(answer, topic="What must be done?", tone=tone)


def _shortened(steps: Sequence[Step]) -> list[Step]:
    further = [step for step in steps[_MOST_STEPS:] if not step.blocks]
    if len(further) <= 1:
        return list(steps)
    together = Step(f"And {len(further)} more", " ".join(f"{step.action}." for step in further), is_kept=True)
    return [*(step for step in steps if step not in further), together]


def _fitted(steps: Sequence[Step]) -> list[Step]:
    """The gravest steps keep their details, as far as there is room. The warnings' own section has the others."""
    room, fitted = _ROOM - sum(_LINE + (width(step.detail) if step.is_kept else 0) for step in steps), []
    for step in steps:
        without_remedy = step._replace(detail=" ".join(each.message for each in step.told), told=())
        fitting = (each for each in (step, without_remedy) if width(in_form_words(each.detail)) <= room)
        fitted.append(step if step.is_kept else next(fitting, step._replace(detail="", told=())))
        room -= 0 if step.is_kept else width(in_form_words(fitted[-1].detail))
    return fitted


def _of_warnings(view: View, titles: Mapping[str, str]) -> Iterator[Step]:
    for code, title in titles.items():
        if own := [each for each in view.warnings if each.code == code]:
            texts = [*(each.message for each in own), *dict.fromkeys(each.remedy for each in own)]
            yield Step(title, " ".join(filter(None, texts)), _names(each.column for each in own), told=own)


def _of_other_reservations(view: View) -> Iterator[Step]:
    """The warnings that are grave only in some cases, and any that has no step of its own."""
    known = _FROM_FIGURES.union(_BEFORE_THE_VERDICT, _ABOUT_FAIRNESS, _ABOUT_LENDING)
    clauses = {each.code: each.reservation or RESERVATIONS.get(each.code) for each in view.warnings}
    titles = {code: f"Check this: {clause}" for code, clause in clauses.items() if clause and code not in known}
    return _of_warnings(view, titles)


def _names(names: Iterable[str | None]) -> str:
    return clipped("; ".join(dict.fromkeys(filter(None, names))), _LONGEST_NAMES)


def _blocking(view: ReportView, signed: SignOff) -> Iterator[Step]:
    if view.verdict.status == "not_met":
        yield Step("Train a model that meets the limit", _to_meet_it(view), blocks=True)
    if signed.failing_audit:
        detail = "Train again, or show in a later audit that it meets its own limit."
        yield Step("Clear the audit that found it beyond the limit", detail, blocks=True)
    if inferred := [rule for rule in view.rules if rule.inferred]:
        one = len(inferred) == 1
        title = f"Confirm or drop the inferred rule{'' if one else 's'}"
        stops = f"It stops {percent(inferred[0].share)} of the applicants, and was" if one else "Each was"
        detail = (
            f"{stops} read from the old decisions, whose discrimination it may carry on. Train again with it in "
            "`rules`, or with `infer_rules` off."
        )
        yield Step(title, detail, _names(rule.conditions for rule in inferred), blocks=True)
    if signed.review == "reject":
        detail = "It needs that reviewer's approval, or an admin's override. “Sign-off” has the comment."
        yield Step("Answer the review that rejects it", detail, blocks=True)


def _to_meet_it(view: ReportView) -> str:
    if view.report.algorithm.startswith("paper:"):
        return "The paper's algorithms do not enforce the limit. Train again with RFLearn1 or RFLearn2."
    if view.spec.get("constrain") is False:
        return "This one was trained with no limit enforced, as a baseline."
    if view.verdict.basis == "test" and view.doubts_test:
        return (
            "Find out whether the test rows are like your applicants. If so, train again with them as the population."
        )
    if view.verdict.basis == "test":
        return "Train again with applicants like the test rows as the population, so that the limit is held on them."
    if any(view.is_beyond(rule.disparity_alone) for rule in view.rules):
        return "Start with the knock-out rules, which are beyond it before any score."
    return "Search for alternatives: another kind of model, or fewer of the columns that carry the gap, may meet it."


def _of_verdict(view: ReportView) -> Iterator[Step]:
    """For one that is no pass, and that the gate lets through."""
    if view.verdict.status == "inconclusive":
        yield Step(_RELY, _to_settle_it(view))
    elif view.verdict.status == "conditional":
        check = _COUNT_OUTCOMES if view.criterion.outcomes else _COUNT_DECISIONS
        if view.criterion.outcomes and view.has_lottery:
            check = "Check that the random approvals were drawn by lot, and that nobody chose among them."
        if any(name in view.protected for name in view.spec.get("group_probabilities") or ()):
            check = "Only recorded groups can check it: audit the model on applicants who gave theirs."
        yield Step("Check the assumption before you rely on it", f"This is not a pass. {check}")


def _to_settle_it(view: ReportView) -> str:
    verdict, codes = view.verdict, view.warning_codes
    if "population_repeats_training" in codes or (verdict.basis == "test" and view.doubts_test):
        return "Find rows that stand for the population, the declined among them, and train again."
    if verdict.basis == "training_only":
        return "Train again with every applicant, the declined among them, as the population."
    if "few_loans" in codes:
        return "Train again on more loans."
    if "rule_unmeasured" in codes:
        return "Train again with every applicant and their groups, which show on whom the rules fall."
    if verdict.estimate is None:
        return "Train again with rows of every group, and a cut-off that approves some of them."
    if verdict.rows_needed:
        return "Train again with more rows, or with small groups merged or put under `min_group_share`."
    if verdict.basis == "test":
        return "Train again with these applicants as the population, so that the limit is held on them."
    return "More rows would narrow the bound. A search for alternatives may find a model with room to spare."


def _of_uncovered(view: View) -> Iterator[Step]:
    if "group_beyond_limit" in view.warning_codes:
        failing = [each for each in view.comparisons if not each.constrained and view.is_failing(each)]
        small = ["lower `min_group_share`"] if any(each.column in view.protected for each in failing) else []
        monitored = ["move its column to `protected`"] if any(e.column not in view.protected for e in failing) else []
        remedy = next((each.remedy or "" for each in view.warnings if each.code == "group_beyond_limit"), "")
        title = "Decide on the groups beyond the limit that the verdict does not cover"
        detail = f"To hold one to the limit, {' or '.join([*monitored, *small])}." if failing else remedy
        yield Step(title, detail, _names(each.column for each in failing))


def _of_losses(view: ReportView) -> Iterator[Step]:
    for_profit = "" if view.is_for_profit else "Setting `objective` to `profit` may win some back."
    if "loses_money" in view.warning_codes:
        yield Step(
            "Check why it loses money", f"If the gain and the loss are right, approve fewer. {for_profit}".strip()
        )
    elif "earns_less_than_incumbent" in view.warning_codes:
        yield Step("Weigh its profit, which even at best is below the old policy's", for_profit)


def _left_out(view: View) -> Iterator[str]:
    """An identifier or a constant is left out too, but nobody would miss it."""
    if columns := [each.column for each in view.warnings if each.code.endswith("_left_out")]:
        yield f"Left out of the model: {clipped('; '.join(filter(None, columns)), _LINE)}."


def _pointer(view: View) -> Iterator[str]:
    if view.warnings:
        yield f"It has {counted(len(view.warnings), 'warning')} in all: see “Warnings”."
