"""A worker waits for a database that is down or full, and does not fail a job for it."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from fairshift_service.storage.database import StorageUnavailableError

logger = logging.getLogger(__name__)

T = TypeVar("T")

# Exponential backoff: a brief lock costs little, and work resumes within two seconds of a long outage's end.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 2.0


def retry_storage(action: Callable[[], T], on_retry: Callable[[], object] = lambda: None) -> T:
    """Repeat `action` until the database is available. It must be idempotent, since a commit's reply can be lost."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return action()
        except StorageUnavailableError as error:
            logger.warning("waiting for the database: %s", error)
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        on_retry()
