"""Which kind of file this is, as its first bytes show. Any other kind than ours is refused by its name."""

import re

from fairshift.tables.context import not_a_table
from fairshift.tables.options import Format

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_SAS = rb"\0{12}\xc2\xea\x81"
_TABLES: dict[Format, bytes] = {
    "parquet": rb"PAR1(?![0-9A-Za-z,;|\t\r\n_ ])",
    "xlsx": b"|".join(ZIP),
    "xls": OFFICE,
    "sas7bdat": _SAS + rb"\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB(?:RARY|V8  ) HEADER RECORD",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\x00\x01]",  # before Stata 13: release, byte order, file type
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb".{40,42}ASCII SPSS PORT FILE",
}
_UNPACK = "Unpack it, and give the table as it is, in gzip or in a zip archive."
_FROM_PYTHON = "Load it in Python, and save the table as CSV or Parquet."
# For each: what it is, and what to do if saving the table as CSV is not advice enough.
_OTHERS: dict[bytes, tuple[str, ...]] = {
    rb"%PDF-": ("a PDF document",),
    rb"\xd0\xcf\x11\xe0": ("an Office file other than an xls or xlsx workbook",),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": ("a picture",),
    rb"BZh[1-9]1AY": ("a bzip2 archive", _UNPACK),
    rb"\xfd7zXZ": ("an xz archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb".{257}ustar(?:\x0000|  \0)": ("a tar archive", _UNPACK),
    rb"\x1f\x8b": ("gzip inside gzip", _UNPACK),
    rb"SQLite format 3": ("an SQLite database",),
    rb".{8}DUCK.\0": ("a DuckDB database",),
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": ("an Access database",),
    rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\0\0": ("a dBase (dbf) file",),
    rb"ARROW1|FEA1\0|\xff\xff\xff\xff": ("an Arrow or Feather file",),
    rb"ORC[\0-\x08\x0a\x0b\x0e-\x1f].{0,256}\0": ("an ORC file",),
    rb"Obj\x01": ("an Avro file",),
    rb"\x89HDF": ("an HDF5 file",),
    rb"MATLAB [0-9.]+ MAT-file": ("a MATLAB file",),
    rb"\x93NUMPY": ("a NumPy file", _FROM_PYTHON),
    rb"\x80[\x02-\x05]": ("a Python pickle", _FROM_PYTHON),
    rb"RD[XA][23]\n|X\n\0\0\0": ("an R data file (rds or RData)", "Load it in R, and save the table with write.csv."),
    _SAS + rb"\x63": ("a SAS catalog of formats", "Give it in one zip archive with the sas7bdat file that it labels."),
    rb"\*\*COMPRESSED\*\*|LIB CONTROL ": ("a SAS CPORT file", "Restore it with PROC CIMPORT, and give the sas7bdat."),
    rb"\{\\rtf": ("an RTF document",),
}
_OTHER_TEXTS: dict[str, tuple[str, ...]] = {
    r"(?:\s*+%[^\r\n]*+)*+\s*+@relation\s": (
        "in Weka's ARFF format",
        "Save it as CSV, or read what follows @data with the options format=csv, skip_rows, header=false and columns.",
    ),
    r"\s*<(?:\?xml|!doctype|!--|html|table|[a-z][\w:.-]*+(?:\s[^<>]*+)?>\s*+<)": ("an HTML or XML document",),
    r"MIME-Version:": ("a web archive (MHTML) or an e-mail",),
    r"ID;P[^\r\n]*+\s+[BCFOP];": ("a SYLK spreadsheet",),
    r"TABLE\s+0,1\s": ("a DIF spreadsheet",),
    r"(?:\s*+--[^\r\n]*+)*+\s*+(?:create table [^\r\n(,;]*+\s*+\(|insert into |drop table )"
    r"|-- MySQL dump|--\s+-- PostgreSQL database dump": ("an SQL script", "Run it, and export the table as CSV."),
    r"version https://git-lfs": ("a Git LFS pointer", "Fetch the file itself with git lfs pull."),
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
