"""What differs between databases. Arithmetic and CASE are the same in all, so they are written as plain text.

Whatever came from a user, a name or a category, reaches the query only through `name` and `literal`.
"""

import sys
from collections.abc import Iterable, Sequence
from functools import cache

import sqlglot
from sqlglot import exp

from fairshift.errors import InputError
from fairshift.report import LabelValue
from fairshift.tables.cells import BLANKS
from fairshift.tables.dates import TIME_OF_DAY

# Long sums are bracketed in groups of this many terms: SQLite refuses an expression that is 1,000 operators deep.
_TERMS_PER_GROUP = 50
_LARGEST = repr(sys.float_info.max)
# Tab, line feed, carriage return and the no-break space become spaces; then runs of up to eight spaces become one.
_SPACED = "REPLACE(REPLACE(REPLACE(REPLACE(cell, CHR(9), ' '), CHR(10), ' '), CHR(13), ' '), '\xa0', ' ')"
_TIDIED = f"TRIM(REPLACE(REPLACE(REPLACE({_SPACED}, '  ', ' '), '  ', ' '), '  ', ' '))"
# The library drops the first wherever they stand, and takes the second for spaces.
_INVISIBLE = "\xad\u200b\u200e\u200f\u2060\ufeff"
_SPACES = "".join(blank for blank in BLANKS if blank.isspace())
# Ligatures and full-width forms. The library takes them for the plain letters, which few databases can.
_VARIANT_LETTERS = "[ﬀ-ﬆ！-ﾟ]"
# No pattern has a backslash or a look-ahead, so every database reads them alike.
_NUMBER = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?0*[0-9]{1,3})?"
_GROUPED = "[+-]?[1-9][0-9]{0,2}[.][0-9]{3}"
_MONTH_AND_DAY = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_YEAR = "[0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
_DATE = f"([0-9]{{4}}-({_MONTH_AND_DAY})|({_LEAP_YEAR})-02-29)({TIME_OF_DAY})?"


class Dialect:
    """Any database that sqlglot writes for. It relies on the table's columns having the right types.

    A `cell` is a column of the user's table. `taken` is what the query's first step makes of a number or a date.
    """

    caution = "Use number and date types. fairshift's tests do not run this dialect."
    reads_text = False
    """Whether numbers and dates may be text, and any that cannot be read gives NULL."""
    fence = ""
    """Ends a step, so that the planner computes its columns once and does not copy them into every later use."""
    stores_steps = False
    """Whether the fence also makes it write the step's rows down."""
    materialized = ""
    """Marks a step that must not be run again for each row that looks something up in it."""
    float_suffix = "e0"
    """Without an exponent, many databases take 0.5 for a fixed-point number, whose products they round."""
    most_columns = 1_000
    """Of one SELECT. This is about the least that any of the databases allows."""
    most_bytes = sys.maxsize
    """Of a query, as the database's manual gives it for the default settings."""

    def __init__(self, name: str) -> None:
        self.sqlglot_name = name
        self._sqlglot = sqlglot.Dialect.get_or_raise(name)

    def name(self, name: str) -> str:
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.sqlglot_name)

    def literal(self, value: LabelValue) -> str:
        return self._sqlglot.generate(exp.convert(_without_nul(value) if isinstance(value, str) else value), copy=False)

    def real(self, value: float) -> str:
        text = repr(min(max(float(value), -sys.float_info.max), sys.float_info.max))
        return text if "e" in text else text + self.float_suffix

    def cast(self, value: str, kind: str) -> str:
        return self._translated(f"CAST(cell AS {kind})", value)

    def number(self, value: str) -> str:
        return self.cast(value, "DOUBLE")

    def logarithm(self, value: str) -> str:
        return self._translated("LN(cell)", value)

    def joined(self, numbers: Sequence[str]) -> str:
        """The digits of whole numbers, one after another."""
        return total([self.cast(number, "TEXT") for number in numbers], " ", "||")

    def group_by(self, text: str) -> str:
        return f"GROUP BY {text}"

    def table(self, names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        """A SELECT of these rows."""
        return f"SELECT * FROM (VALUES\n    {_tuples(rows)}\n  ) AS listed ({', '.join(names)})"

    def fenced(self, select: str) -> str:
        return f"{select}\n  {self.fence}".rstrip()

    def uncompiled(self, select: str) -> str:
        """The first step of a query with too many operators to be worth compiling."""
        return select

    def as_text(self, cell: str) -> str:
        """Text that is compared letter for letter, whatever the column's collation."""
        return self.cast(cell, "TEXT")

    def maybe_boolean(self, cell: str) -> str:
        """A cell whose column may have the boolean type, in a form that `as_text` takes."""
        return cell

    def tidied(self, cell: str) -> str:
        """A cell as trimmed text with single spaces."""
        return self._translated(_TIDIED, self.as_text(cell))

    def lower(self, text: str, letters: str) -> str:
        """Lower case, at least for A to Z and for these further small letters."""
        # The library, as Unicode, keeps the dot of a Turkish İ apart from that of an i.
        return f"LOWER(REPLACE({text}, {self.literal('İ')}, {self.literal('İ'.lower())}))"

    def taken(self, cell: str, *, point_may_group: bool) -> str:
        return cell

    def text(self, taken: str) -> str:
        return self.tidied(taken)

    def days(self, taken: str) -> str:
        """A date as days since 1970."""
        return self._translated("DATE_DIFF('day', CAST('1970-01-01' AS DATE), CAST(cell AS DATE))", taken)

    def misread_as_number(self, taken: str) -> list[str]:
        """Conditions, to be tried in order, under which `number` would fail or not give what the model reads."""
        number = self.number(taken)
        return [
            f"NOT {self._matches(self.text(taken), _NUMBER)}",
            f"{number} IS NULL OR NOT (ABS({number}) <= {_LARGEST})",
        ]

    def misread_as_date(self, taken: str) -> list[str]:
        """The same for `days`."""
        return []

    def has_variant_letters(self, text: str) -> str:
        return self._matches(text, f".*{_VARIANT_LETTERS}.*")

    def _matches(self, text: str, pattern: str) -> str:
        """Whether the whole text does."""
        template = _transpiled("REGEXP_MATCHES(cell, pattern)", self.sqlglot_name)
        return f"({template.replace('pattern', self.literal(f'^{pattern}$')).replace('cell', text)})"

    def _translated(self, template: str, cell: str) -> str:
        return _transpiled(template, self.sqlglot_name).replace("cell", cell)


class _ReadsText(Dialect):
    """A database that writes numbers in full and dates as YYYY-MM-DD, so that a cell of any type is read as its text.
    A 32-bit 0.35 is then 0.35, as it is for the library."""

    caution = "A number or date in another form makes the row's answers NULL."
    reads_text = True
    _escape = "\\x{{{:x}}}"
    """A character in a pattern, by its number."""
    _everywhere = ""
    """What REGEXP_REPLACE needs to go on after the first match."""

    def tidied(self, cell: str) -> str:
        text = self.as_text(cell)
        for characters, by in ((_INVISIBLE, ""), (_SPACES, " ")):
            pattern = self.literal(f"[{''.join(self._escape.format(ord(each)) for each in characters)}]+")
            text = f"REGEXP_REPLACE({text}, {pattern}, '{by}'{self._everywhere})"
        return f"TRIM({text})"

    def taken(self, cell: str, *, point_may_group: bool) -> str:
        text = self.tidied(cell)
        if not point_may_group:
            return text
        return case([(f"{self._is_text(cell)} AND {self._may_group(text)}", self.literal("ambiguous"))], text)

    def text(self, taken: str) -> str:
        return taken

    def days(self, taken: str) -> str:
        return super().days(f"SUBSTRING({taken}, 1, 10)")

    def misread_as_date(self, taken: str) -> list[str]:
        return [f"NOT {self._matches(taken, _DATE)} OR {taken} LIKE '0000%'"]  # the calendar has no year 0

    def _is_text(self, cell: str) -> str:
        raise NotImplementedError

    def _may_group(self, text: str) -> str:
        """Whether it is a number such as 1.250."""
        return self._matches(text, _GROUPED)


class SQLite(_ReadsText):
    """It has no patterns but GLOB's, and knows the case of A to Z only."""

    fence = "LIMIT -1 OFFSET 0"
    materialized = "MATERIALIZED "
    float_suffix = ""
    most_columns = 2_000

    def table(self, names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        named = ", ".join(f"column{number} AS {name}" for number, name in enumerate(names, 1))
        return f"SELECT {named} FROM (VALUES\n    {_tuples(rows)}\n  )"

    def tidied(self, cell: str) -> str:
        blanks = _SPACES.replace(" ", "")
        text = self._swapped(self.as_text(cell), blanks + _INVISIBLE, " " * len(blanks))
        # Each space is marked, and of a run only the first keeps its place.
        return f"TRIM(REPLACE(REPLACE(REPLACE({text}, ' ', ' ' || CHAR(1)), CHAR(1) || ' ', ''), CHAR(1), ''))"

    def lower(self, text: str, letters: str) -> str:
        return self._swapped(f"LOWER({text})", letters.upper(), letters) if letters else f"LOWER({text})"

    def taken(self, cell: str, *, point_may_group: bool) -> str:
        # It writes a double with 15 digits only.
        return case([(self._is_text(cell), super().taken(cell, point_may_group=point_may_group))], cell)

    def misread_as_number(self, taken: str) -> list[str]:
        # The cast makes 0 of any word. The comparison converts only text that is a number from end to end.
        return [f"CAST({taken} AS NUMERIC) <> {taken}", f"ABS({self.number(taken)}) = 9e999"]

    def misread_as_date(self, taken: str) -> list[str]:
        day, rest = f"SUBSTRING({taken}, 1, 10)", f"SUBSTRING({taken}, 11)"
        # Adding days makes 2 March of 31 February.
        no_date = f"DATE({day}, '+0 days') IS NOT {day} OR {day} < '0001'"
        no_time = f"{rest} NOT GLOB '[ T][0-9]*:[0-9][0-9]*' OR {rest} GLOB '*[^0-9:.,+ ZUTCGMAPamp-]*'"
        return [no_date, f"{rest} <> '' AND ({no_time})"]

    def has_variant_letters(self, text: str) -> str:
        return f"{text} GLOB '*{_VARIANT_LETTERS}*'"

    def _is_text(self, cell: str) -> str:
        return f"TYPEOF({cell}) = 'text'"

    def _may_group(self, text: str) -> str:
        return f"{text} GLOB '*.[0-9][0-9][0-9]' AND ABS({self.number(text)}) BETWEEN 1 AND 999.9999"

    def _swapped(self, text: str, old: str, new: str) -> str:
        """Each character of `old` gives way to that of `new`, or to none. Nested calls would overflow the parser."""
        one, other = (f"SUBSTRING(CHAR({','.join(str(ord(c)) for c in each)}), turn, 1)" for each in (old, new))
        turns = f"SELECT {text}, 1 UNION ALL SELECT REPLACE(letters, {one}, {other}), turn + 1 FROM swaps"
        last = f"SELECT letters FROM swaps WHERE turn > {len(old)}"
        swapped = f"(WITH RECURSIVE swaps (letters, turn) AS ({turns} WHERE turn <= {len(old)}) {last})"
        return case([(f"{text} GLOB '*[^ -~]*'", swapped)], text)


class PostgreSQL(_ReadsText):
    fence = "OFFSET 0"
    materialized = "MATERIALIZED "
    float_suffix = ""
    most_columns = 1_664
    _escape, _everywhere = "\\u{:04x}", ", 'g'"
    # PostgreSQL compiles a query to machine code if its estimated cost is high, which for a forest takes far longer
    # than running it. It guesses that a limit which it cannot foresee keeps a tenth of the rows; NULL keeps them all.
    _HIDDEN_POWERS_OF_TEN = 7

    def uncompiled(self, select: str) -> str:
        for _ in range(self._HIDDEN_POWERS_OF_TEN):
            select = f"SELECT * FROM ({select}\nLIMIT (SELECT CAST(NULL AS BIGINT))) AS not_compiled"
        return select

    def as_text(self, cell: str) -> str:
        return f'{super().as_text(cell)} COLLATE "C"'

    def lower(self, text: str, letters: str) -> str:
        lower = f"LOWER({text})"  # of A to Z alone, in the collation C
        return f"TRANSLATE({lower}, {self.literal(letters.upper())}, {self.literal(letters)})" if letters else lower

    def misread_as_number(self, taken: str) -> list[str]:
        size = f"ABS(CAST({taken} AS NUMERIC))"  # the cast to a double fails on what is too large or too small
        beyond = f"{size} <> 0 AND {size} NOT BETWEEN 5e-324 AND {_LARGEST}"
        return [f"NOT {self._matches(taken, _NUMBER)}", beyond]

    def has_variant_letters(self, text: str) -> str:
        # By their numbers, since the database's encoding may lack them.
        pattern = "".join(each if each.isascii() else self._escape.format(ord(each)) for each in _VARIANT_LETTERS)
        return f"{text} ~ '{pattern}'"

    def _is_text(self, cell: str) -> str:
        return f"CAST(PG_TYPEOF({cell}) AS TEXT) NOT IN ('double precision', 'real', 'numeric')"


class DuckDB(_ReadsText):
    _everywhere = ", 'g'"

    def number(self, value: str) -> str:
        return f"TRY_CAST({value} AS DOUBLE)"

    def as_text(self, cell: str) -> str:
        text = super().as_text(cell)  # it writes the sign of a double's NaN
        return f"""{case([(f"{text} = '-nan' AND NOT {self._is_text(cell)}", "'nan'")], text)} COLLATE "C\""""

    def _is_text(self, cell: str) -> str:
        return f"NOT {self._matches(f'TYPEOF({cell})', '(DOUBLE|FLOAT|DECIMAL.*)')}"


class MySQL(_ReadsText):
    """And MariaDB."""

    fence = f"LIMIT {2**64 - 1}"
    stores_steps = True
    most_bytes = 16 * 2**20  # MariaDB's max_allowed_packet

    def literal(self, value: LabelValue) -> str:
        """Whatever the connection's character set, and whether or not the server takes a backslash for an escape."""
        plain = super().literal(value)
        if not isinstance(value, str):
            return plain
        return f"_utf8mb4 X'{value.encode().hex()}'" if "\\" in plain else f"_utf8mb4{plain}"

    def joined(self, numbers: Sequence[str]) -> str:
        return f"CAST(CONCAT({', '.join(numbers)}) AS BINARY)"

    def group_by(self, text: str) -> str:
        return f"GROUP BY SHA2({text}, 256), {text}"  # it may sort by the first 1,024 bytes alone

    def table(self, names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        return _union(names, rows)  # MySQL and MariaDB spell VALUES differently

    def as_text(self, cell: str) -> str:
        bits = [(f"CAST({cell} AS BINARY) = X'0{bit}'", self.literal(bit)) for bit in "01"]  # BIT(1) is a byte
        return f"{case(bits, f'CONVERT({cell} USING utf8mb4)')} COLLATE utf8mb4_bin"

    def days(self, taken: str) -> str:
        return f"DATEDIFF(SUBSTRING({taken}, 1, 10), '1970-01-01')"

    def misread_as_number(self, taken: str) -> list[str]:
        # It has no infinity, and casts a number that is too large to the largest.
        return [f"NOT {self._matches(taken, _NUMBER)}", f"ABS({self.number(taken)}) = {_LARGEST}"]

    def _is_text(self, cell: str) -> str:
        return f"COERCIBILITY({cell}) < 4"  # that of a number is higher

    def _matches(self, text: str, pattern: str) -> str:
        return f"({text} REGEXP {self.literal(f'^{pattern}$')})"


class Spark(_ReadsText):
    def fenced(self, select: str) -> str:
        return f"SELECT * FROM ({select}) TABLESAMPLE (100 PERCENT)"  # a LIMIT would bring all rows to one machine

    def number(self, value: str) -> str:
        return f"TRY_CAST({value} AS DOUBLE)"

    def days(self, taken: str) -> str:
        return f"UNIX_DATE(TRY_CAST(SUBSTRING({taken}, 1, 10) AS DATE))"

    def _is_text(self, cell: str) -> str:
        return f"NOT {self._matches(f'TYPEOF({cell})', '(double|float|decimal.*)')}"


class Trino(Dialect):
    most_bytes = 1_000_000


class BigQuery(Dialect):
    most_bytes = 1_024_000  # its error says 1024.00K

    def table(self, names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        return "SELECT * FROM UNNEST([\n    STRUCT" + _tuples(_first_named(names, rows), "STRUCT") + "\n  ])"


class Redshift(Dialect):
    most_bytes = 16_000_000

    def table(self, names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
        return _union(names, rows)

    def maybe_boolean(self, cell: str) -> str:
        return f"BTRIM(JSON_SERIALIZE(CAST({cell} AS SUPER)), '\"')"  # it has no cast from BOOLEAN to text


class SQLServer(Dialect):
    def literal(self, value: LabelValue) -> str:
        if isinstance(value, str):
            return f"N{super().literal(value)}"
        return super().literal(int(value) if isinstance(value, bool) else value)

    def joined(self, numbers: Sequence[str]) -> str:
        return total([self.cast(number, "TEXT") for number in numbers], " ")

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2"

    def misread_as_number(self, taken: str) -> list[str]:
        return [f"TRY_CAST({taken} AS FLOAT) IS NULL"]

    def has_variant_letters(self, text: str) -> str:
        return f"{text} LIKE N'%{_VARIANT_LETTERS}%'"


DIALECTS: dict[str, Dialect] = {
    "postgres": PostgreSQL("postgres"),
    "sqlite": SQLite("sqlite"),
    "bigquery": BigQuery("bigquery"),
    "databricks": Spark("databricks"),
    "duckdb": DuckDB("duckdb"),
    "mysql": MySQL("mysql"),
    "redshift": Redshift("redshift"),
    "snowflake": Dialect("snowflake"),
    "trino": Trino("trino"),
    "tsql": SQLServer("tsql"),
}


def case(branches: Sequence[tuple[str, str]], otherwise: str, gap: str = " ") -> str:
    """The result of the first condition that holds. `gap` goes between the branches."""
    whens = "".join(f"{gap}WHEN {condition} THEN {result}" for condition, result in branches)
    return f"CASE{whens}{gap}ELSE {otherwise} END" if branches else otherwise


def total(terms: Sequence[str], gap: str = "\n    ", operator: str = "+") -> str:
    while len(terms) > _TERMS_PER_GROUP:
        starts = range(0, len(terms), _TERMS_PER_GROUP)
        terms = [f"({total(terms[start : start + _TERMS_PER_GROUP], gap, operator)})" for start in starts]
    return f"{gap}{operator} ".join(terms)


def _tuples(rows: Iterable[Sequence[str]], word: str = "") -> str:
    return f",\n    {word}".join(f"({','.join(row)})" for row in rows)


def _first_named(names: Sequence[str], rows: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    first, *others = rows
    return [[f"{value} AS {name}" for value, name in zip(first, names, strict=True)], *others]


def _union(names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n    UNION ALL ".join(f"SELECT {', '.join(row)}" for row in _first_named(names, rows))


@cache
def _transpiled(template: str, dialect: str) -> str:
    return sqlglot.transpile(template, read="duckdb", write=dialect)[0]


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError("unsupported_export.nul", field="format")
    return text
