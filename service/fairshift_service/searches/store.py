"""What a client can do with a search, and what its rows say together."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, case, exists, select
from sqlalchemy.orm import Session

from fairshift.alternatives.candidates import PLAIN, Grid
from fairshift.alternatives.findings import ComparisonDesign, conclude
from fairshift.evidence.tables import Tables
from fairshift.report.search import Candidate
from fairshift_service.errors import Conflict, Invalid, NotFound
from fairshift_service.jobs import states
from fairshift_service.jobs.intake import Intake, require_queue_space
from fairshift_service.jobs.queue import add_job
from fairshift_service.jobs.schemas import ACTIVE, CANDIDATE, LONGEST_NAME, TABLES, JobStatus, Progress
from fairshift_service.models.store import portfolio_using
from fairshift_service.searches.schemas import Search, SearchRequest
from fairshift_service.storage.tables import AliasRow, CandidateRow, JobRow, Json, SearchRow, new_id, now

CANDIDATE_KIND = "candidate"  # stored in jobs' rows, so it cannot change


def _some_candidate(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(CandidateRow.search_id == SearchRow.id, *conditions)


_is_plain, _is_open = CandidateRow.number == 0, CandidateRow.ending.is_(None)
_never_started = CandidateRow.job_id == JobRow.id, JobRow.attempts == 0
STATUS = case(
    (SearchRow.cancelled_at.is_not(None), "cancelled"),
    (_some_candidate(_is_plain, _is_open, *_never_started), "queued"),
    (_some_candidate(_is_open), "running"),
    (_some_candidate(~_is_plain, CandidateRow.ending == "succeeded"), "succeeded"),
    (_some_candidate(CandidateRow.ending == "failed"), "failed"),
    else_="cancelled",
)
"""A search's status, as SQL. It follows from its candidates, so no crash can leave the two at odds."""


class Searches(Intake[SearchRequest, SearchRow, Search]):
    schema, table = SearchRequest, SearchRow

    def check(self, spec: SearchRequest, tables: Tables) -> Json:
        from fairshift.alternatives.steps import check  # a process that only scores can spare the solver

        grid = check(spec.options, spec.search, tables, self.settings.job_memory_limit)
        if grid.planned - 1 > (limit := self.settings.max_queued_jobs):  # a 429 would promise that a later try may do
            raise Invalid("invalid_spec.larger_than_queue", field="search", jobs=grid.planned - 1, limit=limit)
        return grid.as_applied()

    def add(self, session: Session, row: SearchRow, dataset_ids: Iterable[str]) -> None:
        # The alternatives are queued later, whatever the queue then holds, so their room is asked for now.
        require_queue_space(session, self.settings, grid_of(row).planned - 1)
        session.add(row)
        session.flush()
        add_candidates(session, row, [PLAIN])

    def describe(self, session: Session, row: SearchRow) -> Search:
        return describe(session, row.id)

    def status(self, search_id: str) -> JobStatus:
        """Cheap enough to poll."""
        with self.database.read() as session:
            return status_of(session, search_id)

    def report(self, search_id: str) -> Search:
        search = self.get(search_id)
        if search.status in ACTIVE:
            raise Conflict("search_not_finished", status=search.status, id=search.id)
        return search

    def cancel(self, search_id: str) -> Search:
        """Cancel its unfinished jobs. Models that are done stay, and can be used."""
        unfinished = select(JobRow).where(JobRow.status.in_(ACTIVE), JobRow.search_id == search_id).order_by(JobRow.id)
        with self.database.write() as session:
            search, cancelled = SearchRow.find(session, search_id), False
            # Twice, since the plain model's job may queue the others while its lock is waited for.
            for _ in range(2):
                for job in session.scalars(unfinished.with_for_update()).all():
                    states.end(session, job, "cancelled")
                    cancelled = True
            if cancelled:
                search.cancelled_at = now()
            elif (status := status_of(session, search_id)) != "cancelled":
                raise Conflict("search_finished", status=status)
        return self.get(search_id)

    def delete(self, search_id: str) -> None:
        with self.database.write() as session:
            if (status := status_of(session, search_id)) in ACTIVE:
                raise Conflict("search_in_use.active", status=status)
            models = select(CandidateRow.model_id).filter_by(search_id=search_id)
            if alias := session.scalar(select(AliasRow.name).where(AliasRow.model_id.in_(models))):
                raise Conflict("search_in_use.live", alias=alias)
            if portfolio := portfolio_using(session, session.scalars(models)):
                raise Conflict("search_in_use.portfolio", portfolio=portfolio)
            session.delete(SearchRow.find(session, search_id))


def status_of(session: Session, search_id: str) -> JobStatus:
    status: JobStatus | None = session.scalar(select(STATUS).where(SearchRow.id == search_id))
    if status is None:
        raise NotFound("search", search_id)
    return status


def grid_of(search: SearchRow) -> Grid:
    return Grid.restore({name: value for name, value in search.spec.items() if name not in TABLES})


def add_candidates(session: Session, search: SearchRow, candidates: Iterable[Candidate]) -> None:
    """Queue a job for each, in the caller's transaction."""
    grid, ids = grid_of(search), {table: search.spec[table] for table in TABLES if table in search.spec}
    for candidate in candidates:
        place = {CANDIDATE: {"search_id": search.id, "number": candidate.number}}
        job = JobRow(
            id=new_id("job"),
            kind=CANDIDATE_KIND,
            name=(f"{search.name}: {candidate.name}" if search.name else candidate.name)[:LONGEST_NAME],
            files=search.files,
            fingerprints=search.fingerprints,
            search_id=search.id,
            actor=search.actor,
            spec=ids | grid.spec_of(candidate).as_applied() | place,
        )
        add_job(session, job, ids.values())
        record = candidate.model_dump(mode="json")
        session.add(CandidateRow(search_id=search.id, number=candidate.number, job_id=job.id, record=record))
    session.flush()


def describe(session: Session, search_id: str) -> Search:
    # In this order, a search that is said to have ended never shows an unfinished candidate or lacks its setting.
    status = status_of(session, search_id)
    query = select(CandidateRow, JobRow).outerjoin(JobRow, JobRow.id == CandidateRow.job_id)
    pairs = session.execute(query.where(CandidateRow.search_id == search_id).order_by(CandidateRow.number)).all()
    search, rows = SearchRow.find(session, search_id), [row for row, _ in pairs]
    session.refresh(search)
    grid, setting = grid_of(search), ComparisonDesign.model_validate(search.setting) if search.setting else None
    report = conclude(grid, setting, [_candidate(row, job) for row, job in pairs])
    count, ended = len(rows) if len(rows) > 1 else grid.planned, sum(row.ending is not None for row in rows)
    done = ended + sum(job.fraction for row, job in pairs if row.ending is None)
    plain, plain_job = pairs[0]
    return Search.model_validate(
        dict(report)
        | {
            name: getattr(search, name)
            for name in ("id", "name", "files", "fingerprints", "actor", "created_at", "spec")
        }
        | {
            "status": status,
            "progress": Progress(
                stage=f"{ended} of {count} models done" if status == "running" else status,
                fraction=1.0 if status == "succeeded" else done / count,
            ),
            "error": next((row.error for row in rows if row.error), None) if status == "failed" else None,
            "started_at": (plain_job or plain).started_at,
            "finished_at": None if status in ACTIVE else max(row.finished_at for row in rows if row.finished_at),
        }
    )


def _candidate(row: CandidateRow, job: JobRow | None) -> Candidate:
    status = row.ending or (job.status if job else "cancelled")
    state = {"status": status, "error": row.error and row.error["message"], "job_id": row.job_id}
    return Candidate.model_validate(row.record | state | {"model_id": row.model_id})
