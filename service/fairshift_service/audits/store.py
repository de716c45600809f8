"""Running audits and keeping their results."""

from sqlalchemy.orm import Session

from fairshift.model import Model
from fairshift_service.audits.running import AuditOrder
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.datasets.store import Datasets
from fairshift_service.errors import NotFound
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AuditRow
from fairshift_service.web.abandoning import stop_if_abandoned


class Audits:
    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database = database
        self._datasets = datasets

    def run(self, order: AuditOrder, model: Model | None) -> StoredAudit:
        """In this process."""
        table = self._datasets.table(order.dataset)
        stop_if_abandoned()
        audit = order.run(table, model)
        stop_if_abandoned()
        with self._database.write() as session:
            row = order.store(session, audit)
        return describe(row)

    def get(self, audit_id: str) -> StoredAudit:
        with self._database.read() as session:
            return describe(_find(session, audit_id))

    def delete(self, audit_id: str) -> None:
        with self._database.write() as session:
            session.delete(_find(session, audit_id))


def describe(row: AuditRow) -> StoredAudit:
    where = {"id": row.id, "created_at": row.created_at, "model_id": row.model_id, "dataset": row.dataset_id}
    return StoredAudit.model_validate({**row.result, **where, "spec": row.spec or {}})


def _find(session: Session, audit_id: str) -> AuditRow:
    row = session.get(AuditRow, audit_id)
    if row is None:
        raise NotFound("audit", audit_id)
    return row
