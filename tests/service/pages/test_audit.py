"""An audit's saved page."""

import re
from datetime import UTC, datetime

import polars as pl
import pytest

from fairshift.audit import DecisionAuditSpec, audit_decisions
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.pages import render_audit
from fairshift_service.pages.labels import in_form_words
from tests.service.pages.rendered import answer, part, rows, sheets, show, text
from tests.service.pages.reports import MARKUP, reviewed


def audited(**options):
    table = reviewed().with_columns(pl.col("sex").replace({"female": MARKUP}), approved=pl.col("income") > 40_000)
    spec = {"decision": "approved", "protected": ["sex", "region"], "time": "applied"} | options
    stored = {"id": "audit_1", "created_at": datetime.now(UTC), "model_id": None, "dataset": "ds_1", "spec": spec}
    return StoredAudit(**dict(audit_decisions(table, DecisionAuditSpec(**spec))), **stored)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds", "impact_ratio"])
@pytest.mark.parametrize("combine", ["separately", "crossed"])
def test_it_has_a_reports_sections_and_speaks_of_no_plain_model(criterion, combine):
    audit = audited(criterion=criterion, combine=combine, label="repaid", positive_label="yes", monitor=["housing"])
    page = render_audit(audit)
    assert in_form_words(audit.verdict.summary) in text(part(page, "verdict"))
    lines = [row[2:4] for row in rows(part(page, "groups"))]
    assert all([f"{pair.rows:,}", f"{pair.selection_rate:.1%}"] in lines for pair in audit.comparisons)
    assert re.findall("<h3>(.*?)</h3>", part(page, "groups"))[:3] == ["sex", "region", "housing (monitored)"]
    assert ("compares the crossed groups" in page, 'id="crossed"' in page) == (
        combine == "crossed",
        combine != "crossed",
    )
    assert [row[0] for row in rows(part(page, "periods"))[1:]] == [each.name for each in audit.timeline.periods]
    assert "These rows are a selection" in part(page, "outcomes")
    assert not re.search(r"\b(None|nan|[Pp]lain)\b", text(page))
    assert MARKUP not in page


def test_without_outcomes_or_scores_their_columns_are_left_out():
    page = render_audit(audited())
    assert rows(part(page, "periods"))[0] == ["Period", "Rows", "Approved", "Risk difference"]
    assert not re.search('Errors by|id="outcomes"|id="drift"', page)


def test_its_first_screen_names_who_fails_and_prints_on_one_page(page, tmp_path):
    audit = audited(label="repaid", positive_label="yes", monitor=["housing", "employment", "branch"])
    html = render_audit(audit)
    failing = [each for each in audit.comparisons if each.status == "not_met" and not each.constrained]
    assert f"{failing[0].column}: {failing[0].group}" in answer(html, "worse-off")
    assert f"sex: {MARKUP}" in answer(html, "worse-off")
    assert f"{audit.with_outcomes.bad_outcome_rate:.1%}" in answer(html, "loans")
    show(page, html, tmp_path)
    assert (page.locator("details[open]").count(), sheets(page, "A4"), sheets(page, "Letter")) == (0, 1, 1)
