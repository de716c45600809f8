"""How to read figures by period, and warnings about dates and drifting scores."""

from collections.abc import Iterator

from fairshift.evaluation.drift import Stability
from fairshift.report import Caution, Timeline

_PERIODS_NAMED = 6
# Two fits that are five points of Gini apart on the same loans would not pass for one model.
_LIKE_GINI = 0.05
_RETRAIN = "See which columns have drifted, and train again on today's population."


def with_note(timeline: Timeline, *, gap_of_loans: bool = False) -> Timeline:
    """`gap_of_loans` says that the gaps are measured on the rows with an outcome, and the approval rates on others."""
    sentences = {
        "The model was fitted to these rows, so their figures flatter it.": timeline.fitted,
        f"The validation is the holdout: the loans from {timeline.holdout_from} on, decided by a fit to the earlier "
        "ones.": timeline.holdout_from,
        "The approval rates and gaps are those of the rows with an outcome, weighted where weights are known.": (
            timeline.rows == "training"
        ),
        "The gaps are estimated from the rows with an outcome, weighted to resemble all applicants.": gap_of_loans,
        "The Gini and the bad rate are those of the loans that were made and have ended, and not of all applicants. "
        "Recent loans have had less time to go bad.": timeline.outcomes_are_selection,
        f"Each interval holds for its {timeline.unit} alone.": True,
    }
    return timeline.model_copy(update={"note": " ".join(text for text, applies in sentences.items() if applies)})


def about_timeline(timeline: Timeline, rows: str) -> Iterator[Caution]:
    """`rows` is what to call them."""
    if timeline.undated_rows:
        yield Caution(
            code="undated_rows",
            message=f"{timeline.undated_rows:,} {rows} have no date in {timeline.column!r}. They are in no period, and "
            "count in every other figure.",
            remedy="Fill in the dates if you can.",
            column=timeline.column,
        )
    if drifted := [period.name for period in timeline.periods if period.drifted]:
        named = ", ".join(drifted[:_PERIODS_NAMED]) + " and later" * (len(drifted) > _PERIODS_NAMED)
        against = "those of all periods together" if timeline.fitted else "those that the model was made for"
        yield Caution(
            code="period_drift",
            message=f"In {named}, the scores of the {rows} differ much from {against}.",
            remedy="Find out what changed. If it will last, train on the periods since.",
            column=timeline.column,
        )


def about_scores(found: Stability) -> Iterator[Caution]:
    if found.drifted:
        message = (
            f"The scores of these rows differ much from those that the model was made for: their stability index is "
            f"{found.psi:.2f}, where chance would give about {found.chance_psi:.2f}."
        )
        yield Caution(code="score_drift", message=message, remedy=_RETRAIN)


def about_holdout(earlier_fit: float | None, delivered: float | None) -> Iterator[Caution]:
    """Both are Ginis on the loans before the holdout."""
    if earlier_fit is not None and delivered is not None and abs(earlier_fit - delivered) > _LIKE_GINI:
        yield Caution(
            code="holdout_unlike_model",
            message=f"The fit that decided the holdout is not much like the delivered model. On the earlier loans, "
            f"which both learnt from, its Gini is {earlier_fit:.2f} and the delivered model's is {delivered:.2f}.",
            remedy=f"Read the holdout's Gini against {earlier_fit:.2f}, for how well a fit lasts. To validate the "
            "delivered model itself, give a later period as the test set.",
        )


def lacks_dates(column: str, table: str, consequence: str) -> Caution:
    message = f"There is no column {column!r} in {table}, so {consequence}."
    return Caution(code="column_absent", message=message, remedy="Add the dates if you have them.", column=column)


def no_holdout(column: str, first_date: str, reason: str) -> Caution:
    return Caution(
        code="no_holdout",
        message=f"The loans from {first_date} on could not be held out for validation, because no model of the earlier "
        f"rows alone could decide them. {reason}",
        remedy="Give a later period as the test set, or leave time out for a random holdout.",
        column=column,
    )
