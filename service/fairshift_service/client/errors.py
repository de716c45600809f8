"""What the client raises."""

from typing import Any

from fairshift_service.jobs.schemas import Job
from fairshift_service.searches.schemas import Search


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
