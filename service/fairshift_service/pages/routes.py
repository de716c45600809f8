"""The pages of reports, audits and searches; the app's files; and the parts of its views that are drawn here."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from fairshift.report.portfolio import PortfolioReport
from fairshift_service.audits.routes import get_audit, list_model_audits
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.errors import NotFound
from fairshift_service.jobs.routes import JobsDep
from fairshift_service.models.reviews import sign_off
from fairshift_service.models.routes import CacheDep, ModelsDep, get_model
from fairshift_service.models.schemas import ModelDetail
from fairshift_service.pages import render
from fairshift_service.pages.report import audit, policy, two_jobs
from fairshift_service.pages.report.content import Section
from fairshift_service.pages.report.sign_off import sign_off_section
from fairshift_service.portfolios.routes import get_portfolio, get_portfolio_report
from fairshift_service.searches.routes import SearchesDep
from fairshift_service.storage.database import Database
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import DatabaseDep, HelpersDep, Page, ThreadsDep, api_router

router = api_router("pages")

_STATIC = StaticFiles(packages=[("fairshift_service.pages", "static")])
# A browser must ask each time, or it would run an old release's scripts against a new one's API.
_REVALIDATE = {"Cache-Control": "no-cache"}


class MarkdownResponse(Response):
    media_type = "text/markdown"


@router.get("/jobs/{job_id}/report.html", response_class=HTMLResponse, responses=problems(404, 409))
async def get_report_page(job_id: str, jobs: JobsDep, threads: ThreadsDep, helpers: HelpersDep) -> HTMLResponse:
    """The report for a reviewer: one file that needs nothing else, and prints."""
    return await _drawn(lambda: helpers.run(partial(render.render_report, jobs.report(job_id))), threads)


@router.get("/searches/{search_id}/report.html", response_class=HTMLResponse, responses=problems(404, 409))
async def get_search_page(
    search_id: str, searches: SearchesDep, threads: ThreadsDep, helpers: HelpersDep
) -> HTMLResponse:
    """What was tried, as a picture and a table of bad rate against disparity: one file that needs nothing else."""
    return await _drawn(lambda: helpers.run(partial(render.render_search, searches.report(search_id))), threads)


@router.get("/audits/{audit_id}/report.html", response_class=HTMLResponse, responses=problems(404))
async def get_audit_page(
    audit_id: str, database: DatabaseDep, threads: ThreadsDep, helpers: HelpersDep
) -> HTMLResponse:
    """The audit for a reviewer: one file that needs nothing else, and prints."""
    return await _drawn(lambda: helpers.run(partial(render.render_audit, get_audit(audit_id, database))), threads)


@router.get("/portfolios/{name}/report.html", response_class=HTMLResponse, responses=problems(404))
async def get_portfolio_page(
    name: str,
    report: Annotated[PortfolioReport, Depends(get_portfolio_report)],
    database: DatabaseDep,
    models: ModelsDep,
    cache: CacheDep,
    threads: ThreadsDep,
    helpers: HelpersDep,
) -> HTMLResponse:
    """The month's report for a credit officer: one file that needs nothing else, and prints."""
    portfolio = await run_in_threadpool(get_portfolio, name, database)
    model = await get_model(report.model_id, models, cache)
    return await _drawn(lambda: helpers.run(partial(render.render_portfolio, portfolio, report, model)), threads)


@router.get("/jobs/{job_id}/model-card.md", response_class=MarkdownResponse, responses=problems(404, 409))
def get_model_card(job_id: str, jobs: JobsDep) -> MarkdownResponse:
    """The report's facts as a model card in Markdown."""
    return MarkdownResponse(render.render_model_card(jobs.report(job_id)))


@router.get("/models/{model_id}/model-card.md", response_class=MarkdownResponse, responses=problems(404))
async def get_card_of_model(
    model: Annotated[ModelDetail, Depends(get_model)], jobs: JobsDep, cache: CacheDep, database: DatabaseDep
) -> MarkdownResponse:
    """Its job's model card. For a model that was uploaded, or whose job was deleted, a shorter one from its file."""
    warnings = (await cache.get(model.id)).model.document.warnings

    def write() -> str:
        try:
            return render.render_model_card(jobs.report(model.job_id or ""))
        except NotFound:
            return render.render_file_card(model, warnings, _sign_off(database, model))

    return MarkdownResponse(await run_in_threadpool(write))


@router.get("/views/jobs/{first}/{second}", include_in_schema=False)
async def get_comparison(first: str, second: str, jobs: JobsDep, threads: ThreadsDep) -> HTMLResponse:
    def draw() -> str:
        sides = [jobs.get(first), jobs.get(second)], [jobs.report(first), jobs.report(second)]
        return render.render(
            "two-jobs.html", mismatches=two_jobs.mismatches(*sides), sections=two_jobs.side_by_side(*sides)
        )

    return await _drawn(draw, threads)


@router.get("/views/models/{model_id}", include_in_schema=False)
async def get_model_record(
    model: Annotated[ModelDetail, Depends(get_model)],
    audits: Annotated[Page[StoredAudit], Depends(list_model_audits)],
    database: DatabaseDep,
    threads: ThreadsDep,
) -> HTMLResponse:
    parts = {
        "sign_off": await run_in_threadpool(_sign_off, database, model),
        "verdict": audit.training_verdict(model),
        "deciding": policy.model_policy(model),
        "latest": audit.latest(model, audits.items),
        "history": audit.history(audits.items, has_older=bool(audits.next_cursor)),
    }
    return await _drawn(lambda: render.render("model.html", **parts), threads)


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
def get_app() -> HTMLResponse:
    return HTMLResponse(render.render_app(), headers={"Content-Security-Policy": render.app_policy(), **_REVALIDATE})


@router.api_route("/static/{path:path}", methods=["GET", "HEAD"], include_in_schema=False)
async def get_static_file(path: str, request: Request) -> Response:
    response = await _STATIC.get_response(path, request.scope)
    response.headers.update(_REVALIDATE)
    if path.endswith(".js"):  # Windows may call it plain text, which a browser refuses to run as a module
        response.headers["Content-Type"] = "text/javascript; charset=utf-8"
    return response


def _sign_off(database: Database, model: ModelDetail) -> Section:
    with database.read() as session:
        return sign_off_section(sign_off(session, model.id, model.actor), files=model.files, uploaded=model.uploaded)


async def _drawn(draw: Callable[[], str], threads: CapacityLimiter) -> HTMLResponse:
    page = await to_thread.run_sync(draw, limiter=threads)
    return HTMLResponse(page, headers={"Content-Security-Policy": render.report_policy()})
