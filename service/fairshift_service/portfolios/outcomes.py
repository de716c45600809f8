"""Taking in an extract of outcomes. Extracts may come late, twice, out of order or in parts.

An applicant has two facts: the loan's status, and the final decision. Each is replaced only by an extract that is as
late as the one that gave it, so the order in which extracts come does not matter.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Row, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from fairshift.errors import naming_table
from fairshift.evidence.book import NEVER_ENDED
from fairshift.evidence.labels import FAVOURABLE, PENDING, UNFAVOURABLE, LabelValues, encode_labels
from fairshift.evidence.times import DAYS_IN_MONTH, read_days
from fairshift.features.values import column_in
from fairshift.portfolio.ledger import horizon_of
from fairshift.report import InputColumn
from fairshift.tables import (
    Limits,
    ReadOptions,
    as_categories,
    as_frame,
    category_key,
    column_key,
    matching_columns,
    means_missing,
)
from fairshift.tables.dates import day_number
from fairshift_service.errors import Invalid
from fairshift_service.portfolios.deciding import Decider
from fairshift_service.portfolios.decisions import ROWS_AT_ONCE
from fairshift_service.portfolios.records import Cells, key_of, meaning_of, read_file, read_id
from fairshift_service.portfolios.schemas import Extract, OutcomeCounts
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import DecisionRow, OutcomeRow, PortfolioRow
from fairshift_service.storage.tables import Json, now
from fairshift_service.web.abandoning import stop_if_abandoned

_TABLE, _DECISION, _ENDED = "the outcomes", "decision", ("ended", "ended_on")
_STATUSES = {FAVOURABLE: "good", UNFAVOURABLE: "bad", PENDING: "open"}
_FACTS = ("status", "ended", "known", "final", "decided")
_MOST_NAMED = 1_000
# No extract could replace one whose year was mistyped as a far later one.
_MOST_YEARS_AHEAD = 10
# A date that gives only its month stands for the first of it, which may lie this long before an application.
_DAYS_OF_GRACE = 31


class _ExtractRow(NamedTuple):
    """One row of an extract."""

    row: int
    applicant_id: str
    status: str | None
    ended: int | None
    final: str | None
    has_no_loan: bool
    """Its status says so. An empty one may also be a running loan's."""


@dataclass(frozen=True)
class OutcomeIntake:
    """It pickles, since a large file is taken in by a process of its own."""

    database: Database
    decider: Decider
    extract: Extract

    def of_records(self, records: Sequence[Cells]) -> OutcomeCounts:
        return self._take_in(self.decider.model.rules.apply(as_frame(records)))

    def of_file(self, path: Path, options: ReadOptions, limits: Limits) -> OutcomeCounts:
        model, required = self.decider.model, [InputColumn(name=self.decider.settings.id_column, type="category")]
        optional = [InputColumn(name=name, type="category") for name in (model.label, _DECISION)]
        optional += [InputColumn(name=name, type="date") for name in self._ended_names]
        return self._take_in(pl.concat(read_file(path, options, limits, model, required, optional, whole=False)))

    @property
    def _ended_names(self) -> list[str]:
        return [*filter(None, [self.decider.model.provenance.spec.get("ended")]), *_ENDED]

    @property
    def _values(self) -> LabelValues:
        given = self.extract
        return self.decider.model.label_values.extended(
            given.positive_label, given.negative_label, given.pending_label, given.unselected_label
        )

    def _take_in(self, frame: pl.DataFrame) -> OutcomeCounts:
        """Every row is checked before any is stored."""
        has_statuses = bool(matching_columns(frame.columns, label := self.decider.model.label))
        if not has_statuses and not matching_columns(frame.columns, _DECISION):
            raise Invalid("unknown_column.no_outcome", field=label, names=frame.columns)
        by_key: dict[str, _ExtractRow] = {}
        for said in self._read(frame, has_statuses):
            if (first := by_key.setdefault(key_of(said.applicant_id), said))[2:] != said[2:]:
                raise Invalid("repeated_id", field=self.decider.settings.id_column, row=said.row, first=first.row)
        keys = list(by_key)
        steps = [keys[start : start + ROWS_AT_ONCE] for start in range(0, len(keys), ROWS_AT_ONCE)]
        self._check_dates(by_key, steps)
        counts, named = Counter[str](), dict[str, list[str]](unknown=[], corrected=[], declined_with_outcome=[])
        for step in steps:
            stop_if_abandoned()
            with self.database.write() as session:
                portfolio, changed = PortfolioRow.find(session, self.decider.name, lock=True), []
                stored = self._stored(session, step)
                for key in step:
                    facts, results = self._apply(by_key[key], stored.get(key), has_statuses)
                    changed += [facts | {"portfolio": portfolio.name, "key": key}] if facts else []
                    counts.update(results)
                    for result in named.keys() & results:
                        named[result].append(by_key[key].applicant_id)
                if changed:
                    statement = (sqlite if self.database.is_sqlite else postgresql).insert(OutcomeRow)
                    newer = {name: statement.excluded[name] for name in _FACTS}
                    upsert = statement.on_conflict_do_update(index_elements=["portfolio", "key"], set_=newer)
                    session.connection().execute(upsert, changed)
                    portfolio.revision += 1
        return OutcomeCounts(
            as_of=self.extract.as_of,
            rows=len(frame),
            repeated=len(frame) - len(by_key),
            **{name: counts[name] for name in ("updated", "unchanged", "superseded", *named)},
            **{f"{name}_ids": ids[:_MOST_NAMED] for name, ids in named.items()},
        )

    def _read(self, frame: pl.DataFrame, has_statuses: bool) -> Iterator[_ExtractRow]:
        model, id_column = self.decider.model, self.decider.settings.id_column
        ids = column_in(frame, id_column, field=id_column, table=_TABLE)
        labels, ends, no_loan = np.full(len(frame), -1), np.full(len(frame), np.nan), np.zeros(len(frame), bool)
        if has_statuses:
            statuses = column_in(frame, model.label, field="label", table=_TABLE)
            labels, no_loan = (
                encode_labels(statuses, self._values, table=_TABLE)[0],
                self._values.without_loan(statuses),
            )
        name = next((name for name in self._ended_names if matching_columns(frame.columns, name)), None)
        if name is not None:
            with naming_table(_TABLE):
                ends = read_days(frame, name, field=name, table=_TABLE)
            ends = np.where(ends >= NEVER_ENDED, np.nan, ends)
        needs_ends, has_ended = len(self._ended_names) > len(_ENDED), labels >= 0
        faults = {
            "no_end": has_ended & np.isnan(ends) & needs_ends,
            "end_of_open_loan": ~has_ended & ~np.isnan(ends),
            "after_as_of": ends > day_number(self.extract.as_of),
        }
        for fault, rows in faults.items():
            if rows.any():
                raise Invalid(
                    f"invalid_outcome.{fault}", field=name or self._ended_names[0], row=int(rows.argmax()) + 1
                )
        columns = ids.to_list(), labels.tolist(), ends.tolist(), self._final_decisions(frame), no_loan.tolist()
        for row, (applicant_id, label, end, final, has_none) in enumerate(zip(*columns, strict=True), 1):
            ended = None if np.isnan(end) else int(end)
            yield _ExtractRow(row, read_id(applicant_id, ids.name, row), _STATUSES.get(label), ended, final, has_none)

    def _final_decisions(self, frame: pl.DataFrame) -> list[str | None]:
        if not matching_columns(frame.columns, _DECISION) or column_key(self.decider.model.label) == _DECISION:
            return [None] * len(frame)
        texts, old = (
            as_categories(column_in(frame, _DECISION, field=_DECISION, table=_TABLE)),
            self.decider.settings.incumbent,
        )
        meanings: dict[str | None, str | None] = {None: None}
        for text in texts.drop_nulls().unique(maintain_order=True):
            said = "approve" if category_key(text) in self.decider.approvals else meaning_of(text)
            if said is None and not means_missing(text):
                if old is None or column_key(old.column) != _DECISION:
                    raise Invalid("invalid_decision.final", field=texts.name, row=(texts.index_of(text) or 0) + 1)
                # One of the old policy's own values.
                said = "refer" if category_key(text) in self.decider.undecided else "decline"
            meanings[text] = None if said == "refer" else said
        return [meanings[text] for text in texts.to_list()]

    def _check_dates(self, by_key: dict[str, _ExtractRow], steps: list[list[str]]) -> None:
        with self.database.read() as session:
            years_ahead = (self.extract.as_of - now().date()).days / 365.25
            if years_ahead > _MOST_YEARS_AHEAD:
                latest = session.scalar(select(func.max(DecisionRow.day)).filter_by(portfolio=self.decider.name)) or 0
                if (day_number(self.extract.as_of) - latest) / 365.25 > _MOST_YEARS_AHEAD:
                    raise Invalid("invalid_outcome.far_ahead", field="as_of", years=_MOST_YEARS_AHEAD)
        model, as_of = self.decider.model, day_number(self.extract.as_of)
        horizon = (horizon_of(model) or math.inf) * DAYS_IN_MONTH
        for step in steps if model.document.timing else ():  # without a timing, no figure depends on a loan's age
            with self.database.read() as session:
                stored = self._stored(session, [key for key in step if by_key[key].status in ("good", "bad")])
            for key, old in stored.items():
                said = by_key[key]
                if (as_of if said.ended is None else said.ended) < old.day - _DAYS_OF_GRACE:
                    raise Invalid("invalid_outcome.before_start", field=self._ended_names[0], row=said.row)
                is_new = said.status == "bad" and said.ended is None and old.status != "bad"
                if is_new and as_of - old.day > horizon > (old.known or old.day) - old.day + _DAYS_OF_GRACE:
                    raise Invalid("invalid_outcome.undated_loss", field=self._ended_names[0], row=said.row)

    def _stored(self, session: Session, keys: list[str]) -> dict[str, Row[*tuple[Any, ...]]]:
        facts = (getattr(OutcomeRow, name) for name in _FACTS)
        query = select(DecisionRow.key, DecisionRow.action, DecisionRow.day, *facts)
        query = query.outerjoin(OutcomeRow).where(DecisionRow.portfolio == self.decider.name, DecisionRow.key.in_(keys))
        return {row.key: row for row in session.connection().execute(query)}

    def _apply(
        self, said: _ExtractRow, old: Row[*tuple[Any, ...]] | None, has_statuses: bool
    ) -> tuple[Json | None, set[str]]:
        """The facts to store, if they change; and the counts that the row is in."""
        if old is None:
            return None, {"unknown"}
        as_of, before = day_number(self.extract.as_of), dict(zip(_FACTS, old[-len(_FACTS) :], strict=True))
        status, final = said.status, said.final
        if final == "withdrawn":  # which says nothing of an applicant who was never approved
            final = "not_taken_up" if (old.final or old.action) in ("approve", "not_taken_up") else None
        is_no_loan = has_statuses and final in ("decline", "not_taken_up")
        if status is None and has_statuses and (final or old.final or old.action) == "approve":
            # As in training: without a status of their own for running loans, those are the ones that have none.
            if not said.has_no_loan:
                status = "open"
            elif old.status is None:
                final = "not_taken_up"
        offered: list[tuple[int | None, Json]] = []
        if status is not None or is_no_loan:
            ended = said.ended
            if ended is None and status in ("good", "bad"):  # it ended by the first extract that said so
                ended = min(old.ended, as_of) if old.status == status else as_of
            offered.append((old.known, {"status": status, "ended": ended, "known": as_of}))
        if final is not None:
            offered.append((old.decided, {"final": final, "decided": as_of}))
        taken = [facts for day, facts in offered if day is None or day <= as_of]
        after = before | {name: value for facts in taken for name, value in facts.items()}
        results = {"updated" if after != before else "superseded" if len(taken) < len(offered) else "unchanged"}
        if old.status in ("good", "bad") and after["status"] != old.status:
            results.add("corrected")
        if status is not None and old.action == "decline" and (final or old.final) != "approve":
            results.add("declined_with_outcome")
        return after if after != before else None, results
