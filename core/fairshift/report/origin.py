"""Where a model came from."""

from pydantic import Field

from fairshift.report.base import Record


class Origin(Record):
    """What tells a job, its model and a search from others."""

    name: str | None = None
    files: dict[str, str | None] = Field(default={})
    """The name of each table, under `train`, `population` and `test`. It stays when the data set is deleted."""
    fingerprints: dict[str, str] = Field(default={})
    """A hash of each table's cells: the same for a file that was uploaded twice. Empty before release 0.2.0."""
