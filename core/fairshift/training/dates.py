"""The application dates of a job's tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.attributes import has_column
from fairshift.evidence.roles import POPULATION, TEST, TRAINING
from fairshift.evidence.samples import TrainingData
from fairshift.evidence.times import read_times
from fairshift.numerics.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class JobDates:
    """Days since 1970, with NaN for a row that has no date."""

    column: str
    file: Floats
    """Of the training file, with or without an outcome."""
    train: Floats
    population: Floats | None
    test: Floats | None
    """These two are None where there is no such table, or it lacks the column."""


def read_job_dates(data: TrainingData, population: pl.DataFrame | None, test: pl.DataFrame | None) -> JobDates | None:
    """None without `time`."""
    if (column := data.spec.time) is None:
        return None

    def read(frame: pl.DataFrame | None, table: str) -> Floats | None:
        if frame is None or not has_column(frame, column):
            return None
        return read_times(data.rules.apply(frame), column, table=table)

    in_file = read_times(data.frame, column, table=TRAINING)
    train = in_file[data.origins]
    if len(np.unique(train[~np.isnan(train)])) < 2:
        message = (
            f"The rows with an outcome have fewer than two different dates in {column!r}, so none are later than the "
            "others to validate on. Name the column of application dates, or leave time out."
        )
        raise InputError("one_date", message, field="time")
    everyone = in_file if data.holds_everyone else read(population, POPULATION)
    return JobDates(column=column, file=in_file, train=train, population=everyone, test=read(test, TEST))
