"""`fairshift predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer_di import create_di_wrapper

from fairshift_service.cli.flags import ReadFlags
from fairshift_service.cli.terminal import input_file, load_settings, tell


@create_di_wrapper
def predict(
    model: Annotated[Path, typer.Argument(help="A model file.", show_default=False)],
    file: Annotated[Path, typer.Argument(help="The rows to score; - for standard input.", show_default=False)],
    *,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's reasons.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy to the output, such as an identifier; repeat it.")
    ] = None,
    row_warnings: Annotated[
        bool | None, typer.Option(help="Write this last column, or not. By default, only if some row has a warning.")
    ] = None,
    read_flags: ReadFlags,
) -> None:
    """Score a file, and write each row's prediction, score, risk and rules met as CSV to standard output."""
    from fairshift.model import Model
    from fairshift.tables import ReadOptions
    from fairshift_service.scoring.bulk import FileScorer

    limits = load_settings().table_limits
    options = ReadOptions.parse(read_flags)
    with input_file(model) as path:
        loaded = Model.load(path)
    with input_file(file) as path:
        scorer = FileScorer(loaded, path, options, limits, explain=explain, keep=keep or ())
        result = scorer.write_csv(sys.stdout.buffer, row_warnings=row_warnings)
        sys.stdout.buffer.flush()
    for warning in result.warnings:
        tell(f"Warning: {warning.message} {warning.remedy or ''}".rstrip())
