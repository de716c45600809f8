"""What a model remembers of one input column.

Each column owns a run of slots of the design matrix. A number has its value, a missing indicator, and one indicator for
each code and then for each word. A category has one for each value, then "missing" and "other".

No value that fewer than `LEAST_ROWS` rows have is named, and no slot that so few fill is trained. Rare categories share
the slot of unseen ones, and rare words that of a blank.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator

from fairshift.features.aliases import find_aliases
from fairshift.features.levels import MISSING, UNSEEN, Factor, Levels
from fairshift.features.outliers import Outliers
from fairshift.features.values import Values, Worded, amounts_in, numbers_in, word_counts
from fairshift.numerics.arrays import Floats
from fairshift.numerics.disclosure import LEAST_ROWS, ROUNDING_ERROR, coded_ends, roundest_day, roundest_number
from fairshift.report import InputColumn, Record
from fairshift.tables import (
    FLAG_NUMBERS,
    as_days,
    as_numbers,
    category_key,
    find_words,
    flags_as_numbers,
    is_word,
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
# The first and the last date move inward by up to this share of their distance, to become round.
_DATE_PLAY = 0.02


class Column(Record):
    name: str
    type: Kind
    has_missing: bool
    """Training had enough blanks to learn from."""
    categories: list[str] = Field(default_factory=list)
    has_other: bool = False
    """The categories that are not kept had enough rows together to train the slot that they share with unseen ones."""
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
    """Those of `codes` and `words` that too few training rows had."""
    other_words: bool = False
    """Training had words too rare to name, so any word that is not in `words` counts as a blank."""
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
            and (self.type == "number" or not (self.words or self.other_words))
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
        least_rows: int = LEAST_ROWS,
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
        aliases = find_aliases(kept, labels)
        codes = Levels(kept, aliases=aliases, exact=exact_spellings).codes(values)
        return cls(
            name=name,
            type="category",
            has_missing=np.count_nonzero(codes == MISSING) >= least_rows,
            categories=kept,
            has_other=np.count_nonzero(codes == UNSEEN) >= least_rows,
            aliases=aliases,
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
        *,
        other_words: bool = False,
        least_rows: int = LEAST_ROWS,
    ) -> Self:
        """`special`, `words` and the outliers' codes get their slots whether or not `values` has them."""
        numbers, worded = numbers_in(values), word_counts(values)
        present = amounts_in(values, list(special))
        guessed = [] if np.isin(present, outliers.codes).all() else outliers.codes
        codes = np.unique(np.append(guessed, special)).tolist()
        amounts = present[~np.isin(present, guessed)]
        if np.count_nonzero(outside := (amounts < outliers.usual[0]) | (amounts > outliers.usual[1])) < LEAST_ROWS:
            amounts = amounts[~outside]
        amounts = np.clip(amounts, outliers.low, outliers.high)
        if len(amounts) < LEAST_ROWS:  # an amount can have no effect, and any one will do for the centre
            center, scale, bounds = 0.0, 1.0, (0.0, 0.0)
        else:
            center, scale = _centre_and_scale(amounts, outliers)
            # Every future date lies beyond the training range, and a trend in time must not run on for ever.
            bounds = _round_dates(amounts) if kind == "date" else (outliers.low, outliers.high)
        with np.errstate(over="ignore"):
            low, high = np.clip((np.array(bounds) - center) / scale, -_FURTHEST, _FURTHEST)
        is_flag = kind == "number" and len(present) and np.isin(present, (0, 1)).all()
        rows_of = {category_key(word): rows for word, rows in worded.items()}
        word_rows = {word: rows_of.get(category_key(word), 0) for word in sorted(words, key=category_key)}
        return cls(
            name=name,
            type=kind,
            has_missing=np.count_nonzero(np.isnan(numbers)) - sum(word_rows.values()) >= least_rows,
            center=center,
            scale=scale,
            low=low,
            high=high,
            usual=outliers.usual if kind == "number" else None,
            codes=codes,
            words=list(word_rows),
            untrained_codes=[code for code in codes if np.count_nonzero(numbers == code) < least_rows],
            untrained_words=[word for word, rows in word_rows.items() if rows < least_rows],
            other_words=other_words,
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
            other_words=self.other_words,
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
        return read_values(
            series, self.type, first_row, words=self.words, other_words=self.other_words, codes=self.codes
        )

    def is_other_word(self, value: object) -> bool:
        """Whether a record's cell, which is none of `words`, is a word that counts as a blank."""
        return self.other_words and isinstance(value, str) and is_word(value)

    def slot_labels(self) -> list[str]:
        """What each slot stands for."""
        name, missing = self.name, f"{self.name} is missing"
        if self.type == "category":
            return [*(f"{name}={category}" for category in self.categories), missing, f"{name} is another value"]
        return [name, missing, *(f"{name}={code:.15g}" for code in self.codes), *(f"{name}={w}" for w in self.words)]

    def slot_names(self) -> list[str | None]:
        """`slot_labels`, with None for an untrained slot."""
        if self.type == "category":
            trained = [True] * len(self.categories) + [self.has_missing, self.has_other]
        else:
            trained = [True, self.has_missing, *(code not in self.untrained_codes for code in self.codes)]
            trained += [word not in self.untrained_words for word in self.words]
        return [label if filled else None for label, filled in zip(self.slot_labels(), trained, strict=True)]


def _centre_and_scale(amounts: Floats, outliers: Outliers) -> tuple[float, float]:
    """Where all but a few rows have one amount, their mean would give the others away."""
    least, most = coded_ends(amounts)
    if least == most:
        reach = outliers.high / 2 - outliers.low / 2
        return least, roundest_number(reach / 2, reach) or 1.0
    size = float(np.abs(amounts).max())  # dividing first keeps squares of huge numbers finite
    return float((amounts / size).mean()) * size, float((amounts / size).std()) * size


def _round_dates(days: Floats) -> tuple[float, float]:
    """A first and a last day that are nobody's own, such as the date of birth of the oldest applicant."""
    first, last = coded_ends(days)
    play = max(_DATE_PLAY * (last - first), 1)
    if np.count_nonzero(days == first) < LEAST_ROWS:
        first = roundest_day(first - ROUNDING_ERROR, first + play)
    if np.count_nonzero(days == last) < LEAST_ROWS:
        last = roundest_day(last - play, last)
    return min(first, last), last


def read_values(
    series: pl.Series,
    kind: Kind,
    first_row: int = 1,
    *,
    words: Sequence[str] | None = None,
    other_words: bool = False,
    codes: Sequence[float] = (),
) -> Values:
    """`words` is the text that a number column may hold; by default, the words that it is found to have."""
    if kind == "category":
        return Factor.of(series)
    if kind == "date":
        return as_days(series, first_row=first_row)
    words = find_words(series) if words is None else words
    is_worded = bool(words) or other_words
    rest, found = split_words(series, words, others=other_words) if is_worded else (series, series)
    numbers = as_numbers(rest, first_row=first_row)
    if series.dtype == pl.Float32:
        for code in codes:  # −999.9 in 32 bits is not −999.9 in 64
            numbers[numbers == float(pl.Series([code]).cast(pl.Float32)[0])] = code
    return Worded(numbers=numbers, words=Factor.of(found)) if is_worded else numbers
