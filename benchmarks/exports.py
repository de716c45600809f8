"""The length of the SQL for default boosted trees: `python -m benchmarks.exports`."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks import results
from fairshift.policy.trees import TreeEnsemble
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables

# From this many rows the trees have their most leaves.
_ROWS = 31_000
# Columns of numbers, and of eight categories.
_WIDTHS = (8, 3), (30, 10)
_SPEC = {"label": "repaid", "protected": ["sex"], "tolerance": 0.5, "learner": "boosted_trees"}


def applicants(numbers: int, categories: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(_ROWS, numbers))
    log_odds = amounts @ rng.normal(0, 0.3, numbers) + amounts[:, 0] * amounts[:, 1]
    columns = {f"amount_{n}": (5_000 + 1_000 * amounts[:, n]).round(2) for n in range(numbers)}
    columns |= {f"kind_{n}": rng.choice(list("abcdefgh"), _ROWS) for n in range(categories)}
    return pl.DataFrame(columns).with_columns(
        sex=rng.choice(["f", "m"], _ROWS), repaid=(rng.random(_ROWS) < expit(log_odds)).astype(int)
    )


def measure() -> Iterator[results.Run]:
    for width in _WIDTHS:
        model = fit_tables(Spec.parse(_SPEC), applicants(*width)).model
        forest = model.policy.predictor
        assert isinstance(forest, TreeEnsemble)
        lengths = {format: len(model.export(format, dialect="trino")) for format in ("sql", "sql_check")}
        yield {"columns": sum(width), "leaves": sum(len(tree.leaf_value) for tree in forest.trees), **lengths}


def main(argv: list[str] | None = None) -> None:
    options, runs = results.arguments(__doc__, needs_data=False).parse_args(argv), list(measure())
    lines = [[f"{value:,}" for value in run.values()] for run in runs]
    results.publish("exports", results.table(list(runs[0]), lines, text_columns=0), runs, options.out)


if __name__ == "__main__":
    main()
