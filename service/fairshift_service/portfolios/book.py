"""A portfolio's stored decisions, outcomes and records as tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import polars as pl
from sqlalchemy import select

from fairshift.model import Model
from fairshift.tables import column_key
from fairshift.tables.frames import series_of
from fairshift.tables.names import literal_name
from fairshift.tables.read import whole_columns
from fairshift_service.models.store import find_model
from fairshift_service.portfolios.schemas import USUAL_MARGIN, PortfolioSettings
from fairshift_service.portfolios.store import settings_of
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import DecisionRow, OutcomeRow, PortfolioModelRow, PortfolioRow
from fairshift_service.storage.tables import ModelRow
from fairshift_service.web.abandoning import stop_if_abandoned

_BATCH_ROWS = 10_000  # as Python objects, some tens of megabytes
_OF_DECISIONS = {
    **dict.fromkeys(("model_id", "action", "by", "model_action"), pl.String),
    **dict.fromkeys(("in_shadow", "in_trial", "drawable"), pl.Boolean),
    **dict.fromkeys(("approval_chance", "risk", "loss"), pl.Float64),
    "day": pl.Int32,
}
_OF_OUTCOMES = {"status": pl.String, "final": pl.String, "ended": pl.Int32, "known": pl.Int32}


@dataclass(frozen=True, kw_only=True)
class Book:
    portfolio: PortfolioRow
    """As it was before the rows were read, so they are at least as late as its revision."""
    settings: PortfolioSettings
    model_id: str
    models: dict[str, Model]
    margins: dict[str, float]
    """Of each model's trial."""
    rows: pl.DataFrame
    """As `Ledger.of` takes them."""
    records: pl.DataFrame
    """Each under the reading rules of the model that scored it."""


def load_book(
    database: Database,
    name: str,
    columns: Callable[[Model], list[str]],
    check: Callable[[int, int], None] | None = None,
) -> Book:
    """`columns` gives the names that a model knows. With `check`, which is told the rows and columns so far, every
    other column comes too."""
    query = select(
        *(getattr(DecisionRow, column) for column in _OF_DECISIONS),
        *(getattr(OutcomeRow, column) for column in _OF_OUTCOMES),
        DecisionRow.record,
    )
    query = query.outerjoin(OutcomeRow).where(DecisionRow.portfolio == name).execution_options(yield_per=_BATCH_ROWS)
    schema, models, names = _OF_DECISIONS | _OF_OUTCOMES, dict[str, Model](), dict[str, str]()
    parts, cells = [pl.DataFrame(schema=schema)], []
    with database.read() as session:

        def model_of(model_id: str) -> Model:
            if model_id not in models:
                models[model_id] = Model.from_bytes(ModelRow.find(session, model_id).file)
                for column in columns(models[model_id]):
                    names.setdefault(column_key(column), column)
            return models[model_id]

        portfolio = PortfolioRow.find(session, name)
        model_of(model_id := find_model(session, portfolio.target).id)
        with_trial = PortfolioModelRow.portfolio == name, PortfolioModelRow.margin.is_not(None)
        margins: dict[str, Any] = {
            each.model_id: each.margin for each in session.scalars(select(PortfolioModelRow).where(*with_trial))
        }
        if trial := settings_of(portfolio).trial:
            margins[model_id] = trial.margin
        for batch in session.connection().execute(query).partitions():
            stop_if_abandoned()
            *figures, texts = zip(*batch, strict=True)
            rows = pl.DataFrame(dict(zip(schema, figures, strict=True)), schema=schema).with_row_index()
            for (own_id,), own in rows.group_by("model_id", maintain_order=True):
                model, records = model_of(own_id), [orjson.loads(texts[place]) for place in own["index"].to_list()]
                spellings = _spellings(records, names, whole=check is not None)
                if check is not None:
                    check(sum(map(len, parts)) + len(own), len(names))
                parts.append(own.drop("index"))
                cells.append(model.rules.apply(pl.DataFrame(list(_columns(records, spellings)))))
    return Book(
        portfolio=portfolio,
        settings=settings_of(portfolio),
        model_id=model_id,
        models=models,
        margins=dict.fromkeys(models, USUAL_MARGIN) | margins,
        rows=pl.concat(parts),
        records=pl.DataFrame(whole_columns(iter(cells))),
    )


def _spellings(records: Sequence[dict[str, Any]], names: dict[str, str], *, whole: bool) -> dict[str, list[str]]:
    """For each column, how these records spell its name: the exact way first. `names` gains the new columns."""
    found: dict[str, list[str]] = {}
    for spelling in dict.fromkeys(name for layout in dict.fromkeys(map(tuple, records)) for name in layout):
        if whole or column_key(spelling) in names:
            own = found.setdefault(name := names.setdefault(column_key(spelling), literal_name(spelling)), [])
            own.insert(0 if spelling == name else len(own), spelling)
    return found


def _columns(records: Sequence[dict[str, Any]], spellings: dict[str, list[str]]) -> Iterator[pl.Series]:
    for name, (first, *others) in spellings.items():
        values = [record.get(first) for record in records]
        for other in others:
            values = [each.get(other) if value is None else value for value, each in zip(values, records, strict=True)]
        yield series_of(name, values)
