"""A spec's options and the read options as groups of flags, which a command takes as one dict of those given."""

from collections.abc import Iterable, Iterator
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer_di import Depends

from fairshift.alternatives.options import SearchOptions
from fairshift.audit_spec import DecisionAuditSpec, ModelAuditSpec
from fairshift.options import SECTIONS, Option, Options
from fairshift.spec import Spec
from fairshift_service.cli.spec import MAPPINGS, json_or_path

READ_PANEL = "Reading (by default, told from the file)"
# Listed here because `ReadOptions` comes with Polars, which `--help` must not wait for. A test keeps the two in step.
_READ_OPTIONS = {
    "format": (str, "csv, xlsx, xls, parquet, json, jsonl, sas7bdat, xpt, dta, sav or por."),
    "separator": (str, "A character, or comma, semicolon, tab, pipe or space."),
    "encoding": (str, "Such as utf-8, utf-16 or windows-1250."),
    "sheet": (str, "The sheet's name, or its number from 1."),
    "header": (bool, "Whether the first row holds the column names."),
    "columns": (list[str], "The names of all columns, with commas between them."),
    "skip_rows": (int, "Lines above the table."),
    "skip_after_header": (int, "Rows between the header and the data."),
    "skip_footer": (int, "Rows below the table."),
    "keep_empty": (bool, "Keep empty rows, and empty columns that have no name."),
    "decimal": (str, "The decimal mark: point or comma."),
    "date_order": (str, "dmy, mdy or ymd."),
    "types": (list[str], "COLUMN:number, COLUMN:category or COLUMN:date; repeat it."),
    "missing": (list[str], "A value that stands for a missing one; repeat it."),
    "words": (list[str], "Text that number columns keep apart from a blank, such as NA."),
    "merge_spellings": (bool, "Whether Male and male are one category."),
}
# Choices and dates are taken as text, so that the spec refuses a wrong one in the same words everywhere.
_TYPES = {"boolean": bool, "integer": int, "number": float}
_PLACEHOLDERS = {bool: None, int: "<int>", float: "<float>", Path: "<path>"}


def flags_of(*specs: type[Options]) -> Iterator[Parameter]:
    for name, each in {name: each for spec in specs for name, each in spec.declared().items()}.items():
        kind, how = _written(name, each)
        only = f"Only if {' and '.join(map(str, each.when))}." if each.when else ""
        text = " ".join(filter(None, [each.help, how, only])).replace("`", "")
        yield _flag(name, kind, text, SECTIONS[each.section])


def _written(name: str, option: Option) -> tuple[Any, str]:
    """A flag's type, and a sentence on how its value is written."""
    kind = _TYPES.get(option.bounds.get("type", ""), str)
    choices = f"One of {', '.join(option.choices)}." if option.choices else ""
    if name in MAPPINGS:
        return list[str], f"Write {MAPPINGS[name][0]}; repeat it for more."
    if option.shape == "object":
        return Path, "Give a JSON file, or the JSON itself."
    if option.shape == "money":
        return str, 'Write a product as JSON: {"columns": ["amount", "term"], "times": 0.004}.'
    if option.shape in ("list", "values"):
        return list[kind], f"{choices} Repeat it for more.".strip()  # type: ignore[valid-type]
    return kind, "Write it as 2024-12-31." if option.shape == "date" else choices


def _flag(name: str, kind: Any, text: str, panel: str) -> Parameter:
    shown = _PLACEHOLDERS.get(next(iter(get_args(kind)), kind), "<str>")  # of a list, one entry
    kind, parser = (str, json_or_path) if kind is Path else (kind, None)
    about = typer.Option(help=text, metavar=shown, parser=parser, rich_help_panel=panel, show_default=False)
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, about])


def group(flags: Iterable[Parameter]) -> Any:
    """No flag has a default of its own, so that the spec alone has them."""

    def given(**values: Any) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value is not None}

    given.__signature__ = Signature(list(flags))  # type: ignore[attr-defined]
    return Depends(given)


_NAME = _flag("name", str, "What the report calls it.", SECTIONS["model"])
SpecFlags = Annotated[dict[str, Any], group([*flags_of(Spec), _NAME])]
SearchFlags = Annotated[dict[str, Any], group(flags_of(SearchOptions))]
AuditFlags = Annotated[dict[str, Any], group(flags_of(ModelAuditSpec, DecisionAuditSpec))]
ReadFlags = Annotated[dict[str, Any], group(_flag(name, *each, READ_PANEL) for name, each in _READ_OPTIONS.items())]
