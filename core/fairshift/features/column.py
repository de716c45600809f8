"""What a model remembers of one input column.

Each column owns a run of slots of the design matrix. A number has its value, a missing indicator, and one indicator for
each code. A category has one for each value, then "missing" and "other".
"""

from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import Field

from fairshift.features.levels import Factor, Levels
from fairshift.features.outliers import Outliers
from fairshift.numerics.arrays import Floats
from fairshift.report import Record
from fairshift.tables import as_days, as_numbers

Kind = Literal["number", "category", "date"]
Values = Floats | Factor
# Each category is a coefficient. Rarer ones than these have too few rows to estimate one.
MAX_CATEGORIES = 250
# In standard deviations. It keeps an absurd number from overflowing a margin, and is format 1's only bound.
_FURTHEST = 1e6
# Format 1 did not store the training range. This many standard deviations is beyond even a long tail.
_USUAL_DEVIATIONS = 20


class Column(Record):
    name: str
    type: Kind
    has_missing: bool
    categories: list[str] = Field(default_factory=list)
    has_other: bool = False
    """Training had more categories than are kept; the rarest share a slot with unseen ones."""
    center: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    low: float = Field(default=-_FURTHEST, ge=-_FURTHEST, le=_FURTHEST)
    high: float = Field(default=_FURTHEST, ge=-_FURTHEST, le=_FURTHEST)
    """Standardised values are held within `low` and `high`."""
    usual: tuple[float, float] | None = None
    """In the column's own unit. A number outside this range gets a warning."""
    codes: list[float] = Field(default_factory=list)
    """Numbers that are not amounts."""

    @classmethod
    def of_categories(cls, name: str, values: Factor) -> Self:
        counts = values.counts()
        # A category's place reaches the trees, which sample slots, so it must not depend on what it is called.
        codes, rows = np.unique(Levels(list(counts)).codes(values), return_index=True)
        first_row = dict(zip(counts, rows[codes >= 0], strict=True))
        return cls(
            name=name,
            type="category",
            has_missing=sum(counts.values()) < len(values.index),
            categories=sorted(counts, key=lambda text: (-counts[text], first_row[text]))[:MAX_CATEGORIES],
            has_other=len(counts) > MAX_CATEGORIES,
        )

    @classmethod
    def of_numbers(cls, name: str, kind: Kind, values: Floats, outliers: Outliers) -> Self:
        present = values[~np.isnan(values)]
        is_code = np.isin(present, outliers.codes) & ~np.isin(present, outliers.codes).all()
        amounts = np.clip(present[~is_code], outliers.low, outliers.high)
        size = float(np.abs(amounts).max()) or 1.0  # dividing first keeps squares of huge numbers finite
        center, scale = float((amounts / size).mean()) * size, float((amounts / size).std()) * size or 1.0
        # Every future date lies beyond the training range, and a trend in time must not run on for ever.
        bounds = (amounts.min(), amounts.max()) if kind == "date" else (outliers.low, outliers.high)
        with np.errstate(over="ignore"):
            low, high = np.clip((np.array(bounds) - center) / scale, -_FURTHEST, _FURTHEST)
        return cls(
            name=name,
            type=kind,
            has_missing=len(present) < len(values),
            center=center,
            scale=scale,
            low=low,
            high=high,
            usual=outliers.usual if kind == "number" else None,
            codes=np.unique(present[is_code]).tolist(),
        )

    @property
    def width(self) -> int:
        return len(self.categories) + len(self.codes) + 2

    @property
    def usual_range(self) -> tuple[float, float]:
        if self.type != "number":
            return -np.inf, np.inf
        reach = _USUAL_DEVIATIONS * self.scale
        return self.usual or (self.center - reach, self.center + reach)

    def slot_names(self) -> list[str | None]:
        """What each slot stands for; None for one that no training row filled."""
        missing = f"{self.name} is missing" if self.has_missing else None
        if self.type != "category":
            return [self.name, missing, *(f"{self.name}={code:.15g}" for code in self.codes)]
        other = f"{self.name} is another value" if self.has_other else None
        return [*(f"{self.name}={category}" for category in self.categories), missing, other]


def read_values(series: pl.Series, kind: Kind, first_row: int = 1) -> Values:
    if kind == "category":
        return Factor.of(series)
    return (as_days if kind == "date" else as_numbers)(series, first_row=first_row)


def take_values(values: Values, rows: np.ndarray) -> Values:
    return values.take(rows) if isinstance(values, Factor) else values[rows]
