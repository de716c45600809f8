"""A portfolio's decisions and outcomes as arrays, and how far its loans had come on any day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from fairshift.evidence.times import DAYS_IN_MONTH
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Progress:
    """How far each loan had come on one day. The shares are of its chance of going bad within the horizon."""

    is_bad: Bools
    unsettled: Bools
    """Still open and short of the horizon, as far as is known."""
    seen: Floats
    """The share that had passed by the day on which its status was last known."""
    passed: Floats
    """The share that had passed by the latest extract. It is more for a loan which that extract left out."""


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """One row for each applicant. Dates are days since 1970, and what is not known is NaN."""

    models: Sequence[Model]
    model: Ints
    """The place in `models` of the one that scored the applicant."""
    days: Floats
    in_shadow: Bools
    in_trial: Bools
    """The applicant came while a lot was being drawn."""
    drawable: Bools
    """No stated rule or referral keeps them out of a lot."""
    model_approves: Bools
    approved: Bools
    referred: Bools
    """These two are the answer that was given."""
    by_lot: Bools
    chances: Floats
    risks: Floats
    losses: Floats
    finally_approved: Bools
    undecided: Bools
    is_loan: Bools
    """Approved in the end, and not known to have turned the loan down."""
    is_bad: Bools
    ends: Floats
    known: Floats
    """The day of the latest extract that gave the loan's status."""
    as_of: float
    """The day of the latest extract of all."""

    @classmethod
    def of(cls, rows: pl.DataFrame, models: dict[str, Model]) -> Self:
        """`rows` have each decision's `model_id`, `day`, `in_shadow`, `in_trial`, `drawable`, `model_action`, `action`,
        `by`, `approval_chance`, `risk` and `loss`; and its outcome's `status`, `final`, `ended` and `known`."""

        def flags(condition: pl.Expr) -> Bools:
            return rows.select(condition.fill_null(False)).to_series().to_numpy()

        def numbers(name: str) -> Floats:
            return rows[name].cast(pl.Float64).to_numpy()

        # A loan's status shows that it was made, whatever a decision says.
        has_status = pl.col("status").is_not_null()
        final = pl.when(has_status).then(pl.lit("approve")).otherwise(pl.coalesce("final", "action"))
        known = np.where(flags(has_status), numbers("known"), np.nan)
        return cls(
            models=list(models.values()),
            model=rows["model_id"].cast(pl.Enum(list(models))).to_physical().to_numpy(),
            days=numbers("day"),
            **{name: flags(pl.col(name)) for name in ("in_shadow", "in_trial", "drawable")},
            model_approves=flags(pl.col("model_action") == "approve"),
            approved=flags(pl.col("action") == "approve"),
            referred=flags(pl.col("action") == "refer"),
            by_lot=flags(pl.col("by") == "trial"),
            chances=numbers("approval_chance"),
            risks=numbers("risk"),
            losses=numbers("loss"),
            finally_approved=flags(final.is_in(["approve", "not_taken_up"])),
            undecided=flags(final == "refer"),
            is_loan=flags(final == "approve"),
            is_bad=flags(pl.col("status") == "bad"),
            ends=numbers("ended"),
            known=known,
            as_of=float(np.fmax.reduce(known, initial=-np.inf)),
        )

    def __len__(self) -> int:
        return len(self.days)

    def take(self, rows: Ints | Bools) -> Self:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        taken: dict[str, Any] = {name: each[rows] for name, each in arrays.items() if isinstance(each, np.ndarray)}
        return replace(self, **taken)

    @cached_property
    def months(self) -> Ints:
        return months_of(self.days)

    @cached_property
    def incumbent_approves(self) -> Bools:
        return self.in_shadow & self.approved & ~self.by_lot

    @cached_property
    def overridden(self) -> Bools:
        return ~self.referred & (self.finally_approved ^ self.approved)

    @cached_property
    def horizons(self) -> Floats:
        """In months, and infinite for a whole life. Each loan has that of its own model's risk."""
        return np.array([horizon_of(each) or np.inf for each in self.models])[self.model]

    @cached_property
    def is_timed(self) -> Bools:
        """Its model knows at what ages loans go bad."""
        return np.array([bool(each.document.timing) for each in self.models])[self.model]

    def by_model(self) -> Iterator[tuple[Model, Bools]]:
        for place, model in enumerate(self.models):
            if (own := self.model == place).any():
                yield model, own

    def share_by(self, ages: Floats) -> Floats:
        """The share of a loan's risk that has passed at this age, by its model's timing. Without one, all of it may."""
        shares = np.ones(len(self))
        for model, own in self.by_model():
            if timing := model.document.timing:
                shares[own] = np.interp(ages[own], np.arange(len(timing) + 1), [0, *timing])
        return shares

    def age_on(self, days: Floats | float) -> Floats:
        return np.fmax((days - self.days) / DAYS_IN_MONTH, 0)

    def progress(self, day: float = np.inf) -> Progress:
        """Of rows that are loans, as extracts up to this day would have shown them."""
        day = min(day, self.as_of)
        has_ended, age = self.ends <= day, self.age_on(np.minimum(self.known, day))
        seen, passed = self.share_by(age), self.share_by(self.age_on(day))
        # A status is final once the loan has ended. But if extracts leave out running loans, counting the ended ones to
        # the latest day would give them more than their share of the time.
        running = ~has_ended & ~np.isnan(self.known)
        up_to_date = seen[running].sum() / passed[running].sum() if passed[running].any() else 1.0
        return Progress(
            is_bad=self.is_bad & has_ended & (self.age_on(self.ends) <= self.horizons),
            unsettled=~has_ended & (age < self.horizons),
            seen=np.where(has_ended, passed * up_to_date, seen),
            passed=passed,
        )


def horizon_of(model: Model) -> int | None:
    return model.risk.horizon if model.risk else None


def months_of(days: Floats) -> Ints:
    """Calendar months since 1970."""
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_day(month: int) -> float:
    return float(np.datetime64(int(month), "M").astype("datetime64[D]").astype(int))


def last_day(month: int) -> float:
    return first_day(month + 1) - 1
