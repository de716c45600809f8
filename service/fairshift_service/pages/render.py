"""Reports, audits, searches and portfolios as pages. A model card lays out its report's sections, so the two agree."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache, partial
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fairshift.report import Caution, Report
from fairshift.report.portfolio import PortfolioReport
from fairshift.report.search import SearchReport
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.models.schemas import ModelDetail, SignedReport
from fairshift_service.pages import wording
from fairshift_service.pages.labels import LABELS, in_form_words
from fairshift_service.pages.report import audit, details, months, portfolio, search, trial
from fairshift_service.pages.report.bad_rate import bad_rate, cut_offs
from fairshift_service.pages.report.book import backtest, vintages
from fairshift_service.pages.report.certificate import robustness, sample_bias
from fairshift_service.pages.report.content import Section, Table
from fairshift_service.pages.report.drivers import drivers
from fairshift_service.pages.report.frontier import frontier
from fairshift_service.pages.report.groups import crossed, groups
from fairshift_service.pages.report.old_policy import old_policy
from fairshift_service.pages.report.opening import density, first_screen, warnings_in_full, warnings_section
from fairshift_service.pages.report.performance import cost_of_fairness, validation
from fairshift_service.pages.report.periods import later_periods, periods
from fairshift_service.pages.report.policy import earnings, model_policy, rules
from fairshift_service.pages.report.scorecard import scorecard
from fairshift_service.pages.report.sign_off import sign_off_section
from fairshift_service.pages.report.view import AuditView, ReportView
from fairshift_service.pages.shell import api_facts
from fairshift_service.portfolios.schemas import Portfolio

# What opens on demand, in the order of the first screen's questions. One that a report has no figures for gives None.
_SECTIONS = (
    groups,
    crossed,
    rules,
    old_policy,
    bad_rate,
    earnings,
    cost_of_fairness,
    cut_offs,
    drivers,
    scorecard,
    vintages,
    later_periods,
    periods,
    validation,
    sample_bias,
    robustness,
    frontier,
)
_AUDIT_SECTIONS = (groups, crossed, rules, backtest, audit.bad_rate, audit.audit_periods, audit.outcomes, audit.drift)

_PORTFOLIO_SECTIONS = (
    months.by_month,
    trial.trial_by_month,
    trial.earlier_trials,
    months.vintages,
    months.backtest,
    months.final_groups,
    months.shadow_groups,
    months.overrides,
    months.drift,
)
# Characters of a page's title and of each fact under it. “The model” has them in full.
_LONGEST_TITLE, _LONGEST_FACT = 80, 48
# Control characters, and the marks that would let a name reverse the figures that follow it.
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What Markdown would read as markup, mathematics or a link. An underscore inside a word is safe, and is left alone.
_MARKDOWN = re.compile(r"[\\`*\[\]|#$~{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render_report(report: Report) -> str:
    """One HTML file that needs nothing else and runs no script."""
    content = _content(report)
    closing = [details.limits_section(details.LIMITS), details.record(report), content["sign_off"]]
    sections = [warnings_section(content["warnings"]), *content["sections"], *closing]
    return render("report.html", **content | {"sections": filter(None, sections)})


def render_model_card(report: Report) -> str:
    """The first screen's answers in Markdown, and then the tables of the other sections."""
    content = _content(report)
    rows = [[each.message, each.remedy or wording.NO_VALUE] for each in content["warnings"]]
    warnings = Section("warnings", "Warnings", tables=[Table("Warnings", ["Warning", "Remedy"], rows, label_columns=2)])
    sections = [warnings, *content["sections"], details.record(report)]
    tables = [table for part in (*content["answers"], *sections) for table in part.tables if table.in_card]
    why = [wording.WHY_TOO_WIDE] if any(table.lacks_a_figure for table in tables) else []
    return render("model-card.md", **content | {"sections": sections}, limits=[*details.LIMITS, *why])


def render_file_card(model: ModelDetail, warnings: Sequence[Caution], sign_off: Section) -> str:
    """The model card of a model whose report is not here: what its file holds."""
    return render(
        "file-card.md",
        model=model,
        title=model.name or details.subject(model.provenance.spec),
        verdict=audit.training_verdict(model),
        warnings=warnings,
        sign_off=sign_off,
        details=details.file_details(model),
        deciding=model_policy(model),
        limits=details.LIMITS,
        provenance=details.provenance(model),
    )


def render_search(report: SearchReport) -> str:
    """A search for alternatives, as one HTML file like a report's."""
    return render(
        "search.html",
        title=report.name or details.subject(report.spec),
        masthead=details.masthead(report, report.spec, report.positive_label),
        outcome=search.outcome(report),
        findings=filter(None, [warnings_section(report.warnings), search.candidates(report)]),
        sections=[details.limits_section(search.LIMITS)],
    )


def render_audit(stored: StoredAudit) -> str:
    """An audit that the service stored, as one HTML file like a report's."""
    view = AuditView(stored, stored.inherited | stored.spec)
    sections = [warnings_section(warnings_in_full(view)), *(build(view) for build in _AUDIT_SECTIONS)]
    return render(
        "audit.html",
        audit=stored,
        title=stored.model_name or stored.decision or stored.id,
        masthead=audit.masthead(stored),
        answers=audit.first_screen(view, holds_back=stored.model_id is not None and not stored.changed),
        sections=[*filter(None, sections), details.limits_section(audit.LIMITS)],
    )


def render_portfolio(settings: Portfolio, report: PortfolioReport, model: ModelDetail) -> str:
    """A portfolio's report, as one HTML file like a job's. `model` is the report's."""
    view = portfolio.PortfolioView(settings, report, model)
    sections = [warnings_section(report.warnings), *(build(view) for build in _PORTFOLIO_SECTIONS)]
    return render(
        "portfolio.html",
        report=report,
        title=settings.name,
        masthead=portfolio.masthead(view),
        alarms=portfolio.alarms(view),
        watched=portfolio.watched(view),
        doubts=portfolio.doubts(view),
        answers=[list(portfolio.fairness(view)), [portfolio.loans(view), trial.trial_answer(view)]],
        sections=[*filter(None, sections), details.limits_section(portfolio.LIMITS)],
    )


def render_app() -> str:
    return render("app.html", shared=wording.for_app() | api_facts() | {"labels": LABELS})


def render(template: str, **values: Any) -> str:
    return _template(template).render(values, style=_style(), policy=report_policy())


def report_policy() -> str:
    return f"default-src 'none'; style-src {_style_hash()}; img-src data:; base-uri 'none'; form-action 'none'"


def app_policy() -> str:
    """The app embeds the report page, so it allows that page's style. It may parse no other text as HTML."""
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_style_hash()}; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
        "trusted-types report"
    )


def _content(report: Report) -> dict[str, Any]:
    view, spec = ReportView(report), report.provenance.spec
    sign_off = None
    if isinstance(report, SignedReport):  # only the service keeps reviews
        sign_off = sign_off_section(report, files=report.files, hashes=report.provenance.data_hashes)
    return {
        "model_id": report.model_id,
        "title": report.name or details.subject(spec),
        "masthead": details.masthead(report, spec, report.data.positive_label),
        "answers": first_screen(view),
        "warnings": warnings_in_full(view),
        "sections": [section for build in _SECTIONS if (section := build(view))],
        "sign_off": sign_off,
    }


@cache
def _template(name: str) -> Template:
    is_html = name.endswith(".html")
    environment = Environment(
        loader=PackageLoader("fairshift_service.pages"),
        autoescape=is_html,
        finalize=_printable if is_html else _as_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["density"] = density
    environment.filters["title_clipped"] = partial(wording.clipped, room=_LONGEST_TITLE)
    environment.filters["fact_clipped"] = partial(wording.clipped, room=_LONGEST_FACT)
    environment.policies["json.dumps_kwargs"] = {}  # unsorted: the first choice of each list is its default
    return environment.get_template(name)


def _printable(value: object) -> object:
    return _UNPRINTABLE.sub("\ufffd", in_form_words(value)) if type(value) is str else value


def _as_markdown(value: object) -> str:
    line = " ".join(str(_printable(value)).split())
    return _MARKDOWN.sub(r"\\\g<0>", line.replace("&", "&amp;").replace("<", "&lt;"))


@cache
def _style() -> str:
    folder = files("fairshift_service.pages") / "static"
    return "".join((folder / name).read_text(encoding="utf-8") for name in ("base.css", "report.css"))


def _style_hash() -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()}'"
