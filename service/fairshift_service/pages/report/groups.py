"""How each group and intersection is decided, and who gained or lost against the plain model."""

from collections.abc import Iterator
from dataclasses import dataclass

from fairshift.report import Gaps, GroupMetrics
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Series, Strip, Strips, cut_note
from fairshift_service.pages.report.view import MODELS, ReportView, RowSet
from fairshift_service.pages.wording import NO_VALUE, group_name, level, number, percent, points

# A rate on fewer rows is not known to ±10 points.
_FEW_ROWS = 100
# More names would bury the sentence; the table has them all.
_GROUPS_NAMED = 4
_LEGEND: list[tuple[Series, str]] = [("plain", MODELS["plain"]), ("model", MODELS["model"])]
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
    row_set, confidence = view.selection_rate_rows, level(view.report.verdict.confidence)
    groupings = _groupings(view, row_set)
    cut = cut_note(max(map(len, groupings.values())))
    limit = view.limit if view.is_ratio else None
    figures = [
        Figure(
            title="Selection rate",
            caption=f"The share of each group that gets the favourable decision, with its {confidence} interval. A "
            f"group gained where the dot lies right of the plain model's ring.{cut}",
            picture=Strips(strips=list(_strips(groupings, "selection_rate")), legend=_LEGEND, in_percent=True),
        ),
        Figure(
            title="Impact ratio",
            caption="Each group's selection rate over the highest group's; 1 is parity. "
            + (f"The shaded side is below the limit of {limit.value:g}." if limit else "This job set no limit on it.")
            + cut,
            picture=Strips(strips=list(_strips(groupings, "impact_ratio")), limit=limit, legend=_LEGEND),
        ),
    ]
    tables = [_rates_table(title, members) for title, members in groupings.items()]
    needed = {"equal_opportunity": 1, "equalized_odds": 2}.get(view.report.criterion, 0)
    labelled, relation = view.verdict_rows if needed else view.labelled_rows, "The criterion compares these."
    if view.report.verdict.basis == "inferred_outcomes":
        labelled = view.row_sets["train"]
        relation = "The verdict also counts the declined, with inferred outcomes, so its gap is another."
    by_outcome = _groupings(view, labelled)
    for rate, (title, outcome) in list(_ERROR_RATES.items())[:needed]:
        caption = (
            f"Among people with {outcome} outcome, the share that gets the favourable decision, on "
            f"{labelled.phrase}. {relation}{cut}"
        )
        figures.append(
            Figure(
                title=title,
                caption=caption,
                picture=Strips(strips=list(_strips(by_outcome, rate)), limit=None, legend=_LEGEND, in_percent=True),
            )
        )
    tables += [_errors_table(title, members, labelled) for title, members in by_outcome.items() if members]
    findings = [f"Measured on {row_set.phrase}.", *_gains_and_losses(next(iter(groupings.values())))]
    return Section(
        id="groups", title="Groups", findings=findings, figures=figures, tables=[*tables, _gaps_table(row_set)]
    )


def _groupings(view: ReportView, row_set: RowSet) -> dict[str, list[_Group]]:
    """The groups that the verdict compares, and then each protected column alone."""
    plain = row_set.models.get("plain")
    before: list[Gaps] = [plain, *plain.by_column] if plain else []
    baseline = {tuple(group.group.items()): group for gaps in before for group in gaps.groups}
    named: dict[str, Gaps] = {" × ".join(view.report.data.protected): row_set.metrics}
    named |= {column.name: column for column in row_set.metrics.by_column}
    return {
        title: [_Group(own=group, plain=baseline.get(tuple(group.group.items()))) for group in gaps.groups]
        for title, gaps in named.items()
    }


def _strips(groupings: dict[str, list[_Group]], rate: str) -> Iterator[Strip]:
    shown = number if rate == "impact_ratio" else percent
    for title, members in groupings.items():
        yield Strip(label=f"By {title}")
        for group in _extremes(members, rate):
            own = Mark(value=group.own[rate], interval=getattr(group.own, f"{rate}_interval", None))
            plain = Mark(value=group.plain[rate] if group.plain else None, series="plain")
            change = f", {group.change}" if rate == "selection_rate" and group.gain is not None else ""
            yield Strip(label=group.name, marks=[plain, own], figure=shown(own.value), note=group.size + change)


def _extremes(members: list[_Group], rate: str) -> list[_Group]:
    """Of too many groups, those at both ends: leaving either out would understate the gap."""
    if len(members) <= MOST_STRIPS:
        return members
    ranked = sorted((group for group in members if group.own[rate] is not None), key=lambda group: group.own[rate])
    return ranked[: MOST_STRIPS // 2] + ranked[MOST_STRIPS // 2 :][-MOST_STRIPS // 2 :]


def _gains_and_losses(members: list[_Group]) -> Iterator[str]:
    for verb, sign in (("Gained", 1), ("Lost", -1)):
        moved = [(sign * group.gain, group) for group in members if group.is_known and group.gain]
        moved = sorted((pair for pair in moved if pair[0] > 0), key=lambda pair: -pair[0])
        named = "; ".join(f"{group.name} ({points(size)}, {group.size})" for size, group in moved[:_GROUPS_NAMED])
        more = f"; and {len(moved) - _GROUPS_NAMED} more" if len(moved) > _GROUPS_NAMED else ""
        yield f"{verb} favourable decisions against the plain model: {named or 'no group'}{more}."


def _rates_table(title: str, members: list[_Group]) -> Table:
    rows = [
        [
            group.name,
            f"{group.own.rows:,}",
            percent(group.own.selection_rate, group.own.selection_rate_interval),
            number(group.own.impact_ratio, group.own.impact_ratio_interval),
            percent(group.plain.selection_rate if group.plain else None),
            number(group.plain.impact_ratio if group.plain else None),
            group.change,
        ]
        for group in members
    ]
    headings = ["Group", "Rows", "Selection rate", "Impact ratio", "Plain rate", "Plain ratio", "Against plain"]
    return Table(title=f"Decisions by {title}", headings=headings, rows=rows)


def _errors_table(title: str, members: list[_Group], row_set: RowSet) -> Table:
    rows = [
        [
            group.name,
            f"{group.own.rows:,}",
            *(percent(group.own[rate]) for rate in ("accuracy", "bad_outcome_rate", *_ERROR_RATES)),
            *(percent(group.plain[rate] if group.plain else None) for rate in _ERROR_RATES),
        ]
        for group in members
    ]
    own = ["Correct on these rows", "Bad outcomes among selected", "True positive rate", "False positive rate"]
    headings = ["Group", "Rows", *own, "Plain true positive rate", "Plain false positive rate"]
    return Table(title=f"Errors by {title}, among the {row_set.name.lower()} alone", headings=headings, rows=rows)


def _gaps_table(row_set: RowSet) -> Table:
    named: list[tuple[str, Gaps]] = [("All groups", row_set.metrics)]
    named += [(f"By {column.name} alone", column) for column in row_set.metrics.by_column]
    rows = [
        [
            name,
            number(gaps.risk_difference, gaps.risk_difference_interval),
            number(gaps.impact_ratio, gaps.impact_ratio_interval),
        ]
        for name, gaps in named
    ]
    return Table(
        title="The largest gaps in selection rate", headings=["Between", "Risk difference", "Impact ratio"], rows=rows
    )
