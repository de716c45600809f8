"""Which candidate is dominated, and which is recommended, on figures made up for the purpose."""

import pytest

from fairshift.alternatives.candidates import Grid
from fairshift.alternatives.findings import ComparisonDesign, conclude
from fairshift.alternatives.options import SearchOptions
from fairshift.report import Verdict
from fairshift.report.search import Candidate
from fairshift.spec import Spec


def model(bad_rate, *, bound=0.04, status="met", limit=0.1, within=None, **figures):
    verdict = Verdict(
        status=status,
        basis="population",
        metric="risk_difference",
        estimate=0,
        bound=bound,
        limit=limit,
        status_within_bound=within,
        confidence=0.99,
        summary="",
    )
    usual = {"selection_rate": 0.5, "disparity": 0.02, "bad_rate_range": (0, 1), "status": "succeeded"}
    return usual | {"bad_rate": bad_rate, "verdict": verdict} | figures


def concluded(*models, **options):
    grid = Grid.of(Spec(label="y", protected=["g"], algorithm="rflearn1", **options), SearchOptions())
    setting = ComparisonDesign(hold_back=0.25, rows=500, positive_label=1, incumbent=None, warnings=[])
    candidates = [
        Candidate(number=number, kind="alternative", name=f"M{number}", changes={}, **each)
        for number, each in enumerate(models)
    ]
    return conclude(grid, setting, candidates)


def test_dominated_means_no_better_in_either_and_worse_in_one():
    points = [(0.1, 0.2), (0.2, 0.1), (0.2, 0.1), (0.2, 0.15), (0.3, 0.1), (0.4, 0.0), (None, 0.0)]
    report = concluded(*(model(bad_rate, disparity=gap) for bad_rate, gap in points))
    assert [each.dominated for each in report.candidates] == [False, False, False, True, True, False, False]


@pytest.mark.parametrize(
    "flaw",
    [
        {"bound": 0.08},  # met, but only at a wider limit than the search's
        {"status": "inconclusive"},
        {"warning_codes": ["near_constant"]},
        {"warning_codes": ["worse_than_random"]},
        {"disparity_interval": (0.06, 0.2)},
    ],
)
def test_the_lowest_bad_rate_is_recommended_unless_it_has_a_flaw(flaw):
    assert concluded(model(0.2), model(0.1)).summary.startswith("Recommended: M1. It is the best of 2")
    report = concluded(model(0.2), model(0.1, **flaw))
    assert (report.recommended, [each.keeps_limit for each in report.candidates]) == (0, [True, False])
    assert ("verdict_contradicted" in [each.code for each in report.warnings]) == ("disparity_interval" in flaw)
    assert concluded(model(0.1, **flaw)).summary.startswith("No model of any use")


def test_a_reversed_effect_is_recommended_last_and_never_in_silence():
    reversing = model(0.1, warning_codes=["direction_reversed"])
    assert concluded(reversing, model(0.2)).recommended == 1
    assert "turns a clear effect round" in concluded(reversing).summary


def test_a_model_that_misses_only_a_stricter_limit_keeps_the_searchs_and_is_recommended_last():
    strict = model(0.1, status="inconclusive", limit=0.025, within="met")
    doubted = model(0.1, status="inconclusive", limit=0.025, within="inconclusive")
    report = concluded(strict, doubted, model(0.2))
    assert ([each.keeps_limit for each in report.candidates], report.recommended) == ([True, False, True], 2)
    assert "It is not shown to keep the stricter limit of 0.025" in concluded(strict).summary


def test_what_speaks_against_the_recommended_model_is_said_with_it():
    summary = concluded(model(0.1, warning_codes=["group_beyond_limit"], profit_range=(-30, -20))).summary
    assert "allowing for the choice, but a monitored or small group is beyond the limit." in summary
    assert "It loses 20 to 30 for each applicant." in summary
    assumed = model(0.1, status="conditional", warning_codes=["group_beyond_limit"])
    assert "cannot check, but a monitored or small group is beyond the limit." in concluded(assumed).summary


def test_refusing_good_applicants_does_not_win():
    assert concluded(model(0.05, selection_rate=0.1), model(0.15, selection_rate=0.6)).recommended == 1


def test_a_ratio_must_be_high_and_an_assumption_is_named():
    report = concluded(model(0.1, bound=0.79), model(0.2, bound=0.8, status="conditional"), criterion="impact_ratio")
    assert (report.recommended, report.limit) == (1, 0.2)
    assert "under an assumption" in report.summary
