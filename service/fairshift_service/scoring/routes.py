"""Scoring JSON records or a whole file: at /predict, and at /invocations, as MLflow's model server is called."""

import json
import marshal
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import orjson
from anyio import to_thread
from fastapi import Depends, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.types import Receive, Scope, Send

from fairshift.errors import InputError
from fairshift.report import Caution
from fairshift.tables.options import Limits, Text
from fairshift_service.errors import Invalid, say
from fairshift_service.models.cache import Loaded
from fairshift_service.scoring.bulk import (
    EXPLANATIONS,
    ROW_WARNINGS,
    FileScorer,
    as_data,
    check_reply_size,
    further_answers,
    slice_rows,
)
from fairshift_service.scoring.payload import Invocation, PredictRequest, Run, parse_body, with_body
from fairshift_service.scoring.schemas import Predictions
from fairshift_service.settings import Settings
from fairshift_service.web.abandoning import stop_if_abandoned, while_wanted
from fairshift_service.web.bodies import body_chunks
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import StrictRoute, api_router
from fairshift_service.web.uploads import (
    FILE_BODY,
    INLINE_BYTES,
    FileQuery,
    receive_file,
    request_or_file,
    request_start,
    run_heavy,
)

_REQUEST_START = request_start(PredictRequest.model_fields)
_ONLY_A_MODEL = re.compile(rb"model_id=([\w.-]{1,200})")
_EXPLAINING_COST = 16  # about how many times as long a file takes with reasons as without
_MAX_HEADER_WARNINGS = 20  # about as many short ones as fit in the header
_MAX_HEADER_BYTES = 3000  # proxies commonly allow 4 KiB for all of a reply's headers


class PredictQuery(FileQuery):
    model_id: Text | None = Field(default=None, description="A model's id or an alias. Needed to score a file.")
    explain: bool | None = Field(default=None, description="Also give each row's reasons.")
    keep: list[Text] | None = Field(
        default=None,
        max_length=Limits.max_columns,
        description="A column of the file, such as an id, to copy into the CSV reply.",
    )
    row_warnings: bool | None = Field(
        default=None, description="Whether a CSV reply has this column. By default, only if some row has a warning."
    )


class _PredictRoute(StrictRoute):
    """The two usual forms of the call skip FastAPI's dependency solver, which costs more than scoring one row."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, is_post = Request(scope, receive), scope["method"] == "POST"
        if is_post and not scope["query_string"]:
            response = await _score_json(request, PredictRequest)
            await response(scope, receive, send)
        elif is_post and (named := _ONLY_A_MODEL.fullmatch(scope["query_string"])):
            async with AsyncExitStack() as stack:
                response = await predict(request, PredictQuery(model_id=named[1].decode()), stack)
                await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)


router = api_router("scoring", route_class=_PredictRoute)
mlflow_router = api_router("scoring")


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

    The CSV has `prediction`, `score`, `risk`, a scorecard's `points`, and a policy's `rules` between semicolons. The
    last three gain `model_` if a kept column has their name. `explain` adds `reason_1` to `reason_4`, `margin`,
    `baseline`, a `contribution_` for each input, and each reason's `_value`, `_code`, `_kind` and `_points_lost` where
    the model has them. The headers `Fairshift-Model-Id` and `Fairshift-Rows` tell the model and the number of rows.
    While the database is down, `Fairshift-Stale` has the seconds since the model's name was last checked.
    """
    is_request, chunks = await request_or_file(request, query, _REQUEST_START)
    if is_request and chunks:
        for name in query.model_fields_set - {"model_id", "explain"}:
            raise Invalid("invalid_option.for_files", field=name)
        return await _score_json(request, PredictRequest, query.model_id, query.explain, chunks)
    if query.model_id is None:
        raise Invalid("missing_model.file", field="model_id")
    served = await request.app.state.model_cache.for_scoring(query.model_id)
    file = await stack.enter_async_context(receive_file(request, chunks))
    return await _score_file(request, served, file.path, query, as_json=_wants_json(request))


@mlflow_router.post(
    "/invocations",
    response_model=Predictions,
    responses=problems(404, 429),
    openapi_extra=request_body({"application/json": Invocation, "text/csv": FILE_BODY["text/csv"]}),
)
async def invocations(
    request: Request,
    stack: Annotated[AsyncExitStack, Depends(until_sent)],
    model_id: Annotated[
        str | None, Query(description="A model's id or an alias. By default, FAIRSHIFT_DEFAULT_MODEL.")
    ] = None,
) -> Response:
    """Score JSON, or a body of the type `text/csv`, as MLflow's model server would. The reply is that of `/predict`."""
    state = request.app.state
    if (name := state.settings.default_model if model_id is None else model_id) is None:
        raise Invalid("missing_model.mlflow", field="model_id")
    if not request.headers.get("content-type", "").lower().startswith("text/csv"):
        return await _score_json(request, Invocation, name)
    served = await state.model_cache.for_scoring(name)
    file = await stack.enter_async_context(receive_file(request))
    return await _score_file(request, served, file.path, PredictQuery(), as_json=True)


async def _score_json(
    request: Request,
    schema: type[PredictRequest | Invocation],
    model_id: str | None = None,
    explain: bool | None = None,
    chunks: AsyncIterator[bytes] | None = None,
) -> Response:
    """`model_id` and `explain` are the query's. Give `chunks` if the body has been looked into."""
    state = request.app.state

    async def answer(data: bytes, run: Run) -> Response:
        call = await run(_parse_call, schema, data, state.settings, model_id is None)
        if (name := _either("model_id", model_id, call.model_id)) is None:
            raise Invalid("missing_model.records", field="model_id")
        with_reasons = bool(_either("explain", explain, call.explain))
        served = await state.model_cache.for_scoring(name)
        check_reply_size(served.model, call.rows, explain=with_reasons)
        given = served, call, with_reasons
        if len(data) > INLINE_BYTES:
            is_long = call.rows > slice_rows(served.model)
            work = partial(run, _score_records, *given)
            reply = await (while_wanted(request, work) if is_long else work())
        elif not with_reasons:
            reply = _score_records(*given)
        elif call.rows == 1:
            reply = await to_thread.run_sync(_score_records, *given)
        else:
            reply = await state.uploads.run_brief(_score_records, *given)
        state.metrics.rows_scored.inc(call.rows)
        return Response(reply, headers=served.headers() or None, media_type="application/json")

    return await with_body(state.uploads, chunks or body_chunks(request, state.settings.max_json_bytes), answer)


class _Call(NamedTuple):
    model_id: str | None
    explain: bool | None
    warnings: list[Caution]
    rows: int
    records: list[dict[str, Any]] | bytes
    """Once pickled they are bytes, which pass through the API process without its reading them."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Unlike pickle, marshal takes cells that are nested as deeply as the parser allows.
        return _Call, (*self[:-1], self.records if isinstance(self.records, bytes) else marshal.dumps(self.records))


def _parse_call(schema: type[PredictRequest | Invocation], data: bytes, settings: Settings, may_be_file: bool) -> _Call:
    try:
        body = parse_body(schema, data, settings)
    except InputError as error:
        if error.code == "invalid_json" and may_be_file:
            raise Invalid("invalid_json.perhaps_a_file", field="body", cause=error) from None
        raise
    records = body.rows(settings.max_records)
    return _Call(body.model_id, body.explain, body.warnings(), len(records), records)


def _score_records(served: Loaded, call: _Call, explain: bool) -> bytes:
    """A slice at a time, which bounds both the memory and how long other threads are kept waiting."""
    reply: dict[str, Any] = {"model_id": served.id, "predictions": [], "scores": [], "risks": None}
    reply |= {name: [] for name in (*further_answers(served.model), "row_warnings")}
    warnings = dict.fromkeys([*served.warnings(), *call.warnings])
    rows = marshal.loads(call.records) if isinstance(call.records, bytes) else call.records
    step = slice_rows(served.model) if len(rows) > 1 else 1
    for start in range(0, len(rows), step):
        stop_if_abandoned()
        scored = served.model.score_records(rows[start : start + step], explain=explain, first_row=start + 1)
        reply["predictions"] += scored.predictions
        reply["scores"] += scored.scores
        if scored.risks is not None:
            reply["risks"] += scored.risks
        if scored.points is not None:
            reply["points"] += scored.points
        if scored.rules is not None:
            reply["rules"] += scored.rules
        warnings |= dict.fromkeys(scored.warnings)
        if scored.row_warnings:
            reply["row_warnings"].append(orjson.Fragment(ROW_WARNINGS.dump_json(scored.row_warnings)[1:-1]))
        if scored.reasons is not None:
            reply.setdefault("reasons", []).append(orjson.Fragment(EXPLANATIONS.dump_json(scored.reasons)[1:-1]))
    return orjson.dumps(reply | {"warnings": as_data(warnings)})


def _either(field: str, in_query: Any, in_body: Any) -> Any:
    if in_query is not None and in_body is not None and in_query != in_body:
        raise Invalid("invalid_request.disagreement", field=field)
    return in_body if in_query is None else in_query


async def _score_file(request: Request, served: Loaded, path: Path, query: PredictQuery, *, as_json: bool) -> Response:
    for name in ("keep", "row_warnings"):
        if as_json and getattr(query, name) is not None:
            raise Invalid("invalid_option.for_csv", field=name)
    reply = path.with_name("reply")
    scorer = FileScorer(
        served.model,
        path,
        query.options(),
        request.app.state.settings.table_limits,
        explain=bool(query.explain),
        keep=query.keep or (),
        remarks=served.warnings(),
    )
    write = partial(scorer.write_reply, reply, served.id, as_json=as_json, row_warnings=query.row_warnings)
    result = await run_heavy(request, write, extra_bytes=_EXPLAINING_COST * path.stat().st_size if query.explain else 0)
    request.app.state.metrics.rows_scored.inc(result.rows)
    headers = {"Fairshift-Model-Id": served.id, "Fairshift-Rows": str(result.rows), **served.headers()}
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
        shown += as_data(
            [Caution(code="more_warnings", message=say("more_warnings", count=len(warnings) - len(shown)))]
        )
    return json.dumps(shown)
