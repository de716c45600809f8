"""The kind of job that trains a model and writes its report.

The library is imported inside the methods, so that only a worker's child process loads the solver.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from fairshift.report import Report
from fairshift.spec import Spec, stored_options
from fairshift.tables import Table
from fairshift_service.datasets.store import Datasets
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.jobs.schemas import JobSpec
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import JobRow, Json, ReportRow

if TYPE_CHECKING:
    from fairshift.model import Model

TRAINING = "training"  # stored in jobs' rows, so it cannot change
_WARM_UP_ROWS = 400  # enough to pass through every stage of a job, in a fraction of a second


@dataclass(frozen=True, kw_only=True)
class TrainingInputs:
    spec: Spec
    tables: dict[str, Table]
    """Under `train` and, if the job has them, `population` and `test`."""


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    model: "Model"
    report: Report


class Training:
    """A `JobKind`."""

    def warm_up(self) -> None:
        """Train on a few rows, since the library imports much of what it needs on first use."""
        from fairshift import train
        from fairshift.synthetic import loan_applicants

        data = loan_applicants(rows=_WARM_UP_ROWS)
        train(data.spec, data.train, data.population)

    def load(self, database: Database, spec: Json) -> TrainingInputs:
        parsed, datasets = JobSpec.parse(stored_options(spec)), Datasets(database)
        tables = {name: datasets.table(dataset_id) for name, dataset_id in parsed.dataset_ids.items()}
        return TrainingInputs(spec=parsed.options, tables=tables)

    def compute(self, inputs: TrainingInputs, progress: ReportProgress) -> TrainingResult:
        from fairshift import train

        population, test = (table.frame if table else None for table in map(inputs.tables.get, ("population", "test")))
        trained = train(inputs.spec, inputs.tables["train"], population, test, progress=progress)
        return TrainingResult(model=trained.model, report=trained.report)

    def publish(self, session: Session, job: JobRow, result: TrainingResult) -> None:
        from fairshift_service.models.store import add_model

        job.model_id = add_model(session, result.model, job, result.report.warnings)
        job.summary = {
            "verdict": result.report.verdict.model_dump(mode="json"),
            "warning_codes": sorted({warning.code for warning in result.report.warnings}),
            "positive_label": result.report.data.positive_label,
        }
        report = result.report.model_copy(update={"model_id": job.model_id})
        session.add(ReportRow(job_id=job.id, report=report.model_dump(mode="json")))
