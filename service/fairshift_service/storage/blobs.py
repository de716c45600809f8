"""A data set's rows: a Parquet file, cut into chunks."""

import io

import polars as pl
from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import ChunkRow, DatasetRow

CHUNK_BYTES = 4 * 2**20  # drivers copy a value several times, so a small one keeps memory near the file's own size


def to_parquet(frame: pl.DataFrame) -> bytes:
    """Slow for a large table, so call it before the transaction that stores the result."""
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def write_chunks(session: Session, dataset_id: str, parquet: bytes) -> None:
    """Store the rows of a data set that has been added to `session`, in the same transaction."""
    session.flush()
    for position, start in enumerate(range(0, len(parquet), CHUNK_BYTES)):
        data = parquet[start : start + CHUNK_BYTES]
        session.execute(insert(ChunkRow).values(dataset_id=dataset_id, position=position, data=data))


def read_frame(database: Database, dataset_id: str) -> pl.DataFrame | None:
    """A data set's rows, or None if there is no such data set."""
    file = io.BytesIO()
    # The join hides the chunks of a data set that is being deleted in steps.
    chunks = select(ChunkRow.data).join(DatasetRow).where(DatasetRow.id == dataset_id).order_by(ChunkRow.position)
    with database.read() as session:
        # One statement, so that a deletion at the same time cannot leave us with half a file.
        for data in session.scalars(chunks.execution_options(yield_per=1)):
            file.write(data)
    if not file.tell():
        return None
    file.seek(0)
    return pl.read_parquet(file)
