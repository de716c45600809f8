"""Du and Wu's three tables: their figures, their text taken to the letter, and fairshift's defaults.

Runs are kept, so `--only defaults` measures the default method again beside the earlier runs to the letter.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import fairshift
from benchmarks import results
from benchmarks.results import Run, having, mean
from benchmarks.scenarios import PAPER_NAMES, Scenario, build
from fairshift.evidence.prepare import prepare
from fairshift.paper import fit_paper
from fairshift.report import Report
from fairshift.spec import Spec
from fairshift.training.resources import one_thread

_FIGURES = "train_accuracy", "test_accuracy", "train_risk_difference", "test_risk_difference"


@dataclass(frozen=True)
class Row:
    title: str
    algorithm: str
    """Without its `paper:`."""
    printed: str
    """The row as the paper prints it: the four figures for Adult, then those for Dutch."""
    options: dict[str, float] = field(default_factory=dict)
    unbiased: bool = False

    @property
    def key(self) -> str:
        """Equal for rows that are the same experiment."""
        changed = [f"{name}={v}" for name, v in self.options.items() if v != Spec.model_fields[name].default]
        return " ".join([self.algorithm, *changed, *["unbiased"] * self.unbiased])


TABLES = {
    "Table 1": [
        Row("LR (unbiased)", "lr", ".8124 .8126 .1562 .1373 .7493 .7669 .1498 .1395", unbiased=True),
        Row("LR", "lr", ".8041 .7882 .1344 .1228 .7018 .6821 .0378 .1012"),
        Row("FairLR", "fairlr", ".7823 .7622 .0231 .0956 .7006 .6624 .0289 .0991"),
        Row("Wen et al.", "wen", ".7883 .8048 .1348 .1333 .6812 .7044 .1421 .1394"),
        Row("RFLearn1−", "rflearn1-", ".7412 .7875 .0351 .1048 .6501 .6879 .0315 .0809"),
        Row("RFLearn1", "rflearn1", ".7484 .7816 .0281 .0416 .6673 .6910 .0317 .0405"),
        Row("RFLearn2−", "rflearn2-", ".7473 .7771 .0321 .0963 .6457 .6809 .0411 .0973"),
        Row("RFLearn2", "rflearn2", ".7336 .7678 .0197 .0238 .6479 .6755 .0321 .0373"),
    ],
    "Table 2 (RFLearn1)": [
        Row("δ = 0.025", "rflearn1", ".7181 .7601 .0189 .0219 .6521 .6812 .0291 .0326", {"delta": 0.025}),
        Row("δ = 0.05", "rflearn1", ".7217 .7673 .0239 .0398 .6521 .6812 .0321 .0326", {"delta": 0.05}),
        Row("δ = 0.1", "rflearn1", ".7484 .7816 .0307 .0416 .6673 .6910 .0378 .0405", {"delta": 0.1}),
        Row("δ = 0.15", "rflearn1", ".7239 .7768 .0277 .0333 .6701 .6994 .0275 .0379", {"delta": 0.15}),
    ],
    "Table 3 (RFLearn2)": [
        Row("ρ = 0.2", "rflearn2", ".7229 .7558 .0178 .0114 .6401 .6543 .0175 .0214", {"rho": 0.2}),
        Row("ρ = 0.4", "rflearn2", ".7336 .7628 .0197 .0238 .6479 .6755 .0321 .0373", {"rho": 0.4}),
        Row("ρ = 0.6", "rflearn2", ".7428 .7724 .0269 .0361 .6544 .6792 .0301 .0314", {"rho": 0.6}),
    ],
}
EXPERIMENTS = {row.key: row for rows in TABLES.values() for row in rows}


def unbiased(scenario: Scenario, seed: int) -> Scenario:
    """As many training rows, drawn at random from those that the selection chose from."""
    rows = np.random.default_rng([seed, 1]).choice(len(scenario.candidates), len(scenario.train), replace=False)
    return replace(scenario, train=scenario.candidates[rows])


def letter(scenario: Scenario, seed: int) -> Iterator[Run]:
    for key, row in EXPERIMENTS.items():
        own = unbiased(scenario, seed) if row.unbiased else scenario
        spec = Spec.parse(own.spec | row.options | {"algorithm": f"paper:{row.algorithm}", "seed": seed})
        data = prepare(spec.resolve(has_population=True, has_test=False), own.train, own.population)
        with one_thread():
            solution = fit_paper(data)
        train, test = (
            own.measure(rows, solution.predictor.margins(data.encoder.encode(rows, table="the scenario")) > 0)
            for rows in (own.train, own.test)
        )
        figures = dict(zip(_FIGURES, [train[0], test[0], train[1], test[1]], strict=True))
        yield {"row": key, **figures, "feasible": solution.result.feasible, "converged": solution.result.converged}


def defaults(scenario: Scenario, seed: int) -> Iterator[Run]:
    """A job's two baselines stand for LR and FairLR. The other rows that the paper compares with have no twin."""

    def job(own: Scenario, algorithm: str, options: dict[str, float]) -> Report:
        spec, population = own.spec | options | {"seed": seed}, own.population if algorithm == "rflearn1" else None
        return fairshift.train(spec | {"algorithm": algorithm}, own.train, population, own.test).report

    rows = {key: row for key, row in EXPERIMENTS.items() if row.algorithm in ("rflearn1", "rflearn2")}
    found: dict[str, Any] = {key: job(scenario, row.algorithm, row.options) for key, row in rows.items()}
    found["lr"], found["fairlr"] = found["rflearn1"].baselines.unconstrained, found["rflearn1"].baselines.fair_on_train
    found["lr unbiased"] = job(unbiased(scenario, seed), "rflearn1", {}).baselines.unconstrained
    for key, each in found.items():
        figures = each.train.accuracy, each.test.accuracy, each.train.risk_difference, each.test.risk_difference
        yield {"row": key, **dict(zip(_FIGURES, figures, strict=True))}


SIDES = {"letter": letter, "defaults": defaults}


def run(side: str, seeds: int, folder: Path) -> Iterator[Run]:
    draws = product(PAPER_NAMES, range(seeds))
    for runs in Parallel(-1)(delayed(_one_draw)(side, name, seed, folder) for name, seed in draws):
        yield from runs


def _one_draw(side: str, name: str, seed: int, folder: Path) -> list[Run]:
    results.progress(f"{side}, {name}, seed {seed}")
    found = SIDES[side](build(name, seed, folder), seed)
    return [{"side": side, "scenario": name, "seed": seed, **figures} for figures in found]


def markdown(runs: list[Run]) -> str:
    def pairs(figures: list[float]) -> list[str]:
        return [f"{figures[place]:.4f} / {figures[place + 2]:.4f}" for place in (0, 1)]

    def line(row: Row, name: str) -> list[str]:
        first = 4 * PAPER_NAMES.index(name)
        cells = [row.title, *pairs([float(text) for text in row.printed.split()[first : first + 4]])]
        for side in SIDES:
            own = having(runs, side=side, scenario=name, row=row.key)
            cells += pairs([mean(own, figure) for figure in _FIGURES]) if own else ["", ""]
        own = having(runs, side="letter", scenario=name, row=row.key)
        troubles = (sum(not run[key] for run in own) for key in ("feasible", "converged"))
        return [*cells, " / ".join(map(str, troubles)) if own else ""]

    counts = [len({run["seed"] for run in having(runs, side=side)}) for side in SIDES]
    sides = [f"{side}, {rows}" for side in ("paper", "to the letter", "our defaults") for rows in ("training", "test")]
    parts = [
        f"Accuracy / risk difference: the paper's figures, and the means of {counts[0]} runs to the letter and "
        f"{counts[1]} with our defaults. Compare each side with its own LR: the plain models differ already. RFLearn1 "
        "and RFLearn1− have seen the test rows, without their labels. With our defaults, LR and FairLR are a job's "
        "`unconstrained` and `fair_on_train` baselines. The last column counts the runs to the letter whose covariance "
        "bound could not be kept in some round, and those whose weights did not settle."
    ]
    for (title, rows), name in product(TABLES.items(), PAPER_NAMES):
        parts.append(
            results.table([f"{title}, {name}", *sides, "infeasible / unsettled"], [line(r, name) for r in rows])
        )
    return "\n\n".join(parts)


def main(argv: list[str] | None = None) -> None:
    parser = results.arguments(__doc__)
    parser.add_argument("--only", choices=SIDES, help="replace only this side's runs")
    parser.add_argument("--runs", type=results.at_least(1), default=5)
    options = parser.parse_args(argv)
    for side in [options.only] if options.only else SIDES:
        runs = results.replace("paper", "side", list(run(side, options.runs, options.data)), options.out)
    results.publish("paper", markdown(runs), runs, options.out)


if __name__ == "__main__":
    main()
