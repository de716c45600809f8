"""Formats that a native library parses: running it in a child process, and the types that its columns come in.

Parquet and xlsx parsers allocate whatever a file asks for, so a few kilobytes can ask for terabytes. In a child with a
cap on its memory, that costs a refusal and not the program. A new format with a native parser needs only to be run
through `read_in_child`. A child takes most of a second to start, so one that has finished is kept for the next file.
"""

import atexit
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from fairshift.errors import InputError, LimitError
from fairshift.processes import Child, CrashedError, Parent
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.signatures import damaged
from fairshift.tables.options import FORMAT_NAMES, Format

Parser = Callable[[ReadContext], Iterator[pl.DataFrame]]

_IDLE_BYTES = 256 * 2**20  # the interpreter and its libraries take about 100 MiB; a child left with more is not kept
_WORKING_COPIES = 4  # a parser holds the file's data several times: as read, as parsed, and as handed back
_POLL_SECONDS = 0.01  # a parser can fill a few tens of megabytes in this time, which is the cap's slack
_idle: dict[int, Child] = {}  # by the parent's process id, so that a forked parent does not share its child

DAY_MILLISECONDS = 86_400_000
_TICKS_PER_MILLISECOND = {"ms": 1, "us": 10**3, "ns": 10**6}
CALENDAR = (-719_162, 2_932_897)  # the years 1 to 9999, in days since 1970


def read_in_child(parser: Parser, context: ReadContext, kind: Format, size: int = 0) -> Iterator[pl.DataFrame]:
    """The frames of `parser(context)`. Its notes, and what it has found of a codebook, reach `context` with each.

    `size` is the bytes of data that the file really holds, where that is not its own size.
    """
    cap = _IDLE_BYTES + context.limits.max_bytes + _WORKING_COPIES * (size or context.path.stat().st_size)
    name, child = FORMAT_NAMES[kind], _idle_or_new_child()

    def check() -> None:
        if child.memory() > cap:
            raise LimitError("too_large.in_memory", kind=name, limit=cap)

    began = finished = False
    try:
        request = (parser, replace(context, path=context.path.resolve()), name)
        with child.asking(request, check, every=_POLL_SECONDS) as replies:
            began = next(replies)
            while True:
                reply, notes, context.value_labels, context.missing_codes, context.missing_ranges = next(replies)
                context.notes.update(notes)
                if not isinstance(reply, pl.DataFrame):
                    break
                yield reply
        finished = True
    except CrashedError as crash:
        if not began:
            raise RuntimeError(f"The process that reads files did not start: {child.printed()}") from None
        # Killed by the system, or denied an allocation: too large. Any other crash: a damaged file.
        if crash.was_killed or "memory allocation" in child.printed():
            raise LimitError("too_large.in_memory", kind=name, limit=cap) from None
        raise damaged(name) from None
    finally:
        keep = finished and child.is_alive() and child.memory() < _IDLE_BYTES
        if not (keep and _idle.setdefault(os.getpid(), child) is child):
            child.close()
    if reply:
        raise reply


def _idle_or_new_child() -> Child:
    if child := _idle.pop(os.getpid(), None):
        if child.is_alive():
            return child
        child.close()
    return Child(_serve, helper=True)  # a parser's last words may quote cells, so they stay out of the log


@atexit.register
def _close_idle() -> None:
    if child := _idle.pop(os.getpid(), None):
        child.close()


def _serve(parent: Parent) -> None:
    while True:
        _answer(parent, *parent.receive())


def _answer(parent: Parent, parser: Parser, context: ReadContext, kind: str) -> None:
    """A sign of life, the frames, and at last None or an error."""

    def send(reply: pl.DataFrame | InputError | None) -> None:
        parent.send((reply, context.notes, context.value_labels, context.missing_codes, context.missing_ranges))

    parent.send(True)
    try:
        deque(map(send, parser(context)), maxlen=0)  # no loop variable, which would keep rows that have been sent
        send(None)
    except InputError as error:
        send(error)
    except BaseException:  # a Rust panic is no Exception, and a parser's message may quote cells
        send(damaged(kind))


def plain(column: pl.Series) -> pl.Series:
    """The column in one of the types that every format has."""
    dtype = column.dtype
    if dtype.is_decimal() or (dtype.is_float() and dtype != pl.Float64):
        text = column.cast(pl.String)  # so that a 32-bit 0.1 becomes the number that a CSV file would give
        return text if getattr(dtype, "scale", None) == 0 else text.cast(pl.Float64)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_milliseconds() / DAY_MILLISECONDS
    if isinstance(dtype, pl.Time):
        return column.cast(pl.String)
    if isinstance(dtype, pl.Date | pl.Datetime):
        per_day = DAY_MILLISECONDS * _TICKS_PER_MILLISECOND[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
        off_calendar = ~(column.to_physical() // per_day).is_between(*CALENDAR, closed="left").fill_null(True)
        if off_calendar.any():  # a database's "infinity", say: as text, it is reported like any stray word
            return column.set(off_calendar, None).dt.date().cast(pl.String).set(off_calendar, "out of range")
    return column
