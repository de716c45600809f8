"""What the app's page is told of the API, so that its forms repeat no option, default, limit or list of the service."""

from dataclasses import asdict
from typing import Any

from fairshift.alternatives.options import SearchOptions
from fairshift.audit_spec import DecisionAuditSpec, ModelAuditSpec
from fairshift.options import Options
from fairshift.spec import USUAL_DECLINED_ODDS, PointScale, Spec
from fairshift.tables.options import FORMAT_NAMES, ReadOptions

SPECS: dict[str, type[Options]] = {
    "job": Spec,
    "search": SearchOptions,
    "points": PointScale,
    "decisionAudit": DecisionAuditSpec,
    "modelAudit": ModelAuditSpec,
}


def api_facts() -> dict[str, Any]:
    read = {name: schema["anyOf"][0] for name, schema in ReadOptions.model_json_schema()["properties"].items()}
    return {
        "specs": {name: options_of(spec) for name, spec in SPECS.items()},
        "usualDeclinedOdds": USUAL_DECLINED_ODDS,
        "readRanges": {name: schema for name, schema in read.items() if schema["type"] == "integer"},
        "formats": FORMAT_NAMES,
    }


def options_of(spec: type[Options]) -> list[dict[str, Any]]:
    """In lists, since their order counts."""
    return [
        asdict(each) | {"name": name, "choices": list(each.choices.items())} for name, each in spec.declared().items()
    ]
