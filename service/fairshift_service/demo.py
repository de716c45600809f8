"""`fairshift serve --demo`: one job on generated loan applicants, whose true population is known."""

import logging
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from fairshift.errors import InputError
from fairshift.report import Evaluation, Report
from fairshift.synthetic import loan_applicants
from fairshift_service.datasets.store import Datasets
from fairshift_service.errors import ServiceError
from fairshift_service.jobs.intake import Submission
from fairshift_service.jobs.schemas import ACTIVE, TABLES, Job
from fairshift_service.jobs.service import Jobs

logger = logging.getLogger(__name__)

_KEY = "fairshift-demo"


def show_demo(jobs: Jobs, datasets: Datasets, url: str) -> None:
    print("Demo: training on a lender's approved loans, to decide on everyone who applies ...", flush=True)
    try:
        job = _find_or_submit(jobs, datasets)
        while job.status in ACTIVE:
            time.sleep(0.1)
            job = jobs.get(job.id)
        print(_summary(jobs.report(job.id), f"{url}/jobs/{job.id}"), flush=True)
    except Exception as error:  # the service is of use without its demo
        logger.exception("the demo failed")
        reason = error.message if isinstance(error, InputError | ServiceError) else "The log has the cause."
        print(f"The demo did not finish. {reason}", flush=True)


def _find_or_submit(jobs: Jobs, datasets: Datasets) -> Job:
    """The job of an earlier start, unless it was cancelled, failed or has lost its model."""
    if earlier := jobs.with_key(_KEY):
        if earlier.status in ACTIVE or earlier.model_id is not None:
            return earlier
        jobs.delete(earlier.id)
        for table in TABLES:
            with suppress(ServiceError):  # deleted already, or in use by another job
                datasets.delete(earlier.spec[table])
    data = loan_applicants()
    with tempfile.TemporaryDirectory() as folder:
        files = {table: Path(folder, table) for table in TABLES}
        for table, path in files.items():
            getattr(data, table).write_parquet(path)
        names = {table: f"demo {table}" for table in TABLES}
        spec = data.spec | {"test_is_population": True}
        return jobs.submit(Submission(spec=spec, files=files, names=names, idempotency_key=_KEY))


def _summary(report: Report, job_url: str) -> str:
    def line(name: str, evaluation: Evaluation) -> str:
        test = evaluation.test
        assert test is not None
        return f"  {name:<32}accuracy {test.accuracy:.3f}   true risk difference {test.risk_difference:.3f}"

    return "\n".join(
        [
            f"\nOn new applicants, approved or not (a risk difference up to {report.tolerance:g} counts as fair):",
            line("Plain model", report.baselines.unconstrained),
            line("Made fair on its training rows", report.baselines.fair_on_train),
            line("RFLearn1", report),
            f"\nReport: {job_url}/report.html\n",
        ]
    )
