"""Finding a column by the name that a person gave it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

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


def matching_columns(names: Iterable[str], wanted: str) -> list[str]:
    """The name that equals `wanted`, or else all that share its key."""
    names = list(names)
    if wanted in names:
        return [wanted]
    key = column_key(wanted)
    return [name for name in names if column_key(name) == key]


def find_column(names: Iterable[str], wanted: str, *, field: str, table: str) -> str:
    """The one of `names` that `wanted` means. `field` is the option that asked, `table` what to call the table."""
    names = list(names)
    found = matching_columns(names, wanted)
    if len(found) == 1:
        return found[0]
    if namesakes(found):
        raise shared_name(wanted, field=field, table=table)
    if found:
        raise InputError("duplicate_column.could_be", field=field, name=wanted, found=found, table=table)
    raise InputError("unknown_column.not_in_table", field=field, name=wanted, names=names, table=table)
