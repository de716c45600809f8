"""The service's long-lived programs, which `serve` starts and asks to stop. Work that may be killed at any moment is
for the library's `Child`."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from fairshift.processes import STOP_SIGNALS, kill_family

# A program that is asked to stop and hangs, say on a database that is gone, has this long.
GRACE_SECONDS = 15


def spawn(target: Callable[[], object]) -> BaseProcess:
    """A fresh interpreter: a fork would inherit locks that other threads hold, and open connections."""
    process = multiprocessing.get_context("spawn").Process(target=target)
    process.start()
    return process


def end_with_parent() -> None:
    """In a spawned process: once the parent is gone, ask this process to stop, and then end it and its descendants."""

    def watch(parent: BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(GRACE_SECONDS)
        kill_family(os.getpid())

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[parent], name="parent-watch", daemon=True).start()


def give_back_freed_memory() -> None:
    """Call before Polars is imported. Its allocator otherwise returns memory only in the course of later work."""
    if sys.platform == "linux":
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true")


def on_stop_signal(action: Callable[[], object]) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, lambda _number, _frame: action())
