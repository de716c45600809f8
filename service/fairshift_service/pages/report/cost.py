"""The first screen's answer on approvals, bad loans and profit: beside the old policy, or else the plain model.

It is of the delivered cut-off, since that is what would go live. Its headline holds over the whole of each range.
"""

from collections.abc import Iterator
from typing import NamedTuple

from fairshift.report import Estimate, Performance
from fairshift.report.policy import Money
from fairshift_service.pages.report.content import Answer, Table
from fairshift_service.pages.report.performance import assumption, delivered, quoted
from fairshift_service.pages.report.policy import PROFIT, profit, profit_change
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import NO_VALUE, RATE, RATE_CHANGE, percent, ranged, signed_points

# Approval rates further apart than this are not about the same, and move a bad rate by themselves.
_SAME_RATE = 0.02
# A bad rate of so many times the plain model's, or a Gini below this share of its, is too much to leave to a table.
_MANY_TIMES, _LITTLE_LEFT = 1.5, 0.5


class _BadRates(NamedTuple):
    own: Estimate
    other: str
    change: Estimate | None


def cost(view: ReportView) -> Answer:
    report, models = view.report, view.selection_rate_rows.models
    own, other, name = models["model"], models.get("plain"), MODELS["plain"]
    if report.incumbent and report.population:
        own, other, name = report.population, report.incumbent, MODELS["old"]
    own_rate, other_rate = own.selection_rate, other.selection_rate if other else None
    more = None if own_rate is None or other_rate is None else own_rate - other_rate
    rows = [["Approved", percent(own_rate), percent(other_rate), _in_points(signed_points(more))]]
    if rates := _bad_rates(view):
        figures = (
            quoted(RATE, rates.own, keep=True),
            rates.other,
            _in_points(quoted(RATE_CHANGE, rates.change, keep=True)),
        )
        rows.append([f"Bad rate{view.within}", *figures])
    if money := report.money:
        old_profit, change = profit(money, money.incumbent_profit), profit_change(money, money.over_incumbent)
        rows.append([PROFIT, profit(money, money.profit), old_profit, change])

    claims = [_on_approvals(own_rate, more, f"the {name.lower()}"), _on_bad_loans(view, rates), _on_profit(money)]
    # With no estimates the approval rates stand alone, and they may have been counted on the population.
    of_sample = view.is_for_the_sample and (bool(rates) or view.selection_rate_rows is view.row_sets["train"])
    scope = "On the sample" if of_sample else "Expected"
    return Answer(
        ("On the sample, it " if of_sample else "It ") + " ".join(filter(None, claims)),
        " ".join(_context(view, more)),
        tables=[Table(f"Beside the {name.lower()}", [scope, MODELS["model"], name, "Change"], rows)],
        small_print=" ".join(_small_print(view)),
        id="trade",
        topic=f"What does it approve, lose and earn{' beside the old policy' if report.incumbent else ''}?",
    )


def _in_points(change: str) -> str:
    return change if change == NO_VALUE else f"{change} points"


def _bad_rates(view: ReportView) -> _BadRates | None:
    report, performance = view.report, view.report.performance
    if performance is None or (own := delivered(report, performance).bad_rate) is None:
        return None
    if report.incumbent is None:
        plain = quoted(RATE, performance.unconstrained.bad_rate, keep=True)
        return _BadRates(own, plain, performance.minus_unconstrained.bad_rate)
    if rate := report.bad_rate:  # the figure that the warnings quote
        own = Estimate(estimate=rate.estimate, interval=(rate.low, rate.high))
    if (old := report.incumbent.bad_outcome_rate) is None:
        return _BadRates(own, NO_VALUE, None)
    low, high = own.bounds
    return _BadRates(own, percent(old), Estimate(estimate=own.estimate - old, interval=(low - old, high - old)))


def _on_approvals(rate: float | None, more: float | None, other: str) -> str:
    if rate == 0:
        return "approves nobody."
    if more is None:
        return f"approves {percent(rate)}."
    amount = "about as many as" if abs(more) <= _SAME_RATE else "more than" if more > 0 else "fewer than"
    return f"approves {amount} {other}."


def _on_bad_loans(view: ReportView, rates: _BadRates | None) -> str:
    if view.report.performance is None:
        return "Its bad rate on new applicants is not known."
    if rates is None or rates.change is None:
        return ""
    low, high = rates.change.bounds
    if low > 0 or high < 0:
        return f"Its bad rate is {'higher' if low > 0 else 'lower'}."
    if low == high:
        return "Its bad rate is the same."
    if "may_be_worse_than_incumbent" in view.warning_codes:
        return "Its bad rate may be lower, or much higher."
    return "Its bad rate may be lower or higher."


def _on_profit(money: Money | None) -> str:
    if money is None:
        return ""
    if money.profit.high < 0:
        return "It loses money."
    if (change := money.over_incumbent) is None:
        return "It makes a profit." if money.profit.low > 0 else "It may make a profit or a loss."
    if change.low > 0 or change.high < 0:
        return f"It earns {'more' if change.low > 0 else 'less'}."
    return "It may earn more or less."


def _context(view: ReportView, more: float | None) -> Iterator[str]:
    report, trade = view.report, view.report.against_incumbent
    if report.incumbent is None:
        yield "The old policy's decisions are not known, so it stands beside a plain model, with no fairness limit."
    differs = more is not None and abs(more) > _SAME_RATE
    if more and differs and report.performance and report.performance.bad_rate:
        yield f"Approving {'more raises' if more > 0 else 'fewer lowers'} a bad rate by itself."
    if trade and trade.cut_off_moved:
        is_higher = trade.new_bad_rate_range[0] > trade.old_bad_rate
        moved = ranged(RATE, trade.new_bad_rate, trade.new_bad_rate_range, keep=True)
        if differs or is_higher:
            side = "higher even at best: " if is_higher else ""
            yield f"At the old approval rate, where the verdict does not hold, its bad rate would be {side}{moved}."
    if report.performance:
        yield from _heavy_costs(report.performance)


def _heavy_costs(performance: Performance) -> Iterator[str]:
    """Wide ranges overlap, and would hide these. Each must be beyond sampling error."""
    plain, change = performance.unconstrained, performance.minus_unconstrained
    going_by = "If the declined do as assumed, its" if performance.accuracy.range else "Its"
    if performance.bad_rate and plain.bad_rate and change.bad_rate and change.bad_rate.interval[0] > 0:
        own, other = performance.bad_rate.estimate, plain.bad_rate.estimate
        if own >= _MANY_TIMES * other > 0:
            yield f"{going_by} bad rate is {own / other:.1f} times the plain model's."
    if performance.auc and plain.auc and change.auc and change.auc.interval[1] < 0:
        own, other = 2 * performance.auc.estimate - 1, 2 * plain.auc.estimate - 1
        if own < _LITTLE_LEFT * other:
            yield f"{going_by} Gini is less than half the plain model's, so it has lost most of its power to rank."


def _small_print(view: ReportView) -> Iterator[str]:
    yield assumption(view)
    if (rates := _bad_rates(view)) and RATE.is_wide(rates.own.bounds):
        yield "The bad rate's range is too wide for a single estimate."
    if "old_score_wanted" in view.warning_codes:
        yield "The old policy's score may narrow the range: give `incumbent_score`."
    if view.report.money:
        yield "Profit is over the loans' whole lives, if all who are approved borrow."
    else:
        yield "Profit is not known, since the job was not told what a loan earns and costs."
