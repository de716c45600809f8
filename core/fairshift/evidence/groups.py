"""Protected groups: the attributes' values, crossed or each attribute by itself, and which groups are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.attributes import Attribute, fit_attributes, has_column
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.membership import Division, Membership
from fairshift.features.levels import MISSING, UNSEEN, Factor
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints, divide
from fairshift.report import Caution
from fairshift.spec import ReviewOptions
from fairshift.tables import find_column

MAX_GROUPS = 100
ANY = -1
"""In `members`: the group does not depend on this attribute."""


@dataclass(frozen=True, kw_only=True)
class Groups:
    """A group's number is its place in `members`."""

    attributes: list[Attribute]
    """The protected ones, then the monitored."""
    members: Ints
    """Shape (groups, attributes): each group's level in each attribute, or ANY."""
    small: Bools
    """The groups below `min_group_share`, which are compared with none."""

    @classmethod
    def fit(
        cls, options: ReviewOptions, protected: Sequence[str], frames: Sequence[pl.DataFrame], *, table: str
    ) -> "Groups":
        """The groups that these frames hold. None is small until `with_shares`."""
        attributes = fit_attributes(options, protected, frames, table=table)
        own = attributes[: len(protected)]
        if options.combine == "separately" or len(own) == 1:
            members = np.vstack([_each_level(attributes, place) for place in range(len(own))])
        else:
            _refuse_crossing(own)
            codes = np.vstack(
                [
                    np.column_stack([each.read(frame, table=table, field="protected")[0] for each in own])
                    for frame in frames
                    if all(each.is_in(frame) for each in own)
                ]
            )
            members = pl.DataFrame(codes[(codes >= 0).all(axis=1)], orient="row").unique().sort(pl.all()).to_numpy()
            members = np.pad(members, [(0, 0), (0, len(attributes) - len(own))], constant_values=ANY)
        names, crossed = [each.name for each in own], options.combine == "crossed"
        if len(members) < 2:
            raise InputError("one_group.crossed", field="protected", names=names, table=table)
        if len(members) > MAX_GROUPS:
            counts = {"groups": len(members), "most": MAX_GROUPS}
            raise InputError(
                "too_many_groups.together", field="protected", names=names, table=table, crossed=crossed, **counts
            )
        return cls(attributes=attributes, members=members, small=np.zeros(len(members), bool))

    def with_shares(self, rows: Evidence, least: float) -> "Groups":
        """Mark the groups with less than this share of the rows that know their attribute. No reference is small."""
        if not least:
            return self
        membership, weights = self.membership(rows), rows.relative_weights
        totals, small = membership.totals(weights), np.zeros(self.count, bool)
        for each in membership.divisions:
            small[each.groups] = divide(totals[each.groups], np.array(weights @ (each.codes < each.count))) < least
        groups = replace(self, small=small & ~self.is_reference)
        if not groups.compared.any():
            raise InputError("one_group.all_small", field="min_group_share", share=least)
        return groups

    @property
    def count(self) -> int:
        return len(self.members)

    @cached_property
    def columns(self) -> list[str]:
        """The protected attributes' names."""
        return [each.name for each in self.attributes if not each.monitored]

    @cached_property
    def are_crossed(self) -> bool:
        return bool((self.members[0] != ANY).sum() > 1)

    @cached_property
    def are_separate(self) -> bool:
        """There are several attributes, and a row is in one group of each."""
        return len(self._places) > 1 and not self.are_crossed

    @cached_property
    def is_reference(self) -> Bools:
        named = np.array([UNSEEN if each.reference is None else each.reference for each in self.attributes])
        return np.asarray((self.members == named).any(1))

    @cached_property
    def compared(self) -> Bools:
        """Entry (a, b): group a's rate must not be too far above group b's."""
        uses = self.members != ANY
        alike = (uses[:, None] == uses).all(2) & ~np.eye(self.count, dtype=bool)
        has_reference = (alike & self.is_reference).any(1)
        return np.asarray(alike & ~has_reference[:, None] & ~self.small[:, None] & ~self.small)

    def encode(self, frame: pl.DataFrame, *, table: str, field: str) -> tuple[Ints, Ints, Floats | None]:
        """The `groups`, `attributes` and `chances` of `Evidence`."""
        read = [each.read(frame, table=table, field=field) for each in self.attributes]
        codes, chances = np.column_stack([levels for levels, _ in read]), [each for _, each in read if each is not None]
        places = self._places if self.are_crossed else self._places[:1]
        groups = np.where((codes[:, places] == MISSING).any(axis=1), self.count, UNSEEN)
        for group, member in enumerate(self.members[:, places]):
            if (member != ANY).all():
                groups[(codes[:, places] == member).all(axis=1)] = group
        if (unseen := (groups == UNSEEN) | (codes == UNSEEN).any(axis=1)).any():
            row = int(unseen.argmax())
            raise self._unseen_group(frame, row, np.flatnonzero(codes[row] == UNSEEN).tolist() or places, table)
        return groups, codes, np.hstack(chances) if chances else None

    def membership(self, rows: Evidence) -> Membership:
        if self.are_crossed:
            divisions = [Division(first=0, count=self.count, codes=rows.groups)]
            return Membership(divisions=divisions, compared=self.compared)
        divisions, starts = [], np.cumsum([0, *(each.count * each.is_inferred for each in self.attributes)])
        for place in self._places:
            count, codes = self.attributes[place].count, rows.attributes[:, place]
            chances = None
            if self.attributes[place].is_inferred and rows.chances is not None:
                chances = rows.chances[:, starts[place] : starts[place + 1]]
            first, codes = int(np.argmax(self.members[:, place] != ANY)), np.where(codes == MISSING, count, codes)
            divisions.append(Division(first=first, count=count, codes=codes, chances=chances))
        return Membership(divisions=divisions, compared=self.compared)

    def describe(self, group: int) -> dict[str, str | None]:
        """The group's value in each attribute that it depends on; None in each for the unknown group."""
        if group == self.count:
            return dict.fromkeys(self.describe(0))
        levels = zip(self.attributes, self.members[group], strict=True)
        return {each.name: each.levels.names[code] for each, code in levels if code != ANY}

    def name(self, group: int) -> str:
        return ", ".join(f"{column}={value or 'unknown'}" for column, value in self.describe(group).items())

    @property
    def small_names(self) -> list[str]:
        return [self.name(group) for group in range(self.count) if self.small[group]]

    def of_attribute(self, place: int) -> "Groups":
        """The groups of one attribute, all compared both ways, on every row that has its value."""
        members = _each_level(self.attributes, place)
        attributes = [replace(each, reference=None) for each in self.attributes]
        return Groups(attributes=attributes, members=members, small=np.zeros(len(members), bool))

    def alone(self, place: int, attributes: Ints) -> tuple["Groups", Ints]:
        """`of_attribute`, with each row's group among those, or its likeliest."""
        single = self.of_attribute(place)
        return single, np.where(attributes[:, place] == MISSING, single.count, attributes[:, place])

    def beside(self, rows: EncodedRows, attributes: Ints) -> EncodedRows:
        """The rows with each protected attribute as a further category, for models that no decision depends on."""
        for place in self._places:
            single, codes = self.alone(place, attributes)
            rows = rows.with_category(codes, single.count + 1)
        return rows

    def about_unread_columns(self, frame: pl.DataFrame) -> list[Caution]:
        return [
            Caution.of("recorded_group_unused", column=each.name)
            for each in self.attributes
            if each.is_inferred and has_column(frame, each.name) and has_column(frame, each.chance_columns[0])
        ]

    def values(self) -> list[list[str]]:
        """Each group's value in each protected column; empty in a column that it does not depend on."""
        return [[self.describe(group).get(name) or "" for name in self.columns] for group in range(self.count)]

    @cached_property
    def _places(self) -> list[int]:
        """The attributes that some group depends on."""
        return np.flatnonzero((self.members != ANY).any(0)).tolist()

    def _unseen_group(self, frame: pl.DataFrame, row: int, places: list[int], table: str) -> InputError:
        names = [
            find_column(frame.columns, self.attributes[place].name, field="protected", table=table) for place in places
        ]
        values = {name: Factor.of(frame[name].slice(row, 1)).texts[0] for name in names}
        return InputError("unseen_group.row", field="protected", row=row + 1, table=table, values=values)


def _each_level(attributes: list[Attribute], place: int) -> Ints:
    members = np.full((attributes[place].count, len(attributes)), ANY)
    members[:, place] = np.arange(len(members))
    return members


def _refuse_crossing(attributes: list[Attribute]) -> None:
    for each in attributes:
        if each.is_inferred or each.reference is not None:
            raise InputError(
                "invalid_spec.not_crossed", field="group_probabilities" if each.is_inferred else "reference"
            )
