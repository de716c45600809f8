"""Running audits and keeping their results."""

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.audit import audit_decisions, audit_model
from fairshift.report import Audit
from fairshift.tables import column_key
from fairshift_service.audits.requests import DecisionAuditRequest, ModelAuditRequest
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.datasets.store import Datasets
from fairshift_service.errors import NotFound
from fairshift_service.models.cache import Loaded
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AuditRow, new_id


class Audits:
    def __init__(self, database: Database, datasets: Datasets) -> None:
        self._database = database
        self._datasets = datasets

    def of_model(self, loaded: Loaded, request: ModelAuditRequest) -> StoredAudit:
        model, table = loaded.model, self._datasets.table(request.dataset)
        used = set(map(column_key, [model.label, *model.protected, *(column.name for column in model.inputs)]))
        table.check_read_like(
            model.rules, ignore=[name for name in table.frame.columns if column_key(name) not in used]
        )
        audit = audit_model(model, table.frame, is_population=request.is_population)
        try:
            return self._add(audit, request, loaded.id)
        except IntegrityError:  # the model was deleted in the meantime
            raise NotFound("model", loaded.id) from None

    def of_decisions(self, request: DecisionAuditRequest) -> StoredAudit:
        return self._add(audit_decisions(self._datasets.frame(request.dataset), request), request, None)

    def _add(
        self, audit: Audit, request: ModelAuditRequest | DecisionAuditRequest, model_id: str | None
    ) -> StoredAudit:
        row = AuditRow(
            id=new_id("audit"),
            model_id=model_id,
            dataset_id=request.dataset,
            spec=request.model_dump(mode="json", exclude={"dataset"}, exclude_unset=True),
            result=audit.model_dump(mode="json"),
        )
        with self._database.write() as session:
            session.add(row)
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
