"""Storing and finding models. Wherever a model is named, the name may be its id or an alias."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import InstrumentedAttribute, Session

from fairshift.model import Model
from fairshift.report import Caution
from fairshift.report.documents import Origin
from fairshift.spec import stored_options
from fairshift_service.errors import Conflict, NotFound
from fairshift_service.models.reviews import review_decisions
from fairshift_service.models.schemas import DRIFT_CODES, AuditSummary, ModelSummary
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import PortfolioModelRow, PortfolioRow
from fairshift_service.storage.tables import AliasRow, AuditRow, JobRow, Json, ModelRow, ReportRow, new_id

ID_PREFIX = "model"
_LISTED = ("algorithm", "learner", "criterion", "label", "classes", "protected")  # of a model, as lists show it


class Models:
    def __init__(self, database: Database) -> None:
        self._database = database

    def resolve(self, name: str) -> str:
        with self._database.read() as session:
            return find_model(session, name).id

    def get(self, name: str) -> ModelSummary:
        with self._database.read() as session:
            return summarise(session, [find_model(session, name)])[0]

    def file(self, model_id: str) -> bytes:
        with self._database.read() as session:
            file = session.scalar(select(ModelRow.file).where(ModelRow.id == model_id))
        if file is None:
            raise NotFound("model", model_id)
        return file

    def targets(self, names: list[str]) -> dict[str, str]:
        """The model of each alias, the last moved first; and those of `names` that are ids of stored models."""
        aliases = select(AliasRow.name, AliasRow.model_id).order_by(AliasRow.updated_at.desc())
        with self._database.read() as session:
            ids = session.scalars(select(ModelRow.id).where(ModelRow.id.in_(names))).all() if names else []
            return dict(session.execute(aliases).all()) | {model_id: model_id for model_id in ids}

    def delete(self, name: str) -> None:
        aliases: list[str] = []
        try:
            with self._database.write() as session:
                row = find_model(session, name)
                aliases = summarise(session, [row])[0].aliases
                session.execute(delete(PortfolioModelRow).filter_by(model_id=row.id, decisions=0))  # all were erased
                if portfolio := portfolio_using(session, [row.id]):
                    raise Conflict("model_in_use.portfolio", portfolio=portfolio)
                session.delete(row)
        except IntegrityError:
            raise Conflict("model_in_use.alias", aliases=aliases) from None


def add_model(session: Session, model: Model, job: JobRow | None, warnings: Sequence[Caution] = ()) -> str:
    """Store a model as part of the caller's transaction, and return its id. `warnings` are its report's."""
    summary = summary_of(model, [warning.code for warning in warnings])
    if job is not None:
        summary |= {name: getattr(job, name) for name in (*Origin.model_fields, "search_id") if getattr(job, name)}
    row = ModelRow(id=new_id(ID_PREFIX), job_id=job.id if job else None, summary=summary, file=model.to_bytes())
    session.add(row)
    session.flush()
    return row.id


def summary_of(model: Model, warning_codes: Sequence[str]) -> Json:
    return {name: getattr(model, name) for name in _LISTED} | {
        "combine": stored_options(model.provenance.spec)["combine"],
        "verdict": model.verdict.model_dump(mode="json"),
        "warning_codes": sorted({*warning_codes, *(warning.code for warning in model.document.warnings)}),
    }


def find_model(session: Session, name: str) -> ModelRow:
    row = session.get(ModelRow, name) or session.scalar(select(ModelRow).join(AliasRow).where(AliasRow.name == name))
    if row is None:
        raise NotFound("model", name)
    return row


def portfolio_using(session: Session, model_ids: Iterable[str | None]) -> str | None:
    """One that names any of these models by its id, or keeps decisions that it made."""
    ids = list(model_ids)
    naming = select(PortfolioRow.name).where(PortfolioRow.model_id.in_(ids))
    keeping = select(PortfolioModelRow.portfolio).where(
        PortfolioModelRow.model_id.in_(ids), PortfolioModelRow.decisions > 0
    )
    return session.scalar(naming) or session.scalar(keeping)


def summarise(session: Session, rows: Sequence[ModelRow]) -> list[ModelSummary]:
    ids = [row.id for row in rows]
    concerned = AliasRow.model_id.in_(ids) | AliasRow.previous_model_id.in_(ids)
    aliases = session.scalars(select(AliasRow).where(concerned).order_by(AliasRow.name)).all()
    found = {
        "last_audit": _latest_audits(session, AuditRow.model_id.in_(ids)),
        "failing_audit": open_findings(session, ids, AuditRow.fails_limit),
        "drift_audit": open_findings(session, ids, AuditRow.has_drifted),
        "backtest_audit": open_findings(session, ids, AuditRow.has_more_bad_loans),
    }
    decisions = review_decisions(session, ids)
    return [
        ModelSummary(
            id=row.id,
            created_at=row.created_at,
            job_id=row.job_id,
            aliases=[alias.name for alias in aliases if alias.model_id == row.id],
            rollback_for=[alias.name for alias in aliases if alias.previous_model_id == row.id],
            review=decisions.get(row.id),
            **{name: _summarise_audit(audits[row.id]) for name, audits in found.items() if row.id in audits},
            **_stored_summary(session, row),
        )
        for row in rows
    ]


def open_findings(
    session: Session, model_ids: Sequence[str], finding: InstrumentedAttribute[bool | None]
) -> dict[str | None, AuditRow]:
    """For each model, the latest audit that can tell of this finding, if that audit made it."""
    return _latest_audits(session, AuditRow.model_id.in_(model_ids) & finding.is_not(None), finding.is_(True))


def _latest_audits(
    session: Session, among: ColumnElement[bool], *only: ColumnElement[bool]
) -> dict[str | None, AuditRow]:
    latest = select(func.max(AuditRow.id)).where(among).group_by(AuditRow.model_id)
    return {audit.model_id: audit for audit in session.scalars(select(AuditRow).where(AuditRow.id.in_(latest), *only))}


def _stored_summary(session: Session, row: ModelRow) -> Json:
    """The first release kept the warnings' codes only in the job's report."""
    if "warning_codes" not in row.summary and row.job_id and (stored := session.get(ReportRow, row.job_id)):
        return row.summary | {"warning_codes": _codes(stored.report)}
    return row.summary


def _summarise_audit(row: AuditRow) -> AuditSummary:
    return AuditSummary(
        id=row.id,
        created_at=row.created_at,
        dataset_name=row.result.get("dataset_name"),
        spec=row.spec or {},
        changed=row.result["changed"],
        weight=row.result.get("weight"),
        verdict=row.result["verdict"],
        warning_codes=_codes(row.result),
        drift=next(iter(row.result["drift"]), None),
        drift_warnings=[warning for warning in row.result["warnings"] if warning["code"] in DRIFT_CODES],
        score_psi=row.result.get("score_psi"),
        backtest=(row.result.get("backtest") or {}).get("status"),
    )


def _codes(document: Json) -> list[str]:
    return sorted({warning["code"] for warning in document["warnings"]})
