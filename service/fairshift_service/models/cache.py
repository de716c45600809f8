"""Loaded models by name, so that a prediction reads no database.

A model never changes, but what a name stands for does. Under steady traffic each name is looked up again in the
background, and no request is answered from a look-up that began more than `_MAX_AGE` seconds before it. The exception
is scoring while the database is down: a lender's decisions must go on, so they use what was last known, and say so.
"""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeVar, TypeVarTuple

from fairshift.errors import InputError
from fairshift.model import Model
from fairshift.report import Caution
from fairshift_service.errors import NotFound, say
from fairshift_service.models.store import Models
from fairshift_service.storage.database import StorageUnavailableError

logger = logging.getLogger(__name__)

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

# Seconds. The API promises that a moved alias takes effect everywhere within 2. A refresh starts a second before an
# entry expires, so that requests seldom wait for one (stale-while-revalidate).
_REFRESH_AGE = 0.5
_MAX_AGE = 1.5
_MODELS_IN_HELPER = 4  # the live model and a few challengers
_SWEEP_SECONDS = 5  # between checks of every name, so that an outage finds even the unused ones up to date
_PATIENCE_SECONDS = 2  # before scoring takes a silent database for one that is down; a busy one answers sooner
_OUTAGE_PATIENCE_SECONDS = 0.1  # once it is known to be down: enough to notice that it is back


class _ServedModel(Model):
    """It goes to a helper process as its file, which is neither written nor read again for each request."""

    file: bytes

    @classmethod
    def of(cls, file: bytes) -> Self:
        model = cls.from_bytes(file)
        model.file = file
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_helper, (self.file,)


@lru_cache(_MODELS_IN_HELPER)
def _in_helper(file: bytes) -> Model:
    return Model.from_bytes(file)


class Loaded(NamedTuple):
    """A model in memory, with the id that its name resolved to."""

    id: str
    model: Model
    stale_seconds: int | None = None
    """If the database is down, how long ago it confirmed the name. A reply says so in a header and a warning."""

    def headers(self) -> dict[str, str]:
        return {} if self.stale_seconds is None else {"Fairshift-Stale": str(self.stale_seconds)}

    def warnings(self) -> list[Caution]:
        if self.stale_seconds is None:
            return []
        message = say("stale_model.cause", seconds=self.stale_seconds)
        return [Caution(code="stale_model", message=message, remedy=say("stale_model.advice"))]


@dataclass
class _Entry:
    checked: float
    """When the last look-up that confirmed it began."""
    loaded: Loaded


class _Lookup(NamedTuple):
    began: float
    task: asyncio.Task[Loaded]


class ModelCache:
    """Use it from the event loop only."""

    def __init__(self, models: Models, size: int, outage_seconds: float = 0) -> None:
        self._models = models
        self._size = size
        self._outage_seconds = outage_seconds
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._lookups: dict[str, _Lookup] = {}
        self._invalidated = float("-inf")
        self._changed = asyncio.Event()
        self._is_down = False
        self._threads = ThreadPoolExecutor(thread_name_prefix="model-cache")  # which no other work can fill

    async def get(self, name: str) -> Loaded:
        return self._fresh(name) or await asyncio.shield(self._look_up(name).task)

    async def for_scoring(self, name: str) -> Loaded:
        """As `get`; but while the database is down, the model that the name last stood for."""
        if fresh := self._fresh(name):
            return fresh
        began, task = self._look_up(name)
        # After a change by this process the old answer may well be wrong, so slowness alone does not bring it back.
        if (entry := self._last_known(name)) and (self._is_down or entry.checked > self._invalidated):
            patience = _OUTAGE_PATIENCE_SECONDS if self._is_down else _PATIENCE_SECONDS
            await asyncio.wait([task], timeout=max(began + patience - time.monotonic(), 0))
            if not task.done() and (entry := self._last_known(name)):
                return _stale(entry)
        try:
            return await asyncio.shield(task)
        except StorageUnavailableError:
            if entry := self._last_known(name):
                return _stale(entry)
            raise

    def invalidate(self) -> None:
        """Expire every name, so that a change made by this process shows in it at once. Models stay loaded."""
        self._lookups.clear()
        self._invalidated = time.monotonic()
        self._changed.set()

    async def keep_fresh(self) -> None:
        """Be ready for an outage: check every loaded name now and then, and load the aliases that there is room for."""
        while True:
            self._changed.clear()
            try:
                await self._sweep()
            except StorageUnavailableError:
                pass
            except Exception:
                logger.exception("the loaded models could not be checked")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _SWEEP_SECONDS)

    def _fresh(self, name: str) -> Loaded | None:
        if (entry := self._entries.get(name)) is None or entry.checked <= self._invalidated:
            return None
        self._entries.move_to_end(name)
        age = time.monotonic() - entry.checked
        if age > _REFRESH_AGE:
            self._look_up(name)
        return entry.loaded if age < _MAX_AGE else None

    def _last_known(self, name: str) -> _Entry | None:
        """A model that was loaded under an alias is known by its id too."""
        entry = self._entries.get(name) or next((e for e in self._entries.values() if e.loaded.id == name), None)
        return entry if entry and time.monotonic() - entry.checked < self._outage_seconds else None

    def _look_up(self, name: str) -> _Lookup:
        """One look-up for each name at a time, however many requests wait for it."""
        if name not in self._lookups:
            task = asyncio.create_task(self._refresh(name))
            # Nobody awaits a background refresh, and asyncio logs an exception that is never retrieved.
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            self._lookups[name] = _Lookup(time.monotonic(), task)
        return self._lookups[name]

    async def _refresh(self, name: str) -> Loaded:
        checked = time.monotonic()
        known = {entry.loaded.id: entry.loaded for entry in self._entries.values()}
        try:
            model_id = await self._ask(self._models.resolve, name)
            if (loaded := known.get(model_id)) is None:
                self._entries.pop(name, None)  # the alias has moved, and its old model must not fill the wait
                loaded = await self._ask(self._load, model_id)
        except NotFound:
            self._entries.pop(name, None)
            raise
        finally:
            current = name in self._lookups and self._lookups[name].task is asyncio.current_task()
            if current:
                del self._lookups[name]
        if current:
            if name not in self._entries or self._entries[name].loaded.id != loaded.id:
                logger.info("model ready", extra={"model_id": loaded.id})
            self._entries[name] = _Entry(checked, loaded)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        return loaded

    async def _sweep(self) -> None:
        checked, names = time.monotonic(), list(self._entries)
        targets = await self._ask(self._models.targets, names)
        for name in dict.fromkeys([*names, *targets]):
            entry = self._entries.get(name)
            if entry and entry.loaded.id == targets.get(name):
                entry.checked = max(entry.checked, checked)
            elif entry or len(self._entries) < self._size:
                with suppress(NotFound, InputError):  # whoever scores with it is told
                    await asyncio.shield(self._look_up(name).task)

    async def _ask(self, query: Callable[[*Ts], T], *args: *Ts) -> T:
        try:
            answer = await asyncio.get_running_loop().run_in_executor(self._threads, query, *args)
        except StorageUnavailableError as error:
            if not self._is_down:
                logger.warning("scoring goes on with the loaded models", extra={"reason": str(error)})
            self._is_down = True
            raise
        self._is_down = False
        return answer

    def _load(self, model_id: str) -> Loaded:
        return Loaded(id=model_id, model=_ServedModel.of(self._models.file(model_id)))


def _stale(entry: _Entry) -> Loaded:
    return entry.loaded._replace(stale_seconds=int(time.monotonic() - entry.checked))
