"""The data files of SAS, Stata and SPSS, which ReadStat parses."""

import mmap
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from fairshift.tables.categories import as_categories, category_key, category_of
from fairshift.tables.cells import text_bytes
from fairshift.tables.context import ReadContext, counted, damaged, invalid_encoding, not_a_table
from fairshift.tables.formats import calendars
from fairshift.tables.formats.child import read_in_child
from fairshift.tables.formats.native import plain
from fairshift.tables.formats.streams import unpacked
from fairshift.tables.numbers import exact_text
from fairshift.tables.options import FORMAT_NAMES, Format

BATCH_CELLS = 2_000_000  # each is a Python object at first, so this is under 100 MB
_XPT_RECORD_BYTES = 80  # a transport file is made of these, and states no number of rows
_XPT_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD")
_CODEBOOK = {"column": pl.String, "value": pl.String, "label": pl.String}
_EXAMPLES = 5  # of values listed in a note, which should stay one line


@dataclass(frozen=True, kw_only=True)
class _Package:
    reader: str
    clocks: dict[str, calendars.Clock]
    options: dict[str, bool] = field(default_factory=lambda: {"user_missing": True})


PACKAGES = {
    "sas7bdat": _Package(reader="read_sas7bdat", clocks=calendars.SAS),
    "xpt": _Package(reader="read_xport", clocks=calendars.SAS, options={}),
    "dta": _Package(reader="read_dta", clocks=calendars.STATA),
    "sav": _Package(reader="read_sav", clocks=calendars.SPSS),
    "por": _Package(reader="read_por", clocks=calendars.SPSS, options={}),
}


def statistical_batches(context: ReadContext, kind: Format) -> Iterator[pl.DataFrame]:
    """The rows with their codes. What the file says of those goes into the context before the first batch."""
    with unpacked(context.path) as path:
        frames = read_in_child(partial(_parse, kind), context, path, kind=FORMAT_NAMES[kind], size=path.stat().st_size)
        for column, value, label in next(frames).iter_rows():
            if label is None:
                context.missing_codes.setdefault(column, set()).add(value)
            else:
                context.value_labels.setdefault(column, {})[value] = label
        yield from frames


def _parse(kind: Format, context: ReadContext, path: Path) -> Iterator[pl.DataFrame]:
    """The codebook, in which a code for a missing value has no label; then the rows."""
    if kind == "xpt":
        _check_transport(path)
    package = PACKAGES[kind]
    read = partial(_read, context, package.reader, path, disable_datetime_conversion=True, **package.options)
    about = read(metadataonly=True)[1]
    context.limits.check_shape(about.number_rows or 0, len(about.column_names))
    names = dict(zip(about.column_names, context.distinct_names(about.column_names), strict=True))
    yield pl.DataFrame(list(_codebook(context, about, names)), _CODEBOOK, orient="row")
    step, rows, expanded = BATCH_CELLS // len(names) + 1, 0, 0
    blanked: dict[str, Counter[str]] = defaultdict(Counter)
    while rows != about.number_rows:
        cells = read(row_offset=rows, row_limit=step)[0]
        batch = pl.DataFrame(
            {new: _column(context, package, about, old, cells.pop(old), blanked[new]) for old, new in names.items()}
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
            listed = ", ".join(sorted(codes)[:_EXAMPLES])
            message = f"{counted(codes.total(), 'cell')} of {name!r} held a special missing value: {listed}."
            context.note("special_missing", message, column=name, option="words")


def _read(context: ReadContext, reader: str, path: Path, **options: Any) -> tuple[dict[str, list[Any]], Any]:
    import pyreadstat  # only the child process needs it

    stated = {"encoding": context.options.encoding} if context.options.encoding else {}
    try:
        cells, about = getattr(pyreadstat, reader)(str(path), output_format="dict", **stated, **options)
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise invalid_encoding(context, "The file's text does not decode.") from None
        raise
    return cells, about


def _check_transport(path: Path) -> None:
    """ReadStat would take a second data set for more rows of the first, and a file cut short for a shorter table."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if len(data) % _XPT_RECORD_BYTES:
            raise damaged(FORMAT_NAMES["xpt"])
        if len(_XPT_MEMBER.findall(data)) > 1:
            raise not_a_table("a SAS transport file of several data sets", "Export the one that holds the table.")


def _codebook(context: ReadContext, about: Any, names: dict[str, str]) -> Iterator[tuple[str, str | None, str | None]]:
    labels = about.variable_value_labels
    if context.sas_catalog:
        formats = _read(context, "read_sas7bcat", context.sas_catalog)[1].value_labels
        labels = {column: formats.get(name, {}) for column, name in about.variable_to_label.items()}
    for old, new in names.items():
        for value, label in labels.get(old, {}).items():
            if category_of(value) and category_of(label):
                yield new, category_of(value), category_of(label)
        for span in about.missing_ranges.get(old, ()):
            if span["lo"] == span["hi"] and (code := category_of(span["lo"])) and not _is_kept(context, new, code):
                yield new, code, None


def _column(
    context: ReadContext, package: _Package, about: Any, name: str, values: list[Any], blanked: Counter[str]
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
        cells = plain(calendars.as_dates(cells, about.original_variable_types[name], package.clocks))
    counts = Counter(special.drop_nulls().to_list())
    kept = [code for code in counts if _is_kept(context, name, code)]
    blanked.update({code: count for code, count in counts.items() if code not in kept})
    return special.zip_with(special.is_in(kept).fill_null(False), exact_text(cells)) if kept else cells


def _is_kept(context: ReadContext, name: str, code: str) -> bool:
    return category_key(code) in map(category_key, context.words_for(name))
