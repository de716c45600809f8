"""Columns of probabilities that belong together, such as `p_white` and `p_black`. Each tells of the others' groups."""

from collections import defaultdict

import numpy as np
import polars as pl

from fairshift.features.characteristics import characteristic_of_group, words_of
from fairshift.numerics.arrays import Floats

# Enough to tell a sum that holds on every row from one that holds by chance.
_ROWS = 1_000
# Chances that were rounded to two places may miss 1 by half a point each.
_ROUNDING = 0.03
# Each column is regressed on all the others, which a table of scaled inputs would make slow.
_MOST_REGRESSED = 60


def probability_families(frame: pl.DataFrame) -> list[list[str]]:
    """Sets of two or more columns that add up to 1, or that are named alike and never add up to more."""
    rows = frame.gather_every(len(frame) // _ROWS + 1)
    numbers = {each.name: each.cast(pl.Float64).to_numpy() for each in rows if each.dtype.is_float()}
    chances = {name: each for name, each in numbers.items() if _are_chances(each[~np.isnan(each)])}
    by_stem = defaultdict(list)
    for name in chances:
        by_stem[_stem(name)].append(name)
    found = [
        set(names)
        for stem, names in by_stem.items()
        if stem and np.nansum([chances[name] for name in names], axis=0).max() <= 1 + _ROUNDING
    ]
    if 1 < len(chances) <= _MOST_REGRESSED:
        found += [_adding_up_with(name, chances) for name in chances]
    families: list[set[str]] = []
    for names in (each for each in found if len(each) > 1):
        joined = names.union(*(family for family in families if family & names))
        families = [*(family for family in families if not family & names), joined]
    return [[name for name in chances if name in family] for family in families]


def _are_chances(numbers: Floats) -> bool:
    return len(np.unique(numbers)) > 2 and numbers.min() >= 0 and numbers.max() <= 1


def _stem(name: str) -> tuple[str, ...]:
    """The name without the word that says which group it is: one of a known group, or else the last."""
    words = words_of(name)
    marked = tuple(characteristic_of_group(word) or word for word in words)
    return marked if marked != tuple(words) else marked[:-1]


def _adding_up_with(name: str, chances: dict[str, Floats]) -> set[str]:
    others = [other for other in chances if other != name]
    table = np.nan_to_num(np.column_stack([chances[other] for other in others]))
    own = chances[name]
    table, rest = table[~np.isnan(own)], 1 - own[~np.isnan(own)]
    is_part = np.linalg.lstsq(table, rest, rcond=None)[0] > 0.5
    adds_up = np.abs(table[:, is_part].sum(1) - rest).max() <= _ROUNDING
    return {name, *(other for other, part in zip(others, is_part, strict=True) if part)} if adds_up else set()
