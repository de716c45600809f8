"""The scikit-learn estimators."""

import inspect
import os
import warnings
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairshift.errors import FairshiftWarning, InputError
from fairshift.features.samples import prepare
from fairshift.model import Model, Scored
from fairshift.numerics.arrays import Floats
from fairshift.report import Caution, Explanation
from fairshift.spec import Spec
from fairshift.tables import as_frame, column_key, find_column
from fairshift.training.fit import fit, one_thread
from fairshift.training.frontier import frontier, rho_frontier
from fairshift.training.plan import check_method


class _Estimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Parameters are the spec's, with `random_state` for `seed`.

    After `fit`: `model_`, `verdict_`, `certificate_`, `warnings_`, `classes_`, and `frontier_` and `rho_frontier_`,
    which are None unless `frontier` is set.
    """

    # With metadata routing on, a pipeline passes these without being asked: fit has no meaning without them.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("sensitive_features", "X_population", "sensitive_features_population"), True
    )
    algorithm: str
    _columns: list[str] | None

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any,
        X_population: Any = None,
        sensitive_features_population: Any = None,
    ) -> Self:
        """`sensitive_features` is one or more columns of values, or the name of a column of X. It is never an input."""
        inputs = as_frame(X)
        protected = _protected(inputs, sensitive_features, "sensitive_features")
        labels = as_frame(y)
        if labels.width != 1 or len(labels) != len(inputs):
            raise InputError(
                "invalid_table", f"y must be one column of {len(inputs):,} values, as X has rows.", field="y"
            )
        label = labels.to_series()
        if not _has_names(y) or label.name in protected.columns:
            label = label.alias(_free_name("label", [*inputs.columns, *protected.columns]))
        self.n_features_in_, self._columns = inputs.width, inputs.columns
        if _has_names(X):
            self.feature_names_in_ = np.array(inputs.columns, object)
        frame = _beside(inputs, protected.with_columns(label))
        population = self._population(X_population, sensitive_features_population, protected.columns)

        spec = Spec.parse(self._options() | {"label": label.name, "protected": protected.columns})
        data = prepare(spec.resolve(has_population=population is not None, has_test=False), frame, population)
        check_method(data)
        with one_thread():
            fitted = fit(data, lambda stage, fraction: None)
            self.frontier_ = frontier(fitted.blocks) if spec.frontier else None
            self.rho_frontier_ = rho_frontier(fitted.blocks) if spec.frontier and self.algorithm == "rflearn2" else None
        # Predictions are the caller's own values, whatever type reading gave them.
        examples = data.origins[[data.train.labels.argmin(), data.train.labels.argmax()]]
        own = y.gather(examples).to_numpy() if isinstance(y, pl.Series) else np.asarray(y).ravel()[examples]
        self._adopt(fitted.model, np.array(own.tolist()) if own.dtype == object else own)
        _warn(self.warnings_)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        favourable = np.array(self._score(X).scores) > 0.5
        return np.asarray(self.classes_[np.where(favourable, self._favourable, 1 - self._favourable)])

    def predict_proba(self, X: Any) -> Floats:
        """Decision scores in the order of `classes_`. Fairness bends them, so they are not probabilities."""
        scores = np.array(self._score(X).scores)
        return np.column_stack([1 - scores, scores] if self._favourable else [scores, 1 - scores])

    def explain(self, X: Any) -> list[Explanation]:
        """Each row's reasons: how far each column moved its margin from the average applicant's."""
        return self._score(X, explain=True).reasons or []

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.classifier_tags.multi_class = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _options(self) -> dict[str, Any]:
        """The parameters that were changed from their defaults; only those can fail to apply."""
        defaults = inspect.signature(type(self)).parameters
        given = {name: _plain(value) for name, value in self.get_params().items()}
        options = {name: value for name, value in given.items() if value != defaults[name].default}
        if (seed := options.pop("random_state", None)) is not None:
            options["seed"] = seed
        return options | {"algorithm": self.algorithm}

    def _population(self, X: Any, sensitive_features: Any, names: list[str]) -> pl.DataFrame | None:
        field = "sensitive_features_population"
        if X is None:
            if sensitive_features is not None:
                raise InputError("invalid_table", f"{field} was given without X_population.", field=field)
            return None
        inputs = self._inputs(X)
        if sensitive_features is None:
            return inputs
        protected = _protected(inputs, sensitive_features, field)
        if protected.width != len(names):
            raise InputError(
                "invalid_table", f"{field} must have {len(names)} columns, as sensitive_features has.", field=field
            )
        if set(protected.columns) != set(names):
            protected = protected.rename(dict(zip(protected.columns, names, strict=True)))
        return _beside(inputs, protected)

    def _inputs(self, X: Any) -> pl.DataFrame:
        """An array's columns are those of the training X, in order."""
        frame = as_frame(X)
        if _has_names(X) or self._columns is None:
            return frame
        if frame.width != len(self._columns):
            raise InputError("invalid_table", f"X has {frame.width} features, but training had {len(self._columns)}.")
        return frame.rename(dict(zip(frame.columns, self._columns, strict=True)))

    def _score(self, X: Any, *, explain: bool = False) -> Scored:
        check_is_fitted(self)
        scored = self.model_.score(self._inputs(X), explain=explain)
        _warn(scored.warnings)
        return scored

    def _adopt(self, model: Model, classes: NDArray[Any]) -> None:
        self.model_, self.verdict_, self.certificate_ = model, model.verdict, model.certificate
        self.warnings_ = model.document.warnings
        self.classes_, self._favourable = np.sort(classes), int(classes[1] > classes[0])

    def _store(self, arguments: dict[str, Any]) -> None:
        for name in inspect.signature(type(self)).parameters:
            setattr(self, name, arguments[name])


class RFLearn1(_Estimator):
    """A classifier that is fair on a population known by unlabelled rows, census shares or unselected applicants."""

    algorithm = "rflearn1"

    def __init__(
        self,
        *,
        tolerance: float = 0.05,
        criterion: str = "demographic_parity",
        learner: str = "logistic",
        min_ratio: float = 0.8,
        confidence: float = 0.95,
        cost_ratio: float = 1.0,
        selection_rate: float | None = None,
        monotone: dict[str, str] | None = None,
        delta: float = 0.1,
        population_shares: list[list[dict[str, Any]]] | None = None,
        rho: float = 0.4,
        positive_label: Any = None,
        features: list[str] | None = None,
        ignore: list[str] | None = None,
        categorical: list[str] | None = None,
        unlabelled: str = "refuse",
        frontier: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self._store(locals())


class RFLearn2(_Estimator):
    """A classifier that is robust to selection when nothing is known of the population."""

    algorithm = "rflearn2"

    def __init__(
        self,
        *,
        rho: float = 0.4,
        clusters: int = 300,
        selection_features: list[str] | None = None,
        guarantee: str = "estimated",
        tolerance: float = 0.05,
        criterion: str = "demographic_parity",
        learner: str = "logistic",
        min_ratio: float = 0.8,
        confidence: float = 0.95,
        cost_ratio: float = 1.0,
        selection_rate: float | None = None,
        monotone: dict[str, str] | None = None,
        positive_label: Any = None,
        features: list[str] | None = None,
        ignore: list[str] | None = None,
        categorical: list[str] | None = None,
        unlabelled: str = "refuse",
        frontier: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self._store(locals())


class PaperClassifier(_Estimator):
    """One of the `paper:*` algorithms, exactly as Du and Wu describe it. For research and comparison."""

    def __init__(
        self,
        algorithm: str = "paper:rflearn2",
        *,
        beta: float = 1.0,
        sigma: float = 0.2,
        delta: float = 0.1,
        rho: float = 0.4,
        clusters: int = 300,
        tolerance: float = 0.05,
        confidence: float = 0.95,
        positive_label: Any = None,
        features: list[str] | None = None,
        ignore: list[str] | None = None,
        categorical: list[str] | None = None,
        unlabelled: str = "refuse",
        random_state: int | None = 0,
    ) -> None:
        self._store(locals())

    def _options(self) -> dict[str, Any]:
        if not str(self.algorithm).startswith("paper:"):
            raise InputError("invalid_spec", "algorithm must be one of the paper:* algorithms.", field="algorithm")
        return super()._options()


def load(path: str | os.PathLike[str]) -> RFLearn1 | RFLearn2 | PaperClassifier:
    """A fitted estimator from a model file, whether an estimator, the command line or the service wrote it."""
    model = Model.load(path)
    kind = {"rflearn1": RFLearn1, "rflearn2": RFLearn2}.get(model.algorithm, PaperClassifier)
    spec = model.provenance.spec | {"random_state": model.provenance.spec.get("seed")}
    options = {name: spec[name] for name in inspect.signature(kind).parameters if spec.get(name) not in (None, [], {})}
    estimator: RFLearn1 | RFLearn2 | PaperClassifier = kind(**options)
    estimator._adopt(model, np.array(model.classes))
    estimator._columns = None  # the file does not say where each column stood, so they are found by name
    return estimator


def _has_names(table: Any) -> bool:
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
        raise InputError(
            "invalid_table", f"{field} has {len(frame):,} rows, and its X has {len(inputs):,}.", field=field
        )
    if _has_names(given):
        return frame
    names = [_free_name(f"sensitive_feature_{place}", inputs.columns) for place in range(frame.width)]
    return frame.rename(dict(zip(frame.columns, names, strict=True)))


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"{name}_", taken) if column_key(name) in map(column_key, taken) else name


def _beside(inputs: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """A column of X under a protected column's or the label's name is that column, and so no input."""
    replaced = set(map(column_key, added.columns))
    return pl.DataFrame([column for column in inputs if column_key(column.name) not in replaced] + added.get_columns())


def _plain(value: Any) -> Any:
    """NumPy values and pandas indexes, as a grid search or `df.columns` gives them, as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _warn(cautions: list[Caution]) -> None:
    for caution in cautions:
        warnings.warn(f"{caution.message} {caution.remedy or ''}".strip(), FairshiftWarning, stacklevel=3)
