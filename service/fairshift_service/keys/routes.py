from functools import partial

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fairshift_service.keys import store
from fairshift_service.keys.schemas import Key, KeyRequest, NewKey
from fairshift_service.storage.tables import KeyRow
from fairshift_service.web.problems import problems
from fairshift_service.web.roles import ActorDep
from fairshift_service.web.routing import DatabaseDep, Page, PagingQuery, api_router

router = api_router("keys")


@router.post("/keys", status_code=201, responses=problems(409))
async def create_key(
    body: KeyRequest, request: Request, response: Response, actor: ActorDep, database: DatabaseDep
) -> NewKey:
    """Make a key, which this reply alone shows.

    On a server without keys the first must be an admin's, and from then on every call needs a key.
    """
    key = await run_in_threadpool(store.create, database, body, actor)
    # It does not wait for the database again: a failure now would lose the only copy of the key.
    request.app.state.keyring.expire()
    response.headers["Cache-Control"] = "no-store"
    return key


@router.get("/keys")
def list_keys(paging: PagingQuery) -> Page[Key]:
    """The stored keys, the revoked ones too. Those of the environment are not listed."""
    return paging.page(select(KeyRow), lambda _, rows: map(store.describe, rows))


@router.delete("/keys/{key_id}", status_code=204, responses=problems(404, 409))
async def revoke_key(key_id: str, request: Request, actor: ActorDep, database: DatabaseDep) -> None:
    """Revoke a key, in every process within 2 seconds. Refused for the last admin's."""
    state = request.app.state
    revoke = partial(store.revoke, has_other_admins=bool(state.settings.api_keys))
    await run_in_threadpool(revoke, database, key_id, actor)
    await state.keyring.update(anew=True)  # so that not even an outage that begins now leaves this process with it
