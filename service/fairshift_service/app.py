"""The HTTP app, built from what it is handed."""

from importlib.metadata import version

from anyio import CapacityLimiter
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from fairshift_service.audits import routes as audits
from fairshift_service.datasets import routes as datasets
from fairshift_service.jobs import routes as jobs
from fairshift_service.jobs.metrics import JobCollector
from fairshift_service.jobs.store import Jobs
from fairshift_service.keys import routes as keys
from fairshift_service.models import live_routes
from fairshift_service.models import routes as models
from fairshift_service.models.cache import ModelCache
from fairshift_service.models.store import Models
from fairshift_service.pages import routes as pages
from fairshift_service.portfolios import routes as portfolios
from fairshift_service.portfolios.intake import DecisionIntake
from fairshift_service.portfolios.reports import AlarmCollector
from fairshift_service.scoring import inference
from fairshift_service.scoring import routes as scoring
from fairshift_service.searches import routes as searches
from fairshift_service.searches.store import Searches
from fairshift_service.settings import Settings
from fairshift_service.storage.database import Database
from fairshift_service.web import monitoring, openapi
from fairshift_service.web.keyring import Keyring
from fairshift_service.web.middleware import RequestMiddleware
from fairshift_service.web.problems import problem_response
from fairshift_service.web.uploads import Uploads

ROUTERS = (
    datasets.router,
    jobs.router,
    searches.router,
    models.router,
    live_routes.router,
    audits.router,
    portfolios.router,
    keys.router,
    inference.router,
    scoring.mlflow_router,
    monitoring.probes,
    monitoring.router,
    openapi.router,
    pages.router,
)
_DESCRIPTION = """\
Train classifiers that stay fair on the population although their training data was a biased sample of it.

Upload tables to `/datasets`, start a job at `/jobs`, read its report, then score with `/predict`.
Errors are RFC 9457 problem documents with a stable `code`. Unknown fields and query parameters are errors.

A body may be compressed with gzip or deflate, and limits count its expanded bytes. JSON that holds no rows may have
1 MiB, and a text in it 1,000 characters unless its field says otherwise. `X-Request-Id` comes back, and is in the logs.
"""


def create_app(settings: Settings, database: Database) -> FastAPI:
    app = FastAPI(
        title="fairshift",
        version=version("fairshift"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        # FastAPI would answer these two in a format of its own. All other errors reach the middleware.
        exception_handlers={HTTPException: _as_problem, RequestValidationError: _as_problem},
        # FastAPI's own telemetry would record queries and exception messages, which may quote a cell.
        telemetry={"logs": False, "tracing": False, "metrics": False},
    )
    state = app.state
    state.settings, state.database = settings, database
    state.draining = False  # set when the process is stopping, so that clients who wait for a job are answered now
    state.keyring = Keyring(database)
    state.uploads = Uploads(settings)
    state.readiness = monitoring.Readiness(database, state.uploads)
    collectors = JobCollector(database, settings.worker_timeout_seconds), AlarmCollector(database), state.readiness
    state.metrics = monitoring.Metrics(collectors)
    state.jobs, state.searches = Jobs(settings, database), Searches(settings, database)
    state.models = Models(database)
    state.model_cache = ModelCache(state.models, settings.model_cache_size, settings.outage_scoring_seconds)
    state.decisions = DecisionIntake(database, state.model_cache)
    state.drawing_threads = CapacityLimiter(1)  # Matplotlib is not thread-safe
    app.add_middleware(RequestMiddleware, settings=settings, keyring=state.keyring, metrics=state.metrics)
    # Scoring's routes go first, and directly: an included router is matched twice, which slows a prediction by a tenth.
    app.router.routes[:0] = [*scoring.router.routes, *portfolios.decision_router.routes]
    for router in ROUTERS:
        app.include_router(router)
    openapi.complete_document(app)
    return app


async def _as_problem(request: Request, error: Exception) -> Response:
    response = problem_response(error)
    if response.status_code == 405:  # the router names the methods of the path's first route only
        path = getattr(request.scope.get("route"), "path", None)
        if methods := request.app.openapi()["paths"].get(path):
            response.headers["Allow"] = ", ".join(sorted(methods)).upper()
    return response
