"""What the app's page is told of the API, so that its forms repeat no default, limit or list of the service."""

from typing import Any, get_args

from pydantic import BaseModel

from fairshift.spec import USUAL_DECLINED_ODDS, PointScale, Spec
from fairshift.tables.options import Format, ReadOptions

_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


def api_facts() -> dict[str, Any]:
    optional = {name for name, field in Spec.model_fields.items() if not field.is_required()}
    return {
        "defaults": Spec.model_construct().model_dump(mode="json", include=optional),
        "usualDeclinedOdds": USUAL_DECLINED_ODDS,
        "ranges": _ranges(Spec) | _ranges(PointScale) | _ranges(ReadOptions),
        "formats": get_args(Format),
    }


def _ranges(options: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """The type and the bounds of each number, as JSON Schema has them."""
    return {
        name: {key: kind[key] for key in ("type", *_BOUNDS) if key in kind}
        for name, schema in options.model_json_schema()["properties"].items()
        for kind in schema.get("anyOf", [schema])
        if kind.get("type") in ("number", "integer")
    }
