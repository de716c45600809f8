"""From a file to its bytes, out of gzip if need be, and from bytes to text."""

import codecs
import gzip
import io
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext, damaged

CHUNK = 2**20
_HEAD = 4096
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    if not is_gzip(path):
        with path.open("rb") as file:
            yield file
        return
    try:
        with gzip.open(path) as expanded:
            yield expanded  # type: ignore[misc]
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise damaged("gzip") from None


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A path to the file's own bytes, for the formats that are not read from front to back."""
    if not is_gzip(path):
        yield path
        return
    with TemporaryDirectory(prefix="fairshift-") as folder:
        copy = Path(folder, "table")
        with open_bytes(path) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


def check_size(context: ReadContext) -> None:
    """Count what gzip expands to before any of it is kept, since its trailer may say anything."""
    context.limits.check_bytes(context.path.stat().st_size)
    if is_gzip(context.path):
        with open_bytes(context.path) as file:
            while file.read(CHUNK):
                context.limits.check_bytes(file.tell())
        context.note("compression", "The file was unpacked from gzip.", routine=True)


def head_of(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(_HEAD)


def evident_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark gives away, or the zero bytes of UTF-16."""
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 40:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def choose_encoding(context: ReadContext) -> str:
    """An encoding under which the whole file decodes. Nothing is ever replaced by a question mark."""
    stated = context.options.encoding or evident_encoding(head_of(context.path))
    encoding, why = stated or "utf-8", ""
    fault = _first_fault(context.path, encoding)
    if fault and not stated and not _mostly_utf8(fault[1]):
        encoding, why = "cp1252", " It is not valid UTF-8; if its accents look wrong, name the right encoding."
        fault = _first_fault(context.path, encoding)
    name = encoding.replace("cp125", "windows-125")
    if fault:
        message = (
            f"The text is not valid {name} near byte {fault[0]:,}. Save the file as UTF-8, "
            "or name its encoding with the option encoding."
        )
        raise InputError("invalid_encoding", message, field="encoding")
    context.note("encoding", f"The encoding is {name}.{why}", option="encoding", routine=not why)
    return encoding


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """The text with every kind of line end as a line feed, and without a byte-order mark."""
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding, newline=None) as text:
        if text.read(1) != "\ufeff":
            text.seek(0)
        yield text


def _first_fault(path: Path, encoding: str) -> tuple[int, bytes] | None:
    """The position of the first byte that does not decode; and the bytes around it, after some earlier accents."""
    decoder, accented = codecs.getincrementaldecoder(encoding)(), b""
    with open_bytes(path) as file:
        while True:
            start, chunk = file.tell(), file.read(CHUNK)
            try:
                decoder.decode(chunk, final=not chunk)
            except UnicodeError as error:
                return start + getattr(error, "start", 0), accented + (chunk or b"\xff")
            if not chunk:
                return None
            accented = accented if chunk.isascii() else chunk


def _mostly_utf8(chunk: bytes) -> bool:
    """Whether this is UTF-8 with a flaw, which as Windows-1252 would turn every accent into two wrong letters."""
    text = chunk.decode(errors="replace")
    flaws = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - flaws >= flaws
