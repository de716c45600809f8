"""The top of the report: the verdict, the trade against the old policy, and the headline figures."""

from dataclasses import dataclass

from fairshift_service.pages.report.content import Figure, KeyFigure, Table
from fairshift_service.pages.report.old_policy import trade_figures, trade_table
from fairshift_service.pages.report.performance import assumption, key_figures
from fairshift_service.pages.report.view import ReportView
from fairshift_service.pages.wording import BASES, STATUSES, Term, against, level, percent, reservation


@dataclass(frozen=True, kw_only=True)
class Opening:
    status: str
    colour: str
    """The status whose colour is used."""
    headline: str
    trade: str | None
    """How much fairer than the old policy, and for how many more bad loans."""
    trade_figures: list[Figure]
    trade_tables: list[Table]
    basis: Term
    fairness: list[KeyFigure]
    performance: list[KeyFigure]
    assumption: str


def opening(view: ReportView) -> Opening:
    report, verdict, rows = view.report, view.report.verdict, view.selection_rate_rows
    status, basis, comparison = STATUSES[verdict.status], BASES[verdict.basis], report.against_incumbent
    but = reservation(verdict.status, view.warning_codes)
    side, limit = ("Lower", "at least") if view.is_ratio else ("Upper", "at most")
    return Opening(
        status=status.name + ", with a warning" * bool(but),
        colour="conditional" if but else verdict.status,
        headline=status.meaning + but,
        trade=comparison.summary if comparison else None,
        trade_figures=trade_figures(view, comparison) if comparison else [],
        trade_tables=[trade_table(comparison)] if comparison else [],
        basis=basis,
        fairness=[
            KeyFigure(name=view.metric.name, value=against(verdict.estimate, verdict.limit), note=basis.name.lower()),
            KeyFigure(
                name=f"{side} bound",
                value=against(verdict.bound, verdict.limit),
                note=f"{level(verdict.confidence)} confidence",
            ),
            KeyFigure(name="Limit", value=f"{verdict.limit:g}", note=f"the bound must be {limit} this"),
            KeyFigure(name="Selected", value=percent(rows.metrics.selection_rate), note=f"of the {rows.name.lower()}"),
        ],
        performance=key_figures(view),
        assumption=assumption(report),
    )
