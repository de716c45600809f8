"""Bring a database up to this release's schema. Any number of processes may do so at once."""

import logging
import time
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS
from sqlalchemy import text

from fairshift_service.errors import ServiceError
from fairshift_service.storage.database import Database, StorageUnavailableError, unavailable_as_error

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 1  # a database takes seconds to start, and each try logs a line


class UnusableDatabaseError(ServiceError):
    """A later release has migrated this database, or it cannot hold every text."""


def migrate(database: Database, *, wait_seconds: float = 0) -> None:
    """Migrate our tables and the queue's, waiting up to `wait_seconds` for a database that is still starting."""
    if database.file:
        database.file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    deadline = time.monotonic() + wait_seconds
    while True:
        try:
            _upgrade(database)
            with unavailable_as_error():
                DBOS.migrate(database.url.render_as_string(hide_password=False))
            return
        except StorageUnavailableError as error:
            if time.monotonic() >= deadline:
                raise
            logger.warning("Waiting for the database: %s", error)
            time.sleep(_RETRY_SECONDS)


def alembic_config() -> Config:
    package = Path(__file__).parents[1]
    # A wheel carries the migrations inside the package; a checkout has them at its root.
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def _upgrade(database: Database) -> None:
    config = alembic_config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with database.write() as session:
        # In another encoding, a name in the wrong script would fail its upload, perhaps months from now.
        if not database.is_sqlite and (encoding := session.scalar(text("SHOW server_encoding"))) != "UTF8":
            raise UnusableDatabaseError("unusable_database.encoding", encoding=encoding)
        database.lock(session, "migration")
        revision = MigrationContext.configure(session.connection()).get_current_revision()
        if revision is not None and revision not in known:
            raise UnusableDatabaseError("unusable_database.newer", revision=revision)
        config.attributes["connection"] = session.connection()
        command.upgrade(config, "head")
