"""The report as a screenful of text, in the words of the report page.

Everything from a user's file goes through `_text`, and so is never markup.
"""

import io
import sys

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from fairshift.report import Report
from fairshift_service.cli.terminal import printable
from fairshift_service.pages.report import content
from fairshift_service.pages.report.bad_rate import bad_rate
from fairshift_service.pages.report.certificate import certificate_findings
from fairshift_service.pages.report.frontier import refits_table
from fairshift_service.pages.report.old_policy import swap_table
from fairshift_service.pages.report.performance import assumption, key_figures
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import group_name, number, percent, reservation

_COLOURS = {"met": "green", "conditional": "yellow", "inconclusive": "yellow", "not_met": "red"}
# As many as the lines of a small terminal.
_MOST_GROUPS = 24
# A pipe has no width of its own. The widest table fits in this one.
_PIPED_WIDTH = 100


def print_summary(report: Report) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to fail
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    view = ReportView(report)
    sections = _verdict, _old_policy, _warnings, _performance, _baselines, _groups, _frontier, _certificate
    for heading, *body in filter(None, (section(view) for section in sections)):
        console.print(heading)
        for part in body:
            console.print(Padding(part, (0, 0, 0, 2), expand=False))
        console.print()


def _verdict(view: ReportView) -> list[RenderableType]:
    report, verdict, data = view.report, view.report.verdict, view.report.data
    but = reservation(verdict.status, view.warning_codes)
    colour = _COLOURS["conditional" if but else verdict.status]
    return [
        _text(f"Verdict: {verdict.status.replace('_', ' ')}{but}", f"bold {colour}"),
        _text(verdict.summary),
        _text(
            f"{report.algorithm}, {report.learner}, {report.criterion}. Favourable: {data.label} = "
            f"{data.positive_label}. Groups: {', '.join(data.protected)}. Inputs: {len(data.features)}.",
            "dim",
        ),
    ]


def _old_policy(view: ReportView) -> list[RenderableType]:
    comparison, swaps = view.report.against_incumbent, view.report.swap_set
    if swaps is None:
        return []
    trade = [_text(comparison.summary), _text(" ")] if comparison else []
    return [_text("Against the old policy", "bold"), *trade, _table(swap_table(swaps))]


def _warnings(view: ReportView) -> list[RenderableType]:
    bullets = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
    for warning in view.report.warnings:
        bullets.add_row("-", _text(f"{warning.message} {warning.remedy or ''}".rstrip()))
    return [_text("Warnings", "bold yellow"), bullets] if view.report.warnings else []


def _performance(view: ReportView) -> list[RenderableType]:
    figures = [_text(f"{each.name}: {each.value} ({each.note})") for each in key_figures(view)]
    losses = bad_rate(view)
    paragraphs = [assumption(view.report), *([" ".join(losses.findings)] if losses else [])]
    return [_text("Performance", "bold"), *figures, *(_text(line) for each in paragraphs for line in (" ", each))]


def _baselines(view: ReportView) -> list[RenderableType]:
    rows = [
        [
            "" if index else row_set.name,
            MODELS[series],
            percent(metrics.selection_rate),
            number((gap := view.disparity(metrics)).value, gap.interval),
        ]
        for row_set in view.row_sets.values()
        for index, (series, metrics) in enumerate(row_set.models.items())
    ]
    headings = ["Rows", "Model", "Selected", view.metric.name]
    table = content.Table(title="Beside the baselines", headings=headings, rows=rows, label_columns=2)
    return [_text(table.title, "bold"), _table(table)]


def _groups(view: ReportView) -> list[RenderableType]:
    row_set = view.selection_rate_rows
    shown = sorted(row_set.metrics.groups, key=lambda group: -group.rows)[:_MOST_GROUPS]
    rows = [
        [
            group_name(group.group),
            f"{group.rows:,}",
            percent(group.selection_rate, group.selection_rate_interval),
            number(group.impact_ratio),
        ]
        for group in shown
    ]
    headings = [", ".join(view.report.data.protected), "Rows", "Selected", "Impact ratio"]
    table = content.Table(title=f"Groups ({row_set.name.lower()})", headings=headings, rows=rows)
    more = len(row_set.metrics.groups) - len(shown)
    rest = [_text(f"The report has {more} smaller groups too.")] if more else []
    return [_text(table.title, "bold"), _table(table), *rest]


def _frontier(view: ReportView) -> list[RenderableType]:
    refits = view.report.frontier
    return [_text("Frontier", "bold"), _table(refits_table(view, refits))] if refits else []


def _certificate(view: ReportView) -> list[RenderableType]:
    """The radius is spelt as its flag is."""
    return [_text("Certificate", "bold"), _text(" ".join(certificate_findings(view)).replace("ρ", "rho"))]


def _table(source: content.Table) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(source.headings):
        table.add_column(_text(heading), justify="left" if index < source.label_columns else "right", overflow="fold")
    for row in source.rows:
        table.add_row(*map(_text, row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)
