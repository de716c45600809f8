"""The spec that a lender's file suggests, for a person to confirm.

Each proposal rests on how the columns bear on each other, on their headings and words, or on both, and says which. What
is not sure is left out and asked. Which status is good is never taken from the structure alone.
"""

from fairshift.tables import Table, find_column
from fairshift_service.datasets.proposal import book, roles
from fairshift_service.datasets.proposal.sample import Sample
from fairshift_service.datasets.schemas import Proposal
from fairshift_service.datasets.store import load_table
from fairshift_service.storage.database import Database


def propose_for(database: Database, dataset_id: str, label: str | None) -> Proposal:
    return propose(load_table(database, dataset_id), label)


def propose(table: Table, label: str | None = None) -> Proposal:
    """`label` names the outcome column, which is otherwise looked for."""
    sample, proposal = Sample(table), Proposal()
    if label is not None:
        label = proposal.spec["label"] = find_column(table.frame.columns, label, field="label", table="the data set")
    roles.propose_groups(sample, proposal)
    loans = book.propose_book(sample, proposal, label)
    roles.propose_money(sample, proposal, loans)
    roles.propose_left_out(sample, proposal, loans)
    return proposal
