"""The worker process."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from dbos import DBOS, WorkflowSerializationFormat

from fairshift_service.jobs.kind import JobKinds
from fairshift_service.jobs.queue import APPLICATION, QUEUE, VERSION, WORKFLOW
from fairshift_service.logs import configure_logging
from fairshift_service.processes import end_with_parent, on_stop_signal
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database, StorageUnavailableError, retry_storage, unavailable_as_error
from fairshift_service.storage.tables import new_id
from fairshift_service.worker.heartbeat import BEATS_PER_TIMEOUT, Heartbeat
from fairshift_service.worker.supervisor import Supervisor
from fairshift_service.worker.upkeep import IDLE_SECONDS, Lookout, clear_ended, recover_orphans

logger = logging.getLogger(__name__)

_RECOVERY_SECONDS = 1.0  # between looks for dead workers' jobs; small beside the worker timeout
_STOP_SECONDS = 4  # for each of the two steps of a shutdown, so that both fit in the ten seconds that Docker allows


def run_worker(settings: Settings, kinds: JobKinds) -> NoReturn:
    """Run jobs from a migrated database until SIGTERM or SIGINT, then queue the current job again and exit."""
    stop = threading.Event()
    on_stop_signal(lambda: threading.Thread(target=stop.set).start())  # set() in a handler could deadlock
    end_with_parent()
    configure_logging(settings.log_level)
    database = Database(settings.url)
    worker_id = new_id(socket.gethostname())  # `is_alive_on_this_host` looks for this prefix
    supervisor = Supervisor(settings, database, kinds)
    heartbeat = Heartbeat(database, worker_id)
    lookout = Lookout(database)
    failed = threading.Event()

    def until_recovery() -> None:
        time.sleep(_RECOVERY_SECONDS)
        lookout.wait_for_work()

    def work() -> None:
        try:
            retry_storage(heartbeat.beat)
            interval = settings.worker_timeout_seconds / BEATS_PER_TIMEOUT
            _in_background(lambda: _repeat(heartbeat.beat, partial(time.sleep, interval), stop))
            _listen(database, supervisor, worker_id)
            logger.info("worker ready", extra={"worker_id": worker_id, "pid": os.getpid()})
            _in_background(lambda: _repeat(lookout.look, lookout.pause, stop))
            _in_background(lambda: _repeat(lambda: clear_ended(database), until_recovery, stop))
            _repeat(lambda: recover_orphans(database, worker_id), until_recovery, stop)
        except Exception:
            logger.exception("the worker could not start")
            failed.set()
            stop.set()

    def leave() -> None:
        with suppress(StorageUnavailableError):
            heartbeat.leave()

    # DBOS's calls block while the database is down, and the main thread must stay free to handle a signal.
    _in_background(work)
    stop.wait()
    supervisor.stop(_STOP_SECONDS)
    _in_background(leave).join(_STOP_SECONDS)
    logger.info("worker stopped", extra={"worker_id": worker_id})
    os._exit(int(failed.is_set()))  # an ordinary exit would wait for the workflow that `_listen` leaves unfinished


def _listen(database: Database, supervisor: Supervisor, worker_id: str) -> None:
    # With a handler in place, DBOS adds none of its own and its records reach ours.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    dbos = DBOS(
        config={
            "name": APPLICATION,
            "application_version": VERSION,
            "executor_id": worker_id,
            "system_database_url": database.url.render_as_string(hide_password=False),
            "system_database_engine": database.engine,
            "run_migrations": False,
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": IDLE_SECONDS,  # our workflow awaits no notification
            "log_level": "WARNING",
        }
    )

    # The job's row counts the attempts, since DBOS cannot tell a crash from a deployment.
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None, serialization_type=WorkflowSerializationFormat.PORTABLE)
    def run_job(job_id: str) -> None:
        if not supervisor.run(job_id):
            threading.Event().wait()  # shutting down: an entry that never finishes keeps its place in the queue

    DBOS.launch()
    # DBOS looks every second for delays, deadlines and schedules. We use none, and the looking is most of what an idle
    # service costs. It has no setting for that, so pyproject.toml holds it to one minor release.
    dbos._background_jobs_stop_event.set()
    DBOS.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=IDLE_SECONDS)


def _repeat(task: Callable[[], None], pause: Callable[[], None], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            with unavailable_as_error():
                task()
        except StorageUnavailableError as error:
            logger.warning("waiting for the database: %s", error)
        except Exception:
            logger.exception("a periodic task failed, and will run again")
        pause()


def _in_background(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread
