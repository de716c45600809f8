"""The page of a search for alternatives."""

from anyio import to_thread
from fastapi.responses import HTMLResponse

from fairshift_service.pages.render import render_search, report_policy
from fairshift_service.pages.routes import ThreadsDep
from fairshift_service.searches.routes import SearchesDep
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router

router = api_router("searches")


@router.get("/searches/{search_id}/report.html", response_class=HTMLResponse, responses=problems(404, 409))
async def get_search_page(search_id: str, searches: SearchesDep, threads: ThreadsDep) -> HTMLResponse:
    """What was tried, as a picture and a table of bad rate against disparity: one file that needs nothing else."""
    page = await to_thread.run_sync(lambda: render_search(searches.report(search_id)), limiter=threads)
    return HTMLResponse(page, headers={"Content-Security-Policy": report_policy()})
