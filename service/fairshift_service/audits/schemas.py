"""An audit as clients see it."""

from datetime import datetime
from typing import Any

from fairshift.report import Audit


class StoredAudit(Audit):
    id: str
    created_at: datetime
    model_id: str | None
    """Null for decisions that were made elsewhere."""
    dataset: str
    """It may have been deleted since."""
    dataset_name: str | None = None
    model_name: str | None = None
    """These two are as they were at the audit."""
    spec: dict[str, Any]
    """The options that were given."""
