from typing import Annotated

from fastapi import Request, Response
from sqlalchemy import select

from fairshift_service.audits.requests import DecisionAuditRequest, ModelAuditRequest
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.audits.store import Audits, describe
from fairshift_service.models.dependencies import CacheDep, ModelName
from fairshift_service.models.store import find_model
from fairshift_service.storage.tables import AuditRow
from fairshift_service.web.dependencies import DatabaseDep, from_state
from fairshift_service.web.pagination import Page, PagingQuery, paginate
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import run_heavy

router = api_router("audits")
AuditsDep = Annotated[Audits, from_state("audits")]


@router.post("/models/{model_id}/audits", status_code=201, responses=problems(404))
async def audit_model(
    model_id: ModelName,
    body: ModelAuditRequest,
    request: Request,
    response: Response,
    audits: AuditsDep,
    cache: CacheDep,
) -> StoredAudit:
    """Check a model on new rows: its disparity, a verdict, and each column's drift from its population."""
    audit = await run_heavy(request, audits.of_model, await cache.get(model_id), body)
    response.headers["Location"] = f"/audits/{audit.id}"
    return audit


@router.get("/models/{model_id}/audits", responses=problems(404))
def list_model_audits(model_id: ModelName, paging: PagingQuery, database: DatabaseDep) -> Page[StoredAudit]:
    with database.read() as session:
        query = select(AuditRow).where(AuditRow.model_id == find_model(session, model_id).id)
        rows, cursor = paginate(session, query, AuditRow.id, paging)
    return Page(items=[describe(row) for row in rows], next_cursor=cursor)


@router.post("/audits", status_code=201, responses=problems(404))
async def audit_decisions(
    body: DecisionAuditRequest, request: Request, response: Response, audits: AuditsDep
) -> StoredAudit:
    """Check a model from elsewhere, given a column of its decisions."""
    audit = await run_heavy(request, audits.of_decisions, body)
    response.headers["Location"] = f"/audits/{audit.id}"
    return audit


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
