"""What every shape shares."""

from typing import Any

from pydantic import BaseModel, ConfigDict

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
