"""`fairshift export`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fairshift_service.cli.terminal import about_file, input_file
from fairshift_service.errors import Invalid

_FORMAT_BY_SUFFIX = {".sql": "sql", ".onnx": "onnx", ".csv": "scorecard"}


def export(
    model: Annotated[Path, typer.Argument(help="A model file.", show_default=False)],
    *,
    format: Annotated[
        str | None,
        typer.Option(
            help="sql, onnx, or scorecard for the points as CSV; sql_check or onnx_check to try an engine. "
            "By default, as --out ends."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The file to write. By default, standard output.")] = None,
    dialect: Annotated[str | None, typer.Option(help="For SQL: postgres (the default), sqlite, tsql and more.")] = None,
    table: Annotated[str | None, typer.Option(help="For sql, the table to read. By default, applicants.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="For sql, a column to copy to the output, such as a key; repeat it.")
    ] = None,
) -> None:
    """Write a model in a form that runs without fairshift: SQL, ONNX or a scorecard's points."""
    from fairshift.model import Model

    format = format or _FORMAT_BY_SUFFIX.get(out.suffix.lower() if out else "")
    if format is None:
        raise Invalid("command.export_format")
    if format == "onnx" and out is None and sys.stdout.isatty():
        raise Invalid("command.export_binary")
    with input_file(model) as path:
        loaded = Model.load(path)
    with about_file(out):
        is_the_model = out and out.exists() and model.exists() and out.samefile(model)
    if is_the_model:
        raise Invalid("command.export_over_model")
    exported = loaded.export(format, dialect=dialect, table=table, keep=keep or ())
    content = exported.encode() if isinstance(exported, str) else exported
    with about_file(out):
        if out:
            out.write_bytes(content)
        else:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
