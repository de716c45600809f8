"""The routes that an orchestrator probes. They need no key."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel

from fairshift_service.web.problems import problems

router = APIRouter(tags=["health"], generate_unique_id_function=lambda route: route.name)


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/v2/health/live", tags=["inference protocol"], name="server_live")
@router.get("/healthz")
async def live() -> Health:
    """The process answers."""
    return Health(status="ok")


@router.get("/v2/health/ready", tags=["inference protocol"], name="server_ready", responses=problems(503))
@router.get("/readyz", responses=problems(503))
async def ready(request: Request) -> Health:
    """The database answers too."""
    # Not the routes' thread pool, which writers that wait for a lock can fill.
    await asyncio.to_thread(request.app.state.database.ping)
    return Health(status="ok")
