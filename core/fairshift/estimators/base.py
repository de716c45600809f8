"""What the estimators share: fitting, predicting and saving, under scikit-learn's contract."""

import os
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairshift.errors import FairshiftWarning, InputError, numbering_rows
from fairshift.estimators.arguments import (
    as_table,
    has_names,
    job_spec,
    named_as_in_training,
    population_table,
    training_table,
    weight_column,
)
from fairshift.estimators.folds import unwrap
from fairshift.estimators.outcomes import (
    FAVOURABLE,
    NO_OUTCOME,
    in_scikit_learns_words,
    is_blank,
    outcome_codes,
    outcome_column,
    own_classes,
    require_outcomes,
)
from fairshift.model import Model, Scored
from fairshift.report import Caution, Explanation
from fairshift.spec import ReviewOptions
from fairshift.tables import require_aligned
from fairshift.training.fit import fit_tables

_SEEDS = 2**32  # a spec's seed is below this


class FairClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The methods of every estimator. `classifiers.py` gives each its parameters."""

    _option_defaults: ClassVar[dict[str, Any]]
    """The parameters that are options of the spec."""
    _is_clone = False
    # With metadata routing on, a pipeline passes these without being asked: fit has no meaning without them.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("sensitive_features", "X_population", "sensitive_features_population"), True
    )

    if TYPE_CHECKING:

        def __init__(self, *algorithm: str, **parameters: Any) -> None: ...

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any,
        X_population: Any = None,
        sensitive_features_population: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Train the model, and judge whether it is fair on the population.

        Rows are paired by position, and pandas objects whose indexes would pair them otherwise are refused. A fit that
        raises leaves the estimator as it was.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas or Polars frame, an array, a dict of columns or a list of dicts. Text and blanks are allowed.
        y : column of shape (n_samples,)
            The outcomes. It may have blanks if `unlabelled` says what they mean.
        sensitive_features : column, table or str
            The protected attributes, or the name of a column of X. They are never inputs.
        X_population : table, optional
            Rows of the whole population, with X's columns and no outcome. See `keep_whole` for cross-validation.
        sensitive_features_population : column, table or str, optional
            Their protected attributes, if X_population does not hold them under the same names.
        sample_weight : column of shape (n_samples,), optional
            Sampling weights: how many applicants each row of X stands for. To weigh X_population too, put the
            weights in a column of both tables and name it in `weight`.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If a parameter or a table cannot be used. Its `field` names which.

        Warns
        -----
        FairshiftWarning
            Once for each item of `warnings_`.
        """
        options = self._options()
        shared = ReviewOptions.parse({name: options[name] for name in options.keys() & ReviewOptions.model_fields})
        if isinstance(sensitive_features, str) and sensitive_features in shared.group_probabilities:
            sensitive_features = as_table(X).select(shared.group_probabilities[sensitive_features].values())
        require_aligned({"X": X, "y": y, "sensitive_features": sensitive_features, "sample_weight": sample_weight})
        frame, order, sensitive, label = training_table(X, y, sensitive_features)
        population = population_table(
            X_population, sensitive_features_population, order, sensitive, named=has_names(X), estimator=self
        )
        if sample_weight is not None:
            if "weight" in options:
                raise InputError("invalid_spec.two_weights", field="sample_weight")
            weights = weight_column(sample_weight, frame, population)
            frame, options["weight"] = frame.with_columns(weights), weights.name
        spec = job_spec(options | {"label": label}, shared, order, sensitive)
        # A fold of a table looks like any table, but scikit-learn fits folds only on clones.
        is_as_long = population is not None and len(population) == len(frame)
        may_be_cut = self._is_clone and is_as_long and unwrap(X_population) is X_population
        doubts = [Caution.of("population_split", rows=len(frame))] if may_be_cut else []
        outcomes = frame[label]
        with in_scikit_learns_words(outcomes):
            model = fit_tables(spec, frame, population, doubts=doubts, input_order=order).model
        classes = own_classes(y, outcomes, model)
        warn(model.document.warnings)  # this raises where warnings are errors, so nothing is stored before it
        self._adopt(model, classes, named=has_names(X))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's decision, as one of `classes_`.

        Parameters
        ----------
        X : table
            Named columns are found by name, and those that the model does not use may be left out. An array must
            have the columns of the training X, in order.

        Returns
        -------
        ndarray of shape (n_samples,)

        Raises
        ------
        InputError
            If an input is absent, or a cell cannot be read.
        """
        return self._as_classes(np.array(self._score(X).scores) > 0.5)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Decision scores. Fairness bends them, so they are not probabilities.

        Parameters
        ----------
        X : table
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of `classes_`. The decision is the class whose score is above one half.
        """
        scores = np.array(self._score(X).scores)
        return np.column_stack([1 - scores, scores] if self._favourable else [scores, 1 - scores])

    def predict_risk(self, X: Any) -> NDArray[np.float64]:
        """Each row's chance of an unfavourable outcome, calibrated on all applicants as far as they are known.

        `predict_proba` says how far a row is from the cut-off, which fairness and the approval rate move. This is the
        figure to price with. It ranks rows as the score does, and `model_.risk` says what it assumes.

        Parameters
        ----------
        X : table
            As for `predict`.

        Returns
        -------
        ndarray of shape (n_samples,)

        Raises
        ------
        InputError
            For a model of release 0.1, which has no risks.
        """
        return self._score(X).required_risks()

    def explain(self, X: Any) -> list[Explanation]:
        """Each row's reasons: how far each column moved its margin from the average applicant's.

        Parameters
        ----------
        X : table
            As for `predict`.

        Returns
        -------
        list of fairshift.report.Explanation
        """
        return self._score(X, explain=True).reasons or []

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that have an outcome. If those were selected, it is not the population's.

        Parameters
        ----------
        X : table
            As for `predict`.
        y : column of shape (n_samples,)
            The outcomes, read as in `fit`: rows that it would take to have none are left out.
        sample_weight : column of shape (n_samples,), optional

        Returns
        -------
        float

        Raises
        ------
        InputError
            If y has a value that training would refuse, or no outcome at all.
        """
        require_aligned({"X": X, "y": y, "sample_weight": sample_weight})
        predictions = self.predict(X)
        column = outcome_column(y, len(predictions))
        weights = np.ones(len(column)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != predictions.shape:
            raise InputError("invalid_table.not_one_column", field="sample_weight", rows=len(column))
        refuses_blanks = self.unlabelled == "refuse" and self.unselected_label is None
        if refuses_blanks and (blank := is_blank(column) & (weights != 0)).any():
            raise InputError("missing_label.in_y", field="y", row=int(blank.argmax()) + 1)
        with numbering_rows(counted := np.flatnonzero(weights)):
            rows, outcomes = self._labelled(column.gather(counted))
        return float(np.average(predictions[counted[rows]] == outcomes, weights=weights[counted[rows]]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `fairshift.load`, the command line and the service read.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        self.model_.save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    def __sklearn_clone__(self) -> Any:
        clone = super().__sklearn_clone__()
        clone._is_clone = True
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "model_"):
            # Records pickled by an earlier version lack the fields added since. The model's own were read anew.
            self.verdict_, self.certificate_ = self.model_.verdict, self.model_.certificate
            self.warnings_ = self.model_.document.warnings

    def _options(self) -> dict[str, Any]:
        """The spec's options: the parameters that differ from their defaults, since only those can fail to apply."""
        # A user's subclass may add parameters, which are not the spec's, and change defaults, which then count as set.
        given = {name: _plain(getattr(self, name)) for name in self._option_defaults}
        options = {name: value for name, value in given.items() if value != self._option_defaults[name]}
        if options.get("monotone", "auto") is None:  # as elsewhere in scikit-learn, None asks for no constraint
            options["monotone"] = {}
        if (seed := _seed(self.random_state)) is not None:
            options["seed"] = seed
        return options | {"algorithm": self.algorithm}

    def _adopt(self, model: Model, classes: NDArray[Any], *, named: bool) -> None:
        """Replace all that an earlier fit left. `classes` is (unfavourable, favourable)."""
        self.classes_, self._favourable = np.sort(classes), int(classes[1] > classes[0])
        self.model_, self.verdict_, self.certificate_ = model, model.verdict, model.certificate
        self.warnings_ = model.document.warnings
        self.frontier_, self.rho_frontier_ = model.document.frontier, model.document.rho_frontier
        input_order = model.document.input_order
        self._columns, self.n_features_in_ = input_order, len(input_order or model.inputs)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(input_order, object)

    def _score(self, X: Any, *, explain: bool = False) -> Scored:
        check_is_fitted(self)
        if self._columns is not None:
            frame = named_as_in_training(X, self._columns, estimator=self)
        else:
            frame = as_table(X)
            if not has_names(X) and not {column.name for column in self.model_.inputs} <= set(frame.columns):
                raise InputError("missing_column.order_unknown", field="X")
        scored = self.model_.score(frame, explain=explain)
        warn(scored.warnings, stacklevel=4)
        return scored

    def _labelled(self, column: pl.Series) -> tuple[NDArray[np.intp], NDArray[Any]]:
        """The places of the rows that have an outcome, and each outcome as one of `classes_`."""
        check_is_fitted(self)
        codes = outcome_codes(column, self.model_)
        rows = require_outcomes(codes != NO_OUTCOME)
        return rows, self._as_classes(codes[rows] == FAVOURABLE)

    def _as_classes(self, favourable: NDArray[np.bool_]) -> NDArray[Any]:
        return np.asarray(self.classes_[np.where(favourable, self._favourable, 1 - self._favourable)])


def warn(cautions: list[Caution], stacklevel: int = 3) -> None:
    for caution in cautions:
        warnings.warn(f"{caution.message} {caution.remedy or ''}".strip(), FairshiftWarning, stacklevel=stacklevel)


def _seed(random_state: Any) -> Any:
    """A generator gives each fit a new seed, as in scikit-learn. The model records the one that it got."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS, dtype=np.int64))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    return _plain(random_state)


def _plain(value: Any) -> Any:
    """NumPy values and pandas indexes, as a grid search or `df.columns` gives them, as Python's."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
