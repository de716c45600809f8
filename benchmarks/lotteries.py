"""Approvals by lot: whether the bad rate's range covers, what yearly retraining gains, and how often a lot is refused.

The lender is `private-score` of `scenarios/books.py` beside the data folder. No model is given its old score.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from joblib import Parallel, delayed

from benchmarks import results
from benchmarks.books import scenarios
from benchmarks.results import Run, having, mean
from fairshift import InputError, Model, audit_model
from fairshift.evidence.tables import Tables
from fairshift.reject_inference.lottery import refuse_chosen_approvals
from fairshift.report import AuditedBadRate, BadRate
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.forecast import Forecast
from fairshift.training.job import load
from fairshift.training.resources import one_thread

_SPEC = {
    "label": "status",
    "positive_label": "Paid off",
    "negative_label": "Charged off",
    "pending_label": "Current",
    "protected": ["sex"],
    "unlabelled": "unselected",
    "incumbent": "decision",
    "time": "applied_on",
    "ended": "ended_on",
    "selection_rate": 0.55,
}
# Each lot's chance for an applicant whom the old policy declined, given whether the model in its shadow approves.
_LOTS: dict[str, Callable[[np.ndarray], Any]] = {
    "0.25 among the swap-ins": lambda swaps_in: 0.25 * swaps_in,
    "0.1 among the declined": lambda swaps_in: 0.1,
    "0.4 for swap-ins, else 0.03": lambda swaps_in: np.where(swaps_in, 0.4, 0.03),
}
_HORIZON, _YEAR, _ROUNDS, _ROUND_CHANCE = 24, 365, 3, 0.1
_APPLICANTS, _YEARLY_APPLICANTS, _TRUTH_ROWS, _REFUSAL_ROWS = 24_000, 12_000, 200_000, 6_000


def _applicants(rows: int, days: tuple[int, int], rng: np.random.Generator, data: Path) -> pd.DataFrame:
    """They apply between these two days, counted from the end of the first book."""
    books = scenarios(data)
    table = books.BOOKS["private-score"].applicants(rows, rng)
    return table.assign(applied_on=books.AS_OF + np.sort(rng.integers(*days, rows)).astype("timedelta64[D]"))


def _with_lot(table: pd.DataFrame, approved: Any, chance: Any, rng: np.random.Generator) -> pd.DataFrame:
    chances = np.where(approved, 1.0, chance)
    return table.assign(chance=chances, decision=np.where(rng.random(len(table)) < chances, "approved", "declined"))


def _seen(table: pd.DataFrame, day: int, data: Path) -> pl.DataFrame:
    books = scenarios(data)
    return pl.from_pandas(books.as_seen(table, books.AS_OF + np.timedelta64(day, "D")))


def _spec(data: Path, **more: Any) -> Spec:
    return Spec.parse(_SPEC | {"features": scenarios(data).INPUTS} | more)


def _fit(spec: Spec, rows: pl.DataFrame) -> tuple[Model, BadRate]:
    fitted = fit_tables(spec, rows)
    with one_thread():
        rate = Forecast(fitted.solved, fitted.solved.plan.evaluator()).bad_rate
    assert rate is not None
    return fitted.model, rate


def _approves(model: Model, table: pd.DataFrame) -> np.ndarray:
    rows = pl.from_pandas(table[[each.name for each in model.inputs]])
    return model.policy.decide(model.policy.encode(rows, table="the applicants")).approved


@cache
def _first(seed: int, data: Path) -> tuple[Model, pd.DataFrame]:
    """A model of four years of the old policy's book, and that book."""
    rng = np.random.default_rng([seed, 0])
    book = _applicants(_APPLICANTS, (-4 * _YEAR, 1), rng, data)
    book = _with_lot(book, book.decision == "approved", 0.0, rng)
    return _fit(_spec(data, horizon=_HORIZON), _seen(book, 0, data))[0], book


@cache
def _others(data: Path) -> pd.DataFrame:
    return _applicants(_TRUTH_ROWS, (0, 1), np.random.default_rng([0, 1]), data)


@cache
def _truth(model: Model, horizon: int | None, data: Path) -> float:
    approved = _others(data)[_approves(model, _others(data))]
    return float((approved.ever_bad & (approved.months_to_end <= (horizon or np.inf))).mean())


def _judged(model: Model, rate: BadRate | AuditedBadRate | None, data: Path) -> Run:
    assert rate is not None
    truth = _truth(model, rate.horizon, data)
    return {
        "bad_rate": _truth(model, _HORIZON, data),
        "error": abs(rate.estimate - truth),
        "width": rate.high - rate.low,
        "bounded": rate.bounded_share or 0.0,
        "covered": bool(rate.low <= truth <= rate.high),
    }


def trial(lot: str, method: str, draw: int, data: Path) -> Run:
    """The old policy decides, with a lot. A running book holds three years, and the other one year at the horizon."""
    model, rng = _first(0, data)[0], np.random.default_rng([draw, 2])
    table = _applicants(_APPLICANTS, (1, (3 if method.endswith("running") else 1) * _YEAR), rng, data)
    table = _with_lot(table, table.decision == "approved", _LOTS[lot](_approves(model, table)), rng)
    rows, about = _seen(table, 3 * _YEAR + 1, data), {"lot": lot, "method": method}
    if method == "audit":
        with one_thread():
            return about | _judged(model, audit_model(model, rows, approval_chance="chance").bad_rate, data)
    return about | _judged(*_fit(_spec(data, approval_chance="chance", horizon=_HORIZON), rows), data)


def rounds(chance: float, seed: int, data: Path) -> list[Run]:
    """Each year the latest model decides, and the next is trained on all the years so far, at the default horizon."""
    (model, book), years, runs = _first(seed, data), [], []
    spec = _spec(data, approval_chance="chance")
    for year in range(_ROUNDS):
        rng = np.random.default_rng([seed, 3, year])
        table = _applicants(_YEARLY_APPLICANTS, (year * _YEAR + 1, (year + 1) * _YEAR + 1), rng, data)
        years.append(_with_lot(table, _approves(model, table), chance, rng))
        model, rate = _fit(spec, _seen(pd.concat(years, ignore_index=True), (year + 1) * _YEAR, data))
        runs.append({"chance": chance, "round": f"year {year + 1}"} | _judged(model, rate, data))
    everything = _seen(pd.concat([book, *years], ignore_index=True), _ROUNDS * _YEAR, data)
    last = _judged(*_fit(_spec(data, approval_chance="chance", horizon=_HORIZON), everything), data)
    return [*runs, {"chance": chance, "round": f"year {_ROUNDS}, with the first book's rows"} | last]


def refusals(draws: int, data: Path) -> dict[str, str]:
    """Of lots among the swap-ins, drawn again and again among the same applicants."""
    model, rng = _first(0, data)[0], np.random.default_rng([0, 4])
    table = _applicants(_REFUSAL_ROWS, (1, _YEAR), rng, data)
    table = _with_lot(table, table.decision == "approved", 0.25 * _approves(model, table), rng)
    spec = _spec(data, approval_chance="chance", horizon=_HORIZON)
    loaded = load(spec, Tables.of(spec, _seen(table, 3 * _YEAR + 1, data)))[0]
    rows, in_lot = loaded.applicants, table.chance.to_numpy() == 0.25
    by_bureau = table.bureau_score.where(in_lot).rank(pct=True).fillna(0).to_numpy()

    def refused(stated: Any, real: Any, times: int) -> str:
        count, chances = 0, np.where(in_lot, stated, table.chance.to_numpy())
        for _ in range(times):
            by_lot = in_lot & (rng.random(len(rows)) < real)
            drawn = replace(rows, by_lot=by_lot, approval_chances=chances, is_open=by_lot, labels=own_labels)
            try:
                refuse_chosen_approvals(drawn, loaded.encoder, "approval_chance", "chance")
            except InputError:
                count += 1
        return f"{count} of {times:,}"

    own_labels, few = np.where(in_lot, np.nan, rows.labels), max(draws // 20, 1)
    with one_thread():
        return {
            "a true lot at 0.25": refused(0.25, 0.25, draws),
            "a true lot at 0.02": refused(0.02, 0.02, draws),
            "true chances that rise with the bureau score": refused(by_bureau / 2, by_bureau / 2, draws),
            "the same, given as 0.25": refused(0.25, by_bureau / 2, few),
            "a lot at 0.15, given as 0.25": refused(0.25, 0.15, few),
        }


def summarise(trials: list[Run], years: list[Run], refused: dict[str, str]) -> str:
    header = ["true bad rate", "estimate off by", "width", "bounded share", "range covers"]

    def lines(runs: list[Run], *keys: str) -> list[list[object]]:
        found = []
        for case in dict.fromkeys(tuple(run[key] for key in keys) for run in runs):
            some = having(runs, **dict(zip(keys, case, strict=True)))
            figures = [mean(some, key) for key in ("bad_rate", "error", "width", "bounded")]
            found.append([*case, *figures, f"{sum(run['covered'] for run in some)} of {len(some)}"])
        return found

    return "\n\n".join(
        [
            results.table(["lot", "", *header], lines(trials, "lot", "method"), text_columns=2),
            results.table(["", "chance", *header], lines(years, "round", "chance")),
            results.table(["", "refused"], refused.items()),
        ]
    )


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=3, help="of the yearly rounds")
    parser.add_argument("--draws", type=results.at_least(1), default=20, help="of each lot; a quarter are trained on")
    parser.add_argument("--refusals", type=results.at_least(1), default=1_000, help="draws of each true lot")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    trained = max(options.draws // 4, 1)
    draws = {"audit": options.draws, "job": trained, "job, running": trained}
    cases = [(lot, method, draw) for lot, method in product(_LOTS, draws) for draw in range(draws[method])]
    with Parallel(options.processes) as parallel:
        trials = parallel(delayed(trial)(*case, options.data) for case in cases)
        arms = product(range(options.seeds), (0.0, _ROUND_CHANCE))
        each_arm = parallel(delayed(rounds)(chance, seed, options.data) for seed, chance in arms)
    years = sorted((run for arm in each_arm for run in arm), key=lambda run: run["round"])
    summary = summarise(trials, years, refusals(options.refusals, options.data))
    results.publish("lotteries", summary, trials + years, options.out)


if __name__ == "__main__":
    main()
