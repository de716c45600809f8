"""From bytes to text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import chardet

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.archive import head_of

_SAMPLE_BYTES = 8 * 2**20  # the detector takes bytes in memory, so it cannot be given a whole file
_TO_FIRST_ACCENTED_LINE = re.compile(rb"[\0-\x7f]*+[^\n]*+\n?")
# Left to choose among all code pages, the detector takes a short Spanish or Norwegian file for an eastern European one.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def encoding_of(path: Path) -> str:
    """The encoding of the text up to its first line with an accent. Given more, the detector would take a file that
    changes its encoding for Windows-1252 and garble it, where `open_text` refuses it."""
    head = head_of(path, _SAMPLE_BYTES)
    end = next(_TO_FIRST_ACCENTED_LINE.finditer(head)).end()
    found = chardet.detect(head, max_bytes=end, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    return "utf-8" if found in (None, "ascii", "utf-8-sig") else str(found)


@contextmanager
def open_text(context: ReadContext, encoding: str) -> Iterator[IO[str]]:
    """The text with every kind of line end as a line feed, and without a byte-order mark. A byte that does not decode
    is refused, never replaced."""
    with context.path.open("rb") as file, io.TextIOWrapper(file, encoding) as text:
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError as error:
            byte = file.tell() - len(error.object) + error.start if isinstance(error, UnicodeDecodeError) else 0
            stated = context.options.encoding
            raise InputError("invalid_encoding", field="encoding", name=encoding, byte=byte, stated=stated) from None
