"""What a search may be asked to try."""

from typing import Annotated

from pydantic import Field, StrictBool, StrictInt, StrictStr

from fairshift.options import MOST_COLUMNS, Options, option
from fairshift.spec import LearnerName, Number, Spec

# A quarter measures a gap or a bad rate with twice the error of all rows, and leaves the models much like those that
# all rows would give.
USUAL_HOLD_BACK = 0.25
# The two columns that carry most of the gap, alone and together: three more models for each of the rest.
USUAL_DROPS = 2
# Each model is a whole job, and narrows every verdict's share of the risk.
MOST_MODELS = 100

_Inputs = list[StrictStr | Annotated[list[StrictStr], Field(min_length=1)]]


class SearchOptions(Options):
    """Every learner is tried at every limit, with all inputs and with each choice of inputs dropped."""

    learners: list[LearnerName] | None = option("Kinds of model to try", "search", None, min_length=1, most=MOST_MODELS)
    """The learners to try. By default the job's own, logistic regression and boosted trees."""
    limits: list[Annotated[Number, Field(gt=0, le=1)]] | None = option(
        "Limits to try", "search", None, min_length=1, most=MOST_MODELS
    )
    """Values of the criterion's limit. By default the job's own, and one twice as strict. Only a model that keeps the
    job's own is recommended."""
    drop_features: StrictBool | Annotated[StrictInt, Field(ge=0)] | _Inputs = option(
        "Try without these", "search", USUAL_DROPS, most=MOST_COLUMNS
    )
    """How many of the inputs that carry most of the gap to drop, each alone and then all together; or which inputs.

    A list within the list is dropped together."""
    hold_back: Number | None = option(
        "Share of the rows kept for the comparison", "search", None, ge=0.05, le=0.5, fold="How candidates are compared"
    )
    """The share of the rows that no candidate learns from, and all are compared on. By default 0.25.

    A test set with `test_is_population` takes their place."""


class SearchSpec(Spec):
    """A job's spec, and what to vary in it."""

    search: SearchOptions = SearchOptions()
