"""Columns that share a name, as a join leaves them."""

from collections.abc import Iterable

import polars as pl

from fairshift.tables.categories import as_categories
from fairshift.tables.context import REPEAT_MARK, ReadContext, duplicate_column


def settle_repeats(context: ReadContext, columns: list[pl.Series]) -> list[pl.Series]:
    """A whole table's columns, with one of each set of copies. Namesakes that differ are all kept, each with more
    spaces after its name: looking that name up is then an error, so only a job that uses it is refused."""
    settled: list[pl.Series] = []
    for name, first, repeats in _by_name(columns):
        if _are_copies(context, name, first, repeats):
            settled.append(first)
            continue
        message = f"{len(repeats) + 1} different columns are called {name!r}. A job can use none of them."
        context.note("duplicate_column", message, column=name, option="columns")
        settled += [each.alias(name + " " * count) for count, each in enumerate([first, *repeats], 1)]
    return settled


def without_copies(context: ReadContext, batch: pl.DataFrame) -> list[pl.Series]:
    """The columns of a batch that a model needs, after checking that their namesakes are copies."""
    wanted = [each for each in _by_name(batch) if context.wants(each[0])]
    for name, first, repeats in wanted:
        if not _are_copies(context, name, first, repeats):
            raise duplicate_column(name)
    return [first for _, first, _ in wanted]


def _by_name(columns: Iterable[pl.Series]) -> list[tuple[str, pl.Series, list[pl.Series]]]:
    groups: dict[str, list[pl.Series]] = {}
    for column in columns:
        name, mark, number = column.name.rpartition(REPEAT_MARK)
        groups.setdefault((name if mark and number.isdigit() else column.name).strip().casefold(), []).append(column)
    return [(first.name, first, repeats) for first, *repeats in groups.values()]


def _are_copies(context: ReadContext, name: str, first: pl.Series, repeats: list[pl.Series]) -> bool:
    if not all(as_categories(first).equals(as_categories(each)) for each in repeats):
        return False
    if repeats:
        message = f"{len(repeats) + 1} columns are called {name!r} and have the same cells, so one was kept."
        context.note("repeated_column", message, column=name, option="columns")
    return True
