"""POST /predict: JSON records, or a whole file."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from fairshift.errors import InputError
from fairshift.report import Caution
from fairshift_service.models.cache import Served
from fairshift_service.scoring.bulk import FileScorer, as_data, write_reply
from fairshift_service.scoring.outage import stale_headers, stale_warnings
from fairshift_service.scoring.payload import Run, parse_body, with_body
from fairshift_service.scoring.records import answer_records
from fairshift_service.scoring.schemas import Predictions, PredictRequest
from fairshift_service.web.bodies import body_chunks, limited, read_head, rejoined
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import StrictRoute, api_router
from fairshift_service.web.uploads import FILE_BODY, FileQuery, is_multipart, receive_file, run_heavy

_REQUEST_START = re.compile(rb'[^{\["]*\{\s*"(?:%b)"\s*:' % "|".join(PredictRequest.model_fields).encode())
_ONLY_A_MODEL = re.compile(rb"model_id=([\w.-]+)")
_HEAD_BYTES = 1024  # of a body, enough to see its first JSON key and so tell a request from a file
_EXPLAINING_COST = 16  # about how many times as long a file takes with reasons as without
_MAX_HEADER_WARNINGS = 20  # about as many short ones as fit in the header
_MAX_HEADER_BYTES = 3000  # proxies commonly allow 4 KiB for all of a reply's headers


class PredictQuery(FileQuery):
    model_id: str | None = Field(default=None, description="A model's id or an alias. Needed to score a file.")
    explain: bool | None = Field(default=None, description="Also give each row's reasons.")
    keep: list[str] | None = Field(
        default=None, description="A column of the file, such as an id, to copy into the CSV reply."
    )
    row_warnings: bool | None = Field(
        default=None, description="Whether a CSV reply has this column. By default, only if some row has a warning."
    )


class _PredictRoute(StrictRoute):
    """The two usual forms of the call skip FastAPI's dependency solver, which costs more than scoring one row."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, is_post = Request(scope, receive), scope["method"] == "POST"
        if is_post and not scope["query_string"]:
            response = await _score_json(request, body_chunks(request, request.app.state.settings.max_json_bytes))
            await response(scope, receive, send)
        elif is_post and (named := _ONLY_A_MODEL.fullmatch(scope["query_string"])):
            async with AsyncExitStack() as stack:
                response = await predict(request, PredictQuery(model_id=named[1].decode()), stack)
                await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)


router = api_router("scoring", route_class=_PredictRoute)


async def until_sent() -> AsyncIterator[AsyncExitStack]:
    async with AsyncExitStack() as stack:
        yield stack


@router.post(
    "/predict",
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {}}}, **problems(404, 429)},
    openapi_extra=request_body({"application/json": PredictRequest, **FILE_BODY}),
)
async def predict(
    request: Request, query: Annotated[PredictQuery, Query()], stack: Annotated[AsyncExitStack, Depends(until_sent)]
) -> Response:
    """Score JSON records; or, with `?model_id=`, a file of any kind that `/datasets` takes.

    A file is answered in CSV, with its warnings in the header `Fairshift-Warnings`, unless `Accept` asks for JSON.
    The reply starts once every row has been scored, so a bad row gives an error and never half an answer.
    """
    settings = request.app.state.settings
    chunks = None
    if not is_multipart(request):
        chunks = body_chunks(request, max(settings.max_upload_bytes, settings.max_json_bytes))
        head = await read_head(chunks, _HEAD_BYTES)
        chunks = rejoined(head, chunks)
        if query.format is None and _REQUEST_START.match(head[: 2 * _HEAD_BYTES].replace(b"\0", b"")):  # NULs: UTF-16
            for name in query.model_fields_set - {"model_id", "explain"}:
                raise InputError("invalid_option", f"{name} applies to a file, not to JSON records.", field=name)
            return await _score_json(request, limited(chunks, settings.max_json_bytes), query.model_id, query.explain)
        chunks = limited(chunks, settings.max_upload_bytes)
    if query.model_id is None:
        raise InputError("missing_model", "To score a file, name the model as ?model_id=.", field="model_id")
    served = await request.app.state.model_cache.for_scoring(query.model_id)
    file = await stack.enter_async_context(receive_file(request, chunks))
    return await score_file(request, served, file.path, query, as_json=_wants_json(request))


async def _score_json(
    request: Request, chunks: AsyncIterator[bytes], model_id: str | None = None, explain: bool | None = None
) -> Response:
    state = request.app.state

    def parse(data: bytes) -> tuple[PredictRequest, list[dict[str, Any]]]:
        try:
            body = parse_body(PredictRequest, data, state.settings)
        except InputError as error:
            if error.code == "invalid_json" and model_id is None:
                raise InputError(error.code, f"{error} To score a file, add ?model_id=.", field="body") from None
            raise
        return body, body.rows(state.settings.max_records)

    async def answer(data: bytes, run: Run) -> Response:
        body, rows = await run(parse, data)
        name = _either("model_id", model_id, body.model_id)
        if name is None:
            raise InputError("missing_model", "Name the model as model_id.", field="model_id")
        return await answer_records(request, run, name, rows, bool(_either("explain", explain, body.explain)))

    return await with_body(state.uploads, chunks, answer)


def _either(field: str, in_query: Any, in_body: Any) -> Any:
    if in_query is not None and in_body is not None and in_query != in_body:
        raise InputError("invalid_request", f"The query and the body disagree on {field}.", field=field)
    return in_body if in_query is None else in_query


async def score_file(request: Request, served: Served, path: Path, query: PredictQuery, *, as_json: bool) -> Response:
    for name in ("keep", "row_warnings"):
        if as_json and getattr(query, name) is not None:
            raise InputError("invalid_option", f"{name} applies to a CSV reply. Send Accept: text/csv.", field=name)
    reply = path.with_name("reply")
    open_file = partial(
        FileScorer,
        served.model,
        path,
        query.options(),
        request.app.state.settings.table_limits,
        explain=bool(query.explain),
        keep=query.keep or (),
        remarks=stale_warnings(served),
    )
    write = partial(write_reply, open_file, reply, served.id, as_json=as_json, row_warnings=query.row_warnings)
    result = await run_heavy(request, write, extra_bytes=_EXPLAINING_COST * path.stat().st_size * bool(query.explain))
    request.app.state.metrics.rows_scored.inc(result.rows)
    headers = {"Fairshift-Model-Id": served.id, "Fairshift-Rows": str(result.rows), **stale_headers(served)}
    if as_json:
        return FileResponse(reply, headers=headers, media_type="application/json")
    headers["Fairshift-Warnings"] = _warnings_header(result.warnings)
    return FileResponse(reply, headers=headers, media_type="text/csv", filename="predictions.csv")


def _wants_json(request: Request) -> bool:
    """What `Accept` names first. Where it names neither form, JSON is answered in JSON and all else in CSV."""
    named = re.search("application/json|text/csv", request.headers.get("accept", ""))
    return (named[0] if named else request.headers.get("content-type", "")).startswith("application/json")


def _warnings_header(warnings: list[Caution]) -> str:
    """JSON in ASCII. What does not fit is counted in a last warning."""
    shown = as_data(warnings[:_MAX_HEADER_WARNINGS])
    while len(json.dumps(shown)) > _MAX_HEADER_BYTES:
        shown.pop()
    if len(shown) < len(warnings):
        message = f"There are {len(warnings) - len(shown)} more warnings. Send Accept: application/json to see all."
        shown += as_data([Caution(code="more_warnings", message=message)])
    return json.dumps(shown)
