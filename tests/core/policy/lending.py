"""A running book with a knock-out that no loan has, and money on each loan."""

from functools import cache

import numpy as np
import polars as pl

from fairshift import train
from fairshift.spec import Spec
from fairshift.synthetic import as_seen, running_book
from fairshift.training.fit import fit_tables
from fairshift.training.plan import load_tables

RULES = [
    {"name": "Bankrupt", "where": {"bankrupt": "yes"}},
    {"name": "Too much debt; 'or' =1", "where": {"debt_ratio": {"min": 0.5}, "housing": ["rents", None]}},
]
MEETS = pl.col("bankrupt") == "yes", (pl.col("debt_ratio") >= 0.5) & (pl.col("housing") == "rents")
MONEY = {"gain": "gain", "loss": {"columns": ["loan_amount"], "times": 0.6}, "allow_inputs": ["loan_amount"]}
PROFIT = MONEY | {"objective": "profit"}


def lender(rows, seed):
    """The applications, and the same applicants with what would have happened to each."""
    book, rng = running_book(rows, seed), np.random.default_rng(seed + 50)
    bankrupt = rng.random(rows) < np.where(book.applications["sex"] == "female", 0.07, 0.05)
    table = book.applications.with_columns(
        bankrupt=np.where(bankrupt, "yes", "no"),
        decision=np.where(bankrupt, "declined", book.applications["decision"].to_numpy()),
        gain=(pl.col("loan_amount") * rng.uniform(0.1, 0.6, rows) - 600).round(),
    )
    profit = pl.when(book.fates["ever_bad"]).then(-0.6 * pl.col("loan_amount")).otherwise("gain")
    return as_seen(table, book.fates), table.with_columns(book.fates, profit=profit)


ROWS, FATES = lender(12_000, 0)
TRUTH = lender(40_000, 1)[1]
SPEC = running_book(100).spec | {"selection_rate": 0.45, "ignore": ["age"]}
PLAIN = SPEC | {"ignore": ["age", "gain"]}
WHOLE = SPEC | PROFIT | {"rules": RULES}


def fitted(spec, rows=ROWS):
    return fit_tables(Spec.parse(spec), rows).model


def loaded(spec, rows=ROWS, population=None):
    return load_tables(
        Spec.parse(spec).resolve(has_population=population is not None, has_test=False), rows, population, None
    )


@cache
def whole(learner="logistic"):
    return fitted(WHOLE | {"learner": learner})


@cache
def job(objective):
    return train(WHOLE | {"objective": objective}, ROWS)
