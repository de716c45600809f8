"""From a cell to the slot that it fills, in SQL."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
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
    """An input as the query's first step hands it on."""

    input: Input
    dialect: Dialect

    @property
    def name(self) -> str:
        """It needs no quotes, and shows a reader which column it is."""
        return f"c{self.input.place + 1}_{re.sub('[^a-z0-9]+', '_', self.input.column.name.lower())[:_NAME_LENGTH]}"

    @property
    def amount(self) -> str:
        """The number, or the days since 1970. Use it only as the result for the amount's slot."""
        return (self.dialect.days if self.input.column.type == "date" else self.dialect.number)(self.name)

    def selected_from(self, table: str) -> str:
        # With its table, because SQLite takes a quoted name that it cannot find for a string.
        cell = f"{table}.{self.dialect.name(self.input.column.name)}"
        if self.input.column.type == "category":
            cell = self.dialect.tidied(cell)
        elif flags := self.input.column.aliases:  # a column of 0 and 1 also takes booleans, and yes and no
            text = self.dialect.text(cell)
            branches = [(among, f"'{digit}'") for among, digit in self._among(f"LOWER({text})", flags)]
            cell = case(branches, text, _GAP)
        return f"{cell} AS {self.name}"

    def by_slot(self, result: Callable[[int], str]) -> str:
        """The result for the slot that the cell fills; NULL for a cell that cannot be read."""
        branches = [(condition, "NULL" if slot == REFUSED else result(slot)) for condition, slot in self._conditions()]
        return case(branches, result(self.input.other), _GAP)

    def amount_or_null(self) -> str:
        return self.by_slot(lambda slot: self.amount if slot == self.input.start else "NULL")

    def _conditions(self) -> Iterator[tuple[str, int]]:
        given, dialect, lower = self.input, self.dialect, self.input.by_lower_text
        yield f"{self.name} IS NULL", given.missing
        if given.column.type == "category":
            text = self.name
            if set(map(str.lower, given.column.categories)) <= set(_STORED_BOOLEANS.values()):
                lower = {digit: lower[word] for digit, word in _STORED_BOOLEANS.items() if word in lower} | lower
        else:
            text = (dialect.tidied if given.column.words else dialect.text)(self.name)
        yield from self._among(text, given.by_exact_text)
        yield from self._among(f"LOWER({text})", lower)
        if given.column.type == "category":
            return
        if given.column.type == "date":
            misread = dialect.misread_as_date(self.name)
        else:
            misread = dialect.misread_as_number(self.name, point_may_group=given.point_may_group)
        yield from ((condition, REFUSED) for condition in misread)
        if given.missing_range:
            low, high = map(dialect.real, given.missing_range)
            yield f"{self.amount} BETWEEN {low} AND {high}", given.missing
        yield from ((f"{self.amount} = {dialect.real(number)}", slot) for number, slot in given.by_number.items())
        if given.percent_limit:
            yield f"{self.amount} > {dialect.real(given.percent_limit)}", REFUSED

    def _among(self, text: str, table: Mapping[str, Found]) -> Iterator[tuple[str, Found]]:
        """A condition for each distinct entry of the table."""
        spellings = defaultdict(list)
        for spelling, found in table.items():
            spellings[found].append(self.dialect.literal(spelling))
        for found, literals in spellings.items():
            yield f"{text} IN ({', '.join(literals)})", found
