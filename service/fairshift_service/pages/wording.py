"""The plain names of codes, and the way that figures are written: for the pages, the terminal and the app."""

import itertools
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from fairshift.criteria import CRITERIA
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import Interval
from fairshift.reporting.reservations import RESERVATIONS
from fairshift.spec import Product
from fairshift.wording import money

NO_VALUE = "–"
TOO_FEW = "too few rows"
TOO_WIDE = "too wide to tell"


class Term(NamedTuple):
    name: str
    meaning: str


STATUSES = {
    "met": Term("Met", "The fairness limit is met on the population"),
    "conditional": Term("Conditional", "Not a pass: the limit holds only if an unchecked assumption does"),
    "inconclusive": Term("Inconclusive", "The data does not show whether the fairness limit is met"),
    "not_met": Term("Not met", "The fairness limit is not met"),
}
BASES = {
    "population": Term(
        "Population rows",
        "Decisions were counted on the rows that were given as the population. The verdict reaches as far as those "
        "rows stand for the people who will be scored.",
    ),
    "test": Term(
        "Test rows",
        "Decisions were counted on test rows that were declared an unbiased sample of the population. The verdict "
        "is as good as that declaration.",
    ),
    "reweighted": Term(
        "Reweighted training rows",
        "The criterion could not be counted on the population itself. The training rows were weighted to resemble "
        "it, which corrects only for what the recorded columns tell of selection.",
    ),
    "inferred_outcomes": Term(
        "Inferred outcomes",
        "The criterion needs outcomes, and those without a loan have none. Theirs were inferred from approved "
        "applicants who look the same. If the declined would have done otherwise, the gap is another.",
    ),
    "shares": Term(
        "Population shares",
        "The training rows were weighted to match the given shares, which corrects only for what those shares tell of "
        "selection.",
    ),
    "worst_case": Term(
        "Worst case over weightings",
        "The figure is the worst over every weighting of the training rows within the radius ρ. "
        "A population further away than that is not covered.",
    ),
    "training_only": Term(
        "Training rows only",
        "The figure describes the sample alone. A model can look fair on a biased sample and be unfair on the "
        "population.",
    ),
}
ALARMS = {
    "bad_loans": "More bad loans",
    "input_drift": "The applicants have changed",
    "fairness_gap": "Gap beyond the limit",
}
TRIAL_STATES = {"drawing": "Drawing", "paused": "Paused", "stopped": "Stopped at its limit"}
OTHER_QUESTION = "another question than in training"
# A figure has three decimals, and up to six where fewer would hide a difference.
DIGITS = range(3, 7)
# More names would bury a sentence; a table has them all.
_MOST_NAMED = 4
# Characters of a name that only accompanies a figure.
_LONGEST_NAME = 20
# Below this a p-value underflows, and would be shown as an impossible 0.
_LEAST_P = 1e-300
LEARNERS = {
    "logistic": "Logistic regression",
    "boosted_trees": "Boosted trees",
    "mlp": "Neural network",
    "scorecard": "Scorecard",
}
ALGORITHMS = {
    "rflearn1": "RFLearn1",
    "rflearn2": "RFLearn2",
    "paper:lr": "The paper's LR",
    "paper:fairlr": "The paper's FairLR",
    "paper:wen": "The paper's kernel weights (Wen)",
    "paper:rflearn1": "The paper's RFLearn1",
    "paper:rflearn1-": "The paper's RFLearn1−",
    "paper:rflearn2": "The paper's RFLearn2",
    "paper:rflearn2-": "The paper's RFLearn2−",
}


def for_app() -> dict[str, object]:
    return {
        "statuses": {code: term._asdict() for code, term in STATUSES.items()},
        "criteria": {name: criterion.as_json() for name, criterion in CRITERIA.items()},
        "learners": LEARNERS,
        "algorithms": ALGORITHMS,
        "reservations": RESERVATIONS,
        "alarms": ALARMS,
        "trialStates": TRIAL_STATES,
        "otherQuestion": OTHER_QUESTION,
    }


def within(horizon: int | None) -> str:
    """The words that follow a bad rate or a risk, with a leading space. Empty for a loan's whole life."""
    return f" within {counted(horizon, 'month')}" if horizon else ""


def group_name(group: Mapping[str, str | None]) -> str:
    return "(group unknown)" if None in group.values() else " · ".join(map(str, group.values()))


def listed(names: Sequence[str]) -> str:
    """The first few, parted by semicolons because a user's names may hold commas."""
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")


def short(name: str) -> str:
    return clipped(name, _LONGEST_NAME)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def remarks(conditions: Mapping[str, object], separator: str = ", ") -> str:
    """Those whose condition holds."""
    return separator.join(remark for remark, holds in conditions.items() if holds)


def joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))


def when(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def number(value: float | None, interval: Interval | None = None, *, digits: int = DIGITS[0]) -> str:
    return written(f"{{:.{digits}f}}", value, interval)


def percent(value: float | None, interval: Interval | None = None) -> str:
    return written("{:.1%}", value, interval)


def rate(value: float | None, rows: int, interval: Interval | None = None) -> str:
    """A share of this many rows, or why the report withholds it."""
    return TOO_FEW if value is None and 0 < rows < LEAST_ROWS else percent(value, interval)


def amount(value: float | None, interval: Interval | None = None) -> str:
    """Money, in the unit of the job's gain and loss."""
    if value is None:
        return NO_VALUE
    return money(value) + (f" ({money(interval[0])} to {money(interval[1])})" if interval else "")


def formula(given: float | str | Product | dict[str, object] | None) -> str | None:
    """A gain or a loss, as a spec or a model gives it."""
    if given is None:
        return None
    product = Product.of(Product.model_validate(given) if isinstance(given, dict) else given)
    factor = [] if product.columns and product.times == 1 else [f"{product.times:.15g}"]
    return " × ".join([*product.columns, *factor])


def points(change: float) -> str:
    """The size of a change in a share."""
    return f"{abs(change) * 100:.1f} points"


def signed(change: float | None) -> str:
    return written("{:+z.3f}", change)


def signed_points(change: float | None) -> str:
    """A change in a share, in percentage points."""
    return written("{:+z.1f}", change and change * 100)


def gini(auc: float | None) -> str:
    """From the AUC, which every stored report has."""
    return NO_VALUE if auc is None else f"{2 * auc - 1:z.3f}"


def p_value(p: float | None) -> str:
    if p is None:
        return NO_VALUE
    return f"<{_LEAST_P:g}" if p < _LEAST_P else f"{p:.2g}"


def level(confidence: float) -> str:
    return f"{confidence * 100:g}%"


def against(value: float | None, limit: float, least: int = DIGITS[0]) -> str:
    """A figure that stands beside its limit."""
    return number(value, digits=beside_limit(value, limit, least))


def beside_limit(value: float | None, limit: float, least: int = DIGITS[0]) -> int:
    """Enough decimals that rounding does not hide which side of its limit a figure is on."""
    enough = (n for n in DIGITS if n >= least and value is not None and (round(value, n) - limit) * (value - limit) > 0)
    return next(enough, least)


def digits_apart(one: float | None, other: float | None) -> int:
    """Enough decimals that rounding makes no tie of two figures."""
    enough = (n for n in DIGITS if one is not None and other is not None and round(one, n) != round(other, n))
    return next(enough, DIGITS[0])


def width(text: str) -> int:
    """The room that a text takes, in characters. An East Asian one takes that of two."""
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in text)


def clipped(text: str, room: int) -> str:
    """For a page that must not grow with a user's names."""
    kept = sum(end <= room for end in itertools.accumulate(map(width, text)))
    return text if kept == len(text) else f"{text[: kept - 1].rstrip()}…"


def written(pattern: str, value: float | None, interval: Interval | None = None) -> str:
    if value is None:
        return NO_VALUE
    span = f" ({pattern.format(interval[0])} to {pattern.format(interval[1])})" if interval else ""
    return pattern.format(value) + span


class Scale(NamedTuple):
    """How a kind of estimate is written, and how wide its range may be before it says nothing."""

    write: Callable[[float], str]
    widest: float
    is_signed: bool = False
    """A range on one side of 0 still tells a gain from a loss, however wide it is."""

    def is_wide(self, ends: Interval) -> bool:
        return ends[1] - ends[0] > self.widest


# No lender could act on a bad rate or an accuracy that is known to no better than 15 points either way.
_WIDEST_RATE = 0.3
# This reaches from a scorecard that is too weak to use to an excellent one, as from 0.3 to 0.7.
_WIDEST_GINI = 0.4
# Such a gap between groups could be none, or a glaring one.
_WIDEST_GAP = 0.5
# In multiples of the profit. Such a range reaches from a loss to well over twice the estimate.
_WIDEST_PROFIT = 3
# Beside a profit of this size, the cents of a small end of its range are noise.
_WHOLE_PROFIT = 50

RATE, RATE_CHANGE = Scale(percent, _WIDEST_RATE), Scale(signed_points, _WIDEST_RATE, is_signed=True)
# These two take AUCs. A Gini is 2 AUC − 1.
GINI = Scale(gini, _WIDEST_GINI / 2)
GINI_CHANGE = Scale(lambda change: signed(2 * change), _WIDEST_GINI / 2, is_signed=True)
GAP = Scale(number, _WIDEST_GAP)
WHY_TOO_WIDE = (
    f"{TOO_WIDE.capitalize()}: the range spans over {_WIDEST_RATE * 100:g} points of a rate, {_WIDEST_GINI:g} of a "
    f"Gini, {_WIDEST_GAP:g} of a gap or {_WIDEST_PROFIT} times the profit, so it is left out with its estimate."
)


def profit_scale(*profits: float | None) -> Scale:
    """Money has no unit of its own, so a range is held against the largest of the profits that it stands beside."""
    largest = max(abs(each or 0) for each in profits)
    write = amount if largest < _WHOLE_PROFIT else lambda figure: amount(round(figure))
    return Scale(write, _WIDEST_PROFIT * largest, is_signed=True)


def ranged(scale: Scale, estimate: float | None, ends: Interval | None, *, keep: bool = False) -> str:
    """An estimate with its range: the one rule for a figure that is too wide to say anything.

    Such a figure loses its estimate, which would pass for sure. Its range goes too, unless that is itself the finding:
    because it settles the sign, or because the caller says to `keep` it, as for a policy's own bad rate.
    """
    if estimate is None:
        return NO_VALUE
    if ends is None:
        return scale.write(estimate)
    span = " to ".join(map(scale.write, ends))
    if not scale.is_wide(ends):
        return f"{scale.write(estimate)} ({span})"
    return span if keep or (scale.is_signed and ends[0] * ends[1] > 0) else TOO_WIDE
