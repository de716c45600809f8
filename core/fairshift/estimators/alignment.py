"""Rows are paired by position. pandas pairs them by index label, so its users may mean another pairing."""

import sys
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from fairshift.report import Caution


def misaligned(**arguments: Any) -> list[Caution]:
    """One caution if any two of the arguments have the same index labels in another order."""
    for (name, index), (other_name, other) in combinations(_indexes(arguments), 2):
        if _reordered(index, other):
            message = (
                f"{name} and {other_name} have the same index labels in another order. Rows are paired by position, "
                "so values of different people may have been put together."
            )
            remedy = "Put them in one order, as with .loc[X.index]. If the positions are right, reset both indexes."
            return [Caution(code="misaligned_index", message=message, remedy=remedy)]
    return []


def _indexes(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    pandas = sys.modules.get("pandas")  # whoever passes a pandas object has imported it
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            yield from _indexes({f"{name}[{key!r}]": column for key, column in value.items()})
        elif pandas and isinstance(value, pandas.Series | pandas.DataFrame):
            yield name, value.index


def _reordered(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    # Labels may repeat, be missing or be of kinds that cannot be sorted, so they are numbered first.
    numbers, _ = index.to_flat_index().append(other.to_flat_index()).factorize()
    first, second = np.split(numbers, 2)
    return not np.array_equal(first, second) and np.array_equal(np.sort(first), np.sort(second))
