"""What a search may be asked to try."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

from fairshift.spec import LearnerName, Number, Spec

# A quarter measures a gap or a bad rate with twice the error of all rows, and leaves the models much like those that
# all rows would give.
USUAL_HOLD_BACK = 0.25
USUAL_DROPS = (
    2  # the two columns that carry most of the gap, alone and together: three more models for each of the rest
)
# Each model is a whole job, and narrows every verdict's share of the risk.
MOST_MODELS = 100


class SearchOptions(BaseModel):
    """Every learner is tried at every limit, with all inputs and with each choice of inputs dropped."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    learners: list[LearnerName] | None = Field(default=None, min_length=1)
    """By default the spec's own, `logistic` and `boosted_trees`."""
    limits: list[Annotated[Number, Field(gt=0, le=1)]] | None = Field(default=None, min_length=1)
    """Values of `tolerance`, or of `min_ratio` for `impact_ratio`. By default the spec's, and one twice as strict."""
    drop_features: (
        StrictBool
        | Annotated[StrictInt, Field(ge=0)]
        | list[StrictStr | Annotated[list[StrictStr], Field(min_length=1)]]
    ) = USUAL_DROPS
    """A number n drops each of the n inputs that carry most of the plain model's gap, and then all n. Or a list, of
    inputs to drop alone and of lists to drop together."""
    hold_back: Number | None = Field(default=None, ge=0.05, le=0.5)
    """The share of the rows that no model is fitted to, and all are compared on. By default 0.25, or none beside a
    test set with `test_is_population`, which takes their place."""


class SearchSpec(Spec):
    """A job's spec, and what to vary in it."""

    search: SearchOptions = SearchOptions()
