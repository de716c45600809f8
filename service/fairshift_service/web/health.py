"""The routes that an orchestrator probes. They need no key."""

import asyncio
from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, Request
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic import BaseModel

from fairshift_service.errors import Unavailable
from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.web.problems import problems
from fairshift_service.web.uploads import Uploads

router = APIRouter(tags=["health"], generate_unique_id_function=lambda route: route.name)


class Health(BaseModel):
    status: Literal["ok"]


class ServerLive(Health):
    live: bool


class ServerReady(Health):
    ready: bool


class Readiness(Collector):
    """What must be in order for a process to keep what it accepts."""

    def __init__(self, database: Database, uploads: Uploads) -> None:
        self._checks = {
            "database": database.ping,
            "database_writable": database.check_writable,
            "temp_dir": uploads.check_temp_dir,
        }

    def require(self) -> None:
        for check in self._checks.values():
            check()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauge = GaugeMetricFamily("fairshift_ready", "Whether each check of /readyz passes.", labels=["check"])
        for name, check in self._checks.items():
            try:
                check()
            except (StorageUnavailableError, Unavailable):
                gauge.add_metric([name], 0)
            else:
                gauge.add_metric([name], 1)
        yield gauge


def readiness(request: Request) -> Readiness:
    return Readiness(request.app.state.database, request.app.state.uploads)


@router.api_route("/ping", methods=["GET", "HEAD"], include_in_schema=False)  # MLflow's two names for it
@router.api_route("/health", methods=["GET", "HEAD"], include_in_schema=False)
@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def live() -> Health:
    """The process answers."""
    return Health(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", responses=problems(503))
async def ready(request: Request) -> Health:
    """The database answers and takes writes, and uploads have a place to wait."""
    # Not the routes' thread pool, which writers that wait for a lock can fill.
    await asyncio.to_thread(readiness(request).require)
    return Health(status="ok")


@router.head("/v2/health/live", include_in_schema=False)
@router.get("/v2/health/live", tags=["inference protocol"])
async def server_live() -> ServerLive:
    """As `/healthz`."""
    return ServerLive(status="ok", live=True)


@router.head("/v2/health/ready", include_in_schema=False)
@router.get("/v2/health/ready", tags=["inference protocol"], responses=problems(503))
async def server_ready(request: Request) -> ServerReady:
    """As `/readyz`."""
    await ready(request)
    return ServerReady(status="ok", ready=True)
