"""What `train`, `search` and `audit` share: reading their tables, checking their outputs, and showing progress."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairshift_service.cli.flags import READ_PANEL
from fairshift_service.cli.terminal import about_file, input_file, load_settings, printable, tell
from fairshift_service.errors import Invalid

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

    def read(self, flags: dict[str, Any], *, verbose: bool) -> tuple["Table", Any, Any]:
        """The training table, the population and the test set, or None for either of those."""
        own = {"train": None, "population": self.population_read, "test": self.test_read}
        options = {role: _read_options(role, self.paths.get(role), own[role], flags) for role in own}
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
    for note in table.notes:
        if verbose or not note.routine:
            tell(f"Note: {path.name}: {note.message}")
    return table


def page_path(asked: Path | None, usual: Path, *, wanted: bool) -> Path | None:
    if asked and not wanted:
        raise Invalid("command.report_and_none")
    return asked or (usual if wanted else None)


def beside(path: Path, ending: str) -> Path:
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name.strip("-") or "fairshift"
    return path.parent / f"{stem}.{ending}"


def check_outputs(outputs: dict[str, Path | None], inputs: Iterable[object]) -> None:
    """Before the work, so that no one waits for a result that cannot be saved. `outputs` are by their flags, and
    `inputs` are the values of the other flags."""
    taken = {os.path.realpath(path) for path in inputs if isinstance(path, Path)}
    for flag, path in outputs.items():
        if path is None:
            continue
        if os.path.realpath(path) in taken:
            raise Invalid("command.output_in_use", path=path, flag=flag)
        with about_file(path):
            is_writable = not path.is_dir() and os.access(path if path.exists() else path.parent, os.W_OK)
        if not is_writable:
            raise Invalid("command.output_unwritable", path=path, flag=flag)
        taken.add(os.path.realpath(path))


def write_text(path: Path, text: str) -> None:
    with about_file(path):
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
        raise Invalid("command.read_without_file", role=role)
    pairs = [entry.partition("=") for entry in own or ()]
    named = {name.replace("-", "_"): value for name, _, value in pairs}
    if len(named) < len(pairs) or not all(sign for _, sign, _ in pairs):
        raise Invalid("command.wrong_read_entry", role=role)
    return ReadOptions.parse(named or shared)
