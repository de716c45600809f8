"""The kind of job that runs an audit.

The library is imported inside the methods, so that only a worker's child process loads it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from fairshift.errors import InputError
from fairshift.report import Audit
from fairshift.tables import Table
from fairshift_service.datasets.store import Datasets
from fairshift_service.errors import NotFound
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import JobRow, Json

if TYPE_CHECKING:
    from fairshift.model import Model
    from fairshift_service.audits.running import AuditOrder

AUDIT = "audit"  # stored in jobs' rows, so it cannot change


@dataclass(frozen=True, kw_only=True)
class AuditInputs:
    order: "AuditOrder"
    table: Table
    model: "Model | None"


class Auditing:
    """A `JobKind`."""

    def warm_up(self) -> None:
        """Training imports all that an audit needs."""

    def load(self, database: Database, spec: Json) -> AuditInputs:
        from fairshift.model import Model
        from fairshift_service.audits.running import AuditOrder
        from fairshift_service.models.store import Models

        order = AuditOrder.from_spec(spec)
        with _deletion_as_input_error():
            model = Model.from_bytes(Models(database).file(order.model_id)) if order.model_id else None
            return AuditInputs(order=order, table=Datasets(database).table(order.dataset), model=model)

    def compute(self, inputs: AuditInputs, progress: ReportProgress) -> tuple["AuditOrder", Audit]:
        progress("auditing", 0.2)
        return inputs.order, inputs.order.run(inputs.table, inputs.model)

    def publish(self, session: Session, job: JobRow, result: tuple["AuditOrder", Audit]) -> None:
        order, audit = result
        with _deletion_as_input_error():
            row = order.store(session, audit)
        job.summary = {
            "audit_id": row.id,
            "verdict": audit.verdict.model_dump(mode="json"),
            "warning_codes": sorted({warning.code for warning in audit.warnings}),
        }


@contextmanager
def _deletion_as_input_error() -> Iterator[None]:
    """So that the job's error names the model that was deleted while it waited."""
    try:
        yield
    except NotFound as error:
        raise InputError(error.code, error.message) from None
