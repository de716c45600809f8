"""fairshift beside its peers: accuracy and true risk difference on nine biased samples, five seeds each.

Runs are kept, so `--only ours` measures fairshift again beside the peers' earlier runs.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks import results
from benchmarks.methods import METHODS, OURS, PEERS, TOLERANCE
from benchmarks.results import Run, having, mean
from benchmarks.scenarios import NAMES, PAPER_NAMES, build
from fairshift.training.resources import one_thread

SEEDS = 5
_SETS = {"ours": list(OURS), "peers": list(PEERS)} | {method: [method] for method in METHODS}
_ADULT, _DUTCH = ["adult-paper"], ["dutch-paper"]
# A method, its scenarios, and the least number of fair runs or the least mean accuracy.
_FAIR_RUNS = [
    ("rflearn1", NAMES, 42),
    ("rflearn1-trees", NAMES, 42),
    ("rflearn1-mlp", PAPER_NAMES, 10),
    ("rflearn2", PAPER_NAMES, 10),
    ("rflearn2-worst-case", PAPER_NAMES, 10),
]
_ACCURACIES = [
    ("rflearn1", NAMES, 0.7837),
    ("rflearn1-trees", NAMES, 0.790),
    ("rflearn1-free", NAMES, 0.788),
    ("rflearn1-free", _ADULT, 0.831),
    ("rflearn1-free", _DUTCH, 0.772),
    ("rflearn1-trees-free", NAMES, 0.796),
    ("rflearn1-trees-free", _ADULT, 0.851),
    ("rflearn2", _ADULT, 0.817),
    ("rflearn2", _DUTCH, 0.750),
    ("rflearn2-worst-case", _ADULT, 0.812),
    ("rflearn2-worst-case", _DUTCH, 0.762),
]


def run(method: str, name: str, seed: int, folder: Path) -> Run:
    scenario = build(name, seed, folder)
    with one_thread():
        rule = METHODS[method].fit(scenario, seed)
        accuracy, risk_difference = scenario.measure(scenario.test, rule.approves(scenario.test))
    results.progress(f"{method}, {name}, seed {seed}: {accuracy:.3f} / {risk_difference:.3f}")
    return {
        "method": method,
        "scenario": name,
        "seed": seed,
        "accuracy": accuracy,
        "risk_difference": risk_difference,
        "verdict": None if rule.estimator is None else rule.estimator.verdict_.status,
    }


def fair(runs: list[Run]) -> int:
    return sum(run["risk_difference"] <= TOLERANCE for run in runs)


def goals(runs: list[Run]) -> Iterator[tuple[str, str, str, bool]]:
    """A goal is reached only by a full set of runs."""

    def found(method: str, names: list[str]) -> list[Run]:
        own = [run for run in having(runs, method=method) if run["scenario"] in names and run["seed"] < SEEDS]
        return own if len(own) == len(names) * SEEDS else []

    def title(method: str, names: list[str]) -> str:
        return f"{METHODS[method].title}; {'all nine' if names == NAMES else ' and '.join(names)}"

    def accuracy(method: str, names: list[str], least: float, whose: str = "") -> tuple[str, str, str, bool]:
        own = found(method, names)
        measured = f"{mean(own, 'accuracy'):.4f}" if own else "not run in full"
        reached = bool(own) and mean(own, "accuracy") >= least
        return title(method, names), f"mean accuracy ≥ {least:.4g}{whose}", measured, reached

    for method, names, count in _FAIR_RUNS:
        own, wanted = found(method, names), f"true RD ≤ {TOLERANCE} in {count} of {len(names) * SEEDS} runs"
        yield title(method, names), wanted, str(fair(own)) if own else "not run in full", fair(own) >= count
    yield from (accuracy(*goal) for goal in _ACCURACIES)
    for names in (_ADULT, _DUTCH):
        if logistic := found("rflearn1", names):
            yield accuracy("rflearn1-mlp", names, mean(logistic, "accuracy"), ", the logistic model's")


def markdown(runs: list[Run]) -> str:
    def means(some: list[Run]) -> str | None:
        return f"{mean(some, 'accuracy'):.3f} / {mean(some, 'risk_difference'):.3f}" if some else None

    def with_count(some: list[Run]) -> str | None:
        return f"{means(some)} ({fair(some)})" if some else None

    by_method = {method.title: own for key, method in METHODS.items() if (own := having(runs, method=key))}
    summary = [
        [title, *(means(having(own, scenario=name)) for name in PAPER_NAMES), means(own), f"{fair(own)} of {len(own)}"]
        for title, own in by_method.items()
    ]
    detail = [[title, *(with_count(having(own, scenario=name)) for name in NAMES)] for title, own in by_method.items()]
    return "\n\n".join(
        [
            "Mean accuracy / mean true risk difference (RD), on the labelled rows of everyone. In the two `*-paper` "
            "scenarios those rows, without labels, are also the population rows that RFLearn1 and the resampling see.",
            results.table(["", *PAPER_NAMES, "all scenarios", f"runs with true RD ≤ {TOLERANCE}"], summary),
            f"By scenario, with the number of runs whose true RD is at most {TOLERANCE} in brackets:",
            results.table(["", *NAMES], detail),
            results.goals(goals(runs)),
        ]
    )


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=_SETS, default=list(METHODS), help="replace only these methods")
    parser.add_argument("--scenarios", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--seeds", type=results.at_least(1), default=SEEDS)
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args(argv)
    draws = list(product(dict.fromkeys(options.scenarios), range(options.seeds)))
    for method in dict.fromkeys(method for chosen in options.only for method in _SETS[chosen]):
        fresh = Parallel(options.processes)(delayed(run)(method, name, seed, options.data) for name, seed in draws)
        runs = results.replace("peers", "method", fresh, options.out)
    results.publish("peers", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
