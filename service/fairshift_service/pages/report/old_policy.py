"""The new model beside the old policy: the swap set, and both policies' gaps."""

from collections.abc import Iterator

from fairshift.report import Metrics, SwapCell, SwapGroup, SwapSet
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import TOO_FEW, number, percent, rate

_OLD, _NEW = MODELS["old"], MODELS["model"]
# The picture of more groups would dwarf the swap set beside it, and is folded away.
_MOST_GROUPS_SHOWN = 6
_CELLS = {
    "kept": ("Kept", "approved by both"),
    "swapped_in": ("Swapped in", "newly approved"),
    "swapped_out": ("Swapped out", "newly declined"),
    "declined": ("Declined", "by both"),
}


def old_policy(view: ReportView) -> Section | None:
    report = view.report
    swaps, old, new = report.swap_set, report.incumbent, report.population
    if swaps is None or old is None or new is None:
        return None
    findings = [
        f"At its own cut-off this model approves {percent(new.selection_rate)} of the applicants, and the old policy "
        f"approved {percent(old.selection_rate)}. It swaps in {swaps.swapped_in.rows:,} whom the old policy declined, "
        f"and swaps out {swaps.swapped_out.rows:,} whom it approved.",
    ]
    if report.against_incumbent is None:
        findings.append("The two could not be compared at one approval rate, so their bad rates are not like for like.")
    if view.has_weights:
        findings.append("The counts are rows of the file. Only the rates use the sampling weights.")
    source = "the random approvals" if report.provenance.spec.get("random_approval") else "the assumed odds"
    folded: list[Figure] = []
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
    if 0 < len(old.groups) <= MOST_STRIPS:
        (figures if len(old.groups) <= _MOST_GROUPS_SHOWN else folded).append(
            Figure(
                title="Approval rate by group",
                caption="Under each name is how many of the group were swapped in and out.",
                picture=Strips(
                    strips=list(_group_strips(view, swaps, old, new)),
                    legend=[("old", _OLD), ("model", _NEW)],
                    in_percent=True,
                ),
            )
        )
    tables = [
        swap_table(swaps),
        _swap_table_by_group(view, swaps),
        _gaps_table(view, old, new),
        _rates_table(view, old, new),
    ]
    return Section(
        id="old-policy",
        title="Against the old policy",
        findings=findings,
        figures=figures,
        folded_figures=folded,
        tables=[each for each in tables if each.rows],
    )


def _cell_strip(cell: SwapCell, name: str, meaning: str) -> Strip:
    mark = Mark(value=cell.bad_rate, series="inferred" if cell.inferred else "model")
    return Strip(
        label=name + " (inferred)" * cell.inferred,
        marks=[mark],
        figure=rate(cell.bad_rate, cell.rows),
        note=f"{cell.rows:,} {meaning}",
    )


def _group_strips(view: ReportView, swaps: SwapSet, old: Metrics, new: Metrics) -> Iterator[Strip]:
    for before, after in zip(old.groups, new.groups, strict=True):
        came, went = (
            sum(each.rows for each in cell.groups if each.group == after.group)
            for cell in (swaps.swapped_in, swaps.swapped_out)
        )
        marks = [Mark(value=before.selection_rate, series="old"), Mark(value=after.selection_rate)]
        yield Strip(
            label=view.group_name(after.group),
            marks=marks,
            figure=percent(after.selection_rate),
            note=TOO_FEW if after.selection_rate is None else f"{came:,} in, {went:,} out",
        )


def _bad_rate(cell: SwapCell) -> str:
    shown = rate(cell.bad_rate, cell.rows)
    return f"{shown} (inferred)" if cell.inferred and cell.bad_rate is not None else shown


def _swapped(group: SwapGroup) -> str:
    if not group.rows:
        return "0"
    return f"{group.rows:,} ({TOO_FEW if group.bad_rate is None else f'{percent(group.bad_rate)} bad'})"


def swap_table(swaps: SwapSet) -> Table:
    rows = [
        [f"{name}: {meaning}", f"{swaps[key].rows:,}", _bad_rate(swaps[key])] for key, (name, meaning) in _CELLS.items()
    ]
    return Table(title="The swap set", headings=["Applicants", "Rows", "Bad rate"], rows=rows)


def _swap_table_by_group(view: ReportView, swaps: SwapSet) -> Table:
    cells = [swaps[key] for key in _CELLS]
    rows = [
        [
            view.group_name(members[0].group),
            *map(_swapped, members),
        ]
        for members in zip(*(cell.groups for cell in cells), strict=True)
    ]
    names = [name + " (inferred)" * swaps[key].inferred for key, (name, _) in _CELLS.items()]
    note = "For groups that are known by probability these are estimates, and their bad rates are the least sure."
    return Table(title="The swap set by group", headings=["Group", *names], rows=rows, note=note * view.infers_groups)


def _gaps_table(view: ReportView, old: Metrics, new: Metrics) -> Table:
    rows = [
        [
            between,
            name,
            number(gaps.risk_difference, gaps.risk_difference_interval),
            number(gaps.impact_ratio, gaps.impact_ratio_interval),
        ]
        for both in zip(view.named_gaps(old), view.named_gaps(new), strict=True)
        for name, (between, gaps) in zip((_OLD, _NEW), both, strict=True)
    ]
    headings = ["Between", "Policy", "Risk difference", "Impact ratio"]
    note = "Any two groups: also small ones, and those that do better than their reference. No limit was set on that."
    is_narrower = bool(view.report.provenance.spec.get("reference") or view.report.verdict.not_covered)
    return Table(
        title="The gaps of both policies",
        headings=headings,
        rows=rows,
        label_columns=2,
        note=note * (is_narrower and bool(new.by_column)),
    )


def _rates_table(view: ReportView, old: Metrics, new: Metrics) -> Table:
    rows = [
        [
            view.group_name(after.group),
            *(
                rate(each, after.rows)
                for each in (before.selection_rate, after.selection_rate, before.bad_outcome_rate)
            ),
        ]
        for before, after in zip(old.groups, new.groups, strict=True)
    ]
    headings = ["Group", "Old approval rate", "New approval rate", "Old policy's bad rate"]
    return Table(title="Both policies by group", headings=headings, rows=rows)
