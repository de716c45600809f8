"""The interface between a worker and the work that a job stands for.

A new kind is a class with these methods, and a line in `fairshift_service.job_kinds`. Its jobs are queued with
`queue.add_job`. The worker supplies the rest: limits, cancelling, retries, failover and publishing exactly once.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from sqlalchemy.orm import Session

from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import JobRow, Json

Inputs = TypeVar("Inputs")
Result = TypeVar("Result")

ReportProgress = Callable[[str, float], None]
"""Takes the name of a stage, and the fraction of the job that is done."""


class JobKind(Protocol[Inputs, Result]):
    """Its methods run in the worker's child process, which gets the object by pickle and can be killed at any moment.

    An `InputError` or a `NotFound` from `load`, `compute` or `publish` fails the job with that error's code and
    message. Any other error fails it as `internal_error`.
    """

    def warm_up(self) -> None:
        """Do slow imports while the worker is idle. Skipped when a job is already waiting."""

    def load(self, database: Database, spec: Json) -> Inputs:
        """Read all that the job needs. Called again for as long as the database is unavailable."""

    def compute(self, inputs: Inputs, progress: ReportProgress) -> Result:
        """Do the work, with no side effect: after a crash or a failover it runs again from the start."""

    def publish(self, session: Session, job: JobRow, result: Result) -> None:
        """Store the result in `session`, the transaction that marks the job as succeeded. It commits at most once."""


JobKinds = Mapping[str, JobKind[Any, Any]]
"""By the name that is stored in a job's row."""
