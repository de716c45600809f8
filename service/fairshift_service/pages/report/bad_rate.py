"""The delivered model's bad rate: its range, how it moves with the odds of the declined, and what would narrow it."""

from collections.abc import Iterator

from fairshift.report import BadRate, Report
from fairshift_service.pages.report.content import Figure, Limit, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import percent


def bad_rate(view: ReportView) -> Section | None:
    report, rate = view.report, view.report.bad_rate
    if rate is None:
        return None
    old_rate = report.incumbent.bad_outcome_rate if report.incumbent else None
    findings = [rate.summary, *_break_even(report, rate, old_rate), *_lottery(report, rate)]
    if rate.observed is not None:
        findings.append(
            f"Of the model's approvals that already have an outcome, {percent(rate.observed)} went bad. They are a "
            "selection, so that is not the model's bad rate."
        )
    # Where the declined are not known, the odds touch few rows, and a flat curve would suggest that they do not matter.
    if not rate.by_odds or report.swap_set is None:
        return Section("bad-rate", "Bad loans", findings, gist="What the bad rate rests on")
    rows = [[_odds(each.odds), percent(each.bad_rate)] for each in rate.by_odds]
    table = Table("Bad rate by the odds of the declined", ["Odds", "Bad rate"], rows)
    gist = "How risky the declined may be before the model loses to the old policy, and what would tell"
    return Section("bad-rate", "Bad loans", findings, [_by_odds(rate, old_rate)], [table], gist=gist)


def _by_odds(rate: BadRate, old_rate: float | None) -> Figure:
    points = [(each.odds, each.bad_rate) for each in rate.by_odds]
    ringed = next((point for point in points if point[0] == rate.declined_odds), None)
    even, crossing = rate.break_even_odds, None
    if old_rate is not None and even is not None and points[0][0] <= even <= points[-1][0]:
        crossing = (even, old_rate), f"break-even at {_odds(even)}"
    caption = (
        "At 1 the declined go bad as often as approved applicants who look the same. Lenders commonly assume 2 to 4."
    )
    if ringed:
        caption += " The ring marks the odds that this job used."
    if old_rate is not None:
        caption += f" The dashed line is the old policy's bad rate, {percent(old_rate)}."
    if rate.basis != "assumed":
        caption += " The curve is modelled; the measured rate above need not lie on it."
    return Curve(
        "If the declined are riskier than they look",
        caption,
        points,
        x_label="The declined's odds of going bad, over their look-alikes'",
        y_label="This model's bad rate",
        ringed=ringed,
        annotated=crossing,
        y_limit=None if old_rate is None else Limit(old_rate),
        in_percent=True,
        log_x=True,
    )


def _break_even(report: Report, rate: BadRate, old_rate: float | None) -> Iterator[str]:
    if old_rate is None or not rate.by_odds:
        return
    old, even = f"the old policy's {percent(old_rate)}", rate.break_even_odds
    if even is None:
        side = "below" if rate.by_odds[0].bad_rate < old_rate else "at or above"
        yield f"There are no break-even odds: whatever the odds of the declined, the estimate stays {side} {old}."
    elif even < 1:
        yield f"The break-even odds are {_odds(even)}: to match {old}, the declined must beat their look-alikes."
    else:
        yield (
            f"The break-even odds are {_odds(even)}: if the declined's odds of going bad are more than that many times "
            f"their look-alikes', the model's bad rate is above {old}."
        )
    if report.against_incumbent and report.against_incumbent.cut_off_moved:
        yield "These figures are at the model's own cut-off, where it approves another share than the old policy did."
    if rate.basis == "random_approvals" and rate.declined_odds is not None:
        yield f"The random approvals put the odds at {_odds(rate.declined_odds)}."


def _lottery(report: Report, rate: BadRate) -> Iterator[str]:
    if rate.basis != "assumed" or report.swap_set is None or not (swapped_in := report.swap_set.swapped_in.rows):
        return
    if rate.lottery_rows_needed is None:
        yield f"Even approving all {swapped_in:,} swap-ins would not give their part of the bad rate to ±1 point."
    else:
        yield (
            f"To narrow the range, approve about {rate.lottery_rows_needed:,} of the {swapped_in:,} swap-ins by lot, "
            "drawing among all the declined alike, and train again once those loans have outcomes. That gives their "
            "part of the bad rate to ±1 point."
        )


def _odds(odds: float) -> str:
    """To two digits, which is as well as they are known, and never with an exponent."""
    return f"{float(f'{odds:.2g}'):g}"
