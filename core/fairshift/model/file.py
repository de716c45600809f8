"""The model file: a zip archive with one JSON document. It holds plain data only, so it is safe to load."""

import io
import zipfile
import zlib
from typing import Any, Literal

import orjson
from pydantic import Field, ValidationError

from fairshift.errors import InputError
from fairshift.evaluation.drift import Profile
from fairshift.features.encoder import Column
from fairshift.learners.base import Parameter
from fairshift.report import Caution, CellWeight, Certificate, Importance, LabelValue, Provenance, Record, Verdict
from fairshift.spec import Algorithm, CriterionName, LearnerName

FORMAT_VERSION = 1
_MEMBER = "model.json"
_MAX_BYTES = 256 * 2**20


class ModelDocument(Record):
    format: Literal["fairshift-model"] = "fairshift-model"
    format_version: int = FORMAT_VERSION
    algorithm: Algorithm
    learner: LearnerName
    criterion: CriterionName
    label: str
    classes: tuple[LabelValue, LabelValue]
    """The unfavourable value, then the favourable one."""
    protected: list[str] = Field(min_length=1)
    groups: list[list[str]]
    """Each group's value in each protected column."""
    columns: list[Column] = Field(min_length=1)
    scorer: dict[str, Any]
    average_margin: Parameter
    average_contributions: list[Parameter]
    """Over the population, as far as it is known: the average applicant that reasons are measured from."""
    importances: list[Importance]
    profile: Profile
    cells: list[CellWeight]
    verdict: Verdict
    certificate: Certificate
    warnings: list[Caution]
    provenance: Provenance


def pack(document: ModelDocument) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_MEMBER), document.model_dump_json(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unpack(data: bytes) -> ModelDocument:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if archive.getinfo(_MEMBER).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise invalid("it is compressed in another way")
            with archive.open(_MEMBER) as member:
                text = member.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise invalid("it is far too large")
        fields = orjson.loads(text)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError, OSError, OverflowError):
        raise invalid("it is another kind of file, or damaged") from None
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise invalid("it names no format version")
    if version > FORMAT_VERSION:
        message = (
            f"This model file has format {version}; this fairshift reads up to {FORMAT_VERSION}. Upgrade fairshift."
        )
        raise InputError("invalid_model", message)
    try:
        return ModelDocument.model_validate(fields)
    except ValidationError as error:
        raise invalid(f"{'.'.join(map(str, error.errors()[0]['loc']))} is wrong") from None


def invalid(reason: str) -> InputError:
    return InputError(
        "invalid_model", f"This is not a usable fairshift model file: {reason}. Save or download it again."
    )
