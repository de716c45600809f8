"""A report or an audit as a screenful of text, in the words of its page."""

from collections.abc import Sequence

from fairshift.report import Audit, Report
from fairshift_service.cli.printing import (
    Section,
    answer_section,
    comparisons_section,
    page_section,
    print_sections,
    table_section,
    text,
    verdict_section,
    warnings_section,
)
from fairshift_service.pages.report import audit as audit_page
from fairshift_service.pages.report.book import backtest
from fairshift_service.pages.report.certificate import certificate_findings
from fairshift_service.pages.report.content import Answer
from fairshift_service.pages.report.frontier import refits_table
from fairshift_service.pages.report.groups import crossed
from fairshift_service.pages.report.opening import first_screen
from fairshift_service.pages.report.performance import cost_of_fairness
from fairshift_service.pages.report.policy import rules
from fairshift_service.pages.report.view import AuditView, ReportView, View
from fairshift_service.pages.wording import percent

_MOST_DRIFTED = 5  # the columns that moved most; --json has them all


def print_summary(report: Report) -> None:
    view, data = ReportView(report), report.data
    about = (
        f"{report.algorithm}, {report.learner}, {report.criterion}. Favourable: {data.label} = "
        f"{data.positive_label}. Groups: {', '.join(data.protected)}. Inputs: {len(data.features)}."
    )
    # The radius is spelt as its flag is.
    certificate: Section = [text("Certificate", "bold"), text(" ".join(certificate_findings(view)).replace("ρ", "rho"))]
    print_sections(
        [
            verdict_section(report.verdict, view.warning_codes, about, sum(data.weightless_rows.values())),
            *_answers(view, first_screen(view)),
            comparisons_section(report.comparisons, f", on the {view.verdict_rows.name.lower()}"),
            *map(page_section, (crossed(view), rules(view), cost_of_fairness(view))),
            table_section(refits_table(view, report.frontier or [])),
            certificate if view.needs_certificate else [],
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
            verdict_section(audit.verdict, view.warning_codes, about, audit.weightless_rows or 0),
            *_answers(view, audit_page.first_screen(view)),
            comparisons_section(audit.comparisons),
            *map(page_section, (rules(view), backtest(view), audit_page.outcomes(view))),
            *map(page_section, (audit_page.drift(most_drifted), audit_page.audit_periods(view))),
        ]
    )


def _answers(view: View, answers: Sequence[Answer]) -> list[Section]:
    """Those after the verdict, which the terminal gives whole; and the warnings that no step has given."""
    told = [warning for answer in answers for step in answer.steps for warning in step.told]
    return [*map(answer_section, answers[1:]), warnings_section([each for each in view.warnings if each not in told])]
