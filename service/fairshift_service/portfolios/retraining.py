"""A portfolio's book as a data set, and the spec that trains on it."""

from dataclasses import replace

import numpy as np
import polars as pl

from fairshift.evidence.book import longest_horizon, usual_horizon
from fairshift.features.values import day_text
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.portfolio.applicants import without_strays
from fairshift.portfolio.ledger import Ledger, horizon_of
from fairshift.portfolio.monitoring import LATE_DAYS
from fairshift.report import Caution, LabelValue
from fairshift.spec import Spec, stored_options
from fairshift.tables import Limits, Table, as_days, as_numbers, column_key, flags_as_numbers
from fairshift.tables.frames import series_of
from fairshift_service.datasets.store import Prepared
from fairshift_service.errors import Conflict
from fairshift_service.portfolios.book import load_book
from fairshift_service.portfolios.schemas import TrainingSet
from fairshift_service.storage.database import Database
from fairshift_service.storage.portfolio_tables import PortfolioDatasetRow, PortfolioRow
from fairshift_service.storage.tables import SHARED, Json

_DECISION, _CHANCE, _TIME, _ENDED = "final_decision", "approval_chance", "decided_on", "ended_on"
# What the model's spec says of its own training table, and not of the policy.
_OF_THE_OLD_TABLE = {
    *("ignore", "allow_inputs", "weight", "open_loans", "horizon", "random_approval", "approval_chance"),
    *("declined_odds", "population_shares", "test_is_population", "chosen_among"),
}
# So few of the running loans may be missing from the extract whose day is taken. Their outcomes are inferred.
_MOST_STALE_SHARE = 0.02
# More approved applicants than this seldom turn their loan down. The extracts then leave out loans that are running.
_MOST_UNNAMED_SHARE = 1 / 3
# In months. A job counts ages by the calendar, and from the middle of a month where dates give no day.
_AGE_MARGIN = 0.6


def make_training_set(database: Database, name: str, limits: Limits) -> TrainingSet:
    book = load_book(database, name, _named_columns, limits.check_shape)
    model = book.models[book.model_id]
    kept, rows, warnings = _applicants_by_extract(Ledger.of(book.rows, book.models), model)
    has_ended = rows.is_loan & (rows.ends <= rows.as_of)
    is_open = rows.is_loan & ~has_ended & ~np.isnan(rows.known) & ~_stale(rows, rows.as_of)
    if blank := (rows.is_loan & ~has_ended & ~is_open).sum():
        warnings.append(Caution.of("statuses_left_blank", loans=blank, as_of=day_text(rows.as_of)))
    records, strays = without_strays(model, book.records[kept])
    frame = _table(records, rows, model, has_ended, is_open)

    spec = _spec(model, frame, rows.as_of, has_open_loans=bool(is_open.any()))
    ages = rows.age_on(rows.as_of)[has_ended | is_open] - _AGE_MARGIN
    # An earlier round may have had to shorten the horizon, which grows back as the book ages.
    furthest = max(book.models.values(), key=lambda each: horizon_of(each) or 0)
    warnings += strays + _settle_horizon(spec, model, furthest, ages, has_open_loans=bool(is_open.any()))
    if absent := _drop_absent(spec, frame):
        warnings.append(Caution.of("options_dropped", options=absent))
    unread = Spec.restore(spec).unread()
    spec = {name: value for name, value in spec.items() if name not in unread and value is not None}

    table = Table(frame=frame, notes=[], rules=model.document.rules.model_copy(update={"settled": False}))
    prepared = Prepared.of(table, f"{name}, as of {day_text(rows.as_of)}")
    with database.write() as session:
        PortfolioRow.find(session, name, lock=SHARED)
        dataset_id = prepared.add(database, session).id
        session.add(PortfolioDatasetRow(dataset_id=dataset_id, portfolio=name))
    return TrainingSet(id=dataset_id, spec=spec, rows=len(frame), warnings=warnings)


def _applicants_by_extract(everyone: Ledger, model: Model) -> tuple[Ints, Ledger, list[Caution]]:
    """Those who had been decided by the day of the book, in order of application, and their places in the ledger."""
    if not np.isfinite(everyone.as_of):
        raise Conflict("no_outcomes.none")
    as_of = _day_of_book(everyone)
    if (everyone.known < everyone.days).any() and not model.provenance.spec.get("time"):
        # These are old applications, which were dated when they were sent.
        everyone = replace(everyone, days=np.minimum(everyone.days, as_of))
    kept = np.flatnonzero((everyone.days <= as_of) & ~everyone.undecided)
    kept = kept[np.argsort(everyone.days[kept], kind="stable")]
    rows, warnings = replace(everyone.take(kept), as_of=as_of), []
    if (unnamed := (rows.is_loan & np.isnan(rows.known)).sum()) > _MOST_UNNAMED_SHARE * rows.is_loan.sum():
        raise Conflict("no_outcomes.few_named", loans=unnamed, approved=rows.is_loan.sum())
    if not rows.is_loan.any():
        raise Conflict("no_outcomes.none")
    if len(rows) < len(everyone):
        counts = {"later": (everyone.days > as_of).sum(), "undecided": everyone.undecided[everyone.days <= as_of].sum()}
        warnings.append(Caution.of("applicants_left_out", as_of=day_text(as_of), **counts))
    return kept, rows, warnings


def _table(records: pl.DataFrame, rows: Ledger, model: Model, has_ended: Bools, is_open: Bools) -> pl.DataFrame:
    """The records, with what the portfolio knows of each in the columns of a running book."""
    statuses = np.select([has_ended & rows.is_bad, has_ended, is_open], [0, 1, 2], 3)
    labels = [*model.label_values.classes, _pending_label(model) if is_open.any() else None, None]
    # A person's decision was no draw. But one who turned down a loan of the lot leaves only its outcome unknown.
    approved = rows.finally_approved | rows.by_lot
    chances = np.where((rows.overridden | rows.referred) & ~rows.by_lot, approved, rows.chances)
    ends = np.where(has_ended, np.maximum(rows.ends, rows.days), np.nan)
    added = [
        _dates(model.provenance.spec.get("time") or _TIME, rows.days),
        pl.Series(_DECISION, np.where(approved, "approved", "declined")),
        pl.Series(_CHANCE, chances),
        series_of(model.label, labels).gather(statuses),
        _dates(model.provenance.spec.get("ended") or _ENDED, ends),
    ]
    taken = {column_key(column.name) for column in added}
    own = [_typed(column, model) for column in records if column_key(column.name) not in taken]
    return pl.DataFrame([*(column for column in own if column.count()), *added])


def _spec(model: Model, frame: pl.DataFrame, as_of: float, *, has_open_loans: bool) -> Json:
    """The model's policy, on that table."""
    trained, (bad, good) = stored_options(model.provenance.spec), model.label_values.classes
    spec = {name: value for name, value in trained.items() if name not in _OF_THE_OLD_TABLE}
    spec |= {"algorithm": "rflearn1", "features": model.encoder.names, "unlabelled": "unselected"}
    spec |= {"positive_label": good, "negative_label": bad, "pending_label": _pending_label(model)}
    spec["incumbent"] = _DECISION
    if trained.get("time") or has_open_loans:  # or else the dates are only those of the calls
        spec |= {"time": trained.get("time") or _TIME, "as_of": day_text(as_of)}
    if frame[_CHANCE].cast(pl.Float64).is_between(0, 1, closed="none").any():
        spec["approval_chance"] = _CHANCE
    return spec


def _settle_horizon(spec: Json, model: Model, furthest: Model, ages: Floats, *, has_open_loans: bool) -> list[Caution]:
    """Give the spec the `furthest` model's horizon if the loans are old enough, and move its ceiling to match."""
    warnings = []
    spec["horizon"] = horizon = horizon_of(furthest) if spec.get("ended") or has_open_loans else None
    if (horizon or has_open_loans) and 0 < (longest := longest_horizon(ages)) < (horizon or np.inf):
        spec["horizon"] = usual_horizon(ages) or longest
        warnings.append(Caution.of("shorter_horizon", horizon=spec["horizon"], own=horizon))
    if spec.get("max_bad_rate") and spec["horizon"] != horizon_of(model):
        timing = furthest.document.timing or [1.0]
        new, old = (
            timing[min(months or len(timing), len(timing)) - 1] for months in (spec["horizon"], horizon_of(model))
        )
        if not furthest.document.timing or not 0 < (ceiling := spec["max_bad_rate"] * new / (old or np.inf)) < 1:
            raise Conflict("no_outcomes.ceiling")
        spec["max_bad_rate"] = ceiling
        warnings.append(Caution.of("ceiling_moved", ceiling=ceiling))
    return warnings


def _named_columns(model: Model) -> list[str]:
    named = Spec.restore(stored_options(model.provenance.spec)).named_columns()
    return [*(each.name for each in model.inputs), *(name for names in named.values() for name in names)]


def _stale(rows: Ledger, day: float) -> np.ndarray:
    """The loans that were running when they were last named, well before this day."""
    return np.asarray(rows.is_loan & np.isnan(rows.ends) & (rows.known < day - LATE_DAYS))


def _day_of_book(rows: Ledger) -> float:
    """A data set has one day for all its statuses: that of the latest extract which leaves out few running loans. Taken
    as running on a later day, they would age as good loans."""
    days = np.unique(rows.known[~np.isnan(rows.known)])[::-1]
    for day in days.tolist():
        running = rows.is_loan & ~np.isnan(rows.known) & (rows.days <= day) & ~(rows.ends <= day)
        if _stale(rows, day).sum() <= _MOST_STALE_SHARE * running.sum():
            return float(day)
    return float(days[-1])


def _pending_label(model: Model) -> LabelValue:
    """Of the labels' own type where it can be, so that the next model predicts in that too."""
    values = model.label_values
    numbers = [each for each in values.classes if not isinstance(each, bool | str)]
    return values.pending[0] if values.pending else min(*numbers, 0) - 1 if numbers else "(running)"


def _dates(name: str, days: Floats) -> pl.Series:
    return pl.Series(name, days, nan_to_null=True).cast(pl.Int32).cast(pl.Date)


def _typed(column: pl.Series, model: Model) -> pl.Series:
    """An input in the model's own type, whichever way each caller sent it."""
    known = next((each for each in model.inputs if each.name == column.name), None)
    if known is None or known.words or known.other_words:
        return column
    if known.type == "category":
        return column.cast(pl.String).cast(pl.Categorical) if column.dtype == pl.String else column
    if known.type == "date":
        return _dates(column.name, as_days(column))
    numbers = as_numbers(flags_as_numbers(column) if known.flag else column)
    return pl.Series(column.name, numbers, nan_to_null=True)


def _drop_absent(spec: Json, frame: pl.DataFrame) -> list[str]:
    """Take out the options whose columns no decision needed, and the records therefore lack. Returns their names."""
    held, named = {column_key(each.name): each for each in frame}, Spec.restore(spec).named_columns()
    absent = [
        name for name in ("incumbent_score", "monitor") if any(column_key(each) not in held for each in named[name])
    ]
    if any(
        (column := held.get(column_key(each))) is None or column.has_nulls() for each in named["gain"] + named["loss"]
    ):
        absent += ["gain", "loss"]
    if "monitor" in absent:
        monitored = set(map(column_key, named["monitor"]))
        for option in ("bands", "reference", "group_probabilities"):
            spec[option] = {key: each for key, each in spec.get(option, {}).items() if column_key(key) not in monitored}
    spec["categorical"] = [name for name in named["categorical"] if column_key(name) in held]
    for name in absent:
        del spec[name]
    return absent
