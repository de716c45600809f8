"""Putting a model live: its reviews, and the aliases."""

from typing import Annotated, TypeVar

from fastapi import Path, Query
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import func, select

from fairshift_service.errors import Invalid
from fairshift_service.models import aliases, reviews
from fairshift_service.models.routes import CacheDep, ModelName
from fairshift_service.models.schemas import (
    Alias,
    AliasCheck,
    AliasMove,
    AliasTarget,
    Precondition,
    Review,
    ReviewRequest,
    Rollback,
)
from fairshift_service.models.store import find_model
from fairshift_service.storage.tables import AliasMoveRow, AliasRow, ReviewRow
from fairshift_service.web.problems import problems
from fairshift_service.web.roles import ActorDep
from fairshift_service.web.routing import DatabaseDep, Page, PagingQuery, api_router

router = api_router("going live")

Body = TypeVar("Body", bound=Precondition)
AliasName = Annotated[str, Path(pattern=aliases.NAME_PATTERN, examples=["production"])]
IfModelId = Annotated[str | None, Query(description="As in the body, which some clients cannot send with a DELETE.")]


@router.post("/models/{model_id}/reviews", status_code=201, responses=problems(404))
def review_model(model_id: ModelName, body: ReviewRequest, database: DatabaseDep, actor: ActorDep) -> Review:
    """Approve or reject a model that someone else trained or uploaded. The review is kept for good."""
    with database.write() as session:
        row = reviews.add_review(session, find_model(session, model_id), body, actor)
    return reviews.describe(row)


@router.get("/models/{model_id}/reviews", responses=problems(404))
def list_reviews(model_id: ModelName, paging: PagingQuery, database: DatabaseDep) -> Page[Review]:
    """Its reviews, newest first. They can still be read by the id of a model that was deleted."""
    with database.read() as session:
        if not session.scalar(select(select(ReviewRow).filter_by(model_id=model_id).exists())):
            model_id = find_model(session, model_id).id
    return paging.page(select(ReviewRow).filter_by(model_id=model_id), lambda _, rows: map(reviews.describe, rows))


@router.put("/aliases/{name}", responses=problems(404, 409))
async def set_alias(
    name: AliasName,
    body: AliasTarget,
    database: DatabaseDep,
    cache: CacheDep,
    actor: ActorDep,
    if_model_id: IfModelId = None,
) -> Alias:
    """Make or move an alias. It works wherever a model's id does, in every process within 2 seconds.

    A model that may not go live is refused with the code `blocked`, and each of the `causes`.
    """
    alias = await run_in_threadpool(aliases.put, database, name, _with_query(body, if_model_id), actor)
    cache.invalidate()
    return alias


@router.get("/aliases")
def list_aliases(paging: PagingQuery) -> Page[Alias]:
    return paging.page(
        select(AliasRow), lambda session, rows: [aliases.describe(session, row) for row in rows], descending=False
    )


@router.get("/aliases/{name}", responses=problems(404))
def get_alias(name: str, database: DatabaseDep) -> Alias:
    with database.read() as session:
        return aliases.describe(session, AliasRow.find(session, name))


@router.get("/aliases/{name}/check", responses=problems(404))
def check_alias(
    name: AliasName, model_id: str, database: DatabaseDep, actor: ActorDep, requires_review: bool = False
) -> AliasCheck:
    """What would hold a model back from this name, which need not be in use. Nothing changes."""
    return aliases.check(database, name, model_id, actor, requires_review=requires_review)


@router.get("/aliases/{name}/history", responses=problems(404))
def list_alias_moves(name: str, paging: PagingQuery) -> Page[AliasMove]:
    """Every move of the alias, newest first. It is kept when the alias or a model is deleted."""
    return aliases.history(name, paging)


@router.get("/views/removed-aliases", include_in_schema=False)
def list_removals(paging: PagingQuery) -> Page[AliasMove]:
    """The last move of each name that is out of use, by which the app reaches its history."""
    unused = select(func.max(AliasMoveRow.id)).where(AliasMoveRow.alias.not_in(select(AliasRow.name)))
    query = select(AliasMoveRow).where(AliasMoveRow.id.in_(unused.group_by(AliasMoveRow.alias)))
    return paging.page(query, aliases.describe_moves)


@router.post("/aliases/{name}/rollback", responses=problems(404, 409))
async def roll_back_alias(
    name: str,
    database: DatabaseDep,
    cache: CacheDep,
    actor: ActorDep,
    body: Rollback | None = None,
    if_model_id: IfModelId = None,
) -> Alias:
    """Undo the alias's last move. A second rollback undoes the first. Only a reviewer's rejection blocks it."""
    request = _with_query(body or Rollback(), if_model_id)
    alias = await run_in_threadpool(aliases.roll_back, database, name, request, actor)
    cache.invalidate()
    return alias


@router.delete("/aliases/{name}", status_code=204, responses=problems(404, 409))
async def delete_alias(
    name: str,
    database: DatabaseDep,
    cache: CacheDep,
    actor: ActorDep,
    body: Precondition | None = None,
    if_model_id: IfModelId = None,
) -> None:
    """Take a name out of use. Its history stays, and so does `requires_review`."""
    expected = _with_query(body or Precondition(), if_model_id).if_model_id
    await run_in_threadpool(aliases.delete, database, name, expected, actor)
    cache.invalidate()


def _with_query(body: Body, if_model_id: str | None) -> Body:
    if if_model_id is None:
        return body
    if body.if_model_id not in (None, if_model_id):
        raise Invalid("repeated_parameter", field="if_model_id")
    return body.model_copy(update={"if_model_id": if_model_id})
