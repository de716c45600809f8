"""The data files of SAS, Stata and SPSS, which ReadStat parses."""

import mmap
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from fairshift.errors import InputError
from fairshift.tables.cells import as_categories, category_key, category_of, text_bytes
from fairshift.tables.context import ReadContext
from fairshift.tables.dates import day_number
from fairshift.tables.formats.archive import head_of
from fairshift.tables.formats.native import CALENDAR, DAY_MILLISECONDS, plain
from fairshift.tables.formats.signatures import damaged, not_a_table
from fairshift.tables.numbers import exact_text
from fairshift.tables.options import FORMAT_NAMES, Format
from fairshift.tables.rules import OPEN_END

Clock = Callable[[pl.Expr], pl.Expr]
"""From the stored numbers to days since 1970."""

_DAY_SECONDS = 86_400
_FIRST_YEAR = 1960  # from which SAS and Stata count
_1960, _GREGORIAN = day_number(date(_FIRST_YEAR, 1, 1)), day_number(date(1582, 10, 14))

_NOT_IN_SAS = [day_number(date(year, 2, 29)) for year in (4000, 8000)]
# Up to its format 105, Stata wrote a missing double as this number, which ReadStat does not know.
_OLD_STATA, _OLD_STATA_MISSING = (104, 105), 2.0**333
BATCH_CELLS = 2_000_000  # each is a Python object at first, so this is under 100 MB
_XPT_RECORD_BYTES = 80  # a transport file is made of these, and states no number of rows
_XPT_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD")


def _since(origin: int, per_day: int) -> Clock:
    return lambda ticks: ticks // per_day + origin


def _sas(per_day: int) -> Clock:
    """SAS has no 29 February in 4000 or 8000, so its 31DEC9999 is two days short. Other programs write the true day."""

    def days(ticks: pl.Expr) -> pl.Expr:
        day = given = _since(_1960, per_day)(ticks)
        for leap_day in _NOT_IN_SAS:
            day = day + (day >= leap_day)
        return pl.when(given < CALENDAR[1]).then(day.clip(upper_bound=CALENDAR[1] - 1)).otherwise(given)

    return days


def _periods(per_year: int, first_year: int = _FIRST_YEAR) -> Clock:
    """The first day of each week, month, quarter, half or year. Stata's year has 52 weeks, the last a long one."""

    def days(count: pl.Expr) -> pl.Expr:
        year, period = (count // per_year + first_year).clip(0, 10_000), count % per_year
        if per_year > 12:
            return pl.date(year, 1, 1).to_physical() + 7 * period
        return pl.date(year, period * (12 // per_year) + 1, 1).to_physical()

    return days


# A date is a number, and only the column's display format says that it is one, and on which clock.
# SAS's are matched whole, because users name their own formats: DTIFMT is for debt to income.
_SAS_CLOCKS: dict[str, Clock] = {
    r"(?:DATETIME|DATEAMPM|DT(?:DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|MDYAMPM|(?:[EB]|IS)8601(?:D[NTXZ]|LX)|EURDFDT"
    r"|NLDATM(?:AP|DT|[LMSWZ]|W[NZ]|MN|Y[RW]|(?:MD|YM|YQ)[LMS]?)?)[0-9.]*$": _sas(_DAY_SECONDS),
    r"(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|WEEKDAT[EX]|WORDDAT[EX]|YEAR"
    r"|NLDATE(?:[LMSW]|WN|MN|Y[RW]|(?:MD|YM|YQ)[LMS]?)?|(?:[EB]|IS)8601DA|EURDF(?:DD|DE|MY|WDX|WKX))[0-9.]*$": _sas(1),
}
_STATA_CLOCKS: dict[str, Clock] = {
    r"%-?t[cC](?![Hh])": _since(_1960, DAY_MILLISECONDS),
    r"%-?t?d": _since(_1960, 1),
    "%-?tw": _periods(52),
    "%-?tm": _periods(12),
    "%-?tq": _periods(4),
    "%-?th": _periods(2),
    "%-?ty": _periods(1, first_year=0),
}
_SPSS_CLOCKS: dict[str, Clock] = {"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": _since(_GREGORIAN, _DAY_SECONDS)}


# For each format: ReadStat's function, its clocks, and whether it can have special missing values.
PACKAGES = {
    "sas7bdat": ("read_sas7bdat", _SAS_CLOCKS, True),
    "xpt": ("read_xport", _SAS_CLOCKS, False),
    "dta": ("read_dta", _STATA_CLOCKS, True),
    "sav": ("read_sav", _SPSS_CLOCKS, True),
    "por": ("read_por", _SPSS_CLOCKS, False),
}


def _as_dates(numbers: pl.Series, display: str | None, clocks: dict[str, Clock]) -> pl.Series:
    """The column as dates if its display format is one of `clocks`, and else as it is."""
    for pattern, clock in clocks.items():
        if display and re.match(pattern, display if display.startswith("%") else display.upper()):
            days = clock(pl.lit(numbers.floor().cast(pl.Int64, strict=False))).clip(CALENDAR[0] - 1, CALENDAR[1])
            return pl.select(days.cast(pl.Int32).cast(pl.Date).alias(numbers.name)).to_series()
    return numbers


def parse_statistical(kind: Format, context: ReadContext) -> Iterator[pl.DataFrame]:
    """The rows with their codes. What the file says of those goes into the context before the first batch."""
    if kind == "xpt":
        _check_transport(context.path)
    reader, clocks, has_special_values = PACKAGES[kind]
    options = {"user_missing": True} if has_special_values else {}
    read = partial(_read, context, reader, context.path, disable_datetime_conversion=True, **options)
    about = read(metadataonly=True)[1]
    context.limits.check_shape(about.number_rows or 0, len(about.column_names))
    names = dict(zip(about.column_names, context.distinct_names(about.column_names), strict=True))
    _read_codebook(context, about, names, clocks)
    is_old_stata = kind == "dta" and head_of(context.path, 1)[0] in _OLD_STATA
    step, rows, expanded = BATCH_CELLS // len(names) + 1, 0, 0
    blanked: dict[str, Counter[str]] = defaultdict(Counter)
    while rows != about.number_rows:
        cells = read(row_offset=rows, row_limit=step)[0]
        if is_old_stata:
            cells = {
                name: [None if each == _OLD_STATA_MISSING else each for each in own] for name, own in cells.items()
            }
        batch = pl.DataFrame(
            {new: _column(context, clocks, about, old, cells.pop(old), blanked[new]) for old, new in names.items()}
        )
        rows, expanded = rows + batch.height, expanded + text_bytes(batch)
        context.limits.check_bytes(expanded)
        yield batch
        if batch.height < step:
            break
    if rows < (about.number_rows or 0):
        raise damaged(FORMAT_NAMES[kind])
    for name, codes in blanked.items():
        if codes and context.wants(name):
            context.note("special_missing", column=name, option="words", count=codes.total(), codes=sorted(codes))


def _read(context: ReadContext, reader: str, path: Path, **options: Any) -> tuple[dict[str, list[Any]], Any]:
    import pyreadstat  # only the child process needs it

    stated = {"encoding": context.options.encoding} if context.options.encoding else {}
    try:
        cells, about = getattr(pyreadstat, reader)(str(path), output_format="dict", **stated, **options)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise InputError("invalid_encoding", field="encoding", name=None, byte=None, stated=bool(stated)) from None
        raise
    return cells, about


def _check_transport(path: Path) -> None:
    """ReadStat would take a second data set for more rows of the first, and a file cut short for a shorter table."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if len(data) % _XPT_RECORD_BYTES:
            raise damaged(FORMAT_NAMES["xpt"])
        if len(_XPT_MEMBER.findall(data)) > 1:
            raise not_a_table("a SAS transport file of several data sets", "one_data_set")


def _read_codebook(context: ReadContext, about: Any, names: dict[str, str], clocks: dict[str, Clock]) -> None:
    labels = about.variable_value_labels
    if context.sas_catalog:
        formats = _read(context, "read_sas7bcat", context.sas_catalog)[1].value_labels
        labels = {column: formats.get(name, {}) for column, name in about.variable_to_label.items()}
    for old, new in names.items():
        for value, label in labels.get(old, {}).items():
            if (code := category_of(value)) and (text := category_of(label)):
                context.value_labels.setdefault(new, {})[code] = text
        for span in about.missing_ranges.get(old, ()):
            ends = pl.Series([span["lo"], span["hi"]])
            if ends.dtype != pl.String:
                ends = _as_dates(ends.clip(-OPEN_END, OPEN_END), about.original_variable_types[old], clocks)
            _declare_missing(context, new, ends, list(labels.get(old, {})))


def _declare_missing(context: ReadContext, name: str, ends: pl.Series, labelled: list[Any]) -> None:
    """Remember what SPSS declares missing, a value or a range, so that it is missing in later rows too."""
    low, high = ends.to_physical()
    codes = as_categories(ends.head(1)).to_list()
    if low != high:
        # An open end is no date.
        low, high = -OPEN_END if low is None else low, OPEN_END if high is None else high
        kept = [float(word) for word in context.words_for(name) if re.fullmatch(r"-?[0-9]+", word)]
        if not any(low <= number <= high for number in kept):
            context.missing_ranges[name] = (low, high)
        codes = [category_of(value) for value in labelled if not isinstance(value, str) and low <= value <= high]
    if codes := [code for code in codes if code and not _is_kept(context, name, code)]:
        context.missing_codes.setdefault(name, set()).update(codes)


def _column(
    context: ReadContext, clocks: dict[str, Clock], about: Any, name: str, values: list[Any], blanked: Counter[str]
) -> pl.Series:
    """One column's cells. Its special missing values become blanks, and are counted in `blanked`."""
    stored = about.readstat_variable_types[name]
    # SAS and Stata have .A to .Z beside the numbers; SPSS sets ordinary values aside.
    special = pl.repeat(None, len(values), dtype=pl.String, eager=True)
    if stored != "string" and str in set(map(type, values)):
        special = pl.Series([f".{value}" if isinstance(value, str) else None for value in values], dtype=pl.String)
        values = [None if isinstance(value, str) else value for value in values]
    dtype = {"string": pl.String, "float": pl.Float32}.get(stored, pl.Float64)
    cells = plain(pl.Series(name, values, dtype=dtype, strict=False))
    for span in about.missing_ranges.get(name, ()):
        within = cells.is_between(pl.lit(span["lo"]), pl.lit(span["hi"])).fill_null(False)
        special, cells = as_categories(cells).zip_with(within, special), cells.set(within, None)
    if stored != "string":
        cells = plain(_as_dates(cells, about.original_variable_types[name], clocks))
    counts = Counter(special.drop_nulls().to_list())
    kept = [code for code in counts if _is_kept(context, name, code)]
    blanked.update({code: count for code, count in counts.items() if code not in kept})
    return special.zip_with(special.is_in(kept).fill_null(False), exact_text(cells)) if kept else cells


def _is_kept(context: ReadContext, name: str, code: str) -> bool:
    return category_key(code) in map(category_key, context.words_for(name))
