"""A zip archive that holds one table."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fairshift.errors import InputError
from fairshift.tables.context import ReadContext, damaged, not_a_table
from fairshift.tables.formats.signatures import ZIP
from fairshift.tables.formats.streams import check_size, head_of, unpacked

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
_SAS_CATALOG = ".sas7bcat"
_HAS_PASSWORD = 1  # among a member's flags
_NAMES_SHOWN = 5  # of an archive's files, in a message that should stay short


@contextmanager
def out_of_zip(context: ReadContext) -> Iterator[None]:
    """Point the context at the table, for as long as it is read. Any other file, a workbook too, is left as it is."""
    if not head_of(context.path).startswith(ZIP):
        yield
        return
    with TemporaryDirectory(prefix="fairshift-") as folder:
        with unpacked(context.path) as path, opened_zip(path, "zip or xlsx") as archive:
            if not is_workbook(archive):
                _extract(context, archive, Path(folder))
        yield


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
        what = f"a zip archive of {len(files)} files ({_listed(files)})" if files else "an empty zip archive"
        raise not_a_table(what, "Unpack it, and give the one file that holds the table.")
    # zipfile stops at the size that a member states, and fails its checksum if there was more.
    context.limits.check_bytes(sum(member.file_size for member in tables + catalogs))
    context.path = _copy(archive, tables[0], folder / "table")
    context.sas_catalog = _copy(archive, catalogs[0], folder / "catalog") if catalogs else None
    check_size(context)
    skipped = [member for member in others if member is not tables[0]]
    message = (
        f"Read {_listed(tables + catalogs)} from the zip archive{f', and not {_listed(skipped)}' * bool(skipped)}."
    )
    context.note("archive", message, routine=not skipped)


def _copy(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> Path:
    if member.flag_bits & _HAS_PASSWORD:
        raise not_a_table("a zip archive with a password", "Unpack it, and give the table itself.")
    # The other methods expand a whole block at once, however large it turns out to be.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise not_a_table("a zip archive that is not compressed by Deflate", "Unpack it, and give the table itself.")
    with archive.open(member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target


def _listed(members: list[zipfile.ZipInfo]) -> str:
    more = " and more" * (len(members) > _NAMES_SHOWN)
    return ", ".join(repr(member.filename) for member in members[:_NAMES_SHOWN]) + more
