"""Child processes that cannot outlive their parent, even when it is killed."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.process import BaseProcess
from typing import Any

import psutil

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A child that is asked to stop and hangs, say on a database that is gone, has this long.
GRACE_SECONDS = 15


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


def lead_own_group() -> None:
    """Let `kill_family` find this process's descendants even when their parents have died."""
    if sys.platform != "win32":
        os.setsid()


def give_back_freed_memory() -> None:
    """Call before Polars is imported. Its allocator otherwise returns memory only in the course of later work."""
    if sys.platform == "linux":
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")


def on_stop_signal(action: Callable[[], object]) -> None:
    for number in STOP_SIGNALS:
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
