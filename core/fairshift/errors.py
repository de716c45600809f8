"""The errors that bad input raises. Each names its cause, where it lies and, where there is one, the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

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

    def __init__(self, key: str, /, *, field: str | None = None, row: int | None = None, **values: Any) -> None:
        """`key` names a template in `reporting/messages/`, which is given the field, the row and the values."""
        self.key, self.values, self.field, self.row = key, values, field, row
        self.code, self.message = key.partition(".")[0], say(key, field=field, row=row, **values)
        if "in_table" in values:
            self.message = say("in_table", table=values["in_table"], message=self.message)
        super().__init__(self.message)

    @property
    def table(self) -> str | None:
        """Which of a job's tables the error is about, if it says."""
        return self.values.get("in_table") or self.values.get("table")

    def changed(self, *, field: str | None = None, row: int | None = None, table: str | None = None) -> Self:
        """The same fault, worded again for another field or row, or with the table that it lies in."""
        values = dict(self.values)
        if row is not None and isinstance(cause := values.get("cause"), InputError):
            values["cause"] = cause.changed(row=row)
        if table is not None and self.table is None:
            values["in_table"] = table
        return type(self)(self.key, field=field or self.field, row=row or self.row, **values)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), field=self.field, row=self.row, **self.values), (self.key,)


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
        raise error.changed(row=int(kept[error.row - 1]) + 1) from None


@contextmanager
def naming_table(table: str, field: str | None = None) -> Iterator[None]:
    """For an error about a row: say which table it is in, and which option named its column."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        raise error.changed(field=field, table=table) from None
