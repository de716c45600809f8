from functools import partial
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import Query, Response

from fairshift.export import ExportFormat, SqlDialect
from fairshift_service.models.dependencies import CacheDep, ModelName
from fairshift_service.web.dependencies import from_state
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router

router = api_router("models")
# Writing out a large forest takes a second of Python. Those that wait must not hold the threads that scoring needs.
ThreadsDep = Annotated[CapacityLimiter, from_state("drawing_threads")]

_MEDIA_TYPES = {"sql": "application/sql", "onnx": "application/octet-stream", "scorecard": "text/csv"}
_ENDINGS = {"sql": ".sql", "onnx": ".onnx", "scorecard": "-scorecard.csv"}


@router.get(
    "/models/{model_id}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}, **problems(404)},
)
async def export(
    model_id: ModelName,
    format: Annotated[ExportFormat, Query(description="`scorecard` is the points of that learner, as CSV.")],
    cache: CacheDep,
    threads: ThreadsDep,
    dialect: Annotated[SqlDialect | None, Query(description="For `sql`; `postgres` by default.")] = None,
    table: Annotated[str | None, Query(description="For `sql`, the table to read; `applicants` by default.")] = None,
    keep: Annotated[
        list[str] | None, Query(description="For `sql`, a column to copy to the output; repeat it.")
    ] = None,
) -> Response:
    """The model in a form that runs without fairshift, and gives the same predictions, scores and risks."""
    model_id, model = await cache.get(model_id)
    write = partial(model.export, format, dialect=dialect, table=table, keep=keep or ())
    headers = {"Content-Disposition": f'attachment; filename="{model_id}{_ENDINGS[format]}"'}
    return Response(await to_thread.run_sync(write, limiter=threads), headers=headers, media_type=_MEDIA_TYPES[format])
