"""The errors that bad input raises. Each names its cause, where it lies and, where there is one, the remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from fairshift.wording import say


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

    def __init__(
        self,
        key: str,
        message: str | None = None,
        /,
        *,
        field: str | None = None,
        row: int | None = None,
        **values: Any,
    ) -> None:
        """`key` names a template in `reporting/messages/`, which is given the field, the row and the values."""
        self.key, self.values, self.field, self.row = key, values, field, row
        self.code, self.message = key.partition(".")[0], message or say(key, field=field, row=row, **values)
        super().__init__(self.message)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), field=self.field, row=self.row, **self.values), (self.key, self.message)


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
