"""Reports, audits, searches and portfolios as pages. A model card lays out its report's sections, so the two agree."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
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
from fairshift_service.pages.report.comparison import comparison
from fairshift_service.pages.report.content import Section
from fairshift_service.pages.report.drivers import drivers
from fairshift_service.pages.report.frontier import frontier
from fairshift_service.pages.report.groups import crossed, groups
from fairshift_service.pages.report.old_policy import old_policy
from fairshift_service.pages.report.opening import opening
from fairshift_service.pages.report.performance import performance_section
from fairshift_service.pages.report.periods import later_periods, periods
from fairshift_service.pages.report.policy import model_policy, rules
from fairshift_service.pages.report.scorecard import scorecard
from fairshift_service.pages.report.sign_off import sign_off_section
from fairshift_service.pages.report.view import AuditView, ReportView
from fairshift_service.pages.shell import api_facts
from fairshift_service.portfolios.schemas import Portfolio

# In the order of the page, but that the folded ones go last. One that a report has no figures for gives None.
_SECTIONS = (
    groups,
    crossed,
    rules,
    drivers,
    scorecard,
    old_policy,
    vintages,
    cut_offs,
    later_periods,
    periods,
    bad_rate,
    performance_section,
    comparison,
    sample_bias,
    robustness,
    frontier,
)
_AUDIT_SECTIONS = (audit.bad_rate, backtest, groups, crossed, rules, audit.audit_periods, audit.outcomes, audit.drift)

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
# Control characters, and the marks that would let a name reverse the figures that follow it.
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# What Markdown would read as markup, mathematics or a link. An underscore inside a word is safe, and is left alone.
_MARKDOWN = re.compile(r"[\\`*\[\]|#$~{}@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)


def render_report(report: Report) -> str:
    """One HTML file that needs nothing else and runs no script."""
    return render("report.html", **_content(report))


def render_model_card(report: Report) -> str:
    """The same facts in Markdown."""
    return render("model-card.md", **_content(report))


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
        warnings=report.warnings,
        sections=[search.candidates(report)],
        limits=search.LIMITS,
    )


def render_audit(stored: StoredAudit) -> str:
    """An audit that the service stored, as one HTML file like a report's."""
    view = AuditView(stored, stored.inherited | stored.spec)
    sections = [audit.audit_verdict(view), *(section for build in _AUDIT_SECTIONS if (section := build(view)))]
    return render(
        "audit.html",
        audit=stored,
        title=stored.model_name or stored.decision or stored.id,
        masthead=audit.masthead(stored),
        opening=[each for each in sections if each.badge],
        warnings=stored.warnings,
        sections=[each for each in sections if not each.badge],
        limits=audit.LIMITS,
    )


def render_portfolio(settings: Portfolio, report: PortfolioReport, model: ModelDetail) -> str:
    """A portfolio's report, as one HTML file like a job's. `model` is the report's."""
    view = portfolio.PortfolioView(settings, report, model)
    return render(
        "portfolio.html",
        report=report,
        title=settings.name,
        masthead=portfolio.masthead(view),
        alarms=portfolio.alarms(view),
        watched=portfolio.watched(view),
        answers=[
            dict(zip(("final", "shadow"), portfolio.fairness(view), strict=False)) | {"loans": portfolio.loans(view)},
            {"trial": trial.trial_answer(view)},
        ],
        warnings=portfolio.warnings(view),
        sections=[section for build in _PORTFOLIO_SECTIONS if (section := build(view))],
        limits=portfolio.LIMITS,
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
    top = opening(view)
    sections = [section for build in _SECTIONS if (section := build(view))]
    sign_off = None
    if isinstance(report, SignedReport):  # only the service keeps reviews
        sign_off = sign_off_section(report, files=report.files, hashes=report.provenance.data_hashes)
    return {
        "report": report,
        "title": report.name or details.subject(spec),
        "masthead": details.masthead(report, spec, report.data.positive_label),
        "opening": top,
        "warnings": top.warnings,
        "sections": sorted(sections, key=lambda section: bool(section.gist)),
        "sign_off": sign_off,
        "details": details.details(report),
        "provenance": details.provenance(report),
        "limits": details.LIMITS,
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
