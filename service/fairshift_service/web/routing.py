"""What a feature builds its routes from: a strict router, what the app was built with, and lists in pages."""

from collections import Counter
from collections.abc import Callable, Collection, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin

from anyio import CapacityLimiter
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from sqlalchemy import Select, inspect
from sqlalchemy.orm import Session
from starlette.types import Message

from fairshift.options import Options
from fairshift_service.errors import Invalid
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import Base
from fairshift_service.web.apart import Helpers
from fairshift_service.web.bodies import parse_json, parse_options, read_document
from fairshift_service.web.problems import invalid_body, problems
from fairshift_service.web.uploads import INLINE_BYTES

T = TypeVar("T")
Row = TypeVar("Row", bound=Base)
Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class StrictRoute(APIRoute):
    """Refuses the unknown and repeated query parameters that FastAPI ignores, and reads JSON by our own rules."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()
        # The fields of a query model are not marked as Query, so the other kinds are left out instead.
        fields = [field for field in get_flat_params(self.dependant) if not isinstance(field.field_info, Path | Header)]
        known = [field.alias for field in fields]
        lists = {field.alias for field in fields if _takes_list(field.field_info.annotation)}

        async def strict(request: Request) -> Response:
            _check_query(request, known, lists)
            if self.body_field is not None:
                request = await _with_checked_json(request, self.body_field.field_info)
            return await handler(request)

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
            raise Invalid("unknown_parameter.query", field=name[:100], known=known)
        if count > 1 and name not in repeatable:
            raise Invalid("repeated_parameter", field=name)


def _takes_list(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(_takes_list, get_args(annotation)))


async def _with_checked_json(request: Request, field: FieldInfo) -> Request:
    """The request with its body read, expanded and labelled as JSON, which `curl -d` does not do."""
    body = await read_document(request)
    if body or field.is_required():
        await request.app.state.uploads.parse_document(partial(_check_body, field.annotation), body)

    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    return Request({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}, receive)


def _check_body(schema: Any, body: bytes) -> None:
    """FastAPI validates on the event loop, so a body with thousands of faults must not get that far."""
    is_options = isinstance(schema, type) and issubclass(schema, Options)
    document = parse_options(schema, body) if is_options else parse_json(body)
    if len(body) > INLINE_BYTES:
        try:
            TypeAdapter(schema).validate_python(document)
        except ValidationError as error:
            raise invalid_body(error) from None


def from_state(name: str) -> Any:
    """A FastAPI dependency that gives `app.state.<name>`."""

    async def provide(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(provide)


DatabaseDep = Annotated[Database, from_state("database")]
# Reports and exports are made one at a time. Those that wait must not hold the threads that scoring needs.
ThreadsDep = Annotated[CapacityLimiter, from_state("drawing_threads")]


async def _helpers(request: Request) -> Helpers:
    helpers: Helpers = request.app.state.uploads.helpers
    return helpers


HelpersDep = Annotated[Helpers, Depends(_helpers)]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


@dataclass(frozen=True)
class Paging:
    """A request for one page of a list. A cursor is a position, so it outlives the deletion of its row."""

    database: DatabaseDep
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[
        str | None, Query(pattern=r"^after-[A-Za-z0-9_.-]{1,100}$", description="`next_cursor` of the page before.")
    ] = None

    def page(
        self, query: Select[Row], describe: Callable[[Session, Sequence[Row]], Iterable[T]], *, descending: bool = True
    ) -> Page[T]:
        """In the order of the rows' primary key. Ids sort by time, so descending ids are newest first."""
        [key] = inspect(query.column_descriptions[0]["entity"]).primary_key
        if self.cursor is not None:
            last = self.cursor.removeprefix("after-")
            query = query.where(key < last if descending else key > last)
        with self.database.read() as session:
            rows = session.scalars(query.order_by(key.desc() if descending else key).limit(self.limit + 1)).all()
            cursor = f"after-{getattr(rows[-2], key.key)}" if len(rows) > self.limit else None
            return Page(items=list(describe(session, rows[: self.limit])), next_cursor=cursor)


PagingQuery = Annotated[Paging, Depends()]
