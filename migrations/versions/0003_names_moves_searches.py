"""Names of jobs and of their files, the history of aliases, and searches for alternatives."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    for name in ("name", "search_id"):
        op.add_column("jobs", sa.Column(name, sa.Text()))
    for name in ("files", "fingerprints", "summary"):
        op.add_column("jobs", sa.Column(name, sa.JSON()))
    _name_files()
    _summarise_reports()
    op.create_table(
        "alias_moves",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("model_id", sa.Text()),
        sa.Column("model_name", sa.Text()),
        sa.Column("previous_model_id", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_alias_moves"),
    )
    op.create_index("ix_alias_moves_alias", "alias_moves", ["alias"])
    # An alias's row tells of its last move, with which its history starts. These ids sort before every later one.
    op.execute(
        "INSERT INTO alias_moves (id, created_at, alias, action, model_id, previous_model_id) "
        "SELECT 'move_0000_' || name, updated_at, name, 'set', model_id, previous_model_id FROM aliases"
    )
    op.create_table(
        "searches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("cancelled_at", _TIME),
        sa.Column("name", sa.Text()),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("fingerprints", sa.JSON(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("setting", sa.JSON()),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_hash", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="pk_searches"),
        sa.UniqueConstraint("idempotency_key", name="uq_searches_idempotency_key"),
    )
    op.create_table(
        "candidates",
        sa.Column("search_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("job_id", sa.Text()),
        sa.Column("record", sa.JSON(), nullable=False),
        sa.Column("ending", sa.Text()),
        sa.Column("error", sa.JSON()),
        sa.Column("started_at", _TIME),
        sa.Column("finished_at", _TIME),
        sa.Column("model_id", sa.Text()),
        sa.PrimaryKeyConstraint("search_id", "number", name="pk_candidates"),
        sa.ForeignKeyConstraint(["search_id"], ["searches.id"], name="fk_candidates_search_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="fk_candidates_job_id", ondelete="SET NULL"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_candidates_model_id", ondelete="SET NULL"),
    )
    for column in ("job_id", "model_id"):
        op.create_index(f"ix_candidates_{column}", "candidates", [column])


def _name_files() -> None:
    """Earlier jobs and their models get the names of those of their data sets that are still there."""
    link = op.get_bind()
    jobs = sa.table("jobs", sa.column("id"), sa.column("spec", sa.JSON), sa.column("files", sa.JSON))
    models = sa.table("models", sa.column("job_id"), sa.column("summary", sa.JSON))
    names = {row.id: row.name for row in link.execute(sa.text("SELECT id, name FROM datasets"))}
    for job in link.execute(sa.select(jobs.c.id, jobs.c.spec)).all():
        files = {role: names.get(job.spec[role]) for role in ("train", "population", "test") if job.spec.get(role)}
        link.execute(jobs.update().where(jobs.c.id == job.id).values(files=files))
        if summary := link.scalar(sa.select(models.c.summary).where(models.c.job_id == job.id)):
            link.execute(models.update().where(models.c.job_id == job.id).values(summary=summary | {"files": files}))


def _summarise_reports() -> None:
    link = op.get_bind()
    jobs = sa.table("jobs", sa.column("id"), sa.column("summary", sa.JSON))
    reports = sa.table("reports", sa.column("job_id"), sa.column("report", sa.JSON))
    for job_id in link.scalars(sa.select(reports.c.job_id)).all():  # one at a time, since reports are large
        report = link.execute(sa.select(reports.c.report).where(reports.c.job_id == job_id)).scalar_one()
        summary = {
            "verdict": report["verdict"],
            "warning_codes": sorted({warning["code"] for warning in report["warnings"]}),
            "positive_label": report["data"]["positive_label"],
        }
        link.execute(jobs.update().where(jobs.c.id == job_id).values(summary=summary))
