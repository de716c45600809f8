"""Do the report's intervals for accuracy, AUC and bad rate cover the delivered model's true figures?

Each setting meets the assumption that its report states. An interval's *width* is given as a multiple of the narrowest
that would cover 95% of normal errors as large as the true ones.
"""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from scipy import special

from benchmarks import results
from benchmarks.results import Run, having
from benchmarks.verdicts import Setting
from fairshift.evaluation.performance import METRICS
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift.training.forecast import Forecast
from fairshift.training.resources import one_thread

_LEAST_COVERAGE, _MOST_WIDTH = 0.9, 2.0
# Trees and the network take many times as long, and get this share of the runs.
_FLEXIBLE_SHARE = 0.6
_SOFT = Setting("population rows", population=4_000, applicants=5_000)
_CUT_OFF = Setting("a cut-off, the odds as stated", "hidden cut-off", applicants=5_000, knows="one file", true_odds=3)
_LOTTERY = replace(_CUT_OFF, name="random approvals", applicants=8_000, true_odds=None, lottery=0.1)
_BLIND = Setting("RFLearn2, no selection", "none", applicants=2_500, knows="nothing")
SETTINGS = [
    *(_SOFT, _CUT_OFF, _LOTTERY, _BLIND),
    replace(_SOFT, name="severe selection", selection="severe"),
    *(
        replace(setting, name=f"{name}: {setting.name}", options={"learner": learner})
        for name, learner in (("trees", "boosted_trees"), ("network", "mlp"))
        for setting in (_SOFT, _CUT_OFF)
    ),
]


def simulate(setting: Setting, seed: int) -> list[Run]:
    """One run for each metric, of the model and of its difference from each baseline."""
    truth = setting.world(seed)
    options, training, population, _ = setting.tables(truth, seed)
    fitted = fit_tables(Spec.parse(options), training, population)
    with one_thread():
        models = fitted.solved.with_baselines()
        stated = Forecast(models[0], models[0].plan.evaluator()).performance(*models[1:])
    everyone = fitted.model.policy.encode(truth.table, table="the world")
    own, plain, naive = (truth.figures(each.decide(everyone).margins) for each in models)
    return [
        {
            "setting": setting.name,
            "metric": metric,
            "is_difference": bool(baseline),
            "error": figures[metric].estimate - (true := own[metric] - baseline.get(metric, 0)),
            "covered": figures[metric].interval[0] <= true <= figures[metric].interval[1],
            "width": figures[metric].interval[1] - figures[metric].interval[0],
        }
        for figures, baseline in (
            (stated, {}),
            (stated.minus_unconstrained, plain),
            (stated.minus_fair_on_train, naive),
        )
        for metric in METRICS
    ]


def relative_width(runs: list[Run]) -> float:
    return float(
        results.mean(runs, "width") / (2 * special.ndtri(0.975) * np.sqrt(np.mean([run["error"] ** 2 for run in runs])))
    )


def summarise(runs: list[Run]) -> str:
    columns = [(metric, is_difference) for is_difference in (False, True) for metric in METRICS]
    cells = {
        name: [
            having(runs, setting=name, metric=metric, is_difference=is_difference) for metric, is_difference in columns
        ]
        for name in dict.fromkeys(run["setting"] for run in runs)
    }
    least = min(results.mean(some, "covered") for row in cells.values() for some in row)
    widest = max(relative_width(some) for row in cells.values() for some in row)
    goals = [
        ("The least coverage", f"≥ {_LEAST_COVERAGE:.0%}", f"{least:.0%}", least >= _LEAST_COVERAGE),
        ("The greatest width", f"≤ {_MOST_WIDTH:g}", f"{widest:.2f}", widest <= _MOST_WIDTH),
    ]
    header = ["covered / width", "accuracy", "AUC", "bad rate", "Δ accuracy", "Δ AUC", "Δ bad rate"]
    rows = [
        [name, *(f"{results.mean(some, 'covered'):.0%} / {relative_width(some):.1f}" for some in row)]
        for name, row in cells.items()
    ]
    return f"{results.goals(goals)}\n\n{results.table(header, rows)}"


def main() -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--runs", type=results.at_least(2), default=100, help="runs to a setting")
    parser.add_argument("--only", nargs="+", default=[""], help="only the settings whose names hold one of these")
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    fits = Parallel(options.processes)(
        delayed(simulate)(setting, 10_000 * number + run)
        for number, setting in enumerate(SETTINGS)
        if any(part in setting.name for part in options.only)
        for run in range(max(int(options.runs * _FLEXIBLE_SHARE), 2) if "learner" in setting.options else options.runs)
    )
    runs = [run for fit in fits for run in fit]
    results.publish("intervals", summarise(runs), runs, options.out)


if __name__ == "__main__":
    main()
