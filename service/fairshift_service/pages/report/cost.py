"""The first screen's answer on cost: bad loans first, then Gini and accuracy. A few points of accuracy can hide a bad
rate that has doubled."""

from collections.abc import Iterator

from fairshift.report import Estimate, Performance, PolicyComparison
from fairshift_service.pages.report.content import Answer, Figure, Table
from fairshift_service.pages.report.performance import assumption, beside_plain
from fairshift_service.pages.report.strips import Mark, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import percent, signed_points

# Approval rates further apart than this move a bad rate by themselves.
_SAME_RATE = 0.02
# A bad rate of so many times the plain model's, or a Gini below this share of its, is too much to leave to a table.
_MANY_TIMES, _LITTLE_LEFT = 1.5, 0.5


def cost(view: ReportView) -> Answer:
    performance, trade = view.report.performance, view.report.against_incumbent
    scope = "Measured" if performance is None else "On the sample" if view.is_for_the_sample else "Expected"
    headings = [scope, MODELS["model"], MODELS["plain"], "Change"]
    beside = "At its own cut-off, beside" if trade and trade.cut_off_moved else "Beside"
    table = Table(f"{beside} the plain model, which has no fairness limit", headings, beside_plain(view))
    if performance is None:
        return Answer("The cost on new applicants is not known.", assumption(view), table=table)
    if trade is None:
        detail = " ".join([*_like_for_like(view), *_heavy_costs(performance)])
        return Answer(_against_plain(view, performance), detail, table=table, small_print=assumption(view))
    detail = " ".join([trade.summary, *_heavy_costs(performance)])
    small_print = " ".join([assumption(view), *_like_for_like(view)])
    return Answer(_against_old_policy(view, trade), detail, _bad_loans(view, trade), table, small_print)


def _against_old_policy(view: ReportView, trade: PolicyComparison) -> str:
    best, worst = trade.new_bad_rate_range
    if best > trade.old_bad_rate:
        return "It makes more bad loans than the old policy."
    if "may_be_worse_than_incumbent" in view.warning_codes:
        where = "At its own cut-off it" if trade.cut_off_moved else "It"
        return f"{where} may make many more bad loans than the old policy."
    if worst < trade.old_bad_rate:
        return "It makes fewer bad loans than the old policy."
    return "It may make fewer bad loans than the old policy, or more."


def _against_plain(view: ReportView, performance: Performance) -> str:
    own, plain = performance.bad_rate, performance.unconstrained.bad_rate
    change = performance.minus_unconstrained.bad_rate
    if own is None or plain is None or change is None:
        return f"{'This' if own is None else 'The plain'} model approves no one, so bad rates cannot be compared."
    subject = ("On the sample, the bad rate" if view.is_for_the_sample else "The bad rate") + view.within
    low, high = change.range or change.interval
    if change.range:
        return f"{subject} is {_points_from(change)} the plain model's."
    if low > 0 or high < 0:
        verb = "rises" if low > 0 else "falls"
        return f"{subject} {verb} from the plain model's {percent(plain.estimate)} to {percent(own.estimate)}."
    return f"{subject} is about {percent(own.estimate)}, and the plain model's {percent(plain.estimate)}."


def _points_from(change: Estimate) -> str:
    ends = change.range or change.interval
    low, high = (signed_points(abs(end)).lstrip("+") for end in ends)
    if ends[0] >= 0:
        return f"{low} to {high} points above"
    return f"{high} to {low} points below" if ends[1] <= 0 else f"from {low} points below to {high} above"


def _heavy_costs(performance: Performance) -> Iterator[str]:
    """Wide ranges overlap, and would hide these. Each must be beyond sampling error."""
    plain, change = performance.unconstrained, performance.minus_unconstrained
    going_by = "By the single estimates, its" if performance.accuracy.range else "Its"
    if performance.bad_rate and plain.bad_rate and change.bad_rate and change.bad_rate.interval[0] > 0:
        own, other = performance.bad_rate.estimate, plain.bad_rate.estimate
        if own >= _MANY_TIMES * other > 0:
            yield f"{going_by} bad rate is {own / other:.1f} times the plain model's."
    if performance.auc and plain.auc and change.auc and change.auc.interval[1] < 0:
        own, other = 2 * performance.auc.estimate - 1, 2 * plain.auc.estimate - 1
        if own < _LITTLE_LEFT * other:
            yield f"{going_by} Gini is less than half the plain model's, so it has lost most of its power to rank."


def _like_for_like(view: ReportView) -> Iterator[str]:
    models = view.selection_rate_rows.models
    own, plain = models["model"].selection_rate, models["plain"].selection_rate
    if own and plain and abs(own - plain) > _SAME_RATE:
        side, effect = ("more", "raises") if own > plain else ("fewer", "lowers")
        yield f"It approves {side} applicants than the plain model, which {effect} a bad rate by itself."


def _bad_loans(view: ReportView, trade: PolicyComparison) -> Figure:
    best, worst = trade.new_bad_rate_range
    strips = [
        Strip(MODELS["old"], [Mark(trade.old_bad_rate, series="old")]),
        Strip("New, at best", [Mark(best)]),
        Strip("New, at worst", [Mark(worst, series="worst")]),
    ]
    caption = f"At the old policy's approval rate{', not its own' if trade.cut_off_moved else ''}."
    title = f"Bad{view.within}" if view.horizon else "Loans that go bad"
    return Strips(title, caption, strips, as_bars=True, in_percent=True)
