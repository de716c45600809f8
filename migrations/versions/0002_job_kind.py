"""Give each job a kind. Every earlier job trained a model."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # A plain ADD COLUMN, not Alembic's batch mode: on SQLite that drops the table, which cascades to the reports.
    op.add_column("jobs", sa.Column("kind", sa.Text(), nullable=False, server_default="training"))
