import asyncio
import json
import time
from typing import Annotated

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fairshift.errors import InputError
from fairshift.report import Report
from fairshift_service.jobs.intake import Submission
from fairshift_service.jobs.schemas import ACTIVE, EXAMPLE_OPTIONS, TABLES, Job, JobSpec, JobStatus
from fairshift_service.jobs.service import Jobs
from fairshift_service.jobs.store import describe
from fairshift_service.storage.tables import JobRow
from fairshift_service.web.bodies import parse_json, read_json
from fairshift_service.web.dependencies import DatabaseDep, from_state
from fairshift_service.web.openapi import request_body
from fairshift_service.web.pagination import Page, PagingQuery, paginate
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import FileQuery, is_multipart, receive_parts, run_heavy

router = api_router("jobs")
JobsDep = Annotated[Jobs, from_state("jobs")]

_MAX_WAIT = 86_400  # seconds; a day is longer than any job's default time limit
# While a client waits, the job's row is polled: often at first, so that a quick job is answered promptly, then at a
# pause that grows with the time waited, so that a long one costs the database little.
_FIRST_POLL_SECONDS = 0.03
_POLL_GROWTH = 0.02
_LONGEST_POLL_SECONDS = 0.5

_FORM = {
    "type": "object",
    "properties": {
        "spec": {
            "type": "string",
            "description": "The spec as JSON, without the ids of the tables that come as files.",
            "examples": [json.dumps(EXAMPLE_OPTIONS)],
        },
        **{table: {"type": "string", "format": "binary"} for table in TABLES},
    },
    "required": ["spec"],
}
_KEY = Header(
    alias="Idempotency-Key",
    min_length=1,
    max_length=255,
    description="Sending the same request again with this key gives the same job, for as long as that job is kept.",
)


@router.post(
    "/jobs",
    status_code=202,
    responses=problems(429),
    openapi_extra=request_body({"application/json": JobSpec, "multipart/form-data": _FORM}),
)
async def submit_job(
    request: Request,
    response: Response,
    query: Annotated[FileQuery, Query()],
    jobs: JobsDep,
    key: Annotated[str | None, _KEY] = None,
) -> Job:
    """Queue a training job. What can be checked before training is refused here, and then nothing is stored.

    Send a JSON spec that names data sets, or a form with `spec` and the files, which become data sets. The query
    parameters tell how to read the files, and apply to all of them.
    """
    if is_multipart(request):
        async with receive_parts(request, ["spec", *TABLES]) as parts:
            if "spec" not in parts:
                raise InputError("missing_part", "The form has no part named 'spec'.", field="spec")
            spec = parse_json(parts["spec"].read_small(), field="spec")
            files = {table: parts[table].path for table in TABLES if table in parts}
            names = {table: parts[table].filename for table in files}
            submission = Submission(
                spec=spec, files=files, names=names, read_options=query.options(), idempotency_key=key
            )
            job = await run_heavy(request, jobs.submit, submission)
    else:
        submission = Submission(spec=await read_json(request), read_options=query.options(), idempotency_key=key)
        job = await run_heavy(request, jobs.submit, submission)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get("/jobs")
def list_jobs(paging: PagingQuery, database: DatabaseDep, status: JobStatus | None = None) -> Page[Job]:
    query = select(JobRow) if status is None else select(JobRow).filter_by(status=status)
    with database.read() as session:
        rows, cursor = paginate(session, query, JobRow.id, paging)
    return Page(items=[describe(row) for row in rows], next_cursor=cursor)


@router.get("/jobs/{job_id}", responses=problems(404))
async def get_job(
    request: Request,
    job_id: str,
    jobs: JobsDep,
    wait: Annotated[float, Query(ge=0, le=_MAX_WAIT, description="Seconds to hold the reply until the job ends.")] = 0,
) -> Job:
    """The job as it stands. A reply to `wait` can still show it unfinished, so look at `status`."""
    start = time.monotonic()
    while True:
        job = await run_in_threadpool(jobs.get, job_id)
        waited = time.monotonic() - start
        if job.status not in ACTIVE or waited >= wait or jobs.draining or await request.is_disconnected():
            return job
        await asyncio.sleep(min(_FIRST_POLL_SECONDS + _POLL_GROWTH * waited, _LONGEST_POLL_SECONDS, wait - waited))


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
