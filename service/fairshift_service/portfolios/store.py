"""Making, changing and deleting portfolios, and the history of that."""

import logging
import math
import secrets
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift.model import Model
from fairshift.tables import column_key
from fairshift_service.errors import Conflict, Forbidden, Invalid, NotFound
from fairshift_service.models import aliases, gate
from fairshift_service.models.store import find_model
from fairshift_service.portfolios.schemas import (
    Portfolio,
    PortfolioChange,
    PortfolioRequest,
    PortfolioSettings,
    TrialSettings,
    TrialState,
)
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import (
    PortfolioChangeRow,
    PortfolioModelRow,
    PortfolioReportRow,
    PortfolioRow,
)
from fairshift_service.storage.tables import new_id, now
from fairshift_service.web.roles import Actor
from fairshift_service.web.routing import Page, Paging

logger = logging.getLogger(__name__)

_SECRET_BYTES = 32


def settings_of(row: PortfolioRow) -> PortfolioSettings:
    return PortfolioSettings.model_validate(row.settings)


def is_drawing(trial: TrialSettings | None, spent: PortfolioModelRow) -> bool:
    """A trial that has stopped goes on if its limit is raised."""
    if trial is None or trial.paused or spent.trial_loans >= (trial.max_loans or float("inf")):
        return False
    return trial.budget is None or trial.budget > max(spent.stopped_at_budget, spent.trial_loss)


def can_count_losses(model: Model) -> bool:
    return model.risk is not None and model.provenance.spec.get("loss") is not None


def describe(session: Session, row: PortfolioRow) -> Portfolio:
    settings, model, state = settings_of(row), find_model(session, row.target), None
    by_model = {
        each.model_id: each for each in session.scalars(select(PortfolioModelRow).filter_by(portfolio=row.name))
    }
    if trial := settings.trial:
        spent = by_model.get(model.id) or PortfolioModelRow.unused(row.name, model.id)
        state = TrialState(
            state="paused" if trial.paused else "drawing" if is_drawing(trial, spent) else "stopped",
            loans=spent.trial_loans,
            expected_loss=spent.trial_loss if spent.trial_loss or trial.budget else None,
        )
    query = select(PortfolioReportRow.alarms, PortfolioReportRow.created_at).filter_by(portfolio=row.name)
    alarms, reported_at = session.execute(query).first() or ([], None)
    return Portfolio(
        **dict(settings),
        **{name: getattr(row, name) for name in ("name", "created_at", "updated_at", "actor")},
        current_model_id=model.id,
        model_name=model.summary.get("name"),
        requires_review=aliases.needs_review(session, aliases.portfolio_place(row.name)),
        decisions=sum(each.decisions for each in by_model.values()),
        trial_state=state,
        alarms=alarms,
        reported_at=reported_at,
    )


def put(database: Database, name: str, request: PortfolioRequest, actor: Actor) -> Portfolio:
    settings = _with_defaults(request)
    with database.write() as session:
        database.lock(session, f"alias {settings.model_id}")  # so that it is not removed meanwhile
        row, stored = _locked(database, session, name, request.if_model_id), find_model(session, settings.model_id)
        _check(settings, Model.from_bytes(stored.file))
        review_changed = aliases.set_review(session, aliases.portfolio_place(name), request.requires_review, actor)
        if row is not None and not review_changed and settings_of(row) == settings:
            return describe(session, row)
        change = _change(session, name, "set", actor)
        change.settings, change.model_id = settings.model_dump(mode="json"), stored.id
        follows_alias = stored.id != settings.model_id
        if change.requires_review and follows_alias and not aliases.needs_review(session, settings.model_id):
            raise Conflict("alias_unreviewed", alias=settings.model_id)
        live_id = None if row is None else find_model(session, row.target).id
        if settings.model_acts and (row is None or live_id != stored.id or _acts_more(settings, settings_of(row))):
            passed = gate.admit(
                session,
                stored.id,
                live_id,
                actor=actor,
                override=request.override,
                requires_review=change.requires_review,
                place=aliases.portfolio_place(name),
            )
            change.override, change.overridden = request.override, [cause.code for cause in passed]
        row = row or PortfolioRow(name=name, secret=secrets.token_bytes(_SECRET_BYTES), revision=0)
        row.settings, row.target, row.model_id = (
            change.settings,
            settings.model_id,
            None if follows_alias else stored.id,
        )
        row.change_id, row.actor, row.updated_at, row.revision = change.id, actor.name, now(), row.revision + 1
        session.add_all([row, change])
        session.flush()
        portfolio = describe(session, row)
    logger.info("portfolio set", extra={"portfolio": name, "model_id": stored.id})
    return portfolio


def delete(database: Database, name: str, if_model_id: str | None, actor: Actor) -> None:
    with database.write() as session:
        if (row := _locked(database, session, name, if_model_id)) is None:
            raise NotFound("portfolio", name)
        if (decisions := describe(session, row).decisions) and actor.role != "admin":
            raise Forbidden("admin_only.erase_portfolio", decisions=decisions)
        session.add(_change(session, name, "delete", actor))
        session.delete(row)
    database.purge()


def history(name: str, paging: Paging) -> Page[PortfolioChange]:
    query = select(PortfolioChangeRow).filter_by(portfolio=name)

    def changes(session: Session, rows: Sequence[PortfolioChangeRow]) -> list[PortfolioChange]:
        if not session.scalar(select(query.exists())):
            raise NotFound("portfolio", name)
        return [PortfolioChange.model_validate(row, from_attributes=True) for row in rows]

    return paging.page(query, changes)


def _locked(database: Database, session: Session, name: str, if_model_id: str | None) -> PortfolioRow | None:
    database.lock(session, aliases.portfolio_place(name))
    row = session.get(PortfolioRow, name, with_for_update=True)
    if if_model_id not in (None, live_id := find_model(session, row.target).id if row else ""):
        raise Conflict("portfolio_changed", name=name, model=live_id)
    return row


def _change(session: Session, name: str, action: str, actor: Actor) -> PortfolioChangeRow:
    required = aliases.needs_review(session, aliases.portfolio_place(name))
    return PortfolioChangeRow(
        id=new_id("change"), portfolio=name, action=action, actor=actor.name, requires_review=required, overridden=[]
    )


def _with_defaults(request: PortfolioRequest) -> PortfolioSettings:
    fields = {name: getattr(request, name) for name in PortfolioSettings.model_fields}
    if request.trial and request.trial.among is None:
        fields["trial"] = request.trial.model_copy(update={"among": "swap_ins" if request.incumbent else "declined"})
    return PortfolioSettings(**fields)


def _acts_more(new: PortfolioSettings, old: PortfolioSettings) -> bool:
    """Nothing holds up a change that lessens the model's part, such as pausing a trial."""
    if not old.model_acts or (new.incumbent is None and old.incumbent is not None):
        return True
    if new.trial is None or new.trial.paused:
        return False
    if old.trial is None or old.trial.paused or (new.trial.among, old.trial.among) == ("declined", "swap_ins"):
        return True
    sizes = (
        [getattr(each, name) or math.inf for each in (new.trial, old.trial)]
        for name in ("chance", "max_loans", "budget")
    )
    return any(size > before for size, before in sizes)


def _check(settings: PortfolioSettings, model: Model) -> None:
    trial, incumbent, spec = settings.trial, settings.incumbent, model.provenance.spec
    if trial and trial.among == "swap_ins" and incumbent is None:
        raise Invalid("invalid_portfolio.no_swap_ins", field="trial.among")
    if trial and trial.budget is not None and not can_count_losses(model):
        raise Invalid("invalid_portfolio.no_loss", field="trial.budget")
    taken = [model.label, *model.protected, *(each.name for each in model.inputs), spec.get("time"), spec.get("ended")]
    for field, name in ("id_column", settings.id_column), ("incumbent.column", incumbent.column if incumbent else None):
        if name is not None and column_key(name) in map(column_key, filter(None, taken)):
            raise Invalid("invalid_portfolio.column_taken", field=field, name=name)
        taken.append(name)
