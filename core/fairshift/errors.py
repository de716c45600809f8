"""The errors that bad input raises. Each names its cause, where it lies and, where there is one, the remedy."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial
from typing import Any


class InputError(ValueError):
    """A spec, table or model file that cannot be used as it is.

    Attributes
    ----------
    code : str
        Stable, and meant for programs.
    message : str
        The cause and the remedy, for people.
    field : str or None
        A spec field, a read option or a column.
    row : int or None
        Data rows are counted from 1.

    Examples
    --------
    >>> from fairshift import InputError, train
    >>> try:
    ...     train({"label": "repaid", "protected": ["sex"], "tolerence": 0.1}, [{"repaid": 1}])
    ... except InputError as error:
    ...     print(error.code, error.field)
    invalid_spec tolerence
    """

    def __init__(self, code: str, message: str, *, field: str | None = None, row: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.field = field
        self.row = row

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), field=self.field, row=self.row), (self.code, self.message)


class LimitError(InputError):
    """Input that is larger than a configured limit allows."""


class FairshiftWarning(UserWarning):
    """How an estimator passes on what a report would list under `warnings`.

    Examples
    --------
    >>> import warnings
    >>> from fairshift import FairshiftWarning
    >>> with warnings.catch_warnings(action="ignore", category=FairshiftWarning):
    ...     warnings.warn("Too few rows.", FairshiftWarning)
    """


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    by_key = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), by_key, n=1, cutoff=0.5)
    return f" Did you mean {by_key[nearest[0]]!r}?" if nearest else ""


@contextmanager
def numbering_rows(kept: Any) -> Iterator[None]:
    """For an error about one of the kept rows: give its number in the whole table."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        row = int(kept[error.row - 1]) + 1
        message = re.sub(rf"(?<=[Rr]ow )({error.row}|{error.row:,})\b", str(row), error.message, count=1)
        raise InputError(error.code, message, field=error.field, row=row) from None
