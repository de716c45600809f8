"""The model file: a zip archive with one JSON document. It holds plain data only, so it is safe to load."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import orjson
from pydantic import Field, ValidationError

from fairshift.criteria import CriterionName
from fairshift.errors import InputError, LimitError
from fairshift.evidence.labels import LabelValues
from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.features.terms import UNIT, Terms
from fairshift.policy.hurdle import Hurdle
from fairshift.policy.policy import Policy
from fairshift.policy.predictors import LinearPredictor, NeuralNetwork, Parameter, Predictor
from fairshift.policy.risk import RiskMap
from fairshift.policy.scorecard import Scorecard
from fairshift.policy.sketch import Profile, ScoreDistribution, TrainingSketch
from fairshift.policy.trees import TreeEnsemble
from fairshift.report import (
    Caution,
    CellWeight,
    Certificate,
    FrontierPoint,
    Importance,
    LabelValue,
    Provenance,
    Record,
    RhoFrontierPoint,
    Verdict,
)
from fairshift.spec import Algorithm, LearnerName
from fairshift.tables import CellRules

FORMAT_VERSION = 3
_MEMBER = "model.json"
# Far more than the largest model takes, and little enough to parse safely.
_MAX_BYTES = 256 * 2**20
_PIECE_BYTES = 2**20  # expanded at a time
# Their defaults are what an earlier format means. Where the file's own format has them, one that is absent was lost.
_FIELDS_SINCE = {"cut_off": 2, "monotone": 2, "rules": 2, "risk": 2, "terms": 3, "hurdle": 3}
_COLUMN_FIELDS = {"categories", "has_other", "center", "scale", "low", "high"}
_PREDICTORS: dict[LearnerName, type[Predictor]] = {
    "logistic": LinearPredictor,
    "boosted_trees": TreeEnsemble,
    "mlp": NeuralNetwork,
    "scorecard": Scorecard,
}

T = TypeVar("T")
Records = Annotated[list[T], Field(fail_fast=True)]  # a million empty ones would each give several errors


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
    columns: Records[Column] = Field(min_length=1)
    scorer: dict[str, Any]
    """The predictor's fields."""
    average_margin: Parameter
    average_contributions: list[Parameter]
    """Over the population, as far as it is known: the average applicant that reasons are measured from."""
    approved_contributions: list[Parameter] = Field(default_factory=list)
    """The same over those who are approved; empty if they are too few, or the model was stored without."""
    importances: Records[Importance]
    profile: Profile
    cells: Records[CellWeight]
    verdict: Verdict
    certificate: Certificate
    warnings: Records[Caution]
    provenance: Provenance
    # Format 2 added the rest. The defaults are what a model of format 1 means.
    cut_off: Parameter = 0.0
    """A decision is favourable when the predictor's log-odds are above this."""
    monotone: list[str] = Field(default_factory=list)
    label_values: LabelValues | None = None
    rules: CellRules = CellRules()
    sketch: TrainingSketch | None = None
    input_order: list[str] | None = None
    """The columns that an estimator was given, by which it reads an array."""
    frontier: Records[FrontierPoint] | None = None
    rho_frontier: Records[RhoFrontierPoint] | None = None
    score_distribution: ScoreDistribution | None = None
    """Of the population, as far as it is known; None in older models."""
    risk: RiskMap | None = None
    look_alike_risk: RiskMap | None = None
    """The same among the loans that the old policy made, where the population differs from those."""
    timing: list[Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=list)
    """The share of the bad loans that had gone bad by the end of each month; empty if training had no ages."""
    bad_loans: float | None = Field(default=None, ge=0)
    """How many the risks rest on. These three are for a backtest."""
    reason_codes: dict[str, list[str]] = Field(default_factory=dict)
    """The lender's wording of each reason, and the columns that it stands for."""
    # Format 3 added these, which a reader must not pass over.
    terms: Terms = Terms()
    hurdle: Hurdle | None = None

    def columns_read(self) -> list[Column]:
        """The score's inputs, and then any other columns of the terms."""
        inputs = {column.name for column in self.columns}
        return [*self.columns, *(column for column in self.terms.columns if column.name not in inputs)]

    def policy(self) -> Policy:
        """The policy that is stored here. Raises ValueError if the parts do not fit together."""
        _check_parts(self, encoder := Encoder(self.columns))
        predictor = _PREDICTORS[self.learner].model_validate(self.scorer).checked(encoder.width)
        if isinstance(predictor, Scorecard) and [each.start for each in predictor.columns] != encoder.starts:
            raise ValueError("the bins do not match the columns")
        return Policy(
            predictor=predictor,
            encoder=encoder,
            cut_off=self.cut_off,
            neutral=np.array(self.average_contributions) if self.format_version > 1 else None,
            monotone=[encoder.names.index(name) for name in self.monotone],
            risk_map=self.risk,
            terms=self.terms,
            hurdle=self.hurdle,
        )


def _check_parts(document: ModelDocument, encoder: Encoder) -> None:
    """Raise ValueError unless the parts of a document describe the same columns and groups."""
    columns, strata = encoder.columns, document.profile.strata(encoder)
    whole = (
        len(set(encoder.names)) == len(columns) == len(document.average_contributions)
        and len(document.approved_contributions) in (0, len(columns))
        and [edges is None for edges in strata.edges] == [column.type == "category" for column in columns]
        and list(map(len, document.profile.shares)) == [strata.count(place) for place in range(len(columns))]
        and not any(column.codes if column.type == "category" else column.categories for column in columns)
        and all(column.low <= column.high for column in columns)
        and set(document.monotone) <= {column.name for column in columns if column.type != "category"}
        and (document.label_values is None or document.label_values.classes == document.classes)
        and all(len(group) == len(document.protected) for group in document.groups)
        and all(
            each.place < len(columns)
            and list(map(len, table)) == [strata.count(each.place)] * (len(document.groups) + 1)
            for each in (document.sketch.columns if document.sketch else [])
            for table in (each.train, each.train if each.population is None else each.population)
        )
    )
    terms = document.terms
    named = [name for each in (*terms.rules, terms.gain, terms.loss) if each for name in each.column_names()]
    whole = (
        whole
        and set(named) <= set(terms.encoder.names)
        and all(column.scale == UNIT and not column.center for column in terms.columns)
        and len(terms.products) == (0 if document.hurdle is None else 2)
        and len(terms.conditions) == len(terms.rules)
    )
    for risk in document.risk, document.look_alike_risk:
        if risk is not None and risk.correction is not None:
            risk.correction.checked(encoder.width)
    if not whole:
        raise ValueError("the parts of the model do not fit together")


def pack(document: ModelDocument) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(_MEMBER), document.model_dump_json(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@contextmanager
def _text(data: bytes, limit: int) -> Iterator[Iterator[bytes]]:
    """The document in pieces. No more is expanded than the archive declares, and its checksum finds a changed byte."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entry = archive.getinfo(_MEMBER)
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise invalid("compression")
            if entry.file_size > limit:
                raise LimitError("invalid_model.too_large", limit=limit, unit="bytes")
            with archive.open(entry) as member:
                yield iter(lambda: member.read(_PIECE_BYTES), b"")
    except InputError:
        raise
    except KeyError:
        raise invalid("kind") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError, OverflowError):
        raise invalid("damaged" if data.startswith(b"PK") else "kind") from None


def checked_size(data: bytes, max_bytes: int, max_values: int) -> int:
    """The bytes that a stranger's file expands to, found with little memory. Raises LimitError past either limit.

    Values have a limit of their own, since one can be two bytes of text and take a hundred once it is parsed.
    """
    size = values = 0
    with _text(data, max_bytes) as pieces:
        for piece in pieces:
            size, values = size + len(piece), values + sum(map(piece.count, b",[{"))
            if values > max_values:
                raise LimitError("invalid_model.too_large", limit=max_values, unit="values")
    return size


def unpack(data: bytes) -> ModelDocument:
    with _text(data, _MAX_BYTES) as pieces:
        fields = orjson.loads(b"".join(pieces))
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise invalid("version")
    if version > FORMAT_VERSION:
        raise InputError("invalid_model.too_new", version=version, newest=FORMAT_VERSION)
    try:
        document = ModelDocument.model_validate(fields)
    except ValidationError as error:
        raise invalid(
            "field", ".".join(map(str, error.errors(include_url=False, include_input=False)[0]["loc"]))
        ) from None
    if lost := next(_lost_fields(document), None):
        raise invalid("field", lost)
    return document


def _lost_fields(document: ModelDocument) -> Iterator[str]:
    """Those without which the model would load, and decide otherwise."""
    given = document.model_fields_set
    yield from (name for name, since in _FIELDS_SINCE.items() if since <= document.format_version and name not in given)
    for column in document.columns_read():
        yield from (f"columns.{name}" for name in sorted(_COLUMN_FIELDS - column.model_fields_set))
    if "terms" in given and "rules" not in document.terms.model_fields_set:
        yield "terms.rules"


def invalid(fault: str, path: str = "") -> InputError:
    return InputError("invalid_model.unusable", fault=fault, path=path[:100])
