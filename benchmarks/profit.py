"""Rules and money: what fairshift's policies truly earn, beside the old policy and two that know nothing of fairness.

The books come from `scenarios/books.py` beside the data folder. Every method has the old score among its inputs.
"""

import time
from itertools import product
from pathlib import Path
from statistics import NormalDist, median
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import results
from benchmarks.books import scenarios
from benchmarks.methods import logistic
from benchmarks.results import Run, having, mean
from fairshift import Model
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.forecast import Forecast
from fairshift.training.resources import one_thread

_PROFIT = {"objective": "profit"}
_OURS: dict[str, dict[str, Any]] = {
    "fairshift, for risk": {},
    "fairshift, for profit": _PROFIT,
    "the same as a scorecard": _PROFIT | {"learner": "scorecard"},
    "the same at any rate": _PROFIT | {"selection_rate": None},
}
_OLD, _PLAIN, _EMPULSE = "the old policy", "a plain model, cut by profit", "empulse's CSLogit"
_BANKRUPT = {"name": "Bankrupt", "where": {"bankrupt": "yes"}}
_DEBT = {"name": "Debt", "where": {"debt_ratio": {"min": 0.6005}}}
_FURTHER: dict[str, tuple[str, dict[str, Any]]] = {
    "both rules stated": ("knock-outs", {"rules": [_BANKRUPT, _DEBT]}),
    "both stated, for profit": ("knock-outs", _PROFIT | {"rules": [_BANKRUPT, _DEBT]}),
    "only the rule on debt": ("knock-outs", {"rules": [_DEBT]}),
    "no rule stated": ("knock-outs", {}),
    "none inferred either": ("knock-outs", {"infer_rules": False}),
    "for profit, under a ceiling of 0.10": ("real", _PROFIT | {"max_bad_rate": 0.1}),
}
_CALLS, _ROUNDS, _MANY_RULES = 2_000, 15, 20


def job(name: str, seed: int, data: Path) -> tuple[dict[str, Any], Any, Any]:
    """The spec, the applications and the truth. The real loans have all ended, so they need no horizon."""
    books, is_real = scenarios(data), name == "real"
    seen, truth = books.real(seed) if is_real else books.build(books.BOOKS[name], seed)
    spec: dict[str, Any] = {"label": "status", "positive_label": "Paid off", "negative_label": "Charged off"}
    spec |= {"protected": ["group" if is_real else "sex"], "unlabelled": "unselected", "incumbent": "decision"}
    spec |= {"features": [*(books.REAL_INPUTS if is_real else books.INPUTS), "old_score"], "seed": seed}
    spec |= {"incumbent_score": "old_score", "selection_rate": float((seen.decision == "approved").mean())}
    spec |= {"time": "applied_on", "ended": "ended_on", "gain": "gain", "loss": "loss"}
    return spec | ({} if is_real else {"pending_label": "Current", "horizon": books.HORIZON}), seen, truth


def run(method: str, name: str, options: dict[str, Any] | None, seed: int, data: Path) -> Run:
    """`options` are None for a method that is not ours."""
    spec, seen, truth = job(name, seed, data)
    found: Run = {"method": method, "book": name}
    if options is None:
        approved = (truth.decision == "approved").to_numpy() if method == _OLD else _peer(method, spec, seen, truth)
    else:
        fitted = fit_tables(Spec.parse(spec | options), pl.from_pandas(seen))
        approved = np.array(fitted.model.score(truth[[each.name for each in fitted.model.inputs]]).scores) > 0.5
        with one_thread():
            forecast = Forecast(fitted.solved, fitted.solved.plan.evaluator())
            money, bad_rate = forecast.money(), forecast.bad_rate
        assert money is not None
        assert bad_rate is not None
        bad = (truth.bad if spec.get("horizon") else truth.ever_bad).to_numpy()
        found |= {
            "covered": _covers(money.profit, truth.profit.to_numpy() * approved),
            "old_covered": _covers(money.incumbent_profit, (truth.profit * (truth.decision == "approved")).to_numpy()),
            "bad_rate_covered": _covers(bad_rate, bad[approved]),
            "width": money.profit.high - money.profit.low,
            "suggested": [each.column for each in fitted.model.document.warnings if each.code == "rule_suggested"],
        }
    return found | {
        "profit": float((truth.profit * approved).mean()),
        "gap": float(np.ptp([approved[rows].mean() for rows in truth.groupby(spec["protected"]).indices.values()])),
        "approved": float(approved.mean()),
        "ever_bad": float(truth.ever_bad[approved].mean()),
        "bankrupt": float(approved[truth.bankrupt == "yes"].mean()) if "bankrupt" in truth else None,
    }


def _covers(stated: Any, values: np.ndarray) -> bool:
    """Allowing for the error of the truth's own rows."""
    noise = NormalDist().inv_cdf(0.975) * values.std() / np.sqrt(len(values))
    return bool(stated.low - noise <= values.mean() <= stated.high + noise)


def _peer(method: str, spec: dict[str, Any], seen: Any, truth: Any) -> np.ndarray:
    """Fitted to the older half of the loans, with the open ones counted as good, and free to approve any share."""
    loans = seen[seen.status.notna() & (seen.applied_on <= seen.applied_on.median() if "horizon" in spec else True)]
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    inputs, is_bad = encoder.fit_transform(loans[spec["features"]]), (loans.status == "Charged off").to_numpy(int)
    others = encoder.transform(truth[spec["features"]])
    if method == _PLAIN:
        risks = logistic().fit(inputs, is_bad).predict_proba(others)[:, 1]
        return np.asarray((1 - risks) * truth.gain > risks * truth.loss)
    from empulse.models import CSLogitClassifier

    costs = {"fn_cost": loans.loss.to_numpy(), "fp_cost": loans.gain.to_numpy()}
    return np.asarray(CSLogitClassifier().fit(inputs, is_bad, **costs).predict(others) == 0)


def one_row_speed(data: Path) -> float:
    """Of `score_records` with 20 rules and money, as a share of the speed with neither."""
    spec, seen, truth = job("steady", 0, data)
    limits = [
        {name: {"min": float(seen[name].quantile(1 - step / 2_000))}, "housing": "rents"}
        for step, name in product(range(1, _MANY_RULES // 4 + 1), ("debt_ratio", "amount", "late_payments", "income"))
    ]
    rules = [{"name": f"Rule {number}", "where": where} for number, where in enumerate(limits)]
    models = [
        fit_tables(Spec.parse(spec | more), pl.from_pandas(seen)).model for more in ({}, _PROFIT | {"rules": rules})
    ]
    records = truth.head(_CALLS).to_dict("records")

    def seconds(model: Model) -> float:
        started = time.process_time()
        for record in records:
            model.score_records([record])
        return time.process_time() - started

    return median(seconds(models[0]) / seconds(models[1]) for _ in range(_ROUNDS))


def summarise(runs: list[Run], speed: float) -> str:
    books, ours = list(dict.fromkeys(run["book"] for run in runs)), [run for run in runs if run["method"] in _OURS]

    def cell(some: list[Run]) -> str:
        return f"{mean(some, 'profit'):.0f} / {mean(some, 'gap'):.3f}"

    by_method = [
        [method, *(cell(having(runs, method=method, book=name)) for name in books)]
        for method in (_OLD, _PLAIN, _EMPULSE, *_OURS)
    ]
    further = [
        [
            f"{name}: {method}",
            cell(some),
            *(mean(some, key) for key in ("approved", "ever_bad")),
            "" if name == "real" else mean(some, "bankrupt"),
            sum(run["bad_rate_covered"] for run in some),
            sum("debt_ratio" in run["suggested"] for run in some),
        ]
        for method, (name, _) in _FURTHER.items()
        if (some := having(runs, method=method))
    ]
    header = ["", "profit / gap", "approved", "ever bad", "bankrupt approved", "range covers", "debt rule suggested"]
    covered = [
        f"on {title} in {sum(run['covered'] for run in some)} of {len(some)}, {mean(some, 'width'):.0f} wide"
        for title, is_real in (("the generated books", False), ("the real loans", True))
        if (some := [run for run in ours if (run["book"] == "real") == is_real])
    ]
    return "\n\n".join(
        [
            results.table(["true profit / true gap", *books], by_method),
            f"The range of `money.profit` covers the truth {', and '.join(covered)}.",
            f"That of `incumbent_profit` does in {sum(run['old_covered'] for run in ours)} of {len(ours)}.",
            f"The true gap is within 0.05 in {sum(run['gap'] <= 0.05 for run in ours)} of our {len(ours)} runs.",
            results.table(header, further),
            f"With {_MANY_RULES} rules and money, scoring one record keeps {speed:.0%} of its speed.",
        ]
    )


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=3)
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    methods = dict.fromkeys((_OLD, _PLAIN, _EMPULSE)) | _OURS
    cases = [
        (method, name, own) for name in ("real", *scenarios(options.data).BOOKS) for method, own in methods.items()
    ]
    cases += [(method, *own) for method, own in _FURTHER.items()]
    with Parallel(options.processes) as parallel:
        runs = parallel(delayed(run)(*case, seed, options.data) for case in cases for seed in range(options.seeds))
    results.publish("profit", summarise(runs, one_row_speed(options.data)), runs, options.out)


if __name__ == "__main__":
    main()
