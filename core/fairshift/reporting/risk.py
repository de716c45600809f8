"""What a model's risks rest on, in words."""

from fairshift.evidence.samples import TrainingData
from fairshift.report.deployment import RiskBasis
from fairshift.reporting.verdict import NO_HIDDEN_SELECTION, about_the_declined


def risk_assumption(data: TrainingData, basis: RiskBasis) -> str:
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
