"""Can a review's verdict be trusted? Several attributes at once, inferred groups and sampling weights, on generated
mortgages whose truth is known. Every setting has the rows for a claim, and its assumptions hold."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from benchmarks import mortgages, results
from benchmarks.results import Run, having, mean
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables

_SHARES = {"race": mortgages.RACES, "sex": {"Male": 0.58, "Female": 0.42}}


@dataclass(frozen=True, kw_only=True)
class Setting:
    name: str
    rows: int
    protected: tuple[str, ...] = mortgages.ATTRIBUTES
    references: bool = True
    inferred: str | None = None
    separation: float = 2.2
    one_good_loan_in: int = 1
    options: dict[str, Any] = field(default_factory=dict)

    def tables(self, seed: int) -> tuple[dict[str, Any], pl.DataFrame, pl.DataFrame]:
        drawn = mortgages.mortgages(self.rows, seed, tiny_group=self.inferred is None)
        applicants, rng = drawn.applicants, np.random.default_rng([seed, 1])
        spec: dict[str, Any] = {**mortgages.SPEC, "protected": list(self.protected), "seed": seed, **self.options}
        for option, wanted in ("reference", self.references), ("bands", True):
            spec[option] = {name: value for name, value in spec[option].items() if wanted and name in self.protected}
        if self.inferred:
            shares = _SHARES[self.inferred]
            applicants = mortgages.with_probabilities(applicants, self.inferred, shares, self.separation, rng)
            applicants = applicants.drop(self.inferred)
            spec["group_probabilities"] = {self.inferred: {value: f"p_{value}" for value in shares}}
        if self.one_good_loan_in > 1:
            applicants = mortgages.thinned(applicants, applicants["repaid"] == 1, self.one_good_loan_in, rng)
            spec["weight"] = "weight"
        return spec, applicants.drop(set(mortgages.ATTRIBUTES) - set(self.protected)), drawn.truth


_FOUR = Setting(
    name="four attributes, impact ratio", rows=10_000, options={"criterion": "impact_ratio", "selection_rate": 0.4}
)
_BY_CHANCE = Setting(name="two inferred groups", rows=12_000, protected=("sex",), references=False, inferred="sex")
SETTINGS = [
    _FOUR,
    Setting(name="four attributes, risk difference", rows=20_000, options={"selection_rate": 0.6}),
    Setting(
        name="three attributes, no references", rows=16_000, protected=("ethnicity", "sex", "age"), references=False
    ),
    Setting(name="four attributes, equal opportunity", rows=30_000, options={"criterion": "equal_opportunity"}),
    replace(_FOUR, name="four attributes, one good loan in five", rows=20_000, one_good_loan_in=5),
    _BY_CHANCE,
    replace(_BY_CHANCE, name="two inferred groups, a blurred signal", rows=20_000, separation=1.4),
    replace(
        _FOUR,
        name="five inferred groups beside a recorded sex",
        rows=20_000,
        protected=("race", "sex"),
        inferred="race",
    ),
    replace(
        _BY_CHANCE,
        name="two inferred groups, equal opportunity",
        rows=20_000,
        options={"criterion": "equal_opportunity"},
    ),
    *(
        replace(setting, name=f"{name}: {setting.name}", options=setting.options | {"learner": learner})
        for name, learner in (("scorecard", "scorecard"), ("trees", "boosted_trees"), ("network", "mlp"))
        for setting in (_FOUR, _BY_CHANCE)
    ),
]


def simulate(setting: Setting, seed: int) -> Run:
    options, applicants, truth = setting.tables(seed)
    fitted = fit_tables(Spec.parse(options), applicants)
    model, finding = fitted.model, fitted.finding
    approved = model.policy.decide(model.policy.encode(truth, table="the truth")).approved
    disparity, claim = mortgages.true_disparity(truth, approved, options), finding.status in ("met", "conditional")
    low, high = finding.predictions.compare(finding.measure).interval(finding.interval_confidence) or (0, 1)
    return {
        "setting": setting.name,
        "status": finding.status,
        "claim": claim,
        "false_claim": claim and disparity > finding.limit,
        "covered": low <= disparity <= high,
        "bad_rate": float(1 - truth["chance"].to_numpy()[approved].mean()),
    }


def summarise(runs: list[Run]) -> str:
    by_setting = {each.name: some for each in SETTINGS if (some := having(runs, setting=each.name))}
    rows = [
        [
            name,
            "/".join(sorted({run["status"] for run in some if run["claim"]})),
            len(some),
            *(f"{mean(some, key):.0%}" for key in ("claim", "false_claim", "covered")),
            mean(some, "bad_rate"),
        ]
        for name, some in by_setting.items()
    ]
    false = max(mean(some, "false_claim") for some in by_setting.values())
    given = min(mean(some, "claim") for some in by_setting.values())
    goals = [
        ("False claims, the worst setting", "≤ 5%", f"{false:.1%}", false <= 0.05),
        ("Claims given, the worst setting", "≥ 80%", f"{given:.1%}", given >= 0.8),
    ]
    header = ["setting", "claim", "runs", "given", "false", "covered", "true bad rate"]
    return f"{results.goals(goals)}\n\n{results.table(header, rows, text_columns=2)}"


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--runs", type=results.at_least(1), default=100, help="runs to a setting")
    parser.add_argument("--flexible-share", type=float, default=1.0, help="of those runs, for the other learners")
    parser.add_argument("--only", nargs="+", default=[""], help="rerun only the settings whose names hold one of these")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    runs = results.stored("review_verdicts", options.out)
    with Parallel(options.processes) as parallel:
        for number, setting in enumerate(SETTINGS):
            if any(part in setting.name for part in options.only):
                results.progress(setting.name)
                count = max(round(options.runs * (options.flexible_share if "learner" in setting.options else 1)), 1)
                fresh = parallel(delayed(simulate)(setting, 10_000 * number + run) for run in range(count))
                runs = results.replace("review_verdicts", "setting", fresh, options.out)
    results.publish("review_verdicts", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
