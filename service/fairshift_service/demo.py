"""`fairshift serve --demo`: one job on generated loan applicants, whose true population is known."""

import logging
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from fairshift.errors import InputError
from fairshift.report import Metrics, Report
from fairshift.synthetic import loan_applicants
from fairshift_service.datasets import store as datasets
from fairshift_service.errors import Conflict, NotFound, ServiceError
from fairshift_service.jobs.intake import Submission
from fairshift_service.jobs.schemas import ACTIVE, Job
from fairshift_service.jobs.store import Jobs
from fairshift_service.web.uploads import Upload

logger = logging.getLogger(__name__)

# Not the first release's key, whose job was on other data and may still be stored.
_KEY = "fairshift-demo-cut-off"


def show_demo(jobs: Jobs, url: str) -> None:
    print("Demo: training on a lender's applicants, of whom only the approved have an outcome ...", flush=True)
    try:
        job = _find_or_submit(jobs)
        while job.status in ACTIVE:
            time.sleep(0.1)
            job = jobs.get(job.id)
        print(_summary(jobs.report(job.id), f"{url}/jobs/{job.id}"), flush=True)
    except Exception as error:  # the service is of use without its demo
        logger.exception("the demo failed")
        reason = error.message if isinstance(error, InputError | ServiceError) else "The log has the cause."
        print(f"The demo did not finish. {reason}", flush=True)


def _find_or_submit(jobs: Jobs) -> Job:
    """The job of an earlier start, unless it was cancelled, failed or has lost its model."""
    if earlier := jobs.with_key(_KEY):
        if earlier.status in ACTIVE or earlier.model_id is not None:
            return earlier
        jobs.delete(earlier.id)
        for table in ("train", "test"):
            with suppress(NotFound, Conflict):  # deleted already, or in use by another job
                datasets.delete(jobs.database, earlier.spec[table])
    data = loan_applicants(policy="cut_off")
    # The test rows are not declared to be the population. The report then knows what a lender's would, and the figures
    # on those rows show whether it was right.
    tables = {"train": data.applicants, "test": data.test}
    spec = data.spec | {"unlabelled": "unselected", "selection_rate": len(data.train) / len(data.applicants)}
    with tempfile.TemporaryDirectory() as folder:
        files = {table: Upload(Path(folder, table), f"demo {table}") for table in tables}
        for table, file in files.items():
            tables[table].write_parquet(file.path)
        return jobs.submit(Submission(spec=spec, files=files, idempotency_key=_KEY))


def _summary(report: Report, job_url: str) -> str:
    old, rate = report.incumbent, report.bad_rate
    assert old is not None
    assert rate is not None

    def line(name: str, metrics: Metrics | None) -> str:
        assert metrics is not None
        accuracy = "-" if metrics.accuracy is None else f"{metrics.accuracy:.3f}"
        return f"  {name:<32}{metrics.risk_difference:>15.3f}{metrics.bad_outcome_rate:>11.3f}{accuracy:>11}"

    return "\n".join(
        [
            f"\nThe true figures, each approving about {old.selection_rate:.0%} of the applicants (a risk difference "
            f"up to {report.tolerance:g} counts as fair):",
            f"  {'':<32}{'risk difference':>15}{'bad rate':>11}{'accuracy':>11}",
            line("Old policy", old),
            line("Plain model", report.baselines.unconstrained.test),
            line("Made fair on its training rows", report.baselines.fair_on_train.test),
            line("RFLearn1", report.test),
            f"Not knowing these, the report put RFLearn1's bad rate at {rate.low:.3f} to {rate.high:.3f}.",
            f"\nReport: {job_url}/report.html\n",
        ]
    )
