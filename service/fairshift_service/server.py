"""The processes of `fairshift serve`: this one answers requests, and keeps workers and further API processes alive."""

import asyncio
import logging
import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

import uvicorn

from fairshift.processes import kill_children, kill_family
from fairshift_service.logs import configure_logging
from fairshift_service.processes import GRACE_SECONDS, end_with_parent, on_stop_signal, spawn
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.web.protocol import HttpProtocol

logger = logging.getLogger(__name__)

_METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # read when prometheus_client is first imported
_DRAIN_SECONDS = 8  # for requests in progress; within the ten seconds that Docker allows
_LINGER_SECONDS = 1  # after that, for a thread that is still reading a file which nobody waits for
_TICK_SECONDS = 0.5  # between looks for a stop signal; uvicorn's 0.1 is a good share of what an idle service uses
_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, or it would reuse connections that we are closing
_MONITOR_SECONDS = 0.5  # between looks for a child that has exited
# Ctrl-C ends the children a moment before this process, and one that cannot start must not be restarted in a busy loop.
_RESTART_DELAY_SECONDS = 1


def run_server(settings: Settings, listener: socket.socket, *, demo: bool) -> None:
    children = [partial(_run_worker, settings)] * settings.workers
    children += [partial(_run_api, settings, listener)] * (settings.api_processes - 1)
    with _shared_metrics(settings), _kept_alive(children):
        server = _Server(settings, listener)
        url = _url(listener)
        print(f"fairshift is serving on {url} (API docs: {url}/docs)", flush=True)
        if demo:
            from fairshift_service.demo import show_demo

            threading.Thread(target=show_demo, args=(server.app.state.jobs, url), daemon=True).start()
        server.run([listener])
    _exit_soon()


class _Server(uvicorn.Server):
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        # Imported here, so that a worker, which starts from this module, loads no routes.
        from fairshift_service.app import create_app

        if settings.temp_dir:
            tempfile.tempdir = str(settings.temp_dir)  # the reader's own spool files go there too
        self.app = create_app(settings, Database(settings.url))
        # Beyond loopback, a database that has lost its keys must not open the service.
        self.app.state.keyring.is_locked = settings.needs_keys_on(listener.getsockname()[0])
        super().__init__(
            uvicorn.Config(
                self.app,
                http=HttpProtocol,
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
        )
        # uvicorn raises its signal again once it has drained, which would otherwise end us before our children.
        on_stop_signal(lambda: setattr(self, "should_exit", True))

    async def main_loop(self) -> None:
        from fairshift_service.portfolios.reports import keep_reports_fresh

        state = self.app.state
        chores = state.keyring.keep_fresh(), state.model_cache.keep_fresh(), keep_reports_fresh(state.database)
        upkeep = list(map(asyncio.create_task, chores))
        while not await self.on_tick(0):  # at 0 it also renews the header Date
            await asyncio.sleep(_TICK_SECONDS)
            self.app.state.uploads.helpers.end_idle()
        for task in upkeep:
            task.cancel()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.app.state.draining = True
        super().handle_exit(sig, frame)


def _run_worker(settings: Settings) -> None:
    from fairshift_service.job_kinds import JOB_KINDS
    from fairshift_service.worker.main import run_worker

    run_worker(settings, JOB_KINDS)


def _run_api(settings: Settings, listener: socket.socket) -> None:
    end_with_parent()
    configure_logging(settings.log_level)
    _Server(settings, listener).run([listener])
    _exit_soon()


def _exit_soon() -> None:
    """An ordinary exit waits for every thread and child."""
    kill_children()  # the helpers, whose threads may not get to it in time
    timer = threading.Timer(_LINGER_SECONDS, os._exit, [0])
    timer.daemon = True
    timer.start()


@contextmanager
def _shared_metrics(settings: Settings) -> Iterator[None]:
    """Several API processes count in one folder, so that whichever is scraped gives the sum."""
    if settings.api_processes == 1 or _METRICS_FOLDER in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="fairshift-metrics-", dir=settings.temp_dir) as folder:
        os.environ[_METRICS_FOLDER] = folder
        yield


@contextmanager
def _kept_alive(targets: list[partial[None]]) -> Iterator[None]:
    processes = [spawn(target) for target in targets]
    stop = threading.Event()

    def restart_exited() -> None:
        while not stop.wait(_MONITOR_SECONDS):
            for index, process in enumerate(processes):
                if process.exitcode is not None and not stop.wait(_RESTART_DELAY_SECONDS):
                    logger.error("a process died and is replaced", extra={"pid": process.pid, "exit": process.exitcode})
                    processes[index] = spawn(targets[index])

    monitor = threading.Thread(target=restart_exited, daemon=True)
    monitor.start()
    try:
        yield
    finally:
        stop.set()
        monitor.join()
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for process in processes:
            process.join(max(deadline - time.monotonic(), 0))
            if process.is_alive():
                kill_family(process.pid)


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
