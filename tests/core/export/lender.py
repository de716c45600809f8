"""A lender's file with every kind of column and cell that a model treats in a way of its own."""

from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from fairshift import train
from fairshift.synthetic import loan_applicants
from fairshift.tables import ReadOptions, read_table

NAME = "=1+1\"; DROP TABLE applicants; -- */ 100% `a` [b] ?'\\"
CATEGORIES = [
    "O'Brien",
    'say "no"',
    "'); DROP TABLE applicants; --",
    "=cmd();@x",
    "back\\",
    "%s ? :a",
    "Zürich",
    "a|(b",
]
SPEC = {
    "label": "repaid",
    "protected": ["sex"],
    "unlabelled": "unselected",
    "selection_rate": 0.55,
    "categorical": ["branch", "term"],
    "allow_inputs": ["months_since_arrears", "term", NAME],  # some of their values go with one outcome alone
    "monotone": {"debt_ratio": "decreasing"},
    "special_values": {"months_since_arrears": [-9, -8, -7]},
}
READ = ReadOptions(missing=["-999", "withheld", "9999-12-31"])


def sometimes(frame, rng, share, changes):
    """The frame with each of the values put into about this share of its column's cells."""
    for name, values in changes.items():
        for value in values:
            cells = frame[name].clone().scatter(np.flatnonzero(rng.random(len(frame)) < share), value)
            frame = frame.with_columns(cells)
    return frame


def widened(frame, rng):
    rows, good = len(frame), (frame["repaid"] == "yes").fill_null(False).to_numpy()
    opened = pl.Series(rng.integers(15_000, 19_000, rows) - 900 * good, dtype=pl.Int32).cast(pl.Date)
    frame = frame.with_columns(
        pl.Series(NAME, np.array(CATEGORIES)[rng.integers(0, 6, rows) + 2 * good]),
        opened=opened,
        score=rng.normal(600 + 20 * good, 50).round(-1),
        months_since_arrears=np.where(rng.random(rows) < 0.3, -9 + good, rng.integers(0, 80, rows)),
        branch=pl.Series([f"B{number}" for number in rng.integers(0, 270, rows)]),
        term=rng.choice([12, 24, 36], rows) + 12 * good,
        guarantor=(rng.random(rows) < 0.3 + 0.2 * good).astype(int),
        insured=rng.random(rows) < 0.3 + 0.2 * good,
        ltv=pl.Series(np.where(rng.random(rows) < 0.1 + 0.1 * good, "Exempt", rng.normal(80, 9, rows).round(2))),
    )
    return sometimes(frame, rng, 0.04, {"income": [None, -999], "housing": [None, "withheld"], "opened": [None]})


def training_file():
    return widened(loan_applicants(2_500, seed=3).applicants, np.random.default_rng(0)).write_csv().encode()


@cache
def training_table():
    with TemporaryDirectory() as folder:
        (path := Path(folder, "loans.csv")).write_bytes(training_file())
        return read_table(path, READ)


@cache
def model(learner):
    spec = SPEC | {"learner": learner} | ({"monotone": {}} if learner == "mlp" else {})
    return train(spec, training_table()).model


@cache
def new_rows(rows=10_000):
    rng = np.random.default_rng(1)
    frame = widened(loan_applicants(2 * rows, seed=4).applicants.head(rows), rng)
    frame = sometimes(frame, rng, 0.003, {name: [None] for name in frame.columns})
    odd = {
        NAME: ["o'brien", " ZÜRICH ", 'SAY  "no"', "unseen'", ""],
        "region": ["moon", "NA", "withheld"],
        "housing": ["OWNS", " Rents\t", "n/a", "boat"],
        "income": [1e300, -1e300, 0.0],
        "age": [-999, 410],
        "months_since_arrears": [-7, -10],
        "opened": [date(1900, 3, 1), date(2400, 2, 29), date(9999, 12, 31)],
        "branch": ["B9999", "b1"],
        "term": [60, -999],
        "ltv": ["exempt", "NA", "-999", "1e2"],
    }
    # Training has even tens only, so a tree's threshold falls within a bit of each five.
    return sometimes(frame, rng, 0.01, odd).with_columns(pl.col("score") + 5 * rng.integers(0, 2, rows))
