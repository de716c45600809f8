"""Runs a job in the child process, and kills the child on a cancel, a limit, a takeover or a shutdown."""

import logging
import multiprocessing
import signal
import threading
import time
from contextlib import suppress
from functools import partial

import psutil

from fairshift_service.jobs import states
from fairshift_service.jobs.kind import JobKinds
from fairshift_service.jobs.schemas import JobError
from fairshift_service.jobs.states import Attempt
from fairshift_service.processes import family, kill_family, spawn
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database, StorageUnavailableError
from fairshift_service.worker.job_process import DONE, serve_attempts
from fairshift_service.worker.retry import retry_storage

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1  # how soon a cancel or a passed limit is noticed
_EXIT_SECONDS = 5  # for a child that has closed its pipe to end, so that its exit code can be told
_START_SECONDS = 120  # for a new child's imports, which do not count against a job's time limit
_MAX_IDLE_BYTES = 2**30  # allocators keep what a large job freed, so a child that has grown past this is replaced
_SIGKILL = 9  # the module `signal` has no such name on Windows


class Supervisor:
    def __init__(self, settings: Settings, database: Database, kinds: JobKinds) -> None:
        self._settings = settings
        self._kinds = kinds
        self._database = database
        self._memory_limit = settings.job_memory_limit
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
        kill_family(self._child.pid)

    def _supervise(self, attempt: Attempt) -> bool:
        """Run one attempt. True if it crashed, and so may be worth another."""
        if not self._child.is_alive():
            self._replace_child()
        try:
            ending = self._watch(attempt)
        except (EOFError, ConnectionError):
            ending = self._crash()
        if ending is not True or self._memory_used() > _MAX_IDLE_BYTES:
            self._replace_child()
        if self._stopping:
            retry_storage(lambda: states.release(self._database, attempt))
        elif isinstance(ending, JobError):
            # A job that passed a limit would pass it again, but a crash may not recur.
            crashed = ending.code == "crashed"
            max_attempts = self._settings.max_attempts if crashed else 1
            retry_storage(partial(states.fail, self._database, attempt, ending, max_attempts))
            return crashed
        return False

    def _watch(self, attempt: Attempt) -> bool | JobError:
        """True when the child has finished, False when its work is no longer wanted, or the limit that it passed."""
        seconds = self._settings.job_time_limit_seconds
        deadline = time.monotonic() + _START_SECONDS + seconds
        self._pipe.send(attempt)
        while not self._stopping and self._is_wanted(attempt):
            if self._pipe.poll(_POLL_SECONDS):
                if self._pipe.recv() == DONE:
                    return True
                deadline = time.monotonic() + seconds
            elif time.monotonic() > deadline:
                return _past_limit("time_limit", f"{seconds:g} seconds", "FAIRSHIFT_JOB_TIME_LIMIT_SECONDS")
            elif not self._child.is_alive():  # its own children may hold the pipe open
                return self._crash()
            if self._memory_used() > self._memory_limit:
                amount = f"{self._memory_limit / 2**20:,.0f} MiB of memory"
                return _past_limit("memory_limit", amount, "FAIRSHIFT_JOB_MEMORY_LIMIT_BYTES")
        return False

    def _is_wanted(self, attempt: Attempt) -> bool:
        try:
            return states.is_wanted(self._database, attempt)
        except StorageUnavailableError:
            return True

    def _crash(self) -> JobError:
        self._child.join(_EXIT_SECONDS)
        code = self._child.exitcode or 0
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
        hint = " The system sends it when memory runs out." if code == -_SIGKILL else ""
        return JobError(code="crashed", message=f"The job's process ended with {cause}.{hint}")

    def _memory_used(self) -> int:
        used = 0
        for process in family(self._child.pid):
            with suppress(psutil.NoSuchProcess):
                used += process.memory_info().rss
        return used

    def _start_child(self) -> None:
        self._pipe, child_end = multiprocessing.Pipe()
        self._child = spawn(serve_attempts, self._settings, self._kinds, child_end)
        child_end.close()
        logger.info("job process started", extra={"pid": self._child.pid})

    def _replace_child(self) -> None:
        kill_family(self._child.pid)  # also after a crash, which leaves the child's own children running
        self._child.join()
        self._pipe.close()
        if not self._stopping:
            self._start_child()


def _past_limit(code: str, amount: str, setting: str) -> JobError:
    return JobError(code=code, message=f"The job passed its limit of {amount}. Use fewer rows, or raise {setting}.")
