import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from datetime import date
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import ConfigDict, Field
from sqlalchemy import select
from starlette.types import Receive, Scope, Send

from fairshift.portfolio.trial import plan_trial
from fairshift.report.portfolio import PortfolioReport, TrialPlan
from fairshift_service.errors import Conflict, Invalid, Unavailable
from fairshift_service.jobs.routes import wait_for
from fairshift_service.models.aliases import NAME_PATTERN
from fairshift_service.models.routes import CacheDep
from fairshift_service.portfolios import decisions, reports, store
from fairshift_service.portfolios.intake import (
    FEW_RECORDS,
    DecisionIntake,
    answer_file,
    answer_records,
)
from fairshift_service.portfolios.outcomes import OutcomeIntake
from fairshift_service.portfolios.retraining import make_training_set
from fairshift_service.portfolios.schemas import (
    LEAST_CHANCE,
    Among,
    Decisions,
    Erasure,
    Extract,
    OutcomeCounts,
    Portfolio,
    PortfolioChange,
    PortfolioRequest,
    StoredDecision,
    TrainingSet,
)
from fairshift_service.scoring.payload import Body, Records, Run, check_row_count, off_the_loop, parse_body, with_body
from fairshift_service.scoring.routes import until_sent
from fairshift_service.scoring.schemas import EXAMPLE_ROW
from fairshift_service.storage.portfolio_tables import PortfolioRow
from fairshift_service.web.abandoning import while_wanted
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.roles import ActorDep
from fairshift_service.web.routing import DatabaseDep, Page, PagingQuery, StrictRoute, api_router
from fairshift_service.web.uploads import (
    FILE_BODY,
    FileQuery,
    receive_file,
    request_or_file,
    request_start,
    run_heavy,
)

_REQUEST_START = request_start(["records", *Extract.model_fields])
_DECIDING_COST = 16  # about how many times as long a file takes to decide and store as to read
_BYTES_PER_DECISION = 400
_REPORT_WAIT = 3_600  # seconds: for a worker that is in the middle of a long job
# A plan from fewer would have each kind of applicant's share off by a fifth.
_LEAST_FOR_PLAN = 200
_USUAL_CHANCE = 0.25


class DecisionRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"records": [{"application_id": "A1", **EXAMPLE_ROW}]}]})

    records: Records
    """Each with the id, the model's inputs and, in shadow, the old decision. All else in it is kept too."""


class OutcomeRequest(Body, Extract):
    records: Records
    """Each with the id, the model's label and `ended`, and `decision` where a person made the final one."""


class OutcomeQuery(FileQuery):
    as_of: date | None = Field(default=None, description="For a file: the day of the extract.")
    positive_label: list[str] | None = Field(default=None, description="For a file: further good statuses.")
    negative_label: list[str] | None = Field(default=None, description="For a file: further bad statuses.")
    pending_label: list[str] | None = Field(default=None, description="For a file: further statuses of running loans.")
    unselected_label: list[str] | None = Field(default=None, description="For a file: further statuses of no loan.")


class _DecisionRoute(StrictRoute):
    """The usual call skips FastAPI's dependency solver, which costs more than deciding one row."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST" or scope["query_string"]:
            await super().handle(scope, receive, send)
            return
        async with AsyncExitStack() as stack:
            response = await decide(Request(scope, receive), scope["path_params"]["name"], _NO_OPTIONS, stack)
            await response(scope, receive, send)


router = api_router("portfolios")
decision_router = api_router("portfolios", route_class=_DecisionRoute)
_NO_OPTIONS = FileQuery()
IfModel = Annotated[str | None, Query(description="409 unless this is still the portfolio's model.")]


@router.get("/portfolios")
def list_portfolios(paging: PagingQuery) -> Page[Portfolio]:
    """List the portfolios, by name."""
    return paging.page(
        select(PortfolioRow), lambda session, rows: (store.describe(session, row) for row in rows), descending=False
    )


@router.put("/portfolios/{name}", responses=problems(404, 409))
def put_portfolio(
    name: Annotated[str, Path(pattern=NAME_PATTERN)], body: PortfolioRequest, database: DatabaseDep, actor: ActorDep
) -> Portfolio:
    """Make a portfolio or change it, at once in every process. Its decisions stay.

    The model passes the same gate as for an alias, unless it runs in shadow with no trial.
    """
    return store.put(database, name, body, actor)


@router.get("/portfolios/{name}", responses=problems(404))
def get_portfolio(name: str, database: DatabaseDep) -> Portfolio:
    with database.read() as session:
        return store.describe(session, PortfolioRow.find(session, name))


@router.delete("/portfolios/{name}", status_code=204, responses=problems(404, 409))
def delete_portfolio(name: str, database: DatabaseDep, actor: ActorDep, if_model_id: IfModel = None) -> None:
    """Delete a portfolio with its decisions and outcomes, which takes an admin if it has any. Its history stays."""
    store.delete(database, name, if_model_id, actor)


@router.get("/portfolios/{name}/history", responses=problems(404))
def get_portfolio_history(name: str, paging: PagingQuery) -> Page[PortfolioChange]:
    """Every change, newest first."""
    return store.history(name, paging)


@decision_router.post(
    "/portfolios/{name}/decisions",
    response_model=Decisions,
    responses=problems(404, 409, 429),
    openapi_extra=request_body({"application/json": DecisionRequest, **FILE_BODY}),
)
async def decide(
    request: Request,
    name: str,
    query: Annotated[FileQuery, Query()],
    stack: Annotated[AsyncExitStack, Depends(until_sent)],
) -> Response:
    """Decide on JSON records or a file, and answer once the decisions are stored.

    The same id and record again gives the stored answer. Another record under that id is 409.
    """
    state = request.app.state
    intake: DecisionIntake = state.decisions
    is_request, chunks = await _looked_into(request, query)

    async def answer(data: bytes, run: Run) -> Response:
        records = (await run(parse_body, DecisionRequest, data, state.settings)).records
        check_row_count(len(records), state.settings.max_records)
        reply = await intake.answer_few(name, records) if len(records) <= FEW_RECORDS else None
        while reply is None:
            work = partial(answer_records, state.database, await intake.decider(name), records)
            reply = await while_wanted(request, partial(off_the_loop(run), work))
        state.metrics.rows_scored.inc(len(records))
        return Response(reply, media_type="application/json")

    if is_request and chunks is not None:
        return await with_body(state.uploads, chunks, answer)
    file, rows = await stack.enter_async_context(receive_file(request, chunks)), None
    reply, cost = file.path.with_name("reply"), _DECIDING_COST * file.path.stat().st_size
    while rows is None:
        given = await intake.decider(name), file.path, query.options(), state.settings.table_limits, reply
        rows = await run_heavy(request, answer_file, state.database, *given, extra_bytes=cost)
    state.metrics.rows_scored.inc(rows)
    return FileResponse(reply, media_type="application/json")


@router.get("/portfolios/{name}/decisions/{applicant_id:path}", responses=problems(404))
async def get_decision(name: str, applicant_id: str, database: DatabaseDep, cache: CacheDep) -> StoredDecision:
    """What was decided, by which model and why, with the record and the latest outcome."""
    row, outcome = await run_in_threadpool(decisions.look_up, database, name, applicant_id)
    return await run_in_threadpool(decisions.describe, row, outcome, (await cache.get(row.model_id)).model)


@router.delete("/portfolios/{name}/decisions/{applicant_id:path}", responses=problems(404))
def erase_decision(name: str, applicant_id: str, database: DatabaseDep) -> Erasure:
    """Erase one applicant from the portfolio, and say which data sets may still hold them."""
    return decisions.erase(database, name, applicant_id)


@router.post(
    "/portfolios/{name}/outcomes",
    responses=problems(404, 429),
    openapi_extra=request_body({"application/json": OutcomeRequest, **FILE_BODY}),
)
async def send_outcomes(request: Request, name: str, query: Annotated[OutcomeQuery, Query()]) -> OutcomeCounts:
    """Take in an extract, as JSON or as a file with `?as_of=`. For each id a later extract replaces an earlier.

    An approved applicant with no status did not take the loan up, or without a `pending_label` has a running one. Two
    unlike rows for one id refuse the extract, and so does an end before the application or after `as_of`. Under a model
    without `ended`, that day may stand in a column `ended` or `ended_on`; or else a loan ends on the day of the first
    extract that says so.
    """
    state = request.app.state
    (is_request, chunks), decider = await _looked_into(request, query), await state.decisions.decider(name)

    async def answer(data: bytes, run: Run) -> OutcomeCounts:
        body = await run(parse_body, OutcomeRequest, data, state.settings)
        check_row_count(len(body.records), state.settings.max_records)
        take_in = partial(OutcomeIntake(state.database, decider, body).of_records, body.records)
        return await while_wanted(request, partial(off_the_loop(run), take_in))

    if is_request and chunks is not None:
        return await with_body(state.uploads, chunks, answer)
    if query.as_of is None:
        raise Invalid("missing_as_of", field="as_of")
    intake = OutcomeIntake(state.database, decider, Extract(**query.model_dump(include=set(Extract.model_fields))))
    async with receive_file(request, chunks) as file:
        return await run_heavy(request, intake.of_file, file.path, query.options(), state.settings.table_limits)


@router.get("/portfolios/{name}/report", responses=problems(404))
async def get_portfolio_report(request: Request, name: str, database: DatabaseDep) -> PortfolioReport:
    """The totals and each month. A worker works it out while the call waits, unless nothing has changed."""
    revision, deadline = await run_in_threadpool(reports.revision_of, database, name), time.monotonic() + _REPORT_WAIT
    # A job that was under way may have read the rows before the latest change.
    while (report := await run_in_threadpool(reports.stored_report, database, name, revision)) is None:
        job_id = await run_in_threadpool(reports.queue_report, database, name)
        status = partial(reports.job_status, database, job_id)
        await wait_for(request, status, deadline - time.monotonic())
        if await run_in_threadpool(status) == "running":
            raise Unavailable("report_not_ready")
        revision = min(revision, await run_in_threadpool(reports.revision_of, database, name))  # it may be a new one
    return report


@router.get("/portfolios/{name}/plan", responses=problems(404, 409))
async def get_trial_plan(
    request: Request,
    name: str,
    database: DatabaseDep,
    width: Annotated[float, Query(gt=0, lt=1, description="Of the bad rate's interval, such as 0.025.")],
    chance: Annotated[
        float | None, Query(ge=LEAST_CHANCE, le=1, description="By default the trial's, or 0.25.")
    ] = None,
    among: Annotated[Among | None, Query(description="By default the trial's.")] = None,
    applicants_per_month: Annotated[float | None, Query(ge=1, le=1e9, description="By default, as lately.")] = None,
) -> TrialPlan:
    """The loans, months and money that a trial needs, from the applicants that the present model has seen."""
    decider, report = (
        await request.app.state.decisions.decider(name),
        await get_portfolio_report(request, name, database),
    )
    trial, in_shadow = decider.settings.trial, decider.settings.incumbent is not None
    if among == "swap_ins" and not in_shadow:
        raise Invalid("invalid_portfolio.no_swap_ins", field="among")
    if report.decisions < _LEAST_FOR_PLAN or not report.segments or not report.applicants_per_month:
        raise Conflict("no_plan.few_decisions", least=_LEAST_FOR_PLAN)
    return plan_trial(
        report.segments,
        width=width,
        chance=chance or (trial.chance if trial else _USUAL_CHANCE),
        among=among or (trial and trial.among) or ("swap_ins" if in_shadow else "declined"),
        in_shadow=in_shadow,
        applicants_per_month=applicants_per_month or report.applicants_per_month,
        horizon=report.horizon,
        confidence=decider.model.provenance.spec["confidence"],
    )


@router.post("/portfolios/{name}/datasets", status_code=201, responses=problems(404, 409, 413))
async def make_portfolio_dataset(request: Request, response: Response, name: str, database: DatabaseDep) -> TrainingSet:
    """Store the book as a data set, and give the spec that trains the next model on it."""
    size = _BYTES_PER_DECISION * (await run_in_threadpool(get_portfolio, name, database)).decisions
    limits = request.app.state.settings.table_limits
    made = await run_heavy(request, make_training_set, database, name, limits, extra_bytes=size)
    response.headers["Location"] = f"/datasets/{made.id}"
    return made


async def _looked_into(request: Request, query: Any) -> tuple[bool, AsyncIterator[bytes] | None]:
    is_request, chunks = await request_or_file(request, query, _REQUEST_START)
    if is_request and request.query_params:
        raise Invalid("invalid_option.for_files", field=next(iter(request.query_params)))
    return is_request, chunks
