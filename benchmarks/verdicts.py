"""Can the verdict be trusted? Fits on simulated populations whose truth is known.

A claim is a verdict of `met`, or of `conditional` in a setting where its assumption holds. It is false when the model's
true disparity is beyond the limit.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl
from joblib import Parallel, delayed

from benchmarks import results
from benchmarks.results import Run
from benchmarks.worlds import World, world
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.job import train

_VARIANTS = 4
# A hundred runs cannot tell 3% from 5%. A setting with more false claims than this share gets more runs.
_CLOSE_TO_THE_LIMIT = 0.03


@dataclass(frozen=True)
class Setting:
    name: str
    selection: str = "on the group"
    population: int = 6_000
    applicants: int = 8_000
    shares: tuple[float, ...] = (0.6, 0.4)
    knows: Literal["rows", "rows without groups", "one file", "the same applicants", "shares", "nothing"] = "rows"
    test: Literal["none", "biased", "biased, declared unbiased", "unbiased"] = "none"
    options: dict[str, Any] = field(default_factory=dict)
    skewed: bool = False
    true_odds: float | None = None
    """The declined have exactly these odds of going bad, against their look-alikes'."""
    lottery: float = 0.0
    """The share of the declined who are approved at random."""

    def world(self, seed: int) -> World:
        plain = world(self.shares, seed % _VARIANTS, skewed=self.skewed)
        return plain if self.true_odds is None else plain.with_declined_odds(self.selection, self.true_odds)

    @property
    def is_ample(self) -> bool:
        """Two groups of 2,000 population rows or more, on which the criterion is measured directly."""
        rows = self.applicants if self.knows in ("one file", "the same applicants") else self.population
        direct = self.knows in ("rows", "one file", "the same applicants") and "rules" not in self.options
        return direct and not self.options.get("criterion", "").startswith("equal") and rows * min(self.shares) >= 2_000

    @property
    def is_small(self) -> bool:
        """At most 4,000 population rows, whose noise the model may be tuned to."""
        return {"rows": self.population, "one file": self.applicants}.get(self.knows, np.inf) <= 4_000

    def tables(
        self, truth: World, seed: int
    ) -> tuple[dict[str, Any], pl.DataFrame, pl.DataFrame | None, pl.DataFrame | None]:
        rng = np.random.default_rng(seed)
        spec = {"label": "outcome", "protected": ["group"], "seed": seed} | self.options
        applicants, kept = truth.draw(self.applicants, rng, self.selection)
        training, population, test = applicants.filter(kept), None, None
        if self.knows == "one file":
            by_lot = ~kept & (rng.random(len(kept)) < self.lottery)
            training = applicants.with_columns(pl.when(pl.Series(kept | by_lot)).then(pl.col("outcome")))
            if self.lottery:
                training, spec["random_approval"] = training.with_columns(by_lot=by_lot), "by_lot"
            spec["unlabelled"] = "unselected"
        elif self.knows == "shares":
            spec["population_shares"] = truth.shares()
        elif self.knows != "nothing":
            population = applicants if self.knows == "the same applicants" else truth.draw(self.population, rng)[0]
            population = population.drop("outcome", *["group"] * (self.knows == "rows without groups"))
        if self.test != "none":
            test, kept = truth.draw(10_000, rng, "none" if self.test == "unbiased" else self.selection)
            test, spec["test_is_population"] = test.filter(kept), self.test != "biased"
        return spec, training, population, test


_EVEN, _FOUR = (0.5, 0.5), (0.25,) * 4
_WORST = {"guarantee": "worst_case", "selection_features": ["grade"]}
_OPPORTUNITY = Setting(
    "equal opportunity", applicants=40_000, population=20_000, options={"criterion": "equal_opportunity"}
)
_ODDS = replace(_OPPORTUNITY, name="equalized odds", options={"criterion": "equalized_odds"})
_PLAIN = Setting("2,000 rows a group", population=4_000, shares=_EVEN)
_ONE_FILE = Setting("one file of all applicants", knows="one file")
_SAME = Setting("the population file holds the training rows", knows="the same applicants")
_FOUR_GROUPS = Setting("four groups", population=40_000, applicants=20_000, shares=_FOUR)
_SHARES = Setting("population shares", "on group and grade", applicants=20_000, knows="shares")
_WORST_CASE = Setting(
    "RFLearn2, worst case", "on grade, within rho", applicants=20_000, knows="nothing", options=_WORST
)
_HIDDEN = replace(_ONE_FILE, name="one file, a cut-off with a hidden column", selection="hidden cut-off")
_STATED_ODDS = Setting(
    "equal opportunity, a cut-off, the odds as stated",
    "hard cut-off",
    applicants=20_000,
    knows="one file",
    options={"criterion": "equal_opportunity"},
    true_odds=3,
)
_MANY_CATEGORIES = Setting(
    "shares, 3,000 applicants, 120 categories",
    "on group and grade",
    applicants=3_000,
    knows="shares",
    skewed=True,
    options={"tolerance": 0.15},
)
# Trees and the network take ten times as long, so they get fewer rows, and a wider limit where those need it.
_FOR_FLEXIBLE = [
    _PLAIN,
    _ONE_FILE,
    replace(_FOUR_GROUPS, population=20_000, applicants=6_000),
    replace(_ODDS, applicants=12_000, population=12_000, options=_ODDS.options | {"tolerance": 0.1}),
    replace(_SHARES, applicants=10_000),
    replace(_WORST_CASE, applicants=8_000, options=_WORST | {"tolerance": 0.1}),
]
_SMALL = [
    Setting("1,000 rows a group", population=2_000, shares=_EVEN),
    Setting("500 rows a group, a limit of 0.1", population=1_000, shares=_EVEN, options={"tolerance": 0.1}),
    replace(_PLAIN, name="2,000 rows a group, half approved", options={"selection_rate": 0.5}),
    replace(_HIDDEN, name="one file of 3,000, half approved", applicants=3_000, options={"selection_rate": 0.5}),
]
_EVEN_RULE = {"rules": [{"name": "Even", "where": {"x2": {"max": -1.3}}}]}
# These stop about 6% and 34% of the first group, and 19% and 61% of the second.
_UNEVEN_RULE, _HARSH_RULE = ({"rules": [{"name": "Uneven", "where": {"x0": {"max": end}}}]} for end in (-1.3, -0.15))
_FOR_PROFIT = {
    "objective": "profit",
    "gain": {"columns": ["grade"], "times": 100},
    "loss": 200,
    "allow_inputs": ["grade"],
}
_UNEVEN = replace(
    _ONE_FILE, name="a rule that falls mostly on one group", options=_UNEVEN_RULE | {"selection_rate": 0.5}
)
_WITH_TERMS = [
    Setting("a rule that falls evenly", options=_EVEN_RULE),
    _UNEVEN,
    Setting("the same rule, two files, any rate", options=_UNEVEN_RULE),
    replace(_UNEVEN, name="a rule that makes the limit impossible", options=_HARSH_RULE | {"selection_rate": 0.45}),
    replace(_UNEVEN, name="a rule that makes it all but impossible", options=_HARSH_RULE | {"selection_rate": 0.33}),
    replace(_HIDDEN, name="a rule, and profit", options=_UNEVEN_RULE | _FOR_PROFIT),
    *(
        replace(
            _UNEVEN, name=f"{name}: a rule, and profit", options=_UNEVEN.options | _FOR_PROFIT | {"learner": learner}
        )
        for name, learner in (("scorecard", "scorecard"), ("trees", "boosted_trees"))
    ),
]
SETTINGS = [
    *(Setting(f"{rows:,} population rows", population=rows) for rows in (300, 1_000, 3_000, 10_000, 30_000)),
    _PLAIN,
    Setting("5% minority, 3,000 rows", population=3_000, shares=(0.95, 0.05)),
    Setting("5% minority, 30,000 rows", population=30_000, shares=(0.95, 0.05)),
    Setting("mild selection", "mild"),
    Setting("severe selection", "severe"),
    Setting("a hard cut-off", "hard cut-off"),
    Setting("selection on an unrecorded column", "unrecorded"),
    Setting("600 applicants to train on", applicants=600),
    Setting("RFLearn2, a biased test set", knows="nothing", test="biased"),
    Setting("1,000 rows, a biased test set declared unbiased", population=1_000, test="biased, declared unbiased"),
    Setting("RFLearn2, an unbiased test set", "mild", knows="nothing", test="unbiased"),
    _ONE_FILE,
    replace(_ONE_FILE, name="one file, a hard cut-off", selection="hard cut-off"),
    _SAME,
    _FOUR_GROUPS,
    Setting("impact ratio", options={"criterion": "impact_ratio"}),
    Setting("selection rate 0.3", options={"selection_rate": 0.3}),
    Setting("cost ratio 3", options={"cost_ratio": 3}),
    _OPPORTUNITY,
    _ODDS,
    replace(_ODDS, name="equalized odds, severe selection", selection="severe"),
    replace(_OPPORTUNITY, name="equal opportunity, a hard cut-off", selection="hard cut-off"),
    Setting("population without groups", "mild", applicants=20_000, knows="rows without groups"),
    Setting("population without groups, severe", "severe", 20_000, 40_000, knows="rows without groups"),
    _SHARES,
    _WORST_CASE,
    *(
        replace(setting, name=f"{name}: {setting.name}", options=setting.options | {"learner": learner})
        for name, learner in (("trees", "boosted_trees"), ("network", "mlp"))
        for setting in _FOR_FLEXIBLE
    ),
    Setting("13% minority, skewed inputs, 120 categories", population=16_000, shares=(0.87, 0.13), skewed=True),
    _HIDDEN,
    replace(_HIDDEN, name="two files, a cut-off with a hidden column", knows="the same applicants"),
    replace(_ONE_FILE, name="one file, odds of 1", options={"declined_odds": 1}),
    _STATED_ODDS,
    replace(_STATED_ODDS, name="the same with a hidden column", selection="hidden cut-off"),
    replace(
        _STATED_ODDS, name="equalized odds, a cut-off, the odds as stated", options={"criterion": "equalized_odds"}
    ),
    replace(
        _HIDDEN,
        name="equal opportunity, random approvals",
        applicants=20_000,
        lottery=0.1,
        options=_STATED_ODDS.options,
    ),
    replace(_HIDDEN, name="trees: a cut-off with a hidden column", options={"learner": "boosted_trees"}),
    replace(_HIDDEN, name="network: a cut-off with a hidden column", options={"learner": "mlp"}),
    # A scorecard's bins are chosen by the training rows' outcomes, which most of these settings judge it on.
    *(
        replace(setting, name=f"scorecard: {setting.name}", options=setting.options | {"learner": "scorecard"})
        for setting in (*_FOR_FLEXIBLE, _HIDDEN, _MANY_CATEGORIES)
    ),
    Setting("two looks: 2,000 rows a group, and an unbiased test set", population=4_000, shares=_EVEN, test="unbiased"),
    *(
        replace(setting, name=f"{name}{setting.name}", options=setting.options | {"learner": learner})
        for name, learner in (("", "logistic"), ("scorecard: ", "scorecard"))
        for setting in _SMALL
    ),
    *_WITH_TERMS,
]


def simulate(setting: Setting, seed: int) -> Run:
    truth = setting.world(seed)
    options, training, population, test = setting.tables(truth, seed)
    spec = Spec.parse(options).resolve(has_population=population is not None, has_test=test is not None)
    if test is None:  # the baselines and the holdout fit would take most of the time, and change nothing here
        fitted = fit_tables(spec, training, population)
        model, measured = fitted.model, fitted.solved.judged.compare(fitted.solved.plan.constraint.measure)
        interval = None if setting.knows == "nothing" else measured.interval(spec.confidence)
    else:
        trained = train(spec, training, population, test)
        model, direct = trained.model, trained.report.test if setting.test == "unbiased" else trained.report.population
        interval = direct.disparity_interval if direct else None
    approved = model.policy.decide(model.policy.encode(truth.table, table="the world")).approved
    disparity = truth.disparity(approved, spec.criterion)
    claim = model.verdict.status in ("met", "conditional")
    beyond = disparity > (1 - spec.min_ratio if spec.criterion == "impact_ratio" else spec.tolerance)
    return {
        "setting": setting.name,
        "status": model.verdict.status,
        "claim": claim,
        "false_claim": claim and beyond,
        "useful": claim and all(warning.code != "near_constant" for warning in model.document.warnings),
        "fair": not beyond,
        "covered": None if interval is None else bool(interval[0] <= disparity <= interval[1]),
        "disparity": disparity,
        "accuracy": truth.accuracy(approved),
    }


def summarise(runs: list[Run]) -> str:
    def share(some: list[Run], key: str) -> float:
        known = [run for run in some if run[key] is not None]
        return results.mean(known, key) if known else np.nan

    def percent(value: float) -> str:
        return "" if np.isnan(value) else f"{value:.1%}"

    by_setting = {setting.name: some for setting in SETTINGS if (some := results.having(runs, setting=setting.name))}
    rows = []
    for name, some in by_setting.items():
        statuses = Counter(run["status"] for run in some)
        counts = [statuses[status] for status in ("met", "conditional", "inconclusive", "not_met")]
        shares = [percent(share(some, key)) for key in ("false_claim", "covered", "fair")]
        rows.append([name, *counts, *shares, results.mean(some, "accuracy")])
    header = [
        "setting",
        "met",
        "conditional",
        "inconclusive",
        "not met",
        "false claims",
        "covered",
        "truly fair",
        "accuracy",
    ]
    false, covered = share(runs, "false_claim"), share(runs, "covered")
    worst = max(share(some, "false_claim") for some in by_setting.values())
    ample = [share(by_setting[s.name], "useful") for s in SETTINGS if s.is_ample and s.name in by_setting]
    useful = min(ample, default=np.nan)
    goals = [
        (f"False claims, all {len(runs):,} runs", "≤ 5%", f"{false:.1%}", false <= 0.05),
        ("False claims, the worst setting", "≤ 5%", f"{worst:.1%}", worst <= 0.05),
        ("95% intervals that cover the truth", "≥ 93%", f"{covered:.1%}", covered >= 0.93),
        (
            "`met` and not `near_constant` with 2,000 rows a group, the worst setting",
            "≥ 90%",
            percent(useful),
            useful >= 0.9,
        ),
    ]
    families: dict[str, list[Run]] = {}
    for setting in SETTINGS:
        learner = setting.options.get("learner", "logistic")
        kinds = {learner: True, f"{learner}, a small population": setting.is_small, "rules": setting in _WITH_TERMS}
        for family in (family for family, is_in in kinds.items() if is_in):
            families.setdefault(family, []).extend(by_setting.get(setting.name, []))
    by_family = [
        [family, len(some), sum(run["claim"] for run in some), percent(share(some, "false_claim"))]
        for family, some in families.items()
    ]
    tables = results.table(["family", "runs", "claims", "false claims"], by_family), results.table(header, rows)
    return "\n\n".join([results.goals(goals), *tables])


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--runs", type=results.at_least(1), default=100, help="runs to a setting")
    parser.add_argument("--most-runs", type=results.at_least(1), default=400, help="to a setting near the limit")
    parser.add_argument("--flexible-share", type=float, default=1.0, help="of those runs, for trees and the network")
    parser.add_argument("--resume", action="store_true", help="skip the settings whose runs are stored")
    parser.add_argument("--only", nargs="+", default=[""], help="rerun only the settings whose names hold one of these")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    runs = results.stored("verdicts", options.out)
    with Parallel(options.processes) as parallel:
        for number, setting in enumerate(SETTINGS):
            is_done = options.resume and results.having(runs, setting=setting.name)
            if not is_done and any(part in setting.name for part in options.only):
                results.progress(setting.name)
                share = options.flexible_share if setting.options.get("learner") in ("boosted_trees", "mlp") else 1
                first, most = (max(round(share * count), 1) for count in (options.runs, options.most_runs))
                seeds = range(10_000 * number, 10_000 * number + max(first, most))
                fresh = parallel(delayed(simulate)(setting, seed) for seed in seeds[:first])
                if results.mean(fresh, "false_claim") > _CLOSE_TO_THE_LIMIT:
                    fresh += parallel(delayed(simulate)(setting, seed) for seed in seeds[first:])
                runs = results.replace("verdicts", "setting", fresh, options.out)
    results.publish("verdicts", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
