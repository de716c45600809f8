"""A client for a running service. `Client` has an example from training to scoring."""

from typing import Any

from fairshift_service.client.connection import JobFailedError, ProblemError, job_path, search_path
from fairshift_service.client.keys import KeyCalls
from fairshift_service.client.live import LiveCalls
from fairshift_service.client.models import ModelCalls
from fairshift_service.client.portfolios import PortfolioCalls
from fairshift_service.jobs.schemas import Job
from fairshift_service.models.schemas import SignedReport
from fairshift_service.searches.schemas import Search

__all__ = ["Client", "JobFailedError", "ProblemError"]


class Client(ModelCalls, LiveCalls, PortfolioCalls, KeyCalls):
    """A connection to a fairshift service. Close it when done, or use it in a `with` block.

    A *table* is a pandas or Polars frame, a list of dicts, or the path of a file. Every call raises `ProblemError` if
    the service refuses it, `httpx.TransportError` if the service cannot be reached, and `OSError` if a file cannot be
    opened.

    Parameters
    ----------
    url : str
        The service's address.
    api_key : str, optional
        Needed if the service has keys.
    timeout : float
        The seconds that the service may stay silent, as while it reads a large file.

    Examples
    --------
    The other examples in this package go on from this one.

    >>> from fairshift.synthetic import loan_applicants
    >>> from fairshift_service.client import Client, JobFailedError, ProblemError
    >>> loans = loan_applicants(rows=4_000)
    >>> client = Client("http://127.0.0.1:8000")
    >>> job = client.wait(client.train(loans.train, loans.population, **loans.spec))
    >>> client.report(job).verdict.status
    'met'
    >>> len(client.predict(job, loans.test.head(3)).predictions)
    3
    """

    def train(
        self, train: Any, population: Any = None, test: Any = None, *, idempotency_key: str | None = None, **spec: Any
    ) -> Job:
        """Queue a training job, and return without waiting for it.

        Parameters
        ----------
        train : table or Dataset
            The labelled rows, which may be a biased sample.
        population : table or Dataset, optional
            Rows of the population. Their label is never read.
        test : table or Dataset, optional
            Labelled rows to evaluate on. The model never depends on them.
        idempotency_key : str, optional
            The same call with the same key gives the same job, so it is safe to repeat after a lost reply.
        **spec
            The job's spec. `label` and `protected` are required; `name` is what lists and reports will show.

        Returns
        -------
        Job
            For `wait`. Its `spec` has every default filled in, and the ids under which the tables were stored.

        Raises
        ------
        ProblemError
            If the spec does not fit the tables, or the queue is full. Nothing is stored then.

        Examples
        --------
        >>> other = client.train(loans.train, loans.population, label="repaid", protected=["sex"], tolerance=0.1)
        >>> other.status, other.spec["algorithm"]
        ('queued', 'rflearn1')
        """
        return Job.model_validate(self._submit("/jobs", (train, population, test), spec, idempotency_key))

    def wait(self, job: Job | str, *, timeout: float | None = None) -> Job:
        """Wait until a job has succeeded. The wait outlasts an outage of up to a minute, such as a restart.

        Parameters
        ----------
        job : Job or str
            A job, or its id.
        timeout : float, optional
            In seconds. By default there is none.

        Returns
        -------
        Job
            With its `model_id`.

        Raises
        ------
        JobFailedError
            If the job failed or was cancelled.
        TimeoutError
            If it has not ended in time. The job goes on.

        Examples
        --------
        >>> client.wait(job.id, timeout=600).status
        'succeeded'
        """
        return self._wait(Job, job_path(job), timeout)

    def cancel(self, job: Job | str) -> Job:
        """Stop a queued or running job. It will publish no model.

        Parameters
        ----------
        job : Job or str
            A job, or its id.

        Returns
        -------
        Job
            With the status `cancelled`, also if it had that status before.

        Raises
        ------
        ProblemError
            With the code `job_finished`, if the job has already succeeded or failed.

        Examples
        --------
        >>> client.cancel(client.train(loans.train, loans.population, learner="mlp", **loans.spec)).status
        'cancelled'
        """
        return Job.model_validate(self._call("POST", f"{job_path(job)}/cancel").json())

    def report(self, job: Job | str) -> SignedReport:
        """Fetch the report of a job that has succeeded.

        Parameters
        ----------
        job : Job or str
            A job, or its id.

        Returns
        -------
        fairshift.report.Report
            The verdict and the figures behind it, with its model's `reviews` and `overrides`.
            `fairshift_service.pages` renders it as a page or a model card.

        Raises
        ------
        ProblemError
            With the code `job_not_finished`, or `no_report` if the job failed or was cancelled.

        Examples
        --------
        >>> report = client.report(job)
        >>> report.verdict.basis, report.population.risk_difference < 0.05
        ('population', True)
        """
        return SignedReport.model_validate(self._call("GET", f"{job_path(job)}/report").json())

    def search(
        self, train: Any, population: Any = None, test: Any = None, *, idempotency_key: str | None = None, **spec: Any
    ) -> Search:
        """Queue a search for a less discriminatory model that serves as well, and return without waiting for it.

        Parameters
        ----------
        train, population, test, idempotency_key
            As for `train`.
        **spec
            A job's spec, and in `search` what to vary: `learners`, `limits`, `drop_features` and `hold_back`.

        Returns
        -------
        Search
            For `wait_for_search`. Once it has succeeded, each of its `candidates` has a `model_id`, a `verdict`, a
            `bad_rate` and a `disparity`, and `recommended` is the number of one, or None.

        Raises
        ------
        ProblemError
            If the spec does not fit the tables, or the queue is full. Nothing is stored then.

        Examples
        --------
        >>> tried = {"learners": ["logistic"], "limits": [0.05], "drop_features": 0}
        >>> started = client.search(loans.train, loans.population, search=tried, **loans.spec)
        >>> started.status, started.planned
        ('queued', 2)
        """
        return Search.model_validate(self._submit("/searches", (train, population, test), spec, idempotency_key))

    def wait_for_search(self, search: Search | str, *, timeout: float | None = None) -> Search:
        """Wait until a search has succeeded, as `wait` does for a job.

        Parameters
        ----------
        search : Search or str
            A search, or its id.
        timeout : float, optional
            In seconds. By default there is none.

        Returns
        -------
        Search
            The record of what was tried. `fairshift_service.pages.render_search` makes its page.

        Raises
        ------
        JobFailedError
            If it was cancelled, or if the plain model or every alternative failed.
        TimeoutError
            If it has not ended in time. The search goes on.

        Examples
        --------
        >>> found = client.wait_for_search(started)
        >>> [(each.name, each.verdict.status) for each in found.candidates]
        [('Plain model', 'not_met'), ('Logistic, limit 0.05', 'met')]
        >>> client.set_alias("challenger", found.candidates[found.recommended].model_id).name
        'challenger'
        """
        return self._wait(Search, search_path(search), timeout)

    def cancel_search(self, search: Search | str) -> Search:
        """Cancel a search's unfinished jobs. The models that are done stay.

        Parameters
        ----------
        search : Search or str
            A search, or its id.

        Returns
        -------
        Search
            With the status `cancelled`, also if it had that status before.

        Raises
        ------
        ProblemError
            With the code `search_finished`, if it has already succeeded or failed.

        Examples
        --------
        >>> client.cancel_search(client.search(loans.train, loans.population, **loans.spec)).status
        'cancelled'
        """
        return Search.model_validate(self._call("POST", f"{search_path(search)}/cancel").json())
