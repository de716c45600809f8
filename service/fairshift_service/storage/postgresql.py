"""Connections to PostgreSQL that give up on a server that has vanished.

A host, or a proxy before it, can fall silent and leave its sockets open. A plain time limit would also end statements
that are only slow, such as a migration. So a connection that hears nothing asks the server, on a second connection,
whether its statement is still being worked on.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from sqlalchemy.engine import ExceptionContext

T = TypeVar("T")

# A call fails after the first two together. One that was queued behind it fails within all three and one more try: 14.
_SILENCE_SECONDS = 2  # before the server is asked; nearly every statement is answered sooner
_CONNECT_SECONDS = 4
_REST_SECONDS = 4  # after a vain try, in which the calls that have queued up fail at once and not one after another

CONNECT_DEFAULTS = {
    "connect_timeout": _CONNECT_SECONDS,
    "client_encoding": "utf8",  # or the driver could not even read that a database is in SQL_ASCII
    # The kernel's defaults take hours to notice that an idle connection is dead.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
# A process that freezes inside a transaction must not keep its locks from the one that takes over.
_SET_UP = "SELECT pg_backend_pid(), set_config('idle_in_transaction_session_timeout', '15s', false)"
# A session that waits for its client, while the client waits for it, has lost its connection.
_IS_WORKING = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event_type IS DISTINCT FROM 'Client'"


class _Silent(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("The database's host does not answer.")


class _Connection(psycopg.Connection[Any]):
    is_worth_waiting: Callable[[], bool] | None = None

    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        """The driver sends and receives everything through this method."""
        try:
            return super().wait(self._watched(gen), *args, **options)
        except _Silent:
            self.pgconn.finish()  # the pool then drops this connection, and those that are as old
            raise

    def _watched(self, exchange: PQGen[T]) -> PQGen[T]:
        """The driver resumes an exchange ten times a second, and tells it whether the socket has become ready."""
        heard, given_up = time.monotonic(), False
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard, given_up = time.monotonic(), False
                elif given_up:  # one turn later, since the reply may have come while we asked
                    raise _Silent
                elif time.monotonic() - heard > _SILENCE_SECONDS:
                    given_up = not (self.is_worth_waiting and self.is_worth_waiting())
                    heard = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


class Connector:
    """Makes the connections of one pool."""

    def __init__(self) -> None:
        self._resting_until: float | None = None

    def connect(self, _dialect: object, _record: object, args: list[Any], options: dict[str, Any]) -> _Connection:
        """For SQLAlchemy's event `do_connect`."""

        def is_working() -> bool:
            try:
                with self._open(args, options | {"autocommit": True}) as other:
                    return other.execute(_IS_WORKING, [session_id]).fetchone() is not None
            except psycopg.OperationalError as error:
                return "FATAL" in str(error)  # the server's own refusal, as with too many connections: it is there

        connection = self._open(args, options)
        [(session_id, _)] = connection.execute(_SET_UP)
        connection.commit()
        connection.is_worth_waiting = is_working
        return connection

    def _open(self, args: list[Any], options: dict[str, Any]) -> _Connection:
        """While the host is silent, one call at a time tries it and the others fail at once (a circuit breaker)."""
        if self._resting_until is not None:
            if time.monotonic() < self._resting_until:
                raise _Silent
            self._resting_until = time.monotonic() + _CONNECT_SECONDS
        silent = False
        try:
            return _Connection.connect(*args, **options)
        except psycopg.errors.ConnectionTimeout:
            silent = True
            raise
        finally:
            self._resting_until = time.monotonic() + _REST_SECONDS if silent else None


def drop_if_read_only(context: ExceptionContext) -> None:
    """For the event `handle_error`. After a failover, only a new connection finds the server that takes writes."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
