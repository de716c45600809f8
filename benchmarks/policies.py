"""Behind a hard cut-off: the true bad rate at the old approval rate, and whether the report's range holds it.

The *limit* is the same fair learner given every applicant's true outcome. The peers are cut at the same approval rate.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from benchmarks import methods, results
from benchmarks.lenders import NAMES, Lender, build
from benchmarks.results import Run, having, mean
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.forecast import Forecast
from fairshift.training.resources import one_thread

SEEDS = 3
HARD = [name for name in NAMES if not name.endswith("lottery")]
LOTTERIES = [name for name in NAMES if name not in HARD]
_LEARNERS = {"logistic": "logistic", "boosted_trees": "boosted trees", "mlp": "neural network"}
_REJECTKIT = "fuzzy", "parcelling", "reweighting", "extrapolation"
Method = Callable[[Lender, int], tuple[np.ndarray, dict[str, float]]]
"""Gives the decisions on the test rows, and any figures that the method states."""


def ours(learner: str, form: str, lender: Lender, seed: int) -> tuple[np.ndarray, dict[str, float]]:
    tables, options = lender.tables, lender.spec | {"learner": learner, "seed": seed}
    one_file = options | {"unlabelled": "unselected"}
    forms: dict[str, tuple[dict[str, Any], pl.DataFrame, pl.DataFrame | None]] = {
        "one file": (one_file, lender.applicants, None),
        "random approvals": (one_file | {"random_approval": "by_lot"}, lender.applicants.hstack([lender.by_lot]), None),
        "two files": (options | {"declined_odds": 3}, tables.train, tables.population),
        "the limit": (options, tables.candidates, tables.population),
    }
    spec, train, population = forms[form]
    fitted = fit_tables(Spec.parse(spec), train, population)
    approved = np.array(fitted.model.score(tables.test).scores) > 0.5
    if form == "the limit":
        return approved, {}
    stated = Forecast(fitted.solved, fitted.solved.plan.evaluator()).bad_rate
    assert stated is not None
    return approved, {"low": stated.low, "estimate": stated.estimate, "high": stated.high}


def rejectkit(method: str | None, lender: Lender, seed: int) -> tuple[np.ndarray, dict[str, float]]:
    """With no method, a plain model on the approved."""
    from rejectkit import RejectInferenceClassifier

    tables, encode, model = lender.tables, methods.encoder(lender.tables), methods.logistic("newton-cholesky")
    declined = lender.applicants.filter(pl.col(lender.spec["label"]).is_null())
    accepted = encode(tables.train), tables.favourable(tables.train).astype(int)
    if method is None:
        model.fit(*accepted)
    else:
        # rejectkit takes 1 for a bad outcome.
        model = RejectInferenceClassifier(model, method).fit(accepted[0], 1 - accepted[1], encode(declined))
    applied, tested = (
        model.predict_proba(encode(rows))[:, int(method is None)] for rows in (tables.population, tables.test)
    )
    return tested > np.quantile(applied, 1 - lender.rate), {}


def fairlearn(lender: Lender, seed: int) -> tuple[np.ndarray, dict[str, float]]:
    """Its randomised rule has no cut-off to set, so applicants are ranked by the mean score of its predictors."""
    tables, encode = lender.tables, methods.encoder(lender.tables)
    model = methods.fit_exponentiated_gradient(
        tables, tables.train, encode, to_tolerance=True, solver="newton-cholesky"
    )

    def scores(rows: pl.DataFrame) -> np.ndarray:
        parts = zip(model.weights_[model.predictors_.index], model.predictors_, strict=True)
        return np.asarray(
            np.sum([share * each.predict_proba(encode(rows))[:, -1] for share, each in parts if share], axis=0)
        )

    return scores(tables.test) > np.quantile(scores(tables.population), 1 - lender.rate), {}


def _methods() -> Iterator[tuple[str, Method, list[str]]]:
    yield "plain logistic regression on the approved", partial(rejectkit, None), HARD
    yield from ((f"rejectkit, {method}", partial(rejectkit, method), HARD) for method in _REJECTKIT)
    yield "Fairlearn ExponentiatedGradient on the approved", fairlearn, HARD
    for learner, title in _LEARNERS.items():
        yield f"{title}, one file", partial(ours, learner, "one file"), NAMES if learner != "mlp" else HARD
        if learner == "logistic":
            yield f"{title}, two files", partial(ours, learner, "two files"), HARD
        if learner != "mlp":
            yield f"{title}, random approvals", partial(ours, learner, "random approvals"), LOTTERIES
            # A lottery policy has the columns of its hidden one, and so the same limit.
            yield f"{title}, the limit", partial(ours, learner, "the limit"), HARD


def run(title: str, method: Method, name: str, seed: int, folder: Path) -> Run:
    lender = build(name, seed, folder)
    with one_thread(), warnings.catch_warnings(action="ignore"):
        approved, stated = method(lender, seed)
    bad = ~lender.tables.favourable(lender.tables.test)
    rate = float(bad[approved].mean())
    found = {
        "method": title,
        "policy": name,
        "bad_rate": rate,
        "at_random": float(bad.mean()),
        "rate_error": abs(float(approved.mean()) - lender.rate),
        "gap": lender.tables.measure(lender.tables.test, approved)[1],
    }
    if not stated:
        return found
    noise = NormalDist().inv_cdf(0.975) * np.sqrt(rate * (1 - rate) / approved.sum())  # of the test rows' own bad rate
    return found | {
        "covered": bool(stated["low"] - noise <= rate <= stated["high"] + noise),
        "width": stated["high"] - stated["low"],
        "error": abs(stated["estimate"] - rate),
    }


def summarise(runs: list[Run]) -> str:
    def table(names: list[str]) -> str:
        header = ["", "true bad rate", "true gap", "worse than random", "range covers", "width", "estimate off by"]
        rows = []
        for title in dict.fromkeys(run["method"] for run in runs):
            wanted = [name.replace("lottery", "hidden") for name in names] if title.endswith("limit") else names
            if some := [run for run in having(runs, method=title) if run["policy"] in wanted]:
                worse = sum(run["bad_rate"] > run["at_random"] for run in some)
                rows.append([title, mean(some, "bad_rate"), mean(some, "gap"), f"{worse} of {len(some)}"])
                if "covered" in some[0]:
                    covered = f"{sum(run['covered'] for run in some)} of {len(some)}"
                    rows[-1] += [covered, mean(some, "width"), mean(some, "error")]
                rows[-1] += [None] * (len(header) - len(rows[-1]))
        return results.table(header, rows)

    sections = [
        "The six `cutoff` and `hidden` policies:",
        table(HARD),
        "The three `lottery` policies:",
        table(LOTTERIES),
    ]
    if errors := [run["rate_error"] for run in runs if "covered" in run]:
        sections.append(
            f"fairshift's approval rate on the test rows was at most {max(errors):.3f} from the one asked for."
        )
    return "\n\n".join(sections)


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=SEEDS)
    parser.add_argument("--only", nargs="+", default=[""], help="only the methods whose names hold one of these")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    runs = Parallel(options.processes)(
        delayed(run)(title, method, name, seed, options.data)
        for title, method, names in _methods()
        if any(part in title for part in options.only)
        for name, seed in product(names, range(options.seeds))
    )
    results.publish("policies", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
