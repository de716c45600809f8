"""Generated loan applicants: a known population, and an approval rule that makes a biased sample of it."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.special import expit

from fairshift.errors import InputError
from fairshift.evidence.times import DAYS_IN_MONTH

_REGIONS = np.array(["north", "east", "south", "west", "centre"])
# The share that the old scorecard approves, and how much of its score is the underwriter's own whim.
_APPROVAL_RATE, _WHIM = 0.5, 0.05
# The shares of a book's loans that are still open, and of arrears whose date the bureau lacks.
_OPEN_LOANS, _UNDATED_ARREARS = 0.05, 0.1
_PURPOSES = np.array(["car", "home", "education", "business", "other"])
# A running book's loans are for three years. A bad one's age when it goes bad is gamma with this shape and scale, in
# months, and a good one is paid off early with this chance each month.
_TERM, _AGE_AT_DEFAULT, _EARLY_PAYMENT, _HORIZON = 36, (2.5, 6.0), 0.015, 24
_EXTRACT = date(2025, 12, 31)
_DECISIONS, _STATUSES = ["declined", "approved"], ["Paid off", "Charged off"]


@dataclass(frozen=True)
class LoanApplicants:
    """The tables of one generated lender."""

    train: pl.DataFrame
    """The approved among `rows` applicants, with their outcomes."""
    applicants: pl.DataFrame
    """All of those applicants, with an outcome only for the approved."""
    population: pl.DataFrame
    """Other applicants, without outcomes."""
    test: pl.DataFrame
    """Yet other applicants, all with outcomes, so a figure on them is the true one up to sampling error."""
    spec: dict[str, Any]


@dataclass(frozen=True)
class RunningBook:
    """One generated lender's book, on the day of an extract."""

    applications: pl.DataFrame
    """With the date `applied_on`, the `old_score`, the `decision`, and for the approved a `status` and, unless that is
    "Current", the date `ended_on`."""
    fates: pl.DataFrame
    """For the same rows, what no lender knows: the `months` that a loan would last, whether it would be `ever_bad`, and
    whether `bad` within the horizon."""
    test: pl.DataFrame
    """Other applicants, each with the status that a loan would have at the horizon."""
    spec: dict[str, Any]


def loan_applicants(
    rows: int = 20_000, seed: int = 0, *, policy: Literal["soft", "cut_off"] = "soft"
) -> LoanApplicants:
    """Three independent draws of `rows` applicants, and the loans that an old policy made to the first.

    Women here earn less and work part-time more often, so the women who were approved look more like the men. A model
    that is fair on the approved is therefore unfair on all who apply.

    Parameters
    ----------
    rows : int
    seed : int
    policy : {"soft", "cut_off"}
        With "soft" every applicant had some chance of approval, and women were asked for more. With "cut_off" an old
        scorecard approved the better half and nobody else, as a lender's does.

    Returns
    -------
    LoanApplicants
        `train`, `applicants`, `population`, `test`, and a `spec` to train with.

    Examples
    --------
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(1_000, policy="cut_off")
    >>> len(loans.applicants), len(loans.train)
    (1000, 500)
    """
    rng = np.random.default_rng(seed)
    everyone = _draw(rows, rng)
    woman = (everyone["sex"] == "female").to_numpy()
    merit, luck = _merit(everyone), rng.random(rows)
    if policy == "soft":
        approved = pl.Series(luck < 0.05 + 0.9 * expit(np.where(woman, 1.2 * merit, 0.9 + 0.6 * merit)))
    elif policy == "cut_off":
        score = _old_score(everyone, luck)
        approved = pl.Series(score > np.quantile(score, 1 - _APPROVAL_RATE))
    else:
        raise InputError("invalid_option.policy", field="policy", policy=policy)
    return LoanApplicants(
        train=everyone.filter(approved),
        applicants=everyone.with_columns(pl.when(approved).then(pl.col("repaid"))),
        population=_draw(rows, rng).drop("repaid"),
        test=_draw(rows, rng),
        spec={"label": "repaid", "positive_label": "yes", "protected": ["sex"]},
    )


def loan_book(year: int, rows: int = 12_000) -> pl.DataFrame:
    """One year's applications as a lender's system would export them.

    These are the applicants of `loan_applicants` under a hard cut-off, with an identifier, a date, the old `decision`,
    and a `status` that is empty for the declined and "Current" for a loan that is still open. `months_since_arrears`
    has a bureau's codes: −9 for "never in arrears" and −8 for "date unknown".

    Examples
    --------
    >>> from fairshift.synthetic import loan_book
    >>> loan_book(2024, 1_000)["status"].unique().sort().to_list()
    [None, 'Charged off', 'Current', 'Paid off']
    """
    rng = np.random.default_rng([year, rows])
    applicants = loan_applicants(rows, seed=year, policy="cut_off").applicants
    late, repaid = applicants["late_payments"].to_numpy(), pl.col("repaid")
    months = np.where(rng.random(rows) < _UNDATED_ARREARS, -8, rng.integers(1, 1 + 72 // np.maximum(late, 1)))
    days = np.datetime64(f"{year}-01-01") + np.sort(rng.integers(365, size=rows))
    return applicants.select(
        pl.format(f"A{year}-{{}}", pl.int_range(1, rows + 1)).alias("application_id"),
        pl.Series("applied_on", days),
        pl.exclude("repaid"),
        months_since_arrears=pl.Series(np.where(late == 0, -9, months)),
        decision=_text(_DECISIONS, applicants["repaid"].is_not_null().to_numpy()),
        status=pl.when(repaid.is_not_null() & pl.Series(rng.random(rows) < _OPEN_LOANS))
        .then(pl.lit("Current"))
        .otherwise(repaid.replace({"yes": "Paid off", "no": "Charged off"})),
    )


def running_book(rows: int = 20_000, seed: int = 0, *, months: int = 48, as_of: date = _EXTRACT) -> RunningBook:
    """The applications of the `months` up to `as_of`, of which an old score approved half. Many loans still run.

    Examples
    --------
    >>> from fairshift.synthetic import running_book
    >>> book = running_book(1_000)
    >>> book.applications["status"].unique().sort().to_list(), book.spec["horizon"]
    ([None, 'Charged off', 'Current', 'Paid off'], 24)
    """
    rng = np.random.default_rng(seed)
    (applicants, fates), (others, their_fates) = _with_fates(rows, rng), _with_fates(rows, rng)
    applied = np.datetime64(as_of) - np.sort(rng.integers(int(months * DAYS_IN_MONTH), size=rows))[::-1]
    approved = (applicants["old_score"] > applicants["old_score"].median()).to_numpy()
    applicants = applicants.select(pl.Series("applied_on", applied), pl.all(), decision=_text(_DECISIONS, approved))
    spec = {
        "label": "status",
        "positive_label": "Paid off",
        "negative_label": "Charged off",
        "pending_label": "Current",
    }
    spec_of_book = {"time": "applied_on", "ended": "ended_on", "horizon": _HORIZON, "incumbent_score": "old_score"}
    of_old_policy = {"unlabelled": "unselected", "incumbent": "decision", "selection_rate": _APPROVAL_RATE}
    return RunningBook(
        applications=as_seen(applicants, fates, as_of),
        fates=fates,
        test=others.with_columns(status=_text(_STATUSES, their_fates["bad"].to_numpy())),
        spec={**spec, "protected": ["sex"], **spec_of_book, **of_old_policy},
    )


def as_seen(applications: pl.DataFrame, fates: pl.DataFrame, as_of: date = _EXTRACT) -> pl.DataFrame:
    """The applications of a running book, with the `status` and `ended_on` that these fates give on that day."""
    end = applications["applied_on"] + pl.duration(days=pl.lit(fates["months"] * DAYS_IN_MONTH).cast(pl.Int64))
    is_loan, status = pl.col("decision") == "approved", _text(_STATUSES, fates["ever_bad"].to_numpy())
    return applications.with_columns(
        status=pl.when(is_loan & (end <= as_of)).then(status).when(is_loan).then(pl.lit("Current")),
        ended_on=pl.when(is_loan & (end <= as_of)).then(end),
    )


def _with_fates(rows: int, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame]:
    everyone = _draw(rows, rng)
    ever_bad = (everyone["repaid"] == "no").to_numpy()
    ends = np.where(ever_bad, rng.gamma(*_AGE_AT_DEFAULT, rows), rng.exponential(1 / _EARLY_PAYMENT, rows))
    fates = {"months": np.minimum(ends, _TERM), "ever_bad": ever_bad, "bad": ever_bad & (ends <= _HORIZON)}
    points = pl.Series("old_score", np.rint(600 + 40 * _old_score(everyone, rng.random(rows))).astype(np.int64))
    return everyone.drop("repaid").with_columns(points), pl.DataFrame(fates)


def _merit(applicants: pl.DataFrame) -> np.ndarray:
    income, debt = applicants["income"].to_numpy(), applicants["debt_ratio"].to_numpy()
    return np.asarray(np.log(income / 40_000) / 0.45 - 2 * (debt - 0.3))


def _old_score(applicants: pl.DataFrame, luck: np.ndarray) -> np.ndarray:
    return np.asarray(_merit(applicants) - 0.4 * applicants["late_payments"].to_numpy() + _WHIM * luck)


def _draw(rows: int, rng: np.random.Generator) -> pl.DataFrame:
    """The numbers here are invented, to give plausible columns and a plain model with a gap of about 0.2."""
    woman = rng.random(rows) < 0.45
    age = np.clip(np.rint(19 + rng.gamma(4, 5.5, rows)), 19, 75)
    part_time = rng.random(rows) < np.where(woman, 0.45, 0.1)
    self_employed = ~part_time & (rng.random(rows) < np.where(woman, 0.08, 0.2))
    earning = rng.normal(size=rows) + 0.015 * (age - 41) - 0.6 * woman - 0.4 * part_time + 0.35
    years = np.rint(np.minimum(rng.gamma(2, 3.5, rows), age - 18))
    debt = rng.beta(2.5, 6, rows)
    late = rng.poisson(0.25 + debt)
    amount = rng.normal(size=rows) + 0.3 * earning
    owner = rng.random(rows) < expit(0.05 * (age - 41) + 0.5 * earning)
    purpose = rng.integers(len(_PURPOSES), size=rows)
    lines = rng.poisson(3, rows)
    odds = 0.35 + 1.4 * earning - 5 * (debt - 0.3) + 0.08 * (years - 7) - 0.55 * late - 0.4 * amount
    odds += 0.5 * owner - 0.4 * (purpose == 3) - 0.9 * (debt > 0.45) * (amount > 0.5)
    return pl.DataFrame(
        {
            "sex": _text(["male", "female"], woman),
            "age": age.astype(np.int64),
            "income": np.round(40_000 * np.exp(0.45 * earning), -1),
            "employment": _text(["full-time", "part-time", "self-employed"], part_time + 2 * self_employed),
            "years_employed": years.astype(np.int64),
            "debt_ratio": debt.round(2),
            "late_payments": late,
            "credit_lines": lines,
            "housing": _text(["rents", "owns"], owner),
            "loan_amount": np.round(9_000 * np.exp(0.5 * amount), -2),
            "purpose": _text(_PURPOSES, purpose),
            "region": _text(_REGIONS, rng.integers(len(_REGIONS), size=rows)),
            "repaid": _text(["no", "yes"], rng.random(rows) < expit(odds)),
        }
    )


def _text(names: Any, codes: Any) -> pl.Series:
    return pl.Series(names).gather(codes.astype(np.int64))
