"""The kind of job that trains a model and writes its report.

The library is imported inside the methods, so that only a worker's child process loads the solver.
"""

from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from fairshift.evidence.attributes import MAX_VALUES
from fairshift.evidence.roles import unused_columns
from fairshift.evidence.tables import Tables
from fairshift.spec import Spec, stored_options
from fairshift_service.datasets.store import load_table, stored_columns
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.jobs.schemas import TABLES, JobSpec
from fairshift_service.models.store import add_model
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import JobRow, Json, ReportRow

if TYPE_CHECKING:
    from fairshift.training.job import Trained

TRAINING = "training"  # stored in jobs' rows, so it cannot change
_WARM_UP_ROWS = 400  # enough to pass through every stage of a job, in a fraction of a second


def job_tables(database: Database, ids: Json, spec: Spec) -> Tables:
    """The data sets with these ids, of which only the columns that the spec uses are loaded."""
    columns, rules = stored_columns(database, ids["train"])
    others = [each.name for each in stored_columns(database, ids["population"])[0]] if ids.get("population") else None
    texts = {each.name for each in columns if each.type == "category" and each.distinct > MAX_VALUES}
    is_unused = unused_columns(spec, [each.name for each in columns], rules, others, texts.__contains__)
    load = partial(load_table, database, is_unused=is_unused)
    population, test = (load(ids[name]).frame if ids.get(name) else None for name in TABLES[1:])
    return Tables(train=load(ids["train"]), population=population, test=test)


class Training:
    """A `JobKind`."""

    def warm_up(self) -> None:
        """Train on a few rows, since the library imports much of what it needs on first use."""
        from fairshift import train
        from fairshift.synthetic import loan_applicants

        data = loan_applicants(rows=_WARM_UP_ROWS)
        train(data.spec, data.train, data.population)

    def load(self, database: Database, spec: Json) -> tuple[Spec, Tables]:
        options = JobSpec.restore(stored_options(spec)).options
        return options, job_tables(database, spec, options)

    def compute(self, inputs: tuple[Spec, Tables], progress: ReportProgress) -> "Trained":
        from fairshift import train

        spec, tables = inputs
        return train(spec, tables.train, tables.population, tables.test, progress=progress)

    def publish(self, session: Session, job: JobRow, result: "Trained") -> None:
        job.model_id = add_model(session, result.model, job, result.report.warnings)
        job.summary = {
            "verdict": result.report.verdict.model_dump(mode="json"),
            "warning_codes": sorted({warning.code for warning in result.report.warnings}),
            "positive_label": result.report.data.positive_label,
        }
        report = result.report.model_copy(update={"model_id": job.model_id})
        session.add(ReportRow(job_id=job.id, report=report.model_dump(mode="json")))
