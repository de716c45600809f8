"""What every shape shares."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from fairshift.wording import MESSAGES, say

Interval = tuple[float, float]
LabelValue = bool | int | float | str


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

    @classmethod
    def of(cls, key: str, /, *, column: str | None = None, **values: Any) -> Self:
        """From the templates `key.message` and, if there is one, `key.remedy`. They are given the column too."""
        message, remedy = (
            say(part, column=column, **values) if part in MESSAGES.templates else None
            for part in (f"{key}.message", f"{key}.remedy")
        )
        return cls(code=key.partition(".")[0], message=message, remedy=remedy or None, column=column)
