"""Two jobs side by side."""

from types import SimpleNamespace

from fairshift_service.pages.labels import LABELS
from fairshift_service.pages.report.two_jobs import mismatches, side_by_side
from tests.service.pages.reports import report_of

JOB = SimpleNamespace(id="job_000001", name=None, spec={"train": "ds_1"}, fingerprints={}, files={})


def lines(*reports):
    sections = side_by_side([JOB, JOB], reports)
    return [list(map(str, row)) for section in sections for row in section.tables[0].rows]


def test_rounding_makes_no_tie():
    report = report_of("opportunity")

    def with_gap(gap):
        train = report.train.model_copy(update={"disparity": gap, "disparity_interval": None})
        verdict = report.verdict.model_copy(update={"estimate": gap})
        return report.model_copy(update={"train": train, "verdict": verdict})

    shown = lines(with_gap(0.04121), with_gap(0.04124))
    assert ["Opportunity gap", "0.04121", "0.04124"] in shown
    assert ["Estimate", "0.04121", "0.04124"] in shown


def test_the_first_release_crossed_its_groups_whatever_the_default_is_now():
    released = report_of("released logistic")
    old = released.model_copy(update={"data": released.data.model_copy(update={"protected": ["sex", "region"]})})
    options = old.provenance.model_copy(update={"spec": old.provenance.spec | {"combine": "separately"}})
    new = old.model_copy(update={"provenance": options})
    assert [LABELS["crossed"], LABELS["separately"]] in [line[1:] for line in lines(old, new)]
    assert ["differ in their groups" in each.message for each in mismatches([JOB, JOB], [old, new])] == [True]


def test_a_job_is_shown_with_no_limit_or_option_that_it_never_had():
    shown = lines(report_of("opportunity"), report_of("released ratio"))
    assert ["Limit", "At most 0.15", "At least 0.8"] in shown
    assert ["Largest gap", "0.15", "–"] in shown
    assert [line[1] for line in shown if line[0] == "Lowest ratio"] in ([], ["–"])
    assert [LABELS["infer_rules"], "Yes", "–"] in shown
