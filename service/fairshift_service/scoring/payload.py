"""The JSON of a scoring call: its forms, and parsing it, at once if it is small and off the event loop if not."""

import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar, TypeVarTuple

import orjson
from anyio import to_thread
from json_stream.select_tokenizer import default_tokenizer
from json_stream.tokenizer import TokenType
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    InstanceOf,
    StrictBool,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from fairshift.options import MOST_COLUMNS
from fairshift.report import Caution
from fairshift.tables.options import Text
from fairshift_service.errors import Invalid, TooLarge, say
from fairshift_service.scoring.schemas import EXAMPLE_ROW
from fairshift_service.settings import Settings
from fairshift_service.web.bodies import load_json, read_head, rejoined
from fairshift_service.web.problems import invalid_body
from fairshift_service.web.uploads import INLINE_BYTES, Uploads, write_chunks

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
B = TypeVar("B", bound=BaseModel)

# orjson holds the interpreter's lock until it is done: for this much, about ten milliseconds.
_MEMORY_BYTES = 2**20
_BYTES_PER_VALUE = 16  # a real cell with its name takes more, so only a flood of tiny values passes the count
_INT64_DIGITS = 19
_CONTAINERS_PER_COLUMN = 4  # the inference protocol gives each column an object, its parameters, a shape and data
_MAX_FIELDS = 20  # more than any valid body has, so one that is cut to this many is still refused
_MAX_PARAMS = 20  # each that is unknown gets a warning

CELL_SCHEMA = {"type": ["string", "number", "boolean", "null"]}
# Cells are checked by the model, which knows each column's type. Checking them here too would copy every row.
_Object = Annotated[InstanceOf[dict[str, Any]], WithJsonSchema({"type": "object", "additionalProperties": CELL_SCHEMA})]
_Array = Annotated[InstanceOf[list[Any]], WithJsonSchema({"type": "array", "items": CELL_SCHEMA})]
Records = Annotated[list[_Object], Field(min_length=1, fail_fast=True)]
_Rows = Annotated[
    InstanceOf[list[Any]] | InstanceOf[dict[str, Any]],
    WithJsonSchema({"anyOf": [{"type": "array", "items": {"type": "object"}}, {"type": "object"}]}),
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _few_errors(cls, data: Any) -> Any:
        """Cut a body with very many unknown fields short, or validation would build an error for each of them."""
        return dict(islice(data.items(), _MAX_FIELDS)) if isinstance(data, dict) and len(data) > _MAX_FIELDS else data


class SplitFrame(Body):
    columns: Annotated[list[Text], Field(max_length=MOST_COLUMNS, fail_fast=True)]
    data: Annotated[list[_Array], Field(min_length=1, fail_fast=True)]
    index: list[Any] | None = None
    """As pandas writes it. Answers keep the order of the rows."""

    def records(self) -> list[dict[str, Any]]:
        if len(set(self.columns)) < len(self.columns):
            raise Invalid("duplicate_column.in_call", field="dataframe_split.columns", kind="columns")
        for number, row in enumerate(self.data, 1):
            if len(row) != len(self.columns):
                field = "dataframe_split.data"
                raise Invalid("ragged_row.in_call", field=field, row=number, values=len(row), columns=len(self.columns))
        return [dict(zip(self.columns, row, strict=True)) for row in self.data]


class RowsBody(Body):
    """Rows to score, in exactly one of the fields that `forms` names."""

    forms: ClassVar[tuple[str, ...]]

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(getattr(self, form) is not None for form in self.forms) != 1:
            raise ValueError(say("invalid_request.one_form", forms=self.forms))
        return self

    def rows(self, limit: int) -> list[dict[str, Any]]:
        form = next(form for form in self.forms if getattr(self, form) is not None)
        if isinstance(given := getattr(self, form), SplitFrame):
            check_row_count(len(given.data), limit)
            return given.records()
        rows = _from_columns(given, form, limit) if isinstance(given, dict) else given
        check_row_count(len(rows), limit)
        if not rows or not all(isinstance(row, dict) for row in rows):
            raise Invalid("invalid_request.no_records", field=form)
        return rows

    def warnings(self) -> list[Caution]:
        return []


class PredictRequest(RowsBody):
    """Rows to score, in one of three forms. Columns that the model does not use are ignored."""

    forms = ("records", "dataframe_records", "dataframe_split")
    model_config = ConfigDict(json_schema_extra={"examples": [{"model_id": "production", "records": [EXAMPLE_ROW]}]})

    model_id: Text | None = None
    """A model's id or an alias. It may stand in the query instead."""
    records: Records | None = None
    dataframe_records: Records | None = None
    """MLflow's name for `records`."""
    dataframe_split: SplitFrame | None = None
    """As MLflow takes it, and as pandas writes it with `orient="split"`."""
    explain: StrictBool | None = None
    """Also give each row's reasons."""


class Invocation(RowsBody):
    """Rows to score, in one of MLflow's four forms."""

    forms = ("dataframe_records", "dataframe_split", "instances", "inputs")
    model_id: ClassVar[None] = None  # only the query or a setting names it
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataframe_records": [EXAMPLE_ROW]}]})

    dataframe_records: _Rows | None = None
    dataframe_split: SplitFrame | None = None
    instances: _Rows | None = None
    inputs: _Rows | None = None
    """A list of records, an object with a list for each column, or one record."""
    params: dict[str, Any] | None = Field(default=None, max_length=_MAX_PARAMS)
    """`explain` gives each row's reasons. As in MLflow, any other is passed over with a warning."""

    @model_validator(mode="after")
    def _explain_is_a_flag(self) -> Self:
        if not isinstance(self.explain, bool):
            raise ValueError(say("invalid_request.explain"))
        return self

    @property
    def explain(self) -> Any:
        return (self.params or {}).get("explain", False)

    def warnings(self) -> list[Caution]:
        unread = [name[:100] for name in self.params or {} if name != "explain"]
        return [Caution(code="unknown_parameter", message=say("unknown_parameter.mlflow", name=n)) for n in unread]


def _from_columns(columns: dict[str, Any], form: str, limit: int) -> list[dict[str, Any]]:
    lengths = {len(cells) if isinstance(cells, list) else None for cells in columns.values()}
    if len(lengths) != 1:
        raise Invalid("invalid_request.uneven_columns", field=form)
    if (length := lengths.pop()) is None:
        return [columns]
    check_row_count(length, limit)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def check_row_count(rows: int, limit: int) -> None:
    if rows > limit:
        raise TooLarge("too_many_records.rows", limit=limit)


class Run(Protocol):
    """Calls a function in the place that suits the size of the body. That may be another process, so the function,
    its arguments and its result must pickle."""

    def __call__(self, function: Callable[[*Ts], T], /, *args: *Ts) -> Awaitable[T]: ...


async def _inline(function: Callable[[*Ts], T], /, *args: *Ts) -> T:
    return function(*args)


def off_the_loop(run: Run) -> Run:
    """For work that blocks, however small the body."""
    return to_thread.run_sync if run is _inline else run


async def with_body(uploads: Uploads, chunks: AsyncIterator[bytes], answer: Callable[[bytes, Run], Awaitable[T]]) -> T:
    """Hand the body to `answer`. A large one waits on disk for its turn, so that few are in memory at once."""
    head = await read_head(chunks, _MEMORY_BYTES)
    if len(head) <= INLINE_BYTES:
        uploads.helpers.note_scoring()
        return await answer(head, _inline)
    if len(head) <= _MEMORY_BYTES:
        async with uploads.medium_turns:
            return await answer(head, uploads.run_brief)
    async with uploads.folder() as folder:
        await write_chunks(rejoined(head, chunks), folder / "body")
        async with uploads.large_turns:
            return await answer(await to_thread.run_sync((folder / "body").read_bytes), uploads.run_long)


def parse_body(schema: type[B], data: bytes, settings: Settings) -> B:
    try:
        return schema.model_validate(_parse(data, settings))
    except ValidationError as error:
        raise invalid_body(error) from None


def _parse(data: bytes, settings: Settings) -> Any:
    if len(data) <= _MEMORY_BYTES:
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(data)
    return _parse_incrementally(data, settings)


def _parse_incrementally(data: bytes, settings: Settings) -> Any:
    """Slower, but it lets other threads run, stops early at too many rows, and takes JSON as tools write it:
    with a byte order mark, in UTF-16, or with NaN for a missing value."""
    spare = _CONTAINERS_PER_COLUMN * settings.max_columns  # lists and objects that are not rows
    # A value or list of three bytes takes sixty in memory, and no hook is told of it, so they are counted beforehand.
    max_values = max(settings.max_json_bytes // _BYTES_PER_VALUE, _MEMORY_BYTES // 2)
    if data.count(b"[") > settings.max_records + spare or data.count(b",") > max_values:
        _check_counts(data, settings, spare, max_values)
    objects = -spare

    def count(found: dict[str, Any]) -> dict[str, Any]:
        nonlocal objects
        objects += 1
        check_row_count(objects, settings.max_records)
        return found

    # orjson reads an integer that is too long for 64 bits as a float, and the answer must not depend on the parser.
    document = load_json(
        data, object_hook=count, parse_int=lambda text: int(text) if len(text) < _INT64_DIGITS else orjson.loads(text)
    )
    try:
        orjson.dumps(document)
    except orjson.JSONEncodeError:
        raise Invalid("invalid_json.depth_or_surrogate", field="body") from None
    return document


def _check_counts(data: bytes, settings: Settings, spare_lists: int, max_values: int) -> None:
    """Count the lists and values as JSON's own tokens, since text can hold brackets and commas too."""
    lists = values = 0
    try:
        for kind, token in default_tokenizer(io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data))):
            if kind == TokenType.OPERATOR:
                lists += token == "["
                values += token == ","
                if lists - spare_lists > settings.max_records or values > max_values:
                    break
    except (ValueError, OSError):
        raise Invalid("invalid_json.syntax_or_surrogate", field="body") from None
    check_row_count(lists - spare_lists, settings.max_records)
    if values > max_values:
        raise TooLarge("too_many_cells.in_call", limit=max_values)
