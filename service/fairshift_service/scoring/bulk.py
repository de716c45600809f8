"""Scoring a file of any length, a batch at a time."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import orjson
import polars as pl
from pydantic import TypeAdapter

from fairshift.model import Model, Scored
from fairshift.report import Caution, Explanation, InputColumn, RowWarning
from fairshift.tables import Limits, Note, ReadOptions, column_key, csv_text, iter_batches, spelling_of
from fairshift_service.errors import Invalid, TooLarge
from fairshift_service.web.abandoning import stop_if_abandoned

EXPLANATIONS = TypeAdapter(list[Explanation])
ROW_WARNINGS = TypeAdapter(list[RowWarning])
# A lender's file often has a column of one of these names, which the caller may keep beside the model's.
_RENAMED = {"risk": "model_risk", "points": "model_points", "rules": "model_rules"}
_MARKS = "row_warnings"
_SLICE_CELLS = 25_000  # a reason takes about a hundred times the memory of the cell that it explains
_SLICES_WITHOUT_REASONS = 8  # every cell may still get a warning, and this many slices of those take about 100 MB
# A JSON call's reply is held in memory. This is enough for the reasons of 100,000 rows of a dozen columns.
_MAX_REPLY_BYTES = 256 * 2**20
_SLICE_BYTES = 8 * 2**20  # of answers, where their wording is long
_REASON_BYTES = 160  # of a column's contribution and its share of the adverse reasons, beside its name and wording
_MAIN_REASONS = 4  # lenders customarily give an applicant up to four


@dataclass(frozen=True, kw_only=True)
class BulkResult:
    rows: int
    warnings: list[Caution]


def slice_rows(model: Model) -> int:
    """How many rows to take at a time where each cell becomes a Python object."""
    return max(min(_SLICE_CELLS // len(model.inputs), _SLICE_BYTES // _answer_bytes(model, explain=True)), 1)


def check_reply_size(model: Model, rows: int, *, explain: bool) -> None:
    """Every row may repeat the model's wording, so a small call could otherwise get a huge reply."""
    if rows > 1 and rows > (most := max(_MAX_REPLY_BYTES // _answer_bytes(model, explain=explain), 1)):
        raise TooLarge("too_many_records.reply", field="explain" if explain else None, limit=most)


def _answer_bytes(model: Model, *, explain: bool) -> int:
    """About the most that the model's own texts can take of one row's answer."""
    names, rules = [column.name for column in model.inputs], [rule.name for rule in model.policy.terms.rules]
    size = len(orjson.dumps([*map(str, model.classes), *names, *rules]))
    if not explain:
        return size
    codes = sum(len(orjson.dumps(code)) * len(columns) for code, columns in model.document.reason_codes.items())
    return 3 * size + 2 * codes + _REASON_BYTES * len(names)


def further_answers(model: Model) -> list[str]:
    """Which of `risks`, `points` and `rules` the model gives."""
    sources = ("risks", model.risk), ("points", model.scorecard), ("rules", model.policy.terms.rules or None)
    return [name for name, source in sources if source is not None]


class FileScorer:
    """Scores one file, and writes the answers as CSV or JSON. A bad row raises InputError, however late it comes."""

    def __init__(
        self,
        model: Model,
        path: Path,
        options: ReadOptions | None = None,
        limits: Limits | None = None,
        *,
        explain: bool = False,
        keep: Sequence[str] = (),
        remarks: Sequence[Caution] = (),
    ) -> None:
        """`remarks` go first among the warnings. The file is opened later, so that a scorer can be pickled."""
        self._model, self._explain, self._remarks = model, explain, remarks
        known = {column_key(column.name): column for column in model.inputs}
        kept = [known.setdefault(column_key(name), InputColumn(name=name, type="category")) for name in keep]
        self._keep = list(dict.fromkeys(column.name for column in kept))
        self._read = partial(iter_batches, path, options, limits, expect=list(known.values()), rules=model.rules)
        self._notes: list[Note] = []
        self._rows = 0
        self._warnings: dict[Caution, None] = {}

    def write_reply(self, reply: Path, model_id: str, *, as_json: bool, row_warnings: bool | None) -> BulkResult:
        with reply.open("wb") as out:
            if as_json:
                return self._write_json(out, model_id, reply.parent)
            return self.write_csv(out, reply.parent, row_warnings=row_warnings)

    def write_csv(self, out: IO[bytes], folder: Path | None = None, *, row_warnings: bool | None = None) -> BulkResult:
        """By default the last column, `row_warnings`, is there only if some row has one. That is known only at the end,
        so the answers wait in a file in `folder`."""
        with TemporaryFile(dir=folder) as waiting:
            sizes = [
                waiting.write(self._answers(frame, scored, marked=row_warnings is not False).write_ipc(None).getvalue())
                for frame, scored in self._batches()
            ]
            waiting.seek(0)
            for index, size in enumerate(sizes):
                table = pl.read_ipc(waiting.read(size))
                if row_warnings is None and not self._warnings:
                    table = table.drop(_MARKS)
                out.write(csv_text(table, header=index == 0).encode())
        return self._result()

    def _write_json(self, out: IO[bytes], model_id: str, folder: Path) -> BulkResult:
        """The document that scoring the same rows as records gives. Each of its arrays grows in a file of its own."""
        with ExitStack() as stack:
            plain = ["predictions", "scores", *further_answers(self._model)]
            names = [*plain, "row_warnings", "reasons"] if self._explain else [*plain, "row_warnings"]
            arrays = {name: stack.enter_context(TemporaryFile(dir=folder)) for name in names}
            for _, scored in self._batches():
                parts = [orjson.dumps(getattr(scored, name)) for name in plain]
                parts += [ROW_WARNINGS.dump_json(scored.row_warnings), EXPLANATIONS.dump_json(scored.reasons or [])]
                for file, part in zip(arrays.values(), parts, strict=False):
                    if items := part[1:-1]:
                        file.write(b"," + items if file.tell() else items)
            result = self._result()
            head = {"model_id": model_id, "warnings": as_data(result.warnings)}
            out.write(orjson.dumps(head if "risks" in plain else head | {"risks": None})[:-1])
            for name, file in arrays.items():
                out.write(f',"{name}":['.encode())
                file.seek(0)
                shutil.copyfileobj(file, out)
                out.write(b"]")
            out.write(b"}")
        return result

    def _answers(self, frame: pl.DataFrame, scored: Scored, *, marked: bool) -> pl.DataFrame:
        plain: dict[str, Sequence[object] | None] = {"prediction": scored.predictions, "score": scored.scores}
        plain |= {"risk": scored.risks, "points": scored.points}
        answers = [
            pl.Series(_RENAMED.get(name, name) if name in self._keep else name, values, strict=False)
            for name, values in plain.items()
            if values is not None
        ]
        if scored.rules is not None:
            met = ["; ".join(names) or None for names in scored.rules]
            answers.append(pl.Series(_RENAMED["rules"] if "rules" in self._keep else "rules", met, pl.String))
        if scored.reasons is not None:
            answers += _reason_columns(self._model, scored.reasons)
        if marked:
            answers.append(_marks(scored, first_row=self._rows - frame.height + 1))
        if clash := set(self._keep) & {column.name for column in answers}:
            raise Invalid("invalid_option.kept_twice", field="keep", name=min(clash))
        return pl.DataFrame([*frame.select(pl.selectors.by_name(self._keep)), *answers])

    def _batches(self) -> Iterator[tuple[pl.DataFrame, Scored]]:
        step = slice_rows(self._model) * (1 if self._explain else _SLICES_WITHOUT_REASONS)
        for batch in self._read(notes=self._notes):
            for frame in batch.iter_slices(step):
                stop_if_abandoned()
                scored = self._model.score(frame, explain=self._explain, first_row=self._rows + 1)
                self._rows += frame.height
                self._warnings |= dict.fromkeys(scored.warnings)
                yield frame, scored

    def _result(self) -> BulkResult:
        read = [Caution(code=n.code, message=n.message, column=n.column) for n in self._notes if not n.routine]
        return BulkResult(rows=self._rows, warnings=[*self._remarks, *read, *self._warnings])


def as_data(warnings: Iterable[Caution]) -> list[dict[str, str | None]]:
    return [warning.model_dump() for warning in warnings]


def _marks(scored: Scored, first_row: int) -> pl.Series:
    """Each row's warnings as one text, such as "out_of_range: age; unseen_category: region"."""
    by_row: dict[int, list[str]] = {}
    for warning in scored.row_warnings:
        by_row.setdefault(warning.row - first_row, []).append(f"{warning.code}: {warning.column}")
    empty = pl.repeat(None, len(scored.scores), dtype=pl.String, eager=True).alias(_MARKS)
    return empty.scatter(list(by_row), ["; ".join(texts) for texts in by_row.values()]) if by_row else empty


def _reason_columns(model: Model, explanations: list[Explanation]) -> list[pl.Series]:
    """The columns that pulled each score down most, by name; then the numbers that add up to the margin; then each main
    reason's value and, where the model has them, its wording, its kind and its points lost."""
    names, details, for_profit = [], [], model.policy.hurdle is not None
    has_kinds = for_profit or bool(model.policy.terms.rules)
    for rank in range(_MAIN_REASONS):
        reasons = [row.adverse_reasons[rank] if rank < len(row.adverse_reasons) else None for row in explanations]
        name = f"reason_{rank + 1}"
        names.append(pl.Series(name, [each and each.column for each in reasons], pl.String))
        details.append(pl.Series(f"{name}_value", [each and spelling_of(each.value) for each in reasons], pl.String))
        if model.document.reason_codes or has_kinds:
            details.append(pl.Series(f"{name}_code", [each and each.code for each in reasons], pl.String))
        if has_kinds:
            details.append(pl.Series(f"{name}_kind", [each and each.kind for each in reasons], pl.String))
        if model.scorecard is not None:
            details.append(pl.Series(f"{name}_points_lost", [each and each.points_lost for each in reasons], pl.Int64))
    rows = [{reason.column: reason.contribution for reason in row.contributions} for row in explanations]
    return [
        *names,
        pl.Series("margin", [row.margin for row in explanations]),
        pl.Series("baseline", [row.baseline for row in explanations]),
        *([pl.Series("money", [row.money for row in explanations])] if for_profit else []),
        *(pl.Series(f"contribution_{name}", [row[name] for row in rows]) for name in model.encoder.names),
        *details,
    ]
