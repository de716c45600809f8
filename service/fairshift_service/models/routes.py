from typing import Annotated

from fastapi import Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fairshift.report import Weights
from fairshift_service.models.aliases import NAME_PATTERN, Aliases, describe
from fairshift_service.models.dependencies import CacheDep, ModelName
from fairshift_service.models.history import history, roll_back
from fairshift_service.models.schemas import Alias, AliasMove, AliasTarget, ModelDetail, ModelSummary
from fairshift_service.models.store import Models, summarise
from fairshift_service.storage.tables import AliasRow, ModelRow
from fairshift_service.web.dependencies import DatabaseDep, from_state
from fairshift_service.web.pagination import Page, PagingQuery, paginate
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router

router = api_router("models")
ModelsDep = Annotated[Models, from_state("models")]
AliasesDep = Annotated[Aliases, from_state("aliases")]


@router.get("/models")
def list_models(
    paging: PagingQuery,
    database: DatabaseDep,
    live: Annotated[bool | None, Query(description="Only models that an alias points to, or only the others.")] = None,
) -> Page[ModelSummary]:
    query = select(ModelRow)
    if live is not None:
        query = query.where(ModelRow.id.in_(select(AliasRow.model_id)) == live)
    with database.read() as session:
        rows, cursor = paginate(session, query, ModelRow.id, paging)
        return Page(items=summarise(session, rows), next_cursor=cursor)


@router.get("/models/{model_id}", responses=problems(404))
async def get_model(model_id: ModelName, models: ModelsDep, cache: CacheDep) -> ModelDetail:
    """The columns that the model needs, what it promises, and how it was made."""
    summary = await run_in_threadpool(models.get, model_id)
    _, model = await cache.get(summary.id)
    return ModelDetail(
        **dict(summary),
        inputs=model.inputs,
        certificate=model.certificate,
        provenance=model.provenance,
        risk=model.risk,
    )


@router.get("/models/{model_id}/weights", responses=problems(404))
async def get_weights(model_id: ModelName, cache: CacheDep) -> Weights:
    """Coefficients by feature, and each cell's selection weight with its bounds."""
    _, model = await cache.get(model_id)
    return await run_in_threadpool(model.weights)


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


@router.delete("/models/{model_id}", status_code=204, responses=problems(404, 409))
async def delete_model(model_id: ModelName, models: ModelsDep, cache: CacheDep) -> None:
    """Remove a model and its audits. Refused while an alias points to it."""
    await run_in_threadpool(models.delete, model_id)
    cache.invalidate()


@router.put("/aliases/{name}", responses=problems(404))
async def set_alias(
    name: Annotated[str, Path(pattern=NAME_PATTERN, examples=["production"])],
    target: AliasTarget,
    aliases: AliasesDep,
    cache: CacheDep,
) -> Alias:
    """Make or move an alias. It works wherever a model's id does, in every process within 2 seconds."""
    alias = await run_in_threadpool(aliases.put, name, target.model_id)
    cache.invalidate()
    return alias


@router.get("/aliases")
def list_aliases(paging: PagingQuery, database: DatabaseDep) -> Page[Alias]:
    with database.read() as session:
        rows, cursor = paginate(session, select(AliasRow), AliasRow.name, paging, descending=False)
    return Page(items=[describe(row) for row in rows], next_cursor=cursor)


@router.get("/aliases/{name}", responses=problems(404))
def get_alias(name: str, aliases: AliasesDep) -> Alias:
    return aliases.get(name)


@router.get("/aliases/{name}/history", responses=problems(404))
def list_alias_moves(name: str, paging: PagingQuery, database: DatabaseDep) -> Page[AliasMove]:
    """Every move of the alias, newest first. It is kept when the alias or a model is deleted."""
    return history(database, name, paging)


@router.post("/aliases/{name}/rollback", responses=problems(404, 409))
async def roll_back_alias(name: str, database: DatabaseDep, cache: CacheDep) -> Alias:
    """Undo the alias's last move. A second rollback undoes the first."""
    alias = await run_in_threadpool(roll_back, database, name)
    cache.invalidate()
    return alias


@router.delete("/aliases/{name}", status_code=204, responses=problems(404))
async def delete_alias(name: str, aliases: AliasesDep, cache: CacheDep) -> None:
    await run_in_threadpool(aliases.delete, name)
    cache.invalidate()
