"""What a client can do with a search."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl
from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.alternatives.candidates import PLAIN
from fairshift.errors import InputError
from fairshift.tables import Table
from fairshift_service.errors import Conflict
from fairshift_service.jobs import states
from fairshift_service.jobs.intake import Intake
from fairshift_service.jobs.schemas import ACTIVE, JobStatus
from fairshift_service.searches.schemas import Search, SearchRequest
from fairshift_service.searches.store import add_candidates, describe, find_search, grid_of, status_of
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AliasRow, CandidateRow, JobRow, Json, SearchRow, now


class SearchIntake(Intake[SearchRequest, SearchRow, Search]):
    noun, schema, table = "search", SearchRequest, SearchRow

    def check(
        self, spec: SearchRequest, train: Table, population: pl.DataFrame | None, test: pl.DataFrame | None
    ) -> Json:
        # A process that only scores can spare the solver.
        from fairshift.alternatives.steps import check
        from fairshift.evidence.tables import Tables

        tables = Tables(train=train, population=population, test=test)
        grid = check(spec.options, spec.search, tables, self._settings.job_memory_limit)
        if grid.planned - 1 > self.max_queued:  # a 429 would promise that a later try may succeed
            message = (
                f"The search would queue {grid.planned - 1} jobs at once, and the queue holds {self.max_queued}. Ask "
                "for fewer, or raise FAIRSHIFT_MAX_QUEUED_JOBS."
            )
            raise InputError("invalid_spec", message, field="search")
        return grid.as_applied()

    def add(self, session: Session, row: SearchRow, dataset_ids: Iterable[str]) -> None:
        # The alternatives are queued later, whatever the queue then holds, so their room is asked for now.
        self.require_queue_space(session, grid_of(row).planned - 1)
        session.add(row)
        session.flush()
        add_candidates(session, self.queue, row, [PLAIN])

    def describe(self, session: Session, row: SearchRow) -> Search:
        return describe(session, row.id)


@dataclass(frozen=True)
class Standing:
    status: JobStatus


class Searches:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self.submit = SearchIntake(settings, database).submit

    def get(self, search_id: str) -> Search:
        with self._database.read() as session:
            return describe(session, search_id)

    def standing(self, search_id: str) -> Standing:
        """The status alone, which is cheap enough to poll."""
        with self._database.read() as session:
            return Standing(status_of(session, search_id))

    def report(self, search_id: str) -> Search:
        search = self.get(search_id)
        if search.status in ACTIVE:
            message = f"The search is {search.status}. Wait for it with GET /searches/{search.id}?wait=60."
            raise Conflict("search_not_finished", message)
        return search

    def cancel(self, search_id: str) -> Search:
        """Cancel its unfinished jobs. Models that are done stay, and can be used."""
        unfinished = select(JobRow).where(JobRow.status.in_(ACTIVE), JobRow.search_id == search_id).order_by(JobRow.id)
        with self._database.write() as session:
            search, cancelled = find_search(session, search_id), False
            # Twice, since the plain model's job may queue the others while its lock is waited for.
            for _ in range(2):
                for job in session.scalars(unfinished.with_for_update()).all():
                    states.end(session, job, "cancelled")
                    cancelled = True
            if cancelled:
                search.cancelled_at = now()
            elif (status := status_of(session, search_id)) != "cancelled":
                raise Conflict("search_finished", f"The search has already {status}.")
        return self.get(search_id)

    def delete(self, search_id: str) -> None:
        with self._database.write() as session:
            if (status := status_of(session, search_id)) in ACTIVE:
                raise Conflict("search_in_use", f"The search is {status}. Cancel it first.")
            models = select(CandidateRow.model_id).filter_by(search_id=search_id)
            if alias := session.scalar(select(AliasRow.name).where(AliasRow.model_id.in_(models))):
                message = (
                    f"The search is the record of how the model behind {alias!r} was chosen. Move that alias first."
                )
                raise Conflict("search_in_use", message)
            session.delete(find_search(session, search_id))
