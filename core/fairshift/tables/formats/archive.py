"""A table in gzip, or in a zip archive that holds one."""

import gzip
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext
from fairshift.tables.formats.signatures import GZIP, ZIP, damaged, not_a_table

# Documents that are zip archives themselves, by a part that each must have.
_DOCUMENTS = {
    "xl/workbook.bin": "a binary Excel workbook (xlsb)",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "meta-inf/manifest.xml": "an OpenDocument file, such as an ods spreadsheet",
    "index/document.iwa": "an Apple Numbers or Pages document",
    "model.json": "a fairshift model",
}
_CLUTTER = re.compile(r"/$|(?:^|/)(?:__macosx/|\.[^/]*$|thumbs\.db$|desktop\.ini$)")
_DOCUMENTATION = re.compile(
    r"(?:^|/)(?:read.?me|licen[cs]e|index$)[^/]*$|(?:dictionary|codebook)[^/]*$|\.(?:md|pdf|docx?|rtf|html?|names)$"
)
_CHUNK_BYTES = 2**20  # read at a time: few calls, and little memory
_HEAD_BYTES = 2**16  # enough to tell a file's format, though an ARFF file begins with pages of remarks
_SAS_CATALOG = ".sas7bcat"
_HAS_PASSWORD = 1  # among a member's flags


def head_of(path: Path, size: int = _HEAD_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def unpacked(context: ReadContext) -> Iterator[None]:
    """Point the context at the table, for as long as it is read. Any other file, a workbook too, is left as it is."""
    context.limits.check_bytes(context.path.stat().st_size)
    if not head_of(context.path).startswith((GZIP, *ZIP)):
        yield
        return
    with TemporaryDirectory(prefix="fairshift-") as folder:
        _out_of_gzip(context, Path(folder, "outer"))
        if head_of(context.path).startswith(ZIP):
            with opened_zip(context.path, "zip or xlsx") as archive:
                if not is_workbook(archive):
                    _extract(context, archive, Path(folder))
                    _out_of_gzip(context, Path(folder, "inner"))
        yield


def _out_of_gzip(context: ReadContext, target: Path) -> None:
    if not head_of(context.path).startswith(GZIP):
        return
    try:
        with gzip.open(context.path) as source, target.open("wb") as copy:
            # Count what it expands to before any of it is kept, since its trailer may say anything.
            while source.read(_CHUNK_BYTES):
                context.limits.check_bytes(source.tell())
            source.seek(0)
            shutil.copyfileobj(source, copy)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise damaged("gzip") from None
    context.path = target
    context.note("compression", routine=True)


@contextmanager
def opened_zip(path: Path, kind: str) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, ValueError, EOFError, zlib.error):
        raise damaged(kind) from None


def is_workbook(archive: zipfile.ZipFile) -> bool:
    names = {name.lower() for name in archive.namelist()}
    for part, what in _DOCUMENTS.items():
        if part in names:
            raise not_a_table(what)
    return any(name.endswith("workbook.xml") for name in names)


def _extract(context: ReadContext, archive: zipfile.ZipFile, folder: Path) -> None:
    files = [member for member in archive.infolist() if not _CLUTTER.search(member.filename.lower())]
    catalogs = [member for member in files if member.filename.lower().endswith(_SAS_CATALOG)]
    others = [member for member in files if not member.filename.lower().endswith(_SAS_CATALOG)]
    tables = [member for member in others if not _DOCUMENTATION.search(member.filename.lower())] or others
    if len(tables) != 1 or len(catalogs) > 1:
        raise InputError("unsupported_format.zip", field="format", files=[member.filename for member in files])
    # zipfile stops at the size that a member states, and fails its checksum if there was more.
    context.limits.check_bytes(sum(member.file_size for member in tables + catalogs))
    context.path = _copy(archive, tables[0], folder / "table")
    context.sas_catalog = _copy(archive, catalogs[0], folder / "catalog") if catalogs else None
    skipped = [member.filename for member in others if member is not tables[0]]
    context.note("archive", routine=not skipped, read=[each.filename for each in tables + catalogs], skipped=skipped)


def _copy(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> Path:
    if member.flag_bits & _HAS_PASSWORD:
        raise not_a_table("a zip archive with a password", "unzip")
    # The other methods expand a whole block at once, however large it turns out to be.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise not_a_table("a zip archive that is not compressed by Deflate", "unzip")
    with archive.open(member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target
