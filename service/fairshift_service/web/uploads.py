"""Uploads stream to disk, and a few threads work on them, so that they take neither the memory nor the event loop."""

import asyncio
import bisect
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import Request
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from fairshift.tables import ReadOptions
from fairshift_service.errors import Invalid, TooBusy, TooLarge, Unavailable
from fairshift_service.settings import Settings
from fairshift_service.web.abandoning import while_wanted
from fairshift_service.web.apart import Helpers
from fairshift_service.web.bodies import MAX_DOCUMENT_BYTES, body_chunks, limited, read_head, rejoined
from fairshift_service.web.problems import DISK_FULL, Refusal

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

MAX_NAME_LENGTH = 200  # of a data set, which lists show on one line
# Up to a few dozen rows, a hand-over to a thread and back would take longer than parsing and scoring them.
_HEAD_BYTES = 1024  # of a body, enough to see its first JSON key and so tell a request from a file
INLINE_BYTES = 2**13
# Bytes. Work of a moment, of seconds and of minutes each has threads of its own, so none waits behind a larger kind.
_LANE_LIMITS = (2**20, 2**25)
_PACKED = (b"\x1f\x8b", b"PK", b"PAR1", b"BZh", b"\xfd7z", b"\x28\xb5")  # gzip, zip or xlsx, Parquet, bzip2, xz, zstd
_USUAL_PACKING = 4  # about how many times smaller a table is in those
_RECEIVED = "fairshift.uploads"  # in the scope of a request: the files that came with it
_TRIAL_BYTES = 2**16  # a few blocks, which a full disk cannot give
_BINARY = {"type": "string", "format": "binary"}
FILE_BODY: dict[str, dict[str, Any]] = {
    "application/octet-stream": _BINARY,
    "text/csv": _BINARY,
    "multipart/form-data": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]},
}
"""The OpenAPI schemas of what `receive_file` takes."""


class FileQuery(ReadOptions):
    """The reader's options as query parameters. A route inherits them and adds its own."""

    def options(self) -> ReadOptions:
        given = self.model_fields_set & ReadOptions.model_fields.keys()
        return ReadOptions.model_construct(**{name: getattr(self, name) for name in given})


@dataclass(frozen=True)
class Upload:
    """A body, or one part of it, on disk."""

    path: Path
    filename: str | None = None

    def expanded_size(self) -> int:
        """Roughly, in bytes."""
        with self.path.open("rb") as file:
            is_packed = file.read(4).startswith(_PACKED)
        return self.path.stat().st_size * (_USUAL_PACKING if is_packed else 1)


class Uploads:
    """The room that one process has for large requests."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.in_hand = 0
        self.temp_dir = settings.temp_dir or Path(tempfile.gettempdir())
        self.helpers = Helpers(settings.log_level, self.temp_dir)
        self._brief_turns = CapacityLimiter(settings.upload_threads)
        self.lanes = [CapacityLimiter(settings.upload_threads) for _ in range(len(_LANE_LIMITS) + 1)]
        # JSON scoring calls have lanes of their own, so that a hundred records never wait behind a gigabyte.
        self.medium_turns = asyncio.Semaphore(settings.upload_threads)
        self.large_turns = asyncio.Semaphore(settings.upload_threads)

    async def run_brief(self, function: Callable[[*Ts], T], /, *args: *Ts) -> T:
        """Work of up to about a second, which must pickle."""
        return await to_thread.run_sync(self.helpers.run_brief, partial(function, *args), limiter=self._brief_turns)

    async def run_long(self, function: Callable[[*Ts], T], /, *args: *Ts) -> T:
        """Longer work, which must pickle, and for which the caller holds a turn."""
        return await to_thread.run_sync(self.helpers.run, partial(function, *args))

    async def parse_document(self, parse: Callable[[bytes], T], data: bytes) -> T:
        return parse(data) if len(data) <= INLINE_BYTES else await self.run_brief(parse, data)

    def check_temp_dir(self) -> None:
        try:
            with tempfile.TemporaryFile(dir=self.temp_dir) as file:
                file.write(os.urandom(_TRIAL_BYTES))
        except OSError as error:
            raise Unavailable("temp_dir_unavailable", reason=error.strerror) from error

    @asynccontextmanager
    async def folder(self) -> AsyncIterator[Path]:
        """A place among the uploads, with a private folder that is removed afterwards."""
        if self.in_hand >= self.settings.max_uploads:
            raise TooBusy("too_many_uploads", count=self.in_hand)
        try:
            path = Path(tempfile.mkdtemp(prefix="fairshift-upload-", dir=self.temp_dir))
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            raise Unavailable("temp_dir_unavailable", reason=error.strerror) from error
        self.in_hand += 1
        try:
            yield path
        except Exception as error:
            if not path.exists():
                raise Unavailable("temp_dir_unavailable", reason=None) from error
            raise
        finally:
            with CancelScope(shield=True):
                await to_thread.run_sync(shutil.rmtree, path, True)
            self.in_hand -= 1


async def run_heavy(request: Request, function: Callable[[*Ts], T], *args: *Ts, extra_bytes: int = 0) -> T:
    """Run work that holds whole tables in memory, when a thread for its size is free and while the client waits.

    Its size is that of the files that came with the request, and `extra_bytes` for the rest, such as stored data sets.
    It may run in a helper process, so the function, its arguments and its result must pickle.
    """
    uploads: Uploads = request.app.state.uploads
    files: list[Upload] = request.scope.get(_RECEIVED, [])
    size = extra_bytes + sum(file.expanded_size() for file in files)
    # Its temporary files go with the request's own, since a process that is killed removes none.
    folder = files[0].path.parent if files else None
    work = partial(uploads.helpers.run, partial(function, *args), folder, is_large=size > _LANE_LIMITS[-1])
    return await while_wanted(request, partial(_in_turn, work, uploads.lanes[bisect.bisect_left(_LANE_LIMITS, size)]))


async def _in_turn(work: Callable[[], T], lane: CapacityLimiter) -> T:
    """Work whose client has gone keeps its place and its files until it stops. A stopping server does not wait for it.

    The shield holds off the first kind of cancelling, which is AnyIO's, and not the second, which is asyncio's.
    """
    async with lane:
        with CancelScope(shield=True):
            result = await to_thread.run_sync(work, abandon_on_cancel=True, limiter=CapacityLimiter(1))
    return result


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def write_chunks(chunks: AsyncIterator[bytes], path: Path) -> None:
    with path.open("ab") as file:
        async for chunk in chunks:
            await to_thread.run_sync(file.write, chunk)


@asynccontextmanager
async def receive_file(
    request: Request, chunks: AsyncIterator[bytes] | None = None, *, limit: int | None = None
) -> AsyncIterator[Upload]:
    """One file, sent as the multipart part `file` or as the body. Give `chunks` if the body has been looked into."""
    if is_multipart(request):
        async with receive_parts(request, ["file"], limit) as parts:
            yield parts["file"]
        return
    uploads: Uploads = request.app.state.uploads
    async with uploads.folder() as folder:
        await write_chunks(chunks or body_chunks(request, limit or uploads.settings.max_upload_bytes), folder / "body")
        upload = Upload(path=folder / "body")
        request.scope[_RECEIVED] = [upload]
        yield upload


@asynccontextmanager
async def receive_parts(
    request: Request, names: Sequence[str], limit: int | None = None
) -> AsyncIterator[dict[str, Upload]]:
    """The parts of a multipart body, by name. The first must be there, and each may be as large as one file."""
    uploads: Uploads = request.app.state.uploads
    limit = limit or uploads.settings.max_upload_bytes
    boundary = parse_options_header(request.headers["content-type"])[1].get("boundary", "")
    parts: dict[str, Upload] = {}
    async with uploads.folder() as folder:
        try:
            # Starlette's own form parser gives no file by name, which the table reader needs.
            with PushMultipartParser(boundary, header_charset="latin-1") as parser, ExitStack() as files:
                async for chunk in body_chunks(request, len(names) * limit + MAX_DOCUMENT_BYTES):
                    for event in parser.parse(chunk) if chunk and not parser.closed else ():
                        if isinstance(event, MultipartSegment):
                            name = _new_part_name(event, names, parts)
                            parts[name] = Upload(folder / name, _label(event.filename) or None)
                            file = files.enter_context(parts[name].path.open("wb"))
                        elif event:
                            await to_thread.run_sync(file.write, event)
                            if file.tell() > limit:
                                raise TooLarge("body_too_large.part", field=name, limit=limit)
        except MultipartError:
            raise Refusal("invalid_multipart", status=400) from None
        if names[0] not in parts:
            raise Invalid("missing_part", field=names[0])
        request.scope[_RECEIVED] = list(parts.values())
        yield parts


def _new_part_name(part: MultipartSegment, allowed: Collection[str], seen: Collection[str]) -> str:
    name = _label(part.name)
    if name not in allowed:
        raise Invalid("unknown_part", field=name, known=allowed)
    if name in seen:
        raise Invalid("repeated_part", field=name)
    return name


def _label(header_text: str | None) -> str:
    """A part's name or file name, fit to show. Headers are parsed as Latin-1 so that no byte is refused."""
    text = (header_text or "").encode("latin-1", "replace").decode(errors="replace")
    return "".join(filter(str.isprintable, text))[:MAX_NAME_LENGTH]


def request_start(fields: Iterable[str]) -> re.Pattern[bytes]:
    """How a JSON request with these fields opens."""
    return re.compile(rb'[^{\["]*\{\s*"(?:%b)"\s*:' % "|".join(fields).encode())


async def request_or_file(
    request: Request, query: FileQuery, start: re.Pattern[bytes]
) -> tuple[bool, AsyncIterator[bytes] | None]:
    """Whether the body is a JSON request and no file; and its chunks, unless it is a form."""
    if is_multipart(request):
        return False, None
    settings = request.app.state.settings
    chunks = body_chunks(request, max(settings.max_upload_bytes, settings.max_json_bytes))
    head = await read_head(chunks, _HEAD_BYTES)
    is_request = query.format is None and bool(start.match(head[: 2 * _HEAD_BYTES].replace(b"\0", b"")))  # UTF-16
    return is_request, limited(
        rejoined(head, chunks), settings.max_json_bytes if is_request else settings.max_upload_bytes
    )
