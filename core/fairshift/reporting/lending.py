"""Expected losses in words, and the warnings that keep a report from reading as good news."""

from collections.abc import Iterator

from fairshift.evaluation.lending import LEAST_LOTTERY_ROWS
from fairshift.evidence.samples import TrainingData
from fairshift.report import BadRate, Caution, PolicyComparison
from fairshift.reporting.verdict import NO_HIDDEN_SELECTION, about_the_declined

# Much worse is a quarter more bad loans, and at least a point more, which a lender's margin would feel.
_MUCH_WORSE_FACTOR, _MUCH_WORSE_POINTS = 1.25, 0.01
# Below this share, the old policy knew much that the model cannot.
_WELL_EXPLAINED = 0.8
_LOANS = 1_000

TOO_FEW_BY_LOT = Caution(
    code="few_random_approvals",
    message=f"Fewer than {LEAST_LOTTERY_ROWS} of the swap-ins were approved by lot and have an outcome. That is too "
    "few for a confidence interval, so the bad rate is given as a range.",
    remedy="Approve more of the declined by lot.",
)


def performance_assumption(data: TrainingData, basis: str) -> str:
    if basis == "test":
        return "Measured on the test rows, which were given as a fair sample of the population."
    if basis == "training_only":
        return "These figures are for new rows like the training rows, and not for the population."
    if data.population is None:
        return f"This assumes that the population shares capture the selection, and {NO_HIDDEN_SELECTION}."
    if basis == "assumed" and data.spec.random_approval:
        return "This assumes the odds of a bad outcome that the random approvals suggest for the declined."
    return f"This assumes {about_the_declined(data)}."


def describe_bad_rate(rate: BadRate, data: TrainingData) -> str:
    span, confidence = f"{rate.low:.1%} to {rate.high:.1%}", f"{data.spec.confidence * 100:g}%"
    if rate.basis != "assumed":
        source = "the test rows" if rate.basis == "test" else "the random approvals"
        return (
            f"Going by {source}, {rate.estimate:.1%} of the loans that the model approves go bad "
            f"({confidence} interval: {span})."
        )
    if data.old_decisions is None:
        unsupported = " The high end takes every approved applicant who resembles no training row to go bad."
        return (
            f"{span} of the loans that the model approves go bad. This range assumes no hidden selection: the declined "
            "could not be told from the approved, and if the old policy knew more than the columns, the rate is higher."
        ) + unsupported * (data.population is not None)
    odds = "the same odds as" if rate.declined_odds == 1 else f"{rate.declined_odds:.3g} times the odds of"
    return (
        f"{span} of the loans that the model approves go bad: the first if those whom the old policy declined do as "
        f"well as approved look-alikes, the second if they all go bad, each widened by sampling error. If they "
        f"go bad at {odds} the look-alikes, it is about {rate.estimate:.1%}."
    )


def describe_comparison(comparison: PolicyComparison) -> str:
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
        f"{comparison.old_bad_rate * _LOANS:.0f})."
    ]
    if comparison.cut_off_moved:
        sentences.append(
            "The model's cut-off was moved to that rate, where the verdict does not hold; set selection_rate to train "
            "for it."
        )
    if comparison.explained is not None:
        rest = "; the rest was chance, or knowledge that the new model lacks" * (comparison.explained < _WELL_EXPLAINED)
        sentences.append(f"The model's inputs explain {comparison.explained:.0%} of the old decisions{rest}.")
    return " ".join(sentences)


def about_losses(rate: BadRate, old_bad_rate: float | None, at_random: float) -> Iterator[Caution]:
    """`at_random` is the bad rate of all applicants."""
    lottery = (
        rate.lottery_rows_needed
        and f"A lot among the declined that approves about {rate.lottery_rows_needed:,} of the swap-ins would tell."
    )
    remedy = lottery or "Weigh the fairness gained against the losses, or try a wider limit or a lower selection_rate."
    if old_bad_rate is not None and rate.high > max(
        _MUCH_WORSE_FACTOR * old_bad_rate, old_bad_rate + _MUCH_WORSE_POINTS
    ):
        message = (
            f"The model may be much worse than the old policy: at its own cut-off up to {rate.high:.1%} of its loans "
            f"go bad, against {old_bad_rate:.1%}."
        )
        yield Caution(code="may_be_worse_than_incumbent", message=message, remedy=remedy)
    if rate.estimate > at_random + _MUCH_WORSE_POINTS:
        message = f"{rate.estimate:.1%} of the model's loans go bad, against {at_random:.1%} if it approved at random."
        remedy = "Do not use it. Check the favourable value, or try a wider limit or other inputs."
        yield Caution(code="worse_than_random", message=message, remedy=remedy)


def _more(loans: int) -> str:
    return f"{-loans:,} fewer" if loans < 0 else f"{loans:,} more"
