from typing import Annotated

from fastapi import Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ConfigDict, Field
from sqlalchemy import select

from fairshift.audit import DecisionAuditSpec, ModelAuditSpec
from fairshift_service.audits import store
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.datasets.store import size_in_memory
from fairshift_service.jobs.routes import CSV_ROUTE, IdempotencyKey, csv_reply
from fairshift_service.jobs.schemas import LONGEST_NAME, Job
from fairshift_service.models.cache import Loaded
from fairshift_service.models.routes import CacheDep, ModelName
from fairshift_service.models.store import find_model
from fairshift_service.storage.tables import AuditRow
from fairshift_service.web.problems import problems
from fairshift_service.web.roles import ActorDep, actor_of
from fairshift_service.web.routing import DatabaseDep, Page, PagingQuery, api_router
from fairshift_service.web.uploads import run_heavy

_EXAMPLE_ID = "ds_065f1c0de5a7b39c41d2e8f0"
_ASYNC = "respond-async"  # RFC 7240
_OTHER_REPLIES = {
    202: {"model": Job, "description": "The audit's job, if one was preferred."},
    **problems(404, 409, 429),
}

router = api_router("audits")
Prefer = Annotated[str, Header(description=f"`{_ASYNC}` answers at once with a job, which ends with an `audit_id`.")]


# These two are not in `schemas`, which the client imports, because they import SciPy.
class ModelAuditRequest(ModelAuditSpec):
    """What to hold a model to. An option that is left out is the one that the model was trained with."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": _EXAMPLE_ID}]})

    dataset: str = Field(
        max_length=LONGEST_NAME,
        description="New rows with the model's inputs and the protected columns. Labels are optional.",
    )


class DecisionAuditRequest(DecisionAuditSpec):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": _EXAMPLE_ID, "decision": "approved", "protected": ["sex"]}]}
    )

    dataset: str = Field(
        max_length=LONGEST_NAME, description="Rows with a column of decisions and the protected columns."
    )


@router.post("/models/{model_id}/audits", status_code=201, response_model=StoredAudit, responses=_OTHER_REPLIES)
async def audit_model(
    model_id: ModelName,
    body: ModelAuditRequest,
    request: Request,
    cache: CacheDep,
    prefer: Prefer = "",
    key: IdempotencyKey = None,
) -> Response:
    """Check a model on new rows: its disparity, a verdict, and each column's drift from its population."""
    return await _answer(request, body, await cache.get(model_id), prefer, key)


@router.get("/models/{model_id}/audits", responses=problems(404))
def list_model_audits(model_id: ModelName, paging: PagingQuery, database: DatabaseDep) -> Page[StoredAudit]:
    with database.read() as session:
        query = select(AuditRow).filter_by(model_id=find_model(session, model_id).id)
    return paging.page(query, lambda _, rows: map(store.describe, rows))


@router.post("/audits", status_code=201, response_model=StoredAudit, responses=_OTHER_REPLIES)
async def audit_decisions(
    body: DecisionAuditRequest, request: Request, prefer: Prefer = "", key: IdempotencyKey = None
) -> Response:
    """Check a model from elsewhere, given a column of its decisions."""
    return await _answer(request, body, None, prefer, key)


@router.get("/audits")
def list_audits(paging: PagingQuery) -> Page[StoredAudit]:
    return paging.page(select(AuditRow), lambda _, rows: map(store.describe, rows))


@router.get("/audits/{audit_id}", responses=problems(404))
def get_audit(audit_id: str, database: DatabaseDep) -> StoredAudit:
    with database.read() as session:
        return store.describe(AuditRow.find(session, audit_id))


@router.get("/audits/{audit_id}/comparisons.csv", **CSV_ROUTE)
def get_audit_comparisons(audit_id: str, database: DatabaseDep) -> Response:
    """The audit's `comparisons`, safe to open in a spreadsheet."""
    audit = get_audit(audit_id, database)
    return csv_reply(audit.id, audit.comparisons)


@router.delete("/audits/{audit_id}", status_code=204, responses=problems(404))
def delete_audit(audit_id: str, database: DatabaseDep, actor: ActorDep) -> None:
    """Delete an audit. Only an admin may delete the one that holds its model back from going live."""
    store.delete(database, audit_id, actor)


async def _answer(
    request: Request,
    body: ModelAuditRequest | DecisionAuditRequest,
    loaded: Loaded | None,
    prefer: str,
    key: str | None,
) -> Response:
    state, actor = request.app.state, actor_of(request).name
    model_id, model = (loaded.id, loaded.model) if loaded else (None, None)
    spec = {"dataset": body.dataset, "model_id": model_id} | body.model_dump(mode="json", exclude_unset=True)
    if _ASYNC in prefer.lower():
        job = await run_in_threadpool(store.queue, state.jobs, spec, key, actor)
        headers = {"Location": f"/jobs/{job.id}", "Preference-Applied": _ASYNC}
        return Response(job.model_dump_json(), 202, headers, "application/json")
    if (audit := await run_in_threadpool(store.with_key, state.database, spec, key)) is None:
        size = await run_in_threadpool(size_in_memory, state.database, [body.dataset])
        audit = await run_heavy(request, store.run_now, state.database, spec, model, key, actor, extra_bytes=size)
    return Response(audit.model_dump_json(), 201, {"Location": f"/audits/{audit.id}"}, "application/json")
