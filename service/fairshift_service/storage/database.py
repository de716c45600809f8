"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import logging
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, create_engine, event, exc, make_url, text
from sqlalchemy.orm import Session

logger = logging.getLogger(__name__)

_SQLITE_SETUP = (
    "PRAGMA busy_timeout = 30000",  # milliseconds to wait for the one write lock, which a large upload can hold
    "PRAGMA journal_mode = WAL",
    "PRAGMA journal_size_limit = 67108864",  # or the log would stay as large as the largest upload
    "PRAGMA synchronous = FULL",  # an accepted job outlives a power cut
    "PRAGMA foreign_keys = ON",
    "PRAGMA secure_delete = ON",  # freed pages are zeroed
)
# A process that freezes inside a transaction must not keep its locks from the one that takes over.
_POSTGRESQL_SETUP = ("SET idle_in_transaction_session_timeout = '15s'",)
# Notice within seconds, not the kernel's quarter of an hour, that the server's machine is gone.
_POSTGRESQL_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}

_POOL_SIZE = 5  # SQLAlchemy's default
_SQLITE_OVERFLOW = 40  # connections are cheap, so each of the 40 threads that run routes may have one
_POSTGRESQL_OVERFLOW = 10  # the server allows 100 connections by default, for all our processes together
_POOL_WAIT_SECONDS = 20  # then the client gets 503, before a proxy's usual 30 seconds are over
_CHECKPOINT_SECONDS = 5  # how long a deletion's reply may wait for SQLite's log to be emptied
_CHECKPOINT_PAUSE_SECONDS = 0.05  # short beside that, without spinning


class StorageUnavailableError(Exception):
    """The database is down, busy or full. Trying again later may work."""

    code = "storage_unavailable"
    message = "The database is unreachable, busy or out of space. Try again shortly."


class Database:
    """A pool of connections. Sessions block, and should hold no slow work."""

    def __init__(self, url: str) -> None:
        self.url = make_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        options: dict[str, Any] = {"max_overflow": _SQLITE_OVERFLOW}
        if self.is_sqlite:
            Path(self.url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        else:
            timeouts = {name: value for name, value in _POSTGRESQL_TIMEOUTS.items() if name not in self.url.query}
            options = {"max_overflow": _POSTGRESQL_OVERFLOW, "pool_pre_ping": True, "connect_args": timeouts}
        # Parameters hold people's data, so they stay out of errors and logs.
        self.engine = create_engine(
            self.url, pool_size=_POOL_SIZE, pool_timeout=_POOL_WAIT_SECONDS, hide_parameters=True, **options
        )
        event.listen(self.engine, "connect", self._set_up)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session for queries. Rows keep their loaded values after it ends."""
        with unavailable_as_error(), Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed if the block ends without an error."""
        with unavailable_as_error(), Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.is_sqlite:
                # SQLite ignores FOR UPDATE. Taking its one write lock first gives the same safety.
                session.execute(text("BEGIN IMMEDIATE"))
            yield session

    def lock(self, session: Session, name: str) -> None:
        """Wait for every other write that has taken this lock, and hold it until `session` ends."""
        if not self.is_sqlite:
            key = zlib.crc32(f"fairshift {name}".encode())
            session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": key})

    def ping(self) -> None:
        """Raise StorageUnavailableError unless the database answers."""
        with self.read() as session:
            session.execute(text("SELECT version_num FROM alembic_version"))

    def purge(self) -> None:
        """Remove what deleted data sets left in SQLite's log or in PostgreSQL's dead rows."""
        with unavailable_as_error(), self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as link:
            if not self.is_sqlite:
                link.execute(text("VACUUM (SKIP_LOCKED) dataset_chunks, datasets"))
            elif not _empty_log(link):
                logger.warning("Another program is reading the database, so deleted rows stay in its log for now.")

    def close(self) -> None:
        self.engine.dispose()

    def _set_up(self, connection: Any, _record: object) -> None:
        for statement in _SQLITE_SETUP if self.is_sqlite else _POSTGRESQL_SETUP:
            connection.execute(statement)
        connection.commit()


def _empty_log(link: Connection) -> bool:
    """Checkpoint SQLite's log. It is retried, because `busy_timeout` does not cover another process's checkpoint."""
    deadline = time.monotonic() + _CHECKPOINT_SECONDS
    while time.monotonic() < deadline:
        if link.scalar(text("PRAGMA wal_checkpoint(TRUNCATE)")) == 0:
            return True
        time.sleep(_CHECKPOINT_PAUSE_SECONDS)
    return False


@contextmanager
def unavailable_as_error() -> Iterator[None]:
    """Turn pool timeouts, lost connections and the drivers' operational errors into StorageUnavailableError."""
    try:
        yield
    except exc.TimeoutError as error:
        raise StorageUnavailableError("Every database connection is in use.") from error
    except exc.DBAPIError as error:
        if error.connection_invalidated or isinstance(error, exc.OperationalError):
            raise StorageUnavailableError(str(error.orig).partition("\n")[0]) from error
        raise
