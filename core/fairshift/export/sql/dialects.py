"""What differs between databases. Arithmetic and CASE are the same in all, so they are written as plain text.

Whatever came from a user, a name or a category, reaches the query only through `name` and `literal`.
"""

import sys
from collections.abc import Sequence
from functools import cache

import sqlglot
from sqlglot import exp

from fairshift.errors import InputError
from fairshift.report import LabelValue

# Long sums are bracketed in groups of this many terms: SQLite refuses an expression that is 1,000 operators deep.
_TERMS_PER_GROUP = 50
# Tab, line feed, carriage return and the no-break space become spaces; then runs of up to eight spaces become one.
_SPACED = (
    "REPLACE(REPLACE(REPLACE(REPLACE(CAST(cell AS VARCHAR), CHR(9), ' '), CHR(10), ' '), CHR(13), ' '), '\xa0', ' ')"
)
_TIDIED = f"TRIM(REPLACE(REPLACE(REPLACE({_SPACED}, '  ', ' '), '  ', ' '), '  ', ' '))"


class Dialect:
    """Any database that sqlglot writes for. It relies on the table's columns having the right types."""

    caution = "Use number and date types. fairshift's tests do not run this dialect, so compare some rows before use."
    fence = ""
    """Ends a step, so that the planner computes its columns once and does not copy them into every later use."""
    float_suffix = "e0"
    """Without an exponent, many databases take 0.5 for a fixed-point number, whose products they round."""
    most_columns = 1_000
    """Of one SELECT. This is about the least that any of the databases allows."""

    def __init__(self, name: str) -> None:
        self.sqlglot_name = name

    def name(self, name: str) -> str:
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.sqlglot_name)

    def literal(self, value: LabelValue) -> str:
        return exp.convert(_without_nul(value) if isinstance(value, str) else value).sql(self.sqlglot_name)

    def real(self, value: float) -> str:
        text = repr(min(max(float(value), -sys.float_info.max), sys.float_info.max))
        return text if "e" in text else text + self.float_suffix

    def text(self, cell: str) -> str:
        return self._translated("TRIM(CAST(cell AS VARCHAR))", cell)

    def tidied(self, cell: str) -> str:
        """A cell as trimmed text with single spaces."""
        return self._translated(_TIDIED, cell)

    def number(self, cell: str) -> str:
        return self._translated("CAST(cell AS DOUBLE)", cell)

    def logarithm(self, cell: str) -> str:
        return self._translated("LN(cell)", cell)

    def days(self, cell: str) -> str:
        """A date as days since 1970."""
        return self._translated("DATE_DIFF('day', CAST('1970-01-01' AS DATE), CAST(cell AS DATE))", cell)

    def misread_as_number(self, cell: str, *, point_may_group: bool) -> list[str]:
        """Conditions under which `number` would neither fail nor give what the model reads."""
        return []

    def misread_as_date(self, cell: str) -> list[str]:
        """The same for `days`."""
        return []

    def uncompiled(self, select: str) -> str:
        """The first step of a query with too many operators to be worth compiling."""
        return select

    def _translated(self, template: str, cell: str) -> str:
        return _transpiled(template, self.sqlglot_name).replace("cell", cell)


class _IsoDates(Dialect):
    """A database that writes its dates as YYYY-MM-DD, so that dates and text can be read alike."""

    caution = "A number or date in another form makes the query fail, or the row's answers NULL."
    float_suffix = ""

    def days(self, cell: str) -> str:
        return super().days(self._day(cell))

    def _may_group(self, cell: str) -> str:
        """For text that is a number: whether it is one such as 1.250."""
        return f"{self.text(cell)} LIKE '%.___' AND ABS({self.number(cell)}) BETWEEN 1 AND 999.9999"

    def _day(self, cell: str) -> str:
        return f"SUBSTR({self.text(cell)}, 1, 10)"


class SQLite(_IsoDates):
    fence = "LIMIT -1 OFFSET 0"
    most_columns = 2_000

    def misread_as_number(self, cell: str, *, point_may_group: bool) -> list[str]:
        # The cast makes 0 of any word. The comparison converts only text that is a number from end to end.
        grouped = f"TYPEOF({cell}) = 'text' AND {self._may_group(cell)}"
        infinite = f"ABS({self.number(cell)}) = 9e999"
        return [f"CAST({cell} AS NUMERIC) <> {cell}", infinite, *([grouped] if point_may_group else [])]

    def misread_as_date(self, cell: str) -> list[str]:
        day, rest = self._day(cell), f"SUBSTR({self.text(cell)}, 11)"
        # Adding days makes 2 March of 31 February. The calendar has no year 0.
        no_date = f"DATE({day}, '+0 days') IS NOT {day} OR {day} < '0001'"
        return [no_date, f"{rest} <> '' AND {rest} NOT GLOB '[ T][0-9]*:[0-9][0-9]*'"]


class PostgreSQL(_IsoDates):
    fence = "OFFSET 0"
    most_columns = 1_664
    # PostgreSQL compiles a query to machine code if its estimated cost is high, which for a forest takes far longer
    # than running it. It guesses that a limit which it cannot foresee keeps a tenth of the rows; NULL keeps them all.
    _HIDDEN_POWERS_OF_TEN = 7

    def misread_as_number(self, cell: str, *, point_may_group: bool) -> list[str]:
        is_text = f"CAST(PG_TYPEOF({cell}) AS TEXT) IN ('text', 'character varying', 'character')"
        not_finite = f"{self.number(cell)} IN ('Infinity', '-Infinity')"
        return [not_finite, *([f"{is_text} AND {self._may_group(cell)}"] if point_may_group else [])]

    def misread_as_date(self, cell: str) -> list[str]:
        return [f"{self._day(cell)} NOT LIKE '____-__-__'"]  # else a setting of the server decides what 03/04/2025 is

    def uncompiled(self, select: str) -> str:
        for _ in range(self._HIDDEN_POWERS_OF_TEN):
            select = f"SELECT * FROM ({select}\nLIMIT (SELECT CAST(NULL AS BIGINT))) AS not_compiled"
        return select


class SQLServer(Dialect):
    def literal(self, value: LabelValue) -> str:
        if isinstance(value, str):
            return f"N{super().literal(value)}"
        return super().literal(int(value) if isinstance(value, bool) else value)

    def _translated(self, template: str, cell: str) -> str:
        return super()._translated(template.replace("VARCHAR", "NVARCHAR(4000)"), cell)


def dialect_named(name: str) -> Dialect:
    name = "postgres" if name == "postgresql" else name
    return {"sqlite": SQLite, "postgres": PostgreSQL, "tsql": SQLServer}.get(name, Dialect)(name)


def case(branches: Sequence[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    """The result of the first condition that holds. `gap` goes between the branches."""
    whens = "".join(f"{gap}WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE{whens}{gap}ELSE {otherwise} END" if branches else otherwise


def total(terms: Sequence[str], gap: str = "\n    ") -> str:
    while len(terms) > _TERMS_PER_GROUP:
        starts = range(0, len(terms), _TERMS_PER_GROUP)
        terms = [f"({total(terms[start : start + _TERMS_PER_GROUP], gap)})" for start in starts]
    return f"{gap}+ ".join(terms)


@cache
def _transpiled(template: str, dialect: str) -> str:
    return sqlglot.transpile(template, read="duckdb", write=dialect)[0]


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError("unsupported_export.nul", field="format")
    return text
