"""Sampling weights: how many applicants each row stands for."""

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.attributes import has_column
from fairshift.numerics.arrays import Floats
from fairshift.tables import as_numbers, find_column

# A row of weight 0 keeps this share of the mean weight, so that every cell's and group's rate stays defined.
_TRACE = 1e-9


def read_weights(frame: pl.DataFrame, name: str | None, *, table: str, required: bool = True) -> Floats | None:
    """None where no column is named, or where a table that need not have it does not."""
    if name is None or not (required or has_column(frame, name)):
        return None
    series = frame[find_column(frame.columns, name, field="weight", table=table)]
    try:
        weights = as_numbers(series)
    except InputError as error:
        raise InputError("invalid_weight", f"In {table}: {error.message}", field="weight", row=error.row) from None
    if (wrong := ~(weights >= 0)).any():
        row = int(wrong.argmax())
        fault = "no weight" if np.isnan(weights[row]) else "a negative weight"
        message = f"Row {row + 1} of {table} has {fault} in {series.name!r}. Give 1 to a row that stands for itself."
        raise InputError("invalid_weight", message, field="weight", row=row + 1)
    if not weights.any():
        raise InputError("invalid_weight", f"Every weight in {table} is zero. Check column {name!r}.", field="weight")
    return np.asarray(np.maximum(weights, _TRACE * weights.mean()))
