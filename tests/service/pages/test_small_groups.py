"""A page says why a group, a period or a cell of a few rows has no rate."""

from datetime import date

import polars as pl
import pytest
from playwright.sync_api import expect

from fairshift import train
from fairshift_service.pages import render_report
from tests.core.privacy.test_rare_values import SPEC, job, loans, planted
from tests.core.privacy.test_small_groups import with_declined
from tests.service.helpers import upload
from tests.service.pages.rendered import card_html, rows, text


@pytest.mark.parametrize("render", [render_report, card_html])
def test_they_read_too_few_rows(render):
    lines = rows(render(with_declined().report))
    assert ["(rare value 1)", "Not measurable; limit undecided", "3", "too few rows", *"–" * 5] in lines
    assert ["(rare value 1)", *["too few rows"] * 3] in lines
    assert ["2023-06", "1", "too few rows", "–", "1", "–", "too few rows", "–"] in lines


@pytest.mark.parametrize("render", [render_report, card_html])
def test_a_rare_value_is_not_named(render):
    page = text(render(job("population").report))
    assert "Puffinholm" not in page
    assert "(rare value 1)" in page


@pytest.mark.parametrize("criterion", ["demographic_parity", "equalized_odds", "impact_ratio"])
def test_a_report_in_which_no_two_groups_can_be_compared_says_so(criterion):
    table = planted(loans().with_columns(sex=None).cast({"sex": str}).fill_null("f"), sex=["m"] * 2)
    spec = {"label": SPEC["label"], "protected": ["sex"], "criterion": criterion, "frontier": True}
    report = train(spec, table, table.drop("repaid").vstack(table.drop("repaid").tail(300))).report
    assert (report.verdict.estimate, report.certificate.worst_case_disparity) == (None, 1)
    assert "There are too few rows to compare these groups." in text(render_report(report))


def test_an_audit_in_the_app_reads_too_few_rows(page, url, sqlite_client):
    table = planted(loans().with_columns(approved=pl.col("income") > 3e4), sex=["x"], applied=[date(2023, 6, 14)])
    spec = SPEC | {"decision": "approved", "time": "applied", "dataset": upload(sqlite_client, table)}
    page.goto(f"{url}/#/audits/{sqlite_client.post('/audits', json=spec).json()['id']}")
    for section, name in {"groups": "(rare value 1)", "periods": "2023-06"}.items():
        page.locator(f"#{section} summary").first.click()
        expect(page.get_by_role("row").filter(has_text=name).first).to_contain_text("too few rows")
