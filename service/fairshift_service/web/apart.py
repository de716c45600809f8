"""Work on a large table, in a process of its own.

In a thread it would fill Polars' one pool, so that small files wait; it could not be stopped in the middle; and the
allocators would keep its memory. Starting a process takes a second or two, which only large work is worth.
"""

import logging
import multiprocessing
import signal
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from fairshift_service.errors import Unavailable
from fairshift_service.logs import configure_logging, request_id
from fairshift_service.processes import STOP_SIGNALS, end_with_parent, kill_family, lead_own_group, spawn
from fairshift_service.web.abandoning import stop_if_abandoned
from fairshift_service.web.problems import Answered, problem_response

logger = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_SECONDS = 0.1  # how soon the process ends once its client has gone


def run_apart(work: Callable[[], T], log_level: str, temp_dir: Path) -> T:
    """Blocks. `work` and its result must pickle. Its error comes back as the reply that it leads to."""
    pipe, child_end = multiprocessing.Pipe()
    with pipe:
        with child_end:
            child = spawn(_serve, child_end, log_level, temp_dir, request_id.get())
        try:
            pipe.send(work)
            while not pipe.poll(_POLL_SECONDS) and child.is_alive():
                stop_if_abandoned()
            if not pipe.poll():  # its own children may hold the pipe open
                raise EOFError
            result: T | Answered = pipe.recv()
        except (EOFError, ConnectionError):
            logger.error("the process of a large request died", extra={"pid": child.pid})
            message = "The process that worked on this request died, as it does when memory runs out."
            raise Unavailable("crashed", message) from None
        finally:
            kill_family(child.pid)
            child.join()
    if isinstance(result, Answered):
        raise result
    return result


def _serve(pipe: Connection, log_level: str, temp_dir: Path, request: str | None) -> None:
    for number in STOP_SIGNALS:  # the API process decides how long a request may go on after one
        signal.signal(number, signal.SIG_IGN)
    lead_own_group()
    end_with_parent(gracefully=False)
    configure_logging(log_level)
    request_id.set(request)
    tempfile.tempdir = str(temp_dir)
    result: Any
    try:
        result = pipe.recv()()
    except Exception as error:
        result = Answered(problem_response(error))
    pipe.send(result)
