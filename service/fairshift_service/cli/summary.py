"""A report or an audit as a screenful of text, in the words of its page."""

from collections.abc import Iterator

from fairshift.report import Audit, Report
from fairshift_service.cli.printing import (
    Section,
    comparisons_section,
    key_figure,
    page_section,
    print_sections,
    table,
    table_section,
    text,
    verdict_section,
    warnings_section,
)
from fairshift_service.pages.report.audit import audit_periods, drift, outcomes
from fairshift_service.pages.report.bad_rate import bad_rate
from fairshift_service.pages.report.book import backtest, vintages
from fairshift_service.pages.report.certificate import certificate_findings
from fairshift_service.pages.report.content import Table
from fairshift_service.pages.report.frontier import refits_table
from fairshift_service.pages.report.groups import crossed
from fairshift_service.pages.report.old_policy import swap_table
from fairshift_service.pages.report.opening import heading_of, notices
from fairshift_service.pages.report.performance import assumption, key_figures
from fairshift_service.pages.report.policy import rules
from fairshift_service.pages.report.view import MODELS, AuditView, ReportView
from fairshift_service.pages.wording import number, percent

_MOST_DRIFTED = 5  # the columns that moved most; --json has them all


def print_summary(report: Report) -> None:
    view, data = ReportView(report), report.data
    about = (
        f"{report.algorithm}, {report.learner}, {report.criterion}. Favourable: {data.label} = "
        f"{data.positive_label}. Groups: {', '.join(data.protected)}. Inputs: {len(data.features)}."
    )
    print_sections(
        [
            verdict_section(report.verdict, report.warnings, about, sum(data.weightless_rows.values())),
            _money(report),
            *_notices(report),
            page_section(rules(view)),
            comparisons_section(report.comparisons, f", on the {view.verdict_rows.name.lower()}"),
            page_section(crossed(view)),
            _old_policy(view),
            page_section(vintages(view)),
            warnings_section([each for each in report.warnings if not heading_of(each)]),
            _performance(view),
            _baselines(view),
            [text("Frontier", "bold"), table(refits_table(view, report.frontier))] if report.frontier else [],
            # The radius is spelt as its flag is.
            [text("Certificate", "bold"), text(" ".join(certificate_findings(view)).replace("ρ", "rho"))],
        ]
    )


def print_audit(audit: Audit) -> None:
    view = AuditView(audit, {})
    about = (
        f"{audit.criterion}. Favourable: {audit.decision} = {audit.favourable}. Rows: {audit.metrics.rows:,}, of which "
        f"{percent(audit.metrics.selection_rate)} approved."
    )
    if audit.weight:
        about += f" Rates are weighted by {audit.weight}."
    most_drifted = AuditView(audit.model_copy(update={"drift": audit.drift[:_MOST_DRIFTED]}), {})
    print_sections(
        [
            verdict_section(audit.verdict, audit.warnings, about, audit.weightless_rows or 0),
            page_section(backtest(view)),
            page_section(rules(view)),
            comparisons_section(audit.comparisons),
            warnings_section(audit.warnings),
            *map(page_section, (outcomes(view), drift(most_drifted), audit_periods(view))),
        ]
    )


def _notices(report: Report) -> Iterator[Section]:
    for heading, warnings in notices(report.warnings).items():
        yield [text(heading, "bold yellow"), *warnings_section(warnings)[1:]]


def _money(report: Report) -> Section:
    money = report.money
    return [] if money is None else [text("Money", "bold"), text(money.summary), text(money.assumption, "dim")]


def _old_policy(view: ReportView) -> Section:
    comparison, swaps = view.report.against_incumbent, view.report.swap_set
    if swaps is None:
        return []
    trade = [text(comparison.summary), text(" ")] if comparison else []
    return [
        text("Against the old policy", "bold"),
        *trade,
        table(swap_table(view.report)),
        *map(text, view.about_horizon),
    ]


def _performance(view: ReportView) -> Section:
    figures = map(key_figure, key_figures(view))
    losses = bad_rate(view)
    paragraphs = [assumption(view), *([" ".join(losses.findings)] if losses else [])]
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
