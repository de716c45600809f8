"""The reviewer's table of an audit, as CSV."""

from fastapi import Response

from fairshift_service.audits.routes import AuditsDep
from fairshift_service.jobs.comparisons import CSV_ROUTE, csv_reply
from fairshift_service.web.routing import api_router

router = api_router("comparisons")


@router.get("/audits/{audit_id}/comparisons.csv", **CSV_ROUTE)
def get_audit_comparisons(audit_id: str, audits: AuditsDep) -> Response:
    """The audit's `comparisons`, safe to open in a spreadsheet."""
    audit = audits.get(audit_id)
    return csv_reply(audit.id, audit.comparisons)
