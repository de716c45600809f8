"""The settings of the HTTP side: who may call, and how much they may send."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, DirectoryPath, Field, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from fairshift.tables import Limits


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # "$OLD,$NEW" with neither set must not leave the service open.
    if not (items := [item.strip() for item in value.split(",") if item.strip()]) and value:
        raise ValueError("the list holds only separators")
    return items


class WebSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FAIRSHIFT_", env_ignore_empty=True, hide_input_in_errors=True)

    api_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = []
    """Keys that may use every route."""
    scoring_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)] = []
    """Keys that may only score."""
    allowed_hosts: Annotated[list[str], NoDecode, BeforeValidator(_split)] = []
    """Without keys: the names, besides localhost and addresses, under which the service may be called."""

    max_upload_bytes: PositiveInt = Limits.max_bytes
    """The size of one file, as sent and after expansion."""
    max_rows: PositiveInt = Limits.max_rows
    max_columns: PositiveInt = Limits.max_columns
    max_cells: PositiveInt = Limits.max_cells
    max_records: PositiveInt = 100_000
    """Rows in one JSON scoring call."""
    max_json_bytes: PositiveInt = 128 * 2**20
    """The size of one JSON scoring call."""
    max_uploads: PositiveInt = 32
    """Files and large scoring calls that one process accepts at once."""
    upload_threads: PositiveInt = 2
    """How many small, how many middling and how many large ones it holds in memory at once. The others wait on disk."""
    upload_idle_seconds: float = Field(default=60, gt=0)
    """How long a client may pause in the middle of an upload."""
    temp_dir: DirectoryPath | None = None
    """Where uploads wait. By default, the system's temporary folder."""
    model_cache_size: PositiveInt = 32
    outage_scoring_seconds: float = Field(default=24 * 3600, ge=0)
    """How long loaded models go on scoring, under the aliases last known, while the database is down."""
    default_model: str | None = None
    """The id or alias that `/invocations` scores with, where the request names none."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    access_log: bool = True

    @field_validator("api_keys", "scoring_keys")
    @classmethod
    def _fit_in_a_header(cls, keys: list[SecretStr]) -> list[SecretStr]:
        if not all(re.fullmatch(r"[!-~]+", key.get_secret_value()) for key in keys):
            raise ValueError("a key must be printable ASCII without spaces")
        return keys

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.scoring_keys)

    @property
    def table_limits(self) -> Limits:
        return Limits(
            max_bytes=self.max_upload_bytes,
            max_rows=self.max_rows,
            max_columns=self.max_columns,
            max_cells=self.max_cells,
        )
