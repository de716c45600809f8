"""The new model beside the old policy: the trade in one picture, the swap set, and both policies' gaps."""

from collections.abc import Iterator

from fairshift.report import Gaps, Metrics, PolicyComparison, SwapCell, SwapSet
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Series, Strip, Strips, cut_note
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import group_name, level, number, percent

_OLD, _NEW = "Old policy", "This model"
_CELLS = {
    "kept": ("Kept", "approved by both"),
    "swapped_in": ("Swapped in", "newly approved"),
    "swapped_out": ("Swapped out", "newly declined"),
    "declined": ("Declined", "by both"),
}


def trade_figures(view: ReportView, comparison: PolicyComparison) -> list[Figure]:
    report, (best, worst) = view.report, comparison.new_bad_rate_range

    def bar(name: str, value: float | None, series: Series) -> Strip:
        return Strip(label=name, marks=[Mark(value=value, series=series)], figure=percent(value))

    # The limit is on this gap only under demographic parity, and only at the model's own cut-off.
    limit = view.limit if report.criterion == "demographic_parity" and not comparison.cut_off_moved else None
    gaps = [bar(_OLD, comparison.old_risk_difference, "old"), bar(_NEW, comparison.new_risk_difference, "model")]
    rates = [
        bar(_OLD, comparison.old_bad_rate, "old"),
        bar("New, at best", best, "model"),
        bar("New, at worst", worst, "worst"),
    ]
    if report.bad_rate and report.bad_rate.basis != "assumed":
        ends = f"Best and worst are the ends of a {level(report.verdict.confidence)} interval."
    else:
        ends = "At best the newly approved do as well as their look-alikes; at worst all go bad."
    return [
        Figure(
            title="Gap in approval rates",
            caption="Between the groups that are approved most and least."
            + " The dashed line is the limit." * bool(limit),
            picture=Strips(strips=gaps, limit=limit, as_bars=True, in_percent=True),
        ),
        Figure(title="Loans that go bad", caption=ends, picture=Strips(strips=rates, as_bars=True, in_percent=True)),
    ]


def trade_table(comparison: PolicyComparison) -> Table:
    new_rate = percent(comparison.new_bad_rate, comparison.new_bad_rate_range)
    rows = [
        [_OLD, number(comparison.old_risk_difference), percent(comparison.old_bad_rate)],
        [
            _NEW + ", with its cut-off moved" * comparison.cut_off_moved,
            number(comparison.new_risk_difference),
            new_rate,
        ],
    ]
    title = f"Both approving {percent(comparison.approval_rate)}"
    return Table(title=title, headings=["Policy", "Risk difference", "Bad rate (at best to at worst)"], rows=rows)


def old_policy(view: ReportView) -> Section | None:
    report = view.report
    swaps, old, new = report.swap_set, report.incumbent, report.population
    if swaps is None or old is None or new is None:
        return None
    findings = [
        f"At its own cut-off this model approves {percent(new.selection_rate)} of the applicants, and the old policy "
        f"approved {percent(old.selection_rate)}. It swaps in {swaps.swapped_in.rows:,} whom the old policy declined, "
        f"and swaps out {swaps.swapped_out.rows:,} whom it approved.",
        f"The old policy's risk difference was {number(old.risk_difference)} and its impact ratio "
        f"{number(old.impact_ratio)}. This model's are {number(new.risk_difference)} and {number(new.impact_ratio)}.",
    ]
    if report.against_incumbent is None:
        findings.append("The two could not be compared at one approval rate, so their bad rates are not like for like.")
    source = "the random approvals" if report.provenance.spec.get("random_approval") else "the assumed odds"
    figures = [
        Figure(
            title="The swap set",
            caption="The bad rate of the applicants, by the two decisions on them. A pale bar is not observed: it "
            f"is inferred from {source}.",
            picture=Strips(
                strips=[_cell_strip(swaps[key], *words) for key, words in _CELLS.items()], as_bars=True, in_percent=True
            ),
        )
    ]
    if old.groups:
        figures.append(
            Figure(
                title="Approval rate by group",
                caption=f"Under each name is how many of the group were swapped in and out.{cut_note(len(old.groups))}",
                picture=Strips(
                    strips=list(_group_strips(swaps, old, new)),
                    legend=[("old", _OLD), ("model", _NEW)],
                    in_percent=True,
                ),
            )
        )
    tables = [swap_table(swaps), _swap_table_by_group(swaps), _gaps_table(old, new), _rates_table(old, new)]
    return Section(
        id="old-policy",
        title="Against the old policy",
        findings=findings,
        figures=figures,
        tables=[each for each in tables if each.rows],
    )


def _cell_strip(cell: SwapCell, name: str, meaning: str) -> Strip:
    mark = Mark(value=cell.bad_rate, series="inferred" if cell.inferred else "model")
    return Strip(
        label=name + " (inferred)" * cell.inferred,
        marks=[mark],
        figure=percent(cell.bad_rate),
        note=f"{cell.rows:,} {meaning}",
    )


def _group_strips(swaps: SwapSet, old: Metrics, new: Metrics) -> Iterator[Strip]:
    """Of too many groups, those whose approval rate moved most."""
    pairs = list(zip(old.groups, new.groups, strict=True))
    if len(pairs) > MOST_STRIPS:
        pairs.sort(key=lambda pair: -abs((pair[0].selection_rate or 0) - (pair[1].selection_rate or 0)))
    for before, after in pairs[:MOST_STRIPS]:
        came, went = (
            sum(each.rows for each in cell.groups if each.group == after.group)
            for cell in (swaps.swapped_in, swaps.swapped_out)
        )
        marks = [Mark(value=before.selection_rate, series="old"), Mark(value=after.selection_rate)]
        yield Strip(
            label=group_name(after.group),
            marks=marks,
            figure=percent(after.selection_rate),
            note=f"{came:,} in, {went:,} out",
        )


def _bad_rate(rate: float | None, cell: SwapCell) -> str:
    return percent(rate) + " (inferred)" * (cell.inferred and rate is not None)


def swap_table(swaps: SwapSet) -> Table:
    rows = [
        [f"{name}: {meaning}", f"{swaps[key].rows:,}", _bad_rate(swaps[key].bad_rate, swaps[key])]
        for key, (name, meaning) in _CELLS.items()
    ]
    return Table(title="The swap set", headings=["Applicants", "Rows", "Bad rate"], rows=rows)


def _swap_table_by_group(swaps: SwapSet) -> Table:
    rows = [
        [group_name(each.group), name, f"{each.rows:,}", percent(each.share), _bad_rate(each.bad_rate, swaps[key])]
        for key, (name, _) in _CELLS.items()
        for each in swaps[key].groups
    ]
    headings = ["Group", "Applicants", "Rows", "Share of the group", "Bad rate"]
    return Table(
        title="The swap set by group", headings=headings, rows=sorted(rows, key=lambda row: row[0]), label_columns=2
    )


def _gaps_table(old: Metrics, new: Metrics) -> Table:
    pairs: list[tuple[str, Gaps, Gaps]] = [("All groups", old, new)]
    pairs += [(f"By {a.name} alone", a, b) for a, b in zip(old.by_column, new.by_column, strict=True)]
    rows = [
        [
            between,
            name,
            number(gaps.risk_difference, gaps.risk_difference_interval),
            number(gaps.impact_ratio, gaps.impact_ratio_interval),
        ]
        for between, *both in pairs
        for name, gaps in zip((_OLD, _NEW), both, strict=True)
    ]
    headings = ["Between", "Policy", "Risk difference", "Impact ratio"]
    return Table(title="The gaps of both policies", headings=headings, rows=rows, label_columns=2)


def _rates_table(old: Metrics, new: Metrics) -> Table:
    rows = [
        [group_name(after.group), *map(percent, (before.selection_rate, after.selection_rate, before.bad_outcome_rate))]
        for before, after in zip(old.groups, new.groups, strict=True)
    ]
    headings = ["Group", "Old approval rate", "New approval rate", "Old policy's bad rate"]
    return Table(title="Both policies by group", headings=headings, rows=rows)
