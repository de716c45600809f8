"""The reviewer's table as a file for a spreadsheet."""

from collections.abc import Sequence

import polars as pl

from fairshift.report import Comparison
from fairshift.tables.export import csv_text

_INTERVAL = "_interval"


def comparisons_csv(comparisons: Sequence[Comparison]) -> str:
    """One line for each comparison, under its fields' names. An interval takes two columns, `*_low` and `*_high`."""
    columns = []
    for field in Comparison.model_fields:
        values = [each[field] for each in comparisons]
        if field.endswith(_INTERVAL):
            for place, end in enumerate(("low", "high")):
                ends = [interval and interval[place] for interval in values]
                columns.append(pl.Series(f"{field.removesuffix(_INTERVAL)}_{end}", ends))
        else:
            columns.append(pl.Series(field, values))
    return csv_text(pl.DataFrame(columns))
