"""How a route asks for what the app was built with."""

from typing import Annotated, Any

from fastapi import Depends, Request

from fairshift_service.audits.store import Audits
from fairshift_service.datasets.store import Datasets
from fairshift_service.models.aliases import Aliases
from fairshift_service.models.cache import ModelCache
from fairshift_service.models.store import Models
from fairshift_service.storage.database import Database


def from_state(name: str) -> Any:
    async def provide(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(provide)


DatabaseDep = Annotated[Database, from_state("database")]
DatasetsDep = Annotated[Datasets, from_state("datasets")]
ModelsDep = Annotated[Models, from_state("models")]
AliasesDep = Annotated[Aliases, from_state("aliases")]
CacheDep = Annotated[ModelCache, from_state("model_cache")]
AuditsDep = Annotated[Audits, from_state("audits")]
