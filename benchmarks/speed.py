"""Training time beside Fairlearn's ExponentiatedGradient, one thread each, in turns in one run.

Each fit starts from data frames, so encoding counts on both sides; RFLearn1's also holds its verdict and certificate.
Fairlearn is timed around scikit-learn's default solver, and around the Newton solver that suits these data better.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import results
from benchmarks.methods import METHODS, exponentiated_gradient
from benchmarks.results import Run, having
from benchmarks.scenarios import NAMES, Scenario, build
from benchmarks.scoring import Server, running
from fairshift.training.resources import one_thread

OURS, GRADIENT, NEWTON = "RFLearn1.fit", "ExponentiatedGradient", "the same, Newton solver"
JOB, JOB_WITH_TEST = "a whole job, holdout fits included", "a whole job with a test set"
LARGE = [name for name in NAMES if name.startswith(("adult", "dutch"))]
FITS: dict[str, Callable[[Scenario, int], object]] = {
    OURS: METHODS["rflearn1"].fit,
    GRADIENT: partial(exponentiated_gradient, to_tolerance=True, solver="lbfgs"),
    NEWTON: METHODS["gradient"].fit,
}
_SPEED_UP = 15


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def job(server: Server, scenario: Scenario, seed: int, tables: list[str]) -> float:
    """The seconds from the start of the upload to the end of the report."""
    files = {name: (f"{name}.csv", getattr(scenario, name).write_csv().encode()) for name in tables}
    spec = {"spec": json.dumps(scenario.spec | {"seed": seed})}

    def work() -> None:
        path = f"/jobs/{server.call('POST', '/jobs', data=spec, files=files)['id']}"
        if (ended := server.call("GET", path, params={"wait": 300}))["status"] != "succeeded":
            raise SystemExit(f"A job did not succeed: {ended}")
        server.call("GET", f"{path}/report")

    return timed(work)


def measure(server: Server, names: list[str], rounds: int, folder: Path) -> Iterator[Run]:
    # Imports and first calls are paid once in a process, and so are not timed.
    small = build("compas-priors", 0, folder)
    job(server, small, 0, ["train", "population"])
    for fit in FITS.values():
        fit(small, 0)
    for seed in range(rounds):
        for name in names:
            scenario = build(name, seed, folder)
            with one_thread():
                seconds = {what: timed(partial(fit, scenario, seed)) for what, fit in FITS.items()}
            if name == "adult-paper":
                seconds[JOB] = job(server, scenario, seed, ["train", "population"])
                seconds[JOB_WITH_TEST] = job(server, scenario, seed, ["train", "population", "test"])
            results.progress(f"{name}, seed {seed}")
            for what, taken in seconds.items():
                yield {"what": what, "scenario": name, "rows": len(scenario.train), "seed": seed, "seconds": taken}


def markdown(runs: list[Run]) -> str:
    def seconds(what: str, *names: str) -> float:
        return float(sum(median(run["seconds"] for run in having(runs, what=what, scenario=name)) for name in names))

    def line(title: str, *names: str) -> list[str]:
        ours, *theirs = (seconds(what, *names) for what in FITS)
        return [title, f"{ours:.2f}", *(f"{each:.2f} ({each / ours:.1f}×)" for each in theirs)]

    names = list(dict.fromkeys(run["scenario"] for run in runs))
    ratio = seconds(GRADIENT, *names) / seconds(OURS, *names)
    over = "the Adult and Dutch scenarios" if set(names) == set(LARGE) else ", ".join(names)
    goals = [(f"{OURS} against {GRADIENT}, over {over}", f"{_SPEED_UP}× faster", f"{ratio:.1f}×", ratio >= _SPEED_UP)]
    for what in (JOB, JOB_WITH_TEST) if "adult-paper" in names else ():
        taken, limit = seconds(what, "adult-paper"), seconds(GRADIENT, "adult-paper")
        title = f"adult-paper over HTTP, upload to report: {what}"
        goals.append((title, f"less than one {GRADIENT} fit, {limit:.2f} s", f"{taken:.2f} s", taken < limit))
    return "\n\n".join(
        [
            f"Seconds on one thread, the median of {len({run['seed'] for run in runs})} draws of each scenario. "
            + results.hardware("fairlearn"),
            results.table(["", *FITS], [*(line(name, name) for name in names), line("total", *names)]),
            results.goals(goals),
        ]
    )


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--scenarios", nargs="+", choices=NAMES, default=LARGE)
    parser.add_argument("--rounds", type=results.at_least(1), default=3)
    options = parser.parse_args(argv)
    with (
        tempfile.TemporaryDirectory() as folder,
        running(["fairshift_service", "serve", "--data-dir", f"{folder}/data", "--port"], Path(folder)) as server,
    ):
        runs = list(measure(server, options.scenarios, options.rounds, options.data))
    results.publish("speed", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
