"""Child processes that can be watched and killed, and that cannot outlive their parent, even when it is killed."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A child that is asked to stop and hangs, say on a database that is gone, has this long.
GRACE_SECONDS = 15
_POLL_SECONDS = 0.1  # how soon a cancel, a passed limit or a client that has gone is noticed
_EXIT_SECONDS = 5  # for a child that has closed its pipe to end, so that its exit code can be told
_SIGKILL = 9  # the module `signal` has no such name on Windows


class CrashedError(Exception):
    """A child ended before it had answered. The message says how."""


class Child:
    """A process that runs `serve(pipe, *args)`, and that only its parent stops."""

    def __init__(self, serve: Callable[..., None], *args: Any) -> None:
        self._pipe, child_end = multiprocessing.Pipe()
        with child_end:
            self.process = spawn(_run_child, serve, child_end, *args)
        # Sending and receiving block for as long as the child stands still, so the thread that watches does neither.
        self._transfers = ThreadPoolExecutor(1, "child-pipe")

    def replies(self, request: object, check: Callable[[], None]) -> Iterator[Any]:
        """Send `request`, and give each reply. `check` is called while waiting: if it raises, `close` the child."""
        self._transfers.submit(self._pipe.send_bytes, pickle.dumps(request))  # if this fails, so does the reply
        while True:
            reply = self._transfers.submit(self._pipe.recv_bytes)
            while not wait([reply], _POLL_SECONDS).done:
                check()
                if not self.process.is_alive():
                    kill_family(self.process.pid)  # its own children may hold the pipe open
            if reply.exception():
                check()  # a child that was killed on purpose has not crashed
                raise CrashedError(self._cause_of_death())
            yield pickle.loads(reply.result())

    def memory(self) -> int:
        """Resident bytes, with those of its descendants."""
        used = 0
        for process in family(self.process.pid):
            with suppress(psutil.NoSuchProcess):
                used += process.memory_info().rss
        return used

    def close(self) -> None:
        kill_family(self.process.pid)  # also after a crash, which leaves the child's own children running
        self.process.join()
        self._transfers.shutdown()
        self._pipe.close()

    def _cause_of_death(self) -> str:
        self.process.join(_EXIT_SECONDS)
        code = self.process.exitcode or 0
        cause = f"signal {-code} ({signal.strsignal(-code)})." if code < 0 else f"exit code {code}."
        return f"{cause} The system sends it when memory runs out." if code == -_SIGKILL else cause


def _run_child(serve: Callable[..., None], pipe: Connection, *args: Any) -> None:
    for number in _STOP_SIGNALS:
        # A terminal or systemd signals every process at once, and the parent would take this one's end for a crash.
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()  # so that `kill_family` finds this process's descendants even when their parents have died
    end_with_parent(gracefully=False)
    serve(pipe, *args)


def spawn(target: Callable[..., object], *args: Any) -> BaseProcess:
    """A fresh interpreter: a fork would inherit locks that other threads hold, and open connections."""
    process = multiprocessing.get_context("spawn").Process(target=target, args=args)
    process.start()
    return process


def end_with_parent(*, gracefully: bool) -> None:
    """In a spawned process: once the parent is gone, end this process and its descendants."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        assert parent is not None
        parent.join()
        if gracefully:
            os.kill(os.getpid(), signal.SIGTERM)
            threading.Event().wait(GRACE_SECONDS)
        kill_family(os.getpid())

    if parent is not None:
        threading.Thread(target=watch, name="parent-watch", daemon=True).start()


def give_back_freed_memory() -> None:
    """Call before Polars is imported. Its allocator otherwise returns memory only in the course of later work."""
    if sys.platform == "linux":
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")


def on_stop_signal(action: Callable[[], object]) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda _number, _frame: action())


def family(pid: int | None) -> list[psutil.Process]:
    """A process's descendants, and then the process itself."""
    if pid is None:
        return []
    try:
        process = psutil.Process(pid)
        return [*process.children(recursive=True), process]
    except psutil.NoSuchProcess:
        return []


def kill_family(pid: int | None) -> None:
    """Kill a process, its descendants, and the group that it leads or led. It may be this process."""
    members = family(pid)
    _kill(members[:-1])
    if pid is not None and sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies
            os.killpg(pid, signal.SIGKILL)
    _kill(members[-1:])


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
