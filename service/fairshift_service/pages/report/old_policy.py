"""The new model beside the old policy: the swap set, and both policies' gaps."""

from fairshift.report import Metrics, SwapCell, SwapGroup, SwapSet
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.groups import gap_cells, named_gaps
from fairshift_service.pages.report.strips import MOST_STRIPS, Mark, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import TOO_FEW, amount, percent, rate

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
        *view.about_horizon,
    ]
    if report.against_incumbent is None:
        findings.append("The two could not be compared at one approval rate, so their bad rates are not like for like.")
    if view.spec.get("weight"):
        findings.append("The counts are rows of the file. Only the rates use the sampling weights.")
    tables = [
        swap_table(swaps),
        _swaps_by_group(view, swaps),
        _gaps_table(view, old, new),
        _rates_table(view, old, new),
    ]
    section = Section("old-policy", "Against the old policy", findings, [_swap_figure(view, swaps)], tables)
    if _MOST_GROUPS_SHOWN < len(old.groups) <= MOST_STRIPS:
        section.folded_figures = [_group_figure(view, swaps, old, new)]
    elif 0 < len(old.groups) <= _MOST_GROUPS_SHOWN:
        section.figures = [*section.figures, _group_figure(view, swaps, old, new)]
    return section


def swap_table(swaps: SwapSet) -> Table:
    rows = []
    for key, (name, meaning) in _CELLS.items():
        cell, shown = swaps[key], rate(swaps[key].bad_rate, swaps[key].rows)
        rows.append(
            {
                "Applicants": f"{name}: {meaning}",
                "Rows": f"{cell.rows:,}",
                "Bad rate": shown if cell.bad_rate is None else _marked(shown, cell),
                "Profit if approved": None if cell.profit is None else _marked(amount(cell.profit), cell),
            }
        )
    if all(swaps[key].profit is None for key in _CELLS):
        return Table.of("The swap set", rows)
    note = "Profit is what lending to these adds for each of all applicants, over the loans' whole lives."
    return Table.of("The swap set", rows, note=note, is_open=True)


def _marked(text: str, cell: SwapCell) -> str:
    return f"{text} (inferred)" if cell.inferred else text


def _swap_figure(view: ReportView, swaps: SwapSet) -> Figure:
    strips = []
    for key, (name, meaning) in _CELLS.items():
        cell = swaps[key]
        mark = Mark(cell.bad_rate, series="inferred" if cell.inferred else "model")
        strips.append(Strip(_marked(name, cell), [mark], f"{cell.rows:,} {meaning}", rate(cell.bad_rate, cell.rows)))
    caption = (
        "The bad rate of the applicants, by the two decisions on them. A pale bar is not observed: it is inferred from "
        f"the {'random approvals' if view.has_lottery else 'assumed odds'}."
    )
    return Strips("The swap set", caption, strips, as_bars=True, in_percent=True)


def _group_figure(view: ReportView, swaps: SwapSet, old: Metrics, new: Metrics) -> Figure:
    strips = []
    for before, after in zip(old.groups, new.groups, strict=True):
        came, went = (
            sum(each.rows for each in cell.groups if each.group == after.group)
            for cell in (swaps.swapped_in, swaps.swapped_out)
        )
        marks = [Mark(before.selection_rate, series="old"), Mark(after.selection_rate)]
        note = TOO_FEW if after.selection_rate is None else f"{came:,} in, {went:,} out"
        strips.append(Strip(view.group_name(after.group), marks, note))
    caption = "Under each name is how many of the group were swapped in and out."
    return Strips("Approval rate by group", caption, strips, legend=[("old", _OLD), ("model", _NEW)], in_percent=True)


def _swapped(group: SwapGroup) -> str:
    if not group.rows:
        return "0"
    return f"{group.rows:,} ({TOO_FEW if group.bad_rate is None else f'{percent(group.bad_rate)} bad'})"


def _swaps_by_group(view: ReportView, swaps: SwapSet) -> Table:
    by_group = zip(*(swaps[key].groups for key in _CELLS), strict=True)
    rows = [[view.group_name(cells[0].group), *map(_swapped, cells)] for cells in by_group]
    names = [_marked(name, swaps[key]) for key, (name, _) in _CELLS.items()]
    note = "For groups that are known by probability these are estimates, and their bad rates are the least sure."
    return Table("The swap set by group", ["Group", *names], rows, note=note if view.infers_groups else "")


def _gaps_table(view: ReportView, old: Metrics, new: Metrics) -> Table:
    rows = [
        {"Between": between, "Policy": name, **gap_cells(gaps)}
        for both in zip(named_gaps(old), named_gaps(new), strict=True)
        for name, (between, gaps) in zip((_OLD, _NEW), both, strict=True)
    ]
    note = "Any two groups: also small ones, and those that do better than their reference. No limit was set on that."
    is_narrower = new.by_column and (view.spec.get("reference") or view.verdict.not_covered)
    return Table.of("The gaps of both policies", rows, label_columns=2, note=note if is_narrower else "")


def _rates_table(view: ReportView, old: Metrics, new: Metrics) -> Table:
    rows = []
    for before, after in zip(old.groups, new.groups, strict=True):
        shares = before.selection_rate, after.selection_rate, before.bad_outcome_rate
        rows.append([view.group_name(after.group), *(rate(share, after.rows) for share in shares)])
    headings = ["Group", "Old approval rate", "New approval rate", "Old policy's bad rate"]
    return Table("Both policies by group", headings, rows)
