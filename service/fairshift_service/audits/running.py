"""One audit from its data set to its stored result. The API process and a worker run the same code."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.audit import audit_decisions, audit_model
from fairshift.model import Model
from fairshift.report import Audit
from fairshift.tables import Table, column_key
from fairshift_service.audits.requests import DecisionAuditRequest, ModelAuditRequest
from fairshift_service.errors import NotFound
from fairshift_service.storage.tables import AuditRow, DatasetRow, Json, ModelRow, new_id


@dataclass(frozen=True, kw_only=True)
class AuditOrder:
    dataset: str
    model_id: str | None
    """None for decisions that were made elsewhere."""
    options: Json
    """Those that were given."""

    @classmethod
    def of(cls, request: ModelAuditRequest | DecisionAuditRequest, model_id: str | None = None) -> "AuditOrder":
        options = request.model_dump(mode="json", exclude={"dataset"}, exclude_unset=True)
        return cls(dataset=request.dataset, model_id=model_id, options=options)

    @classmethod
    def from_spec(cls, spec: Json) -> "AuditOrder":
        options = dict(spec)
        return cls(dataset=options.pop("dataset"), model_id=options.pop("model_id"), options=options)

    def as_spec(self) -> Json:
        """As its job stores and shows it."""
        return {"dataset": self.dataset, "model_id": self.model_id, **self.options}

    def run(self, table: Table, model: Model | None) -> Audit:
        if model is None:
            return audit_decisions(table.frame, DecisionAuditRequest.parse({"dataset": self.dataset, **self.options}))
        used = set(map(column_key, self._columns_read(model)))
        unused = [name for name in table.frame.columns if column_key(name) not in used]
        table.check_read_like(model.rules, ignore=unused)
        return audit_model(model, table.frame, **self.options)

    def store(self, session: Session, audit: Audit) -> AuditRow:
        """As part of the caller's transaction."""
        model = self.model_id and session.get(ModelRow, self.model_id, with_for_update={"read": True})
        if self.model_id and not model:
            raise NotFound("model", self.model_id)
        row = AuditRow(id=new_id("audit"), model_id=self.model_id, dataset_id=self.dataset, spec=self.options)
        row.result = audit.model_dump(mode="json") | {
            "dataset_name": session.scalar(select(DatasetRow.name).filter_by(id=self.dataset)),
            "model_name": model.summary.get("name") if model else None,
        }
        session.add(row)
        return row

    def _columns_read(self, model: Model) -> list[str]:
        spec = model.provenance.spec | self.options
        chances = [name for by_value in spec.get("group_probabilities", {}).values() for name in by_value.values()]
        groups = [*(self.options.get("protected") or model.protected), *spec.get("monitor", []), *chances]
        others = filter(None, [model.label, spec.get("weight"), spec.get("time")])
        return [*(column.name for column in model.inputs), *groups, *others]
