"""The one thing to do next. It follows from the verdict and the gravest warning, and never goes beyond them."""

from fairshift.report import Caution
from fairshift_service.pages.report.content import Answer
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import listed

# Each of these holds warnings, gravest first, and the step that each calls for.
# Under the first, not even the verdict can be taken as read.
_BEFORE_THE_VERDICT = {
    "favourable_value": "Check the favourable value before anything else.",
    "worse_than_random": "Do not use this model.",
    "label_leak": "Check an input that may give the outcome away.",
}
_ABOUT_THE_MODEL = {
    "near_constant": "Train a model that tells applicants apart.",
    "protected_proxy": "Take out the input that copies a protected column, and train again.",
    "direction_reversed": "Hold each column to its direction, and train again.",
}
# The doubts that keep a verdict open, which it quotes: about test rows where it rests on them, or about the population.
_TEST_DOUBTS = ("test_repeats_training", "test_unlike_population", "like_training")
_POPULATION_DOUBTS = ("population_repeats_training",)
# What stands between a model that meets its limit and its use.
_BEFORE_USE = {
    "rule_not_applied": "Decide on a rule that the old policy kept, and this one does not.",
    "rule_inferred": "Confirm the inferred rule, or drop it.",
    "may_be_worse_than_incumbent": "Weigh the losses before you use this model.",
}

_COUNT_DECISIONS = "Audit the model on all who applied in a period, approved or not, with their protected columns."
_COUNT_OUTCOMES = "Only outcomes can check it: approve some of the declined by lot, and train again once they are in."


def advice(view: ReportView) -> tuple[Answer, Caution | None]:
    """The step, and the warning that it gives in full, if any."""
    status, steps = view.verdict.status, dict(_BEFORE_THE_VERDICT)
    quoted: tuple[str, ...] = ()
    if status != "not_met":
        steps |= _ABOUT_THE_MODEL
    if status == "inconclusive" and (view.verdict.basis != "test" or view.doubts_test):
        quoted = _TEST_DOUBTS if view.verdict.basis == "test" else _POPULATION_DOUBTS
        steps |= dict.fromkeys(quoted, "Find rows that stand for the population, and train again.")
    if status == "met":
        steps |= _BEFORE_USE
    if warning := next((each for code in steps for each in view.report.warnings if each.code == code), None):
        message = "" if warning.code in quoted else warning.message
        return Answer(steps[warning.code], f"{message} {warning.remedy or ''}".strip()), warning
    by_status = {"met": _met, "conditional": _conditional, "inconclusive": _inconclusive, "not_met": _not_met}
    return by_status[status](view), None


def _met(view: ReportView) -> Answer:
    uncovered = [each for each in view.comparisons if not each.constrained]
    if beyond := [f"{each.column} = {each.group}" for each in uncovered if each.status == "not_met"]:
        detail = (
            f"The gap is beyond the limit for {listed(beyond)}. To hold a group to the limit, list its column in "
            "protected or lower min_group_share, and train again."
        )
        return Answer("Look at the groups that the verdict does not cover.", detail)
    if view.report.money and view.report.money.profit.high < 0:
        detail = "If the gain and the loss are right, approve fewer, or train again with profit as the objective."
        return Answer("Check why it loses money.", detail)
    step = "Take it to review, with the warnings below." if view.report.warnings else "Take it to review."
    alternatives = "A search for alternatives shows whether another model is as fair at less cost."
    if view.report.search_id:
        alternatives = "Bring the search that it came from, which records what else was tried."
    return Answer(step, f"{alternatives} Once this model is in use, audit it on new applicants.")


def _conditional(view: ReportView) -> Answer:
    if view.spec.get("group_probabilities"):
        check = "Only recorded groups can check it: audit the model on applicants who gave theirs."
    else:
        check = _COUNT_OUTCOMES if view.criterion.outcomes else _COUNT_DECISIONS
    return Answer("Check the assumption before you rely on it.", f"This is not a pass. {check}")


def _inconclusive(view: ReportView) -> Answer:
    verdict = view.verdict
    if verdict.basis == "training_only":
        step = "Train again with every applicant, the declined among them, as the population."
    elif verdict.estimate is None:
        step = "Train again with rows of every group, and a cut-off that approves some of them."
    elif verdict.rows_needed:
        step = "Train again with more rows, or with small groups merged or only monitored (min_group_share)."
    elif verdict.basis == "test":
        step = "Train again with these applicants as the population, so that the limit is held on them."
    else:
        step = "More rows would narrow the bound. A search for alternatives may find a model with room to spare."
    return Answer("Do not rely on its fairness yet.", step)


def _not_met(view: ReportView) -> Answer:
    report = view.report
    if report.algorithm.startswith("paper:"):
        step = "The paper's algorithms do not enforce the limit. Train again with rflearn1 or rflearn2."
    elif view.spec.get("constrain") is False:
        step = "It was trained with no limit enforced, as a baseline. Use a model that was held to the limit."
    elif report.verdict.basis == "test" and view.doubts_test:
        step = (
            "Find out whether the test rows are like your applicants. If so, train again with them as the population."
        )
    elif report.verdict.basis == "test":
        step = "Train again with applicants like the test rows as the population, so that the limit is held on them."
    else:
        step = "Search for alternatives: another learner, or fewer of the columns that carry the gap, may meet it."
    return Answer("Do not use this model where the limit must hold.", step)
