"""From a file to a typed table: bytes, then rows under their names, then types."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import SpooledTemporaryFile

import polars as pl

from fairshift.report import InputColumn
from fairshift.tables.columns import typed_table
from fairshift.tables.context import ReadContext, settle_repeats
from fairshift.tables.expected import as_expected
from fairshift.tables.formats import file_batches
from fairshift.tables.formats.grid import without_sums
from fairshift.tables.names import column_key
from fairshift.tables.numbers import FLOAT_EXACT_BOUND, exact_text
from fairshift.tables.options import Limits, ReadOptions
from fairshift.tables.rules import CellRules
from fairshift.tables.table import Note, Table

_BATCH_ROWS = 50_000  # enough to spread the cost of a scoring call, and a few megabytes once encoded
_IN_MEMORY_BYTES = 8 * 2**20  # of batches that wait: a small table never touches the disk


def read_table(
    path: str | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    *,
    expect: Sequence[InputColumn] | None = None,
    rules: CellRules | None = None,
) -> Table:
    """Read CSV, Excel, Parquet, JSON, JSON Lines, SAS, Stata or SPSS, as it is or in gzip or zip.

    Parameters
    ----------
    path : the file. Its content tells the format, not its name.
    options : overrides for what the reader would decide by itself.
    limits : how large the table may be.
    expect : a model's `inputs`. The frame then has those columns alone, under the model's names and in its types.
    rules : the `rules` of a model or of its training table. They settle what `options` and the file leave open.

    Returns
    -------
    The typed frame, notes on what was decided, and the rules for a model trained on it to keep.

    Raises
    ------
    InputError, with the cause and the remedy; LimitError, a kind of it, for a table past one of the limits.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "loans.csv")
    ...     _ = path.write_text("income;age\\n1.250,5;41\\n-999;37\\n")
    ...     read_table(path, ReadOptions(missing=["-999"])).frame.rows()
    [(1250.5, 41), (None, 37)]
    """
    if expect is not None:
        notes: list[Note] = []
        parts = list(iter_batches(path, options, limits, expect=expect, rules=rules, notes=notes))
        # Percentages stay text in a batch that has a very large one.
        texts = {column.name for batch in parts for column in batch if column.dtype == pl.String}
        frame = pl.concat(batch.with_columns(exact_text(batch[name]) for name in texts) for batch in parts)
        return Table(frame=frame, notes=notes)
    context = _context(path, options, limits, rules)
    with closing(file_batches(context)) as batches:
        columns = whole_columns(_spooled(batches))
    columns = settle_repeats(context, without_sums(context, columns))
    return typed_table(context, columns)


def iter_batches(
    path: str | Path,
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    *,
    expect: Sequence[InputColumn],
    rules: CellRules | None = None,
    notes: list[Note] | None = None,
) -> Iterator[pl.DataFrame]:
    """The rows of `read_table` some thousands at a time, in bounded memory.

    A file that is refused is refused before the first batch. `notes` receives the reader's notes after the last.
    """
    context = _context(path, options, limits, rules)
    context.wanted = frozenset(column_key(column.name) for column in expect)
    context.inputs = {
        column_key(each.name): each for each in expect if each.type != "category" or each.categories is not None
    }
    with closing(file_batches(context)) as batches:
        for batch in _spooled(as_expected(context, batches, expect)):
            yield from batch.iter_slices(_BATCH_ROWS)
    if notes is not None:
        notes.extend(context.notes.values())


def column_names(path: str | Path, options: ReadOptions | None = None, limits: Limits | None = None) -> list[str]:
    """Every column of a file. JSON records may differ in theirs, so the whole file is read."""
    with closing(file_batches(_context(path, options, limits, None))) as batches:
        return list(dict.fromkeys(name for batch in batches for name in batch.columns))


def _context(
    path: str | Path, options: ReadOptions | None, limits: Limits | None, rules: CellRules | None
) -> ReadContext:
    return ReadContext(
        path=Path(path),
        options=options or ReadOptions(),
        limits=limits or Limits(),
        training_rules=rules or CellRules(),
    )


def _spooled(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The batches wait on disk until the last has been read. So whatever is wrong with a file is refused before the
    first is given out, and a file that is refused late has taken little memory."""
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
        parts = [
            (spool.write(each.write_ipc_stream(None, compression="lz4").getvalue()), each.height) for each in batches
        ]
        spool.seek(0)
        for size, height in parts:
            frame = pl.read_ipc_stream(spool.read(size))
            # A batch of empty JSON records has rows but no columns, which the stream does not keep.
            yield frame if frame.width else pl.DataFrame(height=height)


def whole_columns(batches: Iterator[pl.DataFrame]) -> list[pl.Series]:
    """Batches of JSON records may differ in their columns, and in the type of each."""
    kept = list(batches)
    columns = []
    for name in dict.fromkeys(name for batch in kept for name in batch.columns):
        parts = [batch.get_column(name, default=None) for batch in kept]
        filled = [part for part in parts if part is not None and part.count()]
        dtypes = {part.dtype for part in filled}
        if dtypes == {pl.Int64, pl.Float64} and all(
            (part.cast(pl.Float64).abs() < FLOAT_EXACT_BOUND).all() for part in filled
        ):
            dtypes = {pl.Float64()}
        dtype = dtypes.pop() if len(dtypes) == 1 else pl.String()
        whole = pl.concat(
            pl.repeat(None, batch.height, dtype=dtype, eager=True)
            if part is None or not part.count()
            else (exact_text(part) if dtype == pl.String else part).cast(dtype)
            for part, batch in zip(parts, kept, strict=True)
        )
        columns.append(whole.alias(name))
    return columns
