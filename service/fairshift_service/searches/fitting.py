"""The kind of job that fits one of a search's models, and measures it beside the others.

The library's steps are imported inside the methods, so that only a worker's child process loads the solver.
"""

from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.model import Model
from fairshift.report.search import Candidate
from fairshift_service.jobs.kind import ReportProgress
from fairshift_service.jobs.schemas import CANDIDATE
from fairshift_service.jobs.training import Training, job_tables
from fairshift_service.searches.store import add_candidates, grid_of
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import CandidateRow, JobRow, Json, ModelRow, SearchRow

if TYPE_CHECKING:
    from fairshift.alternatives.steps import FittedCandidate, GridSearch

Inputs = tuple["GridSearch", Candidate, Model | None]
"""The last is the plain model, if it has been fitted and is still stored."""


class Fitting:
    """A `JobKind`. It publishes a model and a report as a training job does."""

    def warm_up(self) -> None:
        """A training job's warm-up serves this kind too."""

    def load(self, database: Database, spec: Json) -> Inputs:
        from fairshift.alternatives.steps import GridSearch

        search_id, number = spec[CANDIDATE]["search_id"], spec[CANDIDATE]["number"]
        with database.read() as session:
            search, row = SearchRow.find(session, search_id), session.get_one(CandidateRow, (search_id, number))
            of_plain = CandidateRow.search_id == search_id, CandidateRow.number == 0
            plain = session.scalar(select(ModelRow.file).join(CandidateRow).where(*of_plain))
        grid = grid_of(search)
        hold_back = search.setting["hold_back"] if search.setting else grid.hold_back
        steps = GridSearch(grid=grid, tables=job_tables(database, search.spec, grid.spec), hold_back=hold_back)
        return steps, Candidate.model_validate(row.record), None if plain is None else Model.from_bytes(plain)

    def compute(self, inputs: Inputs, progress: ReportProgress) -> "FittedCandidate":
        steps, candidate, plain = inputs
        return steps.fit_plain(progress)[1] if candidate.kind == "plain" else steps.fit(candidate, plain, progress)

    def publish(self, session: Session, job: JobRow, result: "FittedCandidate") -> None:
        Training().publish(session, job, result.trained)
        row = session.get_one(CandidateRow, (job.search_id, result.candidate.number))
        row.record = result.candidate.model_dump(mode="json")
        if result.design is not None:
            search = SearchRow.find(session, row.search_id)
            search.setting = result.design.model_dump(mode="json")
            add_candidates(session, search, result.alternatives)
