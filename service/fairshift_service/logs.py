"""Logs as one JSON object a line, each with the id of the request that caused it."""

import logging
import os
import sys
import traceback
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_access = logging.getLogger("fairshift_service.access")
_MAX_CAUSES = 5  # chained exceptions in one line; a chain can be circular
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


class JsonFormatter(logging.Formatter):
    """Whatever a call passes as `extra` becomes a field."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if (current := request_id.get()) is not None:
            line["request_id"] = current
        line.update({name: value for name, value in vars(record).items() if name not in _BUILT_IN})
        if record.exc_info and record.exc_info[1] is not None:
            line["exception"] = _describe(record.exc_info[1])
        return orjson.dumps(line, default=str, option=orjson.OPT_UTC_Z).decode()


def log_request(fields: dict[str, Any]) -> None:
    """Write the line that the formatter would. Going through `logging` would cost as much as scoring a row."""
    if _access.isEnabledFor(logging.INFO):
        line = {"time": datetime.now(UTC), "level": "info", "logger": _access.name, "process": os.getpid()}
        line |= {"message": "request", "request_id": request_id.get(), **fields}
        with suppress(OSError):  # a full disk must not fail the request
            sys.stderr.write(orjson.dumps(line, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE).decode())


def _describe(error: BaseException, causes: int = _MAX_CAUSES) -> dict[str, Any]:
    """An exception's type and frames. Its message is left out, because libraries quote the offending cell there."""
    frames = traceback.extract_tb(error.__traceback__)
    description: dict[str, Any] = {
        "type": f"{type(error).__module__}.{type(error).__qualname__}",
        "frames": [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames],
    }
    cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    if cause is not None and causes:
        description["cause"] = _describe(cause, causes - 1)
    return description


def configure_logging(level: str = "info") -> None:
    """Send the whole process's logs to standard error. Other libraries log warnings and errors only."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("fairshift_service").setLevel(level.upper())
