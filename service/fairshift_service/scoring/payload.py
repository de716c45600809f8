"""Receiving and parsing the JSON of a scoring call: at once if it is small, off the event loop if it is not."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Protocol, TypeVar, TypeVarTuple

import orjson
from anyio import to_thread
from pydantic import BaseModel, ValidationError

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
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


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
    return _parse_gently(data, settings)


def _parse_gently(data: bytes, settings: WebSettings) -> Any:
    """Slower, but it lets other threads run, stops early at too many rows, and takes JSON as tools write it:
    with a byte order mark, in UTF-16, or with NaN for a missing value."""
    spare = 4 * settings.max_columns  # for what is not a row, such as the inference protocol's tensors
    # Three bytes of empty brackets become a list of sixty, and no hook is told of lists.
    if data.count(b"[") > settings.max_records + spare:
        check_row_count(_STRING.sub(b"", data).count(b"[") - spare, settings.max_records)
    objects = -spare

    def count(found: dict[str, Any]) -> dict[str, Any]:
        nonlocal objects
        objects += 1
        check_row_count(objects, settings.max_records)
        return found

    # orjson reads an integer that is too long for 64 bits as a float, and the answer must not depend on the parser.
    document = load_json(
        data, object_hook=count, parse_int=lambda text: int(text) if len(text) < 19 else orjson.loads(text)
    )
    try:
        orjson.dumps(document)
    except orjson.JSONEncodeError:
        raise invalid_json("is nested too deeply, or holds a lone surrogate") from None
    return document
