"""The library, the API and the command line share the spec's defaults. The app's are in pages/test_app_inputs.py."""

from dataclasses import fields
from inspect import signature

import pytest

from fairshift import DecisionAuditSpec, PaperClassifier, RFLearn1, RFLearn2, load
from fairshift.spec import ReviewOptions, Spec
from fairshift.synthetic import loan_applicants
from fairshift_service.cli.flags import AuditFlags, SearchFlags, SpecFlags
from fairshift_service.jobs.schemas import JobSpec

DEFAULTS = {name: field.default for name, field in Spec.model_fields.items() if not field.is_required()}


@pytest.mark.parametrize("estimator", [RFLearn1, RFLearn2, PaperClassifier])
def test_an_estimators_defaults_are_the_specs(estimator):
    own = {each.name: each.default for each in fields(estimator) if each.name != "algorithm"}
    own["seed"] = own.pop("random_state")
    # scikit-learn allows no mutable default, so None stands for an empty list or dict, and for the usual points.
    mutable = {name for name in own if DEFAULTS[name] in ([], {}) or name == "points"}
    assert own == {name: None if name in mutable else DEFAULTS[name] for name in own}


def test_a_request_has_no_default_of_its_own():
    assert {name: JobSpec.model_fields[name].default for name in DEFAULTS} == DEFAULTS
    assert all(DecisionAuditSpec.model_fields[name].default == DEFAULTS[name] for name in ReviewOptions.model_fields)


@pytest.mark.parametrize("flags", [SpecFlags, AuditFlags, SearchFlags])
def test_a_flag_has_no_default_of_its_own(flags):
    given = flags.__metadata__[0].callback
    assert given(**{name: each.default for name, each in signature(given).parameters.items()}) == {}


@pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")
@pytest.mark.parametrize(("asked", "applied"), [("auto", "auto"), ({}, {}), (None, {}), ({"age": "free"},) * 2])
def test_an_estimators_monotone_survives_its_file(asked, applied, tmp_path):
    loans = loan_applicants(600).train
    fitted = RFLearn2(monotone=asked).fit(loans.drop("repaid"), loans["repaid"], sensitive_features="sex")
    fitted.save(tmp_path / "model")
    assert fitted.model_.provenance.spec["monotone"] == load(tmp_path / "model").monotone == applied
