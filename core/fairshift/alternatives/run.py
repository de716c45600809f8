"""A whole search in this process."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairshift.alternatives.candidates import split_spec
from fairshift.alternatives.findings import conclude
from fairshift.alternatives.options import SearchSpec
from fairshift.alternatives.steps import GridSearch, check
from fairshift.errors import InputError
from fairshift.evidence.tables import Tables
from fairshift.report.search import Candidate, SearchReport
from fairshift.training.fit import Progress
from fairshift.training.job import Trained


@dataclass(frozen=True)
class Searched:
    """What a search gives."""

    report: SearchReport
    trained: dict[int, Trained]
    """Each model with its own report, under its candidate's `number`."""

    @property
    def candidates(self) -> list[Candidate]:
        return self.report.candidates


def search(
    spec: SearchSpec | Mapping[str, Any],
    train: Any,
    population: Any = None,
    test: Any = None,
    *,
    progress: Progress | None = None,
) -> Searched:
    """Look for a less discriminatory model that serves as well, as the service and the command line do.

    A plain model is fitted first. The alternatives vary the learner, the limit, and the inputs that carry its gap. All
    are compared, beside the old policy, on rows that none of them saw. Each verdict allows for the choice among them.

    Parameters
    ----------
    spec : dict
        As for `train`, and optionally `search`, with `learners`, `limits`, `drop_features` and `hold_back`.
    train, population : pandas or Polars frame
        As for `train`.
    test : pandas or Polars frame, optional
        With `test_is_population` the models are compared on it, and no rows are held back from them.
    progress : callable, optional
        Called with what is being done, and about the share of the work that is done.

    Returns
    -------
    Searched
        Its `report` has the `candidates` and the number of the `recommended` one. `trained` has each model and its
        report, under its number.

    Raises
    ------
    InputError
        If the spec or a table cannot be used. An alternative that fails is recorded, and does not stop the others.

    Examples
    --------
    >>> from fairshift import search
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(8_000)
    >>> tried = {"learners": ["logistic"], "limits": [0.05, 0.1], "drop_features": 0}
    >>> found = search(loans.spec | {"unlabelled": "unselected", "search": tried}, loans.applicants)
    >>> [each.name for each in found.candidates]
    ['Plain model', 'Logistic, limit 0.05', 'Logistic, limit 0.1', 'Old policy']
    >>> found.trained[found.report.recommended].model.verdict.status
    'met'
    """
    job_spec, options = split_spec(SearchSpec.parse(spec))
    tables = Tables.of(job_spec, train, population, test)
    grid = check(job_spec, options, tables)

    def progress_of(number: int, count: int) -> Progress:
        tell = progress or (lambda stage, fraction: None)
        return lambda stage, fraction: tell(f"model {number + 1} of {count}: {stage}", (number + fraction) / count)

    steps, plain = GridSearch(grid=grid, tables=tables, hold_back=grid.hold_back).fit_plain(
        progress_of(0, grid.planned)
    )
    candidates, trained = [plain.candidate], {0: plain.trained}
    for each in plain.alternatives:
        try:
            fitted = steps.fit(each, plain.trained.model, progress_of(each.number, len(plain.alternatives) + 1))
        except InputError as error:
            candidates.append(each.model_copy(update={"status": "failed", "error": error.message}))
        else:
            candidates.append(fitted.candidate)
            trained[each.number] = fitted.trained
    return Searched(report=conclude(grid, plain.design, candidates), trained=trained)
