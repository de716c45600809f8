"""From a file to its bytes, out of gzip if need be, and from bytes to text."""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import chardet

from fairshift.tables.context import ReadContext, damaged, invalid_encoding

_CHUNK_BYTES = 2**20  # read at a time: few calls, and little memory
_SAMPLE_BYTES = 4096  # enough of a file to tell its encoding
_HEAD_BYTES = 2**16  # enough to tell its format, though an ARFF file begins with pages of remarks
# Left to choose among all code pages, the detector takes a short Spanish or Norwegian file for an eastern European one.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_WIDE_TEXT = re.compile(rb"^\xff\xfe|^\xfe\xff|^\0|\0[\r\n]\0|^(?:[^\0]\0){2}")  # a byte-order mark, or two-byte ASCII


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
            while file.read(_CHUNK_BYTES):
                context.limits.check_bytes(file.tell())
        context.note("compression", "The file was unpacked from gzip.", routine=True)


def head_of(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(_HEAD_BYTES)


def encoding_of(path: Path) -> str:
    """The encoding of the file's first line that is not ASCII. `open_text` refuses a file that changes it later."""
    line = _first_accented_line(path)
    # The detector takes padding and colour codes for binary data. In UTF-16 and UTF-32, zero bytes are the text itself.
    if not line.isascii() and not _WIDE_TEXT.search(head_of(path)[:_SAMPLE_BYTES]):
        line = line.translate(None, b"\0\x1b")
    found = chardet.detect(line, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    return "utf-8" if found in (None, "ascii", "utf-8-sig") else str(found)


def note_encoding(context: ReadContext, encoding: str) -> None:
    guessed = context.options.encoding is None and not encoding.startswith("utf")
    advice = " It is not valid UTF-8; if its accents look wrong, name the right encoding." if guessed else ""
    context.note("encoding", f"The encoding is {_shown(encoding)}.{advice}", option="encoding", routine=not guessed)


@contextmanager
def open_text(context: ReadContext, encoding: str) -> Iterator[IO[str]]:
    """The text with every kind of line end as a line feed, and without a byte-order mark. A byte that does not decode
    is refused, never replaced."""
    with open_bytes(context.path) as file, io.TextIOWrapper(file, encoding, newline=None) as text:
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            unread = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else file.tell()
            problem = f"The text is not valid {_shown(encoding)} near byte {file.tell() - unread:,}."
            raise invalid_encoding(context, problem) from None


def _first_accented_line(path: Path) -> bytes:
    """With the bytes just before it; or the start of the file, if it is all ASCII. The detector takes bytes in memory,
    and the first accent of a large file may come at its very end."""
    with open_bytes(path) as file:
        while chunk := file.read(_CHUNK_BYTES):
            if not chunk.isascii() and (accent := re.search(rb"[\x80-\xff]", chunk)):
                position = file.tell() - len(chunk) + accent.start()
                start = max(position // _SAMPLE_BYTES - 1, 0) * _SAMPLE_BYTES  # even, so UTF-16 stays aligned
                file.seek(start)
                sample = file.read(position - start) + file.readline(_SAMPLE_BYTES)
                return sample + file.read(-len(sample) % 4)  # whole characters of UTF-16 and UTF-32
    return head_of(path)[:_SAMPLE_BYTES]


def _shown(encoding: str) -> str:
    return encoding.replace("cp125", "windows-125")
