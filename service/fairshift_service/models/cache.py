"""Loaded models by name, so that a prediction reads no database.

A model never changes, but what a name stands for does. Under steady traffic each name is looked up again in the
background, and no request is answered from a look-up that began more than `_MAX_AGE` seconds before it.
"""

import asyncio
import time
from collections import OrderedDict
from typing import NamedTuple

from fairshift.model import Model
from fairshift_service.errors import NotFound
from fairshift_service.models.store import Models

# Seconds. The API promises that a moved alias takes effect everywhere within 2. A refresh starts a second before an
# entry expires, so that requests seldom wait for one (stale-while-revalidate).
_REFRESH_AGE = 0.5
_MAX_AGE = 1.5


class Loaded(NamedTuple):
    """A model in memory, with the id that its name resolved to."""

    id: str
    model: Model


class ModelCache:
    """Use it from the event loop only."""

    def __init__(self, models: Models, size: int) -> None:
        self._models = models
        self._size = size
        self._entries: OrderedDict[str, tuple[float, Loaded]] = OrderedDict()
        self._lookups: dict[str, asyncio.Task[Loaded]] = {}

    async def get(self, name: str) -> Loaded:
        asked = time.monotonic()
        if (entry := self._entries.get(name)) is not None:
            checked, loaded = entry
            if asked - checked > _REFRESH_AGE:
                self._look_up(name)
            if asked - checked < _MAX_AGE:
                return loaded
        return await asyncio.shield(self._look_up(name))

    def invalidate(self) -> None:
        """Expire every name, so that a change made by this process shows in it at once. Models stay loaded."""
        self._lookups.clear()
        for name, (_, loaded) in self._entries.items():
            self._entries[name] = (-_MAX_AGE, loaded)

    def _look_up(self, name: str) -> asyncio.Task[Loaded]:
        """One look-up for each name at a time, however many requests wait for it."""
        if name not in self._lookups:
            task = self._lookups[name] = asyncio.create_task(self._refresh(name))
            # Nobody awaits a background refresh, and asyncio logs an exception that is never retrieved.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return self._lookups[name]

    async def _refresh(self, name: str) -> Loaded:
        checked = time.monotonic()
        known = {loaded.id: loaded for _, loaded in self._entries.values()}
        try:
            loaded = await asyncio.to_thread(self._load, name, known)
        except NotFound:
            self._entries.pop(name, None)
            raise
        finally:
            current = self._lookups.get(name) is asyncio.current_task()
            if current:
                del self._lookups[name]
        if current:
            self._entries[name] = (checked, loaded)
            self._entries.move_to_end(name)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        return loaded

    def _load(self, name: str, known: dict[str, Loaded]) -> Loaded:
        model_id = self._models.resolve(name)
        return known.get(model_id) or Loaded(id=model_id, model=Model.from_bytes(self._models.file(model_id)))
