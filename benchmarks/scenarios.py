"""Nine ways of drawing a biased sample from four public data sets, with the truth kept aside.

The two `*-paper` scenarios are Du and Wu's: the head of the file is sampled and its tail is both the test set and,
without labels, the population rows. The others split the file 60/40 at random and draw the population rows from the
test set with replacement, which gives them the sampling error of real ones.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

_SAMPLED_SHARE = 0.6
# The label, its favourable value and the protected column.
ROLES = {
    "adult": ("income", ">50K", "sex"),
    "dutch": ("occupation", "1", "sex"),
    "compas": ("two_year_recid", "0", "race"),
    "law": ("pass_bar", "1.0", "race"),
}
FILES = [f"{source}.csv" for source in ROLES]


@dataclass(frozen=True)
class Scenario:
    train: pl.DataFrame
    """Labelled rows that passed the biased selection."""
    population: pl.DataFrame
    """Unlabelled rows of everyone."""
    test: pl.DataFrame
    """Everyone, labelled: a metric on these rows is the true value."""
    spec: dict[str, Any]
    selected_on: list[str]
    candidates: pl.DataFrame
    """The labelled rows that the selection chose from."""

    def favourable(self, rows: pl.DataFrame) -> NDArray[np.bool_]:
        return np.asarray(rows[self.spec["label"]].cast(pl.String) == self.spec["positive_label"])

    def groups(self, rows: pl.DataFrame) -> pl.Series:
        return rows.get_column(self.spec["protected"][0])

    def measure(self, rows: pl.DataFrame, approved: ArrayLike) -> tuple[float, float]:
        """Accuracy and risk difference, computed without the library, from each row's decision or its chance."""
        chance, groups = np.asarray(approved, float), self.groups(rows).to_numpy()
        rates = [chance[groups == group].mean() for group in set(groups)]
        return float(np.where(self.favourable(rows), chance, 1 - chance).mean()), float(max(rates) - min(rates))


@dataclass(frozen=True)
class _Selection:
    chance: pl.Expr
    fixed_head: int | None = None


def _either(condition: pl.Expr, chance: float, otherwise: float) -> pl.Expr:
    return pl.when(condition).then(chance).otherwise(otherwise)


def _rising(score: pl.Expr, steepness: float, least: float = 0.05) -> pl.Expr:
    """A logistic curve in the standardised score, from `least` up to 1."""
    return least + (1 - least) / (1 + (steepness * (score.mean() - score) / score.std(ddof=0)).exp())


_SCHOOLING, _STATUS, _SEX = pl.col("education_num"), pl.col("marital_status"), pl.col("sex")
_OLD_SCORECARD = 0.35 * _SCHOOLING + 0.03 * pl.col("age") + 1.5 * (_STATUS == "Married-civ-spouse").cast(pl.Float64)
_SELECTIONS = {
    "adult-paper": _Selection(_either(_SCHOOLING >= 10, 0.7, 0.3), 35_000),
    "dutch-paper": _Selection(_either(_STATUS == 2, 0.75, 0.25), 45_000),
    "adult-by-group": _Selection(_either((_SCHOOLING >= 10) == (_SEX == "Female"), 0.8, 0.25)),
    "adult-scorecard": _Selection(_rising(_OLD_SCORECARD, 2.0)),
    "adult-hours": _Selection(_rising(pl.col("hours_per_week"), 2.5)),
    "dutch-unmarried": _Selection(_either(_STATUS == 2, 0.15, 0.85)),
    "dutch-by-group": _Selection(_either((pl.col("edu_level") >= 4) == (_SEX == "female"), 0.8, 0.4)),
    "compas-priors": _Selection(_rising(-pl.col("priors_count"), 2.5, 0.1)),
    "law-lsat": _Selection(_rising(pl.col("lsat"), 2.0)),
}
NAMES = list(_SELECTIONS)
PAPER_NAMES = [name for name, selection in _SELECTIONS.items() if selection.fixed_head]


def build(name: str, seed: int, folder: Path | str) -> Scenario:
    """One draw of a scenario from the files in `folder`."""
    selection, source, rng = _SELECTIONS[name], name.partition("-")[0], np.random.default_rng(seed)
    label, favourable, protected = ROLES[source]
    everyone = read(Path(folder), source)
    if not selection.fixed_head:
        everyone = everyone[rng.permutation(len(everyone))]
    head = selection.fixed_head or int(_SAMPLED_SHARE * len(everyone))
    candidates, test = everyone[:head], everyone[head:]
    train = candidates.filter(rng.random(head) < candidates.select(selection.chance).to_series().to_numpy())
    population = test if selection.fixed_head else test[rng.integers(len(test), size=len(test))]
    spec: dict[str, Any] = {"label": label, "positive_label": favourable, "protected": [protected]}
    spec["features"] = everyone.drop(label, protected).columns  # all of them, as the peers and the paper have
    if source == "dutch":  # every column of the census is a code
        spec["categorical"] = everyone.drop(label, protected).columns
    selected_on = list(dict.fromkeys(selection.chance.meta.root_names()))
    return Scenario(
        train=train,
        population=population.drop(label),
        test=test,
        spec=spec,
        selected_on=selected_on,
        candidates=candidates,
    )


@cache
def read(folder: Path, source: str) -> pl.DataFrame:
    rows = pl.read_csv(folder / f"{source}.csv", infer_schema_length=None)
    return rows.filter(pl.col("race").is_in(["African-American", "Caucasian"])) if source == "compas" else rows
