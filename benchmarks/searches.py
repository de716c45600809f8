"""Does picking the best of twenty models flatter its verdict? Searches on small samples of known populations.

A `met` is wrong when the model's true disparity is beyond the limit that it was judged by. The share of searches with
*any* wrong `met` bounds the error of every way to pick one.
"""

from dataclasses import dataclass, replace

from joblib import Parallel, delayed
from scipy.stats import binomtest

from benchmarks import results
from benchmarks.results import Run, having, mean
from benchmarks.verdicts import Setting
from fairshift.alternatives.candidates import Grid, split_spec
from fairshift.alternatives.options import SearchSpec
from fairshift.alternatives.steps import check
from fairshift.alternatives.validation import ValidationSet
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.tables import Tables
from fairshift.model import Model
from fairshift.report.search import Candidate
from fairshift.tables import Table
from fairshift.training.fit import fit_tables
from fairshift.training.holdout import Split
from fairshift.training.plan import load_tables
from fairshift.training.testing import judge_with_test

# With all inputs, these make ten choices. Unlike inputs give unlike errors, which is the hard case for a verdict.
_DROPS = [["x0"], ["x1"], ["x2"], ["x3"], ["grade"], ["sector"], ["district"], ["x0", "x1"], ["x2", "district"]]
_TEST_ROWS = 6_000


@dataclass(frozen=True, kw_only=True)
class Trial:
    data: Setting
    learners: tuple[str, ...] = ("logistic",)
    limits: tuple[float, ...] = (0.1, 0.12)
    allows: bool = True
    """False judges each model as if it were the only one, to show what the allowance is worth."""

    @property
    def name(self) -> str:
        return self.data.name + ", with no allowance" * (not self.allows)

    def inputs(self, seed: int) -> tuple[dict[str, object], Tables]:
        spec, train, population, test = self.data.tables(self.data.world(seed), seed)
        tried = {"learners": self.learners, "limits": self.limits, "drop_features": _DROPS}
        test = None if test is None else test.head(_TEST_ROWS)
        return spec | {"search": tried}, Tables(train=Table(frame=train, notes=[]), population=population, test=test)


_TWO_FILES = Trial(data=Setting("1,200 population rows", applicants=2_000, population=1_200))
_ONE_FILE = Setting("one file of 1,600, a cut-off", "hard cut-off", applicants=1_600, knows="one file")
# These are not trained to their bound, so many truly lie near the limit, on either side.
_TESTED = Trial(
    data=Setting("RFLearn2, judged on 6,000 test rows", "mild", applicants=2_000, knows="nothing", test="unbiased"),
    limits=(0.05, 0.07),
)
TRIALS = [
    _TWO_FILES,
    Trial(data=_ONE_FILE),
    _TESTED,
    Trial(
        data=Setting(
            "impact ratio, a 20% minority", "mild", 3_000, 2_000, (0.8, 0.2), options={"criterion": "impact_ratio"}
        ),
        limits=(0.8, 0.75),
    ),
    Trial(data=replace(_ONE_FILE, name="logistic and trees"), learners=("logistic", "boosted_trees"), limits=(0.1,)),
    replace(_TWO_FILES, allows=False),
    replace(_TESTED, allows=False),
]


def alternatives(grid: Grid, tables: Tables, *, allows: bool = True) -> list[tuple[Candidate, Model]]:
    """A search's alternatives, without the baselines and holdout fits of their reports, which take most of its time."""
    data = load_tables(grid.spec, tables.train.frame, tables.population, None)
    held = Split.draw(data, grid.hold_back) if grid.hold_back else None
    assert not isinstance(grid.drops, int)
    unseen = held or tables.test
    assert unseen is not None
    validation = ValidationSet(data, unseen)
    rest, found = held.rest_of(tables) if held else tables, []
    for candidate in grid.crossed([[], *grid.drops]):
        spec = grid.spec_of(candidate)
        spec = spec.model_copy(update={"test_is_population": False} | ({} if allows else {"chosen_among": 1}))
        fitted = fit_tables(spec, rest.train.frame, rest.population)
        model, solved, verdict = fitted.model, fitted.solved, fitted.model.verdict
        if tables.test is not None:
            declared = replace(solved.plan.data, spec=spec.model_copy(update={"test_is_population": True}))
            sample = prepare_test(declared, tables.test)[0]
            decided = solved.test(sample)
            as_declared = replace(solved, plan=replace(solved.plan, data=declared))
            verdict = judge_with_test(replace(fitted, solved=as_declared), decided).verdict
        figures = validation.measure(model, None) if verdict.status == "met" else {}
        found.append((candidate.model_copy(update=figures | {"verdict": verdict}), model))
    return found


def simulate(trial: Trial, seed: int) -> Run:
    (spec, tables), truth = trial.inputs(seed), trial.data.world(seed)
    grid = check(*split_spec(SearchSpec.parse(spec)), tables)
    met, unfair = [], set()
    for candidate, model in alternatives(grid, tables, allows=trial.allows):
        approved = model.policy.decide(model.policy.encode(truth.table, table="the world")).approved
        verdict = candidate.verdict
        assert verdict is not None
        limit = 1 - verdict.limit if model.criterion == "impact_ratio" else verdict.limit
        if truth.disparity(approved, model.criterion) > limit:
            unfair.add(candidate.number)
        if verdict.status == "met":
            met.append(candidate)
    best = min((each for each in met if each.bad_rate is not None), key=lambda each: each.bad_rate or 0, default=None)
    return {
        "setting": trial.name,
        "met": len(met),
        "unfair": len(unfair),
        "best_wrong": best is not None and best.number in unfair,
        "any_wrong": any(each.number in unfair for each in met),
    }


def summarise(runs: list[Run]) -> str:
    by_trial = {trial.name: some for trial in TRIALS if (some := having(runs, setting=trial.name))}
    rows = [
        [
            name,
            len(some),
            sum(run["met"] > 0 for run in some),
            *(f"{mean(some, key):.1f}" for key in ("met", "unfair")),
            *(sum(run[key] for run in some) for key in ("best_wrong", "any_wrong")),
        ]
        for name, some in by_trial.items()
    ]
    header = [
        "setting",
        "searches",
        "with a `met`",
        "`met`, of 20",
        "truly unfair, of 20",
        "lowest bad rate wrong",
        "any wrong",
    ]
    judged = [by_trial[trial.name] for trial in TRIALS if trial.allows and trial.name in by_trial]
    if not judged:
        return results.table(header, rows)
    worst, pooled = max(mean(some, "best_wrong") for some in judged), [run for some in judged for run in some]
    any_wrong = binomtest(sum(run["any_wrong"] for run in pooled), len(pooled), alternative="less")
    bound = any_wrong.proportion_ci().high
    goals = [
        ("The best-looking `met` is wrong, the worst setting", "≤ 5%", f"{worst:.1%}", worst <= 0.05),
        (f"Any `met` is wrong, 95% upper bound over {len(pooled)} searches", "≤ 5%", f"{bound:.1%}", bound <= 0.05),
    ]
    return f"{results.goals(goals)}\n\n{results.table(header, rows)}"


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--runs", type=results.at_least(1), default=100, help="searches to a setting")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="rerun only the settings whose names end in one of these"
    )
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    runs = results.stored("searches", options.out)
    with Parallel(options.processes) as parallel:
        for trial in TRIALS:
            if trial.name.endswith(tuple(options.only)):
                results.progress(trial.name)
                fresh = parallel(delayed(simulate)(trial, seed) for seed in range(options.runs))
                runs = results.replace("searches", "setting", fresh, options.out)
    results.publish("searches", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
