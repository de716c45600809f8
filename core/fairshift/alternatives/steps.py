"""The steps of a search: a check, the plain model, and then each alternative, in any order and any process."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshift.alternatives.candidates import PLAIN, Grid
from fairshift.alternatives.findings import ComparisonDesign
from fairshift.alternatives.options import USUAL_HOLD_BACK, SearchOptions
from fairshift.alternatives.validation import ValidationSet
from fairshift.errors import InputError
from fairshift.evidence.overlap import overlap
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.tables import Tables
from fairshift.evidence.training_data import TrainingData
from fairshift.model import Model
from fairshift.report import Caution
from fairshift.report.search import Candidate
from fairshift.spec import Spec
from fairshift.training import job
from fairshift.training.fit import Progress
from fairshift.training.holdout import Split
from fairshift.training.resources import one_thread

# On fewer rows a bad rate is not known to within ten points, and a comparison would show only noise.
_LEAST_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class FittedCandidate:
    candidate: Candidate
    trained: job.Trained
    design: ComparisonDesign | None = None
    alternatives: Sequence[Candidate] = ()
    """These two are what the plain model settles."""


def check(spec: Spec, options: SearchOptions, given: Tables, memory_limit: int | None = None) -> Grid:
    """Raise InputError for what would stop the search; otherwise say what it will try. The memory limit is for the
    plain model; an alternative that needs more fails by itself."""
    data, tables = job.load(spec, given, memory_limit)
    has = {"has_population": tables.population is not None, "has_test": tables.test is not None}
    grid = Grid.of(data.spec, options).checked(data.encoder.names, **has)
    if grid.hold_back:
        rest = _hold_back(data, grid.hold_back).rest_of(tables)
        try:
            job.load(grid.spec, rest)
        except InputError as error:
            raise InputError("too_few_rows.held_back", field=error.field, cause=error) from None
    return grid


@dataclass(frozen=True, kw_only=True)
class GridSearch:
    """Fits a search's candidates and measures them. Two that are made alike hold back the same rows."""

    grid: Grid
    tables: Tables
    hold_back: float | None
    """None if the test rows take the place of held-back ones."""

    def fit_plain(self, progress: Progress) -> tuple["GridSearch", FittedCandidate]:
        """Its report may show that the test rows will not do, and the search then goes on as another."""
        search, warnings, plain = self, [], PLAIN.model_copy(update={"learner": self.grid.spec.learner})
        trained = search._train(plain, progress)
        if self.hold_back is None and getattr(trained.report.performance, "basis", None) != "test":
            search, warnings = replace(self, hold_back=USUAL_HOLD_BACK), [Caution.of("test_not_used")]
            trained = search._train(plain, progress)
        if search._test_is_in_population():
            warnings.append(Caution.of("test_in_population"))
        fitted, alternatives = search._measure(plain, trained, None), self.grid.alternatives(trained.report)
        design = ComparisonDesign(
            hold_back=search.hold_back,
            rows=search._validation.rows,
            positive_label=trained.report.data.positive_label,
            incumbent=search._incumbent(len(alternatives) + 1),
            warnings=warnings,
        )
        return search, replace(fitted, design=design, alternatives=alternatives)

    def fit(self, candidate: Candidate, plain: Model | None, progress: Progress) -> FittedCandidate:
        """`plain` is None if that model has been deleted meanwhile."""
        return self._measure(candidate, self._train(candidate, progress), plain)

    def _train(self, candidate: Candidate, progress: Progress) -> job.Trained:
        tables = self._loaded[1] if self._split is None else self._split.rest_of(self._loaded[1])
        trained = job.train(
            self.grid.spec_of(candidate), tables.train, tables.population, tables.test, progress=progress
        )
        data = trained.report.data.model_copy(update={"weightless_rows": tables.weightless_rows})
        held = [] if self.hold_back is None else [Caution.of("rows_held_back", share=self.hold_back)]
        changes = {"data": data, "warnings": trained.report.warnings + tables.cautions + held}
        return replace(trained, report=trained.report.model_copy(update=changes))

    def _measure(self, candidate: Candidate, trained: job.Trained, plain: Model | None) -> FittedCandidate:
        with one_thread():
            figures = self._validation.measure(trained.model, plain)
        codes = sorted({warning.code for warning in trained.report.warnings})
        ending = {"status": "succeeded", "verdict": trained.report.verdict, "warning_codes": codes}
        return FittedCandidate(candidate=Candidate.model_validate(dict(candidate) | figures | ending), trained=trained)

    def _incumbent(self, number: int) -> Candidate | None:
        data = self._loaded[0]
        with one_thread():
            if self._split is not None or data.old_decisions is None:
                return self._validation.incumbent(number)
            # Its decisions on the test rows are not known, and it was fitted to none of the applicants.
            in_file, loans, applicants = (
                np.ones(len(each), bool) for each in (data.frame, data.train, data.applicants)
            )
            return ValidationSet(data, Split(in_file=in_file, loans=loans, applicants=applicants)).incumbent(number)

    def _test_is_in_population(self) -> bool:
        data, tables = self._loaded
        if self.hold_back is not None or data.population is None or tables.test is None:
            return False
        return overlap(prepare_test(data, tables.test)[0].rows.fingerprints, data.population.rows.fingerprints) > 0

    @cached_property
    def _loaded(self) -> tuple[TrainingData, Tables]:
        return job.load(self.grid.spec, self.tables)

    @cached_property
    def _split(self) -> Split | None:
        return None if self.hold_back is None else _hold_back(self._loaded[0], self.hold_back)

    @cached_property
    def _validation(self) -> ValidationSet:
        data, tables = self._loaded
        held = self._split or tables.test
        assert held is not None
        return ValidationSet(data, held)


def _hold_back(data: TrainingData, share: float) -> Split:
    split = Split.draw(data, share)
    if (rows := np.count_nonzero(split.applicants)) < _LEAST_ROWS:
        raise InputError("too_few_rows.to_compare", field="search", rows=rows, least=_LEAST_ROWS)
    return split
