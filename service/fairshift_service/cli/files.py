"""What `train`, `search` and `audit` share: reading their tables, checking their outputs, and showing progress."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairshift_service.cli.flags import READ_PANEL, ReadFlags, given
from fairshift_service.cli.startup import load_settings, refuse
from fairshift_service.cli.terminal import input_file, printable, refusing, tell_notes

if TYPE_CHECKING:
    from fairshift.report import Comparison
    from fairshift.tables import CellRules, ReadOptions, Table

_OWN_OPTIONS = "OPTION=VALUE for the {} file, which then takes none of the other reading flags; repeat it."

SpecFile = Annotated[Path | None, typer.Option("--spec", help="A JSON file with the spec, or part of it.")]
ComparisonsFile = Annotated[
    Path | None, typer.Option("--comparisons", help="Where to write each group against its reference, as CSV.")
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Tell everything that the reader decided.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Write no report page.")]


@dataclass(kw_only=True)
class TableFlags:
    """The tables of a job."""

    file: Annotated[Path, typer.Argument(help="The training rows; - for standard input.", show_default=False)]
    population: Annotated[Path | None, typer.Option(help="Rows of the population. They need no label.")] = None
    test: Annotated[Path | None, typer.Option(help="Labelled rows to measure the model on.")] = None
    population_read: Annotated[
        list[str] | None, typer.Option(help=_OWN_OPTIONS.format("population"), rich_help_panel=READ_PANEL)
    ] = None
    test_read: Annotated[
        list[str] | None, typer.Option(help=_OWN_OPTIONS.format("test"), rich_help_panel=READ_PANEL)
    ] = None

    @property
    def paths(self) -> dict[str, Path]:
        named = {"train": self.file, "population": self.population, "test": self.test}
        return {role: path for role, path in named.items() if path}

    def read(self, flags: ReadFlags, *, verbose: bool) -> tuple["Table", Any, Any]:
        """The training table, the population and the test set, or None for either of those."""
        own = {"train": None, "population": self.population_read, "test": self.test_read}
        options = {role: _read_options(role, self.paths.get(role), own[role], given(flags)) for role in own}
        train = read_file(self.file, options["train"], None, verbose=verbose)
        population, test = (
            read_file(path, options[role], train.rules, verbose=verbose) if path else None
            for role, path in (("population", self.population), ("test", self.test))
        )
        return train, population, test

    def origin(self, name: str | None) -> dict[str, Any]:
        """The fields that tell a saved report from others."""
        files = {role: None if str(path) == "-" else printable(path.name) for role, path in self.paths.items()}
        return {"name": name, "created_at": datetime.now(UTC), "files": files}


def read_file(path: Path, options: "ReadOptions", rules: "CellRules | None", *, verbose: bool) -> "Table":
    from fairshift.tables import read_table

    limits = load_settings().table_limits
    with input_file(path) as readable:
        table = read_table(readable, options, limits, rules=rules)
    tell_notes(path, table.notes, verbose=verbose)
    return table


def page_path(asked: Path | None, usual: Path, *, wanted: bool) -> Path | None:
    if asked and not wanted:
        refuse("--report and --no-report contradict each other. Give one of them.")
    return asked or (usual if wanted else None)


def beside(path: Path, ending: str) -> Path:
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name.strip("-") or "fairshift"
    return path.parent / f"{stem}.{ending}"


def check_outputs(outputs: dict[str, Path | None], inputs: Sequence[Path | None]) -> None:
    """Before the work, so that no one waits for a result that cannot be saved. `outputs` are by their flags."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        with refusing(path):
            if os.path.realpath(path) in taken:
                refuse(printable(f"{path} would be written over while it is in use. Choose another {flag}."))
            if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
                refuse(printable(f"Cannot write {path}. Give {flag} as a file in a folder that you may write to."))
        taken.add(os.path.realpath(path))


def write_text(path: Path, text: str) -> None:
    with refusing(path):
        path.write_bytes(text.encode())


def write_comparisons(path: Path, comparisons: Sequence["Comparison"]) -> None:
    from fairshift.evaluation.comparison_csv import comparisons_csv

    write_text(path, comparisons_csv(comparisons))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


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
