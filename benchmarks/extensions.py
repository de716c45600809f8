"""Beyond the paper: many groups, other criteria, less knowledge of the population, and the user's own cut-off."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from joblib import Parallel, delayed

from benchmarks import results
from benchmarks.results import Run
from benchmarks.scenarios import NAMES, build
from benchmarks.verdicts import Setting
from fairshift.learners import LEARNERS
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.job import train
from fairshift.training.predictions import SolvedPlan
from fairshift.training.resources import one_thread

_CRITERIA = "equal_opportunity", "equalized_odds", "impact_ratio"
_CENSUS = {
    "adult-hours": ["hours_per_week"],
    "dutch-unmarried": ["marital_status"],
    "adult-by-group": ["education_num", "sex"],
    "dutch-by-group": ["edu_level", "sex"],
}
_GENERATED = Setting("", applicants=40_000, population=40_000)


def on_scenario(case: str, name: str, seed: int, folder: Path, options: dict[str, Any], knows: str = "rows") -> Run:
    scenario = build(name, seed, folder)
    population: pl.DataFrame | None = scenario.population
    training = scenario.train
    if knows == "shares":
        population, options = None, options | {"population_shares": [_census(scenario.test, training, _CENSUS[name])]}
    elif knows == "rows without groups":
        population = scenario.population.drop(scenario.spec["protected"])
    spec = scenario.spec | options
    spec["features"] = [name for name in spec["features"] if name not in spec["protected"]]
    report = train(spec, training, population, scenario.test).report
    assert report.test is not None
    assert report.baselines.fair_on_train.test is not None
    # With no favourable decision the ratio is undefined, and no group is treated worse than another.
    disparity, naive = report.test.disparity or 0.0, report.baselines.fair_on_train.test.disparity or 0.0
    return {
        "case": case,
        "accuracy": report.test.accuracy,
        "disparity": disparity,
        "fair": disparity <= report.tolerance,
        "baseline_fair": naive <= report.tolerance,
        "claim": report.verdict.status in ("met", "conditional"),
        "selection_rate": report.test.selection_rate,
        "bad_outcome_rate": report.test.bad_outcome_rate,
        "by_column": {column.name: column.risk_difference for column in report.test.by_column},
    }


def on_world(case: str, setting: Setting, seed: int) -> Run:
    truth = setting.world(seed)
    options, training, population, _ = setting.tables(truth, seed)
    fitted = fit_tables(spec := Spec.parse(options), training, population)
    with one_thread():
        baseline = SolvedPlan.solve(fitted.solved.plan.fair_on_train())
    everyone = fitted.model.policy.encode(truth.table, table="the world")
    approved, naive = (solved.decide(everyone).approved for solved in (fitted.solved, baseline))
    limit = fitted.solved.plan.constraint.limit
    return {
        "case": case,
        "accuracy": truth.accuracy(approved),
        "disparity": truth.disparity(approved, spec.criterion),
        "fair": truth.disparity(approved, spec.criterion) <= limit,
        "baseline_fair": truth.disparity(naive, spec.criterion) <= limit,
        "claim": fitted.model.verdict.status in ("met", "conditional"),
        "selection_rate": float(approved.mean()),
    }


def _census(everyone: pl.DataFrame, training: pl.DataFrame, columns: list[str]) -> list[dict[str, Any]]:
    """The true shares, as a statistics office would publish them: a column of many numbers in bands of five."""
    first = columns[0]
    banded = everyone[first].n_unique() > 20
    keys = [pl.col(first) // 5 * 5 if banded else pl.col(first), *map(pl.col, columns[1:])]
    counts = {tuple(key): 0 for key in training.select(keys).unique().rows()}
    counts |= {tuple(key): count for *key, count in everyone.group_by(keys).len().rows()}
    return [
        {
            "where": dict(zip(columns, key, strict=True))
            | ({first: {"min": key[0], "max": key[0] + 5}} if banded else {}),
            "share": count / len(everyone),
        }
        for key, count in sorted(counts.items())
    ]


def _jobs(folder: Path, seeds: int) -> Iterator[Any]:
    real, generated = delayed(on_scenario), delayed(on_world)
    for seed in range(4 * seeds):
        yield generated("four large groups, generated", replace(_GENERATED, shares=(0.25,) * 4), seed)
        for criterion in _CRITERIA:
            yield generated(f"{criterion}, generated", replace(_GENERATED, options={"criterion": criterion}), seed)
    for seed in range(seeds):
        for learner in LEARNERS:
            options: dict[str, Any] = {"protected": ["sex", "race"], "combine": "crossed", "learner": learner}
            yield real(f"sex × race on adult-paper, {learner}", "adult-paper", seed, folder, options)
        for name in NAMES:
            for criterion in _CRITERIA:
                yield real(f"{criterion}, nine scenarios", name, seed, folder, {"criterion": criterion})
        for name in _CENSUS:
            yield real("population shares, four scenarios", name, seed, folder, {}, "shares")
        for name in ("adult-scorecard", "adult-hours", "dutch-unmarried"):
            yield real("population without groups, three scenarios", name, seed, folder, {}, "rows without groups")
        yield real("selection rate 0.6 on law-lsat", "law-lsat", seed, folder, {"selection_rate": 0.6})


def summarise(runs: list[Run]) -> str:
    cases = {case: results.having(runs, case=case) for case in sorted({run["case"] for run in runs})}

    def count(case: str, key: str) -> int:
        return sum(run[key] for run in cases[case])

    def goal(case: str, least: float) -> tuple[str, str, str, bool]:
        fair, total = count(case, "fair"), len(cases[case])
        return f"Truly fair: {case}", f"{least:.0%}", f"{fair} of {total}", fair >= least * total

    rated = cases["selection rate 0.6 on law-lsat"]
    off = max(abs(run["selection_rate"] - 0.6) for run in rated)
    goals = [
        *(goal(f"{name}, generated", 0.9) for name in ("four large groups", *_CRITERIA)),
        goal("population shares, four scenarios", 0.8),
        goal("selection rate 0.6 on law-lsat", 0.8),
        ("The furthest that its rate is from 0.6", "≤ 0.02", f"{off:.3f}", off <= 0.02),
    ]
    header = ["case", "runs", "accuracy", "approved", "true disparity", "truly fair", "`fair_on_train` fair"]
    header += ["claims", "false claims"]
    rows = [
        [case, len(some)]
        + [results.mean(some, key) for key in ("accuracy", "selection_rate", "disparity")]
        + [count(case, key) for key in ("fair", "baseline_fair", "claim")]
        + [sum(run["claim"] and not run["fair"] for run in some)]
        for case, some in cases.items()
    ]
    crossed = cases["sex × race on adult-paper, logistic"]
    alone = [results.mean([run["by_column"] for run in crossed], name) for name in ("sex", "race")]
    notes = (
        f"With sex × race the logistic model's true RD is {alone[0]:.3f} by sex and {alone[1]:.3f} by race. "
        f"At a selection rate of 0.6 on law-lsat, {results.mean(rated, 'bad_outcome_rate'):.1%} of the approved "
        "fail."
    )
    return f"{results.goals(goals)}\n\n{results.table(header, rows)}\n\n{notes}"


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=5, help="generated cases get four times as many")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    runs = Parallel(options.processes)(_jobs(options.data, options.seeds))
    results.publish("extensions", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
