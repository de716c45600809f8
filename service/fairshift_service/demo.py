"""`fairshift serve --demo`: one job on a generated lender's running book, whose true outcomes are known; and a
portfolio in which its model has run since."""

import io
import logging
import tempfile
import textwrap
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import orjson
import polars as pl
from sqlalchemy import func, select

from fairshift.errors import InputError
from fairshift.model import Model
from fairshift.numerics.arrays import Bools
from fairshift.report import Metrics, Report
from fairshift.synthetic import RunningBook, as_seen, running_book
from fairshift_service.datasets import store as datasets
from fairshift_service.errors import Conflict, NotFound, ServiceError
from fairshift_service.jobs.intake import Submission
from fairshift_service.jobs.schemas import ACTIVE, Job
from fairshift_service.jobs.store import Jobs
from fairshift_service.models.store import Models
from fairshift_service.portfolios import intake, reports, store
from fairshift_service.portfolios.outcomes import OutcomeIntake
from fairshift_service.portfolios.schemas import Extract, Incumbent, PortfolioRequest, TrialSettings
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import OutcomeRow, PortfolioChangeRow, PortfolioRow
from fairshift_service.web.roles import Actor
from fairshift_service.web.uploads import Upload

logger = logging.getLogger(__name__)

# Not an earlier release's key, whose job was on other data and may still be stored.
_KEY = "fairshift-demo-running-book"
_PORTFOLIO = "demo-personal-loans"
# The months after the book's. The trial stops halfway, so that its loans age and its interval is seen to close in.
_APPLICANTS, _MONTHS, _LAST_DAY = 9_600, 24, date(2027, 12, 31)
_TRIAL = TrialSettings(chance=0.5, max_loans=250)
# A person gives one in so many a loan, whatever the answer was.
_OVERRIDDEN = 100
# What a good loan earns and a bad one costs, as shares of its amount.
_MONEY = {"gain": 0.3, "loss": 0.5}
_LINE = 110  # characters


def show_demo(jobs: Jobs, url: str) -> None:
    print("Demo: training on a lender's book, with declined applicants and loans that are still open ...", flush=True)
    try:
        book = running_book()
        job = _find_or_submit(jobs, book)
        while job.status in ACTIVE:
            time.sleep(0.1)
            job = jobs.get(job.id)
        report = jobs.report(job.id)
        assert job.model_id is not None
        model = Model.from_bytes(Models(jobs.database).file(job.model_id))
        print(_summary(report, model, book, f"{url}/jobs/{job.id}"), flush=True)
        if _run_portfolio(jobs.database, job.model_id, model):
            print(f"{_trial_summary(jobs.database)}Portfolio: {url}/#/portfolios/{_PORTFOLIO}\n", flush=True)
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
        spec = book.spec | {"name": "Personal loans", "allow_inputs": ["loan_amount"]}
        spec |= {name: {"columns": ["loan_amount"], "times": share} for name, share in _MONEY.items()}
        return jobs.submit(Submission(spec=spec, files=files, idempotency_key=_KEY))


def _run_portfolio(database: Database, model_id: str, model: Model) -> bool:
    """Whether the portfolio is there. One that a start left unfinished is finished, and one that a user has changed or
    deleted is left so."""
    with database.read() as session:
        changes = session.scalar(select(func.count()).select_from(PortfolioChangeRow).filter_by(portfolio=_PORTFOLIO))
        row = session.get(PortfolioRow, _PORTFOLIO)
        has_outcomes = session.scalar(select(select(OutcomeRow).filter_by(portfolio=_PORTFOLIO).exists()))
    if not changes:
        shadow = Incumbent(column="decision", approved="approved")
        settings = PortfolioRequest(id_column="application_id", model_id=model_id, incumbent=shadow, trial=_TRIAL)
        store.put(database, _PORTFOLIO, settings, Actor(None, "admin"))
    elif row is None or changes > 1 or row.target != model_id or has_outcomes:
        return row is not None
    with database.read() as session:
        row = PortfolioRow.find(session, _PORTFOLIO)
    decider = intake.decider_of(row, model_id, model)
    decider = replace(decider, secret=_KEY.encode())  # so that every demo draws the same lot for its own applicants
    later = running_book(_APPLICANTS, seed=1, months=_MONTHS, as_of=_LAST_DAY)
    applicants = later.applications.select(
        pl.format("A{}", pl.int_range(1, pl.len() + 1)).alias("application_id"), pl.exclude("status", "ended_on")
    )
    intake.answer_all(database, decider, [applicants.to_dicts()], reply := io.BytesIO())
    is_loan = pl.Series([each["action"] == "approve" for each in orjson.loads(reply.getvalue())["decisions"]])
    is_loan |= pl.int_range(_APPLICANTS, eager=True) % _OVERRIDDEN == 0
    # The report tells each month from the days on which loans ended, so the last extract stands for all of them.
    loans = as_seen(applicants.with_columns(decision=pl.lit("approved")), later.fates, _LAST_DAY).filter(is_loan)
    extract = loans.select("application_id", "status", "ended_on").to_dicts()
    OutcomeIntake(database, decider, Extract(as_of=_LAST_DAY)).of_records(extract)
    return True


def _trial_summary(database: Database) -> str:
    """Empty if a user has since changed the portfolio, so that it has no trial."""
    revision = reports.revision_of(database, _PORTFOLIO)
    while (report := reports.stored_report(database, _PORTFOLIO, revision)) is None:
        job_id = reports.queue_report(database, _PORTFOLIO)
        while reports.job_status(database, job_id) in ACTIVE:
            time.sleep(0.1)
    if report.trial is None:
        return ""
    return textwrap.fill(f"{_MONTHS} months on, after a trial by lot: {report.trial.summary}", _LINE) + "\n\n"


def _summary(report: Report, model: Model, book: RunningBook, job_url: str) -> str:
    old, rate, money = report.incumbent, report.bad_rate, report.money
    assert old is not None
    assert rate is not None
    assert money is not None
    # The report's figures are projected, so the truth comes from the loans' fates.
    approved = book.applications["decision"] == "approved"
    true_rate = book.fates["bad"].filter(approved).mean()
    shares = np.where(book.fates["ever_bad"], -_MONEY["loss"], _MONEY["gain"])
    profits = shares * book.applications["loan_amount"].to_numpy()

    def line(name: str, metrics: Metrics | None, approvals: Bools | None = None) -> str:
        assert metrics is not None
        profit = "-" if approvals is None else f"{np.mean(profits * approvals):.0f}"
        return f"  {name:<32}{metrics.risk_difference:>15.3f}{metrics.bad_outcome_rate:>11.3f}{profit:>9}"

    return "\n".join(
        [
            f"\nThe true figures, each approving about {old.selection_rate:.0%} of the applicants (a risk difference "
            f"up to {report.tolerance:g} counts as fair):",
            f"  {'':<32}{'risk difference':>15}{'bad rate':>11}{'profit':>9}",
            line("Old policy", old.model_copy(update={"bad_outcome_rate": true_rate}), approved.to_numpy()),
            line("Plain model", report.baselines.unconstrained.test),
            line("Made fair on its training rows", report.baselines.fair_on_train.test),
            line("RFLearn1", report.test, np.array(model.score(book.applications).scores) > 0.5),
            f"A loan is bad if it goes bad within {rate.horizon} months. Profit is for each applicant.",
            f"Not knowing the truth, the report put the old policy's bad rate at {old.bad_outcome_rate:.3f}, and "
            f"RFLearn1's at {rate.low:.3f} to {rate.high:.3f}",
            f"with a profit of {money.profit.low:.0f} to {money.profit.high:.0f}.",
            f"\nReport: {job_url}/report.html\n",
        ]
    )
