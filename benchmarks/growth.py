"""How a job's time and memory grow with its rows, on generated loan applicants of 12 columns and a label.

Each job is a whole `fairshift.train` in a fresh process: baselines, holdout fits and the report included. Its peak
memory is the whole process's, with the interpreter and the tables. RFLearn1 gets as many population rows.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import polars as pl

import fairshift
from benchmarks import results
from benchmarks.results import Run, having
from fairshift.synthetic import loan_applicants, running_book

T = TypeVar("T")
ALGORITHMS = {"rflearn1": "RFLearn1", "rflearn2": "RFLearn2", "book": "A running book, of which half are loans"}
_SLACK = 1.2
_MOST_GIB = {"rflearn1": 2, "rflearn2": 2, "book": 3}


def write_tables(rows: int, folder: Path) -> None:
    loans = loan_applicants(2 * rows + 1_000)  # more than half are approved
    loans.train.slice(0, rows).write_parquet(folder / "train.parquet")
    loans.population.slice(0, rows).write_parquet(folder / "population.parquet")
    running_book(rows).applications.write_parquet(folder / "book.parquet")


def job(algorithm: str, folder: Path) -> Run:
    small, robust = loan_applicants(1_000), algorithm == "rflearn2"
    # Imports would pad the smaller job's time, and so flatter the ratio.
    fairshift.train(small.spec, small.train, None if robust else small.population)
    spec = running_book(100).spec if algorithm == "book" else small.spec
    train = pl.read_parquet(folder / ("book.parquet" if algorithm == "book" else "train.parquet"))
    population = pl.read_parquet(folder / "population.parquet") if algorithm == "rflearn1" else None
    started, cpu = time.perf_counter(), time.process_time()
    report = fairshift.train(spec, train, population).report
    return {
        "algorithm": algorithm,
        "rows": len(train),
        "seconds": time.perf_counter() - started,
        "processor_seconds": time.process_time() - cpu,
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10),
        "verdict": report.verdict.status,
    }


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(sizes: list[int], rounds: int) -> Iterator[Run]:
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak starts from its parent's size, so the parent must never hold the tables.
            in_fresh_process(write_tables, rows, Path(folder))
            for _, algorithm in product(range(rounds), ALGORITHMS):
                results.progress(f"{algorithm}, {rows:,} rows")
                yield in_fresh_process(job, algorithm, Path(folder))


def markdown(runs: list[Run]) -> str:
    sizes, lines, goals = sorted({run["rows"] for run in runs}), [], []
    for algorithm, title in ALGORITHMS.items():
        by_size = [having(runs, algorithm=algorithm, rows=rows) for rows in sizes]
        seconds = [median(run["seconds"] for run in own) for own in by_size]
        peaks = [round(max(run["peak_mib"] for run in own)) for own in by_size]
        lines += [[title, rows, f"{taken:.1f}", peak] for rows, taken, peak in zip(sizes, seconds, peaks, strict=True)]
        ratio, most, span = seconds[-1] / seconds[0], _SLACK * sizes[-1] / sizes[0], f"{sizes[0]:,} to {sizes[-1]:,}"
        goals += [
            (f"{title}, from {span} rows", f"at most {most:g}× the time", f"{ratio:.1f}×", ratio <= most),
            (
                f"{title}, {sizes[-1]:,} rows",
                f"a peak under {_MOST_GIB[algorithm]} GiB",
                f"{peaks[-1]:,} MiB",
                peaks[-1] < 1024 * _MOST_GIB[algorithm],
            ),
        ]
    return "\n\n".join(
        [
            f"Whole jobs in fresh processes: the median time and the highest peak of {len(by_size[0])}. "
            + results.hardware(),
            results.table(["", "training rows", "seconds", "peak memory, MiB"], lines),
            results.goals(goals),
        ]
    )


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--rows", type=results.at_least(1_000), default=1_000_000, help="the smaller job has a tenth")
    parser.add_argument("--rounds", type=results.at_least(1), default=3)
    options = parser.parse_args(argv)
    runs = list(measure([options.rows // 10, options.rows], options.rounds))
    results.publish("growth", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
