"""What a model remembers of one input column.

Each column owns a run of slots of the design matrix. A number has its value, a missing indicator, and one indicator for
each code and then for each word. A category has one for each value, then "missing" and "other".

No value that fewer than `LEAST_ROWS` rows have is named, and no slot that so few fill is trained. Rare categories share
the slot of unseen ones, and rare words that of a blank.
"""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fairshift.features.values import Kind, day_text, value_text
from fairshift.report import InputColumn, Record
from fairshift.tables import (
    category_key,
)

# In standard deviations. It keeps an absurd number from overflowing a margin, and is format 1's only bound.
FURTHEST = 1e6
# Format 1 did not store the training range. This many standard deviations is beyond even a long tail.
_USUAL_DEVIATIONS = 20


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
    low: float = Field(default=-FURTHEST, ge=-FURTHEST, le=FURTHEST)
    high: float = Field(default=FURTHEST, ge=-FURTHEST, le=FURTHEST)
    """Standardised values are held within `low` and `high`."""
    usual: tuple[float, float] | None = None
    """In the column's own unit. A number outside this range gets a warning."""
    codes: list[float] = Field(default_factory=list)
    """Numbers, or days since 1970, that are not amounts: the spec's special values, and those that look like codes."""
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

    @property
    def width(self) -> int:
        return len(self.categories) + len(self.codes) + len(self.words) + 2

    @property
    def usual_range(self) -> tuple[float, float]:
        if self.type != "number":
            return -np.inf, np.inf
        reach = _USUAL_DEVIATIONS * self.scale
        return self.usual or (self.center - reach, self.center + reach)

    def shown(self, code: float) -> float | str:
        """A code as the user has it."""
        return day_text(code) if self.type == "date" else code

    def described(self) -> InputColumn:
        """What a caller needs to know to fill the column."""
        return InputColumn(
            name=self.name,
            type=self.type,
            categories=sorted(self.categories, key=category_key) or None,
            codes=list(map(self.shown, self.codes)) or None,
            words=self.words or None,
            other_words=self.other_words,
            flag=self.type == "number" and bool(self.aliases),
        )

    def slot_labels(self) -> list[str]:
        """What each slot stands for."""
        name, missing = self.name, f"{self.name} is missing"
        if self.type == "category":
            return [*(f"{name}={category}" for category in self.categories), missing, f"{name} is another value"]
        apart = [*map(self.shown, self.codes), *self.words]
        return [name, missing, *(f"{name}={value_text(each)}" for each in apart)]

    def slot_names(self) -> list[str | None]:
        """`slot_labels`, with None for an untrained slot."""
        if self.type == "category":
            trained = [True] * len(self.categories) + [self.has_missing, self.has_other]
        else:
            untrained = {*self.untrained_codes, *self.untrained_words}
            trained = [True, self.has_missing, *(each not in untrained for each in (*self.codes, *self.words))]
        return [label if filled else None for label, filled in zip(self.slot_labels(), trained, strict=True)]
