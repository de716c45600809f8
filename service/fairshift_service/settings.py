"""Every setting of the service. Each is also the variable FAIRSHIFT_<NAME>."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import psutil
from pydantic import BeforeValidator, DirectoryPath, Field, PositiveInt, SecretStr, field_validator
from pydantic_core import PydanticUseDefault
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from fairshift.tables import Limits

_MEMORY_SHARE = 0.8  # the default limit leaves room for the API and the worker, before the system kills one of them
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # "$OLD,$NEW" with neither set must not leave the service open.
    if not (items := [item.strip() for item in value.split(",") if item.strip()]) and value:
        raise ValueError("the list holds only separators")
    return items


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FAIRSHIFT_", env_ignore_empty=True, hide_input_in_errors=True, use_attribute_docstrings=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    """0 picks a free one."""
    allow_no_keys: bool = False
    """Listen beyond loopback although no key is set."""
    api_processes: int = Field(default=1, ge=1)
    """They share the port."""
    workers: int = Field(default=1, ge=0)
    """Worker processes that `serve` runs beside the API. Each runs one job at a time."""

    data_dir: Path = Path("fairshift-data")
    """The folder of the SQLite database."""
    database_url: str | None = Field(default=None, repr=False)
    """`postgresql://…` or `sqlite:///FILE`, in place of the data folder.

    libpq's parameters and its PG* variables apply."""

    max_queued_jobs: int = Field(default=1000, ge=1)
    """More get 429. A search needs room for all its alternatives."""
    max_attempts: int = Field(default=3, ge=1)
    """A job fails once this many of its runs have crashed or lost their worker."""
    job_time_limit_seconds: float = Field(default=4 * 3600, gt=0)
    """For each attempt."""
    job_memory_limit_bytes: int | None = Field(default=None, gt=0)
    """By default, 80% of the machine's or the container's memory.

    It is of the resident memory of a job's process and its children, libraries included."""
    job_cores: int | None = Field(default=None, ge=1)
    """How many of a job's fits run at once. By default, the machine's or the container's cores over `workers`."""
    worker_timeout_seconds: float = Field(default=15, ge=1)
    """How long a worker may be silent before another takes its job."""

    api_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = []
    """Keys with the role admin, between commas."""
    scoring_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = []
    """Keys with the role scorer."""
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    """Without keys: the names, besides localhost and addresses, under which the service may be called."""

    max_upload_bytes: PositiveInt = Limits.max_bytes
    """The size of one file, as sent and after expansion."""
    max_rows: PositiveInt = Limits.max_rows
    """Of one table, as the next two are."""
    max_columns: PositiveInt = Limits.max_columns
    max_cells: PositiveInt = Limits.max_cells
    max_records: PositiveInt = 100_000
    """Rows in one JSON scoring call."""
    max_json_bytes: PositiveInt = 128 * 2**20
    """The size of one JSON scoring call."""
    max_uploads: PositiveInt = 32
    """Files and large scoring calls that one process accepts at once."""
    upload_threads: PositiveInt = 2
    """How many of those it holds in memory at once, for each of three sizes. The others wait on disk."""
    upload_idle_seconds: float = Field(default=60, gt=0)
    """How long a client may pause in the middle of an upload."""
    temp_dir: DirectoryPath | None = None
    """Where uploads wait. By default, the system's temporary folder."""
    model_cache_size: PositiveInt = 32
    """Models that one process keeps loaded."""
    outage_scoring_seconds: float = Field(default=24 * 3600, ge=0)
    """How long loaded models go on scoring, under the aliases last known, while the database is down."""
    default_model: str | None = None
    """The id or alias that `/invocations` scores with, where the request names none."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug`, `info`, `warning` or `error`."""
    access_log: bool = True
    """Log a line for each request."""

    @field_validator("api_keys", "scoring_keys")
    @classmethod
    def _fit_in_a_header(cls, keys: list[SecretStr]) -> list[SecretStr]:
        if not all(re.fullmatch(r"[!-~]+", key.get_secret_value()) for key in keys):
            raise ValueError("a key must be printable ASCII without spaces")
        return keys

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.scoring_keys)

    def needs_keys_on(self, address: str) -> bool:
        return not (ipaddress.ip_address(address).is_loopback or self.allow_no_keys)

    @property
    def table_limits(self) -> Limits:
        return Limits(
            max_bytes=self.max_upload_bytes,
            max_rows=self.max_rows,
            max_columns=self.max_columns,
            max_cells=self.max_cells,
        )

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_service_link(cls, value: Any) -> Any:
        """Kubernetes sets FAIRSHIFT_PORT=tcp://ADDRESS:PORT for a service named fairshift. That is not meant for us."""
        if isinstance(value, str) and value.startswith("tcp://"):
            raise PydanticUseDefault
        return value

    @field_validator("database_url")
    @classmethod
    def _supported(cls, text: str | None) -> str | None:
        if not text:
            return None
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = URL.create("unreadable")
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return text
        raise ValueError("give postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE")

    @property
    def url(self) -> str:
        """The database to use."""
        default = URL.create("sqlite", database=str(self.data_dir.expanduser().resolve() / "fairshift.db"))
        return self.database_url or default.render_as_string()

    @property
    def job_memory_limit(self) -> int:
        """In bytes, on this machine."""
        return self.job_memory_limit_bytes or int(_MEMORY_SHARE * _total_memory())


def _total_memory() -> int:
    """The machine's memory, or the container's if that is less."""
    limits = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(int(Path(path).read_text()))
    return min(limits)
