"""Effects that fairness turns round, what holding them costs, false alarms of drift, and the time on a wide table."""

import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from scipy import special  # a ufunc imported by name pickles as this script's, and no worker finds it

from benchmarks import mortgages, results
from benchmarks.results import Run, having, mean
from fairshift import Model, audit_model
from fairshift.learners import LEARNERS
from fairshift.reporting.cautions import about_inputs
from fairshift.spec import Spec
from fairshift.synthetic import loan_applicants
from fairshift.training.drivers import gap_sources_of
from fairshift.training.fit import fit_tables
from fairshift.training.plan import load_tables, make_plan
from fairshift.training.predictions import SolvedPlan
from fairshift.training.resources import one_thread

_ROWS = 14_000
_VARIANTS: dict[str, Run] = {"plain": {"constrain": False, "monotone": {}}, "fair": {"monotone": {}}, "auto": {}}
# In log-odds. An effect of the plain model that is larger than this counts as one that it clearly has.
_CLEAR = 0.1
_AUDITS = 200


def _case(name: str, folder: Path, seed: int) -> tuple[Run, pl.DataFrame, pl.DataFrame]:
    """A spec, the applicants, and other rows with their chance of a good outcome."""
    shared = {"criterion": "impact_ratio", "selection_rate": 0.3}
    if name == "mortgages":
        drawn = mortgages.mortgages(_ROWS, seed)
        return mortgages.SPEC | shared, drawn.applicants, drawn.truth.head(2 * _ROWS)
    table, rng = (
        pl.read_csv(folder / "adult.csv").sample(fraction=1, shuffle=True, seed=seed),
        np.random.default_rng(seed),
    )
    applicants, truth = table[:_ROWS], table[_ROWS:].with_columns(chance=pl.col("income") == ">50K")
    approved = pl.Series(rng.random(_ROWS) < 0.2 + 0.6 * applicants["hours_per_week"].rank().to_numpy() / _ROWS)
    spec = {"label": "income", "positive_label": ">50K", "protected": ["sex"], "unlabelled": "unselected"}
    spec |= {"features": table.drop("income", "sex").columns}
    return spec | shared | {"declined_odds": 1}, applicants.with_columns(pl.when(approved).then("income")), truth


def _slopes(model: Model, rows: pl.DataFrame) -> dict[str, float]:
    """Each number's effect, measured from outside: by giving each applicant the next one's value."""

    def margins(frame: pl.DataFrame) -> np.ndarray:
        return np.asarray(special.logit(np.clip(model.score(frame).scores, 1e-12, 1 - 1e-12)))

    own, slopes = margins(rows), {}
    for name in (each.name for each in model.inputs if each.type == "number"):
        other = np.roll(rows[name].to_numpy(), 1)
        way = np.sign(other - rows[name].to_numpy())
        slopes[name] = float(way @ (margins(rows.with_columns(pl.Series(name, other))) - own) / np.abs(way).sum())
    return slopes


def directions(folder: Path, case: str, learner: str, seed: int) -> list[Run]:
    (spec, applicants, truth), runs, plain = _case(case, folder, seed), [], dict[str, float]()
    for variant, options in _VARIANTS.items():
        model = fit_tables(Spec.parse(spec | options | {"learner": learner}), applicants).model
        slopes = _slopes(model, truth.head(2_000))
        plain = plain or slopes
        turned = {name for name, slope in plain.items() if abs(slope) > _CLEAR and slope * slopes[name] < -1e-9}
        warned = {each.column for each in model.document.warnings if each.code == "direction_reversed"}
        approved = np.array(model.score(truth).scores) > 0.5
        runs.append(
            {"case": case, "learner": learner, "variant": variant, "status": model.verdict.status}
            | {"turned": len(turned), "missed": sorted(turned - warned), "warned": sorted(map(str, warned))}
            | {"bad_rate": float(1 - truth["chance"].to_numpy()[approved].mean())}
        )
    return runs


def alarms() -> Iterator[list[object]]:
    loans, rng = loan_applicants(20_000), np.random.default_rng(0)
    model = fit_tables(Spec.parse(loans.spec), loans.train, loans.population).model
    for size in (40, 60, 200):
        samples = [loans.test[rng.choice(len(loans.test), size, replace=False)] for _ in range(_AUDITS)]
        same, poorer = (
            [audit_model(model, rows.with_columns(pl.col("income") * factor)) for rows in samples]
            for factor in (1, 0.6)
        )
        large = sum(max(shift.psi for shift in audit.drift) > 0.25 for audit in same)
        false, true = (
            sum(any(each.code in ("drift", "score_drift") for each in audit.warnings) for audit in audits)
            for audits in (same, poorer)
        )
        yield [size, *(f"{count} of {_AUDITS}" for count in (large, false, true))]


def cost(rows: int, columns: int, learner: str) -> list[object]:
    """CPU seconds. No step's time depends on the constraint, so the model is a plain one."""
    rng = np.random.default_rng(0)
    values, group = rng.normal(size=(columns, rows)).astype(np.float32), rng.random(rows) < 0.4
    good = rng.random(rows) < special.expit((values[:40].sum(0) - 3 * group) / 4)
    frame = pl.DataFrame({f"x{k}": each for k, each in enumerate(values)} | {"group": group, "good": good})
    spec = Spec.parse({"label": "good", "protected": ["group"], "learner": learner, "clusters": 1})
    data, seconds = load_tables(spec.resolve(has_population=False, has_test=False), frame, None, None), []

    def timed(step: Callable[[], object]) -> object:
        started = time.process_time()
        result = step()
        seconds.append(f"{time.process_time() - started:.1f}")
        return result

    with one_thread():
        plan = make_plan(data).unconstrained()
        solved = timed(lambda: SolvedPlan.solve(plan))
        assert isinstance(solved, SolvedPlan)
        _ = solved.average, solved.train  # a job has these already
        timed(lambda: plan.data.trends)
        timed(lambda: solved.effects(solved))
        timed(lambda: gap_sources_of(solved, solved))
        timed(lambda: list(about_inputs(data)))
    return [f"{learner}, {rows:,} × {columns:,}", *seconds]


def _directions_table(runs: list[Run]) -> str:
    rows = []
    for case, learner in dict.fromkeys((run["case"], run["learner"]) for run in runs):
        plain, fair, auto = (having(runs, case=case, learner=learner, variant=variant) for variant in _VARIANTS)
        turned = sum(run["turned"] for run in fair)
        rows.append(
            [
                f"{case}, {learner}",
                f"{turned - sum(len(run['missed']) for run in fair)} of {turned}",
                " / ".join(str(sum(len(run["warned"]) for run in some)) for some in (plain, fair, auto)),
                sum(run["turned"] for run in auto),
                " / ".join(f"{mean(some, 'bad_rate'):.3f}" for some in (plain, fair, auto)),
                " / ".join(str(len(having(some, status="met"))) for some in (fair, auto)) + f" of {len(fair)}",
            ]
        )
    header = ["", "turned numbers warned of", "warnings: plain / fair / auto", "turned with auto"]
    return results.table([*header, "true bad rate: plain / fair / auto", "met: fair / auto"], rows)


def main() -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--seeds", type=results.at_least(1), default=3)
    parser.add_argument(
        "--wide", type=results.at_least(50), nargs=2, default=[10_000, 200], metavar=("ROWS", "COLUMNS")
    )
    parser.add_argument("--processes", type=int, default=-1)
    options = parser.parse_args()
    cases = product(("mortgages", "adult"), LEARNERS, range(options.seeds))
    found = Parallel(options.processes)(delayed(directions)(options.data, *case) for case in cases)
    runs = [run for some in found for run in some]
    steps = ["CPU seconds", "one plain fit", "directions", "effects", "gap shares", "checks of inputs"]
    tables = [
        _directions_table(runs),
        results.table(["rows audited", "a PSI over 0.25", "false alarms", "alarms at 60% of the income"], alarms()),
        results.table(steps, (cost(options.wide[0], options.wide[1], learner) for learner in LEARNERS)),
    ]
    results.publish("directions", "\n\n".join(tables), runs, options.out)


if __name__ == "__main__":
    main()
