"""The connection, the calls that the others are built on, and how tables and options go into a request."""

import io
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote

import httpx

from fairshift.tables import as_frame
from fairshift_service.datasets.schemas import Dataset
from fairshift_service.jobs.schemas import ACTIVE, TABLES, Job
from fairshift_service.portfolios.schemas import TrainingSet
from fairshift_service.searches.schemas import Search

Work = TypeVar("Work", Job, Search)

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
    causes : list of dict
        With the code `blocked`: all that holds the model back, each as `{code, message, remedy}`.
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
        self.causes: list[dict[str, Any]] = problem.get("causes", [])
        self.request_id: str | None = problem.get("request_id")

    def __str__(self) -> str:
        return f"{self.detail} ({self.status} {self.code})"


class JobFailedError(Exception):
    """A job or a search that was waited for failed or was cancelled.

    Attributes
    ----------
    job : Job or Search
        As it ended. Its `error` has the `code` and `message` of a failure, and is None after a cancel.

    Examples
    --------
    >>> unwanted = client.cancel(client.train(loans.train, loans.population, learner="mlp", **loans.spec))
    >>> try:
    ...     client.wait(unwanted)
    ... except JobFailedError as error:
    ...     print(error.job.status)
    cancelled
    """

    def __init__(self, job: Job | Search) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        noun, error = "search" if isinstance(self.job, Search) else "job", self.job.error
        ending = f"failed: {error.message} ({error.code})" if error else "was cancelled."
        return f"The {noun} {self.job.id} {ending}"


class Connection:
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
        with as_file(table) as (file_name, file):
            query = query_of(name=name or file_name, **read_options)
            return Dataset.model_validate(self._call("POST", "/datasets", params=query, content=file).json())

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

    def _submit(
        self, path: str, tables: tuple[Any, Any, Any], spec: dict[str, Any], idempotency_key: str | None
    ) -> Any:
        files: dict[str, Any] = {}
        with ExitStack() as stack:
            for role, table in zip(TABLES, tables, strict=True):
                if isinstance(table, Dataset | TrainingSet):
                    spec[role] = table.id
                elif table is not None:
                    name, file = stack.enter_context(as_file(table))
                    files[role] = (name or role, file)
            files["spec"] = (None, as_json(spec))
            headers = {} if idempotency_key is None else {"Idempotency-Key": idempotency_key}
            return self._call("POST", path, files=files, headers=headers).json()

    def _wait(self, kind: type[Work], path: str, timeout: float | None) -> Work:
        """A job or a search, once it has succeeded."""
        heard = time.monotonic()
        deadline = heard + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(min(deadline - time.monotonic(), _LONGEST_POLL), 0)
            try:
                reply = self._call("GET", path, params={"wait": seconds}, timeout=seconds + _LONGEST_POLL)
            except (httpx.TransportError, ProblemError) as error:
                # A job outlives a restart of the service, so the wait should too.
                lasting = isinstance(error, ProblemError) and error.status not in (502, 503, 504)
                if lasting or time.monotonic() > min(deadline, heard + _LONGEST_OUTAGE):
                    raise
                time.sleep(_RETRY_SECONDS)
                continue
            work, heard = kind.model_validate(reply.json()), time.monotonic()
            if work.status == "succeeded":
                return work
            if work.status not in ACTIVE:
                raise JobFailedError(work)
            if heard >= deadline:
                raise TimeoutError(f"{work.id} is still {work.status}.")

    def _pages(self, path: str, **filters: Any) -> Iterator[Any]:
        """Every item of a list."""
        cursor = None
        while True:
            page = self._call("GET", path, params=query_of(cursor=cursor, **filters)).json()
            yield from page["items"]
            if (cursor := page["next_cursor"]) is None:
                return

    def _model_id(self, model: Job | str) -> str:
        if isinstance(model, str):
            return model
        job = model if model.model_id else Job.model_validate(self._call("GET", job_path(model)).json())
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
def as_file(table: Any) -> Iterator[tuple[str | None, IO[bytes]]]:
    """A file is streamed as it is. A frame goes as Parquet, which keeps its types and every digit."""
    if isinstance(table, str | os.PathLike):
        with Path(table).open("rb") as file:
            yield Path(table).name, file
    elif isinstance(table, Dataset | TrainingSet):
        raise TypeError("This call needs the rows themselves, as a frame or a file, and not a stored data set.")
    else:
        as_frame(table).write_parquet(buffer := io.BytesIO())
        buffer.seek(0)
        yield None, buffer


def query_of(**parameters: Any) -> dict[str, Any]:
    """Lists and dicts go as JSON, in which a column's name may hold a comma."""
    given = {name: value for name, value in parameters.items() if value is not None and value not in ([], {})}
    return {name: as_json(value) if isinstance(value, list | tuple | dict) else value for name, value in given.items()}


def as_json(value: Any) -> str:
    # NumPy's and pandas' values are what a frame hands out, as in `positive_label=frame["y"].max()`.
    def plain(other: Any) -> Any:
        if isinstance(other, date):
            return other.isoformat()
        if not hasattr(other, "tolist"):
            raise TypeError(f"A {type(other).__name__} cannot be sent as JSON.")
        return other.tolist()

    return json.dumps(value, default=plain)


def job_path(job: Job | str) -> str:
    return f"/jobs/{segment(job if isinstance(job, str) else job.id)}"


def search_path(search: Search | str) -> str:
    return f"/searches/{segment(search if isinstance(search, str) else search.id)}"


def segment(name: str) -> str:
    return quote(name, safe="")
