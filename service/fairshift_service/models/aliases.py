"""Names that can be moved from one model to another, for promotion and rollback, and the history of their moves."""

import logging
import re
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift_service.errors import Conflict, Invalid, NotFound
from fairshift_service.models.schemas import Alias, AliasMove, MoveAction
from fairshift_service.models.store import ID_PREFIX, find_model
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import SHARED, AliasMoveRow, AliasRow, ModelRow, new_id
from fairshift_service.web.routing import Page, Paging

logger = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_LIKE_AN_ID = re.compile(rf"{ID_PREFIX}_[0-9a-f]{{24}}")


def describe(row: AliasRow) -> Alias:
    return Alias.model_validate(row, from_attributes=True)


def put(database: Database, name: str, target: str) -> Alias:
    if _LIKE_AN_ID.fullmatch(name):
        raise Invalid("invalid_alias", field="name")
    try:
        alias = _point(database, name, target)
    except IntegrityError:  # another request made this alias, or deleted the model, in the meantime
        alias = _point(database, name, target)
    logger.info("alias set", extra={"alias": name, "model_id": alias.model_id})
    return describe(alias)


def _point(database: Database, name: str, target: str) -> AliasRow:
    with database.write() as session:
        model_id = find_model(session, target).id
        alias = session.get(AliasRow, name, with_for_update=True) or AliasRow(name=name)
        if alias.model_id != model_id:
            _move(session, alias, model_id, "set")
    return alias


def roll_back(database: Database, name: str) -> Alias:
    with database.write() as session:
        alias = AliasRow.find(session, name, lock=True)
        if alias.previous_model_id is None:
            raise Conflict("no_previous_model.never")
        # The lock keeps the model from being deleted before the alias points to it.
        if session.get(ModelRow, alias.previous_model_id, with_for_update=SHARED) is None:
            raise Conflict("no_previous_model.deleted", model=alias.previous_model_id)
        _move(session, alias, alias.previous_model_id, "rollback")
    logger.info("alias rolled back", extra={"alias": name, "model_id": alias.model_id})
    return describe(alias)


def _move(session: Session, alias: AliasRow, model_id: str, action: MoveAction) -> None:
    """Point the alias to the model, and add that to its history in the same transaction."""
    move = AliasMoveRow(id=new_id("move"), alias=alias.name, action=action, previous_model_id=alias.model_id)
    move.model_id, move.model_name = model_id, ModelRow.find(session, model_id).summary.get("name")
    alias.previous_model_id, alias.model_id = alias.model_id, model_id
    session.add_all([alias, move])


def delete(database: Database, name: str) -> None:
    with database.write() as session:
        alias = AliasRow.find(session, name, lock=True)
        session.add(AliasMoveRow(id=new_id("move"), alias=name, action="delete", previous_model_id=alias.model_id))
        session.delete(alias)


def history(name: str, paging: Paging) -> Page[AliasMove]:
    query = select(AliasMoveRow).filter_by(alias=name)

    def moves(session: Session, rows: Sequence[AliasMoveRow]) -> list[AliasMove]:
        if not session.scalar(select(query.exists())):
            raise NotFound("alias", name)
        stored = set(session.scalars(select(ModelRow.id).where(ModelRow.id.in_([row.model_id for row in rows]))))
        return [AliasMove.model_validate(vars(row) | {"model_exists": row.model_id in stored}) for row in rows]

    return paging.page(query, moves)
