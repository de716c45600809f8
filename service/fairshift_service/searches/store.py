"""A search's rows, and what they say together."""

from collections.abc import Iterable

from dbos import DBOSClient
from sqlalchemy import ColumnElement, case, exists, select
from sqlalchemy.orm import Session

from fairshift.alternatives.candidates import Grid
from fairshift.alternatives.findings import ComparisonDesign, conclude
from fairshift.report.search import Candidate
from fairshift_service.errors import NotFound
from fairshift_service.jobs.schemas import ACTIVE, CANDIDATE, LONGEST_NAME, TABLES, JobStatus, Progress
from fairshift_service.jobs.store import add_job
from fairshift_service.searches.schemas import Search
from fairshift_service.storage.tables import CandidateRow, JobRow, Json, SearchRow, new_id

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


def find_search(session: Session, search_id: str) -> SearchRow:
    row = session.get(SearchRow, search_id)
    if row is None:
        raise NotFound("search", search_id)
    return row


def status_of(session: Session, search_id: str) -> JobStatus:
    status: JobStatus | None = session.scalar(select(STATUS).where(SearchRow.id == search_id))
    if status is None:
        raise NotFound("search", search_id)
    return status


def grid_of(search: SearchRow) -> Grid:
    return Grid.restore({name: value for name, value in search.spec.items() if name not in TABLES})


def dataset_ids(search: SearchRow) -> Json:
    return {table: search.spec[table] for table in TABLES if table in search.spec}


def add_candidates(session: Session, queue: DBOSClient, search: SearchRow, candidates: Iterable[Candidate]) -> None:
    """Queue a job for each, in the caller's transaction."""
    grid, ids = grid_of(search), dataset_ids(search)
    for candidate in candidates:
        place = {CANDIDATE: {"search_id": search.id, "number": candidate.number}}
        job = JobRow(
            id=new_id("job"),
            kind=CANDIDATE_KIND,
            name=(f"{search.name}: {candidate.name}" if search.name else candidate.name)[:LONGEST_NAME],
            files=search.files,
            fingerprints=search.fingerprints,
            search_id=search.id,
            spec=ids | grid.spec_of(candidate).as_applied() | place,
        )
        add_job(session, queue, job, ids.values())
        record = candidate.model_dump(mode="json")
        session.add(CandidateRow(search_id=search.id, number=candidate.number, job_id=job.id, record=record))
    session.flush()


def describe(session: Session, search_id: str) -> Search:
    # In this order, a search that is said to have ended never shows an unfinished candidate or lacks its setting.
    status = status_of(session, search_id)
    query = select(CandidateRow, JobRow).outerjoin(JobRow, JobRow.id == CandidateRow.job_id)
    pairs = session.execute(query.where(CandidateRow.search_id == search_id).order_by(CandidateRow.number)).all()
    search, rows = find_search(session, search_id), [row for row, _ in pairs]
    session.refresh(search)
    grid, setting = grid_of(search), ComparisonDesign.model_validate(search.setting) if search.setting else None
    report = conclude(grid, setting, [_candidate(row, job) for row, job in pairs])
    count, ended = len(rows) if len(rows) > 1 else grid.planned, sum(row.ending is not None for row in rows)
    done = ended + sum(job.fraction for row, job in pairs if row.ending is None)
    plain, plain_job = pairs[0]
    return Search.model_validate(
        dict(report)
        | {name: getattr(search, name) for name in ("id", "name", "files", "fingerprints", "created_at", "spec")}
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
