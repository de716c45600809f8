"""From a code and its values to a sentence.

Each warning, note and error is worded once, as a Jinja template in a TOML file of `reporting/messages/`. Those files
are data, so that the lowest layer can name a code without importing any other. A template's key is its code, or
`code.case` where one code has several causes.
"""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment

# More values than this make a sentence hard to read.
_VALUES_SHOWN = 8
_WHOLE_MONEY = 10
# Comparing two names takes time with the product of their lengths, so only this much of each is compared.
_CHARACTERS_COMPARED = 100


def listing(values: Iterable[object], most: int = _VALUES_SHOWN) -> str:
    """The first few values, quoted."""
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + more


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a leading space; empty if none is near."""
    by_key = {candidate[:_CHARACTERS_COMPARED].casefold(): candidate for candidate in known}
    nearest = get_close_matches(name[:_CHARACTERS_COMPARED].casefold(), by_key, n=1, cutoff=0.5)
    return f" Did you mean {by_key[nearest[0]]!r}?" if nearest else ""


def money(amount: float) -> str:
    """Whole units, or three digits of a small amount."""
    return (f"{amount:,.0f}" if abs(amount) >= _WHOLE_MONEY else f"{amount:.3g}").replace("-", "−")


_FILTERS: dict[str, Callable[..., str]] = {
    "quoted": repr,
    "listed": listing,
    "did_you_mean": did_you_mean,
    "count": "{:,.0f}".format,
    "counted": lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
    "amount": "{:.15g}".format,
    "money": money,
    "percent": lambda share, places=1: f"{share:.{places}%}",
    "decimals": lambda number, places: f"{number:.{places}f}",
}


class Catalogue:
    """The templates in one folder's TOML files. Their line breaks are spaces."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._template = cache(lambda key: self.environment.from_string(self.templates[key]))

    def say(self, key: str, /, **values: Any) -> str:
        return self._template(key).render(values).strip()

    @cached_property
    def templates(self) -> dict[str, str]:
        files = sorted(self._folder.glob("*.toml"))
        return {key: text for file in files for key, text in _flattened(tomllib.loads(file.read_text("utf-8")))}

    @cached_property
    def environment(self) -> "Environment":
        from jinja2 import Environment, StrictUndefined  # a process that only scores may never say anything

        environment = Environment(undefined=StrictUndefined)
        environment.filters |= _FILTERS
        return environment


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, entry in table.items():
        if isinstance(entry, str):
            yield prefix + key, " ".join(entry.split())
        else:
            yield from _flattened(entry, f"{prefix}{key}.")


MESSAGES = Catalogue(Path(__file__).parent / "reporting" / "messages")
say = MESSAGES.say
