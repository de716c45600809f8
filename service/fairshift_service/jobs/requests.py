"""What the routes of jobs and of searches share: taking a spec with its files, and waiting for the end."""

import asyncio
import json
import time
from collections.abc import Callable
from typing import Annotated, Any, Protocol, TypeVar

from fastapi import Header, Query, Request
from fastapi.concurrency import run_in_threadpool

from fairshift.errors import InputError
from fairshift_service.jobs.intake import Reply, Submission
from fairshift_service.jobs.schemas import ACTIVE, EXAMPLE_OPTIONS, TABLES, JobSpec, JobStatus
from fairshift_service.web.bodies import parse_json, read_json
from fairshift_service.web.openapi import request_body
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
IdempotencyKey = Annotated[str | None, _KEY]
WaitSeconds = Annotated[float, Query(ge=0, le=_MAX_WAIT, description="Seconds to hold the reply until the end.")]


class _HasStatus(Protocol):
    @property
    def status(self) -> JobStatus: ...


Work = TypeVar("Work", bound=_HasStatus)


def submission_body(schema: type[JobSpec]) -> dict[str, Any]:
    return request_body({"application/json": schema, "multipart/form-data": _FORM})


async def receive(request: Request, query: FileQuery, key: str | None, submit: Callable[[Submission], Reply]) -> Reply:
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
            return await _run(request, submit, submission)
    else:
        submission = Submission(spec=await read_json(request), read_options=query.options(), idempotency_key=key)
        return await _run(request, submit, submission)


async def _run(request: Request, submit: Callable[[Submission], Reply], submission: Submission) -> Reply:
    """The data sets that the spec names count towards the size of the work, as its files do."""
    named = map(submission.spec.get, TABLES) if isinstance(submission.spec, dict) else ()
    stored = await run_in_threadpool(request.app.state.datasets.size_in_memory, named)
    return await run_heavy(request, submit, submission, extra_bytes=stored)


async def wait_for(request: Request, look: Callable[[], Work], wait: float) -> Work:
    """The work as it stands once it has ended, `wait` seconds have passed, or this process is stopping."""
    jobs = request.app.state.jobs
    start = time.monotonic()
    while True:
        work = await run_in_threadpool(look)
        waited = time.monotonic() - start
        if work.status not in ACTIVE or waited >= wait or jobs.draining or await request.is_disconnected():
            return work
        await asyncio.sleep(min(_FIRST_POLL_SECONDS + _POLL_GROWTH * waited, _LONGEST_POLL_SECONDS, wait - waited))
