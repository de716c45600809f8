"""What the app's page is told of the API, so that its forms repeat no default, limit or list of the service."""

from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from fairshift.spec import USUAL_DECLINED_ODDS, PointScale, Spec
from fairshift.tables.options import FORMAT_NAMES, ReadOptions

_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


def api_facts() -> dict[str, Any]:
    defaults = {name: field.default for name, field in Spec.model_fields.items() if not field.is_required()}
    return {
        "defaults": to_jsonable_python(defaults),
        "usualDeclinedOdds": USUAL_DECLINED_ODDS,
        "ranges": _ranges(Spec) | _ranges(PointScale) | _ranges(ReadOptions),
        "formats": FORMAT_NAMES,
    }


def _ranges(options: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """The type and the bounds of each number, as JSON Schema has them."""
    return {
        name: {key: kind[key] for key in ("type", *_BOUNDS) if key in kind}
        for name, schema in options.model_json_schema()["properties"].items()
        for kind in schema.get("anyOf", [schema])
        if kind.get("type") in ("number", "integer")
    }
