"""How a model reads each input, as finite tables that a target without fairshift can look a cell up in."""

import re
import string
import unicodedata
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cached_property

from fairshift.features.aliases import readings_of
from fairshift.features.column import Column
from fairshift.features.encoder import ColumnEncoder
from fairshift.tables import CellRules, category_key, category_of
from fairshift.tables.cells import MISSING_WORDS, CellError
from fairshift.tables.rules import ColumnRule

# Some databases' LOWER changes these letters only.
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# A database writes the number 3 as 3, 3.0 or 3.00, by the column's type. Money types have up to four decimals.
_MOST_DECIMALS = 4
# More than any category's own spelling ends in.
_MANY_ZEROS = 20
# A threshold in the column's own unit is sought this near, relatively, to where plain arithmetic puts it.
_NEARBY = 1e-12
_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
REFUSED = -1
"""In place of the slot of a text that the model refuses, and that a target would take for an unseen category."""


class Input(ColumnEncoder):
    """One input column. The tables are filled by asking the encoder, so they cannot disagree with it."""

    def __init__(self, column: Column, start: int, place: int, rules: CellRules) -> None:
        super().__init__(column, start)
        self.place = place
        self._rule = rule = rules.rule_for(column.name) or ColumnRule(type=column.type)
        self._names = dict.fromkeys([*column.categories, *column.words])
        # The slot of a cell that is in none of the tables: an unseen category, or an amount.
        self.other = self.missing + 1 if column.type == "category" else start
        # The numbers, or days since 1970, that are not amounts.
        self.by_number = {code: slot for slot, code in enumerate(column.codes, start + 2)}
        self.by_number |= dict.fromkeys(rule.missing_values, self.missing)
        # Those from the first to the second, both included, are missing too.
        self.missing_range, self.listed_range = rule.missing_range, rule.listed_range
        # Whether the model takes the text `1.250` for 1250, as its training file meant it, or refuses it.
        self.point_may_group = column.type == "number" and rule.convention_for(".") != "."
        # The model refuses a larger amount that has no percent sign.
        self.percent_limit = rule.percent_limit
        self.may_be_boolean = not {"true", "false"}.isdisjoint(map(str.lower, (*self._names, *column.aliases)))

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
                # The capital of ı is I, whose small letter is another.
                alike = [each for each in (text, *cases[:3]) if category_key(each) == category_key(text)]
                table |= {each.translate(_LOWER_ASCII): slot for each in alike}
        return table

    @cached_property
    def category_by_number(self) -> dict[float, int]:
        """For a column of categories, the numbers that are not unseen ones."""
        texts = self._spellings() if self.column.type == "category" else ()
        numbers = sorted({float(text) for text in texts if text.isascii() and _with_decimals(text)})
        table = {}
        for number in numbers:
            plain = category_of(number) or ""
            slot, padded = map(self._slot_of, (plain, plain + ("" if "." in plain else ".") + "0" * _MANY_ZEROS))
            if slot != self.other:
                table[number] = slot if slot == padded else REFUSED  # as where 1.1 and 1.10 are two codes
        return table

    @cached_property
    def category_by_day(self) -> dict[str, int]:
        """Likewise the days, which may come with a time."""
        slots = {text: self._slot_of(f"{text} 00:00") for text in self.by_lower_text if _DAY.fullmatch(text)}
        return {day: slot for day, slot in slots.items() if slot != self.other}

    def either_side(self, threshold: float) -> tuple[float, float]:
        """The largest amount whose standardised value is at most the threshold, and the next float."""
        center, scale = self.column.center, self.column.scale
        guess = threshold * scale + center
        reach = _NEARBY * (abs(guess) + abs(center) + scale)
        low, high = guess - reach, guess + reach
        while low < (middle := low + (high - low) / 2) < high:
            low, high = (middle, high) if (middle - center) / scale <= threshold else (low, middle)
        return low, high

    def _spellings(self) -> Iterator[str]:
        for name in (*self._names, *self.column.aliases):
            yield from (name, category_key(name), unicodedata.normalize("NFD", name))
            if name[:1].isalpha() or " - " in name:  # as a word processor would have it; a minus sign it leaves alone
                yield from (name.replace("'", "’").replace("-", dash) for dash in "-–")
            yield category_key(name).replace("ss", "ß")
            yield from _with_decimals(name) or [f"{name}."]
        for name in self.column.categories:
            for reading in sorted(readings_of(name)):
                yield from _with_decimals(reading) or [reading]
                yield from _formatted(reading)
        yield from sorted(MISSING_WORDS)
        yield from self._rule.missing_words
        if self.column.type == "category":
            for word in (*self._rule.missing_words, *map(category_of, self._rule.missing_values)):
                yield from _with_decimals(str(word))

    def _slot_of(self, text: str) -> int:
        record = {self.name: self._rule.read(text) if self._rule.changes_cells else text}
        try:
            return self.encode_cell(self.read_cell(record, 1))[0]
        except CellError:  # where it is no number or date, the target will refuse it too
            return REFUSED if self.column.type == "category" else self.other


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
