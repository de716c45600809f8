"""From scikit-learn's arguments (X, y and the rest) to the named tables that the library trains on and scores."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning

from fairshift.errors import InputError
from fairshift.estimators.folds import cut_by_folds, unwrap
from fairshift.estimators.outcomes import outcome_column
from fairshift.evidence.roles import columns_with_roles, probability_columns
from fairshift.report import Caution
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import as_frame, column_key, find_column, require_aligned


@dataclass(frozen=True, kw_only=True)
class FitTables:
    frame: pl.DataFrame
    """X, with the protected columns and the label beside it."""
    population: pl.DataFrame | None
    label: str
    protected: list[str]
    input_order: list[str]
    """The names of X's columns, in order: x0, x1 and so on if it had none."""
    doubts: list[Caution]
    """Signs that the arguments are not what the caller meant. Each rules out a favourable verdict."""


def read_arguments(
    X: Any, y: Any, sensitive_features: Any, X_population: Any, sensitive_features_population: Any, *, estimator: str
) -> FitTables:
    inputs = as_table(X)
    if not inputs.width:
        message = f"X has 0 feature(s) (shape={np.shape(X)}) while a minimum of 1 is required."
        raise InputError("no_features", message, field="features")
    protected = _protected(inputs, sensitive_features, "sensitive_features")
    label = outcome_column(y, len(inputs))
    if isinstance(y, np.ndarray) and y.ndim == 2:
        # scikit-learn's convention, in the words that its users filter on.
        message = "A column-vector y was passed when a 1d array was expected. It was read as y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    if not has_names(y) or label.name in protected.columns:
        label = label.alias(_free_name("label", [*inputs.columns, *protected.columns]))
    doubts = []

    rows, groups, population = unwrap(X_population), unwrap(sensitive_features_population), None
    if rows is not None:
        population = _population_inputs(rows, inputs.columns, named=has_names(X), estimator=estimator)
        if groups is not None:
            population = _beside(population, _population_groups(population, groups, protected.columns))
        require_aligned({"X_population": rows, "sensitive_features_population": groups})
        doubts += cut_by_folds(X_population, len(population), len(inputs))
    elif groups is not None:
        field = "sensitive_features_population"
        raise InputError("invalid_table", f"{field} was given without X_population.", field=field)
    return FitTables(
        frame=_beside(inputs, protected.with_columns(label)),
        population=population,
        label=label.name,
        protected=protected.columns,
        input_order=inputs.columns,
        doubts=doubts,
    )


def with_sample_weight(tables: FitTables, sample_weight: Any) -> tuple[FitTables, str]:
    """The tables with the weights as a column of the training rows, and that column's name."""
    rows = len(tables.frame)
    weights = as_frame(np.full(rows, sample_weight) if np.isscalar(sample_weight) else sample_weight)
    if weights.shape != (rows, 1):
        message = f"sample_weight must be one column of {rows:,} values, as X has rows."
        raise InputError("invalid_table", message, field="sample_weight")
    taken = [*tables.frame.columns, *([] if tables.population is None else tables.population.columns)]
    name = _free_name("sample_weight", taken)
    return replace(tables, frame=tables.frame.with_columns(weights.to_series().alias(name))), name


def naming_inputs(spec: Spec, tables: FitTables) -> Spec:
    """To put a column in X is to name it as an input, unless a parameter gives it another role."""
    if spec.features is not None:
        return spec
    taken = {column_key(name) for name in columns_with_roles(spec) if name}
    return spec.model_copy(
        update={"allow_inputs": [name for name in tables.input_order if column_key(name) not in taken]}
    )


def attributes_of(sensitive: list[str], options: ReviewOptions) -> list[str]:
    """The protected attributes, where some sensitive features may be the probabilities of one."""
    chances = set(map(column_key, probability_columns(options)))
    inferred = [name for name in options.group_probabilities if name not in options.monitor]
    return [*inferred, *(name for name in sensitive if column_key(name) not in chances and name not in inferred)]


def named_as_in_training(X: Any, input_order: list[str], *, estimator: str, argument: str = "X") -> pl.DataFrame:
    """A table that names its columns is taken at its word. An array's columns are the training X's, in order."""
    frame = as_table(X)
    if has_names(X):
        return frame
    if frame.width != len(input_order):
        message = (
            f"{argument} has {frame.width} features, but {estimator} is expecting {len(input_order)} features as input."
        )
        hint = " Reshape your data with reshape(1, -1) if it is one row." if frame.width == 1 else ""
        raise InputError("invalid_table", message + hint, field=argument)
    return frame.rename(dict(zip(frame.columns, input_order, strict=True)))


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


def _population_inputs(rows: Any, input_order: list[str], *, named: bool, estimator: str) -> pl.DataFrame:
    inputs = named_as_in_training(rows, input_order, estimator=estimator, argument="X_population")
    if not named and set(inputs.columns).isdisjoint(input_order):
        message = (
            "X_population has named columns and X has none, so they were not prepared alike. In a Pipeline, turn on "
            'metadata routing and set transform_input=["X_population"]. Otherwise give both as frames or as arrays.'
        )
        raise InputError("population_unlike_training", message, field="population")
    return inputs


def _population_groups(inputs: pl.DataFrame, given: Any, names: list[str]) -> pl.DataFrame:
    field = "sensitive_features_population"
    hint = " In cross-validation, wrap both in fairshift.keep_whole."
    protected = _protected(inputs, given, field, hint)
    if protected.width != len(names):
        message = f"{field} must have {len(names)} columns, as sensitive_features has."
        raise InputError("invalid_table", message, field=field)
    if set(protected.columns) == set(names):
        return protected
    return protected.rename(dict(zip(protected.columns, names, strict=True)))


def _protected(inputs: pl.DataFrame, given: Any, field: str, hint: str = "") -> pl.DataFrame:
    if isinstance(given, str):
        return inputs.select(inputs[find_column(inputs.columns, given, field=field, table="X")])
    frame = as_frame(given)
    if len(frame) != len(inputs):
        message = f"{field} has {len(frame):,} rows, and its X has {len(inputs):,}.{hint}"
        raise InputError("invalid_table", message, field=field)
    if has_names(given):
        return frame
    names = [_free_name(f"sensitive_feature_{place}", inputs.columns) for place in range(frame.width)]
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"{name}_", taken) if column_key(name) in map(column_key, taken) else name


def _beside(inputs: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """A column of X under a protected column's or the label's name is that column, and so no input."""
    replaced = set(map(column_key, added.columns))
    return pl.DataFrame([column for column in inputs if column_key(column.name) not in replaced] + added.get_columns())
