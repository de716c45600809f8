"""`fairshift predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from fairshift_service.cli.flags import READ_FLAGS, READ_PANEL, with_flags
from fairshift_service.cli.startup import load_settings
from fairshift_service.cli.terminal import input_file, refusing, tell


@with_flags("read_flags", READ_FLAGS, READ_PANEL)
def predict(
    model: Annotated[Path, typer.Argument(help="A model file.", show_default=False)],
    file: Annotated[Path, typer.Argument(help="The rows to score; - for standard input.", show_default=False)],
    *,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's reasons.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy to the output, such as an identifier; repeat it.")
    ] = None,
    read_flags: dict[str, Any],
) -> None:
    """Score a file, and write each row's prediction and score as CSV to standard output."""
    from fairshift.model import Model
    from fairshift.tables import ReadOptions
    from fairshift_service.scoring.bulk import FileScorer

    limits = load_settings().table_limits
    with refusing():
        options = ReadOptions.parse(read_flags)
    with input_file(model) as path:
        loaded = Model.load(path)
    with input_file(file) as path:
        result = FileScorer(loaded, path, options, limits, explain=explain, keep=keep or ()).write_csv(
            sys.stdout.buffer
        )
        sys.stdout.buffer.flush()
    for warning in result.warnings:
        tell(f"Warning: {warning.message} {warning.remedy or ''}".rstrip())
