"""What happens around every request: its id, the access check, the reply to an uncaught error, its log and metrics.

One pure ASGI layer does it all, because each further layer costs a one-row prediction a share of its speed.
"""

import asyncio
import os
import re
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairshift_service.errors import Unavailable
from fairshift_service.logs import log_request, request_id
from fairshift_service.settings import Settings
from fairshift_service.web.access import Access
from fairshift_service.web.keyring import Keyring
from fairshift_service.web.monitoring import Metrics
from fairshift_service.web.problems import Refusal, problem_response

_PLAIN_ID = re.compile(rb"[\w.:/+=-]{1,128}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"}
_SAFETY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"SAMEORIGIN"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


class RequestMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings, keyring: Keyring, metrics: Metrics) -> None:
        self._app = app
        self._access = Access(settings, keyring)
        self._metrics = metrics
        self._logs = settings.access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        identifier = given.decode() if given and _PLAIN_ID.fullmatch(given) else os.urandom(8).hex()
        token = request_id.set(identifier)
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", identifier.encode()), *_SAFETY_HEADERS]
            await send(message)

        try:
            scope["actor"] = await self._access.check(scope["method"], scope["path"], headers)
            if "\0" in scope["path"] or b"%00" in scope["query_string"]:
                raise Refusal("invalid_url", status=400)
            await self._app(scope, receive, send_marked)
        except (Exception, asyncio.CancelledError) as error:
            if status:
                raise  # too late for a reply: the server breaks the connection, so that the client notices
            # A request is cancelled when the server is stopping, and has waited long enough.
            reply = problem_response(error if isinstance(error, Exception) else Unavailable("shutting_down"))
            await reply(scope, receive, send_marked)
        finally:
            self._record(scope, status, time.perf_counter() - started)
            request_id.reset(token)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        route = getattr(scope.get("route"), "path", "unmatched")
        self._metrics.observe(method, route, status, seconds)
        if self._logs:
            fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 2)}
            # A refused path may hold anything that a client typed, even a cell's value.
            if 0 < status < 300 and "applicant_id" not in scope.get("path_params", ()):
                fields["path"] = scope["path"]
            if (actor := scope.get("actor")) and actor.name:
                fields["actor"] = actor.name
            log_request(fields)
