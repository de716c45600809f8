"""Work on a large table, in a process of its own.

In a thread it would fill Polars' one pool, so that small files wait; it could not be stopped in the middle; and the
allocators would keep its memory. Starting a process takes a second or two, which only large work is worth.
"""

import logging
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from fairshift.processes import Child, CrashedError, Parent
from fairshift_service.errors import Unavailable
from fairshift_service.logs import configure_logging, request_id
from fairshift_service.web.abandoning import stop_if_abandoned
from fairshift_service.web.problems import Answered, problem_response

logger = logging.getLogger(__name__)

T = TypeVar("T")


def run_apart(work: Callable[[], T], log_level: str, temp_dir: Path) -> T:
    """Blocks. `work` and its result must pickle. Its error comes back as the reply that it leads to."""
    with closing(Child(_serve, log_level, temp_dir, request_id.get())) as child:
        try:
            with child.asking(work, stop_if_abandoned) as replies:
                result: T | Answered = next(replies)
        except CrashedError as crash:
            logger.error("the process of a large request died", extra={"pid": child.process.pid})
            raise Unavailable("crashed.request", how=str(crash)) from None
    if isinstance(result, Answered):
        raise result
    return result


def _serve(parent: Parent, log_level: str, temp_dir: Path, request: str | None) -> None:
    configure_logging(log_level)
    request_id.set(request)
    tempfile.tempdir = str(temp_dir)
    result: Any
    try:
        result = parent.receive()()
    except Exception as error:
        result = Answered(problem_response(error))
    parent.send(result)
