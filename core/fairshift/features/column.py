"""What a model remembers of one input column.

Each column owns a run of slots of the design matrix. A number has its value, a missing indicator, and one indicator for
each code and then for each word. A category has one for each value, then "missing" and "other".
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from fairshift.features.aliases import find_aliases
from fairshift.features.levels import Factor, Levels
from fairshift.features.outliers import Outliers
from fairshift.features.values import Values, Worded, amounts_in, numbers_in, word_counts
from fairshift.report import InputColumn, Record
from fairshift.tables import (
    FLAG_NUMBERS,
    as_days,
    as_numbers,
    category_key,
    find_words,
    flags_as_numbers,
    month_as_date,
    split_words,
)

Kind = Literal["number", "category", "date"]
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
    """Numbers that are not amounts: the spec's special values, and those that look like codes."""
    words: list[str] = Field(default_factory=list)
    """Text that a number column takes, such as `Exempt`."""
    untrained_codes: list[float] = Field(default_factory=list)
    untrained_words: list[str] = Field(default_factory=list)
    """Those of `codes` and `words` that no training row had."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """The category, or in a number column the 0 or 1, that other text stands for, by that text's `category_key`."""
    exact_spellings: bool = False
    """`A` and `a` are different categories."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        targets = self.categories if self.type == "category" else ["0", "1"]
        if not (
            set(self.aliases.values()) <= set(targets)
            and set(self.untrained_codes) <= set(self.codes)
            and set(self.untrained_words) <= set(self.words)
            and (self.type == "number" or not self.words)
        ):
            raise ValueError("the column's parts do not fit together")
        return self

    @classmethod
    def of_categories(
        cls,
        name: str,
        values: Factor,
        *,
        exact_spellings: bool = False,
        least_rows: int = 1,
        labels: Mapping[str, str] | None = None,
    ) -> Self:
        """A category with fewer rows than `least_rows` gets no slot of its own."""
        values = replace(values, declared=values.declared or exact_spellings)
        counts = values.counts()
        # A category's place reaches the trees, which sample slots, so it must not depend on what it is called.
        codes, rows = np.unique(Levels(list(counts)).codes(values), return_index=True)
        first_row = dict(zip(counts, rows[codes >= 0], strict=True))
        ranked = sorted(counts, key=lambda text: (-counts[text], first_row[text]))[:MAX_CATEGORIES]
        kept = [text for text in ranked if counts[text] >= least_rows]
        return cls(
            name=name,
            type="category",
            has_missing=sum(counts.values()) < len(values.index),
            categories=kept,
            has_other=len(kept) < len(counts),
            aliases={alias: text for alias, text in find_aliases(counts, labels).items() if text in kept},
            exact_spellings=exact_spellings,
        )

    @classmethod
    def of_numbers(
        cls,
        name: str,
        kind: Kind,
        values: Values,
        outliers: Outliers,
        special: Sequence[float] = (),
        words: Sequence[str] = (),
    ) -> Self:
        """`special` and `words` get their slots whether or not `values` has them."""
        numbers, worded = numbers_in(values), word_counts(values)
        present = amounts_in(values, list(special))
        is_code = np.isin(present, outliers.codes) & ~np.isin(present, outliers.codes).all()
        # Where every row has a code, an amount can have no effect, and any one will do for the centre.
        amounts = np.clip(present[~is_code] if len(present) else np.zeros(1), outliers.low, outliers.high)
        size = float(np.abs(amounts).max()) or 1.0  # dividing first keeps squares of huge numbers finite
        center, scale = float((amounts / size).mean()) * size, float((amounts / size).std()) * size or 1.0
        # Every future date lies beyond the training range, and a trend in time must not run on for ever.
        in_range = kind == "date" or not len(present)
        bounds = (amounts.min(), amounts.max()) if in_range else (outliers.low, outliers.high)
        with np.errstate(over="ignore"):
            low, high = np.clip((np.array(bounds) - center) / scale, -_FURTHEST, _FURTHEST)
        is_flag = kind == "number" and len(present) and np.isin(present, (0, 1)).all()
        return cls(
            name=name,
            type=kind,
            has_missing=int(np.isnan(numbers).sum()) > sum(worded.values()),
            center=center,
            scale=scale,
            low=low,
            high=high,
            usual=outliers.usual if kind == "number" else None,
            codes=np.unique(np.append(present[is_code], special)).tolist(),
            words=sorted({*worded, *words}, key=category_key),
            untrained_codes=np.setdiff1d(special, numbers).tolist() if special else [],
            untrained_words=sorted(set(words) - set(worded)),
            aliases={word: number for word, number in FLAG_NUMBERS.items() if is_flag and word != number},
        )

    @property
    def width(self) -> int:
        return len(self.categories) + len(self.codes) + len(self.words) + 2

    @property
    def usual_range(self) -> tuple[float, float]:
        if self.type != "number":
            return -np.inf, np.inf
        reach = _USUAL_DEVIATIONS * self.scale
        return self.usual or (self.center - reach, self.center + reach)

    @property
    def levels(self) -> Levels:
        """The categories, or a number column's words, with every way to write them."""
        if self.type != "category":
            return Levels(self.words)
        return Levels(self.categories, aliases=self.aliases, exact=self.exact_spellings)

    def described(self) -> InputColumn:
        """What a caller needs to know to fill the column."""
        return InputColumn(
            name=self.name,
            type=self.type,
            categories=sorted(self.categories, key=category_key) or None,
            codes=self.codes or None,
            words=self.words or None,
            flag=self.type == "number" and bool(self.aliases),
        )

    def read(self, series: pl.Series, first_row: int = 1) -> Values:
        """Later cells, read as this column's were."""
        if self.type == "number" and self.aliases:
            series = flags_as_numbers(series)
        if self.type == "category" and series.dtype == pl.Date:
            # An upload now has dates where an older model was trained on the texts Dec-2015 and Jan-2016.
            months = {day: text for text in self.categories if (day := month_as_date(text))}
            series = series.cast(pl.String).replace(months)
        return read_values(series, self.type, first_row, words=self.words, codes=self.codes)

    def slot_labels(self) -> list[str]:
        """What each slot stands for."""
        name, missing = self.name, f"{self.name} is missing"
        if self.type == "category":
            return [*(f"{name}={category}" for category in self.categories), missing, f"{name} is another value"]
        return [name, missing, *(f"{name}={code:.15g}" for code in self.codes), *(f"{name}={w}" for w in self.words)]

    def slot_names(self) -> list[str | None]:
        """`slot_labels`, with None for a slot that no training row filled."""
        if self.type == "category":
            trained = [True] * len(self.categories) + [self.has_missing, self.has_other]
        else:
            trained = [True, self.has_missing, *(code not in self.untrained_codes for code in self.codes)]
            trained += [word not in self.untrained_words for word in self.words]
        return [label if filled else None for label, filled in zip(self.slot_labels(), trained, strict=True)]


def read_values(
    series: pl.Series,
    kind: Kind,
    first_row: int = 1,
    *,
    words: Sequence[str] | None = None,
    codes: Sequence[float] = (),
) -> Values:
    """`words` is the text that a number column may hold; by default, the words that it is found to have."""
    if kind == "category":
        return Factor.of(series)
    if kind == "date":
        return as_days(series, first_row=first_row)
    words = find_words(series) if words is None else words
    rest, found = split_words(series, words) if words else (series, series)
    numbers = as_numbers(rest, first_row=first_row)
    if series.dtype == pl.Float32:
        for code in codes:  # −999.9 in 32 bits is not −999.9 in 64
            numbers[numbers == float(pl.Series([code]).cast(pl.Float32)[0])] = code
    return Worded(numbers=numbers, words=Factor.of(found)) if words else numbers
