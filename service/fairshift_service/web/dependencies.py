"""How a route asks for what the app was built with. Each feature declares its own dependencies with `from_state`."""

from typing import Annotated, Any

from fastapi import Depends, Request

from fairshift_service.storage.database import Database


def from_state(name: str) -> Any:
    """A FastAPI dependency that gives `app.state.<name>`."""

    async def provide(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(provide)


DatabaseDep = Annotated[Database, from_state("database")]
