"""Reviews, overrides, who moved an alias, and what each audit found against its model."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_TIME = sa.DateTime(timezone=True)
_FINDINGS = ("fails_limit", "has_drifted", "has_more_bad_loans")
# These three are as `audits/findings.py` had them at this revision.
_QUESTION = {"criterion", "tolerance", "min_ratio", "confidence", "protected", "combine", "bands", "reference"}
_QUESTION |= {"min_group_share", "group_probabilities"}
_DRIFT_CODES = ("drift", "score_drift", "period_drift")
_LEAST_ROWS_FOR_NO_DRIFT = 200


def upgrade() -> None:
    _create_record("reviews", *(sa.Column(name, sa.Text(), nullable=False) for name in ("decision", "comment")))
    _create_record(
        "overrides",
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("place", "reason")),
        sa.Column("causes", sa.JSON(), nullable=False),
    )
    op.create_table(
        "reviewed_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_reviewed_names"),
    )
    for name in ("actor", "override"):
        op.add_column("alias_moves", sa.Column(name, sa.Text()))
    op.add_column("alias_moves", sa.Column("overridden", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("alias_moves", sa.Column("requires_review", sa.Boolean(), nullable=False, server_default=sa.false()))
    for name in ("idempotency_key", "request_hash"):
        op.add_column("audits", sa.Column(name, sa.Text()))
    op.create_index("ix_audits_idempotency_key", "audits", ["idempotency_key"], unique=True)
    for name in _FINDINGS:
        op.add_column("audits", sa.Column(name, sa.Boolean()))
    _name_weights()
    _judge_audits()


def _create_record(table: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text()),
        *columns,
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
    )
    op.create_index(f"ix_{table}_model_id", table, ["model_id"])


def _name_weights() -> None:
    link = op.get_bind()
    audits = sa.table("audits", sa.column("id"), sa.column("spec", sa.JSON), sa.column("result", sa.JSON))
    for audit_id in link.scalars(sa.select(audits.c.id)).all():  # one at a time, since audits are large
        audit = link.execute(sa.select(audits).where(audits.c.id == audit_id)).one()
        if weight := (audit.result.get("inherited", {}) | (audit.spec or {})).get("weight"):
            link.execute(
                audits.update().where(audits.c.id == audit_id).values(result=audit.result | {"weight": weight})
            )


def _judge_audits() -> None:
    """A model that failed an audit before the upgrade is held back after it."""
    link = op.get_bind()
    documents = sa.column("spec", sa.JSON), sa.column("result", sa.JSON)
    findings = (sa.column(name, sa.Boolean) for name in _FINDINGS)
    audits = sa.table("audits", sa.column("id"), sa.column("model_id"), *documents, *findings)
    models = sa.table("models", sa.column("id"), sa.column("job_id"), sa.column("summary", sa.JSON))
    jobs = sa.table("jobs", sa.column("id"), sa.column("spec", sa.JSON))
    for model in link.execute(sa.select(models)).all():
        trained = (link.scalar(sa.select(jobs.c.spec).where(jobs.c.id == model.job_id)) or {}) | model.summary
        verdict = trained["verdict"]
        trained["min_ratio" if verdict["metric"] == "impact_ratio" else "tolerance"] = verdict["limit"]
        for audit in link.execute(sa.select(audits).where(audits.c.model_id == model.id)).all():
            given = audit.spec or {}
            changed = sorted(name for name in _QUESTION & given.keys() if _asked(given, name) != _asked(trained, name))
            result = audit.result | {"changed": changed}
            link.execute(
                audits.update().where(audits.c.id == audit.id).values(result=result, **_found(result, trained))
            )


def _asked(options: dict[str, Any], name: str) -> Any:
    return {each.casefold() for each in options.get(name) or ()} if name == "protected" else options.get(name)


def _found(audit: dict[str, Any], trained: dict[str, Any]) -> dict[str, bool]:
    """Without the findings of which the audit cannot tell."""
    found, verdict, changed = {}, audit["verdict"], set(audit["changed"])
    if not changed and verdict["status"] != "inconclusive":
        found["fails_limit"] = verdict["status"] == "not_met"
    elif verdict["status"] == "not_met" and changed <= {"tolerance", "min_ratio", "confidence", "protected", "combine"}:
        above = verdict["limit"] - trained["verdict"]["limit"]
        failing = {each["column"].casefold() for each in audit.get("comparisons", []) if each["status"] == "not_met"}
        of_own_groups = changed.isdisjoint({"protected", "combine"}) or failing & _asked(trained, "protected")
        if of_own_groups and (above <= 0 if verdict["metric"] == "impact_ratio" else above >= 0):
            found["fails_limit"] = True
    has_drifted = any(warning["code"] in _DRIFT_CODES for warning in audit["warnings"])
    if has_drifted or audit["metrics"]["rows"] >= _LEAST_ROWS_FOR_NO_DRIFT:
        found["has_drifted"] = has_drifted
    if (backtest := audit.get("backtest")) and backtest["status"] != "too_early":
        found["has_more_bad_loans"] = backtest["status"] == "worse"
    return found
