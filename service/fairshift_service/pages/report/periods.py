"""A model period by period: whether its approvals, gap, ranking and losses hold steady."""

from collections.abc import Iterator

from fairshift.report import Period, Timeline
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import over_time
from fairshift_service.pages.report.strips import Mark
from fairshift_service.pages.report.view import ReportView, View
from fairshift_service.pages.wording import GAP, RATE, gini, listed, number, ranged, rate


def periods(view: ReportView) -> Section | None:
    report, holdout = view.report, view.report.holdout
    if report.timeline is None:
        return None
    section = timeline_section(view, report.timeline)
    section.gist = "Approvals, gap, Gini and bad rate, on the rows that the model was fitted to"
    if report.timeline.holdout_from and holdout and holdout.auc is not None:
        weighted = ", weighted toward the population" if report.weighted_train else ""
        latest = (
            f"On the holdout's {holdout.rows:,} loans{weighted}, the Gini is {gini(holdout.auc)}. That is another fit "
            "than the delivered model, and may rank otherwise."
        )
        section.findings = [*section.findings, latest]
    return section


def later_periods(view: ReportView) -> Section | None:
    timeline = view.report.test_timeline
    return timeline_section(view, timeline, "test-periods", "Period by period, on the test rows") if timeline else None


def timeline_section(
    view: View, timeline: Timeline, anchor: str = "periods", title: str = "Period by period"
) -> Section:
    findings = [each for each in (" ".join(_changes(view, timeline)), timeline.note) if each]
    gist = f"Each {timeline.unit}'s approvals, gap and loans"
    return Section(anchor, title, findings, list(_figures(view, timeline)), [_table(view, timeline)], gist=gist)


def _changes(view: View, timeline: Timeline) -> Iterator[str]:
    least_gaps = {each.name: each.disparity_interval[0] for each in timeline.periods if each.disparity_interval}
    if beyond := [name for name, gap in least_gaps.items() if view.is_beyond(gap)]:
        yield f"Taken alone, these periods have a gap that is clearly beyond the limit: {listed(beyond)}."
    elif least_gaps:
        yield f"In no {timeline.unit} is the gap clearly beyond the limit."
    if drifted := [each.name for each in timeline.periods if each.drifted]:
        yield f"The scores have drifted in {listed(drifted)}."
    elif any(each.drifted is not None for each in timeline.periods):
        yield f"In no {timeline.unit} have the scores clearly drifted."


def _figures(view: View, timeline: Timeline) -> Iterator[Figure]:
    names = [each.name for each in timeline.periods]
    approved = [Mark(each.selection_rate, each.selection_rate_interval) for each in timeline.periods]
    gaps = [_gap(view, each).on(GAP) for each in timeline.periods]
    bad = [Mark(each.bad_rate, each.bad_rate_interval).on(RATE) for each in timeline.periods]
    share = f"The share of each {timeline.unit}'s rows, with its {view.level} interval."
    loans = "Among the loans that were made" if view.horizon else "Among the loans that were made and have ended"
    among = loans if timeline.outcomes_are_selection else "Among these rows"
    curves = [
        over_time("Approved", share, names, approved, in_percent=True),
        over_time(view.metric, "The dashed line is the limit.", names, gaps, y_limit=view.limit),
        over_time("Gini", f"{among}.", names, [Mark(each.gini) for each in timeline.periods]),
        over_time(f"Bad rate{view.within}", f"{among}, where the model approves.", names, bad, in_percent=True),
    ]
    return (curve for curve in curves if len(curve.points) > 1)


def _gap(view: View, period: Period) -> Mark:
    if period.disparity is None or period.disparity_interval is None:
        return Mark(None)
    low, high = sorted(map(view.criterion.shown, period.disparity_interval))
    return Mark(view.criterion.shown(period.disparity), (low, high))


def _table(view: View, timeline: Timeline) -> Table:
    def cells(each: Period) -> dict[str, str]:
        gap = _gap(view, each)
        row = {"Period": each.name, "Rows": f"{each.rows:,}", "Approved": rate(each.selection_rate, each.rows)}
        row[view.metric] = ranged(
            GAP, gap.value, gap.interval, keep=view.is_beyond((each.disparity_interval or [0])[0])
        )
        if any(period.rows_with_outcome for period in timeline.periods):
            row |= {"With an outcome": f"{each.rows_with_outcome:,}", "Gini": number(each.gini)}
            bad_rate = ranged(RATE, each.bad_rate, each.bad_rate_interval)
            row[f"Bad rate{view.within}"] = rate(None, each.rows_with_outcome) if each.bad_rate is None else bad_rate
        if any(period.score_psi is not None for period in timeline.periods):
            row["Score PSI"] = number(each.score_psi) + (" (drifted)" if each.drifted else "")
        return row

    # An audit's periods are what it is run for.
    title, is_open = f"By {timeline.unit} of {timeline.column}", timeline.rows == "audited"
    return Table.of(title, map(cells, timeline.periods), is_open=is_open)
