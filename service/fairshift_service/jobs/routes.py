from typing import Annotated

from fastapi import Query, Request, Response
from sqlalchemy import select

from fairshift.report import Report
from fairshift_service.jobs.requests import IdempotencyKey, WaitSeconds, receive, submission_body, wait_for
from fairshift_service.jobs.schemas import Job, JobSpec, JobStatus
from fairshift_service.jobs.service import Jobs
from fairshift_service.jobs.store import describe_all
from fairshift_service.storage.tables import JobRow
from fairshift_service.web.dependencies import DatabaseDep, from_state
from fairshift_service.web.pagination import Page, PagingQuery, paginate
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import FileQuery

router = api_router("jobs")
JobsDep = Annotated[Jobs, from_state("jobs")]


@router.post(
    "/jobs",
    status_code=202,
    responses=problems(429),
    openapi_extra=submission_body(JobSpec),
)
async def submit_job(
    request: Request,
    response: Response,
    query: Annotated[FileQuery, Query()],
    jobs: JobsDep,
    key: IdempotencyKey = None,
) -> Job:
    """Queue a training job. What can be checked before training is refused here, and then nothing is stored.

    Send a JSON spec that names data sets, or a form with `spec` and the files, which become data sets. The query
    parameters tell how to read the files, and apply to all of them.
    """
    job = await receive(request, query, key, jobs.submit)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get("/jobs")
def list_jobs(
    paging: PagingQuery,
    database: DatabaseDep,
    status: JobStatus | None = None,
    in_search: Annotated[bool | None, Query(description="Only the candidates of searches, or only the others.")] = None,
    audits: Annotated[bool, Query(description="List the jobs of audits, and not those that train.")] = False,
) -> Page[Job]:
    query = select(JobRow).where((JobRow.kind == "audit") == audits)
    if status is not None:
        query = query.filter_by(status=status)
    if in_search is not None:
        query = query.where(JobRow.search_id.is_not(None) == in_search)
    with database.read() as session:
        rows, cursor = paginate(session, query, JobRow.id, paging)
        return Page(items=describe_all(session, rows), next_cursor=cursor)


@router.get("/jobs/{job_id}", responses=problems(404))
async def get_job(
    request: Request,
    job_id: str,
    jobs: JobsDep,
    wait: WaitSeconds = 0,
) -> Job:
    """The job as it stands. A reply to `wait` can still show it unfinished, so look at `status`."""
    return await wait_for(request, lambda: jobs.get(job_id), wait)


@router.post("/jobs/{job_id}/cancel", responses=problems(404, 409))
def cancel_job(job_id: str, jobs: JobsDep) -> Job:
    """Stop a queued or running job. It will publish nothing."""
    return jobs.cancel(job_id)


@router.get("/jobs/{job_id}/report", responses=problems(404, 409))
def get_report(job_id: str, jobs: JobsDep) -> Report:
    """The verdict and the figures behind it. 409 until the job has succeeded."""
    return jobs.report(job_id)


@router.delete("/jobs/{job_id}", status_code=204, responses=problems(404, 409))
def delete_job(job_id: str, jobs: JobsDep) -> None:
    """Delete a job that has ended, and its report. Its model and data sets stay.

    Refused while an alias points to its model.
    """
    jobs.delete(job_id)
