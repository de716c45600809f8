from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift_service.errors import NotFound
from fairshift_service.jobs.routes import IdempotencyKey, WaitSeconds, receive, submission_body, wait_for
from fairshift_service.jobs.schemas import JobStatus
from fairshift_service.searches.schemas import Search, SearchRequest
from fairshift_service.searches.store import STATUS, Searches, describe
from fairshift_service.storage.tables import SearchRow
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import Page, PagingQuery, api_router, from_state
from fairshift_service.web.uploads import FileQuery

router = api_router("searches")
SearchesDep = Annotated[Searches, from_state("searches")]


@router.post("/searches", status_code=202, responses=problems(429), openapi_extra=submission_body(SearchRequest))
async def submit_search(
    request: Request,
    response: Response,
    query: Annotated[FileQuery, Query()],
    searches: SearchesDep,
    key: IdempotencyKey = None,
) -> Search:
    """Look for a fairer model that serves as well. Send what `POST /jobs` takes, with `search` in the spec.

    Each candidate is a job. They are compared on rows that none of them saw, and each verdict allows for the choice.
    """
    search = await receive(request, query, key, searches)
    response.headers["Location"] = f"/searches/{search.id}"
    return search


@router.get("/searches")
def list_searches(paging: PagingQuery, status: JobStatus | None = None) -> Page[Search]:
    def described(session: Session, rows: Sequence[SearchRow]) -> Iterator[Search]:
        for row in rows:
            with suppress(NotFound):  # deleted since the page was read
                yield describe(session, row.id)

    return paging.page(
        select(SearchRow) if status is None else select(SearchRow).where(STATUS.in_([status])), described
    )


@router.get("/searches/{search_id}", responses=problems(404))
async def get_search(request: Request, search_id: str, searches: SearchesDep, wait: WaitSeconds = 0) -> Search:
    """The search as it stands. A reply to `wait` can still show it unfinished, so look at `status`."""
    await wait_for(request, lambda: searches.status(search_id), wait)
    return await run_in_threadpool(searches.get, search_id)


@router.get("/searches/{search_id}/report", responses=problems(404, 409))
def get_search_report(search_id: str, searches: SearchesDep) -> Search:
    """The record of what was tried: the search itself, and 409 until it has ended."""
    return searches.report(search_id)


@router.post("/searches/{search_id}/cancel", responses=problems(404, 409))
def cancel_search(search_id: str, searches: SearchesDep) -> Search:
    """Cancel the search's unfinished jobs. The models that are done stay."""
    return searches.cancel(search_id)


@router.delete("/searches/{search_id}", status_code=204, responses=problems(404, 409))
def delete_search(search_id: str, searches: SearchesDep) -> None:
    """Delete a search that has ended. Its jobs and models stay.

    Refused while an alias points to one of its models.
    """
    searches.delete(search_id)
