"""Finding a column by the name that a person gave it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from fairshift.errors import InputError

_WORD_BREAK = re.compile(r"(?<=[^\s_-])[\s_-]+(?=[^\s_-])")
# What pandas, Polars and R call a first column that has no name, and pandas its own index.
_INDEX_NAME = re.compile(r"(?:Unnamed: 0(?:\.[0-9]+)*|__UNNAMED__0|\.\.\.1|__index_level_[0-9]+__)?")


def column_key(name: str) -> str:
    """The form under which `Debt Ratio`, `debt-ratio` and `debt_ratio ` are one name."""
    return _WORD_BREAK.sub("_", unicodedata.normalize("NFKC", name).strip().casefold())


def is_index_name(name: str) -> bool:
    """Whether this is the name under which a saved row index comes back."""
    return bool(_INDEX_NAME.fullmatch(name))


def literal_name(name: str) -> str:
    """Polars takes `*` and `^...$` for patterns. A space at the end stops that, and leaves the name's key as it is."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def namesakes(names: Iterable[str]) -> list[str]:
    """Those of a table's columns that differ from each other and had one name in their file."""
    padded = [name for name in names if name.endswith(" ")]
    counts = Counter(map(column_key, padded))
    return [name for name in padded if counts[column_key(name)] > 1]


def shared_name(name: str, *, field: str, table: str) -> InputError:
    return InputError("duplicate_column.namesakes", field=field, name=name.strip(), table=table)


class ColumnNames:
    """A table's names, among which any number can be looked up for the cost of reading them once."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    def matching(self, wanted: str) -> list[str]:
        """The name that equals `wanted`, or else all that share its key."""
        return [wanted] if wanted in self._names else self._by_key.get(column_key(wanted), [])

    def find(self, wanted: str, *, field: str, table: str) -> str:
        """The one that `wanted` means. `field` is the option that asked, `table` what to call the table."""
        found = self.matching(wanted)
        if len(found) == 1:
            return found[0]
        if namesakes(found):
            raise shared_name(wanted, field=field, table=table)
        if found:
            raise InputError("duplicate_column.could_be", field=field, name=wanted, found=found, table=table)
        raise InputError("unknown_column.not_in_table", field=field, name=wanted, names=list(self._names), table=table)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self._names:
            by_key.setdefault(column_key(name), []).append(name)
        return by_key


def matching_columns(names: Iterable[str], wanted: str) -> list[str]:
    return ColumnNames(names).matching(wanted)


def find_column(names: Iterable[str], wanted: str, *, field: str, table: str) -> str:
    return ColumnNames(names).find(wanted, field=field, table=table)
