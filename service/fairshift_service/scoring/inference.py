"""The Open Inference Protocol's REST routes, with one input tensor for each column.

Tensors may be JSON or in the protocol's binary extension, which Triton's client uses by default.
"""

import struct
from importlib.metadata import version
from typing import Annotated, Any, Literal

import numpy as np
import orjson
from fastapi import Header, Request, Response
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, StrictBool, TypeAdapter, WithJsonSchema

from fairshift.model import Model
from fairshift.options import MOST_COLUMNS
from fairshift.report.description import AdverseReason, InputColumn
from fairshift.tables import ColumnNames
from fairshift.tables.options import Text
from fairshift_service.errors import Invalid, TooLarge
from fairshift_service.models.cache import Loaded
from fairshift_service.models.routes import CacheDep, ModelName
from fairshift_service.scoring.bulk import ROW_WARNINGS, as_data, check_reply_size, slice_rows
from fairshift_service.scoring.payload import CELL_SCHEMA, Body, Run, check_row_count, parse_body, with_body
from fairshift_service.scoring.schemas import EXAMPLE_ROW
from fairshift_service.settings import Settings
from fairshift_service.web.bodies import body_chunks
from fairshift_service.web.openapi import request_body
from fairshift_service.web.problems import problems
from fairshift_service.web.routing import api_router

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
_LENGTH = struct.Struct("<I")
_EXAMPLE = [
    {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64", "data": [value]}
    for name, value in EXAMPLE_ROW.items()
]
_Data = Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"anyOf": [CELL_SCHEMA, {"type": "array"}]}})]
_JSON_LENGTH = "Inference-Header-Content-Length"
_LABEL_TYPES: dict[type, Datatype] = {bool: "BOOL", int: "INT64", float: "FP64", str: "BYTES"}
_REASONS = TypeAdapter(list[AdverseReason])

router = api_router("inference protocol")


class Parameters(BaseModel):
    """The protocol leaves these free-form, and clients put their own notes there."""

    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


class InputParameters(Parameters):
    binary_data_size: NonNegativeInt | None = None
    content_type: str | None = None
    """MLServer's note on how to decode. The model's own schema decides."""


class InputTensor(Body):
    """One column."""

    name: Text
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2)
    """`[rows]` or `[rows, 1]`."""
    datatype: Datatype
    parameters: InputParameters = InputParameters()
    data: _Data | None = None

    def values(self, binary: memoryview) -> list[Any]:
        """The column's cells, from `data` or else from the tensor's own bytes."""
        if self.shape[1:] not in ([], [1]):
            raise Invalid("invalid_tensor.shape", field=self.name)
        if (self.data is None) == (self.parameters.binary_data_size is None):
            raise Invalid("invalid_tensor.source", field=self.name)
        try:
            values = self._decoded(binary) if self.data is None else self.data
        except (ValueError, struct.error):
            raise Invalid("invalid_tensor.bytes", field=self.name, rows=self.shape[0], datatype=self.datatype) from None
        if len(values) != self.shape[0]:
            raise Invalid("invalid_tensor.count", field=self.name, count=len(values), shape=self.shape)
        return [value[0] if isinstance(value, list) and len(value) == 1 else value for value in values]

    def _decoded(self, binary: memoryview) -> list[Any]:
        if self.datatype != "BYTES":
            numbers = np.frombuffer(binary, _dtype(self.datatype)).reshape(self.shape[0])
            # By way of its shortest spelling, so that 0.1 in 32 bits is the 0.1 that the same call in JSON sends.
            return list((numbers.astype(str).astype(float) if self.datatype == "FP32" else numbers).tolist())
        texts, end = [], 0
        for _ in range(self.shape[0]):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(binary, end)[0]
            texts.append(str(binary[start:end], "utf-8"))
        if end != len(binary):
            raise ValueError
        return texts


class OutputParameters(Parameters):
    binary_data: StrictBool | None = None
    content_type: str | None = None


class RequestedOutput(Body):
    name: Literal["prediction", "score", "risk", "points", "rules", "adverse_reasons"]
    parameters: OutputParameters = OutputParameters()


class RequestParameters(Parameters):
    binary_data_output: StrictBool = False
    content_type: str | None = None


class InferenceRequest(Body):
    id: Text | None = None
    model_name: Text | None = None
    """KServe's client repeats it here. The name in the path decides."""
    parameters: RequestParameters = RequestParameters()
    inputs: Annotated[list[InputTensor], Field(fail_fast=True)] = Field(
        min_length=1, max_length=MOST_COLUMNS, examples=[_EXAMPLE]
    )
    outputs: list[RequestedOutput] = Field([], max_length=6)
    """`prediction` and `score`, if none is named."""


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    parameters: dict[str, int] | None = None
    data: list[bool | int | float | str] | None = None


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str = Field(description="The id of the model that decided.")
    id: str | None = None
    parameters: dict[str, str] | None = Field(None, description="`warnings`, as JSON text, if there are any.")
    outputs: list[OutputTensor]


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
    inputs = {column.name: _input_type(column) for column in model.inputs}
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
    """Score rows that are given as one tensor for each column, in JSON or binary.

    Numbers are `FP64`, with NaN for missing. Categories, dates and numbers with words are `BYTES`, with empty text. The
    outputs are `prediction` and `score` and, if they are named, `risk`, a scorecard's `points`, and as JSON text a
    policy's `rules` and `adverse_reasons`. `model_version` is the model's id, and `parameters` has `warnings` and
    `row_warnings` as JSON text. Versions in the path and gRPC are not offered.
    """
    state = request.app.state
    served = await cache.for_scoring(name)

    async def answer(data: bytes, run: Run) -> Response:
        response, rows = await run(_score, name, served, data, json_length, state.settings)
        response.headers.update(served.headers())
        state.metrics.rows_scored.inc(rows)
        return response

    return await with_body(state.uploads, body_chunks(request, state.settings.max_json_bytes), answer)


def _score(name: str, served: Loaded, data: bytes, json_length: int | None, settings: Settings) -> tuple[Response, int]:
    """The reply, and the number of rows."""
    header = data[:json_length]
    body = parse_body(InferenceRequest, header, settings)
    rows = _rows(served.model, body, memoryview(data)[len(header) :], settings)
    return _answer(name, served, body, rows), len(rows)


def _metadata(datatypes: dict[str, Datatype]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1]) for name, datatype in datatypes.items()]


def _input_type(column: InputColumn) -> Datatype:
    """A client builds its tensors from this, so it must be able to carry a word such as `Exempt` among the numbers."""
    return "FP64" if column.type == "number" and not (column.words or column.other_words) else "BYTES"


def _outputs(model: Model) -> dict[str, Datatype]:
    kinds = {_LABEL_TYPES[type(value)] for value in model.classes}
    prediction: Datatype = kinds.pop() if len(kinds) == 1 else "BYTES" if "BYTES" in kinds else "FP64"
    outputs: dict[str, Datatype] = {"prediction": prediction, "score": "FP64"}
    if model.risk is not None:
        outputs["risk"] = "FP64"
    if model.scorecard is not None:
        outputs["points"] = "INT64"
    if model.policy.terms.rules:
        outputs["rules"] = "BYTES"
    outputs["adverse_reasons"] = "BYTES"
    return outputs


def _rows(model: Model, body: InferenceRequest, binary: memoryview, settings: Settings) -> list[dict[str, Any]]:
    height = body.inputs[0].shape[0]
    check_row_count(height, settings.max_records)
    if height == 0 or any(tensor.shape[0] != height for tensor in body.inputs):
        raise Invalid("invalid_tensor.rows", field="inputs")
    if len(binary) != sum(tensor.parameters.binary_data_size or 0 for tensor in body.inputs):
        raise Invalid("invalid_tensor.size", field="inputs")
    names = [tensor.name for tensor in body.inputs]
    if len(set(names)) < len(names):
        raise Invalid("duplicate_column.in_call", field="inputs", kind="inputs")
    known = ColumnNames(names)
    used = {known.find(column.name, field=column.name, table="the inputs") for column in model.inputs}
    columns = {}
    for tensor in body.inputs:
        size = tensor.parameters.binary_data_size or 0
        if tensor.name in used:
            columns[tensor.name] = tensor.values(binary[:size])
        binary = binary[size:]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _answer(name: str, served: Loaded, body: InferenceRequest, rows: list[dict[str, Any]]) -> Response:
    explain = any(wanted.name == "adverse_reasons" for wanted in body.outputs)
    if explain and len(rows) > (most := slice_rows(served.model)):
        raise TooLarge("too_many_records.reasons", limit=most)
    check_reply_size(served.model, len(rows), explain=False)
    scored = served.model.score_records(rows, explain=explain)
    datatypes = _outputs(served.model)
    answers: dict[str, list[Any] | None] = {
        "prediction": scored.predictions,
        "score": scored.scores,
        "risk": scored.risks,
        "points": scored.points,
        "rules": None if scored.rules is None else [orjson.dumps(names).decode() for names in scored.rules],
        "adverse_reasons": [_REASONS.dump_json(each.adverse_reasons).decode() for each in scored.reasons or ()],
    }
    outputs, binary = [], b""
    for wanted in body.outputs or (RequestedOutput(name="prediction"), RequestedOutput(name="score")):
        if (values := answers[wanted.name]) is None:
            raise Invalid("invalid_tensor.output", field="outputs", name=wanted.name, outputs=list(datatypes))
        datatype = datatypes[wanted.name]
        values = list(map(str, values)) if datatype == "BYTES" else values
        output: dict[str, Any] = {"name": wanted.name, "datatype": datatype, "shape": [len(rows)]}
        as_binary = wanted.parameters.binary_data
        if body.parameters.binary_data_output if as_binary is None else as_binary:
            binary += (encoded := _encode(values, datatype))
            output["parameters"] = {"binary_data_size": len(encoded)}
        else:
            output["data"] = values
        outputs.append(output)
    reply: dict[str, Any] = {"model_name": name, "model_version": served.id, "outputs": outputs}
    if body.id is not None:
        reply["id"] = body.id
    if warnings := [*served.warnings(), *scored.warnings]:
        reply["parameters"] = {
            "warnings": orjson.dumps(as_data(warnings)).decode(),
            "row_warnings": ROW_WARNINGS.dump_json(scored.row_warnings).decode(),
        }
    header = orjson.dumps(reply)
    if not binary:
        return Response(header, media_type="application/json")
    return Response(header + binary, headers={_JSON_LENGTH: str(len(header))}, media_type="application/octet-stream")


def _encode(values: list[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.array(values, _dtype(datatype)).tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in (value.encode() for value in values))


def _dtype(datatype: str) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")
