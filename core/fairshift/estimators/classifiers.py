"""The three estimators, whose parameters are the spec's options, and the way back to one from a model file."""

import os
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import cleandoc, get_annotations
from typing import Any, TypeVar, get_args

import numpy as np

from fairshift.errors import InputError
from fairshift.estimators.base import FairClassifier
from fairshift.model import Model
from fairshift.spec import PaperAlgorithm, Spec, stored_options

Kind = TypeVar("Kind", bound=type[FairClassifier])

# The arguments of `fit` say these, or there is no test set, or they go by scikit-learn's own names.
_NO_PARAMETERS = {"label", "protected", "allow_inputs", "test_is_population", "algorithm", "seed"}
_RANDOM_STATE = """random_state : int, RandomState, Generator or None, default=0
    The seed, or a generator to draw one from at each fit. None is 0."""


def _with_options_of(*algorithms: str) -> Callable[[Kind], Kind]:
    """Gives a class each option that applies to one of the algorithms, as a parameter and in its docstring.

    A dataclass keeps each default on the class, so an estimator pickled before a parameter existed still has it.
    """

    def complete(kind: Kind) -> Kind:
        kind._option_defaults, entries = {}, []
        for name, each in Spec.declared().items():
            if name not in _NO_PARAMETERS and any(map(each.applies_to, algorithms)):
                # scikit-learn allows no mutable default.
                default = kind._option_defaults[name] = None if isinstance(each.default, list | dict) else each.default
                takes = " or ".join(map(repr, each.choices)) or each.shape
                about = textwrap.fill(" ".join(str(Spec.model_fields[name].description).split()), 100)
                entries.append(f"{name} : {takes}, default={default!r}\n{textwrap.indent(about, '    ')}")
        defaults = kind._option_defaults | {"random_state": 0}
        kind.__annotations__ = get_annotations(kind) | dict.fromkeys(defaults, Any)
        for name, default in defaults.items():
            setattr(kind, name, default)
        kind.__doc__ = cleandoc(kind.__doc__ or "").replace("{options}", "\n".join([*entries, _RANDOM_STATE]))
        # scikit-learn supplies the repr, and needs estimators to compare and hash by identity.
        dataclass(kw_only=True, repr=False, eq=False)(kind)
        return kind

    return complete


@_with_options_of("rflearn1")
class RFLearn1(FairClassifier):
    """A classifier that is fair on a population known by unlabelled rows, census shares or unselected applicants.

    Say what is known of the population in one way: `X_population` in `fit`, `population_shares`, or
    ``unlabelled="unselected"``. Parameters are checked by `fit`, which raises `InputError` for one that is out of
    range or would not be read. They name columns of X, which are x0, x1 and so on in an array; the columns of
    `group_probabilities` may also be in `sensitive_features`. ``monotone=None`` holds no direction.

    In a `Pipeline`, earlier steps must transform the population too: turn on scikit-learn's metadata routing, and pass
    ``transform_input=["X_population"]``. Unlike scikit-learn's own, the estimators never guess which of two labels such
    as 1 and 2 is favourable, and read a one-dimensional X as one column.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    verdict_ : fairshift.report.Verdict
        Whether the criterion holds on the population: "met", "conditional", "not_met" or "inconclusive".
    certificate_ : fairshift.report.Certificate
        The worst that the gap could be if the selection weights were off by `rho`.
    warnings_ : list of fairshift.report.Caution
        What to know before relying on the model.
    frontier_, rho_frontier_ : list or None
        With `frontier`, the fits over tolerances and, for RFLearn2, over `rho`.
    model_ : Model
        The trained model, as it is saved.
    classes_ : ndarray of shape (2,)
        The two decisions, sorted.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> from fairshift import RFLearn1
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(6_000, seed=1)
    >>> X, y = loans.train.drop("repaid"), loans.train["repaid"]
    >>> model = RFLearn1(tolerance=0.05).fit(X, y, sensitive_features="sex", X_population=loans.population)
    >>> model.verdict_.status
    'met'
    >>> model.predict_proba(loans.test).shape
    (6000, 2)
    """

    algorithm = "rflearn1"


@_with_options_of("rflearn2")
class RFLearn2(FairClassifier):
    """A classifier that is robust to selection when nothing is known of the population.

    Its attributes and errors are those of `RFLearn1`. It sees no population, so its verdict is at best "conditional".

    Parameters
    ----------
    {options}

    Examples
    --------
    >>> from fairshift import RFLearn2
    >>> from fairshift.synthetic import loan_applicants
    >>> train = loan_applicants(6_000, seed=1).train
    >>> model = RFLearn2(selection_features=["income"], guarantee="worst_case")
    >>> model.fit(train.drop("repaid"), train["repaid"], sensitive_features="sex").verdict_.basis
    'worst_case'
    """

    algorithm = "rflearn2"


@_with_options_of(*get_args(PaperAlgorithm))
class PaperClassifier(FairClassifier):
    """One of the `paper:*` algorithms, exactly as Du and Wu describe it. For research and comparison.

    Its attributes and errors are those of `RFLearn1`. The verdict is judged against `tolerance`, but training does not
    aim at it.

    Parameters
    ----------
    algorithm : str, default="paper:rflearn2"
        Or "paper:lr", "paper:fairlr", "paper:wen", "paper:rflearn1", "paper:rflearn1-" or "paper:rflearn2-".
    {options}

    Examples
    --------
    >>> from fairshift import PaperClassifier
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(2_000)
    >>> X, y = loans.train.drop("repaid"), loans.train["repaid"]
    >>> model = PaperClassifier("paper:lr").fit(X, y, sensitive_features="sex", X_population=loans.population)
    >>> model.verdict_.status
    'not_met'
    """

    algorithm: str = field(default="paper:rflearn2", kw_only=False)

    def _options(self) -> dict[str, Any]:
        if not str(self.algorithm).startswith("paper:"):
            raise InputError("invalid_spec.not_of_the_paper", field="algorithm")
        return super()._options()


def load(path: str | os.PathLike[str]) -> RFLearn1 | RFLearn2 | PaperClassifier:
    """A fitted estimator from a model file, whether an estimator, the command line or the service wrote it.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    RFLearn1, RFLearn2 or PaperClassifier
        With the parameters that the model was trained with. It scores arrays if the file records the order of X's
        columns, as an estimator's does. Otherwise it finds columns by name, and `n_features_in_` counts its inputs.

    Raises
    ------
    InputError
        If the file is not a model, or is damaged.

    Examples
    --------
    >>> from fairshift import RFLearn2, load
    >>> from fairshift.synthetic import loan_applicants
    >>> train = loan_applicants(2_000).train
    >>> model = RFLearn2(tolerance=0.08).fit(train.drop("repaid"), train["repaid"], sensitive_features="sex")
    >>> model.save("loan.fairshift")
    >>> load("loan.fairshift").tolerance
    0.08
    """
    model = Model.load(path)
    kind = {"rflearn1": RFLearn1, "rflearn2": RFLearn2}.get(model.algorithm, PaperClassifier)
    spec = stored_options(model.provenance.spec)
    options = {name: spec[name] for name in kind._option_defaults if spec.get(name) not in (None, [], {})}
    options["random_state"] = spec.get("seed", 0)
    if kind is PaperClassifier:
        options["algorithm"] = model.algorithm
    else:
        options["monotone"] = spec.get("monotone", {})  # here, empty is not the default
    estimator: RFLearn1 | RFLearn2 | PaperClassifier = kind(**options)
    order = model.document.input_order or []
    named = order != [f"x{place}" for place in range(len(order))]  # an array's columns were given these names
    estimator._adopt(model, np.array(model.classes), named=named)
    return estimator
