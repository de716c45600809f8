"""Measuring a workbook before it is loaded, since the loader allocates at once whatever the file asks for."""

import re
import zipfile
import zlib
from array import array
from functools import partial
from pathlib import Path
from typing import IO
from xml.parsers import expat

from fairshift.errors import InputError
from fairshift.tables.context import damaged, not_a_table
from fairshift.tables.formats.streams import CHUNK
from fairshift.tables.options import Limits

_BYTES_PER_CELL = 32  # in the loader's grid, which has room for every cell up to the furthest one
_DEEPEST = 100
_REFERENCE = re.compile(r"([A-Za-z]{1,3})([0-9]{1,7})")
_FAULTS = (zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, OSError, RuntimeError)


def check_workbook(path: Path, limits: Limits) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
            if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
                raise not_a_table("a zip archive or a document other than an xlsx workbook")
            limits.check_bytes(sum(part.file_size for part in parts))
            text_lengths = array("L")
            for part in sorted(parts, key=lambda part: "sharedstrings" not in part.filename.lower()):
                if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise damaged("xlsx")
                part.file_size += 1  # a part that is longer than it says then fails its checksum
                with archive.open(part) as content:
                    _Gauge(limits, text_lengths).scan(content, part.filename)
                    if content.tell() == part.file_size:
                        raise damaged("xlsx")
    except InputError:
        raise
    except (*_FAULTS, ValueError, LookupError):
        raise damaged("xlsx") from None


class _Gauge:
    """Follows one part's XML for the two things that are small in the file and large in memory: the distance to the
    furthest cell, and a long shared text that many cells repeat."""

    def __init__(self, limits: Limits, text_lengths: "array[int]") -> None:
        self._limits = limits
        self._text_lengths = text_lengths
        self._row = self._column = self._last_row = self._last_column = self._text_bytes = self._depth = 0
        self._is_shared = False
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.StartDoctypeDeclHandler = self._refuse

    def scan(self, content: IO[bytes], name: str) -> None:
        is_xml, tail = name.lower().endswith((".xml", ".rels")), b""
        for chunk in iter(partial(content.read, CHUNK), b""):
            if is_xml:
                self._parser.Parse(chunk)
                self._limits.check_row(content.tell() - self._parser.CurrentByteIndex - CHUNK, "An XML tag")
            elif b"sheetData" in tail + chunk:  # a sheet under another name would go unmeasured
                self._refuse()
            tail = chunk[-8:]
            cells = self._last_row * self._last_column + len(self._text_lengths)
            self._limits.check_bytes(max(cells * _BYTES_PER_CELL, self._text_bytes))

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > _DEEPEST:
            self._refuse()
        if ":" in tag:
            tag = tag.partition(":")[2]
        if tag == "c":
            self._is_shared = attributes.get("t") == "s"
            self._move_to(attributes.get("r"))
        elif tag in ("v", "is"):
            self._last_row = max(self._last_row, self._row)
            self._last_column = max(self._last_column, self._column)
            self._parser.CharacterDataHandler = self._repeat_text if self._is_shared else None
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "si":
            self._text_lengths.append(0)
            self._parser.CharacterDataHandler = self._measure_text
        elif tag == "sst":
            self._limits.check_bytes(int(attributes.get("uniqueCount", 0)) * _BYTES_PER_CELL)

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._is_shared:
            self._parser.CharacterDataHandler = None

    def _move_to(self, reference: str | None) -> None:
        if reference is None:
            self._column += 1
        elif match := _REFERENCE.fullmatch(reference):
            self._row, self._column = int(match[2]), 0
            for letter in match[1].upper():
                self._column = 26 * self._column + ord(letter) - ord("@")
        else:
            self._refuse()

    def _measure_text(self, text: str) -> None:
        self._text_lengths[-1] += len(text.encode())

    def _repeat_text(self, index: str) -> None:
        # A number that two chunks cut in two is measured as two others, which is near enough.
        if index.strip():
            self._text_bytes += self._text_lengths[int(index)]

    def _refuse(self, *_: object) -> None:
        raise damaged("xlsx")
