"""What the benchmarks share: their arguments, Markdown tables, and the files in benchmarks/out/."""

import argparse
import json
import os
import platform
import sys
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

from benchmarks.scenarios import FILES

OUT = Path(__file__).parent / "out"
Run = dict[str, Any]


def arguments(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    """A parser with `--data` and `--out`. Every benchmark takes `--data`, so that one loop can run them all."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--data",
        type=_data_folder if needs_data else Path,
        required=needs_data,
        metavar="FOLDER",
        help=f"the folder of {', '.join(FILES)}" if needs_data else "accepted, but this command needs no data",
    )
    parser.add_argument("--out", type=Path, default=OUT, metavar="FOLDER", help="where the results go")
    return parser


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, text_columns: int = 1) -> str:
    """A Markdown table. Floats get three decimals, and the columns after the first `text_columns` align right."""
    rule = ["---" if place < text_columns else "--:" for place in range(len(header))]
    return "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in [header, rule, *rows])


def goals(rows: Iterable[tuple[str, str, str, bool]]) -> str:
    """A table of (what, its goal, what was measured, whether that reaches the goal)."""
    lines = [(*texts, "yes" if reached else "**no**") for *texts, reached in rows]
    return table(["", "must reach", "measured", "reached"], lines, text_columns=4)


def hardware(*packages: str) -> str:
    """One sentence on this machine, with the versions of NumPy, scikit-learn and any further packages."""
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", *packages))
    return (
        f"Measured on {next(models, platform.machine())}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}."
    )


def publish(name: str, markdown: str, runs: list[Run], out: Path = OUT) -> None:
    """Print the tables, and write them to NAME.md with the raw runs in NAME.json."""
    _store(name, runs, out)
    (out / f"{name}.md").write_text(markdown + "\n", encoding="utf-8")
    print(markdown)


def stored(name: str, out: Path = OUT) -> list[Run]:
    """The runs that were last written, if any."""
    path = out / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []


def replace(name: str, key: str, fresh: list[Run], out: Path = OUT) -> list[Run]:
    """Store these runs in place of all earlier ones with the same `key`, and return all that are now stored."""
    replaced = {run[key] for run in fresh}
    runs = [run for run in stored(name, out) if run[key] not in replaced] + fresh
    _store(name, runs, out)
    return runs


def having(runs: Iterable[Run], **wanted: object) -> list[Run]:
    return [run for run in runs if all(run[key] == value for key, value in wanted.items())]


def mean(runs: Sequence[Run], key: str) -> float:
    return float(sum(run[key] for run in runs)) / len(runs)


def at_least(least: int) -> Callable[[str], int]:
    """An argument type for counts."""

    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _store(name: str, runs: list[Run], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / f"{name}.json").write_text(json.dumps(runs, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def _data_folder(text: str) -> Path:
    if missing := [name for name in FILES if not (Path(text) / name).is_file()]:
        raise argparse.ArgumentTypeError(f"{text} has no {', '.join(missing)}")
    return Path(text)
