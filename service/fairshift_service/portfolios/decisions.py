"""Storing decisions exactly once, reading them back, and erasing them.

Every write takes the lock of the portfolio's row. So two processes that get one id give one answer, and a trial's
budget holds over all of them. A decision is answered only after its transaction has committed.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import bindparam, insert, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.model import Model
from fairshift.tables.dates import date_of
from fairshift_service.errors import Conflict, NotFound
from fairshift_service.portfolios.deciding import Decider, Draft, adverse_reasons
from fairshift_service.portfolios.records import are_alike, key_of
from fairshift_service.portfolios.schemas import Erasure, Outcome, StoredDecision, TrialSettings
from fairshift_service.portfolios.store import can_count_losses, is_drawing
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import (
    DecisionRow,
    OutcomeRow,
    PortfolioDatasetRow,
    PortfolioModelRow,
    PortfolioReportRow,
    PortfolioRow,
)
from fairshift_service.storage.tables import DatasetRow, Json

ROWS_AT_ONCE = 2_000
"""In one transaction: a tenth of a second's work, for which other callers wait."""
# A loan that would pass the budget stops the trial once this share is spent. Before that it is only passed over, so
# that one large loan does not end the trial.
_NEARLY_SPENT = 0.9
_ANSWERED = ("action", "by", "model_id", "score", "risk", "approval_chance")
_LISTS = ("adverse_reasons", "row_warnings")

# Built once, since building a statement takes longer than running it.
_LOCK = (
    update(PortfolioRow)
    .where(PortfolioRow.name == bindparam("wanted"), PortfolioRow.change_id == bindparam("as_changed"))
    .values(revision=PortfolioRow.revision + bindparam("step"))
)
_STORED = select(
    *(getattr(DecisionRow, name) for name in ("key", "applicant_id", "record", *_ANSWERED, *_LISTS))
).where(DecisionRow.portfolio == bindparam("portfolio"), DecisionRow.key.in_(bindparam("keys", expanding=True)))
_INSERT = insert(DecisionRow)


class Outdated(Exception):
    """The portfolio's settings or its model are no longer those that the drafts were made under."""


def stored_decisions(session: Session, portfolio: str, drafts: Iterable[Draft]) -> dict[str, Json]:
    keys = [draft.fields["key"] for draft in drafts]
    found = session.connection().execute(_STORED, {"portfolio": portfolio, "keys": keys})
    return {row["key"]: dict(row) for row in found.mappings()}


def check_repeats(drafts: Sequence[Draft], stored: dict[str, Json]) -> None:
    """Raise Conflict if an id has another record: stored, or among these."""
    own: dict[str, Json] = {}
    for draft in drafts:
        key, record = draft.fields["key"], draft.fields["record"]
        earlier = (stored.get(key) or own.setdefault(key, draft.fields))["record"]
        if earlier != record and not are_alike(orjson.loads(earlier), orjson.loads(record)):
            raise Conflict("id_reused", row=draft.row, is_stored=key in stored)


def store(database: Database, decider: Decider, calls: Sequence[Sequence[Draft]]) -> list[list[Json] | Conflict]:
    """Several calls' decisions in one transaction. Each call gets all its answers, or a conflict and no decision."""
    answers: list[list[Json] | Conflict] = []
    try:
        with database.write() as session:
            link, lock = session.connection(), {"wanted": decider.name, "as_changed": decider.change_id}
            if not link.execute(_LOCK, lock | {"step": 0}).rowcount:
                raise Outdated
            stored, new = stored_decisions(session, decider.name, (draft for call in calls for draft in call)), []
            spent = session.get(PortfolioModelRow, (decider.name, decider.model_id))
            spent = spent or PortfolioModelRow.unused(decider.name, decider.model_id)
            trial = decider.settings.trial
            if trial and trial.budget and not can_count_losses(decider.model):  # an alias has moved to such a model
                spent.stopped_at_budget = trial.budget
            for drafts in calls:
                try:
                    check_repeats(drafts, stored)
                except Conflict as conflict:
                    answers.append(conflict)
                    continue
                for draft in drafts:
                    if (key := draft.fields["key"]) not in stored:
                        if "action" not in draft.fields:  # it was stored a moment ago, and has been erased since
                            raise Outdated
                        stored[key] = draft.fields | _after_lot(draft, trial, spent)
                        new.append(stored[key])
                answers.append([_answer(stored[draft.fields["key"]]) for draft in drafts])
            if new:
                spent.decisions += len(new)
                spent.margin = trial.margin if trial else spent.margin
                session.add(spent)
                link.execute(_INSERT, new)
                link.execute(_LOCK, lock | {"step": 1})
    except IntegrityError:  # an alias has moved, and its model was deleted at once
        raise Outdated from None
    return answers


def _after_lot(draft: Draft, trial: TrialSettings | None, spent: PortfolioModelRow) -> Json:
    """What the trial changes of a decision. Whether a loan fits the budget is settled before the draw, so that the
    chance which is kept is the true one."""
    if trial is None or not is_drawing(trial, spent):
        return {}
    if draft.draw is None:
        return {"in_trial": True}
    expected_loss = (draft.fields["risk"] or 0) * (draft.fields["loss"] or 0)
    if trial.budget is not None and spent.trial_loss + expected_loss > trial.budget:
        if spent.trial_loss < _NEARLY_SPENT * trial.budget:
            return {"in_trial": True}
        spent.stopped_at_budget = trial.budget
        return {}
    changes = {"in_trial": True, "approval_chance": trial.chance}
    if draft.draw >= trial.chance:
        return changes
    spent.trial_loans += 1
    spent.trial_loss += expected_loss
    return changes | {"action": "approve", "by": "trial", "adverse_reasons": b"[]"}


def _answer(fields: Json) -> Json:
    """A `Decision`, ready for orjson."""
    lists = {name: orjson.Fragment(fields[name]) for name in _LISTS}
    return {"id": fields["applicant_id"], **{name: fields[name] for name in _ANSWERED}, **lists}


def find(session: Session, name: str, applicant_id: str) -> DecisionRow:
    PortfolioRow.find(session, name)
    if (row := session.get(DecisionRow, (name, key_of(applicant_id)))) is None:
        raise NotFound("decision", applicant_id)
    return row


def look_up(database: Database, name: str, applicant_id: str) -> tuple[DecisionRow, OutcomeRow | None]:
    with database.read() as session:
        row = find(session, name, applicant_id)
        return row, session.get(OutcomeRow, (name, row.key))


def describe(row: DecisionRow, outcome: OutcomeRow | None, model: Model) -> StoredDecision:
    record, known = orjson.loads(row.record), None
    if outcome is not None:
        days = {"as_of": _date(outcome.known), "ended": _date(outcome.ended)}
        known = Outcome(status=outcome.status, decision=outcome.final, **days)
    return StoredDecision(
        id=row.applicant_id,
        **{name: getattr(row, name) for name in (*_ANSWERED, "created_at", "model_action")},
        **{name: orjson.loads(getattr(row, name)) for name in _LISTS},
        decided_on=_date(row.day),
        model_reasons=adverse_reasons(model, [record])[0] if row.score <= 0.5 else [],
        record=record,
        outcome=known,
    )


def _date(day: int | None) -> Any:
    return None if day is None else date_of(day)


def erase(database: Database, name: str, applicant_id: str) -> Erasure:
    """The decision, the record and the outcome go. What a trial has spent stays spent."""
    with database.write() as session:
        PortfolioRow.find(session, name, lock=True).revision += 1
        row = find(session, name, applicant_id)
        made_since = PortfolioDatasetRow.portfolio == name, DatasetRow.created_at >= row.created_at
        datasets = session.scalars(select(DatasetRow.id).join(PortfolioDatasetRow).where(*made_since)).all()
        session.get_one(PortfolioModelRow, (name, row.model_id)).decisions -= 1
        session.delete(row)
        # The alarms stay open until the next report. They tell of nobody.
        session.execute(update(PortfolioReportRow).filter_by(portfolio=name).values(report=None))
    database.purge()
    return Erasure(datasets=sorted(datasets))
