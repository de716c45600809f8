"""Alembic's entry point. The service hands it a locked connection; the `alembic` command uses the settings."""

from alembic import context
from sqlalchemy import Connection

from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import Base


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """The queue keeps its own tables in the same SQLite file."""
    return kind != "table" or name in Base.metadata.tables


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=Base.metadata, include_name=is_ours, render_as_batch=True)
    context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    with Database(Settings().url).write() as session:
        run(session.connection())
