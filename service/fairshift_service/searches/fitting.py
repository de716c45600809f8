"""The kind of job that fits one of a search's models, and measures it beside the others.

The library's steps are imported inside the methods, so that only a worker's child process loads the solver.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.model import Model
from fairshift.report.search import Candidate
from fairshift_service.datasets.store import Datasets
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.jobs.queue import queue_client
from fairshift_service.jobs.schemas import CANDIDATE
from fairshift_service.jobs.training import Training, TrainingResult
from fairshift_service.searches.store import add_candidates, dataset_ids, find_search, grid_of
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import CandidateRow, JobRow, Json, ModelRow

if TYPE_CHECKING:
    from fairshift.alternatives.steps import FittedCandidate, GridSearch


@dataclass(frozen=True, kw_only=True)
class FittingInputs:
    database: Database
    search: "GridSearch"
    candidate: Candidate
    plain: Model | None


@dataclass(frozen=True, kw_only=True)
class FittingResult:
    database: Database
    fitted: "FittedCandidate"


class Fitting:
    """A `JobKind`. It publishes a model and a report as a training job does."""

    def warm_up(self) -> None:
        """A training job's warm-up serves this kind too."""

    def load(self, database: Database, spec: Json) -> FittingInputs:
        from fairshift.alternatives.steps import GridSearch
        from fairshift.evidence.tables import Tables

        search_id, number = spec[CANDIDATE]["search_id"], spec[CANDIDATE]["number"]
        with database.read() as session:
            search, row = find_search(session, search_id), session.get_one(CandidateRow, (search_id, number))
            of_plain = CandidateRow.search_id == search_id, CandidateRow.number == 0
            plain = session.scalar(select(ModelRow.file).join(CandidateRow).where(*of_plain))
        tables = {name: Datasets(database).table(dataset_id) for name, dataset_id in dataset_ids(search).items()}
        population, test = (table.frame if table else None for table in map(tables.get, ("population", "test")))
        grid = grid_of(search)
        steps = GridSearch(
            grid=grid,
            tables=Tables(train=tables["train"], population=population, test=test),
            hold_back=search.setting["hold_back"] if search.setting else grid.hold_back,
        )
        return FittingInputs(
            database=database,
            search=steps,
            candidate=Candidate.model_validate(row.record),
            plain=None if plain is None else Model.from_bytes(plain),
        )

    def compute(self, inputs: FittingInputs, progress: ReportProgress) -> FittingResult:
        if inputs.candidate.kind == "plain":
            return FittingResult(database=inputs.database, fitted=inputs.search.fit_plain(progress)[1])
        return FittingResult(
            database=inputs.database, fitted=inputs.search.fit(inputs.candidate, inputs.plain, progress)
        )

    def publish(self, session: Session, job: JobRow, result: FittingResult) -> None:
        trained, candidate = result.fitted.trained, result.fitted.candidate
        Training().publish(session, job, TrainingResult(model=trained.model, report=trained.report))
        session.get_one(CandidateRow, (job.search_id, candidate.number)).record = candidate.model_dump(mode="json")
        if result.fitted.design is not None:
            search = find_search(session, job.spec[CANDIDATE]["search_id"])
            search.setting = result.fitted.design.model_dump(mode="json")
            add_candidates(session, queue_client(result.database), search, result.fitted.alternatives)
