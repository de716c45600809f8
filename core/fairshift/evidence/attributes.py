"""One protected or monitored attribute: recorded as values, cut into bands, or known only by probability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress
from typing import TypeVar

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table
from fairshift.evidence.membership import ROUNDING, Division
from fairshift.evidence.roles import POPULATION
from fairshift.features.aliases import find_aliases
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels
from fairshift.features.values import column_in, range_names
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.spec import ReviewOptions, Value
from fairshift.tables import as_numbers, column_key, column_type, holds_numbers, spelling_of

# Beyond these, groups are too small to compare, and the column is most likely a raw measurement such as age.
MAX_VALUES = 50
_MAX_NUMBERS = 20
# Chances that were rounded to two places may pass 1 by half a point each. More than this is not rounding.
_MOST_OVER_ONE = 0.011
RARE_VALUE = "(rare value"
"""How the name starts that a report gives a value of too few rows, as in `(rare value 1)`."""
_CHANCES = "group_probabilities"
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Attribute:
    name: str
    levels: Levels
    edges: list[float] = field(default_factory=list)
    """Where a number is cut into bands. An edge belongs to the band above it."""
    chance_columns: list[str] = field(default_factory=list)
    """For an inferred attribute, each level's column. If there is just one, a second level holds everyone else."""
    reference: int | None = None
    monitored: bool = False

    @property
    def count(self) -> int:
        return len(self.levels.names)

    @property
    def is_inferred(self) -> bool:
        return bool(self.chance_columns)

    def is_in(self, frame: pl.DataFrame) -> bool:
        return has_column(frame, self.name) or any(has_column(frame, name) for name in self.chance_columns)

    def read(self, frame: pl.DataFrame, *, table: str, field: str) -> tuple[Ints, Floats | None]:
        """Each row's level, MISSING or UNSEEN; and for an inferred attribute its chances, of which that is the
        likeliest. A table without the chances may hold the attribute itself."""
        if any(has_column(frame, name) for name in self.chance_columns) or (self.is_inferred and not self.is_in(frame)):
            chances = self._chances(frame, table)
            return np.where(chances.any(1), chances.argmax(1), MISSING).astype(np.int32), chances
        codes = self.levels.codes(_factor(column_in(frame, self.name, field=field, table=table), self.edges, table))
        if not self.is_inferred:
            return codes, None
        codes = np.where(codes == UNSEEN, 1 if len(self.chance_columns) == 1 else MISSING, codes)
        return codes, (codes[:, None] == np.arange(self.count)).astype(float)

    def _chances(self, frame: pl.DataFrame, table: str) -> Floats:
        columns = [column_in(frame, name, field=_CHANCES, table=table) for name in self.chance_columns]
        with naming_table(table, _CHANCES):
            chances = np.column_stack(list(map(as_numbers, columns)))
        blank, total = np.isnan(chances), np.nansum(chances, axis=1)
        faults = {
            "negative": (chances < 0).any(1),
            "over_one": total > 1 + _MOST_OVER_ONE,
            "partial": blank.any(1) & ~blank.all(1) & (total < 1 - ROUNDING),
        }
        if (wrong := np.any(list(faults.values()), axis=0)).any():
            row, names = int(wrong.argmax()), [series.name for series in columns]
            fault = next(fault for fault, rows in faults.items() if rows[row])
            raise InputError(
                "invalid_probabilities.row", field=_CHANCES, row=row + 1, table=table, fault=fault, names=names
            )
        if len(columns) == 1:
            chances = np.column_stack([chances, np.maximum(1 - chances, 0)])
        return np.nan_to_num(chances)


def fit_attributes(
    options: ReviewOptions, protected: Sequence[str], frames: Sequence[pl.DataFrame], *, table: str
) -> list[Attribute]:
    """The protected attributes, then the monitored ones, with the values that they have in these frames.

    `table` names the first frame. A second is a job's population.
    """
    names = [*protected, *options.monitor]
    if len({column_key(name) for name in names}) < len(names):
        raise InputError("invalid_spec.attribute_twice", field="monitor" if options.monitor else "protected")
    references = _by_attribute(options.reference, names, "reference")
    bands = _by_attribute(options.bands, names, "bands")
    chances = _by_attribute(options.group_probabilities, names, _CHANCES)
    attributes = []
    for place, name in enumerate(names):
        role = "protected" if place < len(protected) else "monitor"
        if name in chances and name in bands:
            raise InputError("invalid_spec.inferred_bands", field="bands", name=name)
        if name in chances:
            attribute = _inferred(name, chances[name], frames[0], table)
        else:
            having = [frames[0], *(frame for frame in frames[1:] if has_column(frame, name))]
            columns = [column_in(frame, name, field=role, table=table) for frame in having]
            if len(set(edges := sorted(bands.get(name, [])))) < len(edges):
                raise InputError("invalid_spec.edge_twice", field="bands", name=name)
            attribute = _recorded(columns, edges, role, table)
        reference = _reference(attribute, references[name], table) if name in references else None
        attributes.append(replace(attribute, reference=reference, monitored=role == "monitor"))
    return attributes


def has_column(frame: pl.DataFrame, name: str) -> bool:
    return column_key(name) in map(column_key, frame.columns)


def _by_attribute(given: Mapping[str, T], names: list[str], option: str) -> dict[str, T]:
    known = {column_key(name): name for name in names}
    for name in given:
        if column_key(name) not in known:
            raise InputError("invalid_spec.no_attribute", field=option, name=name, names=names)
    return {known[column_key(name)]: value for name, value in given.items()}


def _factor(series: pl.Series, edges: list[float], table: str) -> Factor:
    if not edges:
        return Factor.of(series)
    if column_type(series) == "category" and not holds_numbers(series):
        raise InputError("invalid_spec.bands_without_numbers", field="bands", name=series.name, table=table)
    with naming_table(table, "bands"):
        numbers, names = as_numbers(series), range_names(edges)
    index = np.where(np.isnan(numbers), len(names), np.searchsorted(edges, numbers, side="right"))
    return Factor(name=series.name, texts=[*names, None], index=index, declared=True)


def _recorded(columns: list[pl.Series], edges: list[float], role: str, table: str) -> Attribute:
    factors = [_factor(columns[0], edges, table), *(_factor(other, edges, POPULATION) for other in columns[1:])]
    held, name = reduce(Factor.followed_by, factors).counts, columns[0].name
    names = [band for band in range_names(edges) if band in held] if edges else list(held)
    if len(names) < 2:
        option = "bands" if edges else role
        raise InputError("one_group.attribute", field=option, role=role, name=name, held=names, table=table)
    if len(names) > (MAX_VALUES if column_type(columns[0]) == "category" else _MAX_NUMBERS):
        raise InputError("too_many_groups.attribute", field=role, name=name, held=len(names), has_bands=bool(edges))
    return Attribute(name=name, levels=Levels(names) if edges else _masked(names, factors), edges=edges)


def _masked(names: list[str], tables: list[Factor]) -> Levels:
    """A value that too few rows have in every table is still a group, but comes last and goes by a number."""
    levels = Levels(names)
    rows = np.max([np.bincount(codes[codes >= 0], minlength=len(names)) for codes in map(levels.codes, tables)], axis=0)
    common, rare = (list(compress(names, kept)) for kept in (rows >= LEAST_ROWS, rows < LEAST_ROWS))
    levels = Levels(common + rare, aliases=find_aliases(names))
    levels.names[len(common) :] = [f"{RARE_VALUE} {number})" for number in range(1, len(rare) + 1)]
    return levels


def _inferred(name: str, by_value: Mapping[str, str], frame: pl.DataFrame, table: str) -> Attribute:
    values, columns = list(by_value), list(by_value.values())
    if len({column_key(column) for column in columns}) < len(columns) or len(values) > _MAX_NUMBERS:
        raise InputError("invalid_spec.probability_columns", field=_CHANCES, name=name, most=_MAX_NUMBERS)
    levels = Levels(values if len(values) > 1 else [values[0], f"not {values[0]}"])
    attribute = Attribute(name=name, levels=levels, chance_columns=columns)
    codes, chances = attribute.read(frame, table=table, field=_CHANCES)
    division = Division(
        first=0, count=attribute.count, codes=np.where(codes < 0, attribute.count, codes), chances=chances
    )
    if not (identified := division.to_loadings(np.ones(len(frame))).any(0)).all():
        level = levels.names[int(identified.argmin())]
        raise InputError("invalid_probabilities.collinear", field=_CHANCES, table=table, name=name, level=level)
    return attribute


def _reference(attribute: Attribute, value: Value, table: str) -> int:
    if (code := attribute.levels.code(spelling_of(value))) < 0:
        name, held = attribute.name, attribute.levels.names
        raise InputError("invalid_reference.absent", field="reference", name=name, value=value, table=table, held=held)
    return code
