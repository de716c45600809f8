"""From a model file back to a fitted estimator."""

import os
from dataclasses import fields
from typing import Any

import numpy as np

from fairshift.estimators.classifiers import PaperClassifier, RFLearn1, RFLearn2
from fairshift.model import Model
from fairshift.spec import stored_options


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
    spec: dict[str, Any] = stored_options(model.provenance.spec) | {"random_state": model.provenance.spec.get("seed")}
    options = {each.name: spec[each.name] for each in fields(kind) if spec.get(each.name) not in (None, [], {})}
    if kind is not PaperClassifier:
        options["monotone"] = spec.get("monotone", {})  # here, empty is not the default
    estimator: RFLearn1 | RFLearn2 | PaperClassifier = kind(**options)
    order = model.document.input_order or []
    named = order != [f"x{place}" for place in range(len(order))]  # an array's columns were given these names
    estimator._adopt(model, np.array(model.classes), named=named)
    return estimator
