"""Prometheus metrics. Each server counts its own requests; jobs are read from the database, so all servers agree."""

import os
from collections.abc import Iterator
from datetime import timedelta

import numpy as np
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.storage.tables import JobRow, WorkerRow, now
from fairshift_service.web.routing import api_router

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_STATUSES = ("queued", "running", "succeeded", "failed", "cancelled")
_RECENT_JOBS = 100

router = api_router("health")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Requests, queue depth and job times, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type="text/plain; version=0.0.4")


class Metrics:
    def __init__(self, database: Database, worker_timeout_seconds: float) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_JobCollector(database, timedelta(seconds=worker_timeout_seconds)))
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
        self.rows_scored = Counter("fairshift_scored_rows", "Rows scored.", registry=registry)
        # Looking up labels costs more than counting.
        self._series: dict[tuple[str, str, int], tuple[Counter, Histogram]] = {}

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        key = (method, route, status)
        if key not in self._series:
            self._series[key] = self._requests.labels(*key), self._seconds.labels(method, route)
        counter, histogram = self._series[key]
        counter.inc()
        histogram.observe(seconds)


class _JobCollector(Collector):
    """Gauges only: jobs can be deleted, and a counter that falls would read as a restart."""

    def __init__(self, database: Database, worker_timeout: timedelta) -> None:
        self._database = database
        self._worker_timeout = worker_timeout

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with self._database.read() as session:
                gauges = [*self._queue(session), self._times(session)]
        except StorageUnavailableError:
            gauges = []
        yield GaugeMetricFamily("fairshift_database_up", "Whether the database answered.", value=bool(gauges))
        yield from gauges

    def _queue(self, session: Session) -> Iterator[GaugeMetricFamily]:
        counts = dict(session.execute(select(JobRow.status, func.count()).group_by(JobRow.status)).all())
        jobs = GaugeMetricFamily("fairshift_jobs", "Stored jobs.", labels=["status"])
        for status in _STATUSES:
            jobs.add_metric([status], counts.get(status, 0))
        yield jobs
        yield GaugeMetricFamily("fairshift_queue_depth", "Jobs that wait for a worker.", value=counts.get("queued", 0))
        oldest = session.scalar(select(func.min(JobRow.created_at)).where(JobRow.status == "queued"))
        age = (now() - oldest).total_seconds() if oldest else 0
        yield GaugeMetricFamily("fairshift_queue_age_seconds", "Age of the oldest queued job.", value=age)
        alive = session.scalar(select(func.count()).where(WorkerRow.seen_at > now() - self._worker_timeout))
        yield GaugeMetricFamily("fairshift_workers", "Workers with a recent heartbeat.", value=alive)

    def _times(self, session: Session) -> GaugeMetricFamily:
        gauge = GaugeMetricFamily(
            "fairshift_job_seconds", f"Times of the last {_RECENT_JOBS} successful jobs.", labels=["phase", "statistic"]
        )
        query = select(JobRow.created_at, JobRow.started_at, JobRow.finished_at).where(JobRow.status == "succeeded")
        jobs = session.execute(query.order_by(JobRow.id.desc()).limit(_RECENT_JOBS))
        spans = [(start - made, end - start) for made, start, end in jobs if start and end]
        for phase, times in zip(("waiting", "running"), zip(*spans, strict=True), strict=False):
            for statistic, level in (("median", 0.5), ("p95", 0.95), ("max", 1)):
                gauge.add_metric([phase, statistic], np.quantile([time.total_seconds() for time in times], level))
        return gauge
