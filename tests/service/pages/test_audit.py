"""An audit's saved page."""

import re
from datetime import UTC, datetime

import polars as pl
import pytest

from fairshift.audit import DecisionAuditSpec, audit_decisions
from fairshift_service.audits.schemas import StoredAudit
from fairshift_service.pages import render_audit
from tests.service.pages.rendered import part, rows, text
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
    assert audit.verdict.summary in text(part(page, "verdict"))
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
