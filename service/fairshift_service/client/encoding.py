"""Tables, options and names as they go into a request."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from fairshift.tables import as_frame
from fairshift_service.datasets.schemas import Dataset
from fairshift_service.jobs.schemas import Job
from fairshift_service.searches.schemas import Search


@contextmanager
def as_file(table: Any) -> Iterator[tuple[str | None, IO[bytes]]]:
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


def query_of(**parameters: Any) -> dict[str, Any]:
    """Lists and dicts go as JSON, in which a column's name may hold a comma."""
    given = {name: value for name, value in parameters.items() if value is not None and value not in ([], {})}
    return {name: as_json(value) if isinstance(value, list | tuple | dict) else value for name, value in given.items()}


def as_json(value: Any) -> str:
    # NumPy's and pandas' values are what a frame hands out, as in `positive_label=frame["y"].max()`.
    def plain(other: Any) -> Any:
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
