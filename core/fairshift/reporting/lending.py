"""Expected losses and risks in words, with what they rest on."""

import numpy as np

from fairshift.evidence.training_data import TrainingData
from fairshift.report import BadRate, Basis, PolicyComparison
from fairshift.reporting.verdict import NO_HIDDEN_SELECTION, about_the_declined
from fairshift.wording import say

# Below this share, the old policy knew much that the model cannot.
_WELL_EXPLAINED = 0.8
_LOANS = 1_000


def _within_horizon(data: TrainingData) -> str:
    return "" if data.spec.horizon is None else f" within {data.spec.horizon} months"


def about_horizon(data: TrainingData) -> str:
    """A sentence to follow an assumption, with a leading space; empty for a loan's whole life."""
    if data.book is None or data.book.horizon is None:
        return ""
    projected = ", which for young loans is projected" if data.book.projected else ""
    return f" A loan is bad if it goes bad{_within_horizon(data)}{projected}."


def performance_assumption(data: TrainingData, basis: Basis) -> str:
    if basis == "test":
        return "Measured on the test rows, which were given as a fair sample of the population."
    if basis == "training_only":
        return "These figures are for new rows like the training rows, and not for the population."
    if data.population is None:
        return f"This assumes that the population shares capture the selection, and {NO_HIDDEN_SELECTION}."
    if basis == "assumed" and data.has_lottery:
        return "This assumes the odds of a bad outcome that the random approvals suggest for the declined."
    return f"This assumes {about_the_declined(data)}."


def risk_assumption(data: TrainingData, basis: Basis) -> str:
    if basis == "training_only":
        return (
            "The risks are those of rows like the training rows. If those were selected, the population's may differ."
        )
    if basis != "reweighted":
        return f"The risks are calibrated on all applicants. They assume {about_the_declined(data)}."
    weighted = "the population shares" if data.population is None else "the population"
    return (
        f"The risks are calibrated on the training rows, weighted to match {weighted}. They assume "
        f"{NO_HIDDEN_SELECTION}: the declined have the same odds of a bad outcome as approved look-alikes."
    )


def describe_bad_rate(rate: BadRate, data: TrainingData) -> str:
    span, confidence = f"{rate.low:.1%} to {rate.high:.1%}", f"{data.spec.confidence * 100:g}%"
    go_bad = f"of the loans that the model approves go bad{_within_horizon(data)}"
    if rate.basis == "random_approvals":
        return say(
            "lottery.bad_rate", rate=rate, who="model", confidence=data.spec.confidence, most_odds=rate.most_odds
        )
    if rate.basis == "test":
        return f"Going by the test rows, {rate.estimate:.1%} {go_bad} ({confidence} interval: {span})."
    if data.old_decisions is None:
        unsupported = " The high end takes every approved applicant who resembles no training row to go bad."
        return (
            f"{span} {go_bad}. This range assumes no hidden selection: the declined "
            "could not be told from the approved, and if the old policy knew more than the columns, the rate is higher."
        ) + ("" if data.population is None else unsupported)
    worst = "their all going bad"
    if rate.most_odds is not None:
        worst = f"their having {rate.most_odds:g} times the odds (the old score reproduces the old decisions)"
        everyone = data.applicants
        if (~np.asarray(everyone.approved) & ~np.asarray(everyone.below_cut_off)).any():
            worst += ", with any whom it did not stop all going bad"
    odds = "the same odds as" if rate.declined_odds == 1 else f"{rate.declined_odds:.3g} times the odds of"
    return (
        f"{span} {go_bad}: about {rate.estimate:.1%} if the declined go bad at {odds} approved look-alikes. The range "
        f"has sampling error, and runs from their doing as well as those to {worst}."
    )


def describe_comparison(comparison: PolicyComparison, data: TrainingData) -> str:
    sentences = [
        f"At the old policy's approval rate of {comparison.approval_rate:.0%}, {_gap_change(comparison, data)}in "
        f"{_LOANS:,} loans the new model makes {_more_bad_loans(comparison)} (the old policy made "
        f"{comparison.old_bad_rate * _LOANS:.0f}{_within_horizon(data)})."
    ]
    if comparison.cut_off_moved:
        sentences.append("The model's cut-off was moved to that rate, where the verdict does not hold.")
    if beyond := [each for each in comparison.groups if not each.constrained and each.status == "not_met"]:
        sentences.append(say("uncovered_changes", groups=beyond, is_moved=comparison.cut_off_moved))
    if comparison.explained is not None:
        rest = (
            "; the rest was chance, or knowledge that the new model lacks"
            if comparison.explained < _WELL_EXPLAINED
            else ""
        )
        sentences.append(f"The model's inputs explain {comparison.explained:.0%} of the old decisions{rest}.")
    return " ".join(sentences)


def _gap_change(comparison: PolicyComparison, data: TrainingData) -> str:
    """A clause to precede another; empty if the applicants' groups are not known."""
    old, new = comparison.old_impact_ratio, comparison.new_impact_ratio
    if data.spec.fairness.is_ratio and old is not None and new is not None:
        return f"the impact ratio goes from {old:.3f} to {new:.3f}, and "
    old, new = comparison.old_risk_difference, comparison.new_risk_difference
    if old is None or new is None:
        return ""
    gap = "the gap in approval rates behind the reference" if data.spec.reference else "the gap in approval rates"
    return f"{gap} goes from {old * 100:.1f} points to {new * 100:.1f}, and "


def _more_bad_loans(comparison: PolicyComparison) -> str:
    best, worst = (round((end - comparison.old_bad_rate) * _LOANS) for end in comparison.new_bad_rate_range)
    if best > 0:
        return f"{best:,} to {worst:,} more bad ones"
    if worst < 0:
        return f"{-worst:,} to {-best:,} fewer bad ones"
    at_best, at_worst = f"{-best:,} fewer" if best else "as many", f"{worst:,} more" if worst else "as many"
    return f"at best {at_best} bad ones and at worst {at_worst}"
