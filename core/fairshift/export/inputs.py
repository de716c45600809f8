"""How a model reads each input, as finite tables that a target without fairshift can look a cell up in."""

import string
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from fairshift.errors import InputError
from fairshift.features.aliases import readings_of
from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.tables import CellRules, category_key, category_of
from fairshift.tables.cells import MISSING_WORDS

# SQLite's LOWER changes these letters only.
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# A database writes the number 3 as 3, 3.0 or 3.00, by the column's type. Money types have up to four decimals.
_MOST_DECIMALS = 4
REFUSED = -1
"""In place of the slot of a text that the model refuses, and that a target would take for an unseen category."""


@dataclass(frozen=True, kw_only=True)
class Input:
    """One input column. The tables are filled by asking the encoder, so they cannot disagree with it."""

    column: Column
    place: int
    start: int
    """Its first slot, which for a number or a date holds the amount."""
    missing: int
    """The slot of an empty cell."""
    untrained: list[int]
    rules: CellRules

    @property
    def slots(self) -> range:
        return range(self.start, self.start + self.column.width)

    @property
    def other(self) -> int:
        """The slot of a cell that is in none of the tables: an unseen category, or an amount."""
        return self.missing + 1 if self.column.type == "category" else self.start

    @cached_property
    def by_number(self) -> dict[float, int]:
        """The numbers, or days since 1970, that are not amounts."""
        rule = self.rules.rule_for(self.column.name)
        codes = {code: slot for slot, code in enumerate(self.column.codes, self.start + 2)}
        return codes | dict.fromkeys(rule.missing_values if rule else (), self.missing)

    @cached_property
    def by_exact_text(self) -> dict[str, int]:
        """The texts that `by_lower_text` would get wrong, or might where a target has its own idea of lower case."""
        slots = {text: self._slot_of(text) for text in self._spellings()}
        return {
            text: slot
            for text, slot in slots.items()
            if slot != self.by_lower_text.get(text.lower(), self.other) or (not text.isascii() and text in self._names)
        }

    @cached_property
    def by_lower_text(self) -> dict[str, int]:
        """Texts in lower case, trimmed and with single spaces. It is tried after `by_exact_text`."""
        table: dict[str, int] = {}
        for text in self._spellings():
            # Where `A` and `a` were kept apart, this table is for the remaining ways to write them.
            cases = text.lower(), text.upper(), text.title(), text.title().swapcase()
            slot = self._slot_of(next((each for each in cases if each not in self._names), text))
            if slot != self.other:
                table |= {each.translate(_LOWER_ASCII): slot for each in (text, *cases[:3])}
        return table

    @property
    def point_may_group(self) -> bool:
        """Whether the model takes the text `1.250` for 1250, as its training file meant it, or refuses it."""
        rule = self.rules.rule_for(self.column.name)
        return self.column.type == "number" and rule is not None and rule.convention_for(".") != "."

    @property
    def percent_limit(self) -> float | None:
        """The model refuses a larger amount that has no percent sign."""
        rule = self.rules.rule_for(self.column.name)
        return rule.percent_limit if rule else None

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys([*self.column.categories, *self.column.words])

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder([self.column])

    def _spellings(self) -> Iterator[str]:
        rule = self.rules.rule_for(self.column.name)
        for name in (*self._names, *self.column.aliases):
            yield from (name, category_key(name), unicodedata.normalize("NFD", name))
            yield from _with_decimals(name) or [f"{name}."]
        for name in self.column.categories:
            for reading in sorted(readings_of(name)):
                yield from _with_decimals(reading) or [reading]
                yield from _formatted(reading)
        yield from sorted(MISSING_WORDS)
        if rule:
            yield from rule.missing_words
            if self.column.type == "category":
                for word in (*rule.missing_words, *map(category_of, rule.missing_values)):
                    yield from _with_decimals(str(word))

    def _slot_of(self, text: str) -> int:
        try:
            ((slot, _, _),) = self._encoder.encode_record(self.rules.apply_to_record({self.column.name: text}), 1)
        except InputError:  # where it is no number or date, the target will refuse it too
            return REFUSED if self.column.type == "category" else self.other
        return self.start + slot


def inputs_of(encoder: Encoder, rules: CellRules) -> list[Input]:
    return [
        Input(
            column=column,
            place=place,
            start=start,
            missing=encoder.missing_slot(place),
            untrained=[slot for slot in range(start, start + column.width) if encoder.untrained[slot]],
            rules=rules,
        )
        for place, (column, start) in enumerate(zip(encoder.columns, encoder.starts, strict=True))
    ]


def _formatted(plain: str) -> list[str]:
    """The usual texts of which the file reader makes this plain number or date."""
    if "-" in plain[1:]:
        day = date.fromisoformat(plain)
        return [f"{day:{form}}" for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y")]
    number = Decimal(plain)
    percent, grouped = f"{number.scaleb(2):f}", f"{number:,f}"
    with_points = [plain, grouped, f"{percent}%", f"{percent} %", *(sign + grouped for sign in "$€£")]
    return [*with_points, *(text.translate(str.maketrans(".,", ",.")) for text in with_points)]


def _with_decimals(text: str) -> list[str]:
    """The ways to write a number with zeros at its end; none for other text."""
    whole, _, fraction = text.partition(".")
    if not (whole.removeprefix("-") + fraction).isdecimal():
        return []
    return [text, *(f"{whole}.{fraction:0<{places}}" for places in range(len(fraction) + 1, _MOST_DECIMALS + 1))]
