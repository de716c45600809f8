"""Long work, in helper processes.

A thread that computes holds the interpreter's lock for 5 ms at a time, and a one-row prediction needs that lock several
times over. So while a process is scoring, it hands all other long work to a helper. Work on a large table always goes
to one: in a thread it would fill Polars' one pool, it could not be stopped in the middle, and the allocators would keep
its memory. Starting a helper takes a second or two, so one that has stayed small is kept for the next request.
"""

import importlib
import logging
import math
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import psutil

from fairshift.processes import Child, CrashedError, Parent
from fairshift_service.errors import Unavailable
from fairshift_service.logs import configure_logging, request_id
from fairshift_service.web.abandoning import stop_if_abandoned
from fairshift_service.web.problems import Answered, problem_response

logger = logging.getLogger(__name__)
T = TypeVar("T")

# A process counts as scoring for this long after a call, and a helper waits this long for more work.
_QUIET_SECONDS = 600
# About twice a helper's libraries. One that has grown past this gives its memory back by ending.
_MOST_KEPT_BYTES = 512 * 2**20


class Helpers:
    """The methods that run work block. The work and its result must pickle, and from a helper an error comes back as
    the reply that it leads to."""

    def __init__(self, log_level: str, temp_dir: Path) -> None:
        self._log_level, self._temp_dir = log_level, temp_dir
        self._scoring_until = -math.inf
        self._idle: dict[Child, float] = {}
        """Each with the time until which it is kept. Threads change it only in single steps, so it needs no lock."""
        self._starting = threading.Lock()

    def note_scoring(self) -> None:
        self._scoring_until = time.monotonic() + _QUIET_SECONDS

    def run(self, work: Callable[[], T], folder: Path | None = None, *, is_large: bool = False) -> T:
        """`folder` is for its temporary files."""
        if not is_large and time.monotonic() > self._scoring_until:
            return work()
        return self._ask(self._take() or Child(_serve, self._log_level), work, folder, keep=not is_large)

    def run_brief(self, work: "partial[T]") -> T:
        """For work that takes less time than a helper's start. If none is ready, one is started for the next time."""
        if time.monotonic() > self._scoring_until:
            return work()
        if child := self._take():
            return self._ask(child, work, None, keep=True)
        if self._starting.acquire(blocking=False):
            threading.Thread(target=self._start, args=[work.func.__module__], daemon=True).start()
        return work()

    def end_idle(self) -> None:
        """End those that have waited long enough."""
        for child, until in self._idle.copy().items():
            if time.monotonic() > until and self._idle.pop(child, None) is not None:
                threading.Thread(target=child.close, daemon=True).start()

    def _take(self) -> Child | None:
        """The one that worked last, so that any others come to their end."""
        with suppress(KeyError):
            while not (child := self._idle.popitem()[0]).is_alive():
                child.close()
            return child
        return None

    def _start(self, module: str) -> None:
        try:
            with suppress(Unavailable):  # it has been logged, and nobody waits for it
                self.run(partial(_import, module))
        finally:
            self._starting.release()

    def _ask(self, child: Child, work: Callable[[], T], folder: Path | None, *, keep: bool) -> T:
        is_kept = False
        try:
            with child.asking((work, folder or self._temp_dir, request_id.get()), stop_if_abandoned) as replies:
                result, memory = next(replies)
            is_kept = keep and memory <= _MOST_KEPT_BYTES
        except CrashedError as crash:
            logger.error("the process of a large request died", extra={"pid": child.process.pid})
            raise Unavailable("crashed.request", how=str(crash)) from None
        finally:
            if is_kept:
                self._idle[child] = time.monotonic() + _QUIET_SECONDS
            else:
                child.close()
        if isinstance(result, Answered):
            raise result
        return cast(T, result)


def _import(module: str) -> None:
    importlib.import_module(module)


def _serve(parent: Parent, log_level: str) -> None:
    configure_logging(log_level)
    while True:
        parent.send((_answer(*parent.receive()), psutil.Process().memory_info().rss))


def _answer(work: Callable[[], Any], folder: Path, request: str | None) -> Any:
    request_id.set(request)
    tempfile.tempdir = str(folder)
    try:
        return work()
    except Exception as error:
        return Answered(problem_response(error))
