"""The crossed groups beside a verdict that takes each column by itself."""

import numpy as np
import polars as pl
import pytest

from fairshift import DecisionAuditSpec, audit_decisions, audit_model, train
from fairshift.model import Model
from fairshift_service.pages import render_model_card, render_report
from tests.core.support import FEW, approved

SPEC = FEW.spec | {"protected": ["sex", "housing"], "tolerance": 0.2}


def audited(cells):
    """`cells` has the approvals and the rows of each sex and age."""
    rows = [(*group, row < yes) for group, (yes, count) in cells.items() for row in range(count)]
    table = pl.DataFrame(rows, ["sex", "age", "approved"], orient="row")
    return audit_decisions(table, DecisionAuditSpec(decision="approved", protected=["sex", "age"], tolerance=0.1))


def rates(gaps):
    return {tuple(each.group.values()): each.selection_rate for each in gaps.groups}


CHEQUERED = {
    ("f", "old"): (200, 1000),
    ("f", "young"): (800, 1000),
    ("m", "old"): (800, 1000),
    ("m", "young"): (200, 1000),
}


def test_a_gap_that_no_column_shows_alone_is_measured_beside_the_verdict():
    audit = audited(CHEQUERED)
    assert (audit.verdict.status, audit.metrics.risk_difference) == ("met", 0)
    assert audit.metrics.crossed.risk_difference == pytest.approx(0.6)
    assert rates(audit.metrics.crossed) == {group: yes / rows for group, (yes, rows) in CHEQUERED.items()}


def test_a_small_crossed_group_is_in_no_gap_and_does_not_block_the_verdict():
    audit = audited(CHEQUERED | {("f", "middle"): (0, 10), ("m", "middle"): (1000, 2000)})
    assert (audit.verdict.status, rates(audit.metrics.crossed)["f", "middle"]) == ("met", 0)
    assert audit.metrics.crossed.risk_difference == pytest.approx(0.6)


def test_a_crossed_group_of_two_is_neither_named_nor_measured():
    crossed = audited(CHEQUERED | {("f", "middle"): (0, 2), ("m", "middle"): (50, 100)}).metrics.crossed
    assert ("f", "middle") not in rates(crossed)
    assert (crossed.groups[-1].rows, rates(crossed)[None, None]) == (2, None)


@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity"])
def test_a_job_reports_them_in_its_json_its_page_and_its_card(criterion):
    job = train(SPEC | {"criterion": criterion}, FEW.train, FEW.population)
    decided = FEW.population.with_columns(approved=approved(job.model, FEW.population))
    counted = {
        (sex, home): rate for sex, home, rate in decided.group_by("sex", "housing").agg(pl.mean("approved")).rows()
    }
    assert rates(job.report.population.crossed) == pytest.approx(counted)
    assert job.report.population.crossed.risk_difference == pytest.approx(np.ptp(list(counted.values())))
    assert all("Decisions by sex × housing" in render(job.report) for render in (render_report, render_model_card))


def test_an_audit_keeps_the_models_own_way_and_the_first_release_always_crossed():
    model = train(SPEC, FEW.train, FEW.population).model
    older = {name: value for name, value in model.provenance.spec.items() if name != "combine"}
    stored = Model(
        model.document.model_copy(update={"provenance": model.provenance.model_copy(update={"spec": older})})
    )
    own, first = (audit_model(each, FEW.test).metrics for each in (model, stored))
    assert (first.crossed, rates(first)) == (None, rates(own.crossed))
