"""How a reply says that it was scored while the database was down."""

from fairshift.report import Caution
from fairshift_service.models.cache import Served


def stale_headers(served: Served) -> dict[str, str]:
    return {} if served.stale_seconds is None else {"Fairshift-Stale": str(served.stale_seconds)}


def stale_warnings(served: Served) -> list[Caution]:
    if served.stale_seconds is None:
        return []
    message = (
        f"The database cannot be reached. This is the model that the name stood for {served.stale_seconds:,} s ago."
    )
    return [Caution(code="stale_model", message=message, remedy="If an alias may have moved since, check model_id.")]
