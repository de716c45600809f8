"""Names that can be moved from one model to another, for promotion and rollback."""

import logging
import re

from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from fairshift.errors import InputError
from fairshift_service.errors import NotFound
from fairshift_service.models.history import record_move
from fairshift_service.models.schemas import Alias
from fairshift_service.models.store import ID_PREFIX, find_model
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import AliasRow

logger = logging.getLogger(__name__)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
_LIKE_AN_ID = re.compile(rf"{ID_PREFIX}_[0-9a-f]{{24}}")


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> Alias:
        with self._database.read() as session:
            return describe(_find(session, name))

    def put(self, name: str, target: str) -> Alias:
        if _LIKE_AN_ID.fullmatch(name):
            raise InputError("invalid_alias", "An alias may not have the form of a model's id.", field="name")
        try:
            alias = self._point(name, target)
        except IntegrityError:  # another request made this alias, or deleted the model, in the meantime
            alias = self._point(name, target)
        logger.info("alias set", extra={"alias": name, "model_id": alias.model_id})
        return alias

    def _point(self, name: str, target: str) -> Alias:
        with self._database.write() as session:
            model_id = find_model(session, target).id
            row = session.get(AliasRow, name, with_for_update=True)
            if row is None:
                session.add(row := AliasRow(name=name, model_id=model_id))
            elif row.model_id != model_id:
                row.previous_model_id, row.model_id = row.model_id, model_id
            else:
                return describe(row)
            record_move(session, row, "set")
            session.flush()
            return describe(row)

    def delete(self, name: str) -> None:
        with self._database.write() as session:
            row = _find(session, name, lock=True)
            record_move(session, row, "delete")
            session.delete(row)


def describe(row: AliasRow) -> Alias:
    return Alias.model_validate(row, from_attributes=True)


def _find(session: Session, name: str, *, lock: bool = False) -> AliasRow:
    row = session.get(AliasRow, name, with_for_update=lock or None)
    if row is None:
        raise NotFound("alias", name)
    return row
