"""The model period by period: whether its approvals, gap, ranking and losses hold steady."""

from collections.abc import Iterator, Sequence

from fairshift.report import Period, Timeline
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.curves import Curve
from fairshift_service.pages.report.strips import Limit, Mark
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import gini, level, listed, number, rate


def periods(view: ReportView) -> Section | None:
    timeline = view.report.timeline
    if timeline is None:
        return None
    # Later rows that the model never saw say more, so they take the room.
    gist = "On the rows that the model was fitted to" * bool(view.report.test_timeline)
    return _section(view, timeline, "periods", "Period by period", gist, *_latest(view, timeline))


def later_periods(view: ReportView) -> Section | None:
    timeline = view.report.test_timeline
    return _section(view, timeline, "test-periods", "Period by period, on the test rows", "") if timeline else None


def _section(view: ReportView, timeline: Timeline, anchor: str, title: str, gist: str, *more: str) -> Section:
    return Section(
        id=anchor,
        title=title,
        gist=gist,
        findings=list(filter(None, [" ".join(_changes(view, timeline)), timeline.note, *more])),
        figures=list(_figures(view, timeline)),
        tables=[_table(view, timeline)],
    )


def _changes(view: ReportView, timeline: Timeline) -> Iterator[str]:
    beyond = [
        each.name
        for each in timeline.periods
        if each.disparity_interval and each.disparity_interval[0] > view.report.tolerance
    ]
    if beyond:
        yield f"Taken alone, these periods have a gap that is clearly beyond the limit: {listed(beyond)}."
    elif any(each.disparity_interval for each in timeline.periods):
        yield f"In no {timeline.unit} is the gap clearly beyond the limit."
    if drifted := [each.name for each in timeline.periods if each.drifted]:
        yield f"The scores have drifted in {listed(drifted)}."
    elif any(each.drifted is not None for each in timeline.periods):
        yield f"In no {timeline.unit} have the scores clearly drifted."


def _latest(view: ReportView, timeline: Timeline) -> Iterator[str]:
    holdout, is_weighted = view.report.holdout, view.report.weighted_train is not None
    if timeline.holdout_from and holdout and holdout.auc is not None:
        yield (
            f"On the holdout's {holdout.rows:,} loans{', weighted toward the population' * is_weighted}, the Gini is "
            f"{gini(holdout.auc)}. That is another fit than the delivered model, and may rank otherwise."
        )


def _figures(view: ReportView, timeline: Timeline) -> Iterator[Figure]:
    each_period, line = timeline.periods, f"with its {level(view.confidence)} interval"
    among = "Among the loans that were made and have ended" if timeline.outcomes_are_selection else "Among these rows"
    drawn: list[tuple[str, str, list[Mark], Limit | None]] = [
        (
            "Approved",
            f"The share of each {timeline.unit}'s rows, {line}.",
            [Mark(value=each.selection_rate, interval=each.selection_rate_interval) for each in each_period],
            None,
        ),
        (view.metric.name, "The dashed line is the limit.", [_gap(view, each) for each in each_period], view.limit),
        ("Gini", f"{among}.", [Mark(value=each.gini) for each in each_period], None),
        (
            "Bad rate",
            f"{among}, where the model approves.",
            [Mark(value=each.bad_rate, interval=each.bad_rate_interval) for each in each_period],
            None,
        ),
    ]
    for title, caption, marks, limit in drawn:
        if sum(mark.value is not None for mark in marks) > 1:
            yield Figure(title=title, caption=caption, picture=_curve(each_period, marks, limit, title))


def _curve(each_period: Sequence[Period], marks: Sequence[Mark], limit: Limit | None, title: str) -> Curve:
    return Curve(
        x_names=[each.name for each in each_period],
        points=[(place, mark.value) for place, mark in enumerate(marks) if mark.value is not None],
        spans=[(place, mark.interval) for place, mark in enumerate(marks) if mark.interval],
        y_limit=limit,
        in_percent=title in ("Approved", "Bad rate"),
    )


def _gap(view: ReportView, period: Period) -> Mark:
    if period.disparity is None or period.disparity_interval is None:
        return Mark(value=None)
    low, high = sorted(map(view.as_metric, period.disparity_interval))
    return Mark(value=view.as_metric(period.disparity), interval=(low, high))


def _table(view: ReportView, timeline: Timeline) -> Table:
    rows = [
        [
            each.name,
            f"{each.rows:,}",
            rate(each.selection_rate, each.rows),
            number((gap := _gap(view, each)).value, gap.interval),
            f"{each.rows_with_outcome:,}",
            number(each.gini),
            rate(each.bad_rate, each.rows_with_outcome, each.bad_rate_interval),
            number(each.score_psi) + " (drifted)" * bool(each.drifted),
        ]
        for each in timeline.periods
    ]
    headings = ["Period", "Rows", "Approved", view.metric.name, "With an outcome", "Gini", "Bad rate", "Score PSI"]
    return Table(title=f"By {timeline.unit} of {timeline.column}", headings=headings, rows=rows)
