"""The steps of a search: a check, the plain model, and then each alternative, in any order and any process."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshift.alternatives.candidates import PLAIN, Grid
from fairshift.alternatives.findings import Setting
from fairshift.alternatives.hold_back import HeldBack, Tables
from fairshift.alternatives.options import USUAL_HOLD_BACK, SearchOptions
from fairshift.alternatives.yardstick import OnHeldBackRows, OnTestRows, Yardstick
from fairshift.errors import InputError
from fairshift.evidence.overlap import overlap
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.samples import TrainingData
from fairshift.model import Model
from fairshift.report import Caution
from fairshift.report.search import Candidate
from fairshift.spec import Spec
from fairshift.training import job
from fairshift.training.fit import Progress, one_thread
from fairshift.training.memory import require_memory
from fairshift.training.plan import load_tables

# On fewer rows a bad rate is not known to within ten points, and a comparison would show only noise.
_LEAST_ROWS = 100
_TEST_UNUSABLE = Caution(
    code="test_not_used",
    message="The test rows are not an unseen sample of the population, so other rows were held back to compare on.",
    remedy="The plain model's report says what is wrong with them.",
)
_TEST_IN_POPULATION = Caution(
    code="test_in_population",
    message="The test rows are among the population rows. No model saw their outcomes, but their gaps are flattered.",
    remedy="Take them out of the population, or give search.hold_back.",
)


@dataclass(frozen=True, kw_only=True)
class Tried:
    candidate: Candidate
    trained: job.Trained


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What the plain model settles."""

    plain: Tried
    setting: Setting
    alternatives: list[Candidate]


def check(spec: Spec, options: SearchOptions, tables: Tables, memory_limit: int | None = None) -> Grid:
    """Raise InputError for what would stop the search; otherwise say what it will try."""
    given = {"has_population": tables.population is not None, "has_test": tables.test is not None}
    with tables.counted(spec.weight) as tables:
        data = load_tables(spec.resolve(**given), tables.train.frame, tables.population, tables.train.rules)
        if tables.test is not None:
            prepare_test(data, tables.test)
    grid = Grid.of(data.spec, options).checked(data.encoder.names, **given)
    if memory_limit is not None:  # for the plain model; an alternative that needs more fails by itself
        require_memory(memory_limit, data, 0 if tables.test is None else len(tables.test))
    if grid.hold_back:
        rest = _hold_back(data, grid.hold_back).rest_of(tables)
        try:
            job.check(grid.spec, rest.train, rest.population, rest.test)
        except InputError as error:
            message = f"Without the rows that the search holds back: {error.message}"
            raise InputError(error.code, message, field=error.field) from None
    return grid


@dataclass(frozen=True, kw_only=True)
class Bench:
    """Where a search's candidates are fitted and measured. Two that are made alike hold back the same rows."""

    grid: Grid
    tables: Tables
    hold_back: float | None
    """None if the test rows take the place of held-back ones."""

    def __post_init__(self) -> None:
        with self.tables.counted(self.grid.spec.weight) as tables:
            object.__setattr__(self, "tables", tables)

    def open(self, progress: Progress) -> tuple["Bench", Opening]:
        """Fit the plain model. Its report may show that the test rows will not do, and the bench is then another."""
        bench, warnings = self, []
        trained = bench._train(PLAIN, progress)
        if self.hold_back is None and (
            trained.report.performance is None or trained.report.performance.basis != "test"
        ):
            bench, warnings = replace(self, hold_back=USUAL_HOLD_BACK), [_TEST_UNUSABLE]
            trained = bench._train(PLAIN, progress)
        plain = bench._measure(PLAIN.model_copy(update={"learner": self.grid.spec.learner}), trained, None)
        alternatives = self.grid.alternatives(trained.report)
        setting = Setting(
            hold_back=bench.hold_back,
            rows=bench._yardstick.rows,
            positive_label=trained.report.data.positive_label,
            incumbent=bench._incumbent(len(alternatives) + 1),
            warnings=warnings + [_TEST_IN_POPULATION] * bench._test_is_in_population(),
        )
        return bench, Opening(plain=plain, setting=setting, alternatives=alternatives)

    def attempt(self, candidate: Candidate, plain: Model | None, progress: Progress) -> Tried:
        """`plain` is None if that model has been deleted meanwhile."""
        return self._measure(candidate, self._train(candidate, progress), plain)

    def _train(self, candidate: Candidate, progress: Progress) -> job.Trained:
        tables = self.tables if self._held is None else self._held.rest_of(self.tables)
        spec = self.grid.spec_of(candidate)
        trained = job.train(spec, tables.train, tables.population, tables.test, progress=progress)
        data = trained.report.data.model_copy(update={"weightless_rows": self.tables.weightless_rows})
        trained = replace(trained, report=trained.report.model_copy(update={"data": data}))
        if self.hold_back is None:
            return trained
        note = Caution(
            code="rows_held_back",
            message=f"A search held {self.hold_back:.0%} of the rows back from this model, to compare its candidates.",
            remedy="The verdict is about the model as it is. Running its job again fits another, to all rows.",
        )
        return replace(trained, report=trained.report.model_copy(update={"warnings": [*trained.report.warnings, note]}))

    def _measure(self, candidate: Candidate, trained: job.Trained, plain: Model | None) -> Tried:
        with one_thread():
            figures = self._yardstick.measure(trained.model, plain)
        codes = sorted({warning.code for warning in trained.report.warnings})
        ending = {"status": "succeeded", "verdict": trained.report.verdict, "warning_codes": codes}
        return Tried(candidate=Candidate.model_validate(dict(candidate) | figures | ending), trained=trained)

    def _incumbent(self, number: int) -> Candidate | None:
        with one_thread():
            if isinstance(self._yardstick, OnHeldBackRows):
                return self._yardstick.incumbent(number)
            if self._data.old_decisions is None:
                return None
            # Its decisions on the test rows are not known, and it was fitted to none of the applicants.
            return OnHeldBackRows(self._data, self.tables, HeldBack.everyone(self._data)).incumbent(number)

    def _test_is_in_population(self) -> bool:
        data, test = self._data, self.tables.test
        if self.hold_back is not None or data.population is None or test is None:
            return False
        return overlap(prepare_test(data, test)[0].rows.fingerprints, data.population.rows.fingerprints) > 0

    @cached_property
    def _data(self) -> TrainingData:
        return load_tables(self.grid.spec, self.tables.train.frame, self.tables.population, self.tables.train.rules)

    @cached_property
    def _held(self) -> HeldBack | None:
        return None if self.hold_back is None else _hold_back(self._data, self.hold_back)

    @cached_property
    def _yardstick(self) -> Yardstick:
        if self._held is not None:
            return OnHeldBackRows(self._data, self.tables, self._held)
        assert self.tables.test is not None
        return OnTestRows(self._data, self.tables.test)


def _hold_back(data: TrainingData, share: float) -> HeldBack:
    held = HeldBack.draw(data, share)
    rows = np.count_nonzero(held.in_file[data.origins] if held.in_population is None else held.in_population)
    if rows < _LEAST_ROWS:
        message = (
            f"The search would compare its models on {rows} rows, and needs {_LEAST_ROWS}. Give more rows, or raise "
            "search.hold_back."
        )
        raise InputError("too_few_rows", message, field="search")
    return held
