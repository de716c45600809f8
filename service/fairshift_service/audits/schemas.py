"""An audit as clients see it."""

from datetime import datetime
from typing import Any

from pydantic import Field

from fairshift.report import Audit


class AuditResult(Audit):
    inherited: dict[str, Any] = Field(default={})
    """The options that were taken from the model, but for those at their defaults."""
    changed: list[str] = Field(default=[])
    """The options by which it asks another question than the model's own, such as a looser limit or other groups."""


class StoredAudit(AuditResult):
    id: str
    created_at: datetime
    actor: str | None = None
    """The name of the key that asked for it."""
    model_id: str | None
    """Null for decisions that were made elsewhere."""
    dataset: str
    """It may have been deleted since."""
    dataset_name: str | None = None
    model_name: str | None = None
    """These two are as they were at the audit."""
    spec: dict[str, Any]
    """The options that were given."""
