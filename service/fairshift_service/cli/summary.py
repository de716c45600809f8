"""The report as a screenful of text, in the words of the report page."""

from collections.abc import Iterator
from dataclasses import replace

from fairshift.report import Report
from fairshift_service.cli.printing import (
    Section,
    comparisons_section,
    print_sections,
    table,
    table_section,
    text,
    verdict_section,
    warnings_section,
)
from fairshift_service.pages.report.bad_rate import bad_rate
from fairshift_service.pages.report.certificate import certificate_findings
from fairshift_service.pages.report.content import Table
from fairshift_service.pages.report.frontier import refits_table
from fairshift_service.pages.report.groups import crossed_table
from fairshift_service.pages.report.old_policy import swap_table
from fairshift_service.pages.report.opening import heading_of, notices
from fairshift_service.pages.report.performance import assumption, key_figures
from fairshift_service.pages.report.view import MODELS, ReportView
from fairshift_service.pages.wording import number, percent


def print_summary(report: Report) -> None:
    view = ReportView(report)
    sections = _comparisons, _crossed, _old_policy, _warnings, _performance, _baselines, _frontier, _certificate
    print_sections([_verdict(view), *_notices(report), *(section(view) for section in sections)])


def _verdict(view: ReportView) -> Section:
    report, data = view.report, view.report.data
    about = (
        f"{report.algorithm}, {report.learner}, {report.criterion}. Favourable: {data.label} = "
        f"{data.positive_label}. Groups: {', '.join(data.protected)}. Inputs: {len(data.features)}."
    )
    if weightless := sum(data.weightless_rows.values()):
        about += f" Rows of weight 0, left out: {weightless:,}."
    return verdict_section(report.verdict, report.warnings, about)


def _notices(report: Report) -> Iterator[Section]:
    for heading, warnings in notices(report.warnings).items():
        yield [text(heading, "bold yellow"), *warnings_section(warnings)[1:]]


def _crossed(view: ReportView) -> Section:
    if (gaps := view.selection_rate_rows.metrics.crossed) is None:
        return []
    source = crossed_table(gaps)
    note = f"{source.lead} {source.note} The verdict covers no crossed group."
    return table_section(replace(source, note=note.strip()))


def _comparisons(view: ReportView) -> Section:
    return comparisons_section(view.report.comparisons, f", on the {view.verdict_rows.name.lower()}")


def _old_policy(view: ReportView) -> Section:
    comparison, swaps = view.report.against_incumbent, view.report.swap_set
    if swaps is None:
        return []
    trade = [text(comparison.summary), text(" ")] if comparison else []
    return [text("Against the old policy", "bold"), *trade, table(swap_table(swaps))]


def _warnings(view: ReportView) -> Section:
    return warnings_section([each for each in view.report.warnings if not heading_of(each)])


def _performance(view: ReportView) -> Section:
    figures = [text(f"{each.name}: {each.value} ({each.note})") for each in key_figures(view)]
    losses = bad_rate(view)
    paragraphs = [assumption(view.report), *([" ".join(losses.findings)] if losses else [])]
    return [text("Performance", "bold"), *figures, *(text(line) for each in paragraphs for line in (" ", each))]


def _baselines(view: ReportView) -> Section:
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
    headings = ["Rows", "Model", "Selected", view.metric]
    return table_section(Table(title="Beside the baselines", headings=headings, rows=rows, label_columns=2))


def _frontier(view: ReportView) -> Section:
    refits = view.report.frontier
    return [text("Frontier", "bold"), table(refits_table(view, refits))] if refits else []


def _certificate(view: ReportView) -> Section:
    """The radius is spelt as its flag is."""
    return [text("Certificate", "bold"), text(" ".join(certificate_findings(view)).replace("ρ", "rho"))]
