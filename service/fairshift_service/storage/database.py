"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import logging
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.orm import Session

from fairshift_service.errors import Unavailable
from fairshift_service.storage import sqlite

logger = logging.getLogger(__name__)

T = TypeVar("T")

_POOL_SIZE = 5  # SQLAlchemy's default
_SQLITE_OVERFLOW = 40  # connections are cheap, so each of the 40 threads that run routes may have one
_POSTGRESQL_OVERFLOW = 10  # the server allows 100 connections by default, for all our processes together
_POOL_WAIT_SECONDS = 20  # then the client gets 503, before a proxy's usual 30 seconds are over
# PostgreSQL does not tell how full its disk is. With so little memory, the series spills to a file beside the tables.
_POSTGRESQL_TRIAL = (
    "UPDATE workers SET id = id WHERE false",
    "SET LOCAL work_mem = '64kB'",
    "SELECT count(*) FROM generate_series(1, 10000)",
)
# Exponential backoff: a brief lock costs little, and work resumes within two seconds of a long outage's end.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 2.0


class StorageUnavailableError(Unavailable):
    """The database is down, busy, read-only or full. `str` gives the reason, which is for logs and not for clients."""

    def __init__(self, reason: str, key: str = "storage_unavailable") -> None:
        super().__init__(key)
        self.args = (reason,)


class Database:
    """A pool of connections. Sessions block, and should hold no slow work."""

    def __init__(self, url: str, file: sqlite.SqliteFile | None = None) -> None:
        self.url = make_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.file = (file or sqlite.SqliteFile(Path(self.url.database or ""))) if self.is_sqlite else None
        if self.file:
            self.engine = self._engine(_SQLITE_OVERFLOW, connect_args={"timeout": sqlite.LOCK_WAIT_SECONDS})
            event.listen(self.engine, "connect", self.file.set_up)
        else:
            from fairshift_service.storage import postgresql  # its driver takes a tenth of a second to import

            options = {name: value for name, value in postgresql.CONNECT_DEFAULTS.items() if name not in self.url.query}
            self.engine = self._engine(_POSTGRESQL_OVERFLOW, connect_args=options, pool_pre_ping=True)
            event.listen(self.engine, "do_connect", postgresql.Connector().connect)
            event.listen(self.engine, "handle_error", postgresql.drop_if_read_only)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes connections of its own, and must find the very file that this one opened."""
        return _in_helper, (self.url.render_as_string(hide_password=False), self.file)

    @contextmanager
    def read(self) -> Iterator[Session]:
        """A session for queries. Rows keep their loaded values after it ends."""
        self._require_file()
        with unavailable_as_error(), Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed if the block ends without an error."""
        self._require_file()
        with unavailable_as_error(), Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.is_sqlite:
                # SQLite ignores FOR UPDATE. Taking its one write lock first gives the same safety.
                session.execute(text("BEGIN IMMEDIATE"))
            yield session
        self._require_file()

    @contextmanager
    def autocommit(self) -> Iterator[Connection]:
        """For upkeep that cannot run in a transaction. The connection is not reused, so its settings may be changed."""
        self._require_file()
        with unavailable_as_error(), self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as link:
            try:
                yield link
            finally:
                link.invalidate()

    def lock(self, session: Session, name: str) -> None:
        """Wait for every other write that has taken this lock, and hold it until `session` ends."""
        if not self.is_sqlite:
            key = zlib.crc32(f"fairshift {name}".encode())
            session.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": key})

    def ping(self) -> None:
        """Raise StorageUnavailableError unless the database answers."""
        with self.read() as session:
            session.execute(text("SELECT version_num FROM alembic_version"))

    def check_writable(self) -> None:
        """Raise StorageUnavailableError unless new rows could be kept. It waits for no lock, and changes nothing."""
        with self.read() as session:
            for statement in () if self.is_sqlite else _POSTGRESQL_TRIAL:
                session.execute(text(statement))
            self.require_room(session, 0)

    def require_room(self, session: Session, size: int) -> None:
        """Refuse to store `size` bytes that SQLite could not keep. PostgreSQL refuses by itself."""
        if self.file and not self.file.can_keep(session.connection(), size):
            raise StorageUnavailableError("The disk is full.", "disk_full.database")

    def purge(self) -> None:
        """Remove what deleted data sets and decisions left in SQLite's log or in PostgreSQL's dead rows."""
        try:
            with self.autocommit() as link:
                if self.is_sqlite:
                    sqlite.drop_orphans(link)
                    sqlite.empty_log(link)
                else:
                    link.execute(text("VACUUM (SKIP_LOCKED) dataset_chunks, datasets, decisions, outcomes"))
        except StorageUnavailableError as error:  # the deletion itself is committed
            logger.warning("Deleted rows stay in the database's files for now: %s", error)

    def close(self) -> None:
        self.engine.dispose()

    def _engine(self, overflow: int, **options: Any) -> Engine:
        pool = {"pool_size": _POOL_SIZE, "max_overflow": overflow, "pool_timeout": _POOL_WAIT_SECONDS}
        # Parameters hold people's data, so they stay out of errors and logs.
        return create_engine(self.url, hide_parameters=True, **pool, **options)

    def _require_file(self) -> None:
        if self.file and self.file.is_lost():
            raise StorageUnavailableError(f"{self.file.path} was deleted or replaced.", "data_folder_lost")


_unpickled: dict[str, Database] = {}


def _in_helper(url: str, file: sqlite.SqliteFile | None) -> Database:
    """All the requests of a helper process share one pool."""
    if url not in _unpickled:
        _unpickled[url] = Database(url, file)
    return _unpickled[url]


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


def retry_storage(action: Callable[[], T], on_retry: Callable[[], object] = lambda: None) -> T:
    """Repeat `action` until the database is available. It must be idempotent, since a commit's reply can be lost."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return action()
        except StorageUnavailableError as error:
            logger.warning("waiting for the database: %s", error)
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        on_retry()
