"""Uploads stream to disk, and a few threads work on them, so that they take neither the memory nor the event loop."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar, TypeVarTuple

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from fairshift.errors import InputError, did_you_mean
from fairshift.tables import ReadOptions
from fairshift_service.errors import TooBusy
from fairshift_service.web.bodies import MAX_DOCUMENT_BYTES, body_chunks, too_large
from fairshift_service.web.problems import Refusal
from fairshift_service.web.settings import WebSettings

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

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
    field: str | None = None
    filename: str | None = None

    def read_small(self, limit: int = MAX_DOCUMENT_BYTES) -> bytes:
        if self.path.stat().st_size > limit:
            raise too_large(limit, self.field)
        return self.path.read_bytes()


class Uploads:
    """The room that one process has for large requests."""

    def __init__(self, settings: WebSettings) -> None:
        self.settings = settings
        self.in_hand = 0
        self.file_threads = CapacityLimiter(settings.upload_threads)
        # JSON scoring calls have lanes of their own, so that a hundred records never wait behind a gigabyte.
        self.medium_turns = asyncio.Semaphore(settings.upload_threads)
        self.large_turns = asyncio.Semaphore(settings.upload_threads)

    @asynccontextmanager
    async def folder(self) -> AsyncIterator[Path]:
        """A place among the uploads, with a private folder that is removed afterwards."""
        if self.in_hand >= self.settings.max_uploads:
            raise TooBusy("too_many_uploads", f"The service already has {self.in_hand} large requests in hand.")
        path = Path(tempfile.mkdtemp(prefix="fairshift-upload-", dir=self.settings.temp_dir))
        self.in_hand += 1
        try:
            yield path
        finally:
            with CancelScope(shield=True):
                await to_thread.run_sync(shutil.rmtree, path, True)
            self.in_hand -= 1


async def run_heavy(request: Request, function: Callable[[*Ts], T], *args: *Ts) -> T:
    """Run work that holds a whole table in memory, when one of the few threads for it is free."""
    return await to_thread.run_sync(function, *args, limiter=request.app.state.uploads.file_threads)


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def write_chunks(chunks: AsyncIterator[bytes], path: Path) -> None:
    with path.open("ab") as file:
        async for chunk in chunks:
            await to_thread.run_sync(file.write, chunk)


@asynccontextmanager
async def receive_file(request: Request, chunks: AsyncIterator[bytes] | None = None) -> AsyncIterator[Upload]:
    """One file, sent as the multipart part `file` or as the body. Give `chunks` if the body has been looked into."""
    if is_multipart(request):
        async with receive_parts(request, ["file"]) as parts:
            if "file" not in parts:
                raise InputError("missing_part", "The form has no part named 'file'.", field="file")
            yield parts["file"]
        return
    uploads: Uploads = request.app.state.uploads
    async with uploads.folder() as folder:
        await write_chunks(chunks or body_chunks(request, uploads.settings.max_upload_bytes), folder / "body")
        yield Upload(folder / "body")


@asynccontextmanager
async def receive_parts(request: Request, names: Collection[str]) -> AsyncIterator[dict[str, Upload]]:
    """The parts of a multipart body, by name. Each may be as large as one file."""
    uploads: Uploads = request.app.state.uploads
    limit = uploads.settings.max_upload_bytes
    broken = Refusal(400, "invalid_multipart", "The multipart body is malformed or cut short.")
    async with uploads.folder() as folder:
        writer = _PartWriter(folder, names, limit)
        try:
            parser = writer.parser(parse_options_header(request.headers["content-type"])[1].get(b"boundary", b""))
            async for chunk in body_chunks(request, len(names) * limit + MAX_DOCUMENT_BYTES):
                await to_thread.run_sync(parser.write, chunk)
        except FormParserError:
            raise broken from None
        finally:
            writer.close()
        if not writer.complete:
            raise broken
        yield writer.parts


class _PartWriter:
    """Writes each part to a named file, which the table reader needs and Starlette's form parser does not give."""

    def __init__(self, folder: Path, names: Collection[str], limit: int) -> None:
        self.parts: dict[str, Upload] = {}
        self.complete = False
        self._folder, self._names, self._limit = folder, names, limit
        self._headers = bytearray()
        self._file: IO[bytes] | None = None
        self._name = ""

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header(data[start:end].lower()),
                "on_header_value": lambda data, start, end: self._header(data[start:end]),
                "on_header_end": lambda: self._header(b"\n"),
                "on_headers_finished": self._open,
                "on_part_data": self._write,
                "on_part_end": self.close,
                "on_end": self._end,
            },
        )

    def _header(self, text: bytes) -> None:
        self._headers += text
        if len(self._headers) > 2**14:
            raise FormParserError

    def _open(self) -> None:
        key = b"content-disposition"
        lines = [line.removeprefix(key) for line in bytes(self._headers).split(b"\n") if line.startswith(key)]
        self._headers.clear()
        options = parse_options_header(lines[0] if lines else b"")[1]
        name, filename = (_label(options.get(option, b"")) for option in (b"name", b"filename"))
        if name not in self._names:
            hint = did_you_mean(name, self._names)
            raise InputError(
                "unknown_part", f"The form takes {', '.join(self._names)}, not {name!r}.{hint}", field=name
            )
        if name in self.parts:
            raise InputError("repeated_part", f"The form has two parts named {name!r}.", field=name)
        self.parts[name] = Upload(self._folder / name, name, filename or None)
        self._name, self._file = name, self.parts[name].path.open("wb")

    def _write(self, data: bytes, start: int, end: int) -> None:
        assert self._file is not None
        self._file.write(data[start:end])
        if self._file.tell() > self._limit:
            raise too_large(self._limit, self._name)

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _end(self) -> None:
        self.complete = True


def _label(text: bytes) -> str:
    return "".join(filter(str.isprintable, text.decode(errors="replace")))[:200]
