"""`fairshift train`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer_di import Depends, create_di_wrapper

from fairshift_service.cli.flags import READ_PANEL, ReadFlags, SpecFlags, given
from fairshift_service.cli.spec import spec_fields
from fairshift_service.cli.startup import load_settings, refuse
from fairshift_service.cli.terminal import input_file, printable, refusing, tell, tell_notes

if TYPE_CHECKING:
    from fairshift.tables import ReadOptions

_OWN_OPTIONS = "OPTION=VALUE for the {} file, which then takes none of the other reading flags; repeat it."


@create_di_wrapper
def train(
    file: Annotated[Path, typer.Argument(help="The training rows; - for standard input.", show_default=False)],
    *,
    population: Annotated[Path | None, typer.Option(help="Rows of the population. They need no label.")] = None,
    test: Annotated[Path | None, typer.Option(help="Labelled rows to measure the model on.")] = None,
    spec: Annotated[Path | None, typer.Option(help="A JSON file with the spec, or part of it.")] = None,
    out: Annotated[Path | None, typer.Option(help="Where to save the model.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Where to write the report page.", show_default="NAME.report.html")
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no report page.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Tell everything that the reader decided.")] = False,
    population_read: Annotated[
        list[str] | None, typer.Option(help=_OWN_OPTIONS.format("population"), rich_help_panel=READ_PANEL)
    ] = None,
    test_read: Annotated[
        list[str] | None, typer.Option(help=_OWN_OPTIONS.format("test"), rich_help_panel=READ_PANEL)
    ] = None,
    spec_flags: Annotated[SpecFlags, Depends(SpecFlags)],
    read_flags: Annotated[ReadFlags, Depends(ReadFlags)],
) -> None:
    """Train a model with no server, and print its report."""
    from fairshift.spec import Spec
    from fairshift.tables import Table, read_table

    if report and no_report:
        refuse("--report and --no-report contradict each other. Give one of them.")
    if not (report or no_report):
        report = _page_beside(out or Path(file.name))
    _check_outputs([out, report], [file, population, test, spec])
    limits = load_settings().table_limits
    with refusing():
        job = Spec.parse(spec_fields(spec, given(spec_flags), required=("label", "protected")))
    sources = {"train": (file, None), "population": (population, population_read), "test": (test, test_read)}
    options = {role: _read_options(role, *source, given(read_flags)) for role, source in sources.items()}

    tables: dict[str, Table] = {}
    for role, (path, _) in sources.items():
        if path is not None:
            rules = tables["train"].rules if tables else None
            with input_file(path) as readable:
                tables[role] = read_table(readable, options[role], limits, rules=rules)
            tell_notes(path, tables[role].notes, verbose=verbose)
    frames = {role: table.frame for role, table in tables.items()}

    from fairshift.training import job as pipeline

    with refusing(), _progress_bar() as progress:
        trained = pipeline.train(job, tables["train"], frames.get("population"), frames.get("test"), progress=progress)

    # Files first: a closed pipe on standard output must not cost the model.
    if out:
        with refusing(out):
            trained.model.save(out)
    if report:
        from fairshift_service.pages import render_report

        with refusing(report):
            report.write_text(render_report(trained.report), encoding="utf-8")
    if as_json:
        sys.stdout.buffer.write(trained.report.model_dump_json(indent=2).encode() + b"\n")
        sys.stdout.buffer.flush()
    else:
        from fairshift_service.cli.summary import print_summary

        print_summary(trained.report)
    tell(f"Model: {out}" if out else "The model was not saved. Give --out FILE to keep it.")
    if report:
        tell(f"Report page: {report}")


def _page_beside(path: Path) -> Path:
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name.strip("-") or "fairshift"
    return path.parent / f"{stem}.report.html"


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before training, so that no one waits for a model that cannot be saved."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        with refusing(path):
            if os.path.realpath(path) in taken:
                refuse(printable(f"{path} would be written over while it is in use. Choose another --out or --report."))
            if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
                refuse(
                    printable(
                        f"Cannot write {path}. Give --out and --report as files in a folder that you may write to."
                    )
                )
        taken.add(os.path.realpath(path))


def _read_options(role: str, path: Path | None, own: list[str] | None, shared: dict[str, Any]) -> "ReadOptions":
    from fairshift.tables import ReadOptions

    if own and path is None:
        refuse(f"--{role}-read is given, but there is no --{role} file.")
    pairs = [entry.partition("=") for entry in own or ()]
    named = {name.replace("-", "_"): value for name, _, value in pairs}
    if len(named) < len(pairs) or not all(sign for _, sign, _ in pairs):
        refuse(f"Write each --{role}-read as OPTION=VALUE, and each option once.")
    with refusing():
        return ReadOptions.parse(named or shared)


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
