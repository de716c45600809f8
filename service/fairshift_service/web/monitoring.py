"""The routes that an orchestrator probes, which need no key, and Prometheus metrics."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from pydantic import BaseModel

from fairshift_service.errors import Unavailable
from fairshift_service.storage.database import Database
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import Uploads

# Seconds, from a one-row prediction (about a millisecond) to a large upload.
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

# Not strict: a probe may add any query.
probes = APIRouter(tags=["health"], generate_unique_id_function=lambda route: route.name)
router = api_router("health")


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
            except Unavailable:
                gauge.add_metric([name], 0)
            else:
                gauge.add_metric([name], 1)
        yield gauge


@probes.api_route("/ping", methods=["GET", "HEAD"], include_in_schema=False)  # MLflow's two names for it
@probes.api_route("/health", methods=["GET", "HEAD"], include_in_schema=False)
@probes.head("/healthz", include_in_schema=False)
@probes.get("/healthz")
async def live() -> Health:
    """The process answers."""
    return Health(status="ok")


@probes.head("/readyz", include_in_schema=False)
@probes.get("/readyz", responses=problems(503))
async def ready(request: Request) -> Health:
    """The database answers and takes writes, and uploads have a place to wait."""
    # Not the routes' thread pool, which writers that wait for a lock can fill.
    await asyncio.to_thread(request.app.state.readiness.require)
    return Health(status="ok")


@probes.head("/v2/health/live", include_in_schema=False)
@probes.get("/v2/health/live", tags=["inference protocol"])
async def server_live() -> ServerLive:
    """As `/healthz`."""
    return ServerLive(status="ok", live=True)


@probes.head("/v2/health/ready", include_in_schema=False)
@probes.get("/v2/health/ready", tags=["inference protocol"], responses=problems(503))
async def server_ready(request: Request) -> ServerReady:
    """As `/readyz`."""
    await ready(request)
    return ServerReady(status="ok", ready=True)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Requests, queue depth and job times and readiness, for Prometheus."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type="text/plain; version=0.0.4")


class Metrics:
    """Each server counts its own requests, and features add collectors of their own."""

    def __init__(self, collectors: Iterable[Collector]) -> None:
        self.registry = CollectorRegistry()
        for collector in collectors:
            self.registry.register(collector)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            # Processes that share a port count in files there, and whichever is scraped adds them all up.
            registry = None
            MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
        else:
            registry = self.registry
            ProcessCollector(registry=registry)
        labels = ["method", "route"]
        self._requests = Counter("fairshift_requests", "Requests answered.", [*labels, "status"], registry=registry)
        self._seconds = Histogram(
            "fairshift_request_seconds", "Time to answer a request.", labels, buckets=_BUCKETS, registry=registry
        )
        self._seconds.labels("GET", "/healthz")  # opens its file now, since the folder may be gone by the first request
        self.rows_scored = Counter("fairshift_scored_rows", "Rows scored.", registry=registry)
        # Cached, because prometheus_client's `labels()` costs more than the increment itself.
        self._series: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        key = (method, route, status)
        if key not in self._series:
            self._series[key] = self._requests.labels(*key), self._seconds.labels(method, route)
        counter, histogram = self._series[key]
        counter.inc()
        histogram.observe(seconds)
