"""How each group is decided: against its reference, and against the plain model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairshift.evaluation.comparison_csv import comparisons_csv
from fairshift.report import Comparison, Gaps, GroupMetrics
from fairshift_service.pages.report.content import Download, Figure, Section, Table
from fairshift_service.pages.report.review import review_figure, review_tables
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.report.view import BESIDE_PLAIN, ReportView, RowSet
from fairshift_service.pages.wording import NO_VALUE, TOO_FEW, group_name, level, listed, number, percent, points, rate

# A rate on fewer rows is not known to ±10 points.
_FEW_ROWS = 100
# With more lines than this in the reviewer's tables, the pictures that repeat them are folded away.
_MOST_LINES_BESIDE_PICTURES = 6
# A smaller change in a group's approval rate is left to the table.
_NOTABLE_CHANGE = 0.01
_ERROR_RATES = {
    "true_positive_rate": ("True positive rate", "a favourable"),
    "false_positive_rate": ("False positive rate", "an unfavourable"),
}


@dataclass(frozen=True, kw_only=True)
class _Group:
    own: GroupMetrics
    plain: GroupMetrics | None

    @property
    def is_known(self) -> bool:
        return None not in self.own.group.values()

    @property
    def name(self) -> str:
        return group_name(self.own.group)

    @property
    def size(self) -> str:
        rows = self.own.rows
        if rows and self.own.selection_rate is None:
            return f"{TOO_FEW} ({rows:,})"
        return f"{'only ' * (0 < rows < _FEW_ROWS)}{rows:,} row{'s' * (rows != 1)}"

    @property
    def gain(self) -> float | None:
        before, after = self.plain.selection_rate if self.plain else None, self.own.selection_rate
        return None if before is None or after is None else round(after - before, 3)

    @property
    def change(self) -> str:
        if not self.gain:
            return NO_VALUE if self.gain is None else "no change"
        return f"{'gained' if self.gain > 0 else 'lost'} {points(self.gain)}"


def groups(view: ReportView) -> Section:
    row_set, pairs = view.selection_rate_rows, view.report.comparisons
    groupings = _groupings(view, row_set)
    # The reviewer's table takes each column alone, so it does not hold the ratios between crossed groups.
    by_reference = bool(pairs) and not view.is_crossed
    error_figures, error_tables = _errors(view)
    figures = [
        _approvals(view, groupings),
        review_figure(view) if by_reference else _ratios(view, groupings),
        *error_figures,
    ]
    rates = [_rates_table(title, members, with_ratios=not by_reference) for title, members in groupings.items()]
    is_long = len(pairs) > _MOST_LINES_BESIDE_PICTURES
    return Section(
        id="groups",
        title="Groups",
        findings=[" ".join(_scope(view)), *_gains_and_losses(view, groupings)],
        figures=[] if is_long else figures,
        folded_figures=figures if is_long else [],
        download=_download(pairs) if pairs else None,
        tables=[*review_tables(view), *rates, *error_tables, *([] if by_reference else [_gaps_table(view, row_set)])],
        unfold="Show the pictures and more figures" if is_long else "Show the figures",
    )


def _scope(view: ReportView) -> Iterator[str]:
    counted, judged = view.selection_rate_rows, view.verdict_rows
    if view.report.comparisons and counted is not judged:
        yield f"Like the verdict, the tables against a reference are of {judged.phrase}."
        yield f"The approval rates beside the plain model's are of {counted.phrase}."
    else:
        yield f"Measured on {counted.phrase}."
    if view.report.comparisons and view.is_crossed:
        yield "The verdict compares the crossed groups; the tables take each column alone."
    if view.has_weights:
        yield "Rates and shortfalls use the sampling weights, and counts of rows do not."


def _download(pairs: Sequence[Comparison]) -> Download:
    return Download(text="Download these tables as CSV", file_name="comparisons.csv", csv=comparisons_csv(pairs))


def _approvals(view: ReportView, groupings: dict[str, list[_Group]]) -> Figure:
    return Figure(
        title="Approval rate",
        caption=f"With its {level(view.confidence)} interval. A group gained where the dot lies right "
        f"of the plain model's ring.{_cut(groupings)}",
        picture=Strips(strips=list(_strips(groupings, "selection_rate")), legend=BESIDE_PLAIN, in_percent=True),
    )


def _ratios(view: ReportView, groupings: dict[str, list[_Group]]) -> Figure:
    limit = view.limit if view.is_ratio else None
    return Figure(
        title="Impact ratio",
        caption="Each group's approval rate over the highest group's; 1 is parity. "
        + (f"The shaded side is below the limit of {limit.value:g}." if limit else "This job set no limit on it.")
        + _cut(groupings),
        picture=Strips(strips=list(_strips(groupings, "impact_ratio")), limit=limit, legend=BESIDE_PLAIN),
    )


def _errors(view: ReportView) -> tuple[list[Figure], list[Table]]:
    """A picture of each error rate that the criterion compares, and tables of all of them."""
    needed = {"equal_opportunity": 1, "equalized_odds": 2}.get(view.report.criterion, 0)
    labelled, relation = view.verdict_rows if needed else view.labelled_rows, "The criterion compares these."
    if view.report.verdict.basis == "inferred_outcomes":
        labelled = view.row_sets["train"]
        relation = "The verdict also counts the declined, with inferred outcomes, so its gap is another."
    groupings = _groupings(view, labelled)
    figures = [
        Figure(
            title=title,
            caption=f"Among people with {outcome} outcome, the share that gets the favourable decision, on "
            f"{labelled.phrase}. {relation}{_cut(groupings)}",
            picture=Strips(strips=list(_strips(groupings, field)), legend=BESIDE_PLAIN, in_percent=True),
        )
        for field, (title, outcome) in list(_ERROR_RATES.items())[:needed]
    ]
    return figures, [_errors_table(title, members, labelled) for title, members in groupings.items() if members]


def _groupings(view: ReportView, row_set: RowSet) -> dict[str, list[_Group]]:
    """The groups that the verdict compares, unless it takes the columns separately; and then each column alone."""
    plain, own = row_set.models.get("plain"), row_set.metrics
    before: list[Gaps] = [plain, *plain.by_column] if plain else []
    baseline = {tuple(group.group.items()): group for gaps in before for group in gaps.groups}
    named: dict[str, Gaps] = {} if view.is_separate else {" × ".join(view.report.data.protected): own}
    named |= {column.name: column for column in own.by_column}
    return {
        title: [_Group(own=group, plain=baseline.get(tuple(group.group.items()))) for group in gaps.groups]
        for title, gaps in named.items()
    }


def _cut(groupings: dict[str, list[_Group]]) -> str:
    return cut_note(max(map(len, groupings.values()), default=0))


def _strips(groupings: dict[str, list[_Group]], field: str) -> Iterator[Strip]:
    shown = number if field == "impact_ratio" else percent
    for title, members in groupings.items():
        yield Strip(label=f"By {title}")
        for group in _extremes(members, field):
            own = Mark(value=group.own[field], interval=getattr(group.own, f"{field}_interval", None))
            plain = Mark(value=group.plain[field] if group.plain else None, series="plain")
            yield Strip(label=group.name, marks=[plain, own], figure=shown(own.value), note=group.size)


def _extremes(members: list[_Group], field: str) -> list[_Group]:
    """Of too many groups, those at both ends: leaving either out would understate the gap."""
    if len(members) <= MOST_STRIPS:
        return members
    ranked = sorted((group for group in members if group.own[field] is not None), key=lambda group: group.own[field])
    return ranked[: MOST_STRIPS // 2] + ranked[MOST_STRIPS // 2 :][-MOST_STRIPS // 2 :]


def _gains_and_losses(view: ReportView, groupings: dict[str, list[_Group]]) -> Iterator[str]:
    compared = list(groupings.values())[: None if view.is_separate else 1]
    moved = [(group.gain, group) for members in compared for group in members if group.is_known and group.gain]
    moved.sort(key=lambda pair: -abs(pair[0]))
    gained, lost = (
        listed(
            [
                f"{view.group_name(group.own.group)}, by {points(gain)}"
                for gain, group in moved
                if gain * sign >= _NOTABLE_CHANGE
            ]
        )
        for sign in (1, -1)
    )
    sides = {"more": gained, "less": lost}
    changes = [f"Approved {side} often than by the plain model: {names}." for side, names in sides.items() if names]
    if any(compared):
        yield " ".join(changes) or "No group's approval rate is a point or more from the plain model's."


def _rates_table(title: str, members: list[_Group], *, with_ratios: bool) -> Table:
    rows = [
        [
            group.name,
            f"{group.own.rows:,}",
            rate(group.own.selection_rate, group.own.rows, group.own.selection_rate_interval),
            *[number(group.own.impact_ratio, group.own.impact_ratio_interval)] * with_ratios,
            percent(group.plain.selection_rate if group.plain else None),
            *[number(group.plain.impact_ratio if group.plain else None)] * with_ratios,
            group.change,
        ]
        for group in members
    ]
    own, plain = ["Approved", *["Impact ratio"] * with_ratios], ["Plain rate", *["Plain ratio"] * with_ratios]
    return Table(title=f"Decisions by {title}", headings=["Group", "Rows", *own, *plain, "Against plain"], rows=rows)


def _errors_table(title: str, members: list[_Group], row_set: RowSet) -> Table:
    rows = [
        [
            group.name,
            f"{group.own.rows:,}",
            rate(group.own.accuracy, group.own.rows),
            *(percent(group.own[field]) for field in ("bad_outcome_rate", *_ERROR_RATES)),
            *(percent(group.plain[field] if group.plain else None) for field in _ERROR_RATES),
        ]
        for group in members
    ]
    own = ["Correct on these rows", "Bad outcomes among selected", "True positive rate", "False positive rate"]
    headings = ["Group", "Rows", *own, "Plain true positive rate", "Plain false positive rate"]
    return Table(title=f"Errors by {title}, only among the {row_set.name.lower()}", headings=headings, rows=rows)


def _gaps_table(view: ReportView, row_set: RowSet) -> Table:
    rows = [
        [
            name,
            number(gaps.risk_difference, gaps.risk_difference_interval),
            number(gaps.impact_ratio, gaps.impact_ratio_interval),
        ]
        for name, gaps in view.named_gaps(row_set.metrics)
    ]
    return Table(
        title="The largest gaps in selection rate", headings=["Between", "Risk difference", "Impact ratio"], rows=rows
    )
