"""Reading a request's body within a limit, whether it is sized, chunked or compressed, and parsing JSON strictly."""

import asyncio
import json
import zlib
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request

from fairshift.errors import InputError, LimitError
from fairshift_service.web.problems import Refusal

MAX_DOCUMENT_BYTES = 2**20
"""For JSON that holds no rows, such as a spec."""
_MAX_DEPTH = 32  # several times a spec's depth, and far below the recursion limit of Python or a database
_MAX_VALUES = 50_000  # each may become a validation error
_INFLATE_BYTES = 2**18  # expanded between two turns of the event loop
_MAX_NUMBER = 1e308  # about the largest float; JSON's integers have no limit of their own


def too_large(limit: int, field: str | None = None) -> LimitError:
    what = "The body" if field is None else f"The part {field!r}"
    return LimitError("body_too_large", f"{what} is larger than the limit of {limit:,} bytes.", field=field)


def body_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The decoded body. It is refused as soon as it is known to be past the limit, as sent or as expanded."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    chunks = limited(_received(request), limit)
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        chunks = limited(_inflated(chunks), limit)
    elif encoding != "identity":
        detail = "Send the body as it is, or with the content encoding gzip."
        raise Refusal(415, "unsupported_encoding", detail, {"Accept-Encoding": "gzip, deflate"})
    return chunks


async def _received(request: Request) -> AsyncIterator[bytes]:
    more = True
    while more:
        try:
            # A client that stalls would otherwise hold its place among the uploads for ever.
            async with asyncio.timeout(request.app.state.settings.upload_idle_seconds):
                message = await request.receive()
        except TimeoutError:
            raise Refusal(408, "body_stalled", "The body stopped arriving.", {"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise Refusal(400, "incomplete_body", "The connection closed before the body was complete.")
        more = message.get("more_body", False)
        yield message.get("body", b"")


async def limited(chunks: AsyncIterator[bytes], limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        if size > limit:
            raise too_large(limit)
        yield chunk


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Expands a little at a time, so that neither memory nor the event loop is taken by a few kilobytes of zeros."""
    broken = Refusal(400, "invalid_encoding", "The body is cut short, or is not in the content encoding that it names.")
    inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
    async for chunk in chunks:
        piece = b""
        while chunk or (piece and not inflater.eof):
            if inflater.eof:  # gzip files may be concatenated
                inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
            try:
                piece = inflater.decompress(chunk, _INFLATE_BYTES)
            except zlib.error:
                raise broken from None
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield piece
            await asyncio.sleep(0)
    if not inflater.eof:
        raise broken


async def read_head(chunks: AsyncIterator[bytes], size: int) -> bytes:
    """All of the chunks, or else enough of them to be longer than `size`. The rest can still be read."""
    head = bytearray()
    async for chunk in chunks:
        head += chunk
        if len(head) > size:
            break
    return bytes(head)


async def rejoined(head: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield head
    async for chunk in rest:
        yield chunk


async def read_document(request: Request) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, MAX_DOCUMENT_BYTES)])


async def read_json(request: Request) -> Any:
    return parse_json(await read_document(request))


def parse_json(data: bytes, *, field: str = "body") -> Any:
    """Unambiguous JSON that any database can store: no repeated key, NaN, NUL or lone surrogate."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            raise invalid_json("names the same key twice in one object", field)
        return found

    if data.count(b",") > _MAX_VALUES:
        raise LimitError("body_too_large", f"The {field} holds more than {_MAX_VALUES:,} values.", field=field)
    document = load_json(data, field, object_pairs_hook=unique)
    _check_storable(document, field, _MAX_DEPTH)
    return document


def _check_storable(value: Any, field: str, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            raise invalid_json("is nested too deeply", field)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(item, field, depth - 1)
    elif isinstance(value, str):
        if "\0" in value or value.encode(errors="ignore").decode() != value:
            raise invalid_json("holds a NUL character or a lone surrogate", field)
    elif isinstance(value, int | float) and not abs(value) < _MAX_NUMBER:
        raise invalid_json("holds a number that is not finite", field)


def load_json(data: bytes, field: str = "body", **hooks: Any) -> Any:
    try:
        return json.loads(data, **hooks)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise invalid_json(f"is not JSON: it goes wrong at line {error.lineno}, column {error.colno}", field) from None
    except RecursionError:
        raise invalid_json("is nested too deeply", field) from None
    except ValueError:
        raise invalid_json("is not JSON in UTF-8", field) from None


def invalid_json(reason: str, field: str = "body") -> InputError:
    return InputError("invalid_json", f"The {field} {reason}.", field=field)
