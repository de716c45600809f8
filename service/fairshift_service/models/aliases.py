"""Names that can be moved from one model to another, for promotion and rollback, and the history of their moves."""

import logging
import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift_service.errors import Blocked, Conflict, Forbidden, Invalid, NotFound
from fairshift_service.models import gate
from fairshift_service.models.schemas import Alias, AliasCheck, AliasMove, AliasTarget, MoveAction, Rollback
from fairshift_service.models.store import ID_PREFIX, find_model
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import PortfolioRow
from fairshift_service.storage.tables import SHARED, AliasMoveRow, AliasRow, ModelRow, ReviewedNameRow, new_id
from fairshift_service.web.roles import Actor
from fairshift_service.web.routing import Page, Paging

logger = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_LIKE_AN_ID = re.compile(rf"{ID_PREFIX}_[0-9a-f]{{24}}")


def describe(session: Session, row: AliasRow) -> Alias:
    fields = {name: getattr(row, name) for name in ("name", "model_id", "previous_model_id", "updated_at")}
    return Alias(**fields, requires_review=needs_review(session, row.name))


def check(database: Database, name: str, target: str, actor: Actor, *, requires_review: bool) -> AliasCheck:
    """What `put` would meet. Nothing changes."""
    with database.read() as session:
        model, alias = find_model(session, target), session.get(AliasRow, name)
        live_id, required = alias.model_id if alias else None, requires_review or needs_review(session, name)
        causes = [] if live_id == model.id else gate.find_causes(session, model, live_id, requires_review=required)
    return AliasCheck(live_model_id=live_id, causes=causes, may_override=gate.may_override(actor, causes))


def put(database: Database, name: str, target: AliasTarget, actor: Actor) -> Alias:
    if _LIKE_AN_ID.fullmatch(name):
        raise Invalid("invalid_alias", field="name")
    with database.write() as session:
        alias = _locked(database, session, name, target.if_model_id) or AliasRow(name=name)
        model_id = find_model(session, target.model_id).id
        review_action = set_review(session, name, target.requires_review, actor)
        if review_action == "lift_review":
            for portfolio in session.scalars(select(PortfolioRow.name).filter_by(target=name)):
                if needs_review(session, portfolio_place(portfolio)):
                    raise Conflict("alias_in_use.reviewed", portfolio=portfolio)
        moved: Alias | Blocked
        try:
            if alias.model_id != model_id:
                _move(session, alias, model_id, "set", actor, target.override)
            elif review_action:
                _record(session, alias, model_id, review_action, actor)
            session.flush()
            moved = describe(session, alias)
        except Blocked as blocked:
            if review_action != "require_review":
                raise
            # The requirement is kept, or the next call could pass by leaving it out.
            _record(session, alias, alias.model_id, review_action, actor)
            moved = blocked
    if isinstance(moved, Blocked):
        raise moved
    logger.info("alias set", extra={"alias": name, "model_id": model_id})
    return moved


def roll_back(database: Database, name: str, request: Rollback, actor: Actor) -> Alias:
    with database.write() as session:
        if (alias := _locked(database, session, name, request.if_model_id)) is None:
            raise NotFound("alias", name)
        if (previous := alias.previous_model_id) is None:
            raise Conflict("no_previous_model.never")
        if request.if_previous_model_id not in (None, previous):
            raise Conflict("alias_moved.previous", name=name, model=previous)
        # The lock keeps the model from being deleted before the alias points to it.
        if session.get(ModelRow, previous, with_for_update=SHARED) is None:
            raise Conflict("no_previous_model.deleted", model=previous)
        _move(session, alias, previous, "rollback", actor, request.override)
        session.flush()
        moved = describe(session, alias)
    logger.info("alias rolled back", extra={"alias": name, "model_id": previous})
    return moved


def delete(database: Database, name: str, if_model_id: str | None, actor: Actor) -> None:
    with database.write() as session:
        if (alias := _locked(database, session, name, if_model_id)) is None:
            raise NotFound("alias", name)
        if portfolio := session.scalar(select(PortfolioRow.name).filter_by(target=name)):
            raise Conflict("alias_in_use.followed", portfolio=portfolio)
        _record(session, alias, None, "delete", actor)
        session.delete(alias)


def history(name: str, paging: Paging) -> Page[AliasMove]:
    query = select(AliasMoveRow).filter_by(alias=name)

    def moves(session: Session, rows: Sequence[AliasMoveRow]) -> list[AliasMove]:
        if not session.scalar(select(query.exists())):
            raise NotFound("alias", name)
        return describe_moves(session, rows)

    return paging.page(query, moves)


def describe_moves(session: Session, rows: Sequence[AliasMoveRow]) -> list[AliasMove]:
    stored = set(session.scalars(select(ModelRow.id).where(ModelRow.id.in_([row.model_id for row in rows]))))
    return [AliasMove.model_validate(vars(row) | {"model_exists": row.model_id in stored}) for row in rows]


def _locked(database: Database, session: Session, name: str, if_model_id: str | None) -> AliasRow | None:
    """The alias, if it points where the caller believes. The name is locked, since there may be no row to lock."""
    database.lock(session, f"alias {name}")
    alias = session.get(AliasRow, name, with_for_update=True)
    live_id = alias.model_id if alias else ""
    if if_model_id not in (None, live_id):
        raise Conflict("alias_moved.live", name=name, model=live_id)
    return alias


def portfolio_place(name: str) -> str:
    """What the gate and the required reviews call a portfolio. No alias can have this name."""
    return f"portfolio {name}"


def needs_review(session: Session, name: str) -> bool:
    return session.get(ReviewedNameRow, name) is not None


def set_review(session: Session, name: str, wanted: bool | None, actor: Actor) -> MoveAction | None:
    """Make the name wait for approvals, or lift that. Returns which of the two was done, if either."""
    if wanted in (None, needs_review(session, name)):
        return None
    if wanted:
        session.add(ReviewedNameRow(name=name))
    elif actor.role == "admin":
        session.delete(session.get(ReviewedNameRow, name))
    else:
        raise Forbidden("admin_only.lift_review", field="requires_review")
    session.flush()
    return "require_review" if wanted else "lift_review"


def _move(
    session: Session, alias: AliasRow, model_id: str, action: MoveAction, actor: Actor, override: str | None
) -> None:
    overridden = gate.admit(
        session,
        model_id,
        alias.model_id,
        actor=actor,
        override=override,
        requires_review=needs_review(session, alias.name),
        place=f"alias {alias.name}",
        is_rollback=action == "rollback",
    )
    _record(session, alias, model_id, action, actor, override=override, overridden=[each.code for each in overridden])
    alias.previous_model_id, alias.model_id = alias.model_id, model_id
    session.add(alias)


def _record(
    session: Session, alias: AliasRow, model_id: str | None, action: MoveAction, actor: Actor, **more: Any
) -> None:
    """Add to the history of the alias, which has not moved yet."""
    move = AliasMoveRow(id=new_id("move"), alias=alias.name, action=action, actor=actor.name, **more)
    move.previous_model_id, move.requires_review = alias.model_id, needs_review(session, alias.name)
    if model_id is not None:
        move.model_id, move.model_name = model_id, ModelRow.find(session, model_id).summary.get("name")
    session.add(move)
