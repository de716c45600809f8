"""A scorecard's points as CSV, for a spreadsheet and for a program alike."""

import json
import math
from typing import Any

import numpy as np
import polars as pl

from fairshift.export.inputs import Input
from fairshift.features.terms import Condition
from fairshift.features.values import day_text
from fairshift.policy.hurdle import LEAST_LOSS
from fairshift.policy.policy import Policy
from fairshift.report.deployment import PointsBin, PointsTable
from fairshift.spec import Range
from fairshift.tables import csv_text
from fairshift.tables.cells import MISSING_WORDS
from fairshift.tables.rules import OPEN_END

_HEADER = "column", "bin", "points", "kind", "type", "low", "high", "values", "share", "bad_rate", "column_json"
_SCHEMA = dict.fromkeys(_HEADER, pl.String) | {"points": pl.Int64, "share": pl.Float64, "bad_rate": pl.Float64}
# `share` and `bad_rate` are for people.
_DECIMALS = 4


def to_csv(table: PointsTable, inputs: list[Input], of_terms: list[dict[str, Any]]) -> str:
    # The usual words for a missing value stand once, and not in each column's bin, where they would drown the rest.
    blanks = _json(sorted(MISSING_WORDS - {""}))
    rows: list[dict[str, Any]] = [{"bin": "base", "points": table.base, "kind": "base", "values": blanks}]
    for column, given in zip(table.columns, inputs, strict=True):
        named = {"column": column.name, "type": column.type, "column_json": _json(column.name)}
        rows += [
            named
            | bin_.model_dump(include={"bin", "points", "kind", "share", "bad_rate"})
            | {"low": _limit(bin_.low), "high": _limit(bin_.high), "values": _values(bin_, given)}
            | (_missing_range(given) if bin_.kind == "missing" else {})
            for bin_ in column.bins
        ]
    rows += [*of_terms, {"bin": "cut_off", "points": table.cut_off, "kind": "cut_off"}]
    return csv_text(pl.DataFrame(rows, schema=_SCHEMA).with_columns(pl.col(pl.Float64).round(_DECIMALS)))


def term_rows(policy: Policy, inputs: list[Input]) -> list[dict[str, Any]]:
    """A row for each condition of each rule, and for a policy for profit one with what moves each applicant's
    cut-off."""
    terms, rows = policy.terms, []
    for rule, conditions in zip(terms.rules, terms.conditions, strict=True):
        for wanted, condition in zip(rule.where.values(), conditions, strict=True):
            column = (given := inputs[condition.place]).column
            row: dict[str, Any] = {"column": column.name, "type": column.type, "column_json": _json(column.name)}
            if isinstance(wanted, Range):
                # A special value is in no range.
                numbers = list(dict.fromkeys([*given.by_number, *given.listed_range]))
                apart = _json(numbers) if numbers else None
                row |= {"low": _limit(wanted.min), "high": _limit(wanted.max), "values": apart}
            else:
                row["values"] = _json(_listed(condition, given))
            rows.append(row | {"bin": rule.name, "kind": "rule"})
    if policy.hurdle is not None and policy.scorecard is not None:
        parts = terms.model_dump(include={"gain", "loss"}) | policy.hurdle.model_dump()
        parts |= {"least_loss": LEAST_LOSS, "unit": policy.scorecard.unit}
        rows.append({"bin": "money", "kind": "money", "values": _json(parts)})
    return rows


def _listed(condition: Condition, given: Input) -> list[float | str | None]:
    """All that meets a list of values once the model's read rules have been applied, as a bin has it."""
    column = given.column
    texts = [*column.categories, *column.words, *(column.aliases if column.categories else ())]
    named = [text for text in texts if given.encode_cell(text)[0] in condition.slots]
    numbers = [low for low, _ in condition.ranges] + [
        n for n, slot in given.by_number.items() if slot in condition.slots
    ]
    blank = [None] if given.missing in condition.slots else []
    if blank:
        numbers = list(dict.fromkeys([*numbers, *given.listed_range]))
    return [*(day_text(each) if column.type == "date" else each for each in numbers), *named, *blank]


def _values(bin_: PointsBin, given: Input) -> str | None:
    """What falls in the bin once the model's read rules have been applied."""
    missing = [number for number, slot in given.by_number.items() if slot == given.missing]
    missing = list(dict.fromkeys([*missing, *given.listed_range]))
    if bin_.kind == "missing":
        words = [
            text for text, slot in given.by_lower_text.items() if slot == given.missing and text not in MISSING_WORDS
        ]
        if given.column.type == "category":
            return _json(words) if words else None
        values = [*map(day_text if given.column.type == "date" else float, missing), *words]
        return _json(values) if values else None
    aliases = [
        alias for alias, text in given.column.aliases.items() if bin_.kind == "categories" and text in bin_.values
    ]
    return _json([value for value in bin_.values if value not in missing] + aliases) if bin_.values else None


def _missing_range(given: Input) -> dict[str, str | None]:
    """As a bin's range, which leaves out its upper end."""
    if given.missing_range is None:
        return {}
    low, high = given.missing_range
    ends = {"low": low, "high": high + 1 if given.column.type == "date" else math.nextafter(high, math.inf)}
    return {side: _limit(given.column.shown(end)) for side, end in ends.items() if abs(end) < OPEN_END}


def _limit(limit: float | str | None) -> str | None:
    return np.format_float_positional(limit, trim="-") if isinstance(limit, float) else limit


def _json(value: object) -> str:
    """JSON starts with a bracket or a quote, so it needs no apostrophe to be safe, and a program gets the exact text.
    A semicolon is escaped because some spreadsheets start a new cell there."""
    return json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
