"""Routers that refuse a query parameter they do not know, where FastAPI would ignore it."""

from collections import Counter
from collections.abc import Callable, Collection, Coroutine
from typing import Any, get_args, get_origin

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from starlette.types import Message

from fairshift.errors import InputError
from fairshift.wording import did_you_mean
from fairshift_service.web.bodies import parse_json, read_document
from fairshift_service.web.problems import problems

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class StrictRoute(APIRoute):
    """Refuses unknown and repeated query parameters, and reads a declared JSON body by the service's own rules."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        # The fields of a query model are not marked as Query, so the other kinds are left out instead.
        fields = [field for field in get_flat_params(self.dependant) if not isinstance(field.field_info, Path | Header)]
        known = [field.alias for field in fields]
        lists = {field.alias for field in fields if _takes_list(field.field_info.annotation)}

        async def strict(request: Request) -> Response:
            _check_query(request, known, lists)
            return await handler(request if self.body_field is None else await _with_checked_json(request))

        return strict


def api_router(tag: str, route_class: type[StrictRoute] = StrictRoute) -> APIRouter:
    return APIRouter(
        tags=[tag],
        route_class=route_class,
        responses=problems(400, 401, 403, 422, 503),
        generate_unique_id_function=lambda route: route.name,
    )


def _check_query(request: Request, known: Collection[str], repeatable: Collection[str]) -> None:
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in known:
            name = name[:100]
            message = f"This route has no query parameter {name!r}.{did_you_mean(name, known)}"
            raise InputError("unknown_parameter", message, field=name)
        if count > 1 and name not in repeatable:
            raise InputError("repeated_parameter", f"The query gives {name!r} more than once.", field=name)


def _takes_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(_takes_list, get_args(annotation)))


async def _with_checked_json(request: Request) -> Request:
    """The request with its body read, expanded and labelled as JSON, which `curl -d` does not do."""
    body = await read_document(request)
    parse_json(body)

    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    return Request({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}, receive)
