"""POST /invocations: the scoring call of MLflow's model server, so that its callers need only a new address."""

from contextlib import AsyncExitStack
from typing import Annotated, Any, Self

from fastapi import Depends, Query, Request, Response
from pydantic import ConfigDict, Field, InstanceOf, WithJsonSchema, model_validator

from fairshift.errors import InputError
from fairshift.report import Caution
from fairshift.wording import did_you_mean
from fairshift_service.scoring.payload import Run, parse_body, with_body
from fairshift_service.scoring.records import answer_records
from fairshift_service.scoring.routes import PredictQuery, score_file, until_sent
from fairshift_service.scoring.schemas import EXAMPLE_ROW, Body, Predictions, SplitFrame, check_row_count
from fairshift_service.web.bodies import body_chunks
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.uploads import FILE_BODY, receive_file

_FORMS = ("dataframe_records", "dataframe_split", "instances", "inputs")
_MAX_PARAMS = 20  # each that is unknown gets a warning

# Cells are checked by the model, which knows each column's type.
_Rows = Annotated[
    InstanceOf[list[Any]] | InstanceOf[dict[str, Any]],
    WithJsonSchema({"anyOf": [{"type": "array", "items": {"type": "object"}}, {"type": "object"}]}),
]

router = api_router("scoring")


class Invocation(Body):
    """Rows to score, in one of MLflow's four forms."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"dataframe_records": [EXAMPLE_ROW]}]})

    dataframe_records: _Rows | None = None
    dataframe_split: SplitFrame | None = None
    instances: _Rows | None = None
    inputs: _Rows | None = None
    """A list of records, an object with a list for each column, or one record."""
    params: dict[str, Any] | None = Field(default=None, max_length=_MAX_PARAMS)
    """`explain` gives each row's reasons. As in MLflow, any other is passed over with a warning."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if sum(getattr(self, form) is not None for form in _FORMS) != 1:
            raise ValueError(f"Give exactly one of {', '.join(_FORMS)}")
        if not isinstance(self.explain, bool):
            raise ValueError("params.explain must be true or false")
        return self

    @property
    def explain(self) -> Any:
        return (self.params or {}).get("explain", False)

    def unread_params(self) -> list[Caution]:
        unread = [name[:100] for name in self.params or {} if name != "explain"]
        messages = [f"params.{name} means nothing to this model.{did_you_mean(name, ['explain'])}" for name in unread]
        return [Caution(code="unknown_parameter", message=message) for message in messages]

    def rows(self, limit: int) -> list[dict[str, Any]]:
        if self.dataframe_split is not None:
            check_row_count(len(self.dataframe_split.data), limit)
            return self.dataframe_split.records()
        form = next(form for form in _FORMS if getattr(self, form) is not None)
        given = getattr(self, form)
        rows = _from_columns(given, form, limit) if isinstance(given, dict) else given
        check_row_count(len(rows), limit)
        if not rows or not all(isinstance(row, dict) for row in rows):
            message = f"{form} needs one or more rows, whose values are named by their columns."
            raise InputError("invalid_request", message, field=form)
        return rows


def _from_columns(columns: dict[str, Any], form: str, limit: int) -> list[dict[str, Any]]:
    lengths = {len(cells) if isinstance(cells, list) else None for cells in columns.values()}
    if len(lengths) != 1:
        raise InputError("invalid_request", f"The columns of {form} need the same number of values.", field=form)
    if (length := lengths.pop()) is None:
        return [columns]
    check_row_count(length, limit)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@router.post(
    "/invocations",
    response_model=Predictions,
    responses=problems(404, 429),
    openapi_extra=request_body({"application/json": Invocation, "text/csv": FILE_BODY["text/csv"]}),
)
async def invocations(
    request: Request,
    stack: Annotated[AsyncExitStack, Depends(until_sent)],
    model_id: Annotated[
        str | None, Query(description="A model's id or an alias. By default, FAIRSHIFT_DEFAULT_MODEL.")
    ] = None,
) -> Response:
    """Score JSON, or a body of the type `text/csv`, as MLflow's model server would. The reply is that of `/predict`."""
    state, settings = request.app.state, request.app.state.settings
    if (name := settings.default_model if model_id is None else model_id) is None:
        message = "Name the model as ?model_id=, or start the service with FAIRSHIFT_DEFAULT_MODEL."
        raise InputError("missing_model", message, field="model_id")
    if request.headers.get("content-type", "").lower().startswith("text/csv"):
        served = await state.model_cache.for_scoring(name)
        file = await stack.enter_async_context(receive_file(request))
        return await score_file(request, served, file.path, PredictQuery(), as_json=True)

    async def answer(data: bytes, run: Run) -> Response:
        body = await run(parse_body, Invocation, data, settings)
        rows = await run(body.rows, settings.max_records)
        return await answer_records(request, run, name, rows, body.explain, body.unread_params())

    return await with_body(state.uploads, body_chunks(request, settings.max_json_bytes), answer)
