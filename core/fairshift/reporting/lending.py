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
    worst = "they all go bad"
    if rate.most_odds is not None:
        worst = f"they have {rate.most_odds:g} times their odds (the old score reproduces the old decisions)"
        everyone = data.applicants
        if (~np.asarray(everyone.approved) & ~np.asarray(everyone.below_cut_off)).any():
            worst += " and any whom it did not stop all go bad"
    odds = "the same odds as" if rate.declined_odds == 1 else f"{rate.declined_odds:.3g} times the odds of"
    return (
        f"{span} {go_bad}: the first if those whom the old policy declined do as "
        f"well as approved look-alikes, the second if {worst}, each widened by sampling error. If they "
        f"go bad at {odds} the look-alikes, it is about {rate.estimate:.1%}."
    )


def describe_comparison(comparison: PolicyComparison, data: TrainingData) -> str:
    best, worst = (round((end - comparison.old_bad_rate) * _LOANS) for end in comparison.new_bad_rate_range)
    gap = ""
    if comparison.old_risk_difference is not None and comparison.new_risk_difference is not None:
        gap = (
            f"the gap in approval rates goes from {comparison.old_risk_difference * 100:.1f} points to "
            f"{comparison.new_risk_difference * 100:.1f}, and "
        )
    sentences = [
        f"At the old policy's approval rate of {comparison.approval_rate:.0%}, {gap}in {_LOANS:,} loans the new model "
        f"makes at best {_more(best)} bad ones and at worst {_more(worst)} (the old policy made "
        f"{comparison.old_bad_rate * _LOANS:.0f}{_within_horizon(data)})."
    ]
    if comparison.cut_off_moved:
        sentences.append(
            "The model's cut-off was moved to that rate, where the verdict does not hold; set selection_rate to train "
            "for it."
        )
    if comparison.explained is not None:
        rest = (
            "; the rest was chance, or knowledge that the new model lacks"
            if comparison.explained < _WELL_EXPLAINED
            else ""
        )
        sentences.append(f"The model's inputs explain {comparison.explained:.0%} of the old decisions{rest}.")
    return " ".join(sentences)


def _more(loans: int) -> str:
    return f"{-loans:,} fewer" if loans < 0 else f"{loans:,} more"
