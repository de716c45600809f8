"""Does a job's estimate lie between 1 and 2 times its true peak of memory? `python -m benchmarks.memory`

Each job runs in a fresh process as a worker runs it, from data sets in a database to the report. Its tables are
generated applicants, with further columns of noise. The estimate's constants were set on the shapes of `FITTED`, and
those of `HELD_OUT` had no part in that.
"""

import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from benchmarks import results
from benchmarks.growth import in_fresh_process
from benchmarks.results import Run
from fairshift.evidence.tables import Tables
from fairshift.synthetic import loan_applicants, running_book
from fairshift.tables import Table
from fairshift.training import job
from fairshift.training.memory import estimate_memory
from fairshift.training.resources import using_cores
from fairshift_service.datasets.store import Prepared
from fairshift_service.jobs.training import Training
from fairshift_service.processes import give_back_freed_memory
from fairshift_service.storage.database import Database
from fairshift_service.storage.tables import Base

MIB = 2**20
_LEVELS = 200
_TEXT_BYTES = 1_000


@dataclass(frozen=True)
class Shape:
    learner: str
    form: Literal["loans alone", "two files", "one file", "running book"]
    applicants: int
    """About half of them are loans."""
    numbers: int = 0
    categories: int = 0
    """Further columns, the latter of 200 values each."""
    text: Literal["", "ignored", "unnamed"] = ""
    cores: int = 1

    def __str__(self) -> str:
        further = {
            f"{self.numbers} more numbers": self.numbers,
            f"{self.categories} × {_LEVELS} categories": self.categories,
            f"{self.text} free text": self.text,
            f"{self.cores} cores": self.cores > 1,
        }
        return ", ".join([self.form, f"{self.applicants:,}", *(words for words, given in further.items() if given)])


FITTED = [
    Shape("logistic", "two files", 30_000, numbers=200),
    Shape("logistic", "one file", 40_000, numbers=150),
    Shape("logistic", "loans alone", 20_000, categories=8),
    Shape("logistic", "one file", 100_000, text="unnamed"),
    Shape("logistic", "two files", 8_000, categories=5),
    Shape("boosted_trees", "two files", 20_000),
    Shape("boosted_trees", "two files", 6_000, numbers=60, categories=4),
    Shape("mlp", "one file", 20_000),
    Shape("scorecard", "one file", 40_000),
    Shape("scorecard", "two files", 5_000, numbers=200),
    Shape("scorecard", "loans alone", 8_000, numbers=600),
]
HELD_OUT = [
    Shape("logistic", "one file", 100_000, text="ignored"),
    Shape("logistic", "running book", 150_000, cores=2),
    Shape("boosted_trees", "loans alone", 100_000),
    Shape("scorecard", "one file", 20_000, numbers=60),
    Shape("logistic", "loans alone", 80_000, text="unnamed"),
    Shape("mlp", "two files", 20_000, numbers=20, cores=2),
    Shape("logistic", "two files", 10_000, categories=10, cores=2),
]


def store(shape: Shape, url: str) -> dict[str, Any]:
    """Store the tables, and give the job's spec."""
    rng = np.random.default_rng(0)
    if shape.form == "running book":
        book = running_book(shape.applicants)
        spec, tables = book.spec, {"train": book.applications}
    elif shape.form == "one file":
        loans = loan_applicants(shape.applicants, policy="cut_off")
        spec, tables = loans.spec | {"unlabelled": "unselected"}, {"train": loans.applicants}
    else:
        loans = loan_applicants(shape.applicants)
        spec, tables = loans.spec, {"train": loans.train}
        if shape.form == "two files":
            tables["population"] = loans.population
    database = Database(url)
    Base.metadata.create_all(database.engine)
    for role, frame in tables.items():
        rows, levels = len(frame), pl.Series([f"level {level}" for level in range(_LEVELS)])
        further = {f"number_{place}": pl.Series(rng.normal(size=rows)) for place in range(shape.numbers)}
        further |= {
            f"kind_{place}": levels.gather(rng.integers(_LEVELS, size=rows)) for place in range(shape.categories)
        }
        if shape.text:
            further["notes"] = pl.Series([f"note {rng.bytes(_TEXT_BYTES // 2).hex()}" for _ in range(rows)])
        with database.write() as session:
            spec[role] = Prepared.of(Table(frame.with_columns(**further), []), None).add(database, session).id
    ignored = {"ignore": ["notes"]} if shape.text == "ignored" else {}
    return spec | {"learner": shape.learner} | ignored


def run_job(spec: dict[str, Any], url: str, cores: int) -> Run:
    training = Training()
    inputs = options, tables = training.load(Database(url), spec)
    with using_cores(cores):
        training.compute(inputs, lambda stage, fraction: None)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds = time.process_time()
    estimate = estimate_memory(*job.load(options, Tables.of(options, tables.train, tables.population)), cores)
    return {"peak_mib": peak / MIB, "estimate_mib": estimate / MIB, "seconds": seconds}


def measure(shape: Shape) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{Path(folder, 'fairshift.db')}"
        # A child's peak starts from its parent's size, so the parent must never hold the tables.
        run = in_fresh_process(run_job, in_fresh_process(store, shape, url), url, shape.cores)
    results.progress(f"{shape.learner}, {shape}: {run}")
    return {"learner": shape.learner, "shape": str(shape), "is_held_out": shape in HELD_OUT} | run


def markdown(runs: list[Run]) -> str:
    ratios = [run["estimate_mib"] / run["peak_mib"] for run in runs]
    lines = [
        [
            *(run["learner"], run["shape"], "yes" if run["is_held_out"] else ""),
            *(round(run["peak_mib"]), round(run["estimate_mib"]), f"{ratio:.2f}"),
        ]
        for run, ratio in zip(runs, ratios, strict=True)
    ]
    header = ["learner", "applicants and columns", "held out", "peak, MiB", "estimate, MiB", "ratio"]
    least, most = min(ratios), max(ratios)
    goal = "Estimate over peak", "1 to 2", f"{least:.2f} to {most:.2f}", 1 <= least <= most <= 2
    return "\n\n".join([results.hardware(), results.table(header, lines, text_columns=3), results.goals([goal])])


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--held-out", action="store_true", help="run those shapes alone")
    options = parser.parse_args()
    give_back_freed_memory()  # as the service does for its children
    runs = list(map(measure, HELD_OUT if options.held_out else FITTED + HELD_OUT))
    results.publish("memory", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
