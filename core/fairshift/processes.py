"""Child processes that can be watched and killed, and that cannot outlive their parent, even when it is killed.

A child is a plain command, since `multiprocessing` would run the caller's script again. Requests and replies are
pickled over its standard input and output, so what they name must be in a module that it can import.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from queue import SimpleQueue
from tempfile import TemporaryFile
from typing import IO, Any

import psutil

from fairshift.wording import say

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_POLL_SECONDS = 0.1  # how soon a cancel, a passed limit or a client that has gone is noticed
_EXIT_SECONDS = 5  # for a child that has closed its pipe to end, so that its exit code can be told
_SIGKILL = 9  # the module `signal` has no such name on Windows
_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)  # the last for a message that was cut short

_children: set["Child"] = set()


class CrashedError(Exception):
    """A child ended before it had answered. The message says how."""

    def __init__(self, exit_code: int) -> None:
        self.was_killed = exit_code == -_SIGKILL
        name = signal.strsignal(-exit_code) if exit_code < 0 else None
        super().__init__(say("process_end", exit_code=exit_code, signal=name, was_killed=self.was_killed))


class Child:
    """A process that runs `serve(parent, *args)`, and that only its parent stops.

    A `helper` starts no processes of its own, and stays in its parent's process group. What it prints is kept for
    `printed`, and out of the log. Any other child leads a group, so that its descendants can be found after its death.
    """

    def __init__(self, serve: Callable[..., None], *args: Any, helper: bool = False) -> None:
        task = pickle.dumps((serve, args))
        self._is_helper = helper
        self._printed = TemporaryFile() if helper else None  # noqa: SIM115 (closed with the child)
        self.process = subprocess.Popen(
            # The last argument only tells people, in a list of processes, what this one is for.
            [sys.executable, "-P", "-c", f"from {__name__} import run_child; run_child()", serve.__module__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=not helper,
        )
        _children.add(self)
        self._send(task)

    @contextmanager
    def asking(
        self, request: object, check: Callable[[], None], *, every: float = _POLL_SECONDS
    ) -> Iterator[Iterator[Any]]:
        """The replies to `request`. Meanwhile another thread calls `check`, `every` so many seconds. If that raises,
        the child is killed, and the error takes the place of the next reply."""
        done, stopped_by = threading.Event(), []

        def watch() -> None:
            try:
                while self.is_alive():
                    if done.wait(every):
                        return
                    check()
            except Exception as error:
                stopped_by.append(error)
            self.kill()  # also one that has died, whose own children may hold the pipe open

        def replies(message: bytes) -> Iterator[Any]:
            assert self.process.stdout
            with suppress(*_BROKEN_PIPE):
                self._send(message)
                while True:
                    yield pickle.load(self.process.stdout)
            if stopped_by:
                raise stopped_by[0]
            check()  # a child that was killed on purpose has not crashed
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_SECONDS)
            raise CrashedError(self.process.returncode or 0)

        watcher = threading.Thread(target=copy_context().run, args=[watch], name="child-watch", daemon=True)
        watcher.start()
        try:
            yield replies(pickle.dumps(request))
        finally:
            done.set()
            watcher.join()
        if stopped_by:  # just as the last reply came
            raise stopped_by[0]

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def memory(self) -> int:
        """Resident bytes, with those of its descendants. Address space would count what threads merely reserve."""
        used = 0
        for process in family(self.process.pid, descendants=not self._is_helper):
            with suppress(psutil.Error):
                used += process.memory_info().rss
        return used

    def printed(self) -> str:
        assert self._printed
        self._printed.seek(0)
        return self._printed.read().decode(errors="replace")

    def kill(self) -> None:
        if self._is_helper:
            self.process.kill()
        else:
            kill_family(self.process.pid)  # also after a crash, which leaves the child's own children running

    def close(self) -> None:
        with suppress(BrokenPipeError), self.process:
            self.kill()
        if self._printed:
            self._printed.close()
        _children.discard(self)

    def _send(self, message: bytes) -> None:
        assert self.process.stdin
        _write(message, self.process.stdin)


class Parent:
    """The child's end of the pipes."""

    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "wb")
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, args=[os.dup(0)], name="parent-watch", daemon=True).start()
        # What a library prints or reads must not mix with the messages.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def has_request(self) -> bool:
        return not self._requests.empty()

    def receive(self) -> Any:
        return pickle.loads(self._requests.get())

    def send(self, reply: object) -> None:
        _write(reply, self._replies)

    def _listen(self, descriptor: int) -> None:
        """The pipe ends when the parent does, however it does. Requests stay bytes here, since to unpickle them would
        import modules beside the main thread."""
        with os.fdopen(descriptor, "rb") as requests, suppress(*_BROKEN_PIPE):
            while True:
                self._requests.put(pickle.load(requests))
        kill_family(os.getpid())


def run_child() -> None:
    for number in STOP_SIGNALS:
        # A terminal or systemd signals every process at once, and the parent would take this one's end for a crash.
        signal.signal(number, signal.SIG_IGN)
    parent = Parent()
    serve, args = parent.receive()
    with suppress(BrokenPipeError):  # the parent has just gone
        serve(parent, *args)


def _write(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def kill_children() -> None:
    """Kill every `Child` of this process, whichever thread waits for it."""
    for child in list(_children):
        child.kill()


def family(pid: int | None, *, descendants: bool = True) -> list[psutil.Process]:
    """A process's descendants, which take a search through all processes, and then the process itself."""
    if pid is None:
        return []
    try:
        process = psutil.Process(pid)
        return [*process.children(recursive=True), process] if descendants else [process]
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
