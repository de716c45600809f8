"""Tables as people really have them: one reader for every kind of file, and one reading of each kind of value."""

from fairshift.tables.cells import (
    as_categories,
    as_spellings,
    category_key,
    category_of,
    means_missing,
    spelling_of,
    twin_codes,
)
from fairshift.tables.dates import as_days, days_of, month_as_date
from fairshift.tables.export import csv_text
from fairshift.tables.frames import as_frame, as_frame_like, require_aligned
from fairshift.tables.names import (
    ColumnNames,
    column_key,
    find_column,
    is_index_name,
    matching_columns,
    namesakes,
    shared_name,
)
from fairshift.tables.numbers import as_numbers, number_of
from fairshift.tables.options import Limits, ReadOptions
from fairshift.tables.read import iter_batches, read_table
from fairshift.tables.rules import CellRules
from fairshift.tables.table import Note, Table, column_type, holds_numbers
from fairshift.tables.words import (
    FLAG_NUMBERS,
    LEAST_REPEATS,
    TRUTH_PAIRS,
    find_words,
    flags_as_numbers,
    is_word,
    split_words,
)

__all__ = [
    "FLAG_NUMBERS",
    "LEAST_REPEATS",
    "TRUTH_PAIRS",
    "CellRules",
    "ColumnNames",
    "Limits",
    "Note",
    "ReadOptions",
    "Table",
    "as_categories",
    "as_days",
    "as_frame",
    "as_frame_like",
    "as_numbers",
    "as_spellings",
    "category_key",
    "category_of",
    "column_key",
    "column_type",
    "csv_text",
    "days_of",
    "find_column",
    "find_words",
    "flags_as_numbers",
    "holds_numbers",
    "is_index_name",
    "is_word",
    "iter_batches",
    "matching_columns",
    "means_missing",
    "month_as_date",
    "namesakes",
    "number_of",
    "read_table",
    "require_aligned",
    "shared_name",
    "spelling_of",
    "split_words",
    "twin_codes",
]
