"""Every error leaves as an RFC 9457 problem document. This is the one place that gives errors their HTTP status."""

import errno
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fairshift.errors import InputError, LimitError
from fairshift.report import Caution, Record
from fairshift_service.errors import (
    Blocked,
    Conflict,
    Forbidden,
    NotFound,
    ServiceError,
    TooBusy,
    TooLarge,
    Unavailable,
    say,
)
from fairshift_service.logs import request_id
from fairshift_service.storage.database import StorageUnavailableError

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CLIENT_GONE = 499  # as nginx logs it. Nobody receives this reply
_STATUS: dict[type[Exception], int] = {
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    LimitError: 413,
    TooLarge: 413,
    InputError: 422,
    TooBusy: 429,
    Unavailable: 503,
}
_RETRY_AFTER = {"Retry-After": "5"}  # seconds: about the time of a small job, or of a database's restart
_MAX_ERRORS = 20  # a large body can have an error in every value
_ERRORS_IN_DETAIL = 3  # `detail` is read by people, and `errors` has the rest
_MEANING = {
    400: "The body or the address cannot be decoded.",
    401: "The key is missing or wrong.",
    403: "The key may not do this, or the request comes from another site.",
    404: "There is no such thing.",
    408: "The client stopped sending.",
    409: "It does not fit the present state, as when deleting what is in use.",
    413: "The request is past a limit.",
    415: "The content encoding is not supported.",
    422: "The input cannot be used. `errors` says where.",
    429: "A queue is full. Try again after `Retry-After` seconds.",
    503: "The database or the disk is out of order. Try again after `Retry-After` seconds.",
}


class FieldError(Record):
    field: str | None
    """A body field, a query parameter or a column."""
    row: int | None = None
    """Counts data rows from 1."""
    table: str | None = None
    """`population` or `test`, where the fault lies in that table of a job."""
    message: str


class Problem(Record):
    """An error, as RFC 9457 has it."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, and meant for programs."""
    detail: str
    errors: list[FieldError]
    request_id: str | None
    """Finds the request in the logs."""
    error: str
    """The same as `detail`, under the name that Open Inference Protocol clients read."""
    causes: list[Caution] | None = None
    """Only with the code `blocked`: all that holds the model back."""


class Refusal(ServiceError):
    """An error in the use of HTTP itself, which the rest of the service knows nothing of."""

    def __init__(self, key: str, /, *, status: int, headers: Mapping[str, str] | None = None, **values: Any) -> None:
        super().__init__(key, **values)
        self.status, self.headers = status, headers


class Answered(Exception):
    """An error from another process, which has logged it and made its reply."""

    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.response = response


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI entries for a route's error replies."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANING[status], "content": content} for status in statuses}


def problem_response(error: Exception) -> Response:
    """The reply to any exception. An unexpected one is logged, and the client learns only the request's id."""
    match error:
        case Refusal():
            return _reply(error.status, error.code, error.message, headers=error.headers)
        case Blocked():
            return _reply(409, error.code, error.message, causes=error.values["causes"])
        case InputError() | ServiceError():
            if isinstance(error, StorageUnavailableError):
                logger.error("the database is unavailable", extra={"reason": str(error)})
            status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
            located = error.field is not None or error.row is not None
            table = _other_table(error) if isinstance(error, InputError) else None
            errors = (
                [FieldError(field=error.field, row=error.row, table=table, message=error.message)] if located else []
            )
            return _reply(status, error.code, error.message, errors, _RETRY_AFTER if status >= 429 else None)
        case RequestValidationError():
            errors = [_field_error(item) for item in error.errors()[:_MAX_ERRORS]]
            return _reply(422, "invalid_request", " ".join(item.message for item in errors[:_ERRORS_IN_DETAIL]), errors)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return _reply(error.status_code, code, error.detail, headers=error.headers)
        case Answered():
            return error.response
        case ClientDisconnect():
            return Response(status_code=_CLIENT_GONE)
        case OSError() if error.errno in DISK_FULL:
            logger.error("the disk is full", exc_info=error)
            return problem_response(Unavailable("disk_full.elsewhere"))
    logger.error("the request failed", exc_info=error)
    return _reply(500, "internal_error", say("internal_error.request"))


def invalid_body(error: ValidationError) -> RequestValidationError:
    """For a route that validates its own body: the error that FastAPI would have raised."""
    found = error.errors(include_input=False, include_url=False)[:_MAX_ERRORS]
    return RequestValidationError([{**item, "loc": ("body", *item["loc"])} for item in found])


def _other_table(error: InputError) -> str | None:
    return next((name for name in ("population", "test") if str(error.table).startswith(f"the {name}")), None)


def _field_error(item: Mapping[str, Any]) -> FieldError:
    """Built from the place and the kind of the error alone: pydantic's `input` may be a person's data."""
    source, *path = item["loc"]
    field = ".".join(str(step)[:100] for step in path) or source
    reason = (
        "There is no such field" if item["type"] == "extra_forbidden" else item["msg"].removeprefix("Value error, ")
    )
    return FieldError(field=field, message=f"{field}: {reason.rstrip('.')}.")


def _reply(
    status: int,
    code: str,
    detail: str,
    errors: Sequence[FieldError] = (),
    headers: Mapping[str, str] | None = None,
    causes: list[Caution] | None = None,
) -> Response:
    problem = Problem(
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail,
        errors=list(errors),
        request_id=request_id.get(),
        error=detail,
        causes=causes,
    )
    return Response(problem.model_dump_json(exclude=None if causes else {"causes"}), status, headers, MEDIA_TYPE)
