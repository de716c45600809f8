"""What lies under a portfolio's first screen: its months, vintages, groups, overrides and drift."""

from collections.abc import Iterator

from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report.book import Vintage
from fairshift.report.portfolio import Month, Overrides
from fairshift_service.pages.report.audit import ABOUT_DRIFT, drift_size, drift_table
from fairshift_service.pages.report.book import backtest_section
from fairshift_service.pages.report.content import Cell, Figure, Section, Table
from fairshift_service.pages.report.curves import Line, Lines, VintageCurves
from fairshift_service.pages.report.portfolio import PortfolioView
from fairshift_service.pages.report.review import review_figure, review_tables
from fairshift_service.pages.report.strips import Mark, Strip, Strips
from fairshift_service.pages.report.view import View
from fairshift_service.pages.wording import (
    GAP,
    NO_VALUE,
    TOO_FEW,
    TOO_WIDE,
    group_name,
    listed,
    number,
    percent,
    rate,
    written,
)

_FINAL, _SHADOW = "Final decisions", "Model, in shadow"


def by_month(view: PortfolioView) -> Section | None:
    if not (months := [each for each in view.report.months if each.decisions]):
        return None
    metric, gaps = view.criterion.metric_title, [_gaps(view, each) for each in months]
    has_shadow = any(each.model_approval_rate is not None for each in months)

    def cells(each: Month, final: Mark, shadow: Mark) -> dict[str, str | None]:
        missing = NO_VALUE if each.disparity is None else TOO_WIDE
        row: dict[str, str | None] = {"Month": each.month, "Decisions": f"{each.decisions:,}"}
        row["Approved"] = rate(each.approval_rate, each.decisions)
        if view.final:
            row[metric] = missing if final.value is None else number(final.value, final.interval)
        if has_shadow:
            row["Model in shadow: approved"] = percent(each.model_approval_rate)
        if has_shadow and view.final:
            row[f"Model in shadow: {metric.lower()}"] = number(shadow.value)
        return row | {"Overrides": f"{each.overrides:,}"}

    rows = [cells(each, *own) for each, own in zip(months, gaps, strict=True)]
    findings, figures = [" ".join(_latest(view, months, gaps))], list(_month_figures(view, months, gaps))
    table = Table.of("Month by month", reversed(rows), is_open=not figures)
    return Section(
        "months", "Month by month", findings, figures, [table], unfold="Show each month", gist="Approvals and gaps"
    )


def _gaps(view: PortfolioView, month: Month) -> tuple[Mark, Mark]:
    """Of the final decisions and of the model's in shadow, as the criterion states them."""
    shown, interval = view.criterion.shown, month.disparity_interval
    if interval and GAP.is_wide(interval):
        return Mark(None), Mark(None)
    final, shadow = (Mark(None if gap is None else shown(gap)) for gap in (month.disparity, month.model_disparity))
    if interval:
        low, high = sorted(map(shown, interval))
        final = final._replace(interval=(low, high))
    return final, shadow


def _latest(view: PortfolioView, months: list[Month], gaps: list[tuple[Mark, Mark]]) -> Iterator[str]:
    if last := next((each for each in reversed(months) if each.approval_rate is not None), None):
        model = last.model_approval_rate
        shadow = "" if model is None else f", and the model would have approved {percent(model)}"
        yield f"In {last.month}, {last.decisions:,} applied. {percent(last.approval_rate)} were approved{shadow}."
    if view.final is None:
        return
    least = {each.month: each.disparity_interval[0] for each in months if each.disparity_interval}
    if beyond := [month for month, gap in reversed(least.items()) if view.final.is_beyond(gap)]:
        which = f"{len(beyond)} of {len(months)} months, last in {beyond[0]}" if len(beyond) > 1 else beyond[0]
        yield f"Taken alone, the gap in the final decisions is clearly beyond the limit in {which}."
    elif any(final.value is not None for final, _ in gaps):
        yield "In no month alone is the gap in the final decisions clearly beyond the limit."
    if any(each.disparity is not None and final.value is None for each, (final, _) in zip(months, gaps, strict=True)):
        yield "Where a month has too few applicants for its gap to say anything, that is left out."


def _month_figures(view: PortfolioView, months: list[Month], gaps: list[tuple[Mark, Mark]]) -> Iterator[Figure]:
    names = [each.month for each in months]
    approved = [
        Line(_FINAL, [Mark(each.approval_rate) for each in months], is_muted=True),
        Line(_SHADOW, [Mark(each.model_approval_rate) for each in months]),
    ]
    figures = [Lines("Approved", "The share of each month's applicants.", names, approved, in_percent=True)]
    if view.final:
        lines = [Line(_FINAL, [each for each, _ in gaps], is_muted=True), Line(_SHADOW, [each for _, each in gaps])]
        caption = (
            f"This is {view.criterion.metric_meaning}. The dashed line is the limit, and the final decisions have each "
            f"month's {view.level} interval."
        )
        figures.append(Lines(view.criterion.metric_title, caption, names, lines, y_limit=view.final.limit))
    return (each for each in figures if each.has_a_course)


def vintages(view: PortfolioView) -> Section | None:
    months = [each for each in view.report.months if each.loans]
    if not months or view.report.outcomes_as_of is None:
        return None
    rows = [
        [each.month, f"{each.loans:,}", *(_loans(count) for count in (each.observed_bad, each.expected_bad))]
        for each in reversed(months)
    ]
    title, test = "Vintages", view.report.backtest
    # Without the ages at which loans go bad, only the end is known.
    expected = "Expected in the end" if test and test.expectation == "whole_life" else "Expected by now"
    table = Table(title, ["Month of application", "Loans", f"Gone bad{view.within}", expected], rows)
    figures = list(_vintage_figures(months, expected))
    table.is_open, gist = not figures, "Each month's loans as they age, against what was expected"
    return Section("vintages", title, [], figures, [table], unfold="Show each vintage", gist=gist)


def _loans(count: float | None) -> str:
    return TOO_FEW if count is None else written("{:,.0f}", count)


def _vintage_figures(months: list[Month], expected: str) -> Iterator[Figure]:
    if aged := [each for each in months if each.curve]:
        caption = (
            "Each solid line is one month's loans, as far as all of them have been seen, and the newer the darker. For "
            "the months that are named, the dashed line is what was expected."
        )
        seen = [
            Vintage(period=each.month, loans=each.loans, curve=each.curve, months_seen=len(each.curve)) for each in aged
        ]
        # A little beyond the oldest, or the young ones would be lost in a corner.
        reach = max(len(each.curve) for each in aged) + 1
        curves = [each.expected_curve[:reach] for each in aged]
        yield VintageCurves(
            "Gone bad, by age", caption, seen, curves, x_label="Months since the application", in_percent=True
        )

    def shares(field: str) -> list[Mark]:
        return [Mark(None if each[field] is None else each[field] / each.loans) for each in months]

    lines = [Line("Gone bad", shares("observed_bad")), Line(expected, shares("expected_bad"), is_muted=True)]
    caption = "The share of each month's loans. The newest have had the least time."
    so_far = Lines(
        "Gone bad so far", caption, [each.month for each in months], lines, in_percent=True, is_tall=bool(aged)
    )
    if so_far.has_a_course:
        yield so_far


def backtest(view: PortfolioView) -> Section | None:
    if (test := view.report.backtest) is None or test.expected_bad is None:
        return None
    return backtest_section(test, view.final.group_name if view.final else group_name)


def final_groups(view: PortfolioView) -> Section | None:
    return _groups(view.final, "groups", "Groups: the decisions that stood")


def shadow_groups(view: PortfolioView) -> Section | None:
    return _groups(view.shadow, "shadow-groups", "Groups: the model, in shadow")


def _groups(view: View | None, anchor: str, title: str) -> Section | None:
    if view is None or not view.comparisons:
        return None
    findings = (
        ["The verdict compares the crossed groups; the tables take each column alone."] if view.is_crossed else []
    )
    return Section(
        anchor, title, findings, [review_figure(view)], review_tables(view), gist="Each against its reference"
    )


def overrides(view: PortfolioView) -> Section | None:
    if not view.report.overrides:
        return None
    (everyone, *groups), name = view.report.overrides, view.final.group_name if view.final else group_name
    up, down, referred = everyone.approved_instead or 0, everyone.declined_instead or 0, everyone.referred or 0
    findings = [
        "An override is a person's final decision against the answer that was given. It is known from the outcomes: "
        "their decision, or a loan to someone who was declined."
    ]
    if not (up or down or referred):
        return Section("overrides", "Overrides and referrals", findings, gist="None has been recorded")

    def cells(each: Overrides) -> dict[str, str | Cell | None]:
        row: dict[str, str | Cell | None] = {"Group": name(each.group) if each.group else "Everyone"}
        row["Decisions"] = f"{each.decisions:,}"
        row["Declines overturned"] = _overturned(each.approved_instead, each.rate_up)
        row["Approvals overturned"] = _overturned(each.declined_instead, each.rate_down)
        if referred:
            counts = each.referred, each.referred_approved, each.referred_declined
            row |= dict(zip(("Referred", "Then approved", "Then declined"), map(_loans, counts), strict=True))
        return row

    def figure(title: str, field: str, caption: str) -> Strips:
        strips = [Strip(name(each.group), [Mark(each[field])]) for each in groups if each[field] is not None]
        return Strips(title, caption, strips, as_bars=True, in_percent=True)

    figures = [
        figure("Declines overturned", "rate_up", "The share of each group's declines that a person approved."),
        figure("Approvals overturned", "rate_down", "The share of each group's approvals that a person declined."),
    ]
    note = f"These are counts, and no test: a difference may be chance. A share of under {LEAST_ROWS} is left out."
    table = Table.of("Overrides by group", map(cells, view.report.overrides), note=note, is_open=True)
    drawn = [each for each, count in zip(figures, (up, down), strict=True) if count and each.strips]
    gist = f"Declines overturned: {up:,}. Approvals overturned: {down:,}. Referred: {referred:,}"
    return Section("overrides", "Overrides and referrals", findings, drawn, [table], gist=gist)


def _overturned(count: int | None, share: float | None) -> str:
    return _loans(count) + ("" if share is None else f" ({percent(share)})")


def drift(view: PortfolioView) -> Section | None:
    if not (shifts := view.report.drift):
        return None
    rows = [
        [each.month, shift.name, drift_size(shift), number(shift.psi), number(shift.chance_psi)]
        for each in reversed(view.report.months)
        if (shift := each.drift)
    ]
    most = Table("The input that moved most", ["Month", "Column", "Drift", "PSI", "By chance"], rows, label_columns=3)
    gist = "No input has clearly moved, over all months together"
    if "input_drift" in view.alarms:
        gist = "The applicants have changed lately"
    elif moved := [each.name for each in shifts if each.drifted]:
        gist = f"Over all months together, these have moved: {listed(moved)}"
    findings = [ABOUT_DRIFT, "The first table is of all the applicants that the present model has scored."]
    return Section("drift", "Drift", findings, tables=[drift_table(shifts), most], unfold="Show each month", gist=gist)
