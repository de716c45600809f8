import pytest

from fairshift.spec import Spec
from tests.core.support import refusal

BASE = {"label": "y", "protected": ["a"]}
SHARES = [[{"where": {"a": 1}, "share": 1}]]


def resolve(options, population=False):
    return Spec.parse(BASE | options).resolve(has_population=population, has_test=False)


def test_auto_uses_whatever_is_known_of_the_population():
    known = [resolve({}, True), resolve({"unlabelled": "unselected"}), resolve({"population_shares": SHARES})]
    assert {spec.algorithm for spec in known} == {"rflearn1"}
    assert resolve({}).algorithm == "rflearn2"


@pytest.mark.parametrize(
    ("options", "population", "field"),
    [
        ({"tolerence": 0.1}, False, "tolerence"),
        ({"tolerance": 0}, False, "tolerance"),
        ({"tolerance": "0.1"}, False, "tolerance"),
        ({"rho": 1}, False, "rho"),
        ({"algorithm": "rflearn1"}, False, "population"),
        ({"algorithm": "rflearn2"}, True, "population"),
        ({"population_shares": SHARES}, True, "population_shares"),
        ({"delta": 0.1}, False, "delta"),
        ({"guarantee": "worst_case"}, True, "guarantee"),
        ({"beta": 2}, True, "beta"),
        ({"algorithm": "paper:lr", "learner": "mlp"}, False, "learner"),
        ({"min_ratio": 0.9}, False, "min_ratio"),
        ({"criterion": "impact_ratio", "tolerance": 0.1}, False, "tolerance"),
        ({"cost_ratio": 2, "selection_rate": 0.5}, False, "cost_ratio"),
        ({"clusters": 5, "selection_features": ["x"]}, False, "clusters"),
        ({"test_is_population": True}, False, "test_is_population"),
    ],
)
def test_an_option_that_is_wrong_or_would_be_ignored_is_refused(options, population, field):
    error = refusal(resolve, options, population)
    assert (error.code, error.field) == ("invalid_spec", field)
    assert field in error.message


@pytest.mark.parametrize(
    "options", [{}, {"criterion": "impact_ratio", "selection_rate": 0.4}, {"algorithm": "paper:lr"}]
)
def test_the_spec_as_applied_can_be_submitted_again(options):
    applied = resolve(options).as_applied()
    assert resolve(applied).as_applied() == applied
