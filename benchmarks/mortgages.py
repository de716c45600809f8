"""Generated mortgage applications with four protected attributes, for reviews whose truth is known."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

RACES = {"White": 0.5, "Black": 0.16, "Asian": 0.12, "Native": 0.11, "Other": 0.11}
# How each group's means differ from the reference's, in standard deviations. One group does better than it.
_ADVANTAGE = {"White": 0.0, "Black": -0.7, "Asian": 0.5, "Native": -0.5, "Other": -0.3}
TINY_GROUP, TINY_ROWS = "Pacific Islander", 38
ATTRIBUTES = "race", "ethnicity", "sex", "age"
_MISSING_SHARE = 0.08
_TRUE_ROWS, _VARIANTS = 100_000, 4
SPEC: dict[str, Any] = {
    "label": "repaid",
    "protected": list(ATTRIBUTES),
    "combine": "separately",
    "reference": {"race": "White", "ethnicity": "Not Hispanic", "sex": "Male", "age": "<62"},
    "bands": {"age": [62]},
    "min_group_share": 0.05,
    "unlabelled": "unselected",
    "declined_odds": 1,
}


@dataclass(frozen=True, kw_only=True)
class Mortgages:
    applicants: pl.DataFrame
    """With an outcome only for the approved, and each attribute missing on rows of its own."""
    truth: pl.DataFrame
    """The population, with every attribute and the `chance` of a good outcome."""


def mortgages(rows: int, seed: int, *, tiny_group: bool = True) -> Mortgages:
    """The applicants are drawn from the truth, so a model's true rates are exact means over it."""
    rng, truth = np.random.default_rng(seed), _everyone(seed % _VARIANTS)
    applicants = truth[rng.integers(_TRUE_ROWS, size=rows)]
    applicants = applicants.with_columns(repaid=(rng.random(rows) < applicants["chance"].to_numpy()).astype(int)).drop(
        "chance"
    )
    approved = rng.random(rows) < 0.2 + 0.6 * applicants["income"].rank().to_numpy() / rows
    hidden = {name: pl.Series(rng.random(rows) < _MISSING_SHARE) for name in ATTRIBUTES}
    hidden["repaid"] = pl.Series(~approved)
    applicants = applicants.with_columns(pl.when(~blank).then(pl.col(name)) for name, blank in hidden.items())
    race = applicants["race"].scatter(rng.choice(rows, TINY_ROWS * tiny_group, replace=False), TINY_GROUP)
    return Mortgages(applicants=applicants.with_columns(race), truth=truth)


@cache
def _everyone(variant: int) -> pl.DataFrame:
    rows, rng = _TRUE_ROWS, np.random.default_rng([variant, _TRUE_ROWS])
    race = rng.choice(len(RACES), rows, p=list(RACES.values()))
    hispanic, female, age = rng.random(rows) < 0.18, rng.random(rows) < 0.42, rng.integers(21, 80, rows)
    advantage = np.array(list(_ADVANTAGE.values()))[race] - 0.45 * hispanic
    income = advantage - 0.5 * female - 0.4 * (age >= 62) + rng.normal(size=rows)
    score, savings = 0.7 * advantage + rng.normal(size=rows), 0.3 * income + rng.normal(size=rows)
    debt, tenure = -0.2 * income + rng.normal(size=rows), 0.02 * (age - 50) + rng.normal(size=rows)
    merit = 2.0 + 0.6 * income + 0.9 * score + 0.5 * savings - 0.7 * debt + 0.4 * tenure
    return pl.DataFrame(
        {
            "income": np.round(70 * np.exp(0.3 * income), 1),
            "credit_score": np.round(700 + 45 * score),
            "savings": np.round(30 + 8 * savings, 1),
            "debt_to_income": np.round(35 + 7 * debt, 1),
            "years_in_job": np.round(8 + 2 * tenure, 1),
            "race": np.array(list(RACES))[race],
            "ethnicity": np.where(hispanic, "Hispanic", "Not Hispanic"),
            "sex": np.where(female, "Female", "Male"),
            "age": age,
            "chance": expit(merit),
        }
    )


def with_probabilities(
    frame: pl.DataFrame, column: str, shares: dict[str, float], separation: float, rng: np.random.Generator
) -> pl.DataFrame:
    """The frame with `p_<value>` for each value of a column: calibrated posteriors from a noisy signal of it, which
    says nothing else. `separation` is the distance between two groups' signals, in standard deviations."""
    own = frame[column].to_numpy()[:, None] == np.array(list(shares))
    reach = separation / np.sqrt(2)
    chances = softmax(np.log(list(shares.values())) + reach * (reach * own + rng.normal(size=own.shape)), axis=1)
    chances[~own.any(1)] = np.nan
    return frame.with_columns(
        pl.Series(f"p_{value}", chances[:, k].round(4), nan_to_null=True) for k, value in enumerate(shares)
    )


def true_disparity(truth: pl.DataFrame, approved: np.ndarray, spec: dict[str, Any]) -> float:
    """The largest gap that a spec limits, computed without the library; for the impact ratio, one minus the ratio."""
    band = pl.when(pl.col("age") < 62).then(pl.lit("<62")).otherwise(pl.lit("62+"))
    mass = pl.col("chance") if spec.get("criterion") == "equal_opportunity" else pl.col("chance") * 0 + 1
    decided, gaps = truth.with_columns(approved=approved, age=band, mass=mass), [0.0]
    for column in spec["protected"]:
        rates = dict(decided.group_by(column).agg(pl.col("mass").dot("approved") / pl.col("mass").sum()).rows())
        reference = spec.get("reference", {}).get(column)
        high, low = max(rates.values()) if reference is None else rates[reference], min(rates.values())
        gaps.append(1 - low / high if spec.get("criterion") == "impact_ratio" else high - low)
    return max(gaps)


def thinned(frame: pl.DataFrame, rows: pl.Series, one_in: int, rng: np.random.Generator) -> pl.DataFrame:
    """Keep one in so many of these rows, with that as their `weight`."""
    rows = rows.fill_null(False)
    return frame.with_columns(weight=1 + (one_in - 1) * rows.cast(pl.Int64)).filter(
        ~rows | pl.Series(rng.random(len(frame)) < 1 / one_in)
    )
