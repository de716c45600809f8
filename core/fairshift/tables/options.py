"""What a caller may tell the reader, and how much the reader will take."""

import codecs
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from fairshift.errors import InputError, LimitError
from fairshift.options import LONGEST_TEXT, MOST_COLUMNS
from fairshift.wording import say

ColumnType = Literal["number", "category", "date"]
Format = Literal["csv", "xlsx", "xls", "parquet", "json", "jsonl", "sas7bdat", "xpt", "dta", "sav", "por"]
FORMAT_NAMES: dict[Format, str] = {
    "csv": "CSV",
    "xlsx": "xlsx",
    "xls": "xls",
    "parquet": "Parquet",
    "json": "JSON",
    "jsonl": "JSON Lines",
    "sas7bdat": "SAS",
    "xpt": "SAS transport",
    "dta": "Stata",
    "sav": "SPSS",
    "por": "SPSS portable",
}

_SEPARATOR_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " "}
_MAX_SKIPPED_ROWS = 10_000  # a footer is held in memory until the file ends, and no title is longer
_MAX_UNIT_ROWS = 50  # they must leave some data among the first rows, from which the layout is found
_MAX_BRACKETS = 100  # keeps a list that is given as JSON from nesting past Python's limit on recursion
_MAX_WORDS = 200  # each is looked for in every column, and a model keeps them for each

Text = Annotated[str, Field(max_length=LONGEST_TEXT)]


class ReadOptions(BaseModel):
    """Overrides for what the reader would decide by itself. One that does not apply to the file's format is an error.

    A list may also be given as one text with commas, or as a JSON array if an entry holds a comma.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    format: Format | None = None
    """The kind of file, inside gzip or zip or not. By default its content tells."""
    separator: Text | None = None
    """CSV: the character between cells, or `comma`, `semicolon`, `tab`, `pipe` or `space`."""
    encoding: Text | None = None
    """CSV, JSON, SAS, Stata and SPSS: the text encoding, such as `utf-8`, `utf-16` or `windows-1250`."""
    sheet: Text | None = None
    """Excel: the name of the sheet, or its number from 1."""
    header: bool | None = None
    """CSV and Excel: whether the first row holds the column names."""
    columns: list[Text] | None = Field(default=None, max_length=MOST_COLUMNS)
    """CSV and Excel: the names of all columns, in order. They replace those of the header, if there is one."""
    skip_rows: int | None = Field(default=None, ge=0, le=_MAX_SKIPPED_ROWS)
    """CSV and Excel: the number of lines above the table. 0 turns the search for a title off."""
    skip_after_header: int | None = Field(default=None, ge=0, le=_MAX_UNIT_ROWS)
    """CSV and Excel: the number of rows between the header and the data, such as units."""
    skip_footer: int | None = Field(default=None, ge=0, le=_MAX_SKIPPED_ROWS)
    """CSV and Excel: the number of rows below the table, such as totals, not counting empty ones. 0 keeps them all."""
    keep_empty: bool | None = None
    """CSV and Excel: keep rows that hold nothing but separators, and empty columns that have no name."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, `.` or `,`; also `point` or `comma`. The other of the two then groups thousands."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read a date such as 01/02/03: `dmy`, `mdy` or `ymd`."""
    types: list[Text] | None = Field(default=None, max_length=MOST_COLUMNS)
    """Entries `COLUMN:TYPE`, where the type is `number`, `category` or `date`. The last also reads a
    spreadsheet's day numbers, 20240131, 202401 and 2024."""
    missing: list[Text] | None = Field(default=None, max_length=_MAX_WORDS)
    """More values that stand for a missing one, in every column."""
    words: list[Text] | None = Field(default=None, max_length=_MAX_WORDS)
    """Text that number columns keep apart from a blank, such as `NA`, where the reader would not by itself."""
    merge_spellings: bool | None = None
    """Whether `Male` and `male` are one category, as they are by default. True also merges `1.1` and `1.10`."""

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Build the options, raising InputError for the first that is wrong."""
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                known = list(cls.model_fields)
                raise InputError("invalid_option.unknown_read_option", field=field, known=known) from None
            problem = str(first.get("ctx", {}).get("error", first["msg"]))
            raise InputError("invalid_option.read_option", field=field, problem=problem) from None

    def declared_types(self) -> dict[str, ColumnType]:
        """`types` by column name."""
        entries = (entry.rpartition(":") for entry in self.types or ())
        return {name.strip(): kind.strip() for name, _, kind in entries}  # type: ignore[misc]

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        value = value and _SEPARATOR_NAMES.get(value.lower(), value)
        if value is not None and (len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n\0'):
            raise ValueError(say("read_option.separator"))
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if value is None:
            return None
        try:
            "".encode(value)  # refuses codecs that are not for text, such as zlib
            name = codecs.lookup(value).name
        except (LookupError, ValueError):
            name = "undefined"
        if name in {"undefined", "idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7"}:
            raise ValueError(say("read_option.encoding"))
        return name

    @field_validator("decimal", mode="before")
    @classmethod
    def _named_mark(cls, value: Any) -> Any:
        return {"point": ".", "comma": ","}.get(value, value) if isinstance(value, str) else value

    @field_validator("columns", "types", "missing", "words", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
            value = value[0]
        if (
            isinstance(value, str)
            and value.startswith(('["', '{"'))
            and value.count("[") + value.count("{") < _MAX_BRACKETS
        ):
            value = json.loads(value)
        if isinstance(value, Mapping):
            return [f"{name}:{kind}" for name, kind in value.items()]
        return value.split(",") if isinstance(value, str) else value

    @field_validator("types")
    @classmethod
    def _known_types(cls, value: list[str] | None) -> list[str] | None:
        for entry in value or ():
            name, _, kind = entry.rpartition(":")
            if not name.strip() or kind.strip() not in get_args(ColumnType):
                raise ValueError(say("read_option.types", entry=entry))
        return value


@dataclass(frozen=True)
class Limits:
    """How large a table may be. The reader stops with LimitError as soon as it knows that one is passed."""

    max_bytes: int = 2 * 2**30
    """Of the file, and of what it expands to."""
    max_rows: int = 20_000_000
    max_columns: int = 2_000
    max_cells: int = 250_000_000
    """Rows times columns. An empty cell takes memory though it takes little or nothing of the file."""
    max_row_bytes: int = 4 * 2**20
    """Of one row of CSV or one record of JSON."""
    max_document_bytes: int = 32 * 2**20
    """Of JSON that is one object around the whole table, which has to be parsed at once."""

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise LimitError("too_large.file", limit=self.max_bytes)

    def check_shape(self, rows: int, columns: int) -> None:
        if columns > self.max_columns:
            raise LimitError("too_many_columns.in_file", limit=self.max_columns)
        if rows > self.max_rows:
            raise LimitError("too_many_rows.in_file", limit=self.max_rows)
        if rows * columns > self.max_cells:
            raise LimitError("too_many_cells.in_file", limit=self.max_cells)
