"""Simulated populations whose truth is known, and the ways in which a sample of one can be biased.

A world is a fixed table of applicants, each with a known chance of a favourable outcome. Samples are drawn from it with
replacement and get fresh outcomes, so a model's true disparity is an exact sum over the table.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

from fairshift.numerics.arrays import Bools, Floats, Ints

_ROWS = 60_000
_UNRECORDED_EFFECT = 0.6


@dataclass(frozen=True, kw_only=True)
class World:
    table: pl.DataFrame
    groups: Ints
    chances: Floats
    unrecorded: Floats
    """A trait that bears on the outcome and is in no column."""
    merit: Floats
    """What the selections go by."""

    def column(self, name: str) -> Floats:
        return self.table[name].to_numpy().astype(float)

    def draw(self, rows: int, rng: np.random.Generator, selection: str = "none") -> tuple[pl.DataFrame, Bools]:
        """Applicants with their outcomes, and which of them the selection kept."""
        drawn = rng.integers(_ROWS, size=rows)
        outcomes = pl.Series("outcome", (rng.random(rows) < self.chances[drawn]).astype(np.int8))
        return self.table[drawn].with_columns(outcomes), rng.random(rows) < SELECTIONS[selection](self)[drawn]

    def with_declined_odds(self, selection: str, odds: float) -> "World":
        """Here those whom a cut-off declines have exactly `odds` times their look-alikes' odds of going bad."""
        look_alike = logit(self.chances) - _UNRECORDED_EFFECT * self.unrecorded
        return replace(self, chances=expit(look_alike - np.log(odds) * (SELECTIONS[selection](self) == 0)))

    def figures(self, margins: Floats) -> dict[str, float]:
        """A model's true accuracy, AUC and bad rate."""
        ranks = np.unique(margins, return_inverse=True)[1]
        good, bad = (np.bincount(ranks, mass) / mass.sum() for mass in (self.chances, 1 - self.chances))
        return {
            "accuracy": self.accuracy(margins > 0),
            "auc": float(good @ (bad.cumsum() - bad / 2)),
            "bad_rate": float(1 - self.chances[margins > 0].mean()),
        }

    def accuracy(self, approved: Bools) -> float:
        return float(np.where(approved, self.chances, 1 - self.chances).mean())

    def disparity(self, approved: Bools, criterion: str) -> float:
        """The true gap, computed without the library; for the impact ratio, one minus the ratio."""
        events = {"equal_opportunity": [self.chances], "equalized_odds": [self.chances, 1 - self.chances]}
        rates = np.array(
            [
                np.bincount(self.groups, mass * approved) / np.bincount(self.groups, mass)
                for mass in events.get(criterion, [np.ones(_ROWS)])
            ]
        )
        if criterion == "impact_ratio":
            return float(1 - rates.min() / rates.max()) if rates.any() else 0.0
        return float(np.ptp(rates, axis=1).max())

    def shares(self) -> list[list[dict[str, Any]]]:
        """The true census table of group by grade."""
        counts = self.table.group_by("group", "grade").len().sort("group", "grade")
        return [[{"where": {"group": group, "grade": grade}, "share": n / _ROWS} for group, grade, n in counts.rows()]]


@cache
def world(shares: tuple[float, ...], variant: int = 0, *, skewed: bool = False) -> World:
    """Groups with these shares; each later one is worse off. Variants differ in every effect.

    With `skewed`, three of the numbers are log-normal, and there are 120 districts that differ by group.
    """
    rng = np.random.default_rng([variant, len(shares)])
    groups = rng.choice(len(shares), _ROWS, p=shares)
    behind = groups / (len(shares) - 1)
    gaps = np.array([0.7, 0.3, 0.0, -0.2, 0.6]) * rng.uniform(0.7, 1.3, 5)
    x = rng.normal(size=(_ROWS, 5)) - behind[:, None] * gaps + gaps * behind.mean()
    grade = np.clip(np.rint(2 + 0.8 * x[:, 0] + rng.normal(size=_ROWS)), 0, 4).astype(int)
    sector = (rng.integers(4, size=_ROWS) + (rng.random(_ROWS) < 0.4 * behind) * groups) % 6
    districts = 120 if skewed else 25
    district = rng.zipf(1.3, _ROWS) % districts
    if skewed:
        district = (
            np.where(rng.random(_ROWS) < 0.5, rng.integers(districts, size=_ROWS), district + 7 * groups) % districts
        )
    unrecorded = rng.normal(size=_ROWS) - 0.3 * behind
    odds = (
        x @ (np.array([1.2, 0.8, 0.7, 0.4, 0.1]) * rng.uniform(0.7, 1.3, 5))
        + 0.2 * (grade - 2)
        + _UNRECORDED_EFFECT * unrecorded
    )
    odds += rng.normal(0, 0.3, 6)[sector] + rng.normal(0, 0.2, districts)[district] + 0.5 * x[:, 1] * (x[:, 2] > 0)
    shown = np.where(skewed & np.isin(np.arange(5), (0, 1, 4)), np.exp(x), x).round(4)
    table = pl.DataFrame(shown, [f"x{k}" for k in range(5)], orient="row").with_columns(
        grade=grade,
        sector=pl.Series([f"s{k}" for k in range(6)]).gather(sector),
        district=pl.Series([f"d{k}" for k in range(districts)]).gather(district),
        group=pl.Series(list("abcdefgh")).gather(groups),
    )
    chances, merit = expit(odds - odds.mean() + rng.uniform(-0.5, 0.5)), x[:, :2].round(4) @ np.array([0.8, 0.6])
    return World(table=table, groups=groups, chances=chances, unrecorded=unrecorded, merit=merit)


def _by_group(w: World, merit: Floats) -> Floats:
    """The first group is kept when it looks poor and the others when they look good, which hides the gap."""
    return np.asarray(0.1 + 0.8 * expit(np.where(w.groups == 0, -0.3, 1.2) * merit))


SELECTIONS: dict[str, Callable[[World], Floats]] = {
    "none": lambda w: np.ones(_ROWS),
    "mild": lambda w: expit(0.5 * w.merit),
    "severe": lambda w: 0.03 + 0.97 * expit(3 * w.merit - 0.5),
    "hard cut-off": lambda w: (w.merit > 0).astype(float),
    "hidden cut-off": lambda w: (w.merit + w.unrecorded > 0).astype(float),
    "on the group": lambda w: _by_group(w, w.merit),
    "unrecorded": lambda w: 0.05 + 0.95 * expit(2 * w.unrecorded + w.column("x0")),
    "on group and grade": lambda w: _by_group(w, w.column("grade") - 2),
    # Weights from 0.7 to 1.3, which is within the default rho.
    "on grade, within rho": lambda w: 0.5 / (1.3 - 0.15 * w.column("grade")),
}
