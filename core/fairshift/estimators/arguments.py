"""From scikit-learn's arguments (X, y and the rest) to the named tables that the library trains on and scores."""

import warnings
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from fairshift.errors import InputError
from fairshift.estimators.folds import unwrap
from fairshift.estimators.outcomes import outcome_column
from fairshift.evidence.roles import columns_with_roles, probability_columns
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import as_frame, column_key, find_column, require_aligned
from fairshift.wording import say


def training_table(X: Any, y: Any, sensitive_features: Any) -> tuple[pl.DataFrame, list[str], list[str], str]:
    """X with the sensitive features and y beside it; and the names of those three. An array's are x0, x1 and so on."""
    inputs = as_table(X)
    if not inputs.width:
        raise InputError("no_features.in_x", field="features", shape=np.shape(X))
    protected = _protected(inputs, sensitive_features, "sensitive_features")
    label = outcome_column(y, len(inputs))
    if isinstance(y, np.ndarray) and y.ndim == 2:
        warnings.warn(say("column_vector"), DataConversionWarning, stacklevel=3)
    if not has_names(y) or label.name in protected.columns:
        label = label.alias(_free_name("label", [*inputs.columns, *protected.columns]))
    return _beside(inputs, protected.with_columns(label)), inputs.columns, protected.columns, label.name


def population_table(
    rows: Any, groups: Any, input_order: list[str], sensitive: list[str], *, named: bool, estimator: object
) -> pl.DataFrame | None:
    """X_population with its sensitive features beside it, under training's names. `named` says that X had its own."""
    rows, groups, field = unwrap(rows), unwrap(groups), "sensitive_features_population"
    if rows is None:
        if groups is not None:
            raise InputError("invalid_table.groups_without_population", field=field)
        return None
    inputs = named_as_in_training(rows, input_order, estimator=estimator, argument="X_population")
    if not named and set(inputs.columns).isdisjoint(input_order):
        raise InputError("population_unlike_training.named", field="population")
    if groups is None:
        return inputs
    protected = _protected(inputs, groups, field)
    if protected.width != len(sensitive):
        raise InputError("invalid_table.groups_width", field=field, width=len(sensitive))
    require_aligned({"X_population": rows, field: groups})
    return _beside(inputs, protected if set(protected.columns) == set(sensitive) else _named(protected, sensitive))


def weight_column(sample_weight: Any, frame: pl.DataFrame, population: pl.DataFrame | None) -> pl.Series:
    """The training rows' weights, under a name that neither table has."""
    weights = as_frame(np.full(len(frame), sample_weight) if np.isscalar(sample_weight) else sample_weight)
    if weights.shape != (len(frame), 1):
        raise InputError("invalid_table.not_one_column", field="sample_weight", rows=len(frame))
    taken = [*frame.columns, *([] if population is None else population.columns)]
    return weights.to_series().alias(_free_name("sample_weight", taken))


def job_spec(options: dict[str, Any], review: ReviewOptions, input_order: list[str], sensitive: list[str]) -> Spec:
    # Some sensitive features may be the probabilities of one attribute.
    chances = set(map(column_key, probability_columns(review)))
    inferred = [name for name in review.group_probabilities if name not in review.monitor]
    recorded = [name for name in sensitive if column_key(name) not in chances and name not in inferred]
    spec = Spec.parse(options | {"protected": inferred + recorded})
    if spec.features is not None:
        return spec
    # To put a column in X is to name it as an input, unless a parameter gives it another role.
    taken = set(map(column_key, columns_with_roles(spec)))
    return spec.model_copy(update={"allow_inputs": [name for name in input_order if column_key(name) not in taken]})


def named_as_in_training(X: Any, input_order: list[str], *, estimator: object, argument: str = "X") -> pl.DataFrame:
    """A table that names its columns is taken at its word. An array's columns are the training X's, in order."""
    frame = as_table(X)
    if has_names(X):
        return frame
    if frame.width != len(input_order):
        sizes = {"width": frame.width, "expected": len(input_order)}
        raise InputError("invalid_table.array_width", field=argument, estimator=type(estimator).__name__, **sizes)
    return _named(frame, input_order)


def as_table(X: Any) -> pl.DataFrame:
    # One of SciPy's sparse formats is a dict, and would be taken for a dict of columns.
    return as_frame(X.toarray() if issparse(X) else X)


def has_names(table: Any) -> bool:
    if issparse(table):
        return False
    if hasattr(type(table), "column_names"):
        return True  # an Arrow table, whose `columns` are the values
    if hasattr(table, "columns"):
        return all(isinstance(name, str) for name in table.columns)
    if isinstance(table, dict | list):
        return isinstance(table, dict) or (bool(table) and isinstance(table[0], dict))
    name = getattr(table, "name", None)
    return (isinstance(name, str) and bool(name)) or bool(getattr(getattr(table, "dtype", None), "names", None))


def _protected(inputs: pl.DataFrame, given: Any, field: str) -> pl.DataFrame:
    if isinstance(given, str):
        return inputs.select(inputs[find_column(inputs.columns, given, field=field, table="X")])
    frame = as_frame(given)
    if len(frame) != len(inputs):
        raise InputError("invalid_table.groups_length", field=field, rows=len(frame), expected=len(inputs))
    if has_names(given):
        return frame
    return _named(frame, [_free_name(f"sensitive_feature_{place}", inputs.columns) for place in range(frame.width)])


def _named(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"{name}_", taken) if column_key(name) in map(column_key, taken) else name


def _beside(inputs: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """A column of X under a protected column's or the label's name is that column, and so no input."""
    replaced = set(map(column_key, added.columns))
    return pl.DataFrame([column for column in inputs if column_key(column.name) not in replaced] + added.get_columns())
