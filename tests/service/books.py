"""Running books for the service's tests, and a finished job on one."""

from functools import cache

import polars as pl

from fairshift.synthetic import as_seen, running_book
from tests.service.helpers import finish, submit, upload

BOOK = running_book(6_000)
ROWS, SPEC = BOOK.applications, BOOK.spec | {"as_of": "2026-01-05"}
DATES = {name: SPEC[name] for name in ("time", "ended", "as_of", "horizon")}

# A name that is a formula in a spreadsheet, and markup in a page or a card.
DEBT = '=1+1 <b>Debt</b> is *high* | "x"'
RULES = [
    {"name": DEBT, "where": {"debt_ratio": {"min": 0.55}}},
    {"name": "Referred", "where": {"channel": ["broker", None], "housing": "rents"}},
]
POLICY = SPEC | {
    "rules": RULES,
    "gain": {"columns": ["loan_amount"], "times": 0.25},
    "loss": "exposure",
    "objective": "profit",
    "ignore": ["channel"],
    "learner": "scorecard",
}


def _with_terms():
    """The old policy never approved the bankrupt, which `POLICY` does not say."""
    place = pl.int_range(pl.len())
    solvent = place % 16 > 0
    return ROWS.with_columns(
        pl.when(solvent).then(pl.col("status", "ended_on")),
        decision=pl.when(solvent).then("decision").otherwise(pl.lit("declined")),
        bankrupt=pl.when(solvent).then(pl.lit("no")).otherwise(pl.lit("yes")),
        channel=(place % 25).replace_strict({1: "broker", 2: None}, default="branch"),
        exposure=0.5 * pl.col("loan_amount") + 1_000,
    )


LENDING = _with_terms()
# Who meets each rule, worked out without the library. The last is the inferred one.
STOPPED = LENDING.select(
    debt=pl.col("debt_ratio") >= 0.55,
    referred=pl.col("channel").ne_missing("branch") & (pl.col("housing") == "rents"),
    bankrupt=pl.col("bankrupt") == "yes",
)


@cache
def job_with_a_policy(client):
    return finish(client, submit(client, **POLICY, train=upload(client, LENDING)))


def souring():
    """Young loans of which far too many go bad, from a system with another word for the open ones."""
    book = running_book(6_000, seed=1, months=18)
    fates = book.fates.with_columns(pl.col("ever_bad") | (pl.int_range(pl.len()) % 2 == 0))
    return as_seen(book.applications, fates).with_columns(pl.col("status").replace({"Current": "Running"}))


@cache
def job_on_the_book(client):
    return finish(client, submit(client, **SPEC, reference={"sex": "male"}, train=upload(client, ROWS)))
