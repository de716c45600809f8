"""The crossed groups, beside a verdict that takes each protected column by itself."""

from fairshift.report import Gaps
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import group_name, number, percent


def crossed(view: ReportView) -> Section | None:
    rows = view.selection_rate_rows
    if (gaps := rows.metrics.crossed) is None:
        return None
    finding = (
        "The verdict takes each protected column by itself, so it does not cover their combinations. They are measured "
        f'here, on {rows.phrase}. To hold them to the limit, set combine to "crossed".'
    )
    return Section(id="crossed", title="Crossed groups", findings=[finding], tables=[crossed_table(gaps)])


def crossed_table(gaps: Gaps) -> Table:
    known = [each for each in gaps.groups if None not in each.group.values()]
    others = sum(each.rows for each in gaps.groups) - sum(each.rows for each in known)
    largest = (
        f"The largest gap in approval rate is {number(gaps.risk_difference, gaps.risk_difference_interval)}, and the "
        f"lowest impact ratio is {number(gaps.impact_ratio, gaps.impact_ratio_interval)}."
    )
    note = "A group of too few rows has no ratio, and is in neither figure."
    return Table(
        title=f"Decisions by {' × '.join(known[0].group)}",
        lead="" if gaps.risk_difference is None else largest,
        headings=["Group", "Rows", "Approved", "Impact ratio"],
        rows=[
            [
                group_name(each.group),
                f"{each.rows:,}",
                percent(each.selection_rate, each.selection_rate_interval),
                number(each.impact_ratio, each.impact_ratio_interval),
            ]
            for each in known
        ],
        note=f"{note} {others:,} rows lack a value, or are in a group too small to name." if others else note,
        is_open=True,
    )
