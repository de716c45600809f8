"""A client for a running service. `Client` has an example from training to scoring."""

import io
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx

from fairshift.report import Report
from fairshift.tables import as_frame
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.datasets.schemas import Dataset
from fairshift_service.jobs.schemas import ACTIVE, Job
from fairshift_service.scoring.schemas import Predictions

__all__ = ["Client", "JobFailedError", "ProblemError"]

_LONGEST_POLL = 20.0  # seconds; proxies cut a quiet connection after 30 or more
_RETRY_SECONDS = 1.0  # between tries during an outage
_LONGEST_OUTAGE = 60.0  # seconds; enough for a restart, after which `wait` reports the error


class ProblemError(Exception):
    """The service refused a request.

    Parameters
    ----------
    problem : dict
        The reply's RFC 9457 problem document.

    Attributes
    ----------
    status : int
        The HTTP status.
    code : str
        Stable, and meant for programs. It is `unexpected_reply` if something else answered, such as a proxy.
    detail : str
        The cause, for people.
    errors : list of dict
        Where the input is wrong, each as `{field, row, message}`. It may be empty.
    request_id : str or None
        Finds the request in the service's logs.

    Examples
    --------
    >>> try:
    ...     client.train(loans.train, label="repayed", protected=["sex"])
    ... except ProblemError as error:
    ...     print(error.status, error.code, error.errors[0]["field"])
    422 unknown_column label
    """

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]
        self.errors: list[dict[str, Any]] = problem.get("errors", [])
        self.request_id: str | None = problem.get("request_id")

    def __str__(self) -> str:
        return f"{self.detail} ({self.status} {self.code})"


class JobFailedError(Exception):
    """A job that was waited for failed or was cancelled.

    Attributes
    ----------
    job : Job
        The job as it ended. Its `error` has the `code` and `message` of a failure, and is None after a cancel.

    Examples
    --------
    >>> unwanted = client.cancel(client.train(loans.train, loans.population, learner="mlp", **loans.spec))
    >>> try:
    ...     client.wait(unwanted)
    ... except JobFailedError as error:
    ...     print(error.job.status)
    cancelled
    """

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        error = self.job.error
        return f"The job {self.job.id} " + (f"failed: {error.message} ({error.code})" if error else "was cancelled.")


class Client:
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
    The other examples in this module go on from this one.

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

    def __init__(self, url: str = "http://127.0.0.1:8000", *, api_key: str | None = None, timeout: float = 600) -> None:
        headers = {b"Authorization": f"Bearer {api_key}".encode()} if api_key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)

    def upload(self, table: Any, *, name: str | None = None, **read_options: Any) -> Dataset:
        """Store a table, to use it in several jobs or audits.

        Parameters
        ----------
        table : table
        name : str, optional
            What lists show. By default, the file's name.
        **read_options
            How to read a file where the reader would decide otherwise, such as `separator`, `encoding` or `types`.

        Returns
        -------
        Dataset
            Its `id`, `rows` and `columns`, and in `notes` what the reader decided.

        Raises
        ------
        ProblemError
            If the file cannot be read as a table, or is past a limit.

        Examples
        --------
        >>> stored = client.upload(loans.test.head(100), name="March")
        >>> stored.name, stored.rows
        ('March', 100)
        """
        with _as_file(table) as (file_name, file):
            query = _query(name=name or file_name, **read_options)
            return Dataset.model_validate(self._call("POST", "/datasets", params=query, content=file).json())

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
            The job's spec. `label` and `protected` are required.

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
        files: dict[str, Any] = {}
        with ExitStack() as stack:
            for role, table in {"train": train, "population": population, "test": test}.items():
                if isinstance(table, Dataset):
                    spec[role] = table.id
                elif table is not None:
                    name, file = stack.enter_context(_as_file(table))
                    files[role] = (name or role, file)
            files["spec"] = (None, _as_json(spec))
            headers = {} if idempotency_key is None else {"Idempotency-Key": idempotency_key}
            return Job.model_validate(self._call("POST", "/jobs", files=files, headers=headers).json())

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
        heard = time.monotonic()
        deadline = heard + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(min(deadline - time.monotonic(), _LONGEST_POLL), 0)
            try:
                reply = self._call("GET", _job_path(job), params={"wait": seconds}, timeout=seconds + _LONGEST_POLL)
            except (httpx.TransportError, ProblemError) as error:
                # A job outlives a restart of the service, so the wait should too.
                lasting = isinstance(error, ProblemError) and error.status not in (502, 503, 504)
                if lasting or time.monotonic() > min(deadline, heard + _LONGEST_OUTAGE):
                    raise
                time.sleep(_RETRY_SECONDS)
                continue
            job, heard = Job.model_validate(reply.json()), time.monotonic()
            if job.status == "succeeded":
                return job
            if job.status not in ACTIVE:
                raise JobFailedError(job)
            if heard >= deadline:
                raise TimeoutError(f"The job {job.id} is still {job.status}.")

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
        return Job.model_validate(self._call("POST", f"{_job_path(job)}/cancel").json())

    def report(self, job: Job | str) -> Report:
        """Fetch the report of a job that has succeeded.

        Parameters
        ----------
        job : Job or str
            A job, or its id.

        Returns
        -------
        fairshift.report.Report
            The verdict and the figures behind it. `fairshift_service.pages` renders it as a page or a model card.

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
        return Report.model_validate(self._call("GET", f"{_job_path(job)}/report").json())

    def predict(self, model: Job | str, rows: Any, *, explain: bool = False, **read_options: Any) -> Predictions:
        """Score rows with a stored model.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.
        rows : table
            With the model's input columns. Others are ignored.
        explain : bool
            Also give each row's reasons.
        **read_options
            As for `upload`.

        Returns
        -------
        Predictions
            `predictions` in the label's own values, `scores` and, with `explain`, `reasons`, in the order of the rows.
            `warnings` tells of values that training never saw, and `row_warnings` of the rows that have them.

        Raises
        ------
        ProblemError
            If there is no such model, a column is missing or a cell cannot be read.
        ValueError
            If `model` is a job that has no model.
        TypeError
            If `rows` is a `Dataset`.

        Examples
        --------
        >>> scored = client.predict(job, loans.test.head(2), explain=True)
        >>> scored.predictions == ["yes" if score > 0.5 else "no" for score in scored.scores]
        True
        >>> len(scored.reasons)
        2
        """
        query = _query(model_id=self._model_id(model), explain=explain, **read_options)
        with _as_file(rows) as (_, file):
            reply = self._call("POST", "/predict", params=query, content=file, headers={"Accept": "application/json"})
        return Predictions.model_validate(reply.json())

    def audit(self, model: Job | str, rows: Any, *, is_population: bool = True) -> StoredAudit:
        """Check a stored model's fairness and drift on new rows. The rows and the result are stored.

        Parameters
        ----------
        model : Job or str
            A job that has succeeded, a model's id, or an alias.
        rows : table or Dataset
            With the model's inputs and the protected columns. The label is optional.
        is_population : bool
            Whether the rows are all applicants or a random sample of them. If not, as with the approved alone, pass
            False; the verdict cannot then be `met`.

        Returns
        -------
        StoredAudit
            A `fairshift.report.Audit` (`verdict`, `metrics`, `drift`) with an `id`.

        Raises
        ------
        ProblemError
            If there is no such model, or the rows lack a column. Rows that this call uploaded are deleted again.
        ValueError
            If `model` is a job that has no model.

        Examples
        --------
        >>> audit = client.audit(job, loan_applicants(rows=4_000, seed=1).population)
        >>> max(column.psi for column in audit.drift) < 0.1
        True
        """
        return self._audit(f"/models/{_segment(self._model_id(model))}/audits", rows, {"is_population": is_population})

    def audit_decisions(self, rows: Any, *, decision: str, protected: Sequence[str], **spec: Any) -> StoredAudit:
        """Check the decisions that some other model made. The rows and the result are stored.

        Parameters
        ----------
        rows : table or Dataset
        decision : str
            The column of decisions.
        protected : sequence of str
            The columns whose values are the groups.
        **spec
            The other fields of `fairshift.DecisionAuditSpec`, such as `positive_decision`, `label` or `tolerance`.

        Returns
        -------
        StoredAudit
            As from `audit`, with no `model_id` and no drift.

        Raises
        ------
        ProblemError
            If the spec does not fit the rows. Rows that this call uploaded are deleted again.

        Examples
        --------
        >>> rows = [{"sex": "female", "approved": number < 30} for number in range(100)]
        >>> rows += [{"sex": "male", "approved": number < 70} for number in range(100)]
        >>> audit = client.audit_decisions(rows, decision="approved", protected=["sex"])
        >>> round(audit.metrics.risk_difference, 2), audit.verdict.status
        (0.4, 'not_met')
        """
        return self._audit("/audits", rows, {"decision": decision, "protected": protected, **spec})

    def close(self) -> None:
        """Close the connections. Jobs go on.

        Examples
        --------
        >>> client.close()
        """
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _audit(self, path: str, rows: Any, spec: dict[str, Any]) -> StoredAudit:
        dataset = rows if isinstance(rows, Dataset) else self.upload(rows)
        try:
            reply = self._call("POST", path, content=_as_json({**spec, "dataset": dataset.id}))
        except ProblemError as error:
            if dataset is not rows and error.status < 500:  # the caller has no id by which to delete these rows
                self._call("DELETE", f"/datasets/{dataset.id}")
            raise
        return StoredAudit.model_validate(reply.json())

    def _model_id(self, model: Job | str) -> str:
        if isinstance(model, str):
            return model
        job = model if model.model_id else Job.model_validate(self._call("GET", _job_path(model)).json())
        if job.model_id is None:
            reason = "its model was deleted" if job.status == "succeeded" else f"its status is {job.status}"
            raise ValueError(f"The job {job.id} has no model, because {reason}.")
        return job.model_id

    def _call(self, method: str, path: str, **request: Any) -> httpx.Response:
        reply = self._http.request(method, path, **request)
        if reply.is_success:
            return reply
        if reply.headers.get("content-type", "").startswith("application/problem+json"):
            raise ProblemError(reply.json())
        detail = f"Something other than fairshift answered {reply.reason_phrase!r}. Check the address and any proxy."
        raise ProblemError({"status": reply.status_code, "code": "unexpected_reply", "detail": detail})


@contextmanager
def _as_file(table: Any) -> Iterator[tuple[str | None, IO[bytes]]]:
    """A file is streamed as it is. A frame goes as Parquet, which keeps its types and every digit."""
    if isinstance(table, str | os.PathLike):
        with Path(table).open("rb") as file:
            yield Path(table).name, file
    elif isinstance(table, Dataset):
        raise TypeError("This call needs the rows themselves, as a frame or a file, and not a stored data set.")
    else:
        as_frame(table).write_parquet(buffer := io.BytesIO())
        buffer.seek(0)
        yield None, buffer


def _query(**parameters: Any) -> dict[str, Any]:
    """Lists and dicts go as JSON, in which a column's name may hold a comma."""
    given = {name: value for name, value in parameters.items() if value is not None and value not in ([], {})}
    return {name: _as_json(value) if isinstance(value, list | tuple | dict) else value for name, value in given.items()}


def _as_json(value: Any) -> str:
    # NumPy's and pandas' values are what a frame hands out, as in `positive_label=frame["y"].max()`.
    def plain(other: Any) -> Any:
        if not hasattr(other, "tolist"):
            raise TypeError(f"A {type(other).__name__} cannot be sent as JSON.")
        return other.tolist()

    return json.dumps(value, default=plain)


def _job_path(job: Job | str) -> str:
    return f"/jobs/{_segment(job if isinstance(job, str) else job.id)}"


def _segment(name: str) -> str:
    return quote(name, safe="")
