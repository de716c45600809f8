"""Sections of text and tables on standard output. Everything from a user's file goes through `text`, and so is never
markup."""

import io
import sys
from collections.abc import Collection, Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from fairshift.report import Caution, Comparison, Verdict
from fairshift.reporting.reservations import reservation
from fairshift_service.cli.terminal import printable
from fairshift_service.pages.report import content
from fairshift_service.pages.wording import NO_VALUE, number, p_value, percent, rate

Section = list[RenderableType]
"""A heading, then its body. An empty one is left out."""

_COLOURS = {"met": "green", "conditional": "yellow", "inconclusive": "yellow", "not_met": "red"}
# A pipe has no width of its own. The reviewer's table fits in this one, unless its names are very long.
_PIPED_WIDTH = 160
_MOST_COMPARISONS = 24  # as many as the lines of a small terminal


def print_sections(sections: Iterable[Section]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to fail
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    for heading, *body in filter(None, sections):
        console.print(heading)
        for part in body:
            console.print(Padding(part, (0, 0, 0, 2), expand=False))
        console.print()


def status_in_words(verdict: Verdict, warning_codes: Collection[str]) -> str:
    return verdict.status.replace("_", " ") + reservation(verdict, warning_codes)


def verdict_section(verdict: Verdict, codes: Collection[str], about: str, weightless_rows: int) -> Section:
    if weightless_rows:
        about += f" Rows of weight 0, left out: {weightless_rows:,}."
    colour = _COLOURS["conditional" if reservation(verdict, codes) else verdict.status]
    heading = text(f"Verdict: {status_in_words(verdict, codes)}", f"bold {colour}")
    return [heading, text(verdict.summary), text(about, "dim")]


def answer_section(answer: content.Answer) -> Section:
    """An answer of a page's first screen, without its picture."""
    parts: Section = [text(answer.topic, "bold"), text(f"{answer.headline} {answer.detail}".rstrip())]
    for each in answer.tables:
        parts += [text(" "), *table_section(each)]
    if answer.steps:
        steps = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
        for place, step in enumerate(answer.steps, 1):
            blocks = " (blocks going live)" if step.blocks else ""
            steps.add_row(f"{place}.", text(f"{step.title}{blocks}. {step.detail}".rstrip()))
        parts.append(steps)
    return [*parts, text(answer.small_print, "dim")] if answer.small_print else parts


def warnings_section(warnings: Sequence[Caution]) -> Section:
    bullets = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
    for warning in warnings:
        bullets.add_row("-", text(f"{warning.message} {warning.remedy or ''}".rstrip()))
    return [text("Warnings", "bold yellow"), bullets] if warnings else []


def comparisons_section(comparisons: Sequence[Comparison], where: str = "") -> Section:
    """The reviewer's table. Of a long one, those beyond the limit come first, then the widest that are covered."""
    gravest = sorted(
        comparisons, key=lambda pair: (pair.status != "not_met", not pair.constrained, -(pair.risk_difference or 0))
    )
    shown = [pair for pair in comparisons if pair in gravest[:_MOST_COMPARISONS]]
    rows = [
        [
            f"{pair.column} (by probability)" if pair.estimator == "linear" else pair.column,
            pair.group,
            pair.reference,
            pair.status.replace("_", " ") + ("" if pair.constrained else ", not covered"),
            f"{pair.rows:,}",
            f"{rate(pair.selection_rate, pair.rows)} / {percent(pair.reference_selection_rate)}",
            number(pair.impact_ratio, pair.impact_ratio_interval),
            p_value(pair.p_value),
            NO_VALUE if pair.shortfall is None else f"{pair.shortfall:,.0f}",
        ]
        for pair in shown
    ]
    note = (
        "Each line judges its pair alone. p is the chance of so wide a gap between equal rates, and the shortfall is "
        "how many more approvals would bring parity."
    )
    if more := len(comparisons) - len(shown):
        note += f" There are {more:,} more; --comparisons FILE writes them all."
    headings = ["Column", "Group", "Against", "Limit", "Rows", "Approved", "Impact ratio", "p", "Shortfall"]
    title = f"Each group against its reference{where}"
    return table_section(content.Table(title=title, headings=headings, rows=rows, label_columns=4, note=note))


def page_section(source: content.Section | None) -> Section:
    """A section of a page, without its pictures."""
    if source is None:
        return []
    parts: Section = [text(source.title, "bold"), *map(text, source.findings), *map(key_figure, source.key_figures)]
    for each in source.tables:
        if each.rows:
            parts += [table(each), *(text(words, "dim") for words in (each.lead, each.footnote) if words)]
    return parts


def key_figure(figure: content.KeyFigure) -> Text:
    return text(f"{figure.name}: {figure.value} ({figure.note})")


def table_section(source: content.Table) -> Section:
    note = [text(source.footnote, "dim")] if source.footnote else []
    return [text(source.title, "bold"), table(source), *note] if source.rows else []


def table(source: content.Table) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(source.headings):
        drawn.add_column(
            text(str(heading)), justify="left" if index < source.label_columns else "right", overflow="fold"
        )
    for row in source.rows:
        drawn.add_row(*(text(str(cell)) for cell in row))
    return drawn


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style=style)
