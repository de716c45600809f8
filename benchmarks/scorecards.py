"""The scorecard beside the logistic model and optbinning, and the calibration of every learner's risks.

The calibration error is the mean distance between the risk and the bad share in each tenth of the test rows, by risk.
The comparison with optbinning also needs german.csv.
"""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks import lenders, results, scenarios
from benchmarks.policies import HARD, LOTTERIES
from benchmarks.results import Run, having, mean
from benchmarks.scenarios import Scenario
from fairshift.numerics.arrays import Bools, Floats
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.resources import one_thread

_TOLERANCE, _TENTHS, _TRAINING_SHARE = 0.05, 10, 0.7
_PAIR = "logistic", "scorecard"
_CUT_OFFS: dict[str, dict[str, float]] = {
    "default": {},
    "selection_rate 0.5": {"selection_rate": 0.5},
    "cost_ratio 3": {"cost_ratio": 3},
}
# The label, its favourable value, and the splits for each seed: 300 test rows give a Gini to no better than 0.05.
_UNBIASED = {"adult": ("income", ">50K", 1), "german": ("class-label", "1", 6)}
_GINIS = "optbinning", "scorecard", "scorecard, rho 0", "logistic"
_PARTS = "scenarios", "policies", "gini", "small", "risks"
# The rows of a small book, and the share that it approves.
_SMALL_BOOKS, _SMALL_RATE = {"law": 2_500, "adult": 1_000, "dutch": 1_400}, 0.6


def calibration_error(risks: Floats, bad: Bools) -> float:
    tenths = np.array_split(np.argsort(risks, kind="stable"), _TENTHS)
    return float(np.mean([abs(risks[rows].mean() - bad[rows].mean()) for rows in tenths]))


def measure(tables: Scenario, options: dict[str, Any], train: pl.DataFrame, population: pl.DataFrame | None) -> Run:
    """A fit's true figures, on the test rows."""
    started = time.process_time()
    model = fit_tables(Spec.parse(options), train, population).model
    seconds, scored, bad = time.process_time() - started, model.score(tables.test), ~tables.favourable(tables.test)
    scores, risks = np.array(scored.scores), scored.required_risks()
    accuracy, gap = tables.measure(tables.test, scores > 0.5)
    return {
        "learner": options["learner"],
        "seconds": seconds,
        "accuracy": accuracy,
        "gap": gap,
        "fair": gap <= _TOLERANCE,
        "bad_rate": float(bad[scores > 0.5].mean()),
        "calibration_error": calibration_error(risks, bad),
        "mean_error": abs(float(risks.mean() - bad.mean())),
        "score_error": calibration_error(1 - scores, bad),
    }


def on_scenario(learner: str, cut_off: str, name: str, seed: int, folder: Path) -> Run:
    scenario = scenarios.build(name, seed, folder)
    options = scenario.spec | {"learner": learner, "seed": seed} | _CUT_OFFS[cut_off]
    part = "scenarios" if learner in _PAIR and cut_off == "default" else "risks"
    return {"part": part, "case": cut_off, "data": name} | measure(
        scenario, options, scenario.train, scenario.population
    )


def on_policy(learner: str, name: str, seed: int, folder: Path) -> Run:
    lender = lenders.build(name, seed, folder)
    options, table = lender.spec | {"learner": learner, "seed": seed, "unlabelled": "unselected"}, lender.applicants
    if name in LOTTERIES:
        options, table = options | {"random_approval": "by_lot"}, table.hstack([lender.by_lot])
    case = "random approvals" if name in LOTTERIES else "a hard cut-off"
    return {"part": "policies", "case": case, "data": name} | measure(lender.tables, options, table, None)


def beside_optbinning(source: str, seed: int, folder: Path) -> Run:
    """Both with their defaults, on one random split, and without the protected column. With no population ours
    is RFLearn2, which guards against a shift that these rows do not have, unless `rho` is 0."""
    from optbinning import BinningProcess, Scorecard

    (label, favourable, _), rows = _UNBIASED[source], scenarios.read(folder, source)
    rows, head = rows[np.random.default_rng(seed).permutation(len(rows))], int(_TRAINING_SHARE * len(rows))
    good, inputs = (rows[label].cast(pl.String) == favourable).to_numpy(), rows.drop(label, "sex")
    spec = {"label": label, "positive_label": favourable, "protected": ["sex"], "tolerance": 0.9, "seed": seed}
    spec["features"] = inputs.columns
    ours: dict[str, dict[str, Any]] = {
        "logistic": {},
        "scorecard": {"learner": "scorecard"},
        "scorecard, rho 0": {"learner": "scorecard", "rho": 0},
    }
    scores: dict[str, Any] = {
        name: fit_tables(Spec.parse(spec | options), rows[:head]).model.score(rows[head:]).scores
        for name, options in ours.items()
    }
    binning = BinningProcess(inputs.columns, categorical_variables=inputs.select(pl.selectors.string()).columns)
    with one_thread(), warnings.catch_warnings(action="ignore"):
        theirs = Scorecard(binning, LogisticRegression(max_iter=1_000)).fit(inputs[:head].to_pandas(), good[:head] * 1)
        scores["optbinning"] = theirs.predict_proba(inputs[head:].to_pandas())[:, 1]
    ginis = {name: 2 * float(roc_auc_score(good[head:], each)) - 1 for name, each in scores.items()}
    return {"part": "gini", "data": source} | ginis


def on_small_book(source: str, seed: int, folder: Path) -> Run:
    """Both fair, on a random sample, with twice as many other rows as the population."""
    (label, favourable, protected), rows, head = (
        scenarios.ROLES[source],
        scenarios.read(folder, source),
        _SMALL_BOOKS[source],
    )
    rows, inputs = rows[np.random.default_rng(seed).permutation(len(rows))], rows.drop(label, protected).columns
    spec = {"label": label, "positive_label": favourable, "protected": [protected], "features": inputs, "seed": seed}
    spec |= {"selection_rate": _SMALL_RATE, "categorical": inputs if source == "dutch" else []}
    good, found = (rows[label].cast(pl.String) == favourable).to_numpy(), {"part": "small", "data": source}
    for learner in _PAIR:
        model = fit_tables(
            Spec.parse(spec | {"learner": learner}), rows[:head], rows[head : 3 * head].drop(label)
        ).model
        found[learner] = 2 * roc_auc_score(good[head:], model.score(rows[head:]).scores) - 1
    return found


def _tasks(part: str, seeds: int) -> Iterator[partial[Run]]:
    """The scenarios take all the seeds, the policies three at most, and the further risks one."""
    if part == "scenarios":
        for name, seed, learner in product(scenarios.NAMES, range(seeds), _PAIR):
            yield partial(on_scenario, learner, "default", name, seed)
    elif part == "policies":
        yield from (partial(on_policy, *each) for each in product(_PAIR, HARD + LOTTERIES, range(min(seeds, 3))))
    elif part == "gini":
        for source, (*_, splits) in _UNBIASED.items():
            yield from (partial(beside_optbinning, source, seed) for seed in range(splits * seeds))
    elif part == "small":
        yield from (partial(on_small_book, *each) for each in product(_SMALL_BOOKS, range(2 * seeds)))
    else:
        cases = [*product(_PAIR, list(_CUT_OFFS)[1:]), ("boosted_trees", "default"), ("mlp", "default")]
        yield from (partial(on_scenario, *case, name, 0) for case, name in product(cases, scenarios.NAMES))


def _goals(runs: list[Run]) -> Iterator[tuple[str, str, str, bool]]:
    plain, cards = (having(having(runs, part="scenarios"), learner=learner) for learner in _PAIR)
    if cards:
        fair, accuracy = sum(run["fair"] for run in cards), mean(cards, "accuracy")
        slower = mean(cards, "seconds") / mean(plain, "seconds")
        yield "Fair, of the scenarios' runs", "43 of 45", f"{fair} of {len(cards)}", fair * 45 >= 43 * len(cards)
        yield "Mean accuracy", "≥ 0.786", f"{accuracy:.4f}", accuracy >= 0.786
        yield "Processor time, over the logistic model's", "≤ 2", f"{slower:.2f}", slower <= 2
    if hard := having(having(runs, part="policies"), case="a hard cut-off"):
        other, own = (mean(having(hard, learner=learner), "bad_rate") for learner in _PAIR)
        yield "True bad rate behind a hard cut-off", f"≤ {other:.4f}, the logistic model's", f"{own:.4f}", own <= other
    for source in _UNBIASED:
        if splits := having(runs, part="gini", data=source):
            own, other = mean(splits, "scorecard"), mean(splits, "optbinning")
            yield f"Gini on {source}", f"≥ {other:.3f} (optbinning) − 0.01", f"{own:.3f}", own >= other - 0.01


def summarise(runs: list[Run]) -> str:
    fits = [run for run in runs if run["part"] not in ("gini", "small")]
    figures = "accuracy", "gap", "bad_rate", "seconds", "calibration_error", "mean_error", "score_error"
    header = ["", "learner", "runs", "accuracy", "gap", "bad rate", "seconds", "calibration error", "mean risk off by"]
    rows = []
    for case, learner in dict.fromkeys((run["case"], run["learner"]) for run in fits):
        some = having(fits, case=case, learner=learner)
        rows.append([case, learner, len(some), *(mean(some, key) for key in figures)])
    table = results.table([*header, "calibration error of 1 − score"], rows, text_columns=2)
    ginis = [
        [source, len(some), *(mean(some, name) for name in _GINIS)]
        for source in _UNBIASED
        if (some := having(runs, part="gini", data=source))
    ]
    small = [
        [
            f"{source}, {head:,} rows",
            len(some),
            *(mean(some, learner) for learner in _PAIR),
            min(run["scorecard"] for run in some),
        ]
        for source, head in _SMALL_BOOKS.items()
        if (some := having(runs, part="small", data=source))
    ]
    tables = (
        results.table(["Gini", "splits", *_GINIS], ginis),
        results.table(["Gini of fair models", "splits", *_PAIR, "the scorecard's least"], small),
    )
    return "\n\n".join([results.goals(_goals(runs)), table, *tables])


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=5)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS, help="rerun only these parts")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    for part in options.only:
        results.progress(part)
        fresh = Parallel(options.processes)(delayed(task)(options.data) for task in _tasks(part, options.seeds))
        runs = results.replace("scorecards", "part", fresh, options.out)
    results.publish("scorecards", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
