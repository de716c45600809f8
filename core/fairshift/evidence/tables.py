"""A job's tables as they were given, and their sampling weights. Rows that count for nothing go here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from fairshift.errors import InputError, numbering_rows
from fairshift.evidence.attributes import MAX_VALUES, has_column
from fairshift.evidence.labels import as_list, is_among
from fairshift.evidence.old_decisions import is_undecided
from fairshift.evidence.reading import frame_like_training
from fairshift.evidence.roles import POPULATION, TEST, TRAINING, unused_columns
from fairshift.features.levels import MISSING, Factor, Levels
from fairshift.features.values import column_in
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import Table, as_frame, as_numbers, find_column

# A number that cannot be a code with a leading zero, nor have a point between its thousands.
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.([0-9]{1,2}|[0-9]{4,}))?$"


@dataclass(frozen=True, kw_only=True)
class Tables:
    train: Table
    population: pl.DataFrame | None = None
    test: pl.DataFrame | None = None
    weightless_rows: dict[str, int] = field(default_factory=dict)
    """For each table that had any."""
    cautions: list[Caution] = field(default_factory=list)
    """About the other rows that were left out."""

    @classmethod
    def of(cls, spec: Spec, train: Any, population: Any = None, test: Any = None) -> Self:
        """From frames or tables, with the unused columns emptied. One that was read otherwise than the training table
        is refused."""
        own = train if isinstance(train, Table) else Table(frame=as_frame(train), notes=[])
        population, test = (frame_like_training(spec, own, other) for other in (population, test))
        frame, others = own.frame, None if population is None else population.columns

        def is_free_text(name: str) -> bool:
            return frame[name].dtype == pl.String and frame[name].drop_nulls().n_unique() > MAX_VALUES

        is_unused = unused_columns(spec, frame.columns, own.rules, others, is_free_text)
        population, test = (
            None if each is None else with_empty(each, filter(is_unused, each.columns)) for each in (population, test)
        )
        return cls(
            train=replace(own, frame=with_empty(frame, filter(is_unused, frame.columns))),
            population=population,
            test=test,
        )

    @property
    def test_rows(self) -> int:
        return 0 if self.test is None else len(self.test)

    def resolve(self, spec: Spec) -> Spec:
        return spec.resolve(has_population=self.population is not None, has_test=self.test is not None)

    @contextmanager
    def counted(self, spec: Spec) -> Iterator[Self]:
        """Without the rows of weight 0, and the applicants on whom the old policy never decided. An error that is
        raised inside gives its row's number as it was given."""
        given = {"train": self.train.frame, "population": self.population, "test": self.test}
        frames, places, weightless = {}, {}, dict(self.weightless_rows)
        for (role, frame), table in zip(given.items(), (TRAINING, POPULATION, TEST), strict=True):
            if frame is not None:
                frames[role], places[table] = counted_rows(frame, spec.weight, table=table)
                if len(frames[role]) < len(frame):
                    weightless[role] = len(frame) - len(frames[role])
        frame, cautions = frames.pop("train"), self.cautions
        if (undecided := _never_decided(frame, spec)).any():
            frame, places[TRAINING] = _without(frame, undecided), places[TRAINING][~undecided]
            cautions = [*cautions, Caution.of("undecided_rows", column=spec.incumbent, rows=undecided.sum())]
        try:
            yield replace(
                self, train=replace(self.train, frame=frame), **frames, weightless_rows=weightless, cautions=cautions
            )
        except InputError as error:
            # An error about a row of the other two tables always names its table.
            with numbering_rows(places.get(error.table or TRAINING, places[TRAINING])):
                raise


def with_empty(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """With no cells in these columns. They take no memory, and an option may still name them."""
    return frame.with_columns(pl.lit(None).alias(name) for name in names)


def read_weights(frame: pl.DataFrame, name: str, *, table: str) -> Floats:
    weights = _numbers(frame, name, table)
    if (wrong := ~(weights >= 0)).any():
        row = int(wrong.argmax())
        is_empty = bool(np.isnan(weights[row]))
        raise InputError("invalid_weight.row", field="weight", row=row + 1, table=table, name=name, is_empty=is_empty)
    return weights


def counted_rows(frame: pl.DataFrame, name: str | None, *, table: str) -> tuple[pl.DataFrame, Ints]:
    """The table as it would be had it never held its rows of weight 0, and the places that its rows had."""
    if name is None or not has_column(frame, name) or not (weightless := _numbers(frame, name, table) == 0).any():
        return frame, np.arange(len(frame))
    if weightless.all():
        raise InputError("invalid_weight.all_zero", field="weight", table=table, name=name)
    return _without(frame, weightless), np.flatnonzero(~weightless)


def _never_decided(frame: pl.DataFrame, spec: Spec) -> Bools:
    """Those who withdrew were neither approved nor declined, so they are in no approval rate. No loan is left out."""
    if spec.pending_decision is None or spec.incumbent is None:
        return np.zeros(len(frame), bool)
    decisions = column_in(frame, spec.incumbent, field="incumbent", table=TRAINING)
    statuses = column_in(frame, spec.label, field="label", table=TRAINING)
    outcomes = [*as_list(spec.positive_label), *as_list(spec.negative_label), *as_list(spec.pending_label)]
    is_blank = Levels(list(map(str, outcomes))).codes(Factor.of(statuses)) == MISSING
    is_no_loan: Bools = is_blank | is_among(statuses, spec.unselected_label)
    return is_undecided(decisions, spec.pending_decision) & is_no_loan


def _without(frame: pl.DataFrame, rows: Bools) -> pl.DataFrame:
    kept = frame.filter(~rows)

    def is_plain(cells: pl.Series) -> bool:
        return bool(cells.str.contains(_PLAIN_NUMBER).all())

    # Text in those rows alone must not make a column of counts one of categories.
    numbers = [
        cells.cast(pl.Float64)
        for cells in kept
        if cells.dtype == pl.String and is_plain(cells) and not is_plain(frame[cells.name].filter(rows))
    ]
    return kept.with_columns(numbers)


def _numbers(frame: pl.DataFrame, name: str, table: str) -> Floats:
    series = frame[find_column(frame.columns, name, field="weight", table=table)]
    try:
        return as_numbers(series)
    except InputError as error:
        raise InputError("invalid_weight.no_number", field="weight", row=error.row, table=table, cause=error) from None
