"""A job as clients send and see it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from fairshift.report import LabelValue, Record, Verdict
from fairshift.report.documents import Origin
from fairshift.spec import Spec

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE = ("queued", "running")
CANDIDATE = "candidate"
"""In the stored spec of a search's job, the key that says which candidate it is. Clients do not see it."""
PORTFOLIO_REPORT = "portfolio_report"
"""The kind of job that no list shows: a client waits for its result, and never sees the job."""
LONGEST_NAME = 200  # a line of a list
TABLES = ("train", "population", "test")

EXAMPLE_OPTIONS: dict[str, Any] = {"label": "repaid", "positive_label": "yes", "protected": ["sex"]}
EXAMPLE_SPEC = {"train": "ds_0066f2a41c9e807d3b1a90c4", "population": "ds_0066f2a41d5b12e08f6c2a71", **EXAMPLE_OPTIONS}


class JobSpec(Spec):
    """What to train, and on which data sets. An option that the chosen algorithm would not read is an error."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE_SPEC]})

    name: str | None = Field(default=None, min_length=1, max_length=LONGEST_NAME)
    """What lists and reports call it, and its model. It need not be unique."""
    train: str = Field(min_length=1, max_length=LONGEST_NAME)
    """The id of the labelled rows, which may be a biased sample."""
    population: str | None = Field(default=None, min_length=1, max_length=LONGEST_NAME)
    """The id of rows of the population. Their label is never read."""
    test: str | None = Field(default=None, min_length=1, max_length=LONGEST_NAME)
    """The id of labelled rows to evaluate on. The model never depends on them."""

    @property
    def dataset_ids(self) -> dict[str, str]:
        return {table: getattr(self, table) for table in TABLES if getattr(self, table) is not None}

    @property
    def options(self) -> Spec:
        """The library's part of the spec."""
        return Spec.restore(self.model_dump(include=set(Spec.model_fields), exclude_unset=True))


class Progress(Record):
    stage: str
    """What the job is doing, for people to read."""
    fraction: float = Field(ge=0, le=1)


class JobError(Record):
    code: str
    """`time_limit`, `memory_limit`, `crashed`, `worker_lost`, `unknown_kind`, `internal_error`, or an input error's."""
    message: str
    field: str | None = None
    row: int | None = None


class Job(Origin):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "id": "job_0066f2a41e07c4519be2d038",
                    "status": "running",
                    "progress": {"stage": "fitting", "fraction": 0.4},
                    "attempts": 1,
                    "model_id": None,
                    "error": None,
                    "spec": EXAMPLE_SPEC | {"algorithm": "rflearn1", "tolerance": 0.05},
                    "created_at": "2027-01-04T09:30:00Z",
                    "started_at": "2027-01-04T09:30:00.1Z",
                    "finished_at": None,
                }
            ]
        }
    )

    id: str
    kind: str = "training"
    """`candidate` for one of a search's models, and `audit` for an audit that runs as a job."""
    status: JobStatus
    progress: Progress
    attempts: int
    """How often training has started. It starts again after a crash or the loss of a worker."""
    model_id: str | None
    """Set once the job has succeeded, and until the model is deleted."""
    audit_id: str | None = None
    """Set once an audit's job has succeeded. The audit may have been deleted since."""
    verdict: Verdict | None = None
    """This and the next two are its report's."""
    warning_codes: list[str] = Field(default=[])
    positive_label: LabelValue | None = None
    aliases: list[str] = Field(default=[])
    """Those that point to its model."""
    search_id: str | None = None
    """The search that it is a candidate of. It may have been deleted since."""
    error: JobError | None
    spec: dict[str, Any]
    """As resolved, with every default. Posting it again trains the same model; a search's candidate is then fitted
    to the rows that were held back too."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
