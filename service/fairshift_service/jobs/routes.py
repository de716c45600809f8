"""The routes of jobs, and what those of searches and audits share with them."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BeforeValidator
from sqlalchemy import select

from fairshift.evaluation.comparison_csv import comparisons_csv
from fairshift.report import Comparison
from fairshift_service.datasets.store import size_in_memory
from fairshift_service.errors import Conflict, NotFound, TooLarge
from fairshift_service.jobs.intake import Intake, Reply, Submission
from fairshift_service.jobs.rule_counts import DraftSpec, RuleCounts, count_rules, parse_draft
from fairshift_service.jobs.schemas import ACTIVE, EXAMPLE_OPTIONS, PORTFOLIO_REPORT, TABLES, Job, JobSpec, JobStatus
from fairshift_service.jobs.store import Jobs, describe_all
from fairshift_service.models.routes import ModelName, ModelsDep
from fairshift_service.models.schemas import SignedReport
from fairshift_service.storage.tables import JobRow
from fairshift_service.web.bodies import MAX_DOCUMENT_BYTES, parse_options, read_document
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.roles import actor_of
from fairshift_service.web.routing import Page, PagingQuery, api_router, from_state
from fairshift_service.web.uploads import FileQuery, is_multipart, receive_parts, run_heavy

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
    description="Sending the same request again with this key gives the same job or search, while that is kept.",
)
# The header's standard form is a structured string (RFC 8941): in quotes, and maybe with parameters after it.
_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"(?:;.*)?')


def _unquoted(key: Any) -> Any:
    match = _QUOTED.fullmatch(key) if isinstance(key, str) else None
    return re.sub(r"\\(.)", r"\1", match[1]) if match else key


IdempotencyKey = Annotated[str | None, _KEY, BeforeValidator(_unquoted)]
WaitSeconds = Annotated[float, Query(ge=0, le=_MAX_WAIT, description="Seconds to hold the reply until the end.")]
CSV_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}}}, **problems(404, 409)},
}

router = api_router("jobs")
JobsDep = Annotated[Jobs, from_state("jobs")]


def submission_body(schema: type[JobSpec]) -> dict[str, Any]:
    return request_body({"application/json": schema, "multipart/form-data": _FORM})


async def receive(request: Request, query: FileQuery, key: str | None, intake: Intake[Any, Any, Reply]) -> Reply:
    """Submit a JSON spec, or a form with a spec and its files."""
    async with AsyncExitStack() as stack:
        parts = {}
        if is_multipart(request):
            parts = await stack.enter_async_context(receive_parts(request, ["spec", *TABLES]))
            if (path := parts["spec"].path).stat().st_size > MAX_DOCUMENT_BYTES:
                raise TooLarge("body_too_large.part", field="spec", limit=MAX_DOCUMENT_BYTES)
            data = path.read_bytes()
        else:
            data = await read_document(request)
        parse = partial(parse_options, intake.schema, field="spec" if parts else "body")
        spec = await request.app.state.uploads.parse_document(parse, data)
        files = {table: parts[table] for table in TABLES if table in parts}
        submission = Submission(
            spec=spec, files=files, read_options=query.options(), idempotency_key=key, actor=actor_of(request).name
        )
        # The data sets that the spec names count towards the size of the work, as its files do.
        named = map(spec.get, TABLES) if isinstance(spec, dict) else ()
        stored = await run_in_threadpool(size_in_memory, intake.database, named)
        return await run_heavy(request, intake.submit, submission, extra_bytes=stored)


async def wait_for(request: Request, status: Callable[[], JobStatus], wait: float) -> None:
    """Return once the work has ended, `wait` seconds have passed, the client has gone or this process is stopping."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < wait and await run_in_threadpool(status) in ACTIVE:
        if request.app.state.draining or await request.is_disconnected():
            return
        await asyncio.sleep(min(_FIRST_POLL_SECONDS + _POLL_GROWTH * waited, _LONGEST_POLL_SECONDS, wait - waited))


def csv_reply(owner_id: str, comparisons: Sequence[Comparison]) -> Response:
    """`owner_id` is that of a stored job, model or audit."""
    if not comparisons:
        raise Conflict("no_comparisons")
    headers = {"Content-Disposition": f'attachment; filename="{owner_id}.comparisons.csv"'}
    return Response(comparisons_csv(comparisons), headers=headers, media_type="text/csv")


@router.post("/jobs", status_code=202, responses=problems(429), openapi_extra=submission_body(JobSpec))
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
    job = await receive(request, query, key, jobs)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.post("/rules/counts", responses=problems(404, 429), openapi_extra=request_body({"application/json": DraftSpec}))
async def get_rule_counts(request: Request, jobs: JobsDep) -> RuleCounts:
    """How many applicants each of a spec's `rules` would stop, as its job would read them. Nothing is stored."""
    spec = await request.app.state.uploads.parse_document(parse_draft, await read_document(request))
    size = await run_in_threadpool(size_in_memory, jobs.database, spec.dataset_ids.values())
    return await run_heavy(request, count_rules, jobs.database, spec, extra_bytes=size)


@router.get("/jobs")
def list_jobs(
    paging: PagingQuery,
    status: JobStatus | None = None,
    in_search: Annotated[bool | None, Query(description="Only the candidates of searches, or only the others.")] = None,
    audits: Annotated[bool, Query(description="List the jobs of audits, and not those that train.")] = False,
) -> Page[Job]:
    query = select(JobRow).where((JobRow.kind == "audit") == audits, JobRow.kind != PORTFOLIO_REPORT)
    if status is not None:
        query = query.filter_by(status=status)
    if in_search is not None:
        query = query.where(JobRow.search_id.is_not(None) == in_search)
    return paging.page(query, describe_all)


@router.get("/jobs/{job_id}", responses=problems(404))
async def get_job(request: Request, job_id: str, jobs: JobsDep, wait: WaitSeconds = 0) -> Job:
    """The job as it stands. A reply to `wait` can still show it unfinished, so look at `status`."""
    await wait_for(request, lambda: jobs.get(job_id).status, wait)
    return await run_in_threadpool(jobs.get, job_id)


@router.post("/jobs/{job_id}/cancel", responses=problems(404, 409))
def cancel_job(job_id: str, jobs: JobsDep) -> Job:
    """Stop a queued or running job. It will publish nothing."""
    return jobs.cancel(job_id)


@router.get("/jobs/{job_id}/report", responses=problems(404, 409))
def get_report(job_id: str, jobs: JobsDep) -> SignedReport:
    """The verdict and the figures behind it. 409 until the job has succeeded."""
    return jobs.report(job_id)


@router.get("/jobs/{job_id}/comparisons.csv", **CSV_ROUTE)
def get_job_comparisons(job_id: str, jobs: JobsDep) -> Response:
    """The report's `comparisons`, safe to open in a spreadsheet."""
    return csv_reply(job_id, jobs.report(job_id).comparisons)


@router.get("/models/{model_id}/comparisons.csv", **CSV_ROUTE)
def get_model_comparisons(model_id: ModelName, jobs: JobsDep, models: ModelsDep) -> Response:
    """The `comparisons` of its job's report."""
    model = models.get(model_id)
    try:
        return csv_reply(model.id, jobs.report(model.job_id or "").comparisons)
    except NotFound:
        raise Conflict("no_report.uploaded" if model.uploaded else "no_report.deleted") from None


@router.delete("/jobs/{job_id}", status_code=204, responses=problems(404, 409))
def delete_job(job_id: str, jobs: JobsDep) -> None:
    """Delete a job that has ended, and its report. Its model and data sets stay.

    Refused while an alias points to its model.
    """
    jobs.delete(job_id)
