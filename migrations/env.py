"""Alembic's entry point. `storage.migrate` hands it a connection that is in a transaction and holds the lock."""

from alembic import context

from fairshift_service.storage import portfolio_tables  # noqa: F401  # its tables join the others'
from fairshift_service.storage.tables import Base


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """The queue keeps its own tables in the same SQLite file."""
    return kind != "table" or name in Base.metadata.tables


context.configure(context.config.attributes["connection"], target_metadata=Base.metadata, include_name=is_ours)
context.run_migrations()
