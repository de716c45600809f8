"""A model of a running book, and later months of its lender."""

import json
import uuid
from datetime import date, timedelta
from functools import cache

import polars as pl

from fairshift.evidence.times import DAYS_IN_MONTH
from fairshift.spec import Spec
from fairshift.synthetic import running_book
from fairshift.training.fit import fit_tables
from fairshift_service.models.store import add_model
from fairshift_service.storage.portfolio_tables import PortfolioRow

BOOK = running_book(6_000)
SPEC = BOOK.spec | {"tolerance": 0.1, "gain": 900, "loss": {"columns": ["loan_amount"], "times": 0.5}}
SPEC |= {"allow_inputs": ["loan_amount"], "rules": [{"name": "Debt", "where": {"debt_ratio": {"min": 0.6}}}]}
SHADOW = {"incumbent": {"column": "decision", "approved": "approved"}}
START = date(2026, 1, 1)


@cache
def model(seed=0):
    return fit_tables(Spec.parse(SPEC | {"seed": seed}), BOOK.applications).model


def stored_model(deployment, fitted=None):
    with deployment.database.write() as session:
        return add_model(session, fitted or model(), None)


def new_portfolio(client, model_id, **settings):
    """Its path."""
    path = f"/portfolios/p{uuid.uuid4().hex[:10]}"
    reply = client.put(path, json={"id_column": "id", "model_id": model_id, **settings})
    assert reply.status_code == 200, reply.text
    return path


def fix_the_lot(deployment, path):
    """Before the first decision. A test of an interval must not depend on the draw."""
    with deployment.database.write() as session:
        PortfolioRow.find(session, path.rpartition("/")[2]).secret = b"seed"


@cache
def later(rows=400, months=1, seed=1):
    """Applicants from `START` on, with the old decision; and what would become of each."""
    book = running_book(rows, seed)
    days = (pl.int_range(pl.len()) * (months * DAYS_IN_MONTH - 1) / rows).cast(pl.Int64)
    applicants = book.applications.drop("status", "ended_on").with_columns(
        id=pl.format("A{}", pl.int_range(pl.len())), applied_on=pl.lit(START) + pl.duration(days=days)
    )
    return applicants, book.fates


def as_records(frame):
    return json.loads(frame.write_json())


def decide(client, path, rows):
    reply = client.post(f"{path}/decisions", json={"records": rows if isinstance(rows, list) else as_records(rows)})
    assert reply.status_code == 200, reply.text
    return reply.json()["decisions"]


def extract(applicants, fates, decisions, months):
    """The loans' statuses so many months after `START`, and that day."""
    as_of = date(START.year + months // 12, months % 12 + 1, 1) - timedelta(1)
    end = pl.col("applied_on") + pl.duration(days=(pl.col("months") * DAYS_IN_MONTH).ceil().cast(pl.Int64))
    ending = pl.col("ever_bad").replace_strict({True: "Charged off", False: "Paid off"})
    loans = applicants.hstack(fates).filter(pl.Series([each["action"] == "approve" for each in decisions]))
    status = pl.when(end <= as_of).then(ending).otherwise(pl.lit("Current"))
    loans = loans.filter(pl.col("applied_on") <= as_of)
    return loans.select("id", status=status, ended_on=pl.when(end <= as_of).then(end)), as_of


def send(client, path, rows, as_of, **more):
    body = {"as_of": str(as_of), "records": rows if isinstance(rows, list) else as_records(rows), **more}
    reply = client.post(f"{path}/outcomes", json=body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def report(client, path):
    reply = client.get(f"{path}/report")
    assert reply.status_code == 200, reply.text
    return reply.json()
