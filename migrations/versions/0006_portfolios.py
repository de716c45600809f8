"""Portfolios, with their history, decisions, outcomes and reports."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "portfolios",
        *_required(sa.Text(), "name", "change_id", "target"),
        *_required(_TIME, "created_at", "updated_at"),
        *_required(sa.JSON(), "settings"),
        *_required(sa.LargeBinary(), "secret"),
        *_required(sa.BigInteger(), "revision"),
        *_optional(sa.Text(), "actor", "model_id", "job_id"),
        sa.PrimaryKeyConstraint("name", name="pk_portfolios"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_portfolios_model_id"),
    )
    op.create_table(
        "portfolio_changes",
        *_required(sa.Text(), "id", "portfolio", "action"),
        *_required(_TIME, "created_at"),
        *_required(sa.Boolean(), "requires_review"),
        *_required(sa.JSON(), "overridden"),
        *_optional(sa.Text(), "actor", "model_id", "override"),
        *_optional(sa.JSON(), "settings"),
        sa.PrimaryKeyConstraint("id", name="pk_portfolio_changes"),
    )
    op.create_index("ix_portfolio_changes_portfolio", "portfolio_changes", ["portfolio"])
    op.create_table(
        "portfolio_models",
        *_required(sa.Text(), "portfolio", "model_id"),
        *_required(sa.BigInteger(), "decisions", "trial_loans"),
        *_required(sa.Double(), "trial_loss", "stopped_at_budget"),
        *_optional(sa.Double(), "margin"),
        sa.PrimaryKeyConstraint("portfolio", "model_id", name="pk_portfolio_models"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_portfolio_models_model_id"),
        _of_portfolio("portfolio_models"),
    )
    op.create_table(
        "decisions",
        *_required(sa.Text(), "portfolio", "key", "applicant_id", "model_id", "action", "by", "model_action"),
        *_required(_TIME, "created_at"),
        *_required(sa.BigInteger(), "day"),
        *_required(sa.Double(), "score", "approval_chance"),
        *_optional(sa.Double(), "risk", "loss"),
        *_required(sa.Boolean(), "in_shadow", "in_trial", "drawable"),
        *_required(sa.LargeBinary(), "adverse_reasons", "row_warnings", "record"),
        sa.PrimaryKeyConstraint("portfolio", "key", name="pk_decisions"),
        _of_portfolio("decisions"),
    )
    op.create_table(
        "outcomes",
        *_required(sa.Text(), "portfolio", "key"),
        *_optional(sa.Text(), "status", "final"),
        *_optional(sa.BigInteger(), "ended", "known", "decided"),
        sa.PrimaryKeyConstraint("portfolio", "key", name="pk_outcomes"),
        sa.ForeignKeyConstraint(
            ["portfolio", "key"],
            ["decisions.portfolio", "decisions.key"],
            name="fk_outcomes_portfolio",
            ondelete="CASCADE",
        ),
    )
    op.create_table(
        "portfolio_reports",
        *_required(sa.Text(), "portfolio", "model_id"),
        *_required(_TIME, "created_at"),
        *_required(sa.BigInteger(), "revision"),
        *_required(sa.JSON(), "alarms"),
        *_optional(sa.JSON(), "report"),
        sa.PrimaryKeyConstraint("portfolio", name="pk_portfolio_reports"),
        _of_portfolio("portfolio_reports"),
    )
    op.create_table(
        "portfolio_datasets",
        *_required(sa.Text(), "dataset_id", "portfolio"),
        sa.PrimaryKeyConstraint("dataset_id", name="pk_portfolio_datasets"),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name="fk_portfolio_datasets_dataset_id", ondelete="CASCADE"
        ),
        _of_portfolio("portfolio_datasets"),
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _of_portfolio(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["portfolio"], ["portfolios.name"], name=f"fk_{table}_portfolio", ondelete="CASCADE")
