"""The reviewer's table of a job or of its model, as CSV."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import Response

from fairshift.evaluation.comparison_csv import comparisons_csv
from fairshift.report import Comparison
from fairshift_service.errors import Conflict, NotFound
from fairshift_service.jobs.routes import JobsDep
from fairshift_service.models.dependencies import ModelName
from fairshift_service.models.store import Models
from fairshift_service.web.dependencies import from_state
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router

router = api_router("comparisons")
CSV_ROUTE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"text/csv": {}}}, **problems(404, 409)},
}


@router.get("/jobs/{job_id}/comparisons.csv", **CSV_ROUTE)
def get_job_comparisons(job_id: str, jobs: JobsDep) -> Response:
    """The report's `comparisons`, safe to open in a spreadsheet."""
    return csv_reply(job_id, jobs.report(job_id).comparisons)


@router.get("/models/{model_id}/comparisons.csv", **CSV_ROUTE)
def get_model_comparisons(
    model_id: ModelName, jobs: JobsDep, models: Annotated[Models, from_state("models")]
) -> Response:
    """The `comparisons` of its job's report."""
    model = models.get(model_id)
    try:
        return csv_reply(model.id, jobs.report(model.job_id or "").comparisons)
    except NotFound:
        raise Conflict("no_report", "The model's job was deleted, with its report. Audit the model instead.") from None


def csv_reply(owner_id: str, comparisons: Sequence[Comparison]) -> Response:
    """`owner_id` is that of a stored job, model or audit."""
    if not comparisons:
        message = "No groups were compared here. Release 0.1.0 made no comparisons: audit the model to get them."
        raise Conflict("no_comparisons", message)
    headers = {"Content-Disposition": f'attachment; filename="{owner_id}.comparisons.csv"'}
    return Response(comparisons_csv(comparisons), headers=headers, media_type="text/csv")
