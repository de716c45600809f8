"""A portfolio's report: worked out by a worker, and kept until something changes."""

import asyncio
import logging
from collections.abc import Iterator
from datetime import timedelta
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.report.portfolio import AlarmCode, PortfolioReport
from fairshift_service.errors import NotFound, Unavailable
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.jobs.queue import add_job
from fairshift_service.jobs.schemas import ACTIVE, PORTFOLIO_REPORT, JobStatus
from fairshift_service.models.store import find_model
from fairshift_service.portfolios.book import Book, load_book
from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.storage.portfolio_tables import PortfolioReportRow, PortfolioRow
from fairshift_service.storage.tables import JobRow, Json, new_id, now

logger = logging.getLogger(__name__)

# Alarms must sound although nobody asks for a report. They move by the month, and a large book takes a worker a minute.
_REFRESH = timedelta(hours=6)
_UPKEEP_SECONDS = 600


class Reporting:
    """A `JobKind`."""

    def warm_up(self) -> None:
        """Training imports all that a report needs."""

    def load(self, database: Database, spec: Json) -> Book:
        from fairshift.portfolio.applicants import columns_read

        return load_book(database, spec["portfolio"], columns_read)

    def compute(self, inputs: Book, progress: ReportProgress) -> tuple[PortfolioRow, PortfolioReport]:
        from fairshift.portfolio.monitoring import portfolio_report

        progress("reporting", 0.5)
        in_shadow = inputs.settings.incumbent is not None
        return inputs.portfolio, portfolio_report(
            inputs.rows, inputs.records, inputs.models, inputs.model_id, in_shadow=in_shadow, margins=inputs.margins
        )

    def publish(self, session: Session, job: JobRow, result: tuple[PortfolioRow, PortfolioReport]) -> None:
        portfolio, report = result
        # Or else it was deleted meanwhile, and another has its name.
        if PortfolioRow.find(session, portfolio.name).secret == portfolio.secret:
            document = report.model_dump(mode="json")
            kept = {"revision": portfolio.revision, "model_id": report.model_id, "alarms": document["alarms"]}
            session.merge(PortfolioReportRow(portfolio=portfolio.name, created_at=now(), report=document, **kept))


def revision_of(database: Database, name: str) -> int:
    with database.read() as session:
        return PortfolioRow.find(session, name).revision


def stored_report(database: Database, name: str, revision: int) -> PortfolioReport | None:
    """The kept one, if it has seen this revision and is of the present model."""
    with database.read() as session:
        model_id = find_model(session, PortfolioRow.find(session, name).target).id
        query = select(PortfolioReportRow.report).filter_by(portfolio=name, model_id=model_id)
        document = session.scalar(query.where(PortfolioReportRow.revision >= revision))
    return None if document is None else PortfolioReport.model_validate(document)


def queue_report(database: Database, name: str) -> str:
    """The id of the portfolio's one report job, which is queued unless it is under way."""
    with database.write() as session:
        portfolio = PortfolioRow.find(session, name, lock=True)
        if portfolio.job_id and (job := session.get(JobRow, portfolio.job_id)):
            if job.status in ACTIVE:
                return job.id
            session.delete(job)
        portfolio.job_id = job_id = new_id("job")
        add_job(session, JobRow(id=job_id, kind=PORTFOLIO_REPORT, spec={"portfolio": name}), [])
    return job_id


def job_status(database: Database, job_id: str) -> JobStatus:
    """Raises Unavailable if the job has failed. One that is gone has ended, and another caller has queued the next."""
    with database.read() as session:
        job = session.get(JobRow, job_id)
    if job is not None and job.error is not None:
        raise Unavailable("report_failed", cause=job.error["message"])
    return "running" if job is not None and job.status in ACTIVE else "succeeded"


async def keep_reports_fresh(database: Database) -> None:
    while True:
        await asyncio.sleep(_UPKEEP_SECONDS)
        try:
            await asyncio.to_thread(refresh_reports, database)
        except (StorageUnavailableError, NotFound):
            pass  # the next round tries again
        except Exception:
            logger.exception("the portfolios' reports could not be queued")


def refresh_reports(database: Database) -> None:
    """Queue each report that is out of date, and has been for some hours at most."""
    is_due = (PortfolioReportRow.revision < PortfolioRow.revision) & (PortfolioReportRow.created_at < now() - _REFRESH)
    query = (
        select(PortfolioRow.name).outerjoin(PortfolioReportRow).where(is_due | PortfolioReportRow.revision.is_(None))
    )
    with database.read() as session:
        names = session.scalars(query).all()
    for name in names:
        queue_report(database, name)


class AlarmCollector(Collector):
    """From the kept reports, so that all servers agree."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with self._database.read() as session:
                row = PortfolioReportRow
                reports = session.execute(select(row.portfolio, row.alarms, row.created_at)).all()
        except StorageUnavailableError:
            return
        alarms = GaugeMetricFamily("fairshift_portfolio_alarm", "Whether it is open.", labels=["portfolio", "code"])
        ages = GaugeMetricFamily("fairshift_portfolio_report_age_seconds", "Age of the alarms.", labels=["portfolio"])
        for name, found, created_at in reports:
            ages.add_metric([name], (now() - created_at).total_seconds())
            for code in get_args(AlarmCode):
                alarms.add_metric([name, code], any(alarm["code"] == code for alarm in found))
        yield from (alarms, ages)
