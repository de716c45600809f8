"""A running book: how old each loan is, when it ended, and what that settles of its outcome at a horizon."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
from scipy.special import bdtrc

from fairshift.errors import InputError
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.times import DAYS_IN_MONTH, read_days
from fairshift.features.values import day_text
from fairshift.numerics.arrays import Bools, Floats
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.spec import MOST_HORIZON, ReviewOptions, Spec
from fairshift.tables.dates import day_number

# Bad loans end early and good ones run on, so the loans that have ended are a biased sample. With up to this share
# still open, their bad rate is too high by at most a ninth.
MOST_OPEN_SHARE = 0.1
# The last months before a horizon are known from the loans that have passed it. Fewer would show too few go bad.
LEAST_MATURE_LOANS = 200
_USUAL_MATURE_SHARE = 0.1
_USUAL_HORIZONS = 6, *range(12, MOST_HORIZON + 1, 12)
# Systems write 9999-12-31 or the like for "has not ended".
NEVER_ENDED = day_number(date(9000, 1, 1))
# A book that is still running has loans start or end every few weeks, so a latest date further than this from the
# dates before it is a slip. Taken for the day of the extract, it would make every open loan look old.
_MOST_DAYS_ALONE = 93
# The last loans of a closed book end far apart, but not ten years.
_MOST_DAYS_ALONE_AT_THE_END = 3_653
# Loans of under a month have ended a fifteenth as often as those of 3 to 12 months, if they end evenly, and a few are
# withdrawn at once. Clearly more than these shares says that they are older than they look.
_MOST_NEW_ENDS, _MOST_OF_OLDER_ENDS, _CLEAR = 0.03, 0.25, 0.001
# Below this many loans that should be open, having none may be chance.
_LEAST_MISSING_LOANS = 20


def date_book(rows: Evidence, frame: pl.DataFrame, spec: Spec, *, table: str) -> tuple[Evidence, Spec]:
    """A job's rows with their ages, and its spec with the horizon settled. A book whose loans have nearly all ended
    needs neither, unless the spec asks."""
    loans = rows.take(rows.is_loan)  # the rows have no inputs yet, so this is cheap
    if spec.open_loans == "like_ended" or not (has_many_open(loans) or spec.ended or spec.horizon or spec.as_of):
        return rows, spec
    if spec.time is None:
        raise InputError("open_loans.undated", field="time", open=loans.is_open.sum(), loans=len(loans))
    rows = with_ages(rows, frame, spec, spec.ended, table=table)
    loans = rows.take(rows.is_loan)
    if expected := expected_open_loans(loans):
        raise InputError("open_loans.missing", field="ended", expected=expected)
    if spec.horizon and not spec.ended and not loans.is_open.any():
        raise InputError("invalid_horizon.all_ended", field="ended", horizon=spec.horizon)
    if spec.horizon is None and not loans.is_open.any():
        return rows if spec.ended else replace(rows, ages=None), spec
    ages = np.asarray(loans.ages)
    horizon, longest = spec.horizon or usual_horizon(ages), longest_horizon(ages)
    if horizon is None or horizon > longest:
        raise InputError(
            "invalid_horizon.too_long",
            field="horizon",
            horizon=horizon,
            longest=longest,
            least=LEAST_MATURE_LOANS,
            name=spec.time,
        )
    return rows, spec.model_copy(update={"horizon": horizon})


def has_many_open(loans: Evidence) -> bool:
    return bool(loans.is_open.any() and loans.relative_weights @ loans.is_open > MOST_OPEN_SHARE * len(loans))


def with_ages(
    rows: Evidence, frame: pl.DataFrame, options: ReviewOptions, ended: str | None, *, table: str
) -> Evidence:
    """Fill in each loan's age on the day of the extract and, with the column `ended`, at its end."""
    assert rows.days is not None
    loans, starts = rows.is_loan, rows.days

    def refuse(faults: Bools, key: str, field: str) -> None:
        if faults.any():
            name = ended if field == "ended" else options.time
            raise InputError(key, field=field, row=int(faults.argmax()) + 1, table=table, name=name)

    refuse(loans & np.isnan(starts), "invalid_date.no_start", "time")
    ends = np.full(len(rows), np.nan)
    if ended is not None:
        ends = read_days(frame, ended, field="ended", table=table)
        ends = np.where(ends >= NEVER_ENDED, np.nan, ends)
        refuse(rows.known & np.isnan(ends), "invalid_date.no_end", "ended")
        refuse(rows.is_open & ~np.isnan(ends), "invalid_date.end_of_open_loan", "ended")
        refuse(~loans & ~np.isnan(ends), "invalid_date.end_without_status", "ended")
    refuse(loans & _are_quarters(starts), "invalid_date.too_coarse", "time")
    refuse(rows.known & _are_quarters(ends), "invalid_date.too_coarse", "ended")
    starts_by_month, ends_by_month = _are_months(starts), _are_months(ends)
    began, finished = _in_months(starts, starts_by_month), _in_months(ends, ends_by_month)
    # A date that gives only its month may lie anywhere in it.
    is_coarse = starts_by_month or ends_by_month
    refuse(
        np.floor(finished) < np.floor(began) if is_coarse else ends < starts, "invalid_date.end_before_start", "ended"
    )
    if options.as_of is None:
        as_of = _latest_day(np.fmax(starts, ends), ends_by_month if ended else starts_by_month)
        alone = _isolated(
            np.fmax(starts, ends), _MOST_DAYS_ALONE if rows.is_open.any() else _MOST_DAYS_ALONE_AT_THE_END
        )
        refuse(alone & (ends > starts), "invalid_date.isolated", "ended")
        refuse(alone, "invalid_date.isolated", "time")
    else:
        as_of = day_number(options.as_of)
        refuse(_month_starts(starts, starts_by_month) > as_of, "invalid_date.after_as_of", "time")
        refuse(_month_starts(ends, ends_by_month) > as_of, "invalid_date.after_as_of", "ended")
    # Where both columns give months, so does an age: an end in the month of the extract counts as seen.
    ages = np.maximum((_in_months(np.array([as_of]), starts_by_month and ends_by_month) - began).round(6), 0)
    if (
        options.as_of is None
        and ended is None
        and rows.is_open.any()
        and _look_too_young(ages[loans], rows.known[loans])
    ):
        raise InputError("invalid_date.needs_as_of", field="as_of", table=table, day=day_text(as_of))
    durations = None if ended is None else np.clip((finished - began).round(6), 0, ages)
    return replace(rows, as_of=day_text(as_of), ages=ages, durations=durations)


def expected_open_loans(loans: Evidence) -> float | None:
    """For a book from which the open loans seem to have been taken out: how many its oldest loans show there should
    be."""
    if loans.ages is None or loans.durations is None or loans.is_open.any() or not len(loans):
        return None
    oldest = np.sort(loans.durations[loans.ages >= np.quantile(loans.ages, 1 - _USUAL_MATURE_SHARE)])
    expected = float((1 - np.searchsorted(oldest, loans.ages, side="right") / len(oldest)).sum())
    return expected if expected > max(MOST_OPEN_SHARE * len(loans), _LEAST_MISSING_LOANS) else None


def longest_horizon(ages: Floats, least_loans: float = LEAST_MATURE_LOANS) -> int:
    """The most whole months that this many loans are old enough for; 0 if there are fewer."""
    return 0 if len(ages) < least_loans else int(np.sort(ages)[-int(np.ceil(least_loans))])


def usual_horizon(ages: Floats, least_loans: float = LEAST_MATURE_LOANS) -> int | None:
    longest = longest_horizon(ages, max(least_loans, _USUAL_MATURE_SHARE * len(ages)))
    return max((months for months in _USUAL_HORIZONS if months <= longest), default=None)


def outcomes_within(rows: Evidence, horizon: int) -> Floats:
    """1 for a loan that did not go bad within the horizon, 0 for one that did, and NaN where the dates leave it
    open."""
    assert rows.ages is not None
    labels, is_bad = np.where(rows.is_open & (rows.ages >= horizon), 1.0, rows.labels), rows.labels == 0
    if rows.durations is None:
        return np.where(is_bad & (rows.ages > horizon), np.nan, labels)
    return np.where(is_bad & (rows.durations > horizon), 1.0, labels)


def _are_months(days: Floats) -> bool:
    """Every date is the first of a month, or every one the last."""
    days = days[~np.isnan(days)]
    return bool(len(days)) and any((_month_starts(days + shift, True) == days + shift).all() for shift in (0, 1))


def _are_quarters(days: Floats) -> bool:
    """The dates give only the quarter or the year."""
    if not _are_months(days):
        return False
    months = np.unique(np.floor(_in_months(days[~np.isnan(days)], by_month=True)))
    return len(months) > 1 and not (np.diff(months) % (3 if len(months) > 2 else 12)).any()


def _look_too_young(ages: Floats, has_ended: Bools) -> bool:
    """The newest loans have ended far too often for their age, as when lending stopped well before the extract."""
    newest, older = has_ended[ages < ages.min() + 1], has_ended[(ages >= 3) & (ages < 12)]
    usual = max(_MOST_NEW_ENDS, _MOST_OF_OLDER_ENDS * older.mean() if len(older) else 0)
    return bool(bdtrc(newest.sum() - 1, len(newest), usual) < _CLEAR)


def _month_starts(days: Floats, by_month: bool) -> Floats:
    """The first day that each date may stand for."""
    if not by_month:
        return days
    starts = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, starts.astype(float))


def _in_months(days: Floats, by_month: bool) -> Floats:
    """Calendar months since 1970, with the day as a fraction. A date that gives only its month is the middle of it."""
    months = np.nan_to_num(days).astype("datetime64[D]").astype("datetime64[M]").astype(float)
    fractions = 0.5 if by_month else (days - _month_starts(days, True)) / DAYS_IN_MONTH
    return np.where(np.isnan(days), np.nan, months + fractions)


def _latest_day(days: Floats, by_month: bool) -> float:
    latest = np.datetime64(int(np.nanmax(days)), "D")
    return float(((latest.astype("datetime64[M]") + 1).astype("datetime64[D]") - 1 if by_month else latest).astype(int))


def _isolated(days: Floats, most_gap: int) -> Bools:
    """The few latest dates, if a long gap parts them from the rest."""
    dated = np.sort(days[~np.isnan(days)])
    latest = dated[-max(LEAST_ROWS, len(dated) // 1_000) :]
    return np.asarray(days > latest[:-1][np.diff(latest) > most_gap].min(initial=np.inf))
