"""Protected groups: the values of the protected columns, crossed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels, listing
from fairshift.numerics.arrays import Ints
from fairshift.tables import column_type

# Beyond these, groups are too small to compare, and the column is most likely a raw measurement such as age.
_MAX_VALUES = 50
_MAX_NUMBERS = 20
_MAX_GROUPS = 100


@dataclass(frozen=True, kw_only=True)
class Groups:
    """A row's group is its place in `members`. A row with a missing protected value has the code `count`."""

    columns: list[str]
    levels: list[Levels]
    members: Ints
    """Shape (groups, columns): each group's level in each column."""

    @classmethod
    def fit(cls, columns: Sequence[pl.Series], *, table: str) -> "Groups":
        """Every combination of values that these rows hold."""
        factored = [Factor.of(series) for series in columns]
        levels = [_levels(series, column, table) for series, column in zip(columns, factored, strict=True)]
        codes = np.column_stack([known.codes(column) for known, column in zip(levels, factored, strict=True)])
        members = pl.DataFrame(codes[(codes >= 0).all(axis=1)], orient="row").unique().sort(pl.all()).to_numpy()
        names = [series.name for series in columns]
        if not 2 <= len(members) <= _MAX_GROUPS:
            raise InputError(
                "too_many_groups" if len(members) > 1 else "one_group",
                f"Crossed, {listing(names)} make {len(members)} groups in {table}; from 2 to {_MAX_GROUPS} can be "
                "compared. Choose other columns, or merge rare values.",
                field="protected",
            )
        return cls(columns=names, levels=levels, members=members)

    @property
    def count(self) -> int:
        return len(self.members)

    def encode(self, columns: Sequence[pl.Series], *, table: str) -> tuple[Ints, Ints]:
        """Each row's group, and its level in each column."""
        factored = [Factor.of(series) for series in columns]
        codes = np.column_stack([known.codes(column) for known, column in zip(self.levels, factored, strict=True)])
        groups = np.where((codes == MISSING).any(axis=1) & (codes != UNSEEN).all(axis=1), self.count, UNSEEN)
        for group, member in enumerate(self.members):
            groups[(codes == member).all(axis=1)] = group
        if (groups == UNSEEN).any():
            row = int(np.argmax(groups == UNSEEN))
            values = ", ".join(f"{column.name}={column.texts[column.index[row]]!r}" for column in factored)
            raise InputError(
                "unseen_group",
                f"Row {row + 1} of {table} is in the group {values}, which no labelled training row is in. Add "
                "training rows of that group, or merge it with another in both tables.",
                field="protected",
                row=row + 1,
            )
        return groups, codes

    def describe(self, group: int) -> dict[str, str | None]:
        if group == self.count:
            return dict.fromkeys(self.columns)
        return {
            name: levels.names[code]
            for name, levels, code in zip(self.columns, self.levels, self.members[group], strict=True)
        }

    def name(self, group: int) -> str:
        return ", ".join(f"{column}={value or 'unknown'}" for column, value in self.describe(group).items())

    def alone(self, place: int, attributes: Ints) -> tuple["Groups", Ints]:
        """The groups of one protected column, and the rows' codes among them, whatever other values they lack."""
        count = len(self.levels[place].names)
        single = Groups(columns=[self.columns[place]], levels=[self.levels[place]], members=np.arange(count)[:, None])
        return single, np.where(attributes[:, place] == MISSING, count, attributes[:, place])

    def values(self) -> list[list[str]]:
        """Each group's value in each column."""
        return [[str(value) for value in self.describe(group).values()] for group in range(self.count)]


def _levels(series: pl.Series, column: Factor, table: str) -> Levels:
    names = list(column.counts())
    if len(names) < 2:
        held = f"only {names[0]!r}" if names else "no values"
        message = f"Protected column {series.name!r} holds {held} in {table}. Fairness needs two groups to compare."
        raise InputError("one_group", message, field="protected")
    if len(names) > (_MAX_VALUES if column_type(series) == "category" else _MAX_NUMBERS):
        message = (
            f"Protected column {series.name!r} has {len(names)} different values, too many to compare. Put them in a "
            "few bands first, such as under 40 and 40 or over."
        )
        raise InputError("too_many_groups", message, field="protected")
    return Levels(names)
