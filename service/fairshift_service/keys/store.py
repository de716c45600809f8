"""Making and revoking keys, so that some admin can always get in and a name always means one holder."""

import secrets

from sqlalchemy import select
from sqlalchemy.orm import Session

from fairshift_service.errors import Conflict
from fairshift_service.keys.schemas import Key, KeyRequest, NewKey
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import KeyRow, new_id, now
from fairshift_service.web.keyring import PREFIX, digest_of
from fairshift_service.web.roles import Actor

_RANDOM_BYTES = 32  # beyond any search, so a plain hash protects the key


def create(database: Database, request: KeyRequest, actor: Actor) -> NewKey:
    secret = PREFIX + secrets.token_urlsafe(_RANDOM_BYTES)
    with database.write() as session:
        rows = _locked_rows(database, session)
        if actor.name is None and rows:  # the first was made a moment ago, in another process
            raise Conflict("first_key.taken")
        if actor.name is None and request.role != "admin":
            raise Conflict("first_key.role", field="role")
        for other in rows:
            is_reissued = other.name == request.name and other.revoked_at is not None
            if other.name.casefold() == request.name.casefold() and not is_reissued:
                raise Conflict("key_name_taken", field="name", name=other.name, revoked=other.revoked_at is not None)
        row = KeyRow(
            id=new_id("key"), name=request.name, role=request.role, digest=digest_of(secret.encode()), actor=actor.name
        )
        session.add(row)
        session.flush()
        return NewKey(**dict(describe(row)), key=secret)


def revoke(database: Database, key_id: str, actor: Actor, *, has_other_admins: bool) -> None:
    """The row stays. It tells who an actor was, and keeps a server whose keys are all revoked from being open."""
    with database.write() as session:
        admins = [each for each in _locked_rows(database, session) if each.role == "admin" and each.revoked_at is None]
        row = KeyRow.find(session, key_id)
        if admins == [row] and not has_other_admins:
            raise Conflict("last_admin_key")
        if row.revoked_at is None:
            row.revoked_at, row.revoked_by = now(), actor.name


def describe(row: KeyRow) -> Key:
    return Key.model_validate(row, from_attributes=True)


def _locked_rows(database: Database, session: Session) -> list[KeyRow]:
    database.lock(session, "keys")
    return list(session.scalars(select(KeyRow).order_by(KeyRow.id.desc())))
