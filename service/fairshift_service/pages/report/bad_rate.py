"""The delivered model's bad rate: its range, what would narrow it, and how it moves with the odds of the declined and
with the cut-off."""

from collections.abc import Iterator, Sequence

from fairshift.report import BadRate, CutOff, Report
from fairshift_service.pages.report.content import Figure, Limit, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.policy import PROFIT, money_scale
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import NO_VALUE, RATE, against, number, percent, ranged, remarks, within


def bad_rate(view: ReportView) -> Section | None:
    report, rate = view.report, view.report.bad_rate
    if rate is None:
        return None
    old_rate = report.incumbent.bad_outcome_rate if report.incumbent else None
    trade = [report.against_incumbent.summary] if report.against_incumbent else []
    findings = [rate.summary, *trade, *_break_even(report, rate, old_rate), *_lottery(report, rate)]
    if rate.observed is not None:
        which = "already have an outcome, {} went bad{}"
        if report.book and report.book.projected:
            which = "got a loan, {} go bad{}, with the open loans projected"
        findings.append(
            f"Of the model's approvals that {which.format(percent(rate.observed), view.within)}. "
            "They are a selection, so that is not the model's bad rate."
        )
    # Where the declined are not known, the odds touch few rows, and a flat curve would suggest that they do not matter.
    if not rate.by_odds or report.swap_set is None:
        return Section("bad-rate", "Bad loans", findings, gist="What the bad rate rests on")
    rows = [[_odds(each.odds), percent(each.bad_rate)] for each in rate.by_odds]
    table = Table("Bad rate by the odds of the declined", ["Odds", f"Bad rate{view.within}"], rows, in_card=False)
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
    if rate.most_odds:
        caption += f" The old score reproduces the old decisions, so the range ends at {_odds(rate.most_odds)}."
    if old_rate is not None:
        caption += f" The dashed line is the old policy's bad rate, {percent(old_rate)}."
    if rate.basis != "assumed":
        caption += " The curve is modelled; the measured rate above need not lie on it."
    return Curve(
        "If the declined are riskier than they look",
        caption,
        points,
        x_label="The declined's odds of going bad, over their look-alikes'",
        y_label=f"This model's bad rate{within(rate.horizon)}",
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
        yield "That is at the model's own cut-off, where it approves another share than the old policy did."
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
            "keep each applicant's chance of approval, and train again once those loans have outcomes. That gives "
            "their part of the bad rate to ±1 point."
        )


def _odds(odds: float) -> str:
    """To two digits, which is as well as they are known, and never with an exponent."""
    return f"{float(f'{odds:.2g}'):g}"


def cut_offs(view: ReportView) -> Section | None:
    risk, choices = view.report.risk, view.report.cut_offs
    if risk is None or not choices:
        return None
    who = "rows like the training rows" if risk.basis == "training_only" else "all applicants"
    findings = [
        f"The model's risk is its chance of a bad outcome, and averages {percent(risk.mean)} over {who}. "
        + risk.assumption,
        "The verdict is about the delivered cut-off alone. To use another, train again with its approval rate as "
        "`selection_rate`.",
    ]
    if view.is_for_profit:
        findings.append("Each applicant has their own cut-off. Those below are for a loan of the median gain and loss.")
    gist = "What approving more or fewer would do"
    return Section("cut-offs", "Other cut-offs", findings, tables=[_cut_offs_table(view, choices)], gist=gist)


def _cut_offs_table(view: ReportView, choices: Sequence[CutOff]) -> Table:
    bases = list(dict.fromkeys(each.basis for each in choices))  # a lottery may have too few rows for some cut-offs
    money = view.report.money

    def cells(each: CutOff) -> dict[str, str | None]:
        assumed = "assumed: " if len(bases) > 1 and each.basis == "assumed" else ""
        return {
            "Points": None if each.points is None else f"{each.points:,} or more",
            "Score": f"above {number(each.score)}" if each.points is None else None,
            "Remark": remarks({"delivered": each.delivered, "beyond the limit": view.is_beyond(each.gap)}),
            "Approved": percent(each.approval_rate),
            "Risk at the cut-off": percent(each.risk),
            f"Bad rate{view.within}": assumed + ranged(RATE, each.bad_rate, each.bad_rate_range, keep=each.delivered),
            PROFIT: ranged(money_scale(money, each.profit), each.profit, each.profit_range) if money else None,
            view.metric: NO_VALUE if each.gap is None else against(view.criterion.shown(each.gap), view.limit.value),
        }

    notes = [_about_bad_rates(view, basis) for basis in sorted(bases, key=lambda basis: basis == "assumed")]
    note = " ".join([*notes, "The gaps are estimates, with no allowance for sampling error."])
    tones = ["chosen" if each.delivered else "not_met" if view.is_beyond(each.gap) else "" for each in choices]
    return Table.of("For each cut-off", map(cells, choices), label_columns=2, tones=tones, note=note, is_open=True)


def _about_bad_rates(view: ReportView, basis: str) -> str:
    """They may rest on more than the risks do, such as a test set, or on other odds."""
    interval, rate = f"with {view.level} intervals", view.report.bad_rate
    if basis == "assumed" and view.report.swap_set and rate and rate.declined_odds:
        return (
            f"An assumed bad rate takes odds of {rate.declined_odds:.3g} for the declined. Its range, in "
            f"brackets, is from their doing as well as approved look-alikes to their {view.at_worst}."
        )
    if basis == "random_approvals" and view.spec.get("approval_chance"):
        interval += f", widened to let those who had no chance do anywhere up to {view.at_worst}"
    return {
        "assumed": "A bad rate's range, in brackets, assumes no hidden selection.",
        "test": f"The bad rates are measured on the test rows, {interval}.",
        "random_approvals": f"The bad rates are estimated from the random approvals, {interval}.",
        "training_only": f"The bad rates, {interval}, are for rows like the training rows, and not for the population.",
    }[basis]
