"""One audit from its data set to its stored result. The API process and a worker run the same code.

An audit's *spec* has its `dataset`, its `model_id` (None for decisions made elsewhere) and the options that were given.
The library's audits are imported where they run, so that of a worker's processes only the child loads them.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.audit_spec import DecisionAuditSpec, ModelAuditSpec
from fairshift.model import Model
from fairshift.report import Audit, Verdict
from fairshift.spec import stored_options
from fairshift.tables import Table, column_key
from fairshift_service.audits import findings
from fairshift_service.audits.schemas import AuditResult, StoredAudit
from fairshift_service.datasets.store import load_table
from fairshift_service.errors import Forbidden
from fairshift_service.jobs.intake import find_by_key, request_hash, require_queue_space
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.jobs.queue import add_job
from fairshift_service.jobs.schemas import Job
from fairshift_service.jobs.store import Jobs
from fairshift_service.models.store import Models, open_findings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import SHARED, AuditRow, DatasetRow, JobRow, Json, ModelRow, new_id
from fairshift_service.web.abandoning import stop_if_abandoned
from fairshift_service.web.roles import Actor

AUDIT = "audit"  # stored in jobs' rows, so it cannot change


def _options(spec: Json) -> Json:
    return {name: value for name, value in spec.items() if name not in ("dataset", "model_id")}


def _run(options: Json, table: Table, model: Model | None) -> Audit:
    from fairshift.audit import audit_decisions, audit_model
    from fairshift.audit.options import inherit

    if model is None:
        return audit_decisions(table.frame, DecisionAuditSpec.parse(options))
    used = set(map(column_key, _columns_read(options, model)))
    table.check_read_like(model.rules, ignore=[name for name in table.frame.columns if column_key(name) not in used])
    audit = audit_model(model, table.frame, **options)
    trained = stored_options(model.provenance.spec) | {"protected": model.protected}
    applied, _ = inherit(ModelAuditSpec.parse(options), trained, table.frame.columns)
    inherited = applied.model_dump(mode="json", exclude=set(options), exclude_defaults=True)
    own, _ = inherit(ModelAuditSpec(), trained, table.frame.columns)
    changed = [name for name in findings.changed_options(applied, own) if name in options]
    return AuditResult(**dict(audit), inherited=inherited, changed=changed)


def _columns_read(options: Json, model: Model) -> list[str]:
    spec = model.provenance.spec | options | {"protected": options.get("protected") or model.protected}
    named = [each.columns.names(spec.get(name)) for name, each in ModelAuditSpec.declared().items() if each.columns]
    return [model.label, *(column.name for column in model.inputs), *(name for names in named for name in names)]


def _load_rows(database: Database, spec: Json, model: Model | None) -> Table:
    """Only the columns that the audit reads."""
    if model is None:
        names = [name for names in DecisionAuditSpec.restore(_options(spec)).named_columns().values() for name in names]
    else:
        names = [*_columns_read(_options(spec), model), model.provenance.spec.get("incumbent") or model.label]
    used = set(map(column_key, names))
    return load_table(database, spec["dataset"], lambda name: column_key(name) not in used)


def _add(session: Session, spec: Json, audit: Audit, actor: str | None) -> AuditRow:
    """Store the result as part of the caller's transaction."""
    model = ModelRow.find(session, spec["model_id"], lock=SHARED) if spec["model_id"] else None
    row = AuditRow(id=new_id("audit"), model_id=spec["model_id"], dataset_id=spec["dataset"], spec=_options(spec))
    row.actor = actor
    row.result = audit.model_dump(mode="json") | {
        "dataset_name": session.scalar(select(DatasetRow.name).filter_by(id=row.dataset_id)),
        "model_name": model.summary.get("name") if model else None,
    }
    if model and isinstance(audit, AuditResult):
        trained = Verdict.model_validate(model.summary["verdict"])
        row.fails_limit = findings.fails_limit(audit, trained, model.summary["protected"])
        row.has_drifted, row.has_more_bad_loans = findings.has_drifted(audit), findings.has_more_bad_loans(audit)
    session.add(row)
    return row


def delete(database: Database, audit_id: str, actor: Actor) -> None:
    """Deleting the audit that holds a model back would be an override with no record."""
    with database.write() as session:
        row = AuditRow.find(session, audit_id)
        is_failing = row.model_id and row in open_findings(session, [row.model_id], AuditRow.fails_limit).values()
        if is_failing and actor.role != "admin":
            raise Forbidden("admin_only.failing_audit")
        session.delete(row)


def describe(row: AuditRow) -> StoredAudit:
    where = {"id": row.id, "created_at": row.created_at, "model_id": row.model_id, "dataset": row.dataset_id}
    return StoredAudit.model_validate({**row.result, **where, "actor": row.actor, "spec": row.spec or {}})


def with_key(database: Database, spec: Json, key: str | None) -> StoredAudit | None:
    """The audit that the same request made before."""
    with database.read() as session:
        row = find_by_key(session, AuditRow, key, request_hash(AUDIT, spec))
    return describe(row) if row else None


def run_now(database: Database, spec: Json, model: Model | None, key: str | None, actor: str | None) -> StoredAudit:
    """In this process, for a client that waits."""
    table = _load_rows(database, spec, model)
    stop_if_abandoned()
    audit, fingerprint = _run(_options(spec), table, model), request_hash(AUDIT, spec)
    stop_if_abandoned()
    with database.write() as session:
        database.lock(session, "audits")  # a request with the same key may be running beside this one
        if (row := find_by_key(session, AuditRow, key, fingerprint)) is None:
            row = _add(session, spec, audit, actor)
            row.idempotency_key, row.request_hash = key, fingerprint
    return describe(row)


def queue(jobs: Jobs, spec: Json, key: str | None, actor: str | None) -> Job:
    """Hand the audit to a worker, or return the job that has this idempotency key."""
    fingerprint = request_hash(AUDIT, spec)
    with jobs.database.write() as session:
        jobs.database.lock(session, "intake")
        if (job := find_by_key(session, JobRow, key, fingerprint)) is None:
            require_queue_space(session, jobs.settings)
            job = JobRow(id=new_id("job"), kind=AUDIT, spec=spec, idempotency_key=key, request_hash=fingerprint)
            job.actor = actor
            job.files = {"dataset": DatasetRow.find(session, spec["dataset"], lock=SHARED).name}
            add_job(session, job, [spec["dataset"]])
        return jobs.describe(session, job)


class Auditing:
    """A `JobKind`."""

    def warm_up(self) -> None:
        """Training imports all that an audit needs."""

    def load(self, database: Database, spec: Json) -> tuple[Json, Table, Model | None]:
        model = Model.from_bytes(Models(database).file(spec["model_id"])) if spec["model_id"] else None
        return _options(spec), _load_rows(database, spec, model), model

    def compute(self, inputs: tuple[Json, Table, Model | None], progress: ReportProgress) -> Audit:
        progress("auditing", 0.2)
        return _run(*inputs)

    def publish(self, session: Session, job: JobRow, result: Audit) -> None:
        job.summary = {
            "audit_id": _add(session, job.spec, result, job.actor).id,
            "verdict": result.verdict.model_dump(mode="json"),
            "warning_codes": sorted({warning.code for warning in result.warnings}),
        }
