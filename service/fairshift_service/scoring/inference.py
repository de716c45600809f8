"""The Open Inference Protocol's REST routes, with one input tensor for each column."""

from importlib.metadata import version
from typing import Annotated, Any

import orjson
from fastapi import Header, Request, Response
from pydantic import BaseModel, TypeAdapter

from fairshift.errors import InputError, LimitError
from fairshift.model import Model
from fairshift.report.description import AdverseReason
from fairshift.tables import find_column
from fairshift_service.models.cache import Served
from fairshift_service.models.dependencies import CacheDep, ModelName
from fairshift_service.scoring.bulk import ROW_WARNINGS, as_data, slice_rows
from fairshift_service.scoring.outage import stale_headers, stale_warnings
from fairshift_service.scoring.payload import Run, parse_body, with_body
from fairshift_service.scoring.schemas import check_row_count
from fairshift_service.scoring.tensors import (
    Datatype,
    InferenceRequest,
    InferenceResponse,
    RequestedOutput,
    TensorMetadata,
    encode,
)
from fairshift_service.web.bodies import body_chunks
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router
from fairshift_service.web.settings import WebSettings

_JSON_LENGTH = "Inference-Header-Content-Length"
_LABEL_TYPES: dict[type, Datatype] = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
_REASONS = TypeAdapter(list[AdverseReason])

router = api_router("inference protocol")


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ModelMetadata(BaseModel):
    name: str
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(BaseModel):
    name: str
    ready: bool


@router.get("/v2")
def server_metadata() -> ServerMetadata:
    return ServerMetadata(name="fairshift", version=version("fairshift"), extensions=["binary_tensor_data"])


@router.get("/v2/models/{name}", responses=problems(404))
async def model_metadata(name: ModelName, cache: CacheDep) -> ModelMetadata:
    model = (await cache.for_scoring(name)).model
    inputs: dict[str, Datatype] = {
        column.name: "FP64" if column.type == "number" else "BYTES" for column in model.inputs
    }
    return ModelMetadata(name=name, platform="fairshift", inputs=_metadata(inputs), outputs=_metadata(_outputs(model)))


@router.get("/v2/models/{name}/ready", responses=problems(404))
async def model_ready(name: ModelName, cache: CacheDep) -> ModelReady:
    await cache.for_scoring(name)
    return ModelReady(name=name, ready=True)


@router.post(
    "/v2/models/{name}/infer",
    response_model=InferenceResponse,
    responses={200: {"content": {"application/octet-stream": {}}}, **problems(404, 429)},
    openapi_extra=request_body({"application/json": InferenceRequest}),
)
async def infer(
    name: ModelName,
    request: Request,
    cache: CacheDep,
    json_length: Annotated[
        int | None, Header(alias=_JSON_LENGTH, ge=0, description="Where the JSON ends and binary tensors begin.")
    ] = None,
) -> Response:
    """Score rows that are given as one tensor for each column. The outputs are `prediction` and `score` and, if they
    are named, `risk`, a scorecard's `points`, and `adverse_reasons` as JSON text."""
    state = request.app.state
    served = await cache.for_scoring(name)

    def score(data: bytes) -> Response:
        header = data[:json_length]
        body = parse_body(InferenceRequest, header, state.settings)
        rows = _rows(served.model, body, memoryview(data)[len(header) :], state.settings)
        response = _answer(name, served, body, rows)
        response.headers.update(stale_headers(served))
        state.metrics.rows_scored.inc(len(rows))
        return response

    async def answer(data: bytes, run: Run) -> Response:
        return await run(score, data)

    return await with_body(state.uploads, body_chunks(request, state.settings.max_json_bytes), answer)


def _metadata(datatypes: dict[str, Datatype]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1]) for name, datatype in datatypes.items()]


def _outputs(model: Model) -> dict[str, Datatype]:
    kinds = {_LABEL_TYPES[type(value)] for value in model.classes}
    prediction: Datatype = kinds.pop() if len(kinds) == 1 else "BYTES" if "BYTES" in kinds else "FP64"
    outputs: dict[str, Datatype] = {"prediction": prediction, "score": "FP64"}
    if model.risk is not None:
        outputs["risk"] = "FP64"
    if model.scorecard is not None:
        outputs["points"] = "INT64"
    outputs["adverse_reasons"] = "BYTES"
    return outputs


def _rows(model: Model, body: InferenceRequest, binary: memoryview, settings: WebSettings) -> list[dict[str, Any]]:
    height = body.inputs[0].shape[0]
    check_row_count(height, settings.max_records)
    if height == 0 or any(tensor.shape[0] != height for tensor in body.inputs):
        raise InputError("invalid_tensor", "Every input needs the same number of rows, one or more.", field="inputs")
    if len(binary) != sum(tensor.parameters.binary_data_size or 0 for tensor in body.inputs):
        raise InputError("invalid_tensor", "The bytes after the JSON do not match binary_data_size.", field="inputs")
    names = [tensor.name for tensor in body.inputs]
    if len(set(names)) < len(names):
        raise InputError("duplicate_column", "Two inputs have the same name.", field="inputs")
    used = {find_column(names, column.name, field=column.name, table="the inputs") for column in model.inputs}
    columns = {}
    for tensor in body.inputs:
        size = tensor.parameters.binary_data_size or 0
        if tensor.name in used:
            columns[tensor.name] = tensor.values(binary[:size])
        binary = binary[size:]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _answer(name: str, served: Served, body: InferenceRequest, rows: list[dict[str, Any]]) -> Response:
    explain = any(wanted.name == "adverse_reasons" for wanted in body.outputs)
    if explain and len(rows) > (most := slice_rows(served.model)):
        message = f"One call gives the reasons of at most {most:,} rows of this model. Split it, or use /predict."
        raise LimitError("too_many_records", message)
    scored = served.model.score_records(rows, explain=explain)
    datatypes = _outputs(served.model)
    answers: dict[str, list[Any] | None] = {
        "prediction": scored.predictions,
        "score": scored.scores,
        "risk": scored.risks,
        "points": scored.points,
        "adverse_reasons": [_REASONS.dump_json(each.adverse_reasons).decode() for each in scored.reasons or ()],
    }
    outputs, binary = [], b""
    for wanted in body.outputs or (RequestedOutput(name="prediction"), RequestedOutput(name="score")):
        if (values := answers[wanted.name]) is None:
            message = f"This model has no output {wanted.name!r}. It has {', '.join(datatypes)}."
            raise InputError("invalid_tensor", message, field="outputs")
        datatype = datatypes[wanted.name]
        values = list(map(str, values)) if datatype == "BYTES" else values
        output: dict[str, Any] = {"name": wanted.name, "datatype": datatype, "shape": [len(rows)]}
        as_binary = wanted.parameters.binary_data
        if body.parameters.binary_data_output if as_binary is None else as_binary:
            binary += (encoded := encode(values, datatype))
            output["parameters"] = {"binary_data_size": len(encoded)}
        else:
            output["data"] = values
        outputs.append(output)
    reply: dict[str, Any] = {"model_name": name, "model_version": served.id, "outputs": outputs}
    if body.id is not None:
        reply["id"] = body.id
    if warnings := [*stale_warnings(served), *scored.warnings]:
        reply["parameters"] = {
            "warnings": orjson.dumps(as_data(warnings)).decode(),
            "row_warnings": ROW_WARNINGS.dump_json(scored.row_warnings).decode(),
        }
    header = orjson.dumps(reply)
    if not binary:
        return Response(header, media_type="application/json")
    return Response(header + binary, headers={_JSON_LENGTH: str(len(header))}, media_type="application/octet-stream")
