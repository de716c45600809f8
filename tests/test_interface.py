"""A program written against any release keeps working: names may be added, and none removed or given a new default."""

import copy
import gzip
import json
from importlib.metadata import version
from pathlib import Path

import pytest

import fairshift
from fairshift import report
from fairshift_service import cli
from fairshift_service.client import Client
from fairshift_service.settings import Settings
from tests.fixtures import interface
from tests.fixtures.interface import PARTS, breaks, describe, openapi_document

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = sorted({version("fairshift"), *(path.name for path in FIXTURES.glob("[0-9]*"))})


def broken(part, *arguments, release="0.1.0"):
    released = json.loads(gzip.decompress((FIXTURES / release / "interface.json.gz").read_bytes()))
    return breaks(released[part], describe(part, *arguments))


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("release", RELEASES)
def test_the_releases_interface_is_kept(release, part):
    assert broken(part, release=release) == []


# The rest show that the test above can fail: each changes the product, and expects exactly that to be reported.


def test_a_lost_export_method_or_field_is_reported(monkeypatch):
    monkeypatch.setattr(fairshift, "__all__", [name for name in fairshift.__all__ if name != "load"])
    monkeypatch.delattr(Client, "cancel")
    monkeypatch.delitem(report.Verdict.model_fields, "bound")
    lost = {"fairshift.load", "fairshift_service.client.Client.cancel", "fairshift.report.Verdict.bound"}
    assert {f"{name}: is gone" for name in lost} <= set(broken("python_names"))


@pytest.mark.parametrize(
    ("upload", "expected"),
    [
        (lambda self, table, name=None, *, extra=1, **options: None, []),
        (lambda self, table, *, name="x", **options: None, ["(name=) default: was None, is 'x'"]),
        (lambda self, table, *, name=None: None, ["(**): is gone"]),
        (lambda self, table, *, owner, name=None, **options: None, [" requires: now also owner"]),
        (lambda self, name=None, table=None, **options: None, ["(argument 1): was 'table', is 'name'"]),
    ],
)
def test_a_signature_may_only_gain_optional_arguments(monkeypatch, upload, expected):
    monkeypatch.setitem(upload.__annotations__, "return", Client.upload.__annotations__["return"])
    monkeypatch.setattr(Client, "upload", upload)
    assert broken("python_names") == [f"fairshift_service.client.Client.upload{end}" for end in expected]


def test_a_lost_attribute_is_reported(monkeypatch):
    monkeypatch.delattr(interface.live_objects()["RFLearn1().fit()"], "classes_")
    assert broken("attributes") == ["RFLearn1().fit().classes_: is gone"]


def test_a_lost_flag_and_a_changed_default_are_reported(monkeypatch):
    def worker(check: bool = True):
        pass

    monkeypatch.setattr(cli, "worker", worker)
    assert set(broken("command_line")) == {
        "fairshift worker --check default: was False, is True",
        "fairshift worker --data-dir: is gone",
        "fairshift worker --data-dir default: is gone",
    }


def test_a_changed_setting_is_reported(monkeypatch):
    monkeypatch.setattr(Settings.model_fields["max_attempts"], "default", 5)
    assert broken("settings") == ["FAIRSHIFT_MAX_ATTEMPTS default: was 3, is 5"]


def test_changes_to_routes_and_json_are_reported():
    document = copy.deepcopy(openapi_document())
    schemas = document["components"]["schemas"]
    del document["paths"]["/jobs/{job_id}"]["delete"]
    del schemas["Alias"]["properties"]["previous_model_id"]
    schemas["Alias"]["properties"]["name"] = {"type": ["string", "null"]}
    schemas["AliasTarget"]["required"].append("reason")
    spec = document["paths"]["/jobs"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    spec["properties"]["tolerance"]["default"] = 0.1
    (limit,) = (each for each in document["paths"]["/jobs"]["get"]["parameters"] if each["name"] == "limit")
    limit["schema"]["maximum"] = 500
    assert {
        "DELETE /jobs/{job_id}: is gone",
        "GET /aliases/{name} 200.previous_model_id: is gone",
        "GET /aliases/{name} 200.name has the type: now also null",
        "PUT /aliases/{name} body application/json requires: now also reason",
        "POST /jobs body application/json.tolerance default: was 0.05, is 0.1",
        "GET /jobs query limit as integer: took 1 to 1000, takes 1 to 500",
    } <= set(broken("http", document))
