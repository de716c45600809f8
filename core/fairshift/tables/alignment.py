"""Rows are paired by position. pandas pairs them by index label, so where the two differ, either may be meant."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fairshift.errors import InputError


def require_aligned(arguments: Mapping[str, Any]) -> None:
    """Refuse pandas objects, or dicts of them, whose index labels pair the rows otherwise than their positions do."""
    distinct: list[tuple[str, Any]] = []
    for name, index in _indexes(arguments):
        if any(index.equals(earlier) for _, earlier in distinct):
            continue
        for earlier_name, earlier in distinct:
            if _disagree(earlier, index):
                message = (
                    f"{earlier_name} and {name} have index labels in common, in another order, so it is not clear "
                    "which rows belong together. Put them in one order, as with .loc[X.index]. If the positions are "
                    "right, reset both indexes."
                )
                raise InputError("misaligned_index", message, field=name)
        distinct.append((name, index))


def _indexes(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    pandas = sys.modules.get("pandas")  # whoever passes a pandas object has imported it
    for name, value in arguments.items():
        if isinstance(value, Mapping):
            yield from _indexes({f"{name}[{key!r}]": column for key, column in value.items()})
        elif pandas and isinstance(value, pandas.Series | pandas.DataFrame):
            yield name, value.index


def _disagree(index: Any, other: Any) -> bool:
    if len(index) != len(other):
        return False
    # Labels may repeat, be missing or be of kinds that cannot be sorted, so they are numbered first.
    numbers, _ = index.to_flat_index().append(other.to_flat_index()).factorize()
    first, second = np.split(numbers, 2)
    if np.array_equal(np.sort(first), np.sort(second)):
        return not np.array_equal(first, second)
    # Beside a subset, the labels 0, 1, 2 of a reset copy say nothing.
    is_reset = any(each.tolist() == list(range(len(each))) for each in (index, other))
    return not is_reset and bool(np.isin(first[first != second], second).any())
