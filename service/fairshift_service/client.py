"""A client for a running service.

    with Client("http://127.0.0.1:8000") as client:
        job = client.wait(client.train(applicants, label="repaid", protected=["sex"], unlabelled="unselected"))
        print(client.report(job).verdict.summary)
        decisions = client.predict(job, new_applicants).predictions

A table is a pandas or Polars frame, a list of dicts, the path of a file, or a `Dataset` that `upload` returned.
"""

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
_RETRY_SECONDS = 1.0
_LONGEST_OUTAGE = 60.0


class ProblemError(Exception):
    """The service refused a request. `code` is stable; `errors` lists `{field, row, message}`."""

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
    """A job that was waited for failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        error = self.job.error
        return f"The job {self.job.id} " + (f"failed: {error.message} ({error.code})" if error else "was cancelled.")


class Client:
    """`timeout` is the seconds that the service may stay silent, as while it reads a large file."""

    def __init__(self, url: str = "http://127.0.0.1:8000", *, api_key: str | None = None, timeout: float = 600) -> None:
        headers = {b"Authorization": f"Bearer {api_key}".encode()} if api_key else {}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)

    def upload(self, table: Any, *, name: str | None = None, **read_options: Any) -> Dataset:
        """Store a table for several jobs or audits. Its `notes` tell how it was read; `read_options` override that."""
        with _as_file(table) as (file_name, file):
            query = _query(name=name or file_name, **read_options)
            return Dataset.model_validate(self._call("POST", "/datasets", params=query, content=file).json())

    def train(
        self, train: Any, population: Any = None, test: Any = None, *, idempotency_key: str | None = None, **spec: Any
    ) -> Job:
        """Queue a job and return at once. `spec` is the job's: `label`, `protected` and so on."""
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
        """The job once it has succeeded. Raises JobFailedError, or TimeoutError, after which the job goes on."""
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
        return Job.model_validate(self._call("POST", f"{_job_path(job)}/cancel").json())

    def report(self, job: Job | str) -> Report:
        """A finished job's report. `fairshift_service.pages` renders it as a page or a model card."""
        return Report.model_validate(self._call("GET", f"{_job_path(job)}/report").json())

    def predict(self, model: Job | str, rows: Any, *, explain: bool = False, **read_options: Any) -> Predictions:
        """Score a frame, a list of dicts or a file. `model` is a finished job, a model's id or an alias."""
        query = _query(model_id=self._model_id(model), explain=explain, **read_options)
        with _as_file(rows) as (_, file):
            reply = self._call("POST", "/predict", params=query, content=file, headers={"Accept": "application/json"})
        return Predictions.model_validate(reply.json())

    def audit(self, model: Job | str, rows: Any, *, is_population: bool = True) -> StoredAudit:
        """Check a model on new rows. `is_population` must be false unless they are a fair sample of everyone."""
        return self._audit(f"/models/{_segment(self._model_id(model))}/audits", rows, {"is_population": is_population})

    def audit_decisions(self, rows: Any, *, decision: str, protected: Sequence[str], **spec: Any) -> StoredAudit:
        """Check a column of decisions that some other model made."""
        return self._audit("/audits", rows, {"decision": decision, "protected": protected, **spec})

    def close(self) -> None:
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
