"""`fairshift serve --demo`: one job on a generated lender's running book, whose true outcomes are known."""

import logging
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from fairshift.errors import InputError
from fairshift.report import Metrics, Report
from fairshift.synthetic import RunningBook, running_book
from fairshift_service.datasets import store as datasets
from fairshift_service.errors import Conflict, NotFound, ServiceError
from fairshift_service.jobs.intake import Submission
from fairshift_service.jobs.schemas import ACTIVE, Job
from fairshift_service.jobs.store import Jobs
from fairshift_service.web.uploads import Upload

logger = logging.getLogger(__name__)

# Not an earlier release's key, whose job was on other data and may still be stored.
_KEY = "fairshift-demo-running-book"


def show_demo(jobs: Jobs, url: str) -> None:
    print("Demo: training on a lender's book, with declined applicants and loans that are still open ...", flush=True)
    try:
        book = running_book()
        job = _find_or_submit(jobs, book)
        while job.status in ACTIVE:
            time.sleep(0.1)
            job = jobs.get(job.id)
        print(_summary(jobs.report(job.id), book, f"{url}/jobs/{job.id}"), flush=True)
    except Exception as error:  # the service is of use without its demo
        logger.exception("the demo failed")
        reason = error.message if isinstance(error, InputError | ServiceError) else "The log has the cause."
        print(f"The demo did not finish. {reason}", flush=True)


def _find_or_submit(jobs: Jobs, book: RunningBook) -> Job:
    """The job of an earlier start, unless it was cancelled, failed or has lost its model."""
    if earlier := jobs.with_key(_KEY):
        if earlier.status in ACTIVE or earlier.model_id is not None:
            return earlier
        jobs.delete(earlier.id)
        for table in ("train", "test"):
            with suppress(NotFound, Conflict):  # deleted already, or in use by another job
                datasets.delete(jobs.database, earlier.spec[table])
    # The test rows are not declared to be the population. The report then knows what a lender's would, and the figures
    # on those rows show whether it was right.
    tables = {"train": book.applications, "test": book.test}
    with tempfile.TemporaryDirectory() as folder:
        files = {table: Upload(Path(folder, table), f"demo {table}") for table in tables}
        for table, file in files.items():
            tables[table].write_parquet(file.path)
        spec = book.spec | {"name": "Personal loans"}
        return jobs.submit(Submission(spec=spec, files=files, idempotency_key=_KEY))


def _summary(report: Report, book: RunningBook, job_url: str) -> str:
    old, rate = report.incumbent, report.bad_rate
    assert old is not None
    assert rate is not None
    # The report's figure for the old policy is projected, so the truth comes from the loans' fates.
    true_rate = book.fates["bad"].filter(book.applications["decision"] == "approved").mean()
    ended = book.applications.drop_nulls("ended_on")["status"]

    def line(name: str, metrics: Metrics | None) -> str:
        assert metrics is not None
        accuracy = "-" if metrics.accuracy is None else f"{metrics.accuracy:.3f}"
        return f"  {name:<32}{metrics.risk_difference:>15.3f}{metrics.bad_outcome_rate:>11.3f}{accuracy:>11}"

    return "\n".join(
        [
            f"\nThe true figures, each approving about {old.selection_rate:.0%} of the applicants (a risk difference "
            f"up to {report.tolerance:g} counts as fair):",
            f"  {'':<32}{'risk difference':>15}{'bad rate':>11}{'accuracy':>11}",
            line("Old policy", old.model_copy(update={"bad_outcome_rate": true_rate})),
            line("Plain model", report.baselines.unconstrained.test),
            line("Made fair on its training rows", report.baselines.fair_on_train.test),
            line("RFLearn1", report.test),
            f"A loan is bad if it goes bad within {rate.horizon} months. Of those that have ended, "
            f"{ended.eq(book.spec['negative_label']).sum() / len(ended):.3f} went bad.",
            f"Not knowing the truth, the report put the old policy's bad rate at {old.bad_outcome_rate:.3f}, and "
            f"RFLearn1's at {rate.low:.3f} to {rate.high:.3f}.",
            f"\nReport: {job_url}/report.html\n",
        ]
    )
