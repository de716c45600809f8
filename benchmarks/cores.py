"""A whole job with boosted trees on 30 generated columns and two files, on one core and on several.

It needs a machine that is doing nothing else. To time another release, put its `core` folder on PYTHONPATH and give
`--cores 1`.
"""

import hashlib
import time
from typing import Any

import fairshift
from benchmarks import results
from benchmarks.bureau import SPEC, Bureau
from benchmarks.results import Run

_COLUMNS, _SPEED_UP = 30, 1.5


def job(rows: int, cores: int) -> Run:
    bureau, spec = Bureau(_COLUMNS, mixed=True), SPEC | {"learner": "boosted_trees"}
    train, population = bureau.applicants(rows, 0, approved=True), bureau.applicants(rows, 1).drop("repaid")
    options: dict[str, Any] = {"n_jobs": cores} if cores > 1 else {}
    started, cpu = time.perf_counter(), time.process_time()
    trained = fairshift.train(spec, train, population, **options)
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    stored = trained.model.to_bytes() + trained.report.model_dump_json(exclude={"solver": {"seconds"}}).encode()
    digest = hashlib.sha256(stored).hexdigest()
    return {"rows": rows, "cores": cores, "seconds": seconds, "processor_seconds": cpu, "digest": digest}


def markdown(runs: list[Run]) -> str:
    lines = [[run["cores"], f"{run['seconds']:.1f}", f"{run['processor_seconds']:.1f}"] for run in runs]
    sections = [
        f"Two files of {runs[0]['rows']:,} rows. {results.hardware('lightgbm')}",
        results.table(["cores", "seconds", "processor seconds"], lines),
    ]
    if len(runs) > 1:
        ratio, same = runs[0]["seconds"] / runs[-1]["seconds"], runs[0]["digest"] == runs[-1]["digest"]
        speed = f"On {runs[-1]['cores']} cores", f"{_SPEED_UP}× faster", f"{ratio:.2f}×", ratio >= _SPEED_UP
        sections.append(results.goals([speed, ("The model and report", "same", "same" if same else "differ", same)]))
    return "\n\n".join(sections)


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--rows", type=results.at_least(1_000), default=200_000)
    parser.add_argument("--cores", type=results.at_least(1), default=2)
    options = parser.parse_args(argv)
    job(500, 1)  # imports are paid once in a process
    runs = [job(options.rows, cores) for cores in sorted({1, options.cores})]
    results.publish("cores", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
