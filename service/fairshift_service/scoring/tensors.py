"""The Open Inference Protocol's messages, with its binary tensor extension, which Triton's client uses by default."""

import struct
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, StrictBool, WithJsonSchema

from fairshift.errors import InputError
from fairshift_service.scoring.schemas import CELL_SCHEMA, EXAMPLE_ROW, Body

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
_LENGTH = struct.Struct("<I")
_EXAMPLE = [
    {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64", "data": [value]}
    for name, value in EXAMPLE_ROW.items()
]
_Data = Annotated[list[Any], WithJsonSchema({"type": "array", "items": {"anyOf": [CELL_SCHEMA, {"type": "array"}]}})]


class Parameters(BaseModel):
    """The protocol leaves these free-form, and clients put their own notes there."""

    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


class InputParameters(Parameters):
    binary_data_size: NonNegativeInt | None = None
    content_type: str | None = None
    """MLServer's note on how to decode. The model's own schema decides."""


class InputTensor(Body):
    """One column."""

    name: str
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2)
    """`[rows]` or `[rows, 1]`."""
    datatype: Datatype
    parameters: InputParameters = InputParameters()
    data: _Data | None = None

    def values(self, binary: memoryview) -> list[Any]:
        """The column's cells, from `data` or else from the tensor's own bytes."""
        if self.shape[1:] not in ([], [1]):
            raise self._invalid("must be one column, of shape [rows] or [rows, 1]")
        if (self.data is None) == (self.parameters.binary_data_size is None):
            raise self._invalid("needs either data or binary_data_size")
        try:
            values = self._decoded(binary) if self.data is None else self.data
        except (ValueError, struct.error):
            raise self._invalid(f"has bytes that are not {self.shape[0]} values of {self.datatype}") from None
        if len(values) != self.shape[0]:
            raise self._invalid(f"has {len(values)} values for a shape of {self.shape}")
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

    def _invalid(self, reason: str) -> InputError:
        return InputError("invalid_tensor", f"The input {self.name!r} {reason}.", field=self.name)


class OutputParameters(Parameters):
    binary_data: StrictBool | None = None
    content_type: str | None = None


class RequestedOutput(Body):
    name: Literal["prediction", "score", "risk", "points", "adverse_reasons"]
    parameters: OutputParameters = OutputParameters()


class RequestParameters(Parameters):
    binary_data_output: StrictBool = False
    content_type: str | None = None


class InferenceRequest(Body):
    id: str | None = None
    model_name: str | None = None
    """KServe's client repeats it here. The name in the path decides."""
    parameters: RequestParameters = RequestParameters()
    inputs: Annotated[list[InputTensor], Field(fail_fast=True)] = Field(min_length=1, examples=[_EXAMPLE])
    outputs: list[RequestedOutput] = Field([], max_length=5)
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


def encode(values: list[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.array(values, _dtype(datatype)).tobytes()
    return b"".join(_LENGTH.pack(len(text)) + text for text in (value.encode() for value in values))


def _dtype(datatype: str) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")
