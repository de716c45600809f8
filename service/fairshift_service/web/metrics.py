"""Prometheus metrics. Each server counts its own requests, and features add collectors of their own."""

import os
from collections.abc import Iterable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from fairshift_service.web.health import readiness
from fairshift_service.web.routing import api_router

# Seconds, from a one-row prediction (about a millisecond) to a large upload.
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

router = api_router("health")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Requests, queue depth and job times and readiness, for Prometheus."""
    text = generate_latest(request.app.state.metrics.registry) + generate_latest(readiness(request))
    return Response(text, media_type="text/plain; version=0.0.4")


class Metrics:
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
