"""The warnings under which a limit that is met is still not good news. Such a verdict says so, and is never green.

A warning is one if it puts the verdict in doubt, shows unfairness that the verdict does not cover, or speaks against
using the model. The others tell how rows were read, how precise a figure is, or how applicants have changed.
"""

from collections.abc import Collection, Sequence

from fairshift.report import Caution, Verdict
from fairshift.report.search import Candidate

MET = "The limit is met on the population"
_NEVER_APPROVED = "the model may approve applicants of a kind that the old policy never did"
# Gravest first. A code that is grave only in some cases has a `reservation` template beside its message instead.
RESERVATIONS = {
    "favourable_value": "the favourable value may be the wrong one",
    "worse_than_random": "the model does worse than approving at random",
    "label_leak": "an input may give the outcome away",
    "near_constant": "nearly everyone gets the same decision",
    "group_beyond_limit": "a monitored or small group is beyond the limit",
    "test_beyond_limit": "the test rows are beyond the limit",
    "population_like_training": "the population rows may be only those who were approved",
    "constraint_not_met": "the fit did not keep its own constraint",
    "protected_proxy": "an input copies a protected column",
    "direction_reversed": "a column's effect was turned round",
    "category_reversed": "a category's effect was turned round",
    "rule_not_applied": _NEVER_APPROVED,
    "rule_suggested": _NEVER_APPROVED,
    "rule_inferred": "the policy has an inferred rule that nobody has confirmed",
    "ceiling_exceeded": "the bad rate is above its ceiling",
    "loses_money": "the policy loses money",
    "may_be_worse_than_incumbent": "the model's bad rate may be well above the old policy's",
    "earns_less_than_incumbent": "the policy earns less than the old one",
    "uploaded": "the model was uploaded, and its report cannot be checked here",
}


def qualified(verdict: Verdict, warnings: Sequence[Caution]) -> Verdict:
    """The verdict with what these warnings hold against it."""
    if verdict.status != "met":
        return verdict
    by_code = _by_code({each.code for each in warnings})
    by_case = {each.code: each.reservation for each in warnings if each.reservation}
    verdict = verdict.model_copy(update={"reservations": by_code | by_case})
    return verdict.model_copy(update={"summary": qualified_summary(verdict, ())})


def reservations_of(verdict: Verdict, warning_codes: Collection[str]) -> dict[str, str]:
    """Each code with its clause. The codes add what a verdict that was stored earlier does not hold."""
    return _by_code(warning_codes) | verdict.reservations if verdict.status == "met" else {}


def reservations_of_candidate(candidate: Candidate) -> Collection[str]:
    """One that keeps a search's limit is a pass there, even where its own verdict is not `met`."""
    if candidate.keeps_limit and candidate.verdict and candidate.verdict.status != "met":
        # Its codes do not tell a bad rate that may be worse from one that is. The search's own figures do.
        return _by_code(set(candidate.warning_codes) - {"may_be_worse_than_incumbent"}).values()
    return reservations_of(candidate.verdict, candidate.warning_codes).values() if candidate.verdict else ()


def reservation(verdict: Verdict, warning_codes: Collection[str]) -> str:
    return but(reservations_of(verdict, warning_codes).values())


def but(clauses: Collection[str]) -> str:
    """The words that follow "met", from ", but" on. Empty if nothing speaks against it."""
    *others, last = [*dict.fromkeys(clauses)] or [""]
    return f", but {', '.join(others)}, and {last}" if others else last and f", but {last}"


def qualified_summary(verdict: Verdict, warning_codes: Collection[str]) -> str:
    """The verdict's summary, with the reservation in its first sentence."""
    if not (against := reservation(verdict, warning_codes)):
        return verdict.summary
    return f"{MET}{against}. {verdict.summary.partition('. ')[2]}".strip()


def _by_code(codes: Collection[str]) -> dict[str, str]:
    return {code: clause for code, clause in RESERVATIONS.items() if code in codes}
