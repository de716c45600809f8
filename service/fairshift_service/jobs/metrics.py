"""Prometheus gauges of the queue and the workers. They are read from the database, so all servers agree."""

from collections.abc import Iterator
from datetime import timedelta
from typing import get_args

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from fairshift_service.jobs.schemas import JobStatus
from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.storage.tables import JobRow, WorkerRow, now

_RECENT_JOBS = 100  # enough for a 95th percentile, and few enough to follow a change in load


class JobCollector(Collector):
    """Gauges only: jobs can be deleted, and a counter that falls would read as a restart."""

    def __init__(self, database: Database, worker_timeout_seconds: float) -> None:
        self._database = database
        self._worker_timeout = timedelta(seconds=worker_timeout_seconds)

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
        for status in get_args(JobStatus):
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
