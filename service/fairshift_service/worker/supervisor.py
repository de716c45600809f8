"""Runs a job in the child process, and kills the child on a cancel, a limit, a takeover or a shutdown."""

import logging
import threading
import time
from contextlib import suppress
from functools import partial

from fairshift.processes import Child, CrashedError
from fairshift_service.errors import say
from fairshift_service.jobs import states
from fairshift_service.jobs.kind import JobKinds
from fairshift_service.jobs.schemas import JobError
from fairshift_service.jobs.states import Attempt
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database, StorageUnavailableError, retry_storage
from fairshift_service.worker.job_process import DONE, serve_attempts

logger = logging.getLogger(__name__)

_START_SECONDS = 120  # for a new child's imports, which do not count against a job's time limit
_MAX_IDLE_BYTES = 2**30  # allocators keep what a large job freed, so a child that has grown past this is replaced


class _Interrupted(Exception):
    """An attempt must end: it has passed a limit or, without an error, its work is no longer wanted."""

    def __init__(self, error: JobError | None = None) -> None:
        self.error = error


class Supervisor:
    def __init__(self, settings: Settings, database: Database, kinds: JobKinds) -> None:
        self._settings = settings
        self._kinds = kinds
        self._database = database
        self._stopping = False
        self._busy = threading.Lock()
        self._start_child()

    def run(self, job_id: str) -> bool:
        """Run a job until it has ended. False if the worker is stopping, and the job is left for another."""
        begin = partial(states.begin, self._database, job_id, self._settings.max_attempts)
        with self._busy:
            while not self._stopping:
                if (attempt := retry_storage(begin)) is None:
                    return True
                if not self._supervise(attempt):
                    return not self._stopping
        return False

    def stop(self, timeout: float) -> None:
        """End the child, and hand back its job if the database can be reached in time."""
        self._stopping = True
        self._busy.acquire(timeout=timeout)
        self._child.kill()

    def _supervise(self, attempt: Attempt) -> bool:
        """Run one attempt. True if it crashed, and so may be worth another."""
        if not self._child.is_alive():
            self._replace_child()
        error = None
        try:
            self._watch(attempt)
            reusable = self._child.memory() <= _MAX_IDLE_BYTES
        except CrashedError as crash:
            error, reusable = JobError(code="crashed", message=say("crashed.job", how=str(crash))), False
        except _Interrupted as interruption:
            error, reusable = interruption.error, False
        if not reusable:
            self._replace_child()
        if self._stopping:
            retry_storage(lambda: states.release(self._database, attempt))
        elif error:
            # A job that passed a limit would pass it again, but a crash may not recur.
            crashed = error.code == "crashed"
            max_attempts = self._settings.max_attempts if crashed else 1
            retry_storage(partial(states.fail, self._database, attempt, error, max_attempts))
            return crashed
        return False

    def _watch(self, attempt: Attempt) -> None:
        """Returns when the child has finished."""
        seconds, memory = self._settings.job_time_limit_seconds, self._settings.job_memory_limit
        deadline = time.monotonic() + _START_SECONDS + seconds

        def check() -> None:
            if time.monotonic() > deadline:
                raise _Interrupted(JobError(code="time_limit", message=say("time_limit", seconds=seconds)))
            if self._child.memory() > memory:
                raise _Interrupted(JobError(code="memory_limit", message=say("memory_limit.job", limit=memory)))
            with suppress(StorageUnavailableError):
                if self._stopping or not states.is_wanted(self._database, attempt):
                    raise _Interrupted

        with self._child.asking(attempt, check) as replies:
            while next(replies) != DONE:
                deadline = time.monotonic() + seconds

    def _start_child(self) -> None:
        self._child = Child(serve_attempts, self._settings, self._kinds)
        logger.info("job process started", extra={"pid": self._child.process.pid})

    def _replace_child(self) -> None:
        self._child.close()
        if not self._stopping:
            self._start_child()
