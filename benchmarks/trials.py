"""Trials and alarms that are looked at every month: how often they are wrong, and how soon they are right.

Each portfolio draws its applicants from a large pool of one of the books of `scenarios/books.py`, whose outcomes are
the truth. It runs in the library, on the rows that the service would have stored.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from benchmarks import results
from benchmarks.books import job, scenarios
from benchmarks.results import Run, having, mean
from fairshift import Model
from fairshift.evidence.times import DAYS_IN_MONTH
from fairshift.portfolio.ledger import Ledger, first_day, last_day
from fairshift.portfolio.monitoring import Monitor
from fairshift.portfolio.trial import look_at_trial, plan_trial
from fairshift.report.portfolio import Rate
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables

_WITH, _WITHOUT = "fairshift, with the old score", "fairshift, without it"
# The book, how its model is trained, and how the live loans differ from the training loans.
_CASES: dict[str, tuple[str, str, dict[str, Any], dict[str, float]]] = {
    "private-score": ("private-score", _WITHOUT, {}, {}),
    "private-score, a stricter model with the old score": ("private-score", _WITH, {"selection_rate": 0.4}, {}),
    "steady": ("steady", _WITH, {}, {}),
    "early-payers": ("early-payers", _WITHOUT, {}, {}),
    "growing, with loans that go bad a third later": ("growing", _WITHOUT, {}, {"peak": 12}),
}
_START = 56 * 12  # January 2026, in months since 1970
_POOL, _MONTHLY, _MONTHS, _CHANCE, _MARGIN, _CONFIDENCE = 300_000, 4_000, 12, 0.25, 0.01, 0.95
_WATCHED_MONTHS, _CHANGE_AFTER, _WIDTH, _WIDE_GAP = 24, 12, 0.025, 0.12
_TYPES = {"status": pl.String, "final": pl.String, "loss": pl.Float64}


@dataclass(frozen=True)
class World:
    model: Model
    pool: pl.DataFrame
    seed: int = 0

    def months(self, rng: np.random.Generator, first: int, count: int, monthly: int = _MONTHLY) -> pl.DataFrame:
        days = rng.integers(int(first_day(_START + first)), int(first_day(_START + first + count)), count * monthly)
        return self.pool[rng.integers(len(self.pool), size=len(days))].with_columns(day=np.sort(days))

    def ledger(self, applicants: pl.DataFrame, as_of: float, rng: np.random.Generator, mode: str) -> Ledger:
        """`mode` is `live`, `shadow`, or `trial` among the swap-ins."""
        usual = pl.col("approves") if mode == "live" else pl.col("decision") == "approved"
        in_lot = pl.col("approves") & ~usual & (mode == "trial")
        by_lot = in_lot & pl.lit(pl.Series(rng.random(len(applicants)) < _CHANCE))
        end = pl.col("day") + ((pl.col("months_to_end") - 0.5) * DAYS_IN_MONTH).round()
        words = {True: "approve", False: "decline"}
        ending = pl.col("ever_bad").replace_strict({True: "bad", False: "good"})
        rows = applicants.select(
            "day",
            "risk",
            model_id=pl.lit("model"),
            in_shadow=mode != "live",
            in_trial=mode == "trial",
            drawable=~usual,
            model_action=pl.col("approves").replace_strict(words),
            action=(usual | by_lot).replace_strict(words),
            by=pl.when(by_lot).then(pl.lit("trial")).otherwise(pl.lit("model")),
            approval_chance=pl.when(in_lot).then(_CHANCE).otherwise(usual),
            loss=None,
            status=pl.when(usual | by_lot).then(pl.when(end <= as_of).then(ending).otherwise(pl.lit("open"))),
            final=None,
            ended=pl.when((usual | by_lot) & (end <= as_of)).then(end),
            known=as_of,
        )
        return Ledger.of(rows.cast(_TYPES), {"model": self.model})  # type: ignore[arg-type]

    def changed(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "World":
        return World(self.model, _scored(self.model, change(self.pool[: _POOL // 5])))


def _scored(model: Model, pool: pl.DataFrame) -> pl.DataFrame:
    decided = model.policy.decide(model.policy.encode(pool, table="the pool"))
    return pool.with_columns(approves=decided.approved, risk=decided.risks)


def _pool(name: str, data: Path, rows: int = _POOL, **changes: float) -> pl.DataFrame:
    lender = replace(scenarios(data).BOOKS[name], **changes)
    return pl.from_pandas(lender.applicants(rows, np.random.default_rng([rows, 1])))


def trials(world: World, count: int) -> list[Run]:
    pool, runs, last = world.pool, [], _START + _MONTHS + 24
    own, old = (
        pool.filter(each)["bad"].to_numpy().mean() for each in (pl.col("approves"), pl.col("decision") == "approved")
    )
    right = {"better": own < old, "no_worse": own <= old + _MARGIN, "worse": own > old + _MARGIN, "running": True}

    def misses(rate: Rate | None, truth: float) -> bool:
        return rate is not None and not rate.low <= truth <= rate.high

    for seed in range(count):
        rng = np.random.default_rng([world.seed, seed])
        rows = world.ledger(
            world.months(rng, 0, _MONTHS, _MONTHLY // (1, 4, 16, 4)[seed % 4]), last_day(last), rng, "trial"
        )
        looks = [look_at_trial(rows, last_day(month), _MARGIN, _CONFIDENCE) for month in range(_START, last + 1)]
        widths = [each.bad_rate.high - each.bad_rate.low for each in looks if each.bad_rate]
        runs.append(
            {
                "is_full": seed % 4 == 0,
                "truth": own - old,
                "missed": any(misses(each.bad_rate, own) for each in looks),
                "missed_difference": any(misses(each.difference, own - old) for each in looks),
                "wrong": not all(right[each.status] for each in looks),
                "status": looks[-1].status,
                "settled": next((month for month, each in enumerate(looks, 1) if each.status != "running"), None),
                "width_at_12": widths[_MONTHS - 1],
                "width": widths[-1],
            }
        )
    return runs


def plan(world: World) -> Run:
    """Planned from one month in shadow, against the fewest applicants with whom simulated trials reach the width."""
    rng, mature = np.random.default_rng(0), last_day(_START + 100)
    first = world.months(rng, 0, 1)
    watch = Monitor(world.ledger(first, last_day(_START), rng, "shadow"), first, 0, True, [_MARGIN])
    about: dict[str, Any] = {"applicants_per_month": watch.volume(), "horizon": 24, "confidence": _CONFIDENCE}
    planned = plan_trial(
        list(watch.segments()), width=_WIDTH, chance=_CHANCE, among="swap_ins", in_shadow=True, **about
    )
    needed = []
    for _ in range(5):
        rows = world.ledger(world.months(rng, 0, 3 * planned.months), mature, rng, "trial")
        few, many = 0, len(rows)
        while many - few > _MONTHLY / 40:
            look = look_at_trial(rows.take(np.arange(middle := (few + many) // 2)), mature, _MARGIN, _CONFIDENCE)
            assert look.bad_rate is not None
            few, many = (few, middle) if look.bad_rate.high - look.bad_rate.low <= _WIDTH else (middle, many)
        needed.append([rows.by_lot[:many].sum(), many / _MONTHLY])
    loans, months = np.mean(needed, 0).tolist()
    return {
        "loans": planned.loans,
        "loans_needed": loans,
        "months": planned.months,
        "months_needed": int(np.ceil(months)),
    }


def first_alarms(world: World, later: World, after: int, months: int, seed: int, monthly: int) -> dict[str, int]:
    """For each alarm that sounds, the month in which it first does, counted from the change."""
    rng, mode = np.random.default_rng([world.seed, seed]), ("live", "shadow")[seed % 2]
    applicants = later.months(rng, after, months, monthly)
    applicants = pl.concat(
        [world.months(rng, 0, after, monthly), applicants] if after else [applicants], how="vertical_relaxed"
    )
    rows = world.ledger(applicants, last_day(_START + after + months - 1), rng, mode)
    found = {}
    for code, test, looks in Monitor(rows, applicants, 0, mode == "shadow", [_MARGIN]).alarm_tests():
        if (month := next((each for each in looks if each >= _START + after and test(each)), None)) is not None:
            found[str(code)] = month - _START - after + 1
    return found


def run(case: str, count: int, data: Path) -> list[Run]:
    name, method, options, changes = _CASES[case]
    spec, table, _, _ = job(method, name, 0, data)
    model = fit_tables(Spec.parse(spec | options), table).model
    world = World(model, _scored(model, _pool(name, data, _POOL, **changes)), list(_CASES).index(case))
    runs = [{"kind": "trial", **each} for each in trials(world, count)] + [{"kind": "plan", **plan(world)}]
    for seed in range(count):
        found = first_alarms(world, world, 0, _WATCHED_MONTHS, seed, _MONTHLY // (1, 4, 16, 4, 16)[seed % 5])
        runs.append({"kind": "no change", "alarms": found})
    level = scenarios(data).BOOKS[name].level + np.log(2)
    worse = World(model, _scored(model, _pool(name, data, _POOL // 5, **changes, level=level)))
    poorer = world.changed(lambda pool: pool.with_columns(pl.col("income") * 0.8))
    unfair, is_woman = world, pl.col("sex") == "female"
    while np.ptp(unfair.pool.group_by("sex").agg(pl.mean("approves"))["approves"].to_numpy()) < _WIDE_GAP:
        unfair = unfair.changed(lambda pool: pool.with_columns(pl.col("old_score", "bureau_score") - is_woman))
    for kind, later, after, months in (
        ("bad_loans", worse, 0, 8),
        ("bad_loans", worse, _CHANGE_AFTER, 8),
        ("input_drift", poorer, 3, 2),
        ("fairness_gap", unfair, 3, 3),
    ):
        for seed in range(max(count // 10, 2)):
            month = first_alarms(world, later, after, months, seed, _MONTHLY).get(kind)
            runs.append({"kind": kind, "after": after, "month": month})
    return [each | {"case": case} for each in runs]


def summarise(runs: list[Run]) -> str:
    by_case, plans, alarms = [], [], []
    for case in _CASES:
        own, [planned] = having(runs, case=case, kind="trial"), having(runs, case=case, kind="plan")
        full = having(own, is_full=True)
        faults = [f"{sum(run[key] for run in own)} of {len(own)}" for key in ("missed", "missed_difference", "wrong")]
        ends = "/".join(sorted({run["status"] for run in full}))
        settled = f"{np.median([run['settled'] or np.inf for run in full]):.0f}"
        by_case.append([case, own[0]["truth"], *faults, mean(full, "width_at_12"), mean(full, "width"), ends, settled])
        plans.append(
            [case, planned["loans"], round(planned["loans_needed"]), planned["months"], planned["months_needed"]]
        )
        quiet = having(runs, case=case, kind="no change")
        delays = [
            " ".join(str(run["month"] or "–") for run in having(runs, case=case, kind=kind, after=after))
            for kind, after in (("bad_loans", 0), ("bad_loans", _CHANGE_AFTER), ("input_drift", 3), ("fairness_gap", 3))
        ]
        codes = ", ".join(sorted({code for run in quiet for code in run["alarms"]}))
        alarms.append([case, f"{sum(bool(run['alarms']) for run in quiet)} of {len(quiet)} {codes}", *delays])
    wrong = ["true difference", "bad rate missed", "difference missed", "wrong status"]
    changes = ["twice the odds", "the same after a year", "incomes a fifth lower", f"a gap of {_WIDE_GAP}"]
    return "\n\n".join(
        [
            results.table(["", *wrong, "width at month 12", "at the horizon", "says", "from month"], by_case),
            results.table([f"for a width of {_WIDTH}", "loans planned", "needed", "months planned", "needed"], plans),
            results.table(["months to the alarm", "any with no change", *changes], alarms),
        ]
    )


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument(
        "--runs", type=results.at_least(1), default=40, help="of trials and of quiet books, in each case"
    )
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    found = Parallel(options.processes)(delayed(run)(case, options.runs, options.data) for case in _CASES)
    runs = [each for own in found for each in own]
    results.publish("trials", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
