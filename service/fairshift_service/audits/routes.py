from typing import Annotated

from fastapi import Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from fairshift.model import Model
from fairshift_service.audits.requests import DecisionAuditRequest, ModelAuditRequest
from fairshift_service.audits.running import AuditOrder
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.audits.store import Audits, describe
from fairshift_service.jobs.requests import IdempotencyKey
from fairshift_service.jobs.schemas import Job
from fairshift_service.models.dependencies import CacheDep, ModelName
from fairshift_service.models.store import find_model
from fairshift_service.storage.tables import AuditRow
from fairshift_service.web.dependencies import DatabaseDep, from_state
from fairshift_service.web.pagination import Page, PagingQuery, paginate
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import run_heavy

_ASYNC = "respond-async"  # RFC 7240
_OTHER_REPLIES = {
    202: {"model": Job, "description": "The audit's job, if one was preferred."},
    **problems(404, 429),
}

router = api_router("audits")
Prefer = Annotated[str, Header(description=f"`{_ASYNC}` answers at once with a job, which ends with an `audit_id`.")]
AuditsDep = Annotated[Audits, from_state("audits")]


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
    model_id, model = await cache.get(model_id)
    return await _answer(request, AuditOrder.of(body, model_id), model, prefer, key)


@router.get("/models/{model_id}/audits", responses=problems(404))
def list_model_audits(model_id: ModelName, paging: PagingQuery, database: DatabaseDep) -> Page[StoredAudit]:
    with database.read() as session:
        query = select(AuditRow).where(AuditRow.model_id == find_model(session, model_id).id)
        rows, cursor = paginate(session, query, AuditRow.id, paging)
    return Page(items=[describe(row) for row in rows], next_cursor=cursor)


@router.post("/audits", status_code=201, response_model=StoredAudit, responses=_OTHER_REPLIES)
async def audit_decisions(
    body: DecisionAuditRequest, request: Request, prefer: Prefer = "", key: IdempotencyKey = None
) -> Response:
    """Check a model from elsewhere, given a column of its decisions."""
    return await _answer(request, AuditOrder.of(body), None, prefer, key)


@router.get("/audits")
def list_audits(paging: PagingQuery, database: DatabaseDep) -> Page[StoredAudit]:
    with database.read() as session:
        rows, cursor = paginate(session, select(AuditRow), AuditRow.id, paging)
    return Page(items=[describe(row) for row in rows], next_cursor=cursor)


@router.get("/audits/{audit_id}", responses=problems(404))
def get_audit(audit_id: str, audits: AuditsDep) -> StoredAudit:
    return audits.get(audit_id)


@router.delete("/audits/{audit_id}", status_code=204, responses=problems(404))
def delete_audit(audit_id: str, audits: AuditsDep) -> None:
    audits.delete(audit_id)


async def _answer(request: Request, order: AuditOrder, model: Model | None, prefer: str, key: str | None) -> Response:
    state = request.app.state
    if _ASYNC in prefer.lower():
        job = await run_in_threadpool(state.audit_queue.submit, order, key)
        headers = {"Location": f"/jobs/{job.id}", "Preference-Applied": _ASYNC}
        return Response(job.model_dump_json(), 202, headers, "application/json")
    size = await run_in_threadpool(state.datasets.size_in_memory, [order.dataset])
    audit = await run_heavy(request, state.audits.run, order, model, extra_bytes=size)
    return Response(audit.model_dump_json(), 201, {"Location": f"/audits/{audit.id}"}, "application/json")
