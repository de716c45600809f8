"""A worker outwaits a database that is down or full, rather than fail a job for it."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from fairshift_service.storage.database import StorageUnavailableError

logger = logging.getLogger(__name__)

T = TypeVar("T")


def patiently(action: Callable[[], T], on_wait: Callable[[], object] = lambda: None) -> T:
    """Repeat `action` until the database takes it. It must be safe to repeat after a commit whose reply was lost."""
    pause = 0.25
    while True:
        try:
            return action()
        except StorageUnavailableError as error:
            logger.warning("waiting for the database: %s", error)
        time.sleep(pause)
        pause = min(2 * pause, 2)
        on_wait()
