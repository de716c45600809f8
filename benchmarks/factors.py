"""Is the estimated optimism the true one? Its factors were set on `worlds`, and this checks them on `mortgages`.

The samples are small and have columns of pure noise, so that there is much optimism to measure. The true optimism is a
model's figure on its own rows less that on everyone. The same difference for the other runs' models, whose mean is 0,
is taken off it, which removes most of the sampling noise.

The factors in the intervals behind a cut-off are checked on `fairshift.synthetic`, which they were not set on either.
"""

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy.special import logit, ndtri

from benchmarks import results
from benchmarks.mortgages import mortgages
from benchmarks.results import Run, having
from fairshift.learners import LEARNERS
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.spec import Spec
from fairshift.synthetic import running_book
from fairshift.training.fit import fit_tables
from fairshift.training.forecast import Forecast
from fairshift.training.plan import load_tables, make_plan
from fairshift.training.resources import one_thread

_EVERYONE, _APPLICANTS, _POPULATION, _NOISE_COLUMNS = 20_000, 2_400, 2_000, 10
_BOOK_ROWS, _TRUTH_ROWS, _LOTTERY = 8_000, 60_000, 0.1
# Among fewer rows the true share is mostly noise.
_LEAST_BEYOND = 200
_INPUTS = ["income", "credit_score", "savings", "debt_to_income", "years_in_job"]
# The first is judged on the population rows, and has an adversary. The second is judged on its training rows.
FITS = "RFLearn1", "fair on train"


def everyone() -> pl.DataFrame:
    truth = mortgages(100, 0, tiny_group=False).truth[:_EVERYONE]
    noise = np.random.default_rng(0).normal(size=(_EVERYONE, _NOISE_COLUMNS)).round(2)
    return truth.select(
        *_INPUTS,
        "chance",
        behind=pl.col("race").is_in(["Black", "Native", "Other"]),
        selected=0.2 + 0.6 * pl.col("income").rank() / _EVERYONE,
    ).hstack(pl.DataFrame(noise, orient="row"))


def simulate(learner: str, seed: int) -> list[Run]:
    """For each fit: its decisions on everyone, which of those rows it saw, and what it estimates."""
    world, rng = everyone(), np.random.default_rng(seed)
    applied, population = rng.integers(_EVERYONE, size=_APPLICANTS), rng.integers(_EVERYONE, size=_POPULATION)
    train = applied[rng.random(_APPLICANTS) < world["selected"].to_numpy()[applied]]
    chances, table = world["chance"].to_numpy()[train], world.drop("chance", "selected")
    repaid = rng.random(len(train)) < chances
    options = {"label": "repaid", "protected": ["behind"], "learner": learner, "seed": seed}
    spec = Spec.parse(options | {"features": table.drop("behind").columns}).resolve(has_population=True, has_test=False)
    runs = []
    with one_thread():
        plan = make_plan(load_tables(spec, table[train].with_columns(repaid=repaid), table[population], None))
        rows = plan.data.encoder.encode(table, table="everyone")
        for name, problem in zip(FITS, (plan.problem, plan.fair_on_train().problem), strict=True):
            solution = LEARNERS[learner](problem)
            result, held = solution.result, solution.result.leave_one_out.margins()
            luck = 2 * problem.row_weights * (repaid - chances) / len(train)
            is_on_population = problem.on_population
            judged = population if is_on_population else train
            changes = (
                problem.population_changes(result.leave_one_out) if is_on_population else result.leave_one_out.train()
            )
            mass = np.ones(_EVERYONE) if is_on_population else world["selected"].to_numpy()
            own = _gap_weights(world, judged, np.ones(len(judged)))
            runs.append(
                {
                    "fit": name,
                    "approved": solution.predictor.margins(rows) > result.cut_off,
                    "share": held.scale,
                    "accuracy": float(luck @ (1.0 * (held.seen > 0) - (held.unseen > 0))),
                    "gap": float(own @ changes),
                    # The true optimisms are these weights' products with the decisions.
                    "accuracy_weights": np.bincount(train, luck, _EVERYONE),
                    "gap_weights": _gap_weights(world, np.arange(_EVERYONE), mass)
                    - np.bincount(judged, own, _EVERYONE),
                }
            )
    return runs


def _gap_weights(world: pl.DataFrame, rows: Ints, mass: Floats) -> Floats:
    """Their product with these rows' decisions is how far the one group is behind the other."""
    behind: Bools = world["behind"].to_numpy()[rows]
    return np.asarray(np.where(behind, -mass / mass[behind].sum(), mass / mass[~behind].sum()))


def optimisms(learner: str, fits: list[Run]) -> list[Run]:
    """The true and the estimated ones, for the runs of one fit."""
    total = np.sum([fit["approved"] for fit in fits], axis=0)
    runs = []
    for fit in fits:
        own = fit["approved"] - (total - fit["approved"]) / (len(fits) - 1)
        true = {f"true_{name}": float(fit[f"{name}_weights"] @ own) for name in ("accuracy", "gap")}
        runs.append({"learner": learner} | {key: each for key, each in fit.items() if np.isscalar(each)} | true)
    return runs


def behind_a_cut_off(seed: int) -> list[Run]:
    """Whether the bad rate's interval covers, and its error over that of sampling, with a lottery and without. The old
    policy knew no more than the columns, so odds of 1 are true. Also how far the outcome model is off, in log-odds,
    where it is extrapolated."""
    book, runs = running_book(_BOOK_ROWS, seed), []
    good, approved = ~book.fates["bad"], book.applications["decision"] == "approved"
    rows = book.applications.drop("applied_on", "old_score", "decision", "status", "ended_on")
    by_lot = ~approved & pl.Series(np.random.default_rng([seed, 1]).random(_BOOK_ROWS) < _LOTTERY)
    truth, spec = running_book(_TRUTH_ROWS, seed + 1_000).test, {"label": "good", "protected": ["sex"], "seed": seed}
    for name, booked, own in (
        ("odds of 1", approved, {"declined_odds": 1, "ignore": ["by_lot"]}),
        ("a lottery", approved | by_lot, {"random_approval": "by_lot"}),
    ):
        table = rows.with_columns(good=pl.when(booked).then(good), by_lot=by_lot)
        fitted = fit_tables(Spec.parse(spec | own | {"unlabelled": "unselected", "selection_rate": 0.5}), table)
        forecast, chosen = (
            Forecast(fitted.solved, fitted.solved.plan.evaluator()),
            fitted.model.score(truth).predictions,
        )
        stated, outcomes = forecast.analysis.bad_rate(forecast.margins), forecast.evaluator.outcomes
        assert stated is not None
        true = (truth["status"] == "Charged off").to_numpy()[np.array(chosen, bool)].mean()
        found = forecast.analysis.stated.estimate("bad_rate", forecast.margins)
        assert found is not None
        beyond = (outcomes.unsupported & (rows["sex"] == sex).to_numpy() for sex in ("female", "male"))
        off = [
            logit(outcomes.chances(1.0)[each].mean()) - logit(good.to_numpy()[each].mean())
            for each in beyond
            if each.sum() >= _LEAST_BEYOND
        ]
        z = (stated.estimate - true) / (np.ptp(found.interval(0.95)) / (2 * ndtri(0.975)))
        covered = bool(stated.interval[0] <= true <= stated.interval[1])
        runs.append({"setting": name, "z": float(z), "covered": covered, "off": off})
    return runs


def summarise_cut_offs(runs: list[Run]) -> str:
    def line(name: str) -> list[object]:
        some = having(runs, setting=name)
        z, off = np.array([run["z"] for run in some]), [each for run in some for each in run["off"]]
        extrapolation = float(np.sqrt(np.mean(np.square(off)))) if off else None
        return [
            name,
            float(np.sqrt(np.mean(z**2))),
            f"{sum(run['covered'] for run in some)} of {len(z)}",
            extrapolation,
        ]

    header = ["behind a cut-off", "true error over that of sampling", "interval covers", "extrapolation is off by"]
    return results.table(header, map(line, dict.fromkeys(run["setting"] for run in runs)))


def summarise(runs: list[Run]) -> str:
    def true(some: list[Run], name: str) -> str:
        values = np.array([run[f"true_{name}"] for run in some])
        return f"{values.mean():.3f} ± {values.std(ddof=1) / np.sqrt(len(values)):.3f}"

    def line(some: list[Run]) -> list[object]:
        share, whole = some[0]["share"], results.mean(some, "accuracy")
        shares = f"{share:g}", f"{results.mean(some, 'true_accuracy') / whole:.2f}"
        return [*shares, share * whole, true(some, "accuracy"), results.mean(some, "gap"), true(some, "gap")]

    kinds = dict.fromkeys((run["learner"], run["fit"]) for run in runs)
    header = ["learner", "fit", "share", "true share", "accuracy: estimated", "true", "gap: estimated", "true"]
    rows = [[learner, fit, *line(having(runs, learner=learner, fit=fit))] for learner, fit in kinds]
    return results.table(header, rows, text_columns=2)


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__, needs_data=False)
    parser.add_argument("--runs", type=results.at_least(2), default=30, help="runs to a learner")
    parser.add_argument("--learners", nargs="*", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--processes", type=int, default=-1)
    options, runs = parser.parse_args(argv), []
    for learner in options.learners:
        pairs = Parallel(options.processes)(delayed(simulate)(learner, seed) for seed in range(options.runs))
        runs += [run for fits in zip(*pairs, strict=True) for run in optimisms(learner, list(fits))]
        results.progress(learner)
    pairs = Parallel(options.processes)(delayed(behind_a_cut_off)(seed) for seed in range(options.runs))
    cut_offs = [run for pair in pairs for run in pair]
    results.publish("factors", f"{summarise(runs)}\n\n{summarise_cut_offs(cut_offs)}", runs + cut_offs, options.out)


if __name__ == "__main__":
    main()
