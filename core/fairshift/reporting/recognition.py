"""Why some rows cannot stand for the population. A *doubt* is a warning that also keeps a verdict from `met`."""

from fairshift.evaluation.recognition import Recognition
from fairshift.report import Caution

_LATER_ROWS = "Use all the applicants of a later period, the declined among them."

POPULATION_IS_SAMPLE = Caution(
    code="population_repeats_training",
    message="The population rows are the training rows again, or nearly all are, so they say nothing of who was "
    "left out.",
    remedy="Give every applicant as the population, the declined among them. If you have only the approved, give no "
    "population.",
)
POPULATION_LIKE_SAMPLE = Caution(
    code="population_like_training",
    message="The population rows cannot be told from the training rows in any column. That is right if selection was "
    "random, and otherwise means that they too are only the selected.",
    remedy="Check that the population rows include those who were turned down.",
)


def about_recognition(found: Recognition, rows: str, *, verdict_met: bool) -> tuple[list[Caution], list[Caution]]:
    """The doubts, and the other warnings. `rows` is "test" or "audited"; `verdict_met` is about the model's own."""
    if found.are_own_population:
        message = "The model was tuned on these very rows, which flatters it; its own verdict allows for that."
        return [Caution(code="tuned_on_these_rows", message=message, remedy=_LATER_ROWS)] * (not verdict_met), []
    if found.training_share:
        message = (
            f"About {found.training_share:.0%} of the {rows} rows are the model's training rows. They flatter it, and "
            "say nothing of who was left out."
        )
        code = "test_repeats_training" if rows == "test" else "training_rows"
        return [Caution(code=code, message=message, remedy=_LATER_ROWS)], []
    if found.resemblance == "sample_and_not_population":
        message = (
            f"The {rows} rows look like the model's biased sample, and not like the population that it was made for."
        )
        return [Caution(code="like_training", message=message, remedy=_LATER_ROWS)], []
    message = (
        f"The {rows} rows cannot be told from the model's training rows in any column. If those were a biased sample, "
        "these are too."
    )
    remedy = "Check that they include those who were turned down."
    return [], [Caution(code="like_training", message=message, remedy=remedy)] * (found.resemblance == "sample")
