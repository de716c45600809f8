"""Wide tables: how a fit's time grows with its columns, the widest job's memory, and whether its verdict holds.

The verdicts are checked where there are few rows for each column. The truth is measured on many fresh applicants.
"""

import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

import fairshift
from benchmarks import results
from benchmarks.bureau import SPEC, Bureau
from benchmarks.growth import in_fresh_process
from benchmarks.results import Run, having, mean

_FEW, _MANY, _TIMED_ROWS, _MOST_GROWTH = 40, 400, 30_000, 12
_WIDEST, _WIDEST_ROWS, _MOST_MIB = 2_000, 20_000, 4_096
_TRUTH_ROWS, _TOLERANCE = 200_000, 0.1
# The criterion, the columns, the training rows and the population rows.
CASES = [
    ("demographic_parity", 150, 1_500, 3_000),
    ("demographic_parity", 150, 200, 3_000),
    ("equal_opportunity", 150, 5_000, 5_000),
]


def tables(bureau: Bureau, rows: int, population_rows: int, draw: int = 1) -> tuple[pl.DataFrame, pl.DataFrame]:
    return bureau.applicants(rows, draw, approved=True), bureau.applicants(population_rows, draw).drop("repaid")


def fit_seconds(columns: int, rows: int) -> float:
    train, population = tables(Bureau(columns), rows, rows)
    estimator, started = fairshift.RFLearn1(positive_label=1), time.process_time()
    with warnings.catch_warnings(action="ignore", category=fairshift.FairshiftWarning):
        estimator.fit(train.drop("repaid"), train["repaid"], sensitive_features="group", X_population=population)
    return time.process_time() - started


def write_tables(columns: int, rows: int, folder: Path) -> None:
    for name, table in zip(("train", "population"), tables(Bureau(columns), rows, rows), strict=True):
        table.write_parquet(folder / f"{name}.parquet")


def whole_job(folder: Path) -> Run:
    train, population = (pl.read_parquet(folder / f"{name}.parquet") for name in ("train", "population"))
    started = time.process_time()
    report = fairshift.train(SPEC, train, population).report
    return {
        "what": "job",
        "columns": len(report.data.features),
        "rows": len(train),
        "seconds": time.process_time() - started,
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10),
        "verdict": report.verdict.status,
    }


def verdicts(criterion: str, columns: int, rows: int, population_rows: int, draws: int) -> Iterator[Run]:
    bureau = Bureau(columns)
    truth = bureau.applicants(_TRUTH_ROWS, 0)
    good, first = truth["repaid"].to_numpy() == 1, (truth["group"] == "a").to_numpy()
    counted = good if criterion == "equal_opportunity" else np.ones(len(good), bool)
    for draw in range(1, draws + 1):
        spec = SPEC | {"criterion": criterion, "tolerance": _TOLERANCE, "seed": draw}
        trained = fairshift.train(spec, *tables(bureau, rows, population_rows, draw))
        approved, report = np.array(trained.model.score(truth).scores) > 0.5, trained.report
        gap, accuracy = (
            abs(approved[counted & first].mean() - approved[counted & ~first].mean()),
            (approved == good).mean(),
        )
        assert report.performance is not None
        assert report.performance.accuracy is not None
        low, high = report.performance.accuracy.interval
        yield {
            "what": "verdict",
            "case": f"{criterion}, {columns} columns, {rows:,} and {population_rows:,} rows",
            "met": report.verdict.status == "met",
            "wrongly_met": bool(report.verdict.status == "met" and gap > _TOLERANCE),
            "estimate": report.verdict.estimate,
            "gap": float(gap),
            "accuracy": float(accuracy),
            "forecast": report.performance.accuracy.estimate,
            "covered": bool(low <= accuracy <= high),
        }


def measure(parts: list[str], draws: int) -> Iterator[Run]:
    if "job" in parts:  # first, because a child's peak starts from its parent's size
        with tempfile.TemporaryDirectory() as folder:
            in_fresh_process(write_tables, _WIDEST, _WIDEST_ROWS, Path(folder))
            yield in_fresh_process(whole_job, Path(folder))
    if "time" in parts:
        fit_seconds(_FEW, 1_000)  # imports would pad the narrower fit, and so flatter the ratio
        for columns in [_FEW, _MANY] * 3:
            yield {"what": "fit", "columns": columns, "seconds": fit_seconds(columns, _TIMED_ROWS)}
    for case in CASES if "verdicts" in parts else ():
        results.progress(str(case))
        yield from verdicts(*case, draws)


def markdown(runs: list[Run]) -> str:
    goals, lines = [], []
    if having(runs, what="fit"):
        few, many = (median(run["seconds"] for run in having(runs, what="fit", columns=n)) for n in (_FEW, _MANY))
        title = f"RFLearn1.fit on {_TIMED_ROWS:,} rows, from {_FEW} to {_MANY} columns"
        measured = f"{many / few:.1f}× ({few:.1f} to {many:.1f} s)"
        goals.append((title, f"at most {_MOST_GROWTH}× the time", measured, many <= _MOST_GROWTH * few))
    for run in having(runs, what="job"):
        title = f"A logistic job on {run['columns']:,} columns, two files of {run['rows']:,} rows"
        measured = f"{run['peak_mib']:,.0f} MiB, {run['seconds']:.0f} s, {run['verdict']}"
        goals.append((title, "a peak under 4 GiB", measured, run["peak_mib"] < _MOST_MIB))
    for case in dict.fromkeys(run["case"] for run in having(runs, what="verdict")):
        own = having(runs, what="verdict", case=case)
        counts = [sum(run[key] for run in own) for key in ("met", "wrongly_met", "covered")]
        lines.append(
            [case, len(own), *counts, *(mean(own, key) for key in ("estimate", "gap", "forecast", "accuracy"))]
        )
    header = [f"at a limit of {_TOLERANCE}", "draws", "met", "wrongly", "accuracy within its interval"]
    header += ["estimated gap", "true gap", "estimated accuracy", "true accuracy"]
    sections = [results.goals(goals)] * bool(goals) + [results.table(header, lines)] * bool(lines)
    return "\n\n".join([f"Processor seconds. {results.hardware()}", *sections])


def main(argv: list[str] | None = None) -> None:
    parser, parts = results.arguments(__doc__, needs_data=False), ["job", "time", "verdicts"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--draws", type=results.at_least(1), default=40)
    options = parser.parse_args(argv)
    runs = list(measure(options.parts, options.draws))
    results.publish("wide", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
