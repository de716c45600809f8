"""The new model beside the old policy: the swap set, and both policies' gaps."""

from collections.abc import Sequence

from fairshift.report import Metrics, Report, SwapCell, SwapGroup, SwapSet
from fairshift.report.lending import GroupChange
from fairshift.report.policy import Amount, Money
from fairshift_service.pages.report.content import Figure, Section, Table
from fairshift_service.pages.report.groups import gap_cells, named_gaps
from fairshift_service.pages.report.policy import money_scale
from fairshift_service.pages.report.review import SIDES
from fairshift_service.pages.report.strips import Mark, Strip, Strips
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import RATE, TOO_FEW, TOO_WIDE, amount, number, percent, rate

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
    changes = GroupChange.of_all(report.comparisons, old, new)
    tables = [swap_table(report), _changes_table(view, changes), _swaps_by_group(view, swaps)]
    tables += [_gaps_table(view, old, new), _rates_table(view, old, new)]
    section = Section("old-policy", "Against the old policy", findings, [_swap_figure(swaps)], tables)
    section.gist = "Who is swapped in and out, and each group under both policies"
    figure = _group_figure(view, swaps, old, new, changes)
    if len(figure.strips) > _MOST_GROUPS_SHOWN:
        section.folded_figures = [figure]
    elif figure.strips:
        section.figures = [*section.figures, figure]
    return section


def swap_table(report: Report) -> Table:
    """The four cells, and the two policies that they add up to."""
    swaps, old, money = report.swap_set, report.incumbent, report.money
    assert swaps is not None
    assert old is not None

    def line(name: str, cells: list[SwapCell], bad_rate: str, profit: str | None) -> dict[str, str | None]:
        shares = [each.share for each in cells if each.share is not None]
        return {
            "Applicants": name,
            "Rows": f"{sum(each.rows for each in cells):,}",
            "Share": percent(sum(shares)) if shares else None,
            "Bad rate": bad_rate,
            "Profit if approved": profit,
        }

    rows = []
    for key, (name, meaning) in _CELLS.items():
        cell = swaps[key]
        profit = None if cell.profit is None else _marked(amount(cell.profit), cell)
        if money and profit and cell.inferred and _earned(money, money.profit) == TOO_WIDE:
            profit = TOO_WIDE
        rows.append(line(f"{name}: {meaning}", [cell], _bad_rate(cell), profit))
    notes = []
    # An older report's cells were worked out apart from its estimates.
    if swaps.kept.share is not None and report.bad_rate is not None:
        own, before = (money.profit, money.incumbent_profit) if money else (None, None)
        for name, cell, bad_rate, earned in (
            (f"{_NEW}: kept and swapped in", swaps.swapped_in, report.bad_rate.estimate, own),
            (f"{_OLD}: kept and swapped out", swaps.swapped_out, old.bad_outcome_rate, before),
        ):
            rows.append(
                line(name, [swaps.kept, cell], percent(bad_rate), _earned(money, earned) if money and earned else None)
            )
        notes.append("The swap-ins' figures are the rest of the model's estimates, and far less sure than those.")
        if RATE.is_wide(ends := (report.bad_rate.low, report.bad_rate.high)):
            notes.append(f"They are only as assumed: its bad rate may be {' to '.join(map(percent, ends))}.")
    elif report.bad_rate is not None:
        notes.append(
            "An earlier release worked these out apart from the model's bad rate, so they may not add up to it."
        )
    if money is not None:
        notes.append("Profit is what lending to these adds for each of all applicants, over the loans' whole lives.")
    return Table.of("The swap set", rows, note=" ".join(notes), is_open=True)


def _earned(money: Money, profit: Amount) -> str:
    return TOO_WIDE if money_scale(money).is_wide((profit.low, profit.high)) else amount(profit.estimate)


def _bad_rate(cell: SwapCell) -> str:
    shown = rate(cell.bad_rate, cell.rows)
    if cell.counted_bad_rate is not None and percent(cell.counted_bad_rate) != shown:
        return f"{shown} (corrected from {percent(cell.counted_bad_rate)})"
    return shown if cell.bad_rate is None else _marked(shown, cell)


def _changes_table(view: ReportView, changes: Sequence[GroupChange]) -> Table:
    def cells(each: GroupChange) -> dict[str, str]:
        finding = "Reference" if each.status is None else SIDES[each.status].capitalize()
        if not each.constrained:
            finding += "; not covered" if each.column in view.protected else "; monitored"
        return {
            "Group": f"{each.column} = {each.group}",
            _NEW: finding,
            "Old approval rate": rate(each.old_selection_rate, each.rows),
            "New approval rate": rate(each.new_selection_rate, each.rows),
            "Old impact ratio": number(each.old_impact_ratio),
            "New impact ratio": number(each.new_impact_ratio),
        }

    tones = ["not_met" if each.status == "not_met" else "" for each in changes]
    note = "Both ratios are against the same reference."
    if view.verdict_rows is not view.row_sets["population"]:
        note += f" The rates are of all applicants, and the findings of the {view.verdict_rows.name.lower()}."
    title = "Each group under both policies"
    return Table.of(title, map(cells, changes), label_columns=2, tones=tones, note=note, is_open=True)


def _marked(text: str, cell: SwapCell) -> str:
    return f"{text} (inferred)" if cell.inferred else text


def _swap_figure(swaps: SwapSet) -> Figure:
    strips = []
    for key, (name, meaning) in _CELLS.items():
        cell = swaps[key]
        mark = Mark(cell.bad_rate, series="inferred" if cell.inferred else "model")
        strips.append(Strip(_marked(name, cell), [mark], f"{cell.rows:,} {meaning}", rate(cell.bad_rate, cell.rows)))
    caption = "The bad rate of the applicants, by the two decisions on them. A pale bar is inferred, and not observed."
    return Strips("The swap set", caption, strips, as_bars=True, in_percent=True)


def _group_figure(
    view: ReportView, swaps: SwapSet, old: Metrics, new: Metrics, changes: Sequence[GroupChange]
) -> Strips:
    strips = []
    for before, after in zip(old.groups, new.groups, strict=True):
        came, went = (
            sum(each.rows for each in cell.groups if each.group == after.group)
            for cell in (swaps.swapped_in, swaps.swapped_out)
        )
        marks = [Mark(before.selection_rate, series="old"), Mark(after.selection_rate)]
        note = TOO_FEW if after.selection_rate is None else f"{came:,} in, {went:,} out"
        strips.append(Strip(view.group_name(after.group), marks, note))
    for each in (each for each in changes if each.column not in view.protected):
        marks = [Mark(each.old_selection_rate, series="old"), Mark(each.new_selection_rate)]
        strips.append(Strip(f"{each.group} ({each.column})", marks, "monitored"))
    caption = "Under each protected group is how many of it were swapped in and out."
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
