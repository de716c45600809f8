"""Running a native parser in a child process, under a cap on its memory.

Parquet and xlsx parsers allocate whatever a file asks for, so a few kilobytes can ask for terabytes. In a child, that
costs a refusal and not the program. A new format with a native parser needs only to be run through `read_in_child`.

The child is started as a plain command, since `multiprocessing` would run the caller's script again. It takes most of
a second to start, so one that has finished is kept for the next file. It ends when its parent does.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl
import psutil

from fairshift.errors import InputError, LimitError
from fairshift.tables.context import ReadContext, damaged

Parser = Callable[[ReadContext, Path], Iterator[pl.DataFrame]]

_IDLE_BYTES = 256 * 2**20  # the interpreter and its libraries take about 100 MiB; a child left with more is not kept
_WORKING_COPIES = 4  # a parser holds the file's data several times: as read, as parsed, and as handed back
_POLL_SECONDS = 0.01  # a parser can fill a few tens of megabytes in this time, which is the cap's slack
_idle: dict[int, "_Child"] = {}  # by the parent's process id, so that a forked parent does not share its child


def read_in_child(parser: Parser, context: ReadContext, path: Path, *, kind: str, size: int) -> Iterator[pl.DataFrame]:
    """The frames of `parser(context, path)`, whose notes are added to `context`.

    `size` is the bytes of data that the file really holds, and `kind` names its format in errors.
    """
    cap = _IDLE_BYTES + context.limits.max_bytes + _WORKING_COPIES * size
    child = _idle.pop(os.getpid(), None)
    if child is None or not child.is_alive():
        child = _Child()
    finished = False
    try:
        with child.capped(cap):
            child.send((parser, context, path.resolve(), kind))
            while isinstance(reply := child.receive(), pl.DataFrame):
                yield reply
        finished = True
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise child.cause_of_death(cap, kind) from None
    finally:
        keep = finished and child.is_alive() and child.memory() < _IDLE_BYTES
        if not (keep and _idle.setdefault(os.getpid(), child) is child):
            child.close()
    if isinstance(reply, Exception):
        raise reply
    assert isinstance(reply, dict)
    context.notes.update(reply)


class _Child:
    def __init__(self) -> None:
        # A parser's last words may quote cells, so they stay out of the log.
        self._errors = TemporaryFile()  # noqa: SIM115 (closed with the child)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self._usage = psutil.Process(self._process.pid)
        try:
            self.receive()
        except EOFError:
            raise RuntimeError(f"The process that reads files did not start: {self._last_words()}") from None

    def send(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def receive(self) -> object:
        assert self._process.stdout
        return pickle.load(self._process.stdout)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def memory(self) -> int:
        with suppress(psutil.Error):
            return self._usage.memory_info().rss
        return 0

    @contextmanager
    def capped(self, cap: int) -> Iterator[None]:
        """Resident memory is watched, since a limit on address space would count what threads merely reserve."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_POLL_SECONDS):
                if self.memory() > cap:
                    self._process.kill()

        watcher = threading.Thread(target=watch, name="reader-memory", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def cause_of_death(self, cap: int, kind: str) -> InputError:
        """Killed, here or by the system, or denied an allocation: too large. Any other crash: a damaged file."""
        if self._process.wait() == -signal.SIGKILL or "memory allocation" in self._last_words():
            message = (
                f"The {kind} file expands to more than {cap:,} bytes in memory, or more than the machine has. Leave "
                "out rows, columns or stray cells far from the table, save it as CSV, or raise the limit."
            )
            return LimitError("too_large", message)
        return damaged(kind)

    def close(self) -> None:
        with suppress(BrokenPipeError), self._errors, self._process:
            self._process.kill()

    def _last_words(self) -> str:
        self._errors.seek(0)
        return self._errors.read().decode(errors="replace")


@atexit.register
def _close_idle() -> None:
    if child := _idle.pop(os.getpid(), None):
        child.close()


def serve() -> None:
    """The child's loop: for each request, the frames and then the notes, or else an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to act on
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the replies

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    reply("ready")
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        parser, context, path, kind = pickle.load(requests)
        try:
            deque(map(reply, parser(context, path)), maxlen=0)  # no loop variable, which would keep rows while idle
            reply(context.notes)
        except InputError as error:
            reply(error)
        except BaseException:  # a Rust panic is no Exception, and a parser's message may quote cells
            reply(damaged(kind))
