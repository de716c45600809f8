"""The report's pages, and the app's files."""

from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from fairshift_service.jobs.service import Jobs
from fairshift_service.pages.render import app_policy, render_app, render_model_card, render_report, report_policy
from fairshift_service.web.dependencies import from_state
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router

router = api_router("jobs")
JobsDep = Annotated[Jobs, from_state("jobs")]
# Reports are drawn one at a time. Those that wait must not hold the threads that other requests need.
ThreadsDep = Annotated[CapacityLimiter, from_state("drawing_threads")]

_STATIC = StaticFiles(packages=[("fairshift_service.pages", "static")])
# A browser must ask each time, or it would run an old release's scripts against a new one's API.
_REVALIDATE = {"Cache-Control": "no-cache"}


class MarkdownResponse(Response):
    media_type = "text/markdown"


@router.get("/jobs/{job_id}/report.html", response_class=HTMLResponse, responses=problems(404, 409))
async def get_report_page(job_id: str, jobs: JobsDep, threads: ThreadsDep) -> HTMLResponse:
    """The report for a reviewer: one file that needs nothing else, and prints."""
    page = await to_thread.run_sync(lambda: render_report(jobs.report(job_id)), limiter=threads)
    return HTMLResponse(page, headers={"Content-Security-Policy": report_policy()})


@router.get("/jobs/{job_id}/model-card.md", response_class=MarkdownResponse, responses=problems(404, 409))
def get_model_card(job_id: str, jobs: JobsDep) -> MarkdownResponse:
    """The report's facts as a model card in Markdown."""
    return MarkdownResponse(render_model_card(jobs.report(job_id)))


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
def get_app() -> HTMLResponse:
    return HTMLResponse(render_app(), headers={"Content-Security-Policy": app_policy(), **_REVALIDATE})


@router.api_route("/static/{path:path}", methods=["GET", "HEAD"], include_in_schema=False)
async def get_static_file(path: str, request: Request) -> Response:
    response = await _STATIC.get_response(path, request.scope)
    response.headers.update(_REVALIDATE)
    if path.endswith(".js"):  # Windows may call it plain text, which a browser refuses to run as a module
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    return response
