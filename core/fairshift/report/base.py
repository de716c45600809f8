"""What every shape shares."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from fairshift.wording import MESSAGES, say

Interval = tuple[float, float]
LabelValue = bool | int | float | str
Basis = Literal[
    "population",  # rows of everyone who applies
    "test",  # test rows that are a fair sample of those, with every outcome
    "observed",  # the old policy's own loans
    "random_approvals",  # outcomes of the declined, inferred from a lottery among them
    "assumed",  # the same, inferred at stated odds
    "inferred_outcomes",  # a gap between groups that needs either kind
    "reweighted",  # the loans, weighted to resemble population rows
    "shares",  # the same, to census tables
    "worst_case",  # the loans, at the worst weighting within rho
    "training_only",  # the loans as they are, which say nothing of the population
]
"""What a figure rests on."""


class Record(BaseModel):
    """Plain data whose fields read as attributes or, as in its JSON, by key."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    def __getitem__(self, name: str) -> Any:
        if name not in type(self).model_fields:
            raise KeyError(name)
        return getattr(self, name)


class Caution(Record):
    """Something that the reader should know before relying on a result."""

    code: str
    message: str
    remedy: str | None = None
    """What to do about it."""
    column: str | None = None
    reservation: str | None = None
    """What this case holds against a verdict of `met`, where the code alone does not say."""

    @classmethod
    def of(cls, key: str, /, *, column: str | None = None, **values: Any) -> Self:
        """From the templates `key.message` and, if there are any, `key.remedy` and `key.reservation`. They are given
        the column too."""
        keys = {part: f"{key}.{part}" for part in ("message", "remedy", "reservation")}
        said = {part: say(own, column=column, **values) for part, own in keys.items() if own in MESSAGES.templates}
        return cls(code=key.partition(".")[0], column=column, **{part: text for part, text in said.items() if text})
