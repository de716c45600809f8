"""Batches that wait on disk until the whole file has been accepted."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile

import polars as pl

_IN_MEMORY_BYTES = 8 * 2**20  # a small table never touches the disk


@contextmanager
def spooled(batches: Iterable[pl.DataFrame]) -> Iterator[Iterator[pl.DataFrame]]:
    """Go through all the batches, holding one at a time, and then give them again."""
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        parts = [
            (spool.write(each.write_ipc_stream(None, compression="lz4").getvalue()), each.height) for each in batches
        ]
        spool.seek(0)
        # A batch of empty JSON records has rows but no columns, which the stream does not keep.
        frames = ((pl.read_ipc_stream(spool.read(size)), height) for size, height in parts)
        yield (frame if frame.width else pl.DataFrame(height=height) for frame, height in frames)
