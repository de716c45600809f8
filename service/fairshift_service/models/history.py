"""Every move of an alias, and the way back from the last one."""

import logging

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift_service.errors import Conflict, NotFound
from fairshift_service.models.schemas import Alias, AliasMove, MoveAction
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AliasMoveRow, AliasRow, ModelRow, new_id
from fairshift_service.web.pagination import Page, Paging, paginate

logger = logging.getLogger(__name__)


def record_move(session: Session, alias: AliasRow, action: MoveAction) -> None:
    """Add to the history, in the transaction that has moved the alias or is about to delete it."""
    move = AliasMoveRow(id=new_id("move"), alias=alias.name, action=action, previous_model_id=alias.model_id)
    if action != "delete":
        move.model_id, move.previous_model_id = alias.model_id, alias.previous_model_id
        move.model_name = (session.scalar(select(ModelRow.summary).filter_by(id=alias.model_id)) or {}).get("name")
    session.add(move)


def history(database: Database, name: str, paging: Paging) -> Page[AliasMove]:
    with database.read() as session:
        query = select(AliasMoveRow).filter_by(alias=name)
        if not session.scalar(select(query.exists())):
            raise NotFound("alias", name)
        rows, cursor = paginate(session, query, AliasMoveRow.id, paging)
        stored = set(session.scalars(select(ModelRow.id).where(ModelRow.id.in_([row.model_id for row in rows]))))
    moves = [AliasMove.model_validate(vars(row) | {"model_exists": row.model_id in stored}) for row in rows]
    return Page(items=moves, next_cursor=cursor)


def roll_back(database: Database, name: str) -> Alias:
    with database.write() as session:
        alias = session.get(AliasRow, name, with_for_update=True)
        if alias is None:
            raise NotFound("alias", name)
        if alias.previous_model_id is None:
            raise Conflict("no_previous_model", "The alias has never pointed to another model.")
        # The lock keeps the model from being deleted before the alias points to it.
        if session.get(ModelRow, alias.previous_model_id, with_for_update={"read": True}) is None:
            message = f"The alias last pointed to {alias.previous_model_id}, which was deleted. Set it to another."
            raise Conflict("no_previous_model", message)
        alias.model_id, alias.previous_model_id = alias.previous_model_id, alias.model_id
        record_move(session, alias, "rollback")
        session.flush()
    logger.info("alias rolled back", extra={"alias": name, "model_id": alias.model_id})
    return Alias.model_validate(alias, from_attributes=True)
