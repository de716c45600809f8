"""Generated applicants with any number of correlated attributes, as a credit bureau's file has."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

SPEC: dict[str, Any] = {"label": "repaid", "positive_label": 1, "protected": ["group"]}
# Every attribute is a noisy reading of a few traits. The first two decide most of the outcome and of the selection.
_TRAITS = 8
_GROUP_SHIFT = np.array([-0.6, 0.0, 0.8, 0, 0, 0, 0, 0])
_ON_OUTCOME = np.array([1.3, 0.8, 0.0, 0.4, -0.3, 0, 0, 0])
_ON_SELECTION = np.array([0.8, 0.3, 0.0, 0.0, 0.0, 0.4, 0, 0])
_LEVELS = pl.Series(list("abcdef"))


@dataclass(frozen=True)
class Bureau:
    """One population. With `mixed`, a fifth of the columns are categories, and a fifth of the numbers have blanks."""

    columns: int
    mixed: bool = False
    seed: int = 0

    def applicants(self, rows: int, draw: int, *, approved: bool = False) -> pl.DataFrame:
        """Rows of everyone, or of those whom an old policy approved. Each `draw` gives other people."""
        rng = np.random.default_rng([self.seed, draw, approved])
        # About half are approved, so four times the rows are ample.
        group = rng.random(4 * rows) < 0.4
        traits = rng.normal(size=(4 * rows, _TRAITS)) + group[:, None] * _GROUP_SHIFT
        chance = 0.05 + 0.9 * expit(0.3 + traits @ _ON_SELECTION - 0.5 * group) if approved else 1.0
        kept = np.flatnonzero(rng.random(4 * rows) < chance)[:rows]
        group, traits = group[kept], traits[kept]
        loadings = np.random.default_rng(self.seed).normal(size=(self.columns, _TRAITS)) / np.sqrt(_TRAITS)
        table = {"group": pl.Series(["a", "b"]).gather(group.astype(np.int64))}
        for place, loading in enumerate(loadings):
            table[f"x{place}"] = self._column(place, traits @ loading + rng.normal(size=rows), rng)
        odds = 0.4 + traits @ _ON_OUTCOME - 0.8 * (traits[:, 1] < 0) * (traits[:, 3] < 0)
        return pl.DataFrame(table | {"repaid": (rng.random(rows) < expit(odds)).astype(np.int64)})

    def _column(self, place: int, reading: np.ndarray, rng: np.random.Generator) -> pl.Series:
        if self.mixed and place % 5 == 0:
            return _LEVELS.gather(np.digitize(reading, [-1.5, -0.7, 0, 0.7, 1.5]))
        amounts = np.exp(reading / 3) if place % 2 else reading
        if self.mixed and place % 5 == 1:
            amounts[rng.random(len(amounts)) < 0.1] = np.nan
        return pl.Series(amounts.round(4), nan_to_null=True)
