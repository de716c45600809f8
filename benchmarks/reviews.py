"""Fair-lending reviews on the Adult data: attributes taken separately, groups known by probability, and weights."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.stats import norm

from benchmarks import mortgages, results
from benchmarks.results import Run, having, mean
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.job import train

_OUTCOME = {"label": "income", "positive_label": ">50K"}
_ONE_FILE = _OUTCOME | {"unlabelled": "unselected", "selection_rate": 0.3}
_APPLYING_SHARE = 0.6
_REVIEW = {"protected": ["sex", "race"], "criterion": "impact_ratio", "declined_odds": 1, "min_group_share": 0.05}
_SEPARATELY = {"combine": "separately", "reference": {"sex": "Male", "race": "White"}}
# The attribute's two values, and the column that approval leaned on.
_INFERRED = {"sex": (("Male", "Female"), "hours_per_week"), "race": (("White", "Black"), "education_num")}
# How far apart the groups' signals are, and how far the signal also leans on the outcome, in standard deviations.
_SIGNALS = {"sharp": (2.2, 0.0), "blurred": (1.4, 0.0), "tied": (2.2, 0.3)}


def _shuffled(folder: Path, seed: int, *conditions: pl.Expr) -> pl.DataFrame:
    table = pl.read_csv(folder / "adult.csv").filter(True, *conditions)
    return table[np.random.RandomState(seed).permutation(len(table))]


def _split(table: pl.DataFrame, selected_on: str, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The applicants, with an outcome only for the approved, and the truth."""
    applicants, truth = table[: (cut := int(_APPLYING_SHARE * len(table)))], table[cut:]
    approved = rng.random(cut) < 0.2 + 0.6 * applicants[selected_on].rank().to_numpy() / cut
    return applicants.with_columns(pl.when(pl.Series(approved)).then(pl.col("income"))), truth


def _fit(spec: dict[str, Any], applicants: pl.DataFrame, truth: pl.DataFrame) -> tuple[Run, np.ndarray]:
    features = [name for name in truth.columns if name not in (spec["label"], "chance", *spec["protected"])]
    model = fit_tables(Spec.parse(spec | {"features": features}), applicants).model
    approved = np.array(model.score(truth).scores) > 0.5
    good = truth["chance"].to_numpy() if "chance" in truth else (truth["income"] == ">50K").to_numpy()
    return {"status": model.verdict.status, "bad_rate": float(1 - good[approved].mean())}, approved


def separate(folder: Path, seed: int) -> Run:
    applicants, truth = _split(_shuffled(folder, seed), "hours_per_week", np.random.default_rng(seed))
    run, approved = _fit(_ONE_FILE | _REVIEW | _SEPARATELY, applicants, truth)
    ratios = [
        approved[truth[name] == low].mean() / approved[truth[name] == high].mean()
        for name, ((high, low), _) in _INFERRED.items()
    ]
    return run | {"case": "Adult: sex and race", "ratio": float(min(ratios))}


def four_attributes(seed: int) -> Run:
    drawn, spec = (
        mortgages.mortgages(14_000, seed),
        mortgages.SPEC | {"criterion": "impact_ratio", "selection_rate": 0.3},
    )
    run, approved = _fit(spec, drawn.applicants, drawn.truth)
    return run | {
        "case": "mortgages: four attributes",
        "ratio": 1 - mortgages.true_disparity(drawn.truth, approved, spec),
    }


def inferred(folder: Path, attribute: str, signal: str, seed: int) -> Run:
    (values, selected_on), (separation, tie), rng = _INFERRED[attribute], _SIGNALS[signal], np.random.default_rng(seed)
    table = _shuffled(folder, seed, pl.col(attribute).is_in(values))
    kinds = 2 * (table[attribute] == values[1]).to_numpy() + (table["income"] == ">50K").to_numpy()
    centres = np.array([0, -tie, separation, separation - tie])
    joint = np.bincount(kinds) * norm.pdf((centres[kinds] + rng.normal(size=len(table)))[:, None] - centres)
    second = (joint[:, 2:].sum(1) / joint.sum(1)).round(4)
    applicants, truth = _split(table, selected_on, rng)
    spec, own = _ONE_FILE | {"protected": [attribute]}, second[: len(applicants)]
    run, approved = _fit(
        spec | {"group_probabilities": {attribute: {values[0]: "first", values[1]: "second"}}},
        applicants.drop(attribute).with_columns(first=1 - own, second=own),
        truth,
    )
    gap = abs(np.subtract(*(approved[truth[attribute] == value].mean() for value in values)))
    return run | {
        "case": f"{attribute}, {signal}",
        "gap": float(gap),
        "known": _fit(spec, applicants, truth)[0]["bad_rate"],
    }


def weighted(seed: int) -> Run:
    drawn, rng = mortgages.mortgages(30_000, seed, tiny_group=False), np.random.default_rng([seed, 1])
    loans, spec = (
        drawn.applicants.drop_nulls("repaid").drop("race", "ethnicity", "age"),
        {"label": "repaid", "protected": ["sex"]},
    )
    kept = mortgages.thinned(loans, loans["repaid"] == 1, 5, rng)
    trained = train(spec | {"weight": "weight"}, kept)
    models = [
        fit_tables(Spec.parse(spec), loans).model,
        trained.model,
        fit_tables(Spec.parse(spec), kept.drop("weight")).model,
    ]
    full, own, unweighted = (np.array(model.score(drawn.truth).scores) > 0.5 for model in models)
    # The report is about new rows like the loans, which are those of the truth that the old policy would approve.
    selected = 0.2 + 0.6 * drawn.truth["income"].rank().to_numpy() / len(drawn.truth)
    chances, report = drawn.truth["chance"].to_numpy(), trained.report
    assert report.train and report.train.selection_rate_interval and report.performance and report.performance.bad_rate  # noqa: PT018
    truths = [
        (np.average(own, weights=selected), report.train.selection_rate_interval),
        (np.average(1 - chances, weights=selected * own), report.performance.bad_rate.interval),
    ]
    return {
        "case": "weights",
        **{
            name: float(np.average(each, weights=selected))
            for name, each in (("full", full), ("own", own), ("unweighted", unweighted))
        },
        "covered": float(np.mean([low <= value <= high for value, (low, high) in truths])),
    }


def _tables(runs: list[Run]) -> Iterator[str]:
    by_case = {case: having(runs, case=case) for case in dict.fromkeys(run["case"] for run in runs)}

    def count(some: list[Run], status: str) -> str:
        return f"{len(having(some, status=status))} of {len(some)}"

    rows = [
        [case, count(some, "met"), mean(some, "ratio"), mean(some, "bad_rate")]
        for case, some in by_case.items()
        if "ratio" in some[0]
    ]
    yield results.table(["attributes separately", "met", "lowest true ratio", "true bad rate"], rows)
    cases = {case: some for case, some in by_case.items() if "gap" in some[0]}
    rows = [
        [
            case,
            count(some, "conditional"),
            f"{sum(run['gap'] <= 0.05 for run in some)} of {len(some)}",
            *(mean(some, key) for key in ("gap", "bad_rate", "known")),
        ]
        for case, some in (cases | {"all": [run for some in cases.values() for run in some]}).items()
    ]
    yield results.table(
        ["groups by probability", "conditional", "truly fair", "true gap", "true bad rate", "given the true groups"],
        rows,
    )
    some = by_case["weights"]
    furthest = max(abs(run["own"] - run["full"]) for run in some)
    yield (
        f"With one good loan in five, over {len(some)} runs, the model approves {mean(some, 'own'):.3f} with weights "
        f"and {mean(some, 'unweighted'):.3f} without, against {mean(some, 'full'):.3f} on all loans; at most "
        f"{furthest:.3f} apart. The intervals of its approval rate and bad rate cover the truth in "
        f"{mean(some, 'covered'):.0%}."
    )


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--weighted-runs", type=results.at_least(1), default=40)
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    runs = Parallel(options.processes)(
        [
            *(delayed(separate)(options.data, seed) for seed in range(5)),
            *(delayed(four_attributes)(seed) for seed in range(5)),
            *(delayed(inferred)(options.data, *case) for case in product(_INFERRED, _SIGNALS, range(3))),
            *(delayed(weighted)(seed) for seed in range(options.weighted_runs)),
        ]
    )
    results.publish("reviews", "\n\n".join(_tables(runs)), runs, options.out)


if __name__ == "__main__":
    main()
