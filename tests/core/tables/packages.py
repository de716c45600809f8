"""Writing the files of SAS, Stata and SPSS."""

import ctypes
from ctypes import c_char, c_double, c_size_t, c_ssize_t, c_void_p
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyreadstat
from pyreadstat import _readstat_writer

STRING, DOUBLE = 0, 5


def saved(kind, frame, **options):
    with TemporaryDirectory() as folder:
        getattr(pyreadstat, f"write_{kind}")(frame, path := Path(folder, "table"), **options)
        return path.read_bytes()


class _Writer:
    """pyreadstat holds ReadStat's writers of sas7bdat files and catalogs, but has no function for them."""

    def __init__(self):
        self.content, self._library = bytearray(), ctypes.CDLL(_readstat_writer.__file__)
        self._write = ctypes.CFUNCTYPE(c_ssize_t, c_void_p, c_size_t, c_void_p)(self._take)
        self.handle = self.call("writer_init")
        self.call("set_data_writer", self.handle, self._write)

    def call(self, name, *arguments):
        function = getattr(self._library, f"readstat_{name}")
        function.restype = c_void_p
        return c_void_p(function(*arguments))

    def finish(self):
        self.call("end_writing", self.handle)
        self.call("writer_free", self.handle)
        return bytes(self.content)

    def _take(self, data, size, _):
        self.content += ctypes.string_at(data, size)
        return size


def sas7bdat(frame, formats=None, special=None):
    """`special` gives the numbers to write as special missing values, with their letters."""
    writer, columns = _Writer(), []
    for column in frame:
        is_text = column.dtype == pl.String
        width = max(column.str.len_bytes().max() or 0, 1) if is_text else 8
        kind = STRING if is_text else DOUBLE
        columns.append(writer.call("add_variable", writer.handle, column.name.encode(), kind, c_size_t(width)))
        if display := (formats or {}).get(column.name, "YYMMDD10" * (column.dtype == pl.Date)):
            writer.call("variable_set_format", columns[-1], display.encode())
    writer.call("begin_writing_sas7bdat", writer.handle, None, ctypes.c_long(frame.height))
    for row in frame.iter_rows():
        writer.call("begin_row", writer.handle)
        for column, value in zip(columns, row, strict=True):
            if value is None:
                writer.call("insert_missing_value", writer.handle, column)
            elif value in (special or {}):
                writer.call("insert_tagged_missing_value", writer.handle, column, c_char(special[value].encode()))
            elif isinstance(value, str):
                writer.call("insert_string_value", writer.handle, column, value.encode())
            else:
                number = (value - date(1960, 1, 1)).days if isinstance(value, date) else value
                writer.call("insert_double_value", writer.handle, column, c_double(number))
        writer.call("end_row", writer.handle)
    return writer.finish()


def sas7bcat(name, labels):
    writer = _Writer()
    label_set = writer.call("add_label_set", writer.handle, DOUBLE, name.encode())
    for value, label in labels.items():
        writer.call("label_double_value", label_set, c_double(value), label.encode())
    writer.call("begin_writing_sas7bcat", writer.handle, None)
    return writer.finish()
