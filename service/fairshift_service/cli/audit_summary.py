"""An audit as a screenful of text."""

from fairshift.criteria import CRITERIA
from fairshift.report import Audit
from fairshift_service.cli.printing import (
    Section,
    comparisons_section,
    print_sections,
    table_section,
    text,
    verdict_section,
    warnings_section,
)
from fairshift_service.pages.report.content import Table
from fairshift_service.pages.wording import NO_VALUE, gini, number, percent, rate

_MOST_COLUMNS = 5  # those that moved most; --json has them all


def print_audit(audit: Audit) -> None:
    about = (
        f"{audit.criterion}. Favourable: {audit.decision} = {audit.favourable}. Rows: {audit.metrics.rows:,}, of which "
        f"{percent(audit.metrics.selection_rate)} approved."
    )
    if audit.weightless_rows:
        about += f" Rows of weight 0, left out: {audit.weightless_rows:,}."
    print_sections(
        [
            verdict_section(audit.verdict, audit.warnings, about),
            comparisons_section(audit.comparisons),
            warnings_section(audit.warnings),
            _outcomes(audit),
            _drift(audit),
            _periods(audit),
        ]
    )


def _outcomes(audit: Audit) -> Section:
    known = audit.with_outcomes or audit.metrics
    if known.bad_outcome_rate is None:
        return []
    where = f"On the {known.rows:,} rows with an outcome, which are a selection" if audit.with_outcomes else "Outcomes"
    figures = [f"Bad rate of the approved: {percent(known.bad_outcome_rate)}"]
    figures += [f"Gini: {gini(known.auc)}"] * (known.auc is not None)
    return [text(where, "bold"), *map(text, figures)]


def _drift(audit: Audit) -> Section:
    rows = [["The score", number(audit.score_psi), ""]] * (audit.score_psi is not None)
    rows += [[each.name, number(each.psi), "drifted" * bool(each.drifted)] for each in audit.drift[:_MOST_COLUMNS]]
    note = "PSI is the population stability index: under 0.1 is slight, and over 0.25 is large."
    return table_section(Table(title="Drift", headings=["Moved most", "PSI", ""], rows=rows, note=note))


def _periods(audit: Audit) -> Section:
    if (timeline := audit.timeline) is None:
        return []
    is_ratio = audit.criterion == "impact_ratio"
    rows = [
        [
            each.name,
            f"{each.rows:,}",
            rate(each.selection_rate, each.rows),
            NO_VALUE if each.disparity is None else number(1 - each.disparity if is_ratio else each.disparity),
            number(each.score_psi),
            rate(each.bad_rate, each.rows_with_outcome),
        ]
        for each in timeline.periods
    ]
    headings = ["Period", "Rows", "Approved", CRITERIA[audit.criterion].metric_title, "Score PSI", "Bad rate"]
    return table_section(Table(title=f"By {timeline.unit}", headings=headings, rows=rows, note=timeline.note))
