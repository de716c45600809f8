"""The distinct values of a column of categories, and the code of each row."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fairshift.numerics.arrays import Ints
from fairshift.tables import as_spellings, category_key, category_of, means_missing, twin_codes

MISSING, UNSEEN = -1, -2
# 2.5 finds the category 2.50 even where spellings are exact.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")


@dataclass(frozen=True, kw_only=True)
class Factor:
    """A column as its distinct texts and each row's place among them, so that each text is looked at once."""

    name: str
    texts: list[str | None]
    index: Ints
    declared: bool
    """The user declared the categories, so spellings that differ are different categories."""
    twins: frozenset[str] = frozenset()
    """Codes such as 1.1 and 1.10, which are different categories because one column has both."""

    @classmethod
    def of(cls, series: pl.Series) -> "Factor":
        if series.dtype.is_integer() and series.dtype != pl.Int128 and not series.has_nulls():
            # Several times quicker than the general way, as is the way for text below.
            codes = series.unique().sort().to_numpy()
            index = np.searchsorted(codes, series.to_numpy()).astype(np.int32)
            return cls(name=series.name, texts=list(map(str, codes.tolist())), index=index, declared=False)
        distinct = series.unique().sort(nulls_last=True)
        if series.dtype == pl.Null or series.is_empty():
            index = np.zeros(len(series), np.int32)
        elif series.dtype == pl.String:
            index = series.cast(pl.Enum(distinct.drop_nulls())).to_physical().cast(pl.Int32).to_numpy()
            index = np.nan_to_num(index, nan=len(distinct) - 1).astype(np.int32, copy=False)
        else:
            places = pl.Series(np.arange(len(distinct), dtype=np.int32))
            index = series.replace_strict(distinct, places, return_dtype=pl.Int32).to_numpy()
        declared = isinstance(series.dtype, pl.Categorical | pl.Enum)
        texts = as_spellings(distinct).to_list()
        return cls(name=series.name, texts=texts, index=index, declared=declared, twins=twin_codes(distinct))

    def take(self, rows: Ints) -> "Factor":
        return replace(self, index=self.index[rows])

    def followed_by(self, other: "Factor") -> "Factor":
        index = np.append(self.index, other.index + len(self.texts))
        return replace(self, texts=self.texts + other.texts, index=index, twins=self.twins | other.twins)

    @cached_property
    def counts(self) -> dict[str, int]:
        """Rows for each category, under its commonest spelling, in an order that does not depend on the rows'."""
        spellings: dict[str, Counter[str]] = {}
        key_of = category_of if self.declared else category_key
        for text, count in zip(self.texts, np.bincount(self.index, minlength=len(self.texts)).tolist(), strict=True):
            if text is not None and count:
                spellings.setdefault(text if text in self.twins else key_of(text) or text, Counter())[text] += count
        return {
            min(seen, key=lambda text: (-seen[text], text)): seen.total()
            for _, seen in sorted(spellings.items(), key=lambda item: (category_key(item[0]), item[0]))
        }

    def codes(self) -> Ints:
        """Each row's place among `counts`, or MISSING."""
        return Levels(list(self.counts)).codes(self)


class Levels:
    """Known categories. Any spelling of one gives its code, unless spellings are `exact`, and so does an alias."""

    def __init__(self, names: Sequence[str], *, aliases: Mapping[str, str] | None = None, exact: bool = False) -> None:
        self.names = list(names)
        self._exact = {name: code for code, name in enumerate(names)}
        self._folded = {alias: self._exact[name] for alias, name in (aliases or {}).items()}
        for code, name in reversed(list(enumerate(names))):
            if not exact or (_PLAIN_NUMBER.fullmatch(name)):
                self._folded[category_key(name)] = code

    def code(self, text: str | None) -> int:
        if text is None:
            return MISSING
        code = self._exact.get(text)
        if code is None:
            code = self._folded.get(category_key(text))
        if code is None:
            # A column of codes such as 1, 2, NA was stored as numbers, so its NA was missing in training.
            return MISSING if means_missing(text) else UNSEEN
        return code

    def codes(self, column: Factor) -> Ints:
        return np.array([self.code(text) for text in column.texts], np.int32)[column.index]
