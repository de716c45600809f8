"""Every method that the benchmarks compare, as a function from a scenario and a seed to a fitted rule.

The peers get one-hot categories and standardised numbers, as fairshift makes for itself, and no method has the group
among its inputs. A peer that decides at random is judged by its chances, so that no unlucky draw counts against it.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.scenarios import Scenario
from fairshift import FairshiftWarning, PaperClassifier, RFLearn1, RFLearn2
from fairshift.evidence.prepare import prepare
from fairshift.spec import Spec
from fairshift.training.plan import make_cells

TOLERANCE = 0.05
Estimator = RFLearn1 | RFLearn2 | PaperClassifier


@dataclass(frozen=True)
class Rule:
    approves: Callable[[pl.DataFrame], ArrayLike]
    """Each row's decision, or its chance of approval."""
    estimator: Estimator | None = None


@dataclass(frozen=True)
class Method:
    title: str
    fit: Callable[[Scenario, int], Rule]


def fit_ours(kind: type[Estimator], scenario: Scenario, seed: int, **options: Any) -> Rule:
    """Through the public estimators, from data frames. Only an RFLearn1 is shown the population."""
    spec, train = scenario.spec, scenario.train
    estimator = kind(
        positive_label=spec["positive_label"], categorical=spec.get("categorical"), random_state=seed, **options
    )
    population = scenario.population if "rflearn1" in estimator.algorithm else None
    with warnings.catch_warnings(action="ignore", category=FairshiftWarning):
        estimator.fit(
            train.drop(spec["label"]),
            train[spec["label"]],
            sensitive_features=spec["protected"][0],
            X_population=population,
        )
    return Rule(lambda rows: np.array(estimator.model_.score(rows).scores) > 0.5, estimator)


def worst_case(scenario: Scenario, seed: int) -> Rule:
    return fit_ours(RFLearn2, scenario, seed, guarantee="worst_case", selection_features=scenario.selected_on)


def plain(scenario: Scenario, seed: int) -> Rule:
    encode, train = encoder(scenario), scenario.train
    model = logistic().fit(encode(train), scenario.favourable(train))
    return Rule(lambda rows: model.predict(encode(rows)))


def exponentiated_gradient(
    scenario: Scenario, seed: int, *, to_tolerance: bool, resampled: bool = False, solver: str = "newton-cholesky"
) -> Rule:
    encode, train = encoder(scenario), resample(scenario, seed) if resampled else scenario.train
    model = fit_exponentiated_gradient(scenario, train, encode, to_tolerance=to_tolerance, solver=solver)
    return Rule(lambda rows: model._pmf_predict(encode(rows))[:, 1])


def fit_exponentiated_gradient(
    scenario: Scenario, train: pl.DataFrame, encode: Callable[[pl.DataFrame], Any], *, to_tolerance: bool, solver: str
) -> Any:
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    groups = scenario.groups(train).to_numpy()
    # Fairlearn bounds each group's distance from the overall rate. Of two groups, the smaller is the further from it,
    # by the risk difference times the share of the larger.
    bound = TOLERANCE * np.unique_counts(groups).counts.max() / len(groups) if to_tolerance else None
    model = ExponentiatedGradient(logistic(solver), DemographicParity(difference_bound=bound))
    model.fit(encode(train), scenario.favourable(train).astype(int), sensitive_features=groups)
    return model


def threshold_optimizer(scenario: Scenario, seed: int) -> Rule:
    from fairlearn.postprocessing import ThresholdOptimizer

    encode, train = encoder(scenario), scenario.train
    model = ThresholdOptimizer(estimator=logistic(), predict_method="predict_proba")
    labels = scenario.favourable(train).astype(int)
    model.fit(encode(train), labels, sensitive_features=scenario.groups(train).to_numpy())
    return Rule(
        lambda rows: model._pmf_predict(encode(rows), sensitive_features=scenario.groups(rows).to_numpy())[:, 1]
    )


def oxonfair(scenario: Scenario, seed: int) -> Rule:
    """Its thresholds need rows that the trees did not see. Cross-fitting gives it every row for both."""
    from oxonfair import DataDict, FairPredictor, group_metrics

    encode, train = encoder(scenario), scenario.train
    inputs, labels = encode(train), scenario.favourable(train).astype(int)
    groups = np.unique_inverse(scenario.groups(train).to_numpy()).inverse_indices
    trees = partial(HistGradientBoostingClassifier, early_stopping=True, random_state=seed)
    unseen = [cross_val_predict(trees(), inputs, each, cv=3, method="predict_proba") for each in (labels, groups)]
    models = [trees().fit(inputs, each) for each in (labels, groups)]
    fair = FairPredictor(
        lambda scores: scores[:, :2].copy(),
        DataDict(labels, np.hstack(unseen), groups),
        inferred_groups=lambda scores: scores[:, 2:].copy(),
    ).fit(group_metrics.accuracy, group_metrics.demographic_parity, TOLERANCE)
    return Rule(lambda rows: fair.predict({"data": np.hstack([each.predict_proba(encode(rows)) for each in models])}))


def resample(scenario: Scenario, seed: int) -> pl.DataFrame:
    """As many training rows, drawn by RFLearn1's selection weights. Evenly spaced draws add the least noise."""
    spec = Spec.parse(scenario.spec | {"seed": seed}).resolve(has_population=True, has_test=False)
    weights = make_cells(prepare(spec, scenario.train, scenario.population)).row_weights
    ends = weights.cumsum()
    marks = (np.arange(len(ends)) + np.random.default_rng(seed).random()) / len(ends) * ends[-1]
    return scenario.train.select(pl.all().gather(np.searchsorted(ends, marks)))


def logistic(solver: str = "lbfgs") -> Any:
    return LogisticRegression(solver=solver, max_iter=1_000)


def encoder(scenario: Scenario) -> Callable[[pl.DataFrame], Any]:
    spec = scenario.spec
    inputs = scenario.train.drop(spec["label"], *spec["protected"])
    categories = spec.get("categorical") or inputs.select(pl.col(pl.String)).columns
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    fitted = make_column_transformer((one_hot, categories), remainder=StandardScaler()).fit(inputs)
    return lambda rows: fitted.transform(rows.select(inputs.columns))


_GRADIENT = "Fairlearn ExponentiatedGradient"
PEERS = {
    "plain": Method("plain logistic regression", plain),
    "gradient": Method(f"{_GRADIENT}, training RD ≤ 0.05", partial(exponentiated_gradient, to_tolerance=True)),
    "gradient-default": Method(f"{_GRADIENT}, default bound", partial(exponentiated_gradient, to_tolerance=False)),
    "gradient-resampled": Method(
        f"{_GRADIENT}, resampled by our weights, RD ≤ 0.05",
        partial(exponentiated_gradient, to_tolerance=True, resampled=True),
    ),
    "gradient-resampled-default": Method(
        f"{_GRADIENT}, resampled by our weights, default bound",
        partial(exponentiated_gradient, to_tolerance=False, resampled=True),
    ),
    "threshold": Method("Fairlearn ThresholdOptimizer (reads the group when it scores)", threshold_optimizer),
    "oxonfair": Method("OxonFair over boosted trees, group inferred", oxonfair),
}
OURS = {
    "rflearn1": Method("RFLearn1, logistic", partial(fit_ours, RFLearn1)),
    "rflearn1-free": Method("RFLearn1, logistic, no direction held", partial(fit_ours, RFLearn1, monotone={})),
    "rflearn1-trees-free": Method(
        "RFLearn1, boosted trees, no direction held", partial(fit_ours, RFLearn1, learner="boosted_trees", monotone={})
    ),
    "rflearn1-trees": Method("RFLearn1, boosted trees", partial(fit_ours, RFLearn1, learner="boosted_trees")),
    "rflearn1-mlp": Method("RFLearn1, neural network", partial(fit_ours, RFLearn1, learner="mlp")),
    "rflearn2": Method("RFLearn2, default", partial(fit_ours, RFLearn2)),
    "rflearn2-worst-case": Method("RFLearn2, worst case over the selection columns", worst_case),
}
METHODS = PEERS | OURS
