"""A key as clients send and see it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from fairshift.report import Record

Role = Literal["admin", "developer", "reviewer", "scorer"]  # as in `web/roles.py`, which the client may not import


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field(
        min_length=1,
        max_length=100,
        description="Who holds it. Records keep this as their `actor`, so a name stands for one holder for good.",
        examples=["model-risk"],
    )
    role: Role

    @field_validator("name")
    @classmethod
    def _cannot_mislead(cls, name: str) -> str:
        # The names of the environment's keys have a colon.
        if ":" in name or not name.isprintable():
            raise ValueError("a name may hold no colon, and no character that does not print")
        return name


class Key(Record):
    id: str
    name: str
    role: Role
    created_at: datetime
    actor: str | None
    """Who made it. Null for the first key of a server that had none."""
    revoked_at: datetime | None
    revoked_by: str | None


class NewKey(Key):
    key: str
    """The secret. Only its hash is kept, so no later reply has it."""
