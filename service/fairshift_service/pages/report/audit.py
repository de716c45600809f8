"""An audit's own sections, and a model's audits over time. Its groups and periods are laid out as a report's are."""

from collections.abc import Sequence

from fairshift.criteria import BY_METRIC
from fairshift.report import ColumnShift, Verdict
from fairshift.reporting.reservations import qualified_summary
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.models.schemas import AuditSummary, ModelDetail
from fairshift_service.pages.report.advice import audit_advice
from fairshift_service.pages.report.book import ON_THE_LOANS, backtest_answer, backtest_cell
from fairshift_service.pages.report.content import Answer, Cell, KeyFigure, Section, Table
from fairshift_service.pages.report.curves import over_time
from fairshift_service.pages.report.details import NOT_THE_LAW, Facts
from fairshift_service.pages.report.opening import badge, fairness, headline_and_detail
from fairshift_service.pages.report.periods import timeline_section
from fairshift_service.pages.report.view import AuditView
from fairshift_service.pages.report.worse_off import worse_off
from fairshift_service.pages.wording import (
    BASES,
    NO_VALUE,
    OTHER_QUESTION,
    RATE,
    against,
    joined,
    level,
    listed,
    number,
    percent,
    ranged,
    short,
    when,
    within,
)

LIMITS = (
    "The verdict reaches as far as the audited rows stand for the people who are decided on.",
    "One criterion was checked, for the groups named.",
    NOT_THE_LAW,
)
ABOUT_DRIFT = (
    "Against the population that the model was made for, as a population stability index (PSI). Even with no change, "
    "so many rows show some by chance."
)
# The usual thresholds of the population stability index.
_SLIGHT_PSI, _LARGE_PSI = 0.1, 0.25


def masthead(audit: StoredAudit) -> Facts:
    return {
        "Date": when(audit.created_at),
        "File": audit.dataset_name,
        "Weighted by": audit.weight,
        "Model": audit.model_id,
        "Favourable": None if audit.favourable is None else f"{audit.decision} = {audit.favourable}",
        "Bad loans": within(audit.horizon).strip(),
        "Criterion": joined(BY_METRIC[audit.verdict.metric].title, other_question(audit)),
    }


def first_screen(view: AuditView, *, holds_back: bool = False) -> list[Answer]:
    audit, fair = view.audit, fairness(view)
    of_rows = f"of {audit.metrics.rows:,} rows"
    if audit.weight:
        of_rows += f", weighted by {short(audit.weight)}"
    if audit.weightless_rows:
        of_rows += f", without {audit.weightless_rows:,} of weight 0"
    fair.key_figures = [
        *_verdict_figures(audit.verdict, "audited rows, weighted" if audit.weight else "audited rows"),
        KeyFigure("Approved", percent(audit.metrics.selection_rate), of_rows),
    ]
    return [fair, _loans(view), worse_off(view), audit_advice(view, holds_back=holds_back)]


def _loans(view: AuditView) -> Answer:
    audit, known = view.audit, view.error_rows.metrics
    answer = Answer("It is not known.", "These rows give no figure of outcomes.", id="loans", topic=ON_THE_LOANS)
    if audit.backtest:
        answer = backtest_answer(audit.backtest)
    elif known.bad_outcome_rate is not None:
        rate = ranged(RATE, known.bad_outcome_rate, known.bad_outcome_rate_interval, keep=True)
        answer.headline = f"Of the approved with an outcome, {rate} went bad{view.within}."
        answer.detail = "They are a selection, so that is not the rate of all approvals." if audit.with_outcomes else ""
    if own := audit.bad_rate:
        rate = ranged(RATE, own.estimate, (own.low, own.high), keep=True)
        answer.small_print = (
            f"With the chances of approval, the bad rate{within(own.horizon)} of all approvals is {rate}."
        )
    return answer


def _verdict_figures(verdict: Verdict, rows: str) -> list[KeyFigure]:
    """`rows` names what the verdict was measured on."""
    criterion, confidence = BY_METRIC[verdict.metric], f"{level(round(verdict.confidence, 4))} confidence"
    return [
        KeyFigure(criterion.metric_title, against(verdict.estimate, verdict.limit), rows),
        KeyFigure(criterion.bound_title, against(verdict.bound, verdict.limit), confidence),
        KeyFigure("Limit", f"{verdict.limit:g}", f"the bound must be {criterion.side} this"),
    ]


def training_verdict(model: ModelDetail) -> Section:
    verdict, shown = model.verdict, badge(model.verdict, model.warning_codes)
    headline, detail = headline_and_detail(qualified_summary(verdict, model.warning_codes))
    inputs = KeyFigure("Inputs", f"{len(model.score_inputs):,}", f"favourable: {model.classes[1]}")
    figures = [*_verdict_figures(verdict, BASES[verdict.basis].name.lower()), inputs]
    shown.text = f"At training: {shown.text}"
    return Section("verdict", headline, [detail], key_figures=figures, badge=shown)


def audit_periods(view: AuditView) -> Section | None:
    return timeline_section(view, view.audit.timeline) if view.audit.timeline else None


def bad_rate(view: AuditView) -> Section | None:
    if (rate := view.audit.bad_rate) is None:
        return None
    findings = [rate.summary]
    if rate.rows < view.audit.metrics.rows:
        findings.append(f"This is of the {rate.rows:,} who applied at least {rate.horizon} months before the extract.")
    figures = [
        KeyFigure("Loans by lot", f"{rate.lottery_loans:,}", "among the approvals"),
        KeyFigure("Only bounded", percent(rate.bounded_share), "of the approvals"),
    ]
    return Section("bad-rate", "Bad rate of all approvals", findings, key_figures=figures, gist="What it rests on")


def outcomes(view: AuditView) -> Section | None:
    """What needs outcomes: of all the rows, or of those that have one."""
    known, is_selection = view.error_rows.metrics, view.audit.with_outcomes is not None
    if known.accuracy is None:
        return None
    rows = "the loans with an outcome" if is_selection else "these rows"
    among = f"{view.within} among those with a favourable decision".strip()
    figures = [
        KeyFigure("Rows with an outcome", f"{known.rows:,}", f"of {view.audit.metrics.rows:,}"),
        KeyFigure(f"Bad rate of {rows}", percent(known.bad_outcome_rate), among),
    ]
    if known.auc is not None:
        ranking = f"Gini {number(known.gini)}, KS {number(known.ks)}" if known.ks else "how well the score ranks them"
        figures.append(KeyFigure(f"AUC on {rows}", number(known.auc), ranking))
    gist = "Their bad rate, and how well any score ranks them"
    if is_selection:
        caveat = "These rows are a selection. Their figures are not those of all applicants, or of all approvals."
        return Section("outcomes", "Loans that have an outcome", [caveat], key_figures=figures, gist=gist)
    accuracy = KeyFigure("Accuracy on these rows", percent(known.accuracy), "decisions that match the outcome")
    return Section("outcomes", "Outcomes", key_figures=[*figures, accuracy], gist=gist)


def drift(view: AuditView) -> Section | None:
    audit = view.audit
    if not audit.drift:
        return None
    findings = [ABOUT_DRIFT]
    if audit.score_psi is not None:
        moved = " It has drifted." if "score_drift" in view.warning_codes else ""
        findings.append(f"The score: PSI {number(audit.score_psi)}.{moved}")
    columns = [short(each.name) for each in audit.drift if each.drifted]
    gist = f"These have moved: {listed(columns)}" if columns else "How far each input has moved"
    return Section("drift", "Drift", findings, tables=[drift_table(audit.drift)], gist=gist)


def drift_table(shifts: Sequence[ColumnShift]) -> Table:
    rows = [[each.name, drift_size(each), number(each.psi), number(each.chance_psi)] for each in shifts]
    return Table("Drift by column", ["Column", "Drift", "PSI", "By chance"], rows, label_columns=2, is_open=True)


def drift_size(shift: ColumnShift) -> str:
    """An audit of the first release did not allow for chance, or for dates, and its `drifted` is None."""
    if shift.drifted is False and shift.psi > _LARGE_PSI:
        return "Chance, or a date"
    excess = shift.psi - (shift.chance_psi or 0)
    if shift.drifted or excess > _LARGE_PSI:
        return "Large"
    return "None or slight" if excess < _SLIGHT_PSI else "Moderate"


def other_question(audit: StoredAudit | AuditSummary) -> str:
    """A note for a model's audit by other groups or another limit. Otherwise empty."""
    return OTHER_QUESTION if audit.changed else ""


def _notes(audit: StoredAudit | AuditSummary) -> str:
    return joined(other_question(audit), audit.weight and f"weighted by {audit.weight}")


def latest(model: ModelDetail, audits: Sequence[StoredAudit]) -> list[tuple[Cell, Cell, str]]:
    """Notices, each a badge, a link and a sentence: a failure that no audit has cleared; the latest audit; the latest
    that asks what training asked; drift; and the latest backtest, if it is off."""

    def link(title: str, audit: StoredAudit | AuditSummary) -> Cell:
        return Cell(joined(f"{title}, {when(audit.created_at)}", _notes(audit)), link=f"#/audits/{audit.id}")

    as_trained = [each for each in audits if not each.changed]
    shown = {each.id: each for each in (*audits[:1], *as_trained[:1])}
    notices = []
    if (failing := model.failing_audit) and failing != model.last_audit:
        shown.pop(failing.id, None)
        summary = f"{failing.verdict.summary} No later audit shows that the model keeps its own limit."
        notices.append((badge(failing.verdict, ()), link("Failed audit", failing), summary))
    notices += [(_badge(each), link("Latest audit", each), each.verdict.summary) for each in shown.values()]
    if drifted := model.drift_audit:
        found = " ".join(warning.message for warning in drifted.drift_warnings)
        notices.append((Cell("Drift", badge="conditional"), link("Found by an audit", drifted), found))
    # An audit without outcomes, or of loans that are too young, must not hide what the loans last showed.
    tested = next((each for each in audits if each.backtest and each.backtest.status != "too_early"), None)
    if tested and tested.backtest and (status := backtest_cell(tested.backtest)).badge:
        notices.append((Cell(status.text, badge=status.badge), link("Bad loans", tested), tested.backtest.summary))
    return notices


def history(audits: Sequence[StoredAudit], *, has_older: bool) -> Section:
    """`audits` are one model's, newest first."""
    if not audits:
        return Section(
            "history", "Audits", ["None yet. Check the model on recent applicants, with or without outcomes."]
        )
    table = Table.of("Audits", map(_cells, audits), is_open=True)
    table.label_columns = table.headings.index("Score drift (PSI)")
    section = Section("history", "Audits", tables=[table])
    if has_older:
        table.note = f"These are the latest {len(audits)}."
    series = [each for each in reversed(audits) if not other_question(each)]
    marks = [AuditView(each, each.spec).disparity(each.metrics) for each in series]
    if any(mark.value is not None for mark in marks):
        view, days = AuditView(series[-1], series[-1].spec), [f"{each.created_at:%Y-%m-%d}" for each in series]
        caption = "Each dot is one audit with its interval, in the colour of its verdict. The dashed line is the limit."
        curve = over_time(f"{view.metric} over time", caption, days, marks, y_limit=view.limit)
        curve.tones = [_badge(series[int(place)]).badge for place, _ in curve.points]
        section.figures = [curve]
    return section


def _badge(audit: StoredAudit) -> Cell:
    """Beside the model, green is for its own question alone."""
    shown = badge(audit.verdict, AuditView(audit, audit.spec).warning_codes)
    return Cell(shown.text, badge="inconclusive") if audit.changed and shown.badge == "met" else shown


def _cells(audit: StoredAudit) -> dict[str, str | Cell | None]:
    view, about = AuditView(audit, audit.spec), joined(audit.dataset_name, _notes(audit))
    gap = view.disparity(audit.metrics)
    return {
        "Audit": Cell(when(audit.created_at), about, link=f"#/audits/{audit.id}"),
        "Verdict": _badge(audit),
        "Bad loans": backtest_cell(audit.backtest) if audit.backtest else None,
        "Largest drift (PSI)": f"{audit.drift[0].name} ({number(audit.drift[0].psi)})" if audit.drift else NO_VALUE,
        "Score drift (PSI)": number(audit.score_psi),
        "Estimate": Cell(number(gap.value, gap.interval), view.metric),
        "Rows": f"{audit.metrics.rows:,}",
    }
