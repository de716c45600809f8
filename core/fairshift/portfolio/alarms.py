"""A portfolio's alarms. Each is a test on a few windows of recent months, which is made again at every month's end.

An alarm is open while its test fails, so it closes by itself. The chance of a false one is divided over the windows and
over two years of monthly looks, by Bonferroni's rule.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairshift.evaluation.backtest import expectation_error, judge_count
from fairshift.evaluation.drift import drift_of_counts
from fairshift.evaluation.metrics import Predictions
from fairshift.evidence.groups import Groups
from fairshift.features.values import day_text
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.portfolio.ledger import Ledger, Progress, first_day, last_day
from fairshift.report.portfolio import Alarm, AlarmCode
from fairshift.spec import ReviewOptions
from fairshift.wording import say

LOOKS = 25
"""Two years' ends of months, and today."""
# Of a false alarm about the gap, over all those looks.
_FALSE_ALARMS = 0.01
# In calendar months, up to the look's. The short ones see a sudden change, and the long ones serve a small lender.
_VINTAGES, _LATELY, _RECENT_MONTHS = (3, 6, 12, None), 3, (1, 2, 4, 12)
# The usual threshold from which a stability index is looked into.
_LEAST_PSI = 0.1
# The earlier loans' level starts from the risks' own, with the weight of this many bad loans.
_PRIOR_BAD_LOANS = 10
# Halfway from no change to twice the odds. Risks that are off by less are the backtest's to tell of.
_LEAST_RATIO = 1.4
# The test of drift is made for one look at 1 in 1,000, which this brings to about 1 in 200 over them all.
_STRICTER_DRIFT = 5

Finding = dict[str, Any]
"""The values that an alarm's message is worded from."""
Test = Callable[[int], Finding | None]
"""From a month to what was wrong at its end, if anything."""


def standing(code: AlarmCode, test: Test, looks: Sequence[int]) -> list[Alarm]:
    """The alarm, if the test fails at the latest of these months."""
    if not looks or (found := test(looks[-1])) is None:
        return []
    place = len(looks) - 1
    while place and test(looks[place - 1]):
        place -= 1
    return [Alarm(code=code, since=day_text(first_day(looks[place])), message=say(f"alarm.{code}", **found))]


@dataclass(frozen=True, kw_only=True)
class BadLoanTest:
    """More loans have gone bad than was to be expected: of the latest vintages, of all, or of any vintage lately.

    Where the portfolio's earlier loans did better than their risks, those set the level. Cautious risks would otherwise
    hide a change.
    """

    loans: Ledger
    expected: Floats
    """The most that the model allows for each one's chance of going bad within its horizon."""
    training_bad_loans: float | None
    has_end_dates: bool

    def __call__(self, month: int) -> Finding | None:
        loans, now = self.loans, self.loans.progress(last_day(month))
        made = loans.months <= month
        for vintages in _VINTAGES:
            own = made & (loans.months > month - (vintages or np.inf))
            if found := self._excess(now, own, now.is_bad & own, now.passed * own):
                return found | {"vintages": vintages, "lately": None}
        if self.has_end_dates and loans.is_timed.all():
            then = loans.progress(last_day(month - _LATELY))
            if found := self._excess(now, made, now.is_bad & ~then.is_bad, now.passed - then.passed):
                return found | {"vintages": None, "lately": _LATELY}
        return None

    def _excess(self, now: Progress, own: Bools, is_bad: Bools, shares: Floats) -> Finding | None:
        """`is_bad` and `shares` are the part of the loans' progress so far that lies in the window."""
        observed, expected = int(is_bad.sum()), float(shares @ self.expected)
        if not expected:
            return None
        error = expectation_error(self.training_bad_loans, expected / self.expected[own].sum())
        earlier = int(now.is_bad.sum()) - observed + _PRIOR_BAD_LOANS
        level = earlier / (max(float(now.seen @ self.expected) - expected, 0) + _PRIOR_BAD_LOANS)
        tests = LOOKS * (len(_VINTAGES) + 1)
        for mean, its_error in (expected, error), (level * expected, math.hypot(error, earlier**-0.5)):
            if observed >= _LEAST_RATIO * mean and judge_count(observed, mean, 0.0, its_error, tests) == "worse":
                return {"observed": observed, "expected": mean}
        return None


@dataclass(frozen=True, kw_only=True)
class DriftTest:
    """An input has moved from the population that the model was made for."""

    model: Model
    counts: dict[int, list[Floats]]
    """For each month and input, the applicants in each of its strata."""

    def __call__(self, month: int) -> Finding | None:
        for months in _RECENT_MONTHS:
            recent = [each for own, each in self.counts.items() if month - months < own <= month]
            counts = [np.sum(column, 0) for column in zip(*recent, strict=True)]
            shifts = drift_of_counts(
                self.model.document.profile,
                self.model.encoder,
                counts,
                counts[0].sum(),
                least_psi=_LEAST_PSI,
                windows=_STRICTER_DRIFT * len(_RECENT_MONTHS),
            )
            if drifted := [each for each in shifts if each.drifted]:
                return {"months": months, "columns": [each.name for each in drifted], "psi": drifted[0].psi}
        return None


@dataclass(frozen=True, kw_only=True)
class GapTest:
    """The gap between groups is surely beyond the limit."""

    decisions: Predictions
    months: Ints
    groups: Groups
    options: ReviewOptions
    in_shadow: bool

    def __call__(self, month: int) -> Finding | None:
        criterion, limit = self.options.fairness, self.options.limit
        for months in _RECENT_MONTHS:
            recent = self.decisions.take(np.flatnonzero((self.months > month - months) & (self.months <= month)))
            if (measure := recent.measure(criterion, self.groups)) is None:
                continue
            pairs = recent.compare(measure)
            if (gap := pairs.disparity()) and pairs.lower(_FALSE_ALARMS / LOOKS / len(_RECENT_MONTHS)) > limit:
                shown = {"gap": criterion.shown(gap), "limit": criterion.shown(limit), "metric": criterion.metric_title}
                behind = self.groups.name(int(measure.low[pairs.excess(limit).argmax()]) % measure.group_count)
                return shown | {"months": months, "group": behind, "in_shadow": self.in_shadow}
        return None
