"""A trained model: it scores rows, explains its scores and describes itself."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from fairshift.evaluation.cautions import untrained_values
from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.learners import LEARNERS
from fairshift.learners.base import score_of
from fairshift.learners.logistic import Logistic
from fairshift.model.file import ModelDocument, invalid, pack, unpack
from fairshift.report import Caution, Coefficient, Explanation, InputColumn, LabelValue, Reason, Weights


@dataclass(frozen=True, slots=True)
class Scored:
    predictions: list[LabelValue]
    scores: list[float]
    warnings: list[Caution]
    reasons: list[Explanation] | None = None


class Model:
    """A row's answer depends on that row's inputs alone: not on its group, its batch or the process."""

    def __init__(self, document: ModelDocument) -> None:
        self.document = document
        self.encoder = Encoder(document.columns)
        self.scorer = LEARNERS[document.learner].model_validate(document.scorer).checked(self.encoder.width)
        self.algorithm, self.learner, self.criterion = document.algorithm, document.learner, document.criterion
        self.label, self.classes, self.protected = document.label, document.classes, document.protected
        self.verdict, self.certificate, self.provenance = document.verdict, document.certificate, document.provenance
        self.inputs = [
            InputColumn(name=column.name, type=column.type, categories=column.categories or None)
            for column in document.columns
        ]
        self._check_shapes()

    def score(self, frame: pl.DataFrame, *, explain: bool = False, first_row: int = 1) -> Scored:
        """Score a table. Columns that the model does not use are ignored. Errors count rows from `first_row`."""
        return self._score_rows(self.encoder.encode(frame, table="the rows to score", first_row=first_row), explain)

    def score_records(self, records: Sequence[Mapping[str, Any]], *, explain: bool = False) -> Scored:
        """Score JSON-like records. For a few rows this is far quicker than building a table."""
        encoder = self.encoder
        filled = [encoder.encode_record(record, row) for row, record in enumerate(records, 1)]
        if len(filled) == 1 and not explain:
            score = score_of(self.scorer.margin(filled[0], encoder.width))
            return Scored([self.classes[score > 0.5]], [score], untrained_values(encoder, dict(filled[0])))
        pairs = np.array(filled).reshape(len(filled), len(self.inputs), 2)
        return self._score_rows(
            EncodedRows(pairs[..., 0].astype(np.int32), pairs[..., 1].copy(), encoder.width), explain
        )

    def weights(self) -> Weights:
        intercept = coefficients = None
        if isinstance(self.scorer, Logistic):
            intercept, coefficients = self.scorer.intercept, []
            for column, start in zip(self.encoder.columns, self.encoder.starts, strict=True):
                values = self.scorer.coefficients[start : start + column.width]
                if column.type != "category":
                    # Back to the column's own unit, with 0 in place of a missing value.
                    offset = values[0] / column.scale * column.center
                    intercept, values = intercept - offset, [values[0] / column.scale, values[1] + offset]
                named = zip(column.slot_names(), values, strict=True)
                coefficients += [Coefficient(feature=n, column=column.name, coefficient=v) for n, v in named if n]
        return Weights(
            intercept=intercept,
            coefficients=coefficients,
            importances=self.document.importances,
            cells=self.document.cells,
        )

    def to_bytes(self) -> bytes:
        return pack(self.document)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        document = unpack(data)
        try:
            model = cls(document)
            model.weights()  # a column's scale must leave its coefficient finite
        except ValueError:
            raise invalid("its parts do not fit together") from None
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def _score_rows(self, rows: EncodedRows, explain: bool) -> Scored:
        if not len(rows):
            return Scored([], [], [], [] if explain else None)
        margins = self.scorer.margins(rows).tolist()
        scores = [score_of(margin) for margin in margins]
        return Scored(
            [self.classes[score > 0.5] for score in scores],
            scores,
            untrained_values(self.encoder, rows.filled_slots()),
            self._explain(rows, margins) if explain else None,
        )

    def _explain(self, rows: EncodedRows, margins: list[float]) -> list[Explanation]:
        moves = self.scorer.contributions(rows, self.encoder) - self.document.average_contributions
        names, orders = self.encoder.names, np.argsort(moves, axis=1, kind="stable").tolist()
        return [
            Explanation(
                baseline=self.document.average_margin,
                margin=margin,
                contributions=[Reason(column=names[place], contribution=moved[place]) for place in order],
            )
            for margin, moved, order in zip(margins, moves.tolist(), orders, strict=True)
        ]

    def _check_shapes(self) -> None:
        document, columns = self.document, self.encoder.columns
        strata = document.profile.strata(self.encoder)
        whole = (
            len(set(self.encoder.names)) == len(columns) == len(document.average_contributions)
            and [edges is None for edges in strata.edges] == [column.type == "category" for column in columns]
            and list(map(len, document.profile.shares)) == [strata.count(place) for place in range(len(columns))]
            and all(min(shares) >= 0 and 0.99 < sum(shares) < 1.01 for shares in document.profile.shares)
            and all(column.type == "category" or not column.categories for column in columns)
            and all(len(group) == len(self.protected) for group in document.groups)
        )
        if not whole:
            raise ValueError("the parts of the model do not fit together")
