"""Receiving and parsing the JSON of a scoring call: at once if it is small, off the event loop if it is not."""

import io
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Protocol, TypeVar, TypeVarTuple

import orjson
from anyio import to_thread
from json_stream.select_tokenizer import default_tokenizer
from json_stream.tokenizer import TokenType
from pydantic import BaseModel, ValidationError

from fairshift.errors import LimitError
from fairshift_service.scoring.schemas import check_row_count
from fairshift_service.web.bodies import invalid_json, load_json, read_head, rejoined
from fairshift_service.web.problems import invalid_body
from fairshift_service.web.settings import WebSettings
from fairshift_service.web.uploads import Uploads, write_chunks

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
B = TypeVar("B", bound=BaseModel)

# Up to a few dozen rows, a hand-over to a thread and back would take longer than the scoring.
_INLINE_BYTES = 2**13
# orjson holds the interpreter's lock until it is done: for this much, about ten milliseconds.
_MEMORY_BYTES = 2**20
_BYTES_PER_VALUE = 16  # a real cell with its name takes more, so only a flood of tiny values passes the count
_INT64_DIGITS = 19
_CONTAINERS_PER_COLUMN = 4  # the inference protocol gives each column an object, its parameters, a shape and data


class Run(Protocol):
    """Calls a function in the place that suits the size of the body."""

    def __call__(self, function: Callable[[*Ts], T], /, *args: *Ts) -> Awaitable[T]: ...


async def _inline(function: Callable[[*Ts], T], /, *args: *Ts) -> T:
    return function(*args)


async def in_thread(function: Callable[[*Ts], T], /, *args: *Ts) -> T:
    return await to_thread.run_sync(function, *args)


async def with_body(uploads: Uploads, chunks: AsyncIterator[bytes], answer: Callable[[bytes, Run], Awaitable[T]]) -> T:
    """Hand the body to `answer`. A large one waits on disk for its turn, so that few are in memory at once."""
    head = await read_head(chunks, _MEMORY_BYTES)
    if len(head) <= _INLINE_BYTES:
        return await answer(head, _inline)
    if len(head) <= _MEMORY_BYTES:
        async with uploads.medium_turns:
            return await answer(head, in_thread)
    async with uploads.folder() as folder:
        await write_chunks(rejoined(head, chunks), folder / "body")
        async with uploads.large_turns:
            return await answer(await in_thread((folder / "body").read_bytes), in_thread)


def parse_body(schema: type[B], data: bytes, settings: WebSettings) -> B:
    try:
        return schema.model_validate(_parse(data, settings))
    except ValidationError as error:
        raise invalid_body(error) from None


def _parse(data: bytes, settings: WebSettings) -> Any:
    if len(data) <= _MEMORY_BYTES:
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass
    return _parse_incrementally(data, settings)


def _parse_incrementally(data: bytes, settings: WebSettings) -> Any:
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
        raise invalid_json("is nested too deeply, or holds a lone surrogate") from None
    return document


def _check_counts(data: bytes, settings: WebSettings, spare_lists: int, max_values: int) -> None:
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
        raise invalid_json("is not JSON, or holds a lone surrogate") from None
    check_row_count(lists - spare_lists, settings.max_records)
    if values > max_values:
        message = f"One call takes at most {max_values:,} values. Split it, or send the rows as a file."
        raise LimitError("too_many_cells", message)
