"""What the estimators share: fitting, predicting and saving, under scikit-learn's contract."""

import os
import warnings
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fairshift.errors import FairshiftWarning, InputError, numbering_rows
from fairshift.estimators.arguments import (
    as_table,
    attributes_of,
    has_names,
    named_as_in_training,
    naming_inputs,
    read_arguments,
    with_sample_weight,
)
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
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import require_aligned
from fairshift.training.fit import fit_tables

_SEEDS = 2**32  # a spec's seed is below this


# scikit-learn supplies the repr, and needs estimators to compare and hash by identity.
@dataclass(kw_only=True, repr=False, eq=False)
class FairClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters and methods of every estimator. `RFLearn1` documents the parameters and attributes.

    A dataclass keeps each default on the class, so an estimator pickled before a parameter existed still has it.
    """

    tolerance: float = 0.05
    confidence: float = 0.95
    rho: float = 0.4
    positive_label: Any = None
    negative_label: Any = None
    pending_label: Any = None
    features: list[str] | None = None
    ignore: list[str] | None = None
    categorical: list[str] | None = None
    unlabelled: str = "refuse"
    bands: dict[str, list[float]] | None = None
    monitor: list[str] | None = None
    time: str | None = None
    special_values: dict[str, list[float]] | None = None
    reason_codes: dict[str, list[str]] | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = 0

    # With metadata routing on, a pipeline passes these without being asked: fit has no meaning without them.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("sensitive_features", "X_population", "sensitive_features_population"), True
    )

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
        inferred = ReviewOptions.parse(
            {name: options[name] for name in ("group_probabilities", "monitor") if name in options}
        )
        if isinstance(sensitive_features, str) and sensitive_features in inferred.group_probabilities:
            sensitive_features = as_table(X).select(inferred.group_probabilities[sensitive_features].values())
        require_aligned({"X": X, "y": y, "sensitive_features": sensitive_features, "sample_weight": sample_weight})
        tables = read_arguments(
            X, y, sensitive_features, X_population, sensitive_features_population, estimator=type(self).__name__
        )
        if sample_weight is not None:
            if "weight" in options:
                raise InputError("invalid_spec", "Give weight or sample_weight, and not both.", field="sample_weight")
            tables, options["weight"] = with_sample_weight(tables, sample_weight)
        spec = Spec.parse(options | {"label": tables.label, "protected": attributes_of(tables.protected, inferred)})
        spec = naming_inputs(spec, tables)
        outcomes = tables.frame[tables.label]
        with in_scikit_learns_words(outcomes):
            model = fit_tables(
                spec, tables.frame, tables.population, doubts=tables.doubts, input_order=tables.input_order
            ).model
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
            message = f"sample_weight must be one column of {len(column):,} values, as X has rows."
            raise InputError("invalid_table", message, field="sample_weight")
        if self.unlabelled == "refuse" and (blank := is_blank(column) & (weights != 0)).any():
            row = int(blank.argmax()) + 1
            message = f"Row {row} of y has no outcome. Take such rows out, or use fairshift.labelled_scorer."
            raise InputError("missing_label", message, field="y", row=row)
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
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith(f"{__package__}."))
        given = {each: _plain(getattr(self, each.name)) for each in fields(ours)}
        options = {each.name: value for each, value in given.items() if value != each.default}
        if options.get("monotone", "auto") is None:  # as elsewhere in scikit-learn, None asks for no constraint
            options["monotone"] = {}
        if (seed := _seed(options.pop("random_state", None))) is not None:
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
            frame = named_as_in_training(X, self._columns, estimator=type(self).__name__)
        else:
            frame = as_table(X)
            if not has_names(X) and not {column.name for column in self.model_.inputs} <= set(frame.columns):
                message = "This model's file does not record the order of its columns. Give a table that names them."
                raise InputError("missing_column", message, field="X")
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
    return random_state


def _plain(value: Any) -> Any:
    """NumPy values and pandas indexes, as a grid search or `df.columns` gives them, as Python's."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
