"""Reading a request's body within a limit, whether it is sized, chunked or compressed, and parsing JSON strictly."""

import asyncio
import json
import zlib
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi import Request

from fairshift.errors import InputError
from fairshift.options import Options
from fairshift_service.errors import Invalid, TooLarge
from fairshift_service.web.problems import Refusal

MAX_DOCUMENT_BYTES = 2**20
"""For JSON that holds no rows, such as a spec."""
_MAX_DEPTH = 32  # several times a spec's depth, and far below the recursion limit of Python or a database
_MAX_VALUES = 50_000  # each may become a validation error
_INFLATE_BYTES = 2**18  # expanded between two turns of the event loop
_MAX_NUMBER = 1e308  # about the largest float; JSON's integers have no limit of their own


def body_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The decoded body. It is refused as soon as it is known to be past the limit, as sent or as expanded."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLarge("body_too_large.body", limit=limit)
    chunks = limited(_received(request), limit)
    encoding = request.headers.get("content-encoding", "identity").strip().lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        chunks = limited(_inflated(chunks), limit)
    elif encoding != "identity":
        raise Refusal("unsupported_encoding", status=415, headers={"Accept-Encoding": "gzip, deflate"})
    return chunks


async def _received(request: Request) -> AsyncIterator[bytes]:
    more = True
    while more:
        try:
            # A client that stalls would otherwise hold its place among the uploads for ever.
            async with asyncio.timeout(request.app.state.settings.upload_idle_seconds):
                message = await request.receive()
        except TimeoutError:
            raise Refusal("body_stalled", status=408, headers={"Connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise Refusal("incomplete_body", status=400)
        more = message.get("more_body", False)
        yield message.get("body", b"")


async def limited(chunks: AsyncIterator[bytes], limit: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in chunks:
        size += len(chunk)
        if size > limit:
            raise TooLarge("body_too_large.body", limit=limit)
        yield chunk


async def _inflated(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Expands a little at a time, so that neither memory nor the event loop is taken by a few kilobytes of zeros."""
    inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
    async for chunk in chunks:
        piece = b""
        while chunk or (piece and not inflater.eof):
            if inflater.eof:  # gzip files may be concatenated
                inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
            try:
                piece = inflater.decompress(chunk, _INFLATE_BYTES)
            except zlib.error:
                raise Refusal("invalid_encoding.body", status=400) from None
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield piece
            await asyncio.sleep(0)
    if not inflater.eof:
        raise Refusal("invalid_encoding.body", status=400)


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


def parse_json(data: bytes, *, field: str = "body", check_first: Callable[[Any], None] = lambda _: None) -> Any:
    """Unambiguous JSON that any database can store: no repeated key, NaN, NUL or lone surrogate."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if len(found) < len(pairs):
            raise Invalid("invalid_json.repeated_key", field=field)
        return found

    if data.count(b",") > _MAX_VALUES:
        raise TooLarge("body_too_large.values", field=field, limit=_MAX_VALUES)
    document = load_json(data, field, object_pairs_hook=unique)
    check_first(document)
    _check_storable(document, field, _MAX_DEPTH)
    return document


def parse_options(schema: type[Options], data: bytes, *, field: str = "body") -> Any:
    """`parse_json`, with the schema's limits checked before anything else is done with the document."""
    return parse_json(data, field=field, check_first=schema.check_limits)


def _check_storable(value: Any, field: str, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            raise Invalid("invalid_json.depth", field=field)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_storable(item, field, depth - 1)
    elif isinstance(value, str):
        if "\0" in value or value.encode(errors="ignore").decode() != value:
            raise Invalid("invalid_json.character", field=field)
    elif isinstance(value, int | float) and not abs(value) < _MAX_NUMBER:
        raise Invalid("invalid_json.number", field=field)


def load_json(data: bytes, field: str = "body", **hooks: Any) -> Any:
    try:
        return json.loads(data, **hooks)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise Invalid("invalid_json.syntax", field=field, line=error.lineno, place=error.colno) from None
    except RecursionError:
        raise Invalid("invalid_json.depth", field=field) from None
    except ValueError:
        raise Invalid("invalid_json.encoding", field=field) from None
