"""A running book, and its loans with their outcomes at the horizon."""

import numpy as np
import polars as pl

from fairshift.spec import Spec
from fairshift.synthetic import running_book
from fairshift.training.plan import load_tables

BOOK = running_book(12_000)
ROWS, SPEC = BOOK.applications, BOOK.spec
IS_LOAN = (ROWS["decision"] == "approved").to_numpy()
TRUE_RATE = BOOK.fates["bad"].to_numpy()[IS_LOAN].mean()


def without(*options):
    return {name: value for name, value in SPEC.items() if name not in options}


def loaded(spec=SPEC, rows=ROWS, population=None):
    spec = Spec.parse(spec).resolve(has_population=population is not None, has_test=False)
    return load_tables(spec, rows, population, None)


def bad_rate(data):
    return 1 - np.average(data.train.labels, weights=data.train.weights)


def first(condition, rows=ROWS):
    """The number, from 1, of the first row that meets it."""
    return rows.select(condition.fill_null(False).arg_max()).item() + 1


def changed(row, column, value, rows=ROWS):
    is_row = pl.int_range(1, pl.len() + 1) == row
    return rows.with_columns(pl.when(is_row).then(pl.lit(value)).otherwise(column).alias(column))
