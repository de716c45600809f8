"""SQLite's file: its settings, the room that it needs, and deleting from it when the disk is full.

Every change goes to a log beside the file first, so even a deletion needs free space. A reserve file holds that much.
"""

import logging
import os
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, text

logger = logging.getLogger(__name__)

_SET_UP = (
    "PRAGMA journal_mode = WAL",
    "PRAGMA journal_size_limit = 67108864",  # or the log would stay as large as the largest upload
    "PRAGMA synchronous = FULL",  # an accepted job outlives a power cut
    "PRAGMA foreign_keys = ON",
    "PRAGMA secure_delete = ON",  # freed pages are zeroed
)
LOCK_WAIT_SECONDS = 30  # for the one write lock, which a large upload can hold
_RESERVE_BYTES = 5 * 2**20  # for the log of one step of a deletion: a chunk of 4 MiB, and the pages that point to it
_SPARE_BYTES = 2**20  # left free by an upload, for the small writes of running jobs
_SHRINK_PAGES = 256  # in one step. With the pages that point to them, they fit in the reserve
_CHECKPOINT_SECONDS = 5  # how long a deletion's reply may wait for the log to be emptied
_CHECKPOINT_PAUSE_SECONDS = 0.05  # short beside that, without spinning
_DROP_ORPHAN = text(
    "DELETE FROM dataset_chunks WHERE rowid = "
    "(SELECT rowid FROM dataset_chunks WHERE dataset_id NOT IN (SELECT id FROM datasets) LIMIT 1)"
)


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._reserve = path.with_name(f"{path.name}-reserve")
        self._opened: os.stat_result | None = None

    def set_up(self, connection: sqlite3.Connection, _record: object) -> None:
        """For SQLAlchemy's event `connect`."""
        if connection.execute("PRAGMA page_count").fetchall() == [(0,)]:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # lets the file shrink; only a new file takes it
        for statement in _SET_UP:
            connection.execute(statement)
        self._opened = self._opened or self.path.stat()

    def is_lost(self) -> bool:
        """Whether the file has been deleted or replaced. SQLite would go on writing to it, and all would be lost."""
        try:
            return self._opened is not None and not os.path.samestat(self._opened, self.path.stat())
        except OSError:
            return True

    def has_room(self, size: int) -> bool:
        return shutil.disk_usage(self.path.parent).free >= size + _SPARE_BYTES

    def can_keep(self, link: Connection, size: int) -> bool:
        """New rows lie in the log and in the file at once. A log that the file cannot take in blocks every write."""
        reusable = link.scalar(text("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"))
        return self.has_room(size + max(size - reusable, 0))

    def keep_reserve(self) -> None:
        """Fill the reserve as far as the disk allows, with bytes that no file system can compress."""
        with suppress(OSError), self._reserve.open("ab", buffering=0) as file:
            file.write(os.urandom(max(_RESERVE_BYTES - file.tell(), 0)))

    def delete_in_steps(self, link: Connection, dataset_id: str) -> bool:
        """Delete a data set in the room of the reserve, and shrink the file. False if a job needs the data set.

        `link` commits each statement, and must not be used again. The data set goes at once and its chunks after it.
        """
        unused = "DELETE FROM datasets WHERE id = :id AND id NOT IN (SELECT dataset_id FROM job_inputs)"
        self._reserve.unlink(missing_ok=True)
        try:
            empty_log(link)
            link.execute(text("PRAGMA foreign_keys = OFF"))  # or every chunk would go in the same transaction
            if not link.execute(text(unused), {"id": dataset_id}).rowcount:
                return False
            drop_orphans(link)
            _shrink(link)
            return True
        finally:
            self.keep_reserve()


def drop_orphans(link: Connection) -> None:
    """Delete the chunks that have no data set, one at a time."""
    while link.execute(_DROP_ORPHAN).rowcount:
        empty_log(link)


def empty_log(link: Connection) -> None:
    """Checkpoint the log. It is retried, because the wait for a lock does not cover another process's checkpoint."""
    deadline = time.monotonic() + _CHECKPOINT_SECONDS
    while link.scalar(text("PRAGMA wal_checkpoint(TRUNCATE)")) != 0:
        if time.monotonic() > deadline:
            logger.warning("Another program is reading the database, so deleted rows stay in its log for now.")
            return
        time.sleep(_CHECKPOINT_PAUSE_SECONDS)


def _shrink(link: Connection) -> None:
    """Give the free pages back to the disk. A file made by release 0.1 keeps them, for its own later use."""
    for _ in range(0, link.scalar(text("PRAGMA freelist_count")), _SHRINK_PAGES):
        # As a script, since the driver would otherwise stop the statement after its first page.
        link.connection.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
        empty_log(link)
