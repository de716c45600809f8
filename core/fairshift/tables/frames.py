"""Tables that are already in memory, whatever library made them, as Polars frames."""

import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import category_of
from fairshift.tables.names import column_key, literal_name
from fairshift.tables.numbers import FLOAT_EXACT_BOUND, INT64_BOUND, LOOKS_GROUPED
from fairshift.tables.rules import CellRules
from fairshift.tables.table import Table


def as_frame(X: Any) -> pl.DataFrame:
    """A `Table`, a pandas or Polars frame or series, an array, a dict of columns, or a list of rows or dicts.

    Columns that have no name are called x0, x1 and so on.
    """
    if isinstance(X, Table):
        X = X.frame
    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    if isinstance(X, pl.DataFrame):
        if pl.Object not in X.dtypes and list(map(literal_name, X.columns)) == X.columns:
            return X
        return _frame([series_of(each.name, each.to_list()) if each.dtype == pl.Object else each for each in X])
    if isinstance(X, pl.Series):
        return as_frame(X.to_frame(X.name or "x0"))
    pandas = sys.modules.get("pandas")  # whoever passes a pandas object has imported it
    if pandas and isinstance(X, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        X = pandas.DataFrame(X if isinstance(X, pandas.Series) else pandas.Series(X))
    if pandas and isinstance(X, pandas.DataFrame):
        unnamed = list(X.columns) == list(range(X.shape[1]))
        names = [f"x{name}" if unnamed else str(name) for name in X.columns]
        return _frame([_from_pandas(name, X.iloc[:, index]) for index, name in enumerate(names)])
    if isinstance(X, Mapping):
        require_aligned({str(name): values for name, values in X.items()})
        return _frame([_only_column(str(name), values) for name, values in X.items()])
    if hasattr(X, "__arrow_c_stream__"):
        return pl.DataFrame(X)
    if isinstance(X, list | tuple) and X and all(isinstance(record, Mapping) for record in X):
        keys = dict.fromkeys(key for record in X for key in record)
        return _frame([series_of(str(key), [record.get(key) for record in X]) for key in keys])
    if hasattr(X, "toarray"):
        X = X.toarray()
    # Left to itself, NumPy would turn the numbers of a list that also holds text into text.
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.dtype.names:
        return _frame([_from_array(name, array[name]) for name in array.dtype.names])
    if array.ndim not in (1, 2) or (array.ndim == 1 and array.dtype == object and _holds_rows(array)):
        raise InputError("invalid_table.shape")
    columns = array[None] if array.ndim == 1 else array.T
    return _frame([_from_array(f"x{index}", column) for index, column in enumerate(columns)])


def as_frame_like(
    X: Any, training: CellRules, *, used: Collection[str] | None = None, ignore: Collection[str] = ()
) -> pl.DataFrame:
    """`as_frame` for rows that go with a training table. A `Table` is refused if one of the columns that are `used`,
    by default all but those in `ignore`, was read otherwise than in training."""
    if isinstance(X, Table):
        keys = None if used is None else set(map(column_key, used))
        spare = [name for name in X.frame.columns if keys is not None and column_key(name) not in keys]
        X.check_read_like(training, ignore=[*ignore, *spare])
    return as_frame(X)


def series_of(name: str, values: Sequence[Any]) -> pl.Series:
    """Python values as a column. Values of several kinds become text, from which each can be read back."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        values = [_from_scalar(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds == {float}:
        return pl.Series(name, values, dtype=pl.Float64)
    if float in kinds:
        values = [None if value != value else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(name, values, dtype=pl.String)
    if kinds == {bool}:
        return pl.Series(name, values, dtype=pl.Boolean)
    if kinds <= {int, float}:
        largest = max(map(abs, filter(None, values)), default=0)
        if largest < (INT64_BOUND if kinds == {int} else FLOAT_EXACT_BOUND):
            return pl.Series(name, values, dtype=pl.Int64 if kinds == {int} else pl.Float64, strict=False)
    if all(issubclass(kind, date) for kind in kinds):
        return pl.Series(name, [value.date() if isinstance(value, datetime) else value for value in values], pl.Date)
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    try:
        text = category_of(value)
    except ValueError:
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text and re.sub(LOOKS_GROUPED, r"\g<0>0", text)


def _from_scalar(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[D]").item()
    if isinstance(value, np.float32):
        return float(str(value))  # the 0.35 that it prints as
    return value.item() if isinstance(value, np.generic) else value


def _holds_rows(array: np.ndarray) -> bool:
    return any(isinstance(value, list | tuple | np.ndarray | Mapping) for value in array)


def _only_column(name: str, values: Any) -> pl.Series:
    frame = as_frame(values)
    if frame.width != 1:
        raise InputError("invalid_table.column", field=name, column=name)
    return frame.to_series().alias(name)


def _from_array(name: str, array: np.ndarray) -> pl.Series:
    kind = array.dtype.kind
    if kind == "c":
        raise InputError("unsupported_column.complex", field=name, column=name)
    if kind == "M":
        return pl.Series(name, array.astype("datetime64[D]"))
    if kind == "m":
        return pl.Series(name, array / np.timedelta64(1, "D"))
    if kind in "biuf":
        dtype = np.float64 if kind == "f" and array.itemsize != 4 else array.dtype.newbyteorder("=")
        return pl.Series(name, np.ascontiguousarray(array, dtype=dtype))
    return series_of(name, array.tolist())


def _from_pandas(name: str, column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _from_array(name, column.to_numpy())
    if column.dtype == object:
        return series_of(name, column.where(column.notna(), None).tolist())
    places, distinct = column.factorize()  # a missing value's place is -1, which is the None put last
    series = series_of(name, [*distinct.tolist(), None]).gather(places)
    return series.cast(pl.String).cast(pl.Categorical) if column.dtype.name == "category" else series


def _frame(columns: list[pl.Series]) -> pl.DataFrame:
    for name, count in Counter(column.name for column in columns).items():
        if count > 1:
            raise InputError("duplicate_column.in_frame", field=name, column=name, count=count)
    if len({len(column) for column in columns}) > 1:
        raise InputError("invalid_table.lengths")
    return pl.DataFrame({literal_name(column.name): column for column in columns})


def require_aligned(arguments: Mapping[str, Any]) -> None:
    """Refuse pandas objects, or dicts of them, whose index labels pair the rows otherwise than their positions do.

    Rows are paired by position here and by label in pandas, so where the two differ, either may be meant.
    """
    distinct: list[tuple[str, Any]] = []
    for name, index in _indexes(arguments):
        if any(index.equals(earlier) for _, earlier in distinct):
            continue
        for earlier_name, earlier in distinct:
            if _disagree(earlier, index):
                raise InputError("misaligned_index", field=name, first=earlier_name, second=name)
        distinct.append((name, index))


def _indexes(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    pandas = sys.modules.get("pandas")  # whoever passes a pandas object has imported it
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            yield from _indexes({f"{name}[{key!r}]": column for key, column in value.items()})
        elif pandas and isinstance(value, pandas.Series | pandas.DataFrame):
            yield name, value.index


def _disagree(index: Any, other: Any) -> bool:
    if len(index) != len(other):
        return False
    # Labels may repeat, be missing or be of kinds that cannot be sorted, so they are numbered first.
    numbers, _ = index.to_flat_index().append(other.to_flat_index()).factorize()
    first, second = np.split(numbers, 2)
    if np.array_equal(np.sort(first), np.sort(second)):
        return not np.array_equal(first, second)
    # Beside a subset, the labels 0, 1, 2 of a reset copy say nothing.
    is_reset = any(each.tolist() == list(range(len(each))) for each in (index, other))
    return not is_reset and bool(np.isin(first[first != second], second).any())
