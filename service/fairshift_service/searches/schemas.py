"""A search as clients send and see it."""

from datetime import datetime
from typing import Any

from pydantic import ConfigDict

from fairshift.alternatives.options import SearchOptions
from fairshift.report.documents import Origin
from fairshift.report.search import SearchReport
from fairshift_service.jobs.schemas import EXAMPLE_SPEC, JobError, JobSpec, JobStatus, Progress

_EXAMPLE: dict[str, Any] = EXAMPLE_SPEC | {
    "search": {"learners": ["logistic"], "limits": [0.05, 0.03], "drop_features": 1}
}


class SearchRequest(JobSpec):
    """A job's spec, and what to vary in it."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    search: SearchOptions = SearchOptions()


class Search(SearchReport, Origin):
    """Its `candidates` fill in as it runs: first the plain model, and once that is done, all the others."""

    id: str
    status: JobStatus
    """It has succeeded once every job has ended, if the plain model's and one other did."""
    progress: Progress
    error: JobError | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
