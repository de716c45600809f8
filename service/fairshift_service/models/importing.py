"""Taking in a model file from elsewhere. Nothing in it is trusted, and it is kept byte for byte."""

import hashlib
from pathlib import Path

from fairshift.errors import InputError
from fairshift.model import Model
from fairshift.policy.file import checked_size, invalid
from fairshift.spec import Spec, stored_options
from fairshift_service.models.store import ID_PREFIX, summary_of
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import ModelRow, new_id
from fairshift_service.web.abandoning import stop_if_abandoned
from fairshift_service.web.uploads import Upload

MAX_BYTES = 64 * 2**20
"""Of a file, as sent and as expanded. Every process that scores with it must parse it, and keep it in memory."""
_MAX_VALUES = MAX_BYTES // 16  # a fitted number takes about 20 bytes
_PARSED = 16  # about how many times more memory JSON can take as Python's objects


def size_in_memory(path: Path, limit: int) -> int:
    """Roughly. A file that is damaged, or that expands past a limit, is refused here, before it is parsed."""
    return _PARSED * checked_size(path.read_bytes(), limit, _MAX_VALUES)


def add_upload(database: Database, upload: Upload, name: str | None, actor: str | None) -> str:
    """Store the model, and return its id."""
    data = upload.path.read_bytes()
    model = Model.from_bytes(data)
    try:
        Spec.restore(stored_options(model.provenance.spec))  # audits and portfolios take their options from it
    except InputError as error:
        raise invalid("field", f"provenance.spec.{error.field}" if error.field else "provenance.spec") from None
    summary = summary_of(model, ["uploaded"]) | {
        "name": name,
        "files": {"model": upload.filename},
        "fingerprints": {"model": f"sha256:{hashlib.sha256(data).hexdigest()}"},
        "actor": actor,
        "uploaded": True,
    }
    stop_if_abandoned()
    with database.write() as session:
        database.require_room(session, len(data))
        session.add(row := ModelRow(id=new_id(ID_PREFIX), summary=summary, file=data))
    return row.id
