"""Which kind of file this is, as its first bytes show. Any other kind than ours is refused by its name."""

import re

from fairshift.errors import InputError
from fairshift.tables.options import Format
from fairshift.wording import say

GZIP = b"\x1f\x8b"
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_SAS = rb"\0{12}\xc2\xea\x81"
_TABLES: dict[Format, bytes] = {
    "parquet": rb"PAR1(?![0-9A-Za-z,;|\t\r\n_ ])",
    "xlsx": b"|".join(ZIP),
    "xls": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "sas7bdat": _SAS + rb"\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB(?:RARY|V8  ) HEADER RECORD",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\x00\x01]",  # before Stata 13: release, byte order, file type
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb".{40,42}ASCII SPSS PORT FILE",
}
# For each: what it is, and the key of a remedy if saving the table as CSV is not advice enough.
_OTHERS: dict[bytes, tuple[str, ...]] = {
    rb"%PDF-": ("a PDF document",),
    rb"\xd0\xcf\x11\xe0": ("an Office file other than an xls or xlsx workbook",),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": ("a picture",),
    rb"BZh[1-9]1AY": ("a bzip2 archive", "unpack"),
    rb"\xfd7zXZ": ("an xz archive", "unpack"),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard archive", "unpack"),
    rb"7z\xbc\xaf": ("a 7z archive", "unpack"),
    rb"Rar!\x1a": ("a RAR archive", "unpack"),
    rb".{257}ustar(?:\x0000|  \0)": ("a tar archive", "unpack"),
    GZIP: ("gzip inside gzip", "unpack"),
    rb"SQLite format 3": ("an SQLite database",),
    rb".{8}DUCK.\0": ("a DuckDB database",),
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": ("an Access database",),
    rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\0\0": ("a dBase (dbf) file",),
    rb"ARROW1|FEA1\0|\xff\xff\xff\xff": ("an Arrow or Feather file",),
    rb"ORC[\0-\x08\x0a\x0b\x0e-\x1f].{0,256}\0": ("an ORC file",),
    rb"Obj\x01": ("an Avro file",),
    rb"\x89HDF": ("an HDF5 file",),
    rb"MATLAB [0-9.]+ MAT-file": ("a MATLAB file",),
    rb"\x93NUMPY": ("a NumPy file", "python"),
    rb"\x80[\x02-\x05]": ("a Python pickle", "python"),
    rb"RD[XA][23]\n|X\n\0\0\0": ("an R data file (rds or RData)", "r"),
    rb"[\x66\x67][\0-\x02]\x01\0": ("a Stata file that is too old (format 102 or 103)", "old_stata"),
    _SAS + rb"\x63": ("a SAS catalog of formats", "catalog"),
    rb"\*\*COMPRESSED\*\*|LIB CONTROL ": ("a SAS CPORT file", "cport"),
    rb"\{\\rtf": ("an RTF document",),
}
_OTHER_TEXTS: dict[str, tuple[str, ...]] = {
    r"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s": ("in Weka's ARFF format", "arff"),
    r"\s*<(?:\?xml|!doctype|!--|html|table|[a-z][\w:.-]*+(?:\s[^<>]*+)?>\s*+<)": ("an HTML or XML document",),
    r"MIME-Version:": ("a web archive (MHTML) or an e-mail",),
    r"ID;P[^\r\n]*+\s+[BCFOP];": ("a SYLK spreadsheet",),
    r"TABLE\s+0,1\s": ("a DIF spreadsheet",),
    r"(?:\s*+--[^\r\n]*+)*+\s*+(?:create table [^\r\n(,;]*+\s*+\(|insert into |drop table )"
    r"|-- MySQL dump|--\s+-- PostgreSQL database dump": ("an SQL script", "sql"),
    r"version https://git-lfs": ("a Git LFS pointer", "lfs"),
}
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_BINARY_SHARE = 0.01  # of control characters: text has next to none, and random bytes have 8%
# Zero bytes pad the cells of some exports, but not the start of the first line, which has the first column's name.
_EARLY_ZERO = re.compile(r"[^\r\n]{0,7}\0")
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[\]{"]|[-0-9.]+\s*[,\]]|$))')
_JSON_BELOW_REMARKS = re.compile(r'(?:(?:```|//|#)[^\n]*+\s*+)+\[?\s*\{\s*"')  # to be refused as JSON, not read as CSV
_JSON_LINES = re.compile(r"\s*\{.*\}\s*[\r\n]\s*\{")


def binary_format(head: bytes) -> Format | None:
    """The format that the first bytes announce; None for text."""
    for kind, signature in _TABLES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    for signature, refusal in _OTHERS.items():
        if re.match(signature, head, re.DOTALL):
            raise not_a_table(*refusal)
    return None


def text_format(head: bytes, encoding: str) -> Format:
    try:
        text = head.decode(encoding, "replace").lstrip("\ufeff")
    except UnicodeError:
        return "csv"  # reading it will say what is wrong
    if len(_CONTROL.findall(text)) > _BINARY_SHARE * len(text) or _EARLY_ZERO.match(text):
        raise not_a_table("binary data")
    for start, refusal in _OTHER_TEXTS.items():
        if re.match(start, text, re.IGNORECASE):
            raise not_a_table(*refusal)
    if _JSON_LINES.match(text):
        return "jsonl"
    return "json" if _JSON.match(text) or _JSON_BELOW_REMARKS.match(text) else "csv"


def not_a_table(what: str, remedy: str = "save") -> InputError:
    return InputError("unsupported_format.file", field="format", what=what, remedy=say(f"other_format.{remedy}"))


def damaged(kind: str) -> InputError:
    return InputError("unreadable_file.damaged", kind=kind)
