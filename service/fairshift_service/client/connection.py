"""The connection, and the calls that the others are built on."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

import httpx

from fairshift_service.client.encoding import as_file, as_json, job_path, query_of
from fairshift_service.client.errors import ProblemError
from fairshift_service.datasets.schemas import Dataset
from fairshift_service.jobs.schemas import ACTIVE, TABLES, Job

_LONGEST_POLL = 20.0  # seconds; proxies cut a quiet connection after 30 or more
_RETRY_SECONDS = 1.0  # between tries during an outage
_LONGEST_OUTAGE = 60.0  # seconds; enough for a restart, after which `wait` reports the error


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
                if isinstance(table, Dataset):
                    spec[role] = table.id
                elif table is not None:
                    name, file = stack.enter_context(as_file(table))
                    files[role] = (name or role, file)
            files["spec"] = (None, as_json(spec))
            headers = {} if idempotency_key is None else {"Idempotency-Key": idempotency_key}
            return self._call("POST", path, files=files, headers=headers).json()

    def _wait(self, path: str, timeout: float | None) -> Any:
        """A job or a search, once it has ended."""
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
            work, heard = reply.json(), time.monotonic()
            if work["status"] not in ACTIVE:
                return work
            if heard >= deadline:
                raise TimeoutError(f"{work['id']} is still {work['status']}.")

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
