"""Models that the gate treats differently, and rows on which a fair one fails an audit."""

from functools import cache

import polars as pl

from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from fairshift_service.models.store import add_model
from fairshift_service.storage.tables import ModelRow
from tests.service.helpers import applicants, upload

BANKRUPT = {"name": "Bankrupt", "where": {"bankrupt": "yes"}}
_KINDS = {
    "fair": {"tolerance": 0.1, "ignore": ["bankrupt"], "infer_rules": False},
    "narrow": {"tolerance": 0.1, "ignore": ["bankrupt", "housing"], "infer_rules": False},
    "unfair": {"constrain": False, "ignore": ["bankrupt"], "infer_rules": False},
    "inferred": {"tolerance": 0.1},
    "confirmed": {"tolerance": 0.1, "rules": [BANKRUPT]},
}


def with_knock_out():
    """All applicants. The old policy never approved the bankrupt."""
    is_bankrupt = pl.int_range(pl.len()) % 16 == 0
    return applicants(4_000).applicants.with_columns(
        bankrupt=pl.when(is_bankrupt).then(pl.lit("yes")).otherwise(pl.lit("no")),
        repaid=pl.when(~is_bankrupt).then("repaid"),
    )


def spec_of(kind):
    return applicants().spec | {"unlabelled": "unselected"} | _KINDS[kind]


@cache
def _fitted(kind):
    return fit_tables(Spec.parse(spec_of(kind)), with_knock_out()).model


def stored(deployment, kind, **summary):
    """The id of a new copy of the model, which spares a job."""
    with deployment.database.write() as session:
        row = ModelRow.find(session, add_model(session, _fitted(kind), None))
        row.summary = row.summary | summary
        return row.id


def fair_rows():
    return applicants(4_000, seed=1).population.with_columns(
        online=pl.int_range(pl.len()) % 2 == 0,
        indebted=pl.col("debt_ratio") > pl.col("debt_ratio").median(),
    )


def unfair_rows():
    """Women have more debt than before, which is drift too."""
    return fair_rows().with_columns(pl.col("debt_ratio") + 0.3 * (pl.col("sex") == "female"))


def audit(client, model_id, rows, **options):
    body = {"dataset": upload(client, rows), **options}
    return client.post(f"/models/{model_id}/audits", json=body).raise_for_status().json()
