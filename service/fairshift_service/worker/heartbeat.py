"""Failure detection by heartbeat. A worker counts as alive for as long as it has a row in `workers`."""

import logging
import socket
from datetime import datetime, timedelta

from sqlalchemy import delete, select
from sqlalchemy.exc import ProgrammingError

from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.storage.tables import WorkerRow, now

logger = logging.getLogger(__name__)

BEATS_PER_TIMEOUT = 5  # so that one or two late beats on a busy machine do not cost a worker its job


def is_alive_on_this_host(settings: Settings) -> bool:
    recent = WorkerRow.seen_at > now() - timedelta(seconds=settings.worker_timeout_seconds)
    here = WorkerRow.id.startswith(f"{socket.gethostname()}_", autoescape=True)
    try:
        with Database(settings.url).read() as session:
            return session.scalar(select(WorkerRow.id).where(here, recent)) is not None
    except (StorageUnavailableError, ProgrammingError):  # the latter before the first migration
        return False


class Heartbeat:
    """Keeps this worker's row fresh, and deletes the rows of silent workers.

    Silence is counted in our own successful beats, not by the clock. So clocks need not agree between machines, and
    nobody is taken for dead because the database was down, full or locked.
    """

    def __init__(self, database: Database, worker_id: str) -> None:
        self._database = database
        self._worker_id = worker_id
        self._missed: dict[tuple[str, datetime], int] = {}

    def beat(self) -> None:
        try:
            with self._database.write() as session:
                session.merge(WorkerRow(id=self._worker_id, seen_at=now()))
                seen = [(worker.id, worker.seen_at) for worker in session.scalars(select(WorkerRow))]
            self._missed = {beat: self._missed.get(beat, -1) + 1 for beat in seen}
            for (worker_id, seen_at), missed in self._missed.items():
                if missed >= BEATS_PER_TIMEOUT:
                    logger.warning("a worker is silent", extra={"worker_id": worker_id})
                    with self._database.write() as session:
                        session.execute(delete(WorkerRow).filter_by(id=worker_id, seen_at=seen_at))
        except StorageUnavailableError:
            self._missed = {}
            raise

    def leave(self) -> None:
        with self._database.write() as session:
            session.execute(delete(WorkerRow).filter_by(id=self._worker_id))
