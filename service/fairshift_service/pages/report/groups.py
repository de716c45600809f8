"""How each group is decided: against its reference, against any plain model, and crossed with the other columns."""

from collections.abc import Iterator
from typing import NamedTuple

from fairshift.evaluation.comparison_csv import comparisons_csv
from fairshift.report import Gaps, GroupMetrics, Metrics
from fairshift_service.pages.report.content import Download, Figure, Section, Table
from fairshift_service.pages.report.review import review_figure, review_tables
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips, cut_note
from fairshift_service.pages.report.view import BESIDE_PLAIN, RowSet, View
from fairshift_service.pages.wording import NO_VALUE, TOO_FEW, group_name, listed, number, percent, points, rate

# A rate on fewer rows is not known to ±10 points.
_FEW_ROWS = 100
# With more lines than this in the reviewer's tables, the pictures that repeat them are folded away.
_MOST_LINES_BESIDE_PICTURES = 6
# A smaller change in a group's approval rate is left to the table.
_NOTABLE_CHANGE = 0.01
# The approval rate of those with each outcome.
_ERROR_RATES = {
    True: ("true_positive_rate", "True positive rate", "a favourable"),
    False: ("false_positive_rate", "False positive rate", "an unfavourable"),
}


class _Group(NamedTuple):
    own: GroupMetrics
    plain: GroupMetrics | None

    @property
    def size(self) -> str:
        rows = self.own.rows
        if rows and self.own.selection_rate is None:
            return f"{TOO_FEW} ({rows:,})"
        counted = "1 row" if rows == 1 else f"{rows:,} rows"
        return f"only {counted}" if 0 < rows < _FEW_ROWS else counted

    @property
    def gain(self) -> float | None:
        before, after = self.before("selection_rate"), self.own.selection_rate
        return None if before is None or after is None else round(after - before, 3)

    @property
    def change(self) -> str:
        if not self.gain:
            return NO_VALUE if self.gain is None else "no change"
        return f"{'gained' if self.gain > 0 else 'lost'} {points(self.gain)}"

    def before(self, field: str) -> float | None:
        """The plain model's figure."""
        return self.plain[field] if self.plain else None


def groups(view: View) -> Section:
    row_set, pairs = view.selection_rate_rows, view.comparisons
    # The reviewer's table takes each column alone, so it does not hold the ratios between crossed groups.
    by_reference = bool(pairs) and not view.is_crossed
    caption = f"With its {view.level} interval."
    if "plain" in row_set.models:
        caption += " A group gained where the dot lies right of the plain model's ring."
    figures = [
        _figure(view, row_set, "selection_rate", "Approval rate", caption),
        review_figure(view) if by_reference else _ratios(view, row_set),
        *_error_figures(view),
    ]
    tables = [*review_tables(view), *_rates_tables(view, with_ratios=not by_reference), *_errors_tables(view)]
    if not by_reference:
        gaps = [{"Between": name, **gap_cells(gaps)} for name, gaps in named_gaps(row_set.metrics)]
        tables.append(Table.of("The largest gaps in selection rate", gaps))
    section = Section("groups", "Groups", [" ".join(_scope(view)), *_gains_and_losses(view)], figures, tables)
    section.gist = "Each group's approvals against its reference"
    if pairs:
        section.download = Download("Download these tables as CSV", "comparisons.csv", comparisons_csv(pairs))
    if len(pairs) > _MOST_LINES_BESIDE_PICTURES:
        section.figures, section.folded_figures, section.unfold = [], figures, "Show the pictures and more figures"
    return section


def crossed(view: View) -> Section | None:
    rows = view.selection_rate_rows
    if (gaps := rows.metrics.crossed) is None:
        return None
    finding = (
        "The verdict takes each protected column by itself, so it does not cover their combinations. They are measured "
        f"here, on {rows.phrase}. To hold them to the limit, set `combine` to `crossed`."
    )
    return Section(
        "crossed",
        "Crossed groups",
        [finding],
        tables=[crossed_table(gaps)],
        gist="Combinations that the verdict does not cover",
    )


def crossed_table(gaps: Gaps) -> Table:
    known = [each for each in gaps.groups if None not in each.group.values()]
    lead = "The largest gap in approval rate is {}, and the lowest impact ratio is {}."
    lead = "" if gaps.risk_difference is None else lead.format(*gap_cells(gaps).values())
    note = "A group of too few rows has no ratio, and is in neither figure."
    if others := sum(each.rows for each in gaps.groups) - sum(each.rows for each in known):
        note += f" {others:,} rows lack a value, or are in a group too small to name."
    title = f"Decisions by {' × '.join(known[0].group)}"
    return Table.of(title, map(_decisions, known), lead=lead, note=note, is_open=True)


def named_gaps(metrics: Metrics) -> list[tuple[str, Gaps]]:
    """A column alone counts pairs that the verdict may not, so its gap can be beyond a limit that is met."""
    alone = [(f"Any two groups of {column.name}", column) for column in metrics.by_column]
    return [("The groups that the verdict compares", metrics), *alone]


def gap_cells(gaps: Gaps) -> dict[str, str]:
    return {
        "Risk difference": number(gaps.risk_difference, gaps.risk_difference_interval),
        "Impact ratio": number(gaps.impact_ratio, gaps.impact_ratio_interval),
    }


def _scope(view: View) -> Iterator[str]:
    counted, judged = view.selection_rate_rows, view.verdict_rows
    if view.comparisons and counted is not judged:
        yield f"Like the verdict, the tables against a reference are of {judged.phrase}."
        yield f"The approval rates beside the plain model's are of {counted.phrase}."
    else:
        yield f"Measured on {counted.phrase}."
    if view.comparisons and view.is_crossed:
        yield "The verdict compares the crossed groups; the tables take each column alone."
    if view.spec.get("weight"):
        yield "Rates and shortfalls use the sampling weights, and counts of rows do not."


def _groupings(view: View, row_set: RowSet) -> dict[str, list[_Group]]:
    """The groups that the verdict compares, unless it takes the columns separately; and then each column alone."""
    plain, own = row_set.models.get("plain"), row_set.metrics
    before: list[Gaps] = [plain, *plain.by_column] if plain else []
    baseline = {tuple(group.group.items()): group for gaps in before for group in gaps.groups}
    named: dict[str, Gaps] = {} if view.is_separate else {" × ".join(view.protected): own}
    named |= {column.name: column for column in own.by_column}
    return {
        title: [_Group(group, baseline.get(tuple(group.group.items()))) for group in gaps.groups]
        for title, gaps in named.items()
    }


def _figure(view: View, row_set: RowSet, field: str, title: str, caption: str) -> Strips:
    groupings, strips = _groupings(view, row_set), []
    for name, members in groupings.items():
        strips.append(Strip(f"By {name}"))
        for group in _extremes(members, field):
            own = Mark(group.own[field], getattr(group.own, f"{field}_interval", None))
            plain = Mark(group.before(field), series="plain")
            strips.append(Strip(group_name(group.own.group), [plain, own], group.size))
    caption += cut_note(max(map(len, groupings.values()), default=0))
    return Strips(title, caption, strips, legend=BESIDE_PLAIN if "plain" in row_set.models else (), in_percent=True)


def _ratios(view: View, row_set: RowSet) -> Figure:
    limit = view.limit if view.criterion.is_ratio else None
    caption = "Each group's approval rate over the highest group's; 1 is parity. "
    caption += f"The shaded side is below the limit of {limit.value:g}." if limit else "No limit was set on it."
    figure = _figure(view, row_set, "impact_ratio", "Impact ratio", caption)
    figure.limit, figure.in_percent = limit, False
    return figure


def _error_figures(view: View) -> Iterator[Figure]:
    """A picture of each error rate that the criterion compares."""
    rows, relation = view.error_rows, "The criterion compares these."
    if view.verdict.basis == "inferred_outcomes":
        relation = "The verdict also counts the declined, with inferred outcomes, so its gap is another."
    elif rows is not view.verdict_rows:
        relation = "These are not the rates of all applicants."
    for field, title, outcome in (_ERROR_RATES[each] for each in view.criterion.outcomes):
        caption = f"Among people with {outcome} outcome, the share that gets the favourable decision, on {rows.phrase}."
        yield _figure(view, rows, field, title, f"{caption} {relation}")


def _extremes(members: list[_Group], field: str) -> list[_Group]:
    """Of too many groups, those at both ends: leaving either out would understate the gap."""
    if len(members) <= MOST_STRIPS:
        return members
    ranked = sorted((group for group in members if group.own[field] is not None), key=lambda group: group.own[field])
    return ranked[: MOST_STRIPS // 2] + ranked[MOST_STRIPS // 2 :][-MOST_STRIPS // 2 :]


def _gains_and_losses(view: View) -> Iterator[str]:
    rows = view.selection_rate_rows
    compared = list(_groupings(view, rows).values())[: None if view.is_separate else 1]
    known = [group for members in compared for group in members if None not in group.own.group.values()]
    moved: dict[str, list[str]] = {"more": [], "less": []}
    for group in sorted(known, key=lambda group: -abs(group.gain or 0)):
        if (gain := group.gain) and abs(gain) >= _NOTABLE_CHANGE:
            moved["more" if gain > 0 else "less"].append(f"{view.group_name(group.own.group)}, by {points(gain)}")
    said = [f"Approved {side} often than by the plain model: {listed(own)}." for side, own in moved.items() if own]
    if any(compared) and "plain" in rows.models:
        yield " ".join(said) or "No group's approval rate is a point or more from the plain model's."


def _decisions(group: GroupMetrics, *, with_ratio: bool = True) -> dict[str, str | None]:
    return {
        "Group": group_name(group.group),
        "Rows": f"{group.rows:,}",
        "Approved": rate(group.selection_rate, group.rows, group.selection_rate_interval),
        "Impact ratio": number(group.impact_ratio, group.impact_ratio_interval) if with_ratio else None,
    }


def _rates_tables(view: View, *, with_ratios: bool) -> Iterator[Table]:
    def cells(group: _Group) -> dict[str, str | None]:
        row = _decisions(group.own, with_ratio=with_ratios)
        if "plain" in view.selection_rate_rows.models:
            row["Plain rate"] = percent(group.before("selection_rate"))
            row["Plain ratio"] = number(group.before("impact_ratio")) if with_ratios else None
            row["Against plain"] = group.change
        return row

    for title, members in _groupings(view, view.selection_rate_rows).items():
        yield Table.of(f"Decisions by {title}", map(cells, members))


def _errors_tables(view: View) -> Iterator[Table]:
    rows, rates = view.error_rows, {name: field for field, name, _ in _ERROR_RATES.values()}

    def cells(group: _Group) -> dict[str, str]:
        own = group.own
        row = {"Group": group_name(own.group), "Rows": f"{own.rows:,}"}
        row["Correct on these rows"] = rate(own.accuracy, own.rows)
        row[f"Bad outcomes{view.within} among selected"] = percent(own.bad_outcome_rate)
        row |= {name: percent(own[field]) for name, field in rates.items()}
        if "plain" in rows.models:
            row |= {f"Plain {name.lower()}": percent(group.before(field)) for name, field in rates.items()}
        return row

    if rows.metrics.accuracy is not None:
        for title, members in _groupings(view, rows).items():
            yield Table.of(f"Errors by {title}, only among the {rows.name.lower()}", map(cells, members))
