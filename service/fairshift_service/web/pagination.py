"""Lists come a page at a time. A cursor is a position, so it outlives the deletion of its row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field
from sqlalchemy import Select
from sqlalchemy.orm import InstrumentedAttribute, Session

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page. Null on the last.")


@dataclass(frozen=True)
class Paging:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[
        str | None, Query(pattern=r"^after-[A-Za-z0-9_.-]{1,100}$", description="`next_cursor` of the page before.")
    ] = None


PagingQuery = Annotated[Paging, Depends()]


def paginate(
    session: Session, query: Select[T], key: InstrumentedAttribute[str], paging: Paging, *, descending: bool = True
) -> tuple[Sequence[T], str | None]:
    """One page of rows and the cursor of the next. Ids sort by time, so descending ids are newest first."""
    if paging.cursor is not None:
        last = paging.cursor.removeprefix("after-")
        query = query.where(key < last if descending else key > last)
    rows = session.scalars(query.order_by(key.desc() if descending else key).limit(paging.limit + 1)).all()
    if len(rows) <= paging.limit:
        return rows, None
    return rows[:-1], f"after-{getattr(rows[-2], key.key)}"
