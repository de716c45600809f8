"""From a cell to the slot that it fills, in SQL."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from fairshift.export.inputs import REFUSED, Input
from fairshift.export.sql.dialects import Dialect, case

# Of a column's name in the query's own name for it. Every database allows 30 characters.
_NAME_LENGTH = 16
# SQLite, MySQL and SQL Server store true and false as 1 and 0.
_STORED_BOOLEANS = {"1": "true", "0": "false"}
_GAP = "\n      "
Found = TypeVar("Found")


@dataclass(frozen=True, kw_only=True)
class Cell:
    """An input as the query's first step hands it on. A category is text in lower case."""

    input: Input
    dialect: Dialect

    @cached_property
    def name(self) -> str:
        """It needs no quotes, and shows a reader which column it is."""
        return f"c{self.input.place + 1}_{re.sub('[^a-z0-9]+', '_', self.input.column.name.lower())[:_NAME_LENGTH]}"

    @cached_property
    def amount(self) -> str:
        """The number, or the days since 1970. Use it only as the result for the amount's slot."""
        return (self.dialect.days if self.input.column.type == "date" else self.dialect.number)(self.name)

    def selected_from(self, table: str) -> dict[str, str]:
        """Its columns in the first step."""
        given, column, dialect = self.input, self.input.column, self.dialect
        # With its table, because SQLite takes a quoted name that it cannot find for a string.
        cell = f"{table}.{dialect.name(column.name)}"
        if given.may_be_boolean:
            cell = dialect.maybe_boolean(cell)
        text = dialect.tidied(cell)
        if column.type == "category":
            return {self.name: self._lower(text)} | ({f"{self.name}_exact": text} if given.by_exact_text else {})
        if column.aliases:  # a column of 0 and 1 also takes booleans, and yes and no
            flags = [(among, dialect.literal(digit)) for among, digit in self._among(f"LOWER({text})", column.aliases)]
            return {self.name: case(flags, text, _GAP)}
        return {self.name: dialect.taken(cell, point_may_group=given.point_may_group)}

    def by_slot(self, result: Callable[[int], str]) -> str:
        """The result for the slot that the cell fills; NULL for a cell that cannot be read."""
        branches = [(condition, "NULL" if slot == REFUSED else result(slot)) for condition, slot in self._conditions]
        return case(branches, result(self.input.other), _GAP)

    def amount_or_null(self) -> str:
        return self.by_slot(lambda slot: self.amount if slot == self.input.start else "NULL")

    @cached_property
    def _conditions(self) -> list[tuple[str, int]]:
        rest = self._of_category() if self.input.column.type == "category" else self._of_amount()
        return [(f"{self.name} IS NULL", self.input.missing), *rest]

    def _of_category(self) -> Iterator[tuple[str, int]]:
        given, dialect, text, lower = self.input, self.dialect, self.name, self.input.by_lower_text
        if set(map(str.lower, given.column.categories)) <= set(_STORED_BOOLEANS.values()):
            lower = {digit: lower[word] for digit, word in _STORED_BOOLEANS.items() if word in lower} | lower
        yield from self._among(f"{text}_exact", given.by_exact_text)
        yield from self._among(text, lower)
        yield from ((f"{text} LIKE '{day}_%:%'", slot) for day, slot in given.category_by_day.items())
        yield dialect.has_variant_letters(text), REFUSED
        if given.category_by_number:
            # A database may write 36 as 36.000000 or 3.6E1. Digits alone are a code, in which every zero counts.
            no_number = [f"{text} NOT LIKE '%.%' AND {text} NOT LIKE '%e%'", *dialect.misread_as_number(text)]
            yield from ((condition, given.other) for condition in no_number)
            yield from self._equal(given.category_by_number)

    def _of_amount(self) -> Iterator[tuple[str, int]]:
        given, dialect, text = self.input, self.dialect, self.dialect.text(self.name)
        yield from self._among(text, given.by_exact_text)
        yield from self._among(self._lower(text), given.by_lower_text)
        misread = dialect.misread_as_date if given.column.type == "date" else dialect.misread_as_number
        yield from ((condition, REFUSED) for condition in misread(self.name))
        if given.missing_range:
            low, high = map(dialect.real, given.missing_range)
            yield f"{self.amount} BETWEEN {low} AND {high}", given.missing
        yield from self._equal(given.by_number)
        if given.percent_limit:
            yield f"{self.amount} > {dialect.real(given.percent_limit)}", REFUSED

    def _lower(self, text: str) -> str:
        letters = {each for each in "".join(self.input.by_lower_text) if not each.isascii()}
        small = sorted(each for each in letters if each.islower() and each.upper().lower() == each)
        return self.dialect.lower(text, "".join(small))

    def _equal(self, table: Mapping[float, int]) -> Iterator[tuple[str, int]]:
        return ((f"{self.amount} = {self.dialect.real(number)}", slot) for number, slot in table.items())

    def _among(self, text: str, table: Mapping[str, Found]) -> Iterator[tuple[str, Found]]:
        """A condition for each distinct entry of the table."""
        spellings = defaultdict(list)
        for spelling, found in table.items():
            spellings[found].append(self.dialect.literal(spelling))
        for found, literals in spellings.items():
            yield f"{text} IN ({', '.join(literals)})", found
