"""Running books: the bad rates that fairshift reports, beside the truth and two things that lenders do by hand.

The books, five generated and one of real loans, come from `scenarios/books.py` beside the data folder.
"""

import runpy
import time
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from statistics import NormalDist
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from benchmarks import results
from benchmarks.results import Run, having, mean
from fairshift import Model, audit_model, train
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.forecast import Forecast
from fairshift.training.resources import one_thread

_OUTCOMES = {"label": "status", "positive_label": "Paid off", "negative_label": "Charged off"}
_METHODS = (
    "fairshift, with the old score",
    "fairshift, without it",
    "fairshift, with the old score and no end dates",
    "by hand: the young loans dropped",
    "by hand: the open loans counted as good",
    "the limit: every loan at the horizon",
)
_CHANGES = {"twice the odds": 2.0, "no change": 1.0, "half the odds": 0.5}
# 5,000 loans at the generated books' approval rate, aged from 1 to 18 months.
_LIVE_APPLICANTS, _LIVE_DAYS = 9_100, (31, 548)


@cache
def scenarios(data: Path) -> Any:
    return SimpleNamespace(**runpy.run_path(str(data.parent / "scenarios" / "books.py")))


def job(method: str, name: str, seed: int, data: Path) -> tuple[dict[str, Any], pl.DataFrame, Any, Any]:
    """A method's spec and table; the loans with their true outcomes; and other applicants with theirs."""
    books, is_real = scenarios(data), name.startswith("real")
    seen, truth = (
        books.real(seed, True, secrets=True) if is_real else books.build(books.BOOKS[name], seed, secrets=True)
    )
    rows, is_loan = pl.from_pandas(seen), pl.col("decision") == "approved"
    spec: dict[str, Any] = _OUTCOMES | {"protected": ["group" if is_real else "sex"], "unlabelled": "unselected"}
    spec |= {"features": books.REAL_INPUTS if is_real else books.INPUTS, "incumbent": "decision", "seed": seed}
    spec["selection_rate"] = rows.select(is_loan.mean()).item()
    if method != "fairshift, without it":
        spec |= {"incumbent_score": "old_score", "features": [*spec["features"], "old_score"]}
    if method.startswith("fairshift"):
        spec |= {"pending_label": "Current", "time": "applied_on", "horizon": books.HORIZON}
        spec |= {} if method.endswith("no end dates") else {"ended": "ended_on"}
    else:
        bad = pl.col("bad") if method.startswith("the limit") else pl.col("bad") & pl.col("ended_on").is_not_null()
        status = pl.when(bad).then(pl.lit("Charged off")).otherwise(pl.lit("Paid off"))
        rows = rows.with_columns(status=pl.when(is_loan).then(status))
        if method.endswith("dropped"):
            rows = rows.filter(pl.col("applied_on") <= pl.col("applied_on").max().dt.offset_by(f"-{books.HORIZON}mo"))
    return spec, rows.drop(books.SECRETS), seen[seen.decision == "approved"].sort_values("applied_on"), truth


def run(method: str, name: str, seed: int, data: Path) -> Run:
    spec, rows, loans, truth = job(method, name, seed, data)
    fitted = fit_tables(Spec.parse(spec), rows)
    with one_thread():
        forecast = Forecast(fitted.solved, fitted.solved.plan.evaluator())
    stated, old, book = forecast.bad_rate, forecast.incumbent, fitted.solved.plan.data.book
    assert stated is not None
    assert old is not None
    scored, bad = fitted.model.score(truth[spec["features"]]), truth.bad.to_numpy()
    approved, by_old = np.array(scored.scores) > 0.5, (truth.decision == "approved").to_numpy()
    rate = float(bad[approved].mean())
    noise = NormalDist().inv_cdf(0.975) * np.sqrt(rate * (1 - rate) / approved.sum())  # of the truth's own rows
    vintages = book.vintages if book else []
    truths = np.split(loans.bad.to_numpy(), np.cumsum([each.loans for each in vintages], dtype=int)[:-1])
    return {
        "method": method,
        "book": name,
        "old_error": abs((old.bad_outcome_rate or 0) - float(loans.bad.mean())),
        "bad_rate": rate,
        "error": abs(stated.estimate - rate),
        "width": stated.high - stated.low,
        "covered": bool(stated.low - noise <= rate <= stated.high + noise),
        "risk_error": abs(float(np.array(scored.risks)[by_old].mean() - bad[by_old].mean())),
        "vintages": [
            bool(each.low <= own.mean() <= each.high) for each, own in zip(vintages, truths, strict=False) if each.high
        ],
    }


def backtests(name: str, draws: int, data: Path) -> list[Run]:
    """Live loans that the old policy chose, or the model, audited against the model of seed 0."""
    books, (spec, rows, _, _) = scenarios(data), job(_METHODS[0], name, 0, data)
    model, lender, runs = fit_tables(Spec.parse(spec), rows).model, books.BOOKS[name], []
    for (change, odds), draw in product(_CHANGES.items(), range(draws)):
        rng = np.random.default_rng([draw, 1])
        live = replace(lender, level=lender.level + np.log(odds)).applicants(_LIVE_APPLICANTS, rng)
        live["applied_on"] = books.AS_OF - rng.integers(*_LIVE_DAYS, len(live)).astype("timedelta64[D]")
        if draw % 2:
            live["decision"] = np.where(_approves(model, live), "approved", "declined")
        backtest = audit_model(model, books.as_seen(live, books.AS_OF)).backtest
        assert backtest is not None
        runs.append({"change": change, "status": backtest.status})
    return runs


def cost(data: Path) -> float:
    """A whole job's processor time on a running book, over that on the same rows all ended."""
    seconds = []
    for method in _METHODS[0], _METHODS[-1], _METHODS[0], _METHODS[-1]:  # the first two also import the libraries
        spec, rows, _, _ = job(method, "steady", 0, data)
        started = time.process_time()
        train(spec | {"time": "applied_on"}, rows)
        seconds.append(time.process_time() - started)
    return seconds[2] / seconds[3]


def _approves(model: Model, rows: Any) -> np.ndarray:
    return np.array(model.score(rows[[each.name for each in model.inputs]]).scores) > 0.5


def summarise(runs: list[Run], audits: list[Run], ratio: float) -> str:
    header = ["old bad rate off by", "true bad rate", "estimate off by", "width", "mean risk off by", "range covers"]

    def line(title: str, some: list[Run]) -> list[object]:
        figures = [mean(some, key) for key in ("old_error", "bad_rate", "error", "width", "risk_error")]
        return [title, *figures, f"{sum(run['covered'] for run in some)} of {len(some)}"]

    ours, statuses = having(runs, method=_METHODS[0]), ("worse", "as_expected", "better", "too_early")
    by_book = [line(name, having(ours, book=name)) for name in dict.fromkeys(run["book"] for run in ours)]
    by_change = [
        [change, *(len(having(audits, change=change, status=each)) for each in statuses)] for change in _CHANGES
    ]
    vintages = [covered for run in ours for covered in run["vintages"]]
    return "\n\n".join(
        [
            results.table(["", *header], [line(method, having(runs, method=method)) for method in _METHODS]),
            results.table([_METHODS[0], *header], by_book),
            f"The vintages' intervals cover in {sum(vintages)} of {len(vintages)}.",
            results.table(["backtest", *statuses], by_change),
            f"A job takes {ratio:.2f} times as long as on the same rows all ended.",
        ]
    )


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=3)
    parser.add_argument("--draws", type=results.at_least(1), default=20, help="of live loans, for each book and change")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    generated = list(scenarios(options.data).BOOKS)
    with Parallel(options.processes) as parallel:
        cases = product(_METHODS, [*generated, "real-young"], range(options.seeds))
        runs = parallel(delayed(run)(*case, options.data) for case in cases)
        audited = parallel(delayed(backtests)(name, options.draws, options.data) for name in generated)
    audits = [each for own in audited for each in own]
    results.publish("books", summarise(runs, audits, cost(options.data)), runs + audits, options.out)


if __name__ == "__main__":
    main()
