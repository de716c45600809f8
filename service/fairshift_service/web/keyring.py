"""The stored keys in memory, so that checking a request reads no database.

No request is checked against a reading that began over `_MAX_AGE` seconds before it. The exception is what goes on
while the database is down, such as scoring, which uses the last reading.
"""

import asyncio
import hashlib
import logging
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import perf_counter
from typing import cast

from sqlalchemy import select

from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.storage.tables import KeyRow
from fairshift_service.web.roles import Actor, Role

logger = logging.getLogger(__name__)

PREFIX = "fairshift_"
"""How every stored key begins. It also lets a scanner for secrets find one that has leaked."""
# Seconds. The API promises that a revoked key stops everywhere within 2. The keys are read again before they expire,
# so that requests seldom wait, and an outage finds even an idle process up to date.
_MAX_AGE = 1.5
_PAUSE_SECONDS = 1
_PATIENCE_SECONDS = 2  # before scoring takes a silent database for one that is down, as the cache of models does


def digest_of(key: bytes) -> bytes:
    """Keys are looked up by digest, so the time taken tells nothing of any key."""
    return hashlib.sha256(key).digest()


class Keyring:
    """Use it from the event loop only."""

    def __init__(self, database: Database) -> None:
        self.actors: dict[bytes, Actor | None] = {}
        """By the key's digest. None for a revoked key."""
        self.is_locked = False
        """Callers need a key. It is never unset, not even if a database from before the first key is restored."""
        self._database = database
        self._read_at = self._expired_at = -math.inf
        self._reading: asyncio.Task[None] | None = None
        self._is_down = False
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="keyring")  # which no other work can fill

    def expire(self) -> None:
        """Let a change that this process made show in it at once."""
        self._expired_at = perf_counter()

    async def update(self, *, anew: bool = False, through_outage: bool = False) -> None:
        """Read the keys, `anew` or if they have expired. Raises StorageUnavailableError, unless `through_outage`."""
        since = perf_counter() if anew else max(perf_counter() - _MAX_AGE, self._expired_at)
        if self._read_at >= since:
            return
        if not through_outage or self._read_at == -math.inf:
            await self._read_since(since)
        elif not self._is_down:  # `keep_fresh` notices when it is back
            try:
                await asyncio.wait_for(self._read_since(since), _PATIENCE_SECONDS)
            except (TimeoutError, StorageUnavailableError):
                self._is_down = True

    async def keep_fresh(self) -> None:
        while True:
            try:
                with suppress(StorageUnavailableError):
                    await self._read_since(perf_counter())
            except Exception:
                logger.exception("the keys could not be read")
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _read_since(self, since: float) -> None:
        """One query at a time, however many requests wait for it."""
        while self._read_at < since:
            if self._reading is None or self._reading.done():
                self._reading = asyncio.create_task(self._read())
                # Its callers may have given up, and asyncio logs an exception that is never retrieved.
                self._reading.add_done_callback(lambda done: done.cancelled() or done.exception())
            await asyncio.shield(self._reading)

    async def _read(self) -> None:
        began = perf_counter()
        self.actors = await asyncio.get_running_loop().run_in_executor(self._thread, stored_actors, self._database)
        self.is_locked |= bool(self.actors)
        self._read_at, self._is_down = began, False


def stored_actors(database: Database) -> dict[bytes, Actor | None]:
    with database.read() as session:
        rows = session.execute(select(KeyRow.digest, KeyRow.name, KeyRow.role, KeyRow.revoked_at))
        return {row.digest: None if row.revoked_at else Actor(row.name, cast(Role, row.role)) for row in rows}
