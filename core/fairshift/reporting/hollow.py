"""Why a model that is within the limit may still not be called fair."""

from collections.abc import Iterator

from fairshift.evidence.samples import TrainingData
from fairshift.report import Caution
from fairshift.solver.problem import MOST_RATE_ERROR

# Ten loans of the rarer outcome is the usual least for a single coefficient, and fifty in all the least from which a
# model's ranking is more than chance. With fewer, the limit would be met by what amounts to a lottery.
_LEAST_LOANS, _LEAST_OF_EACH_OUTCOME = 50, 10


def about_hollow_model(data: TrainingData, rate: float) -> Iterator[Caution]:
    """`rate` is the share that the model approves."""
    loans, good = len(data.train), int(data.train.labels.sum())
    if loans < _LEAST_LOANS or min(good, loans - good) < _LEAST_OF_EACH_OUTCOME:
        yield Caution(
            code="few_loans",
            message=f"The model was learnt from {loans:,} loans, and needs {_LEAST_LOANS}, with "
            f"{_LEAST_OF_EACH_OUTCOME} of each outcome, to be more than chance.",
            remedy="Train on more loans.",
        )
    if (wanted := data.spec.selection_rate) is not None and abs(rate - wanted) > MOST_RATE_ERROR:
        yield Caution(
            code="selection_rate_missed",
            message=f"The model approves {rate:.1%} and not {wanted:.1%}, because many rows have the same score, so "
            "the limit is not shown at the share that was asked for.",
            remedy="Add a column that tells those rows apart, or ask for the share that the ties allow.",
        )
