from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fairshift.export import ExportFormat, SqlDialect
from fairshift.report import Weights
from fairshift.tables.options import Limits, Text
from fairshift_service.models import importing
from fairshift_service.models.cache import ModelCache
from fairshift_service.models.schemas import ModelDetail, ModelRule, ModelSummary
from fairshift_service.models.store import Models, summarise
from fairshift_service.storage.tables import AliasRow, ModelRow
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.roles import ActorDep
from fairshift_service.web.routing import DatabaseDep, HelpersDep, Page, PagingQuery, ThreadsDep, api_router, from_state
from fairshift_service.web.uploads import FILE_BODY, MAX_NAME_LENGTH, receive_file, run_heavy

router = api_router("models")
ModelsDep = Annotated[Models, from_state("models")]
ModelName = Annotated[str, Path(description="A model's id, or an alias.")]
CacheDep = Annotated[ModelCache, from_state("model_cache")]

_MEDIA_TYPES = {"sql": "application/sql", "onnx": "application/octet-stream", "scorecard": "text/csv"}
_MEDIA_TYPES |= {"sql_check": "application/sql", "onnx_check": "application/json"}
_ENDINGS = {"sql": ".sql", "onnx": ".onnx", "scorecard": "-scorecard.csv"}
_ENDINGS |= {"sql_check": "-check.sql", "onnx_check": "-check.json"}
_MODEL_BODY = request_body({kind: form for kind, form in FILE_BODY.items() if kind != "text/csv"})


@router.post("/models", status_code=201, responses=problems(429), openapi_extra=_MODEL_BODY)
async def upload_model(
    request: Request,
    response: Response,
    database: DatabaseDep,
    models: ModelsDep,
    cache: CacheDep,
    actor: ActorDep,
    name: Annotated[
        str | None, Query(max_length=MAX_NAME_LENGTH, description="What lists call it. By default, the file's name.")
    ] = None,
) -> ModelDetail:
    """Store a model file, as another server or `fairshift train` gives it. It scores exactly as it did there."""
    limit = min(importing.MAX_BYTES, request.app.state.settings.max_upload_bytes)
    async with receive_file(request, limit=limit) as file:
        size = await run_in_threadpool(importing.size_in_memory, file.path, limit)
        add = partial(importing.add_upload, database, file, name or file.filename, actor.name)
        model_id = await run_heavy(request, add, extra_bytes=size)
    response.headers["Location"] = f"/models/{model_id}"
    return await get_model(model_id, models, cache)


@router.get("/models")
def list_models(
    paging: PagingQuery,
    live: Annotated[bool | None, Query(description="Only models that an alias points to, or only the others.")] = None,
) -> Page[ModelSummary]:
    query = select(ModelRow)
    if live is not None:
        query = query.where(ModelRow.id.in_(select(AliasRow.model_id)) == live)
    return paging.page(query, summarise)


@router.get("/models/{model_id}", responses=problems(404))
async def get_model(model_id: ModelName, models: ModelsDep, cache: CacheDep) -> ModelDetail:
    """The columns that the model needs, its rules and objective, what it promises, and how it was made."""
    summary = await run_in_threadpool(models.get, model_id)
    model = (await cache.get(summary.id)).model
    terms = model.policy.terms
    return ModelDetail(
        **dict(summary),
        inputs=model.inputs,
        score_inputs=model.encoder.names,
        rules=[ModelRule(**rule.model_dump(mode="json"), conditions=rule.in_words()) for rule in terms.rules],
        objective="risk" if model.policy.hurdle is None else "profit",
        gain=terms.gain,
        loss=terms.loss,
        label_values=[value for _, values in model.label_values for value in values],
        points_cut_off=None if model.policy.scorecard is None else model.policy.scorecard.cut_off,
        certificate=model.certificate,
        provenance=model.provenance,
        risk=model.risk,
    )


@router.get("/models/{model_id}/weights", responses=problems(404))
async def get_weights(model_id: ModelName, cache: CacheDep) -> Weights:
    """Coefficients by feature, and each cell's selection weight with its bounds."""
    return await run_in_threadpool((await cache.get(model_id)).model.weights)


@router.get(
    "/models/{model_id}/download",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}, **problems(404)},
)
def download_model(model_id: ModelName, models: ModelsDep) -> Response:
    """The model file, for `fairshift.load` and `fairshift predict`."""
    model_id = models.resolve(model_id)
    headers = {"Content-Disposition": f'attachment; filename="{model_id}.fairshift"'}
    return Response(models.file(model_id), headers=headers, media_type="application/zip")


@router.get(
    "/models/{model_id}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}, **problems(404)},
)
async def export(
    model_id: ModelName,
    format: Annotated[
        ExportFormat, Query(description="`scorecard` is its points, as CSV. A check tries an export on made-up rows.")
    ],
    cache: CacheDep,
    threads: ThreadsDep,
    helpers: HelpersDep,
    dialect: Annotated[
        SqlDialect | None, Query(description="For `sql` and `sql_check`; `postgres` by default.")
    ] = None,
    table: Annotated[Text | None, Query(description="For `sql`, the table to read; `applicants` by default.")] = None,
    keep: Annotated[
        list[Text] | None,
        Query(max_length=Limits.max_columns, description="For `sql`, a column to copy to the output; repeat it."),
    ] = None,
) -> Response:
    """The model in a form that runs without fairshift, and gives the same predictions, scores and risks."""
    loaded = await cache.get(model_id)
    write = partial(loaded.model.export, format, dialect=dialect, table=table, keep=keep or ())
    headers = {"Content-Disposition": f'attachment; filename="{loaded.id}{_ENDINGS[format]}"'}
    exported = await to_thread.run_sync(helpers.run, write, limiter=threads)
    return Response(exported, headers=headers, media_type=_MEDIA_TYPES[format])


@router.delete("/models/{model_id}", status_code=204, responses=problems(404, 409))
async def delete_model(model_id: ModelName, models: ModelsDep, cache: CacheDep) -> None:
    """Remove a model and its audits. Refused while an alias points to it."""
    await run_in_threadpool(models.delete, model_id)
    cache.invalidate()
