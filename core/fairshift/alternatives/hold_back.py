"""The rows that no candidate sees."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from fairshift.evidence.overlap import match_rows
from fairshift.evidence.roles import TRAINING
from fairshift.evidence.samples import Sample, TrainingData
from fairshift.evidence.weights import counted_tables
from fairshift.numerics.arrays import Bools, Ints, cross
from fairshift.tables import Table


@dataclass(frozen=True, kw_only=True)
class Tables:
    """A job's tables."""

    train: Table
    population: pl.DataFrame | None
    test: pl.DataFrame | None
    weightless_rows: dict[str, int] = field(default_factory=dict)

    @contextmanager
    def counted(self, weight: str | None) -> Iterator["Tables"]:
        """As `counted_tables`."""
        with counted_tables(weight, self.train.frame, self.population, self.test) as own:
            yield Tables(
                train=replace(self.train, frame=own.train),
                population=own.population,
                test=own.test,
                weightless_rows=self.weightless_rows | own.weightless_rows,
            )


@dataclass(frozen=True, kw_only=True)
class HeldBack:
    """A random share of the applicants, with their groups, decisions and outcomes in the same proportions."""

    in_file: Bools
    """Over the rows of the training file."""
    in_population: Bools | None
    """Over the population rows, which may be those of the training file. None if there are none."""

    @classmethod
    def draw(cls, data: TrainingData, share: float) -> Self:
        # A stream of its own: the jobs draw their folds from the seed itself.
        rng = np.random.default_rng([data.spec.seed, 1])
        kinds = np.zeros(len(data.frame), np.int64)
        kinds[data.origins] = 1 + cross([_group_codes(data.train), data.train.labels.astype(np.int64)])
        if data.population is None:
            return cls(in_file=_evenly(kinds, share, rng), in_population=None)
        if data.holds_everyone and (old := data.old_decisions) is not None:
            held = _evenly(cross([kinds, _group_codes(data.population), old.approved + 2 * old.by_lot]), share, rng)
            return cls(in_file=held, in_population=held)
        in_file, in_population = _evenly(kinds, share, rng), _evenly(_group_codes(data.population), share, rng)
        # Someone who is in both files must be held back from both, or from neither.
        places = _places_in(data.population, data)
        in_population[places[places >= 0]] = in_file[places >= 0]
        return cls(in_file=in_file, in_population=in_population)

    @classmethod
    def everyone(cls, data: TrainingData) -> Self:
        population = None if data.population is None else np.ones(len(data.population), bool)
        return cls(in_file=np.ones(len(data.frame), bool), in_population=population)

    def rest_of(self, tables: Tables) -> Tables:
        population = tables.population
        if population is not None and self.in_population is not None:
            population = population.filter(~self.in_population)
        train = replace(tables.train, frame=tables.train.frame.filter(~self.in_file))
        return replace(tables, train=train, population=population)


def _evenly(strata: Ints, share: float, rng: np.random.Generator) -> Bools:
    """A systematic sample of the rows, sorted by stratum. A row that is the only one of its kind is left to the fit."""
    order = np.lexsort([rng.random(len(strata)), strata])
    held = np.empty(len(strata), bool)
    held[order] = np.diff(np.floor(np.arange(len(strata) + 1) * share + rng.random())) > 0
    return held & (np.bincount(strata)[strata] > 1)


def _group_codes(sample: Sample) -> Ints:
    levels = [] if sample.attributes is None else [column - column.min() for column in sample.attributes.T]
    return cross([np.zeros(len(sample), np.int64), *levels])


def _places_in(population: Sample, data: TrainingData) -> Ints:
    """The place among the population rows of each row of the training file, told by content; −1 if it has none."""
    by_group, places = population.groups is not None, np.full(len(data.frame), -1)
    places[data.origins] = match_rows(*(each.fingerprints(with_groups=by_group) for each in (data.train, population)))
    unlabelled = np.setdiff1d(np.arange(len(data.frame)), data.origins)
    free = np.setdiff1d(np.arange(len(population)), places)
    if len(unlabelled) and len(free):
        rows = data.encoder.encode(data.frame[unlabelled], table=TRAINING)
        found = match_rows(rows.fingerprints, population.rows.fingerprints[free])
        places[unlabelled] = np.where(found >= 0, free[found], -1)
    return places
