"""From a call's records to their stored answers: a few records among other callers', or many in steps."""

import asyncio
import io
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import orjson

from fairshift.errors import InputError
from fairshift.model import Model
from fairshift.tables import Limits, ReadOptions
from fairshift_service.errors import Conflict, NotFound
from fairshift_service.models.cache import ModelCache
from fairshift_service.portfolios import decisions
from fairshift_service.portfolios.deciding import Decider, Draft
from fairshift_service.portfolios.decisions import ROWS_AT_ONCE, Outdated
from fairshift_service.portfolios.records import Cells, read_file
from fairshift_service.portfolios.store import settings_of
from fairshift_service.scoring.bulk import slice_rows
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import PortfolioRow
from fairshift_service.storage.tables import Json
from fairshift_service.web.abandoning import stop_if_abandoned

FEW_RECORDS = 20
"""So many are decided on the event loop, in a few milliseconds."""
_IN_MEMORY_BYTES = 8 * 2**20  # of the drafts that wait
_KEPT_DECIDERS = 256

_Call = tuple[Sequence[Draft], "asyncio.Future[list[Json]]"]


class DecisionIntake:
    """Use it from the event loop only.

    A commit waits for the disk, and takes as long for a hundred decisions as for one. So the calls that come while one
    transaction runs all go into the next (group commit).
    """

    def __init__(self, database: Database, models: ModelCache) -> None:
        self._database, self._models = database, models
        self._deciders: dict[str, Decider] = {}
        self._waiting: dict[tuple[str, str], list[_Call]] = {}
        self._writers: set[asyncio.Task[None]] = set()
        self._threads = ThreadPoolExecutor(thread_name_prefix="decisions")  # which no other work can fill

    async def decider(self, name: str) -> Decider:
        """Under the settings as they are now."""

        def read() -> PortfolioRow:
            with self._database.read() as session:
                return PortfolioRow.find(session, name)

        row = await asyncio.get_running_loop().run_in_executor(self._threads, read)
        model_id, model, _ = await self._models.get(row.target)
        if len(self._deciders) >= _KEPT_DECIDERS:
            self._deciders.clear()
        self._deciders[name] = decider = decider_of(row, model_id, model)
        return decider

    async def answer_few(self, name: str, records: Sequence[Cells]) -> bytes | None:
        """Under the settings last seen, which the transaction checks. None leaves the call to `answer_all`."""
        decider = self._deciders.get(name) or await self.decider(name)
        try:
            if (await self._models.get(decider.settings.model_id)).id != decider.model_id:
                return None
            drafts = decider.decide(records, decider.identify(records, 1))
            self._add(decider, (drafts, stored := asyncio.get_running_loop().create_future()))
            return orjson.dumps({"decisions": await stored})
        except (InputError, NotFound, Outdated):  # any of them may come of settings that have changed
            return None

    def _add(self, decider: Decider, call: _Call) -> None:
        if (queue := (decider.change_id, decider.model_id)) not in self._waiting:
            self._waiting[queue] = []
            self._writers.add(writer := asyncio.create_task(self._write(decider, queue)))
            writer.add_done_callback(self._writers.discard)
        self._waiting[queue].append(call)

    async def _write(self, decider: Decider, queue: tuple[str, str]) -> None:
        loop, waiting = asyncio.get_running_loop(), self._waiting[queue]
        while calls := waiting[: ROWS_AT_ONCE // FEW_RECORDS]:
            del waiting[: len(calls)]
            answers: Sequence[list[Json] | Exception]
            try:
                drafts = [each for each, _ in calls]
                answers = await loop.run_in_executor(self._threads, decisions.store, self._database, decider, drafts)
            except Exception as error:  # the others would only meet it one after another
                calls += waiting
                waiting.clear()
                answers = [error] * len(calls)
            for (_, stored), answer in zip(calls, answers, strict=True):
                if stored.done():  # its request was cancelled
                    continue
                if isinstance(answer, Exception):
                    stored.set_exception(answer)
                else:
                    stored.set_result(answer)
        del self._waiting[queue]


def decider_of(row: PortfolioRow, model_id: str, model: Model) -> Decider:
    return Decider(
        name=row.name,
        change_id=row.change_id,
        secret=row.secret,
        settings=settings_of(row),
        model_id=model_id,
        model=model,
    )


def answer_all(database: Database, decider: Decider, batches: Iterable[Sequence[Cells]], out: IO[bytes]) -> int:
    """Nothing is stored until every record has been read, and checked against the others and the stored ones. If the
    storing then breaks off, sending the same again finishes it. Returns the number of records."""
    rows, steps, seen = 0, 0, dict[str, int]()
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as waiting:
        for records in _in_steps(batches, min(slice_rows(decider.model), ROWS_AT_ONCE)):
            stop_if_abandoned()
            drafts = decider.identify(records, rows + 1)
            with database.read() as session:
                stored = decisions.stored_decisions(session, decider.name, drafts)
            decisions.check_repeats(drafts, stored)
            for draft in drafts:  # of an earlier step, only a hash is at hand
                digest = hash(draft.fields["record"])
                if seen.setdefault(draft.fields["key"], digest) != digest and draft.fields["key"] not in stored:
                    raise Conflict("id_reused", row=draft.row, is_stored=False)
            # A stored answer stands, even if the present model could not score the record.
            if any(draft.fields["key"] not in stored for draft in drafts):
                drafts = decider.decide(records, drafts)
            pickle.dump(drafts, waiting)
            rows, steps = rows + len(records), steps + 1
        waiting.seek(0)
        out.write(b'{"decisions":[')
        for step in range(steps):
            stop_if_abandoned()
            [answers] = decisions.store(database, decider, [pickle.load(waiting)])
            if isinstance(answers, Conflict):
                raise answers
            out.write((b"," if step else b"") + orjson.dumps(answers)[1:-1])
        out.write(b"]}")
    return rows


def answer_records(database: Database, decider: Decider, records: Sequence[Cells]) -> bytes | None:
    """The reply, or None if the portfolio was changed meanwhile."""
    out = io.BytesIO()
    return out.getvalue() if unless_outdated(lambda: answer_all(database, decider, [records], out)) else None


def answer_file(
    database: Database, decider: Decider, path: Path, options: ReadOptions, limits: Limits, reply: Path
) -> int | None:
    """None if the portfolio was changed meanwhile."""
    frames = read_file(path, options, limits, decider.model, *decider.columns, whole=True)
    batches = (part.to_dicts() for frame in frames for part in frame.iter_slices(ROWS_AT_ONCE))
    with reply.open("wb") as out:
        return unless_outdated(lambda: answer_all(database, decider, batches, out))


def unless_outdated(work: Callable[[], int]) -> int | None:
    try:
        return work()
    except Outdated:
        return None


def _in_steps(batches: Iterable[Sequence[Cells]], size: int) -> Iterator[Sequence[Cells]]:
    return (batch[start : start + size] for batch in batches for start in range(0, len(batch), size))
