"""The OpenAPI document, and a page that shows it with nothing fetched from elsewhere."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any, Literal

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import BaseModel

from fairshift_service.web.problems import Problem, problems
from fairshift_service.web.roles import roles_for
from fairshift_service.web.routing import api_router

_REFERENCE = "#/components/schemas/{model}"

router = api_router("docs")


@router.get("/docs", include_in_schema=False)
async def docs() -> HTMLResponse:
    return get_swagger_ui_html(
        title="fairshift API",
        openapi_url="openapi.json",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/{name}", include_in_schema=False)
async def docs_asset(name: Literal["swagger-ui-bundle.js", "swagger-ui.css"]) -> FileResponse:
    return FileResponse(str(files("fastapi_swagger.resources") / name))


def request_body(forms: Mapping[str, type[BaseModel] | Mapping[str, Any]]) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body: a model or a schema for each media type."""
    content = {
        media_type: {"schema": form.model_json_schema(ref_template=_REFERENCE) if isinstance(form, type) else form}
        for media_type, form in forms.items()
    }
    return {"requestBody": {"required": True, "content": content}}


def complete_document(app: FastAPI) -> None:
    """Add what FastAPI cannot see: problem documents, keys, and the models inside hand-declared bodies."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        if "securitySchemes" in components:  # FastAPI keeps the document, and it has been completed before
            return document
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        problem = Problem.model_json_schema(ref_template=_REFERENCE, mode="serialization")
        schemas = components["schemas"]
        schemas.update(problem.pop("$defs"), Problem=problem)
        paths = document["paths"].items()
        for path, method, operation in ((path, *each) for path, methods in paths for each in methods.items()):
            if "401" in operation["responses"]:
                # Without keys in the environment it depends on whether one has been stored, which may change.
                operation["security"] = [{"key": []}] if app.state.settings.has_keys else [{"key": []}, {}]
                roles = ", ".join(roles_for(method.upper(), path))
                operation["description"] = f"{operation.get('description', '')}\n\nRoles: {roles}.".lstrip()
            if "requestBody" in operation:
                operation["responses"].update({str(status): reply for status, reply in problems(408, 413, 415).items()})
                for form in operation["requestBody"]["content"].values():
                    schemas.update(form["schema"].pop("$defs", {}) | schemas)
        return document

    app.openapi = openapi  # type: ignore[method-assign]
