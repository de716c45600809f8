"""A scorecard's points: each column's bins as a picture, the whole table, and the risk of each band."""

from collections.abc import Iterator

from fairshift.report import PointsColumn, PointsTable
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import Mark, Strip, Strips
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import TOO_FEW, listed, percent


def scorecard(view: ReportView) -> Section | None:
    card, scale = view.report.scorecard, view.spec.get("points")
    if card is None or scale is None:
        return None
    columns = sorted(card.columns, key=lambda column: -_spread(column))
    points = [each.points for column in columns for each in column.bins]
    are_inferred = view.report.risk is not None and view.report.risk.basis in ("assumed", "random_approvals")
    caption = "Points by bin. Bad rates include inferred outcomes." if are_inferred else "Points by bin."
    figures = [_bins(column, caption, (min(points), max(points))) for column in columns if _spread(column)]
    findings = [
        f"The scale is nominal: {scale['base']:g} points for good-to-bad odds of {scale['odds']:g} to 1, and "
        f"{scale['pdo']:g} more to double them. Take risks from the bands, not from the scale.",
        *view.about_horizon,
    ]
    if flat := [column.name for column in columns if not _spread(column)]:
        findings.append(f"Every applicant gets the same points for {listed(flat)}.")
    tables, gist = [_points(view, card), _bands(card)], "The points table, and the risk of each band"
    unfold = "Show each column as a picture, and each band's risk"
    return Section("scorecard", "The scorecard", findings, [], tables, folded_figures=figures, unfold=unfold, gist=gist)


def _procedure(view: ReportView, card: PointsTable) -> Iterator[str]:
    if view.rules:
        yield f"First decline whoever meets a knock-out rule: {listed([rule.name for rule in view.rules])}."
    adding = f"Start from {card.base:,} points, add those of one bin in each column, and approve at"
    if view.is_for_profit:
        yield (
            f"{adding} the applicant's own cut-off or more. That is {card.cut_off:,} for a loan of the median gain and "
            "loss, and higher where there is more to lose for the gain."
        )
    else:
        yield f"{adding} {card.cut_off:,} or more."
    yield "That gives exactly the decisions that the verdict is about."


def _spread(column: PointsColumn) -> int:
    points = [each.points for each in column.bins]
    return max(points) - min(points)


def _bins(column: PointsColumn, caption: str, ends: tuple[int, int]) -> Figure:
    """`ends` puts every column on one axis, so that their weights compare at a glance."""
    strips = []
    for each in column.bins:
        if each.bad_rate is not None:
            note = f"{each.share:.0%} of applicants, {percent(each.bad_rate)} bad"
            strips.append(Strip(each.bin, [Mark(each.points)], note, f"{each.points:,}"))
    return Strips(column.name, caption, strips, as_bars=True, encloses=ends)


def _points(view: ReportView, card: PointsTable) -> Table:
    rows = [
        [column.name, each.bin, f"{each.points:,}", percent(each.share), percent(each.bad_rate)]
        for column in card.columns
        for each in column.bins
    ]
    return Table(
        "The points table",
        ["Column", "Bin", "Points", "Applicants", "Bad rate"],
        [["Base", "everyone", f"{card.base:,}", "", ""], *rows],
        label_columns=2,
        lead=" ".join(_procedure(view, card)),
        is_open=True,
        note="Bad rates count inferred outcomes where the model used them. A bin without one had too few rows in "
        "training, or none, and has the average applicant's points.",
    )


def _bands(card: PointsTable) -> Table:
    rows = []
    for each in card.bands or ():
        risk = TOO_FEW if each.risk is None else percent(each.risk)
        rows.append([f"{each.low:,} to {each.high:,}", percent(each.share), risk, percent(each.nominal_risk)])
    note = "Fairness bends the score, so the nominal scale is no guide to the risk."
    return Table("Risk by band", ["Points", "Applicants", "Risk", "On the nominal scale"], rows, note=note)
