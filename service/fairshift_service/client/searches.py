"""The search for alternatives."""

from typing import Any

from fairshift_service.client.connection import Connection
from fairshift_service.client.encoding import search_path
from fairshift_service.client.errors import JobFailedError
from fairshift_service.searches.schemas import Search


class SearchCalls(Connection):
    def search(
        self, train: Any, population: Any = None, test: Any = None, *, idempotency_key: str | None = None, **spec: Any
    ) -> Search:
        """Queue a search for a less discriminatory model that serves as well, and return without waiting for it.

        Parameters
        ----------
        train, population, test, idempotency_key
            As for `train`.
        **spec
            A job's spec, and in `search` what to vary: `learners`, `limits`, `drop_features` and `hold_back`.

        Returns
        -------
        Search
            For `wait_for_search`. Once it has succeeded, each of its `candidates` has a `model_id`, a `verdict`, a
            `bad_rate` and a `disparity`, and `recommended` is the number of one, or None.

        Raises
        ------
        ProblemError
            If the spec does not fit the tables, or the queue is full. Nothing is stored then.

        Examples
        --------
        >>> tried = {"learners": ["logistic"], "limits": [0.05], "drop_features": 0}
        >>> started = client.search(loans.train, loans.population, search=tried, **loans.spec)
        >>> started.status, started.planned
        ('queued', 2)
        """
        return Search.model_validate(self._submit("/searches", (train, population, test), spec, idempotency_key))

    def wait_for_search(self, search: Search | str, *, timeout: float | None = None) -> Search:
        """Wait until a search has succeeded, as `wait` does for a job.

        Parameters
        ----------
        search : Search or str
            A search, or its id.
        timeout : float, optional
            In seconds. By default there is none.

        Returns
        -------
        Search
            The record of what was tried. `fairshift_service.pages.render_search` makes its page.

        Raises
        ------
        JobFailedError
            If it was cancelled, or if the plain model or every alternative failed.
        TimeoutError
            If it has not ended in time. The search goes on.

        Examples
        --------
        >>> found = client.wait_for_search(started)
        >>> [(each.name, each.verdict.status) for each in found.candidates]
        [('Plain model', 'not_met'), ('Logistic, limit 0.05', 'met')]
        >>> client.set_alias("challenger", found.candidates[found.recommended].model_id).name
        'challenger'
        """
        ended = Search.model_validate(self._wait(search_path(search), timeout))
        if ended.status != "succeeded":
            raise JobFailedError(ended)
        return ended

    def cancel_search(self, search: Search | str) -> Search:
        """Cancel a search's unfinished jobs. The models that are done stay.

        Parameters
        ----------
        search : Search or str
            A search, or its id.

        Returns
        -------
        Search
            With the status `cancelled`, also if it had that status before.

        Raises
        ------
        ProblemError
            With the code `search_finished`, if it has already succeeded or failed.

        Examples
        --------
        >>> client.cancel_search(client.search(loans.train, loans.population, **loans.spec)).status
        'cancelled'
        """
        return Search.model_validate(self._call("POST", f"{search_path(search)}/cancel").json())
