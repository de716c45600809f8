"""One protected or monitored attribute: recorded as values, cut into bands, or known only by probability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import compress, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.membership import ROUNDING, Division
from fairshift.evidence.roles import POPULATION
from fairshift.features.aliases import find_aliases
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels
from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.spec import ReviewOptions, Value
from fairshift.tables import as_numbers, category_of, column_key, column_type, find_column
from fairshift.wording import did_you_mean, listing

# Beyond these, groups are too small to compare, and the column is most likely a raw measurement such as age.
MAX_VALUES = 50
_MAX_NUMBERS = 20
# Chances that were rounded to two places may pass 1 by half a point each. More than this is not rounding.
_MOST_OVER_ONE = 0.011
RARE_VALUE = "(rare value"
"""How the name starts that a report gives a value of too few rows, as in `(rare value 1)`."""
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
        series = frame[find_column(frame.columns, self.name, field=field, table=table)]
        codes = self.levels.codes(_factor(series, self.edges, table))
        if not self.is_inferred:
            return codes, None
        codes = np.where(codes == UNSEEN, 1 if len(self.chance_columns) == 1 else MISSING, codes)
        return codes, (codes[:, None] == np.arange(self.count)).astype(float)

    def _chances(self, frame: pl.DataFrame, table: str) -> Floats:
        names = [
            find_column(frame.columns, name, field="group_probabilities", table=table) for name in self.chance_columns
        ]
        chances = np.column_stack([_numbers(frame[name], table, "group_probabilities") for name in names])
        blank, total = np.isnan(chances), np.nansum(chances, axis=1)
        faults = {
            "has a negative probability": (chances < 0).any(1),
            "has probabilities that add up to more than 1": total > 1 + _MOST_OVER_ONE,
            "has only some of its probabilities": blank.any(1) & ~blank.all(1) & (total < 1 - ROUNDING),
        }
        if (wrong := np.any(list(faults.values()), axis=0)).any():
            row = int(wrong.argmax())
            fault = next(text for text, rows in faults.items() if rows[row])
            message = (
                f"Row {row + 1} of {table} {fault} in {listing(names)}. Give each as a number from 0 to 1, and not "
                "as a percentage, or leave them all empty."
            )
            raise InputError("invalid_probabilities", message, field="group_probabilities", row=row + 1)
        if len(names) == 1:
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
        message = "A column is named twice in protected and monitor. Name it once."
        raise InputError("invalid_spec", message, field="monitor" if options.monitor else "protected")
    references = _by_attribute(options.reference, names, "reference")
    bands = _by_attribute(options.bands, names, "bands")
    chances = _by_attribute(options.group_probabilities, names, "group_probabilities")
    attributes = []
    for place, name in enumerate(names):
        role = "protected" if place < len(protected) else "monitor"
        if name in chances:
            if name in bands:
                raise InputError(
                    "invalid_spec", f"{name!r} is known by probability, so it has no bands.", field="bands"
                )
            attribute = _inferred(name, chances[name], frames[0], table)
        else:
            columns = [frames[0][find_column(frames[0].columns, name, field=role, table=table)]]
            columns += [
                frame[find_column(frame.columns, name, field=role, table=table)]
                for frame in frames[1:]
                if has_column(frame, name)
            ]
            attribute = _recorded(columns, _edges(name, bands.get(name, [])), role, table)
        reference = _reference(attribute, references[name], table) if name in references else None
        attributes.append(replace(attribute, reference=reference, monitored=role == "monitor"))
    return attributes


def has_column(frame: pl.DataFrame, name: str) -> bool:
    return column_key(name) in map(column_key, frame.columns)


def band_names(edges: Sequence[float]) -> list[str]:
    texts = [f"{edge:.15g}" for edge in edges]
    return [
        f"<{texts[0]}",
        *(f"{low} to <{high}" for low, high in pairwise(texts)),
        f"{texts[-1]}+",
    ]


def _by_attribute(given: Mapping[str, T], names: list[str], option: str) -> dict[str, T]:
    known = {column_key(name): name for name in names}
    for name in given:
        if column_key(name) not in known:
            message = (
                f"{option} names {name!r}, which is neither in protected nor in monitor.{did_you_mean(name, names)}"
            )
            raise InputError("invalid_spec", message, field=option)
    return {known[column_key(name)]: value for name, value in given.items()}


def _edges(name: str, given: list[float]) -> list[float]:
    if len(set(given)) < len(given):
        raise InputError("invalid_spec", f"bands gives the same edge twice for {name!r}.", field="bands")
    return sorted(given)


def _numbers(series: pl.Series, table: str, option: str) -> Floats:
    try:
        return as_numbers(series)
    except InputError as error:
        message = f"{option} needs numbers in column {series.name!r} of {table}. {error.message}"
        raise InputError(error.code, message, field=option, row=error.row) from None


def _factor(series: pl.Series, edges: list[float], table: str) -> Factor:
    if not edges:
        return Factor.of(series)
    numbers, names = _numbers(series, table, "bands"), band_names(edges)
    index = np.where(np.isnan(numbers), len(names), np.searchsorted(edges, numbers, side="right"))
    return Factor(name=series.name, texts=[*names, None], index=index, declared=True)


def _recorded(columns: list[pl.Series], edges: list[float], role: str, table: str) -> Attribute:
    factors = [_factor(columns[0], edges, table), *(_factor(other, edges, POPULATION) for other in columns[1:])]
    held, name = reduce(Factor.followed_by, factors).counts(), columns[0].name
    names = [band for band in band_names(edges) if band in held] if edges else list(held)
    subject = f"{'Protected' if role == 'protected' else 'Monitored'} column {name!r}"
    if len(names) < 2:
        message = (
            f"{subject} holds {f'only {names[0]!r}' if names else 'no values'} in {table}. Fairness needs two groups "
            "to compare."
        )
        raise InputError("one_group", message, field="bands" if edges else role)
    if len(names) > (MAX_VALUES if column_type(columns[0]) == "category" else _MAX_NUMBERS):
        remedy = "Give fewer bands." if edges else "Merge them, or cut a number into a few groups with bands."
        message = f"{subject} has {len(names)} different values, too many to compare. {remedy}"
        raise InputError("too_many_groups", message, field=role)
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
        message = f"Give {name!r} at most {_MAX_NUMBERS} values, each with a column of its own."
        raise InputError("invalid_spec", message, field="group_probabilities")
    levels = Levels(values if len(values) > 1 else [values[0], f"not {values[0]}"])
    attribute = Attribute(name=name, levels=levels, chance_columns=columns)
    codes, chances = attribute.read(frame, table=table, field="group_probabilities")
    division = Division(
        first=0, count=attribute.count, codes=np.where(codes < 0, attribute.count, codes), chances=chances
    )
    if not (identified := division.to_loadings(np.ones(len(frame))).any(0)).all():
        message = (
            f"In {table}, the probabilities do not tell {levels.names[int(identified.argmin())]!r} from the other "
            f"values of {name!r}: they are the same on every row, or move in step with another's."
        )
        raise InputError("invalid_probabilities", message, field="group_probabilities")
    return attribute


def _reference(attribute: Attribute, value: Value, table: str) -> int:
    if (code := attribute.levels.code(category_of(value))) < 0:
        message = (
            f"The reference of {attribute.name!r} is {value!r}, but in {table} its groups are "
            f"{listing(attribute.levels.names)}. Give one of them."
        )
        raise InputError("invalid_reference", message, field="reference")
    return code
