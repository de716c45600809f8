"""Running books for the service's tests, and a finished job on one."""

from functools import cache

import polars as pl

from fairshift.synthetic import as_seen, running_book
from tests.service.helpers import finish, submit, upload

BOOK = running_book(6_000)
ROWS, SPEC = BOOK.applications, BOOK.spec | {"as_of": "2026-01-05"}
DATES = {name: SPEC[name] for name in ("time", "ended", "as_of", "horizon")}


def souring():
    """Young loans of which far too many go bad, from a system with another word for the open ones."""
    book = running_book(6_000, seed=1, months=18)
    fates = book.fates.with_columns(pl.col("ever_bad") | (pl.int_range(pl.len()) % 2 == 0))
    return as_seen(book.applications, fates).with_columns(pl.col("status").replace({"Current": "Running"}))


@cache
def job_on_the_book(client):
    return finish(client, submit(client, **SPEC, reference={"sex": "male"}, train=upload(client, ROWS)))
