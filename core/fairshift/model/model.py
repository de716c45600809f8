"""A trained model: it scores rows, explains its scores and describes itself."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from fairshift.errors import InputError
from fairshift.evidence.labels import LabelValues
from fairshift.evidence.reading import scoring_rules
from fairshift.features.column import Column
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Value, value_at
from fairshift.numerics.arrays import Floats
from fairshift.policy.cell_warnings import CellChecker
from fairshift.policy.file import ModelDocument, invalid, pack, unpack
from fairshift.policy.predictors import LinearPredictor
from fairshift.policy.reasons import Explainer
from fairshift.policy.scorecard import points_table
from fairshift.report import Caution, Coefficient, Explanation, LabelValue, RowWarning, Weights
from fairshift.report.deployment import PointsTable
from fairshift.tables import ColumnNames, as_frame_like

_NUMBERS = (int, float)


@dataclass(frozen=True, slots=True)
class Scored:
    """A model's answers, in the order of the rows."""

    predictions: list[LabelValue]
    scores: list[float]
    warnings: list[Caution]
    reasons: list[Explanation] | None = None
    row_warnings: list[RowWarning] = field(default_factory=list)
    """The cells that the warnings are about."""
    risks: list[float] | None = None
    """Each row's chance of a bad outcome. None for a model that an earlier release trained."""
    points: list[int] | None = None
    """For a scorecard."""
    rules: list[list[str]] | None = None
    """For a policy with knock-out rules: the names of those that each row meets."""

    def required_risks(self) -> Floats:
        """`risks` as an array. Raises InputError if there are none."""
        if self.risks is None:
            raise InputError("no_risks")
        return np.array(self.risks, float)


class Model:
    """A trained model, as `train`, an estimator's `model_` or `Model.load` gives it.

    A row's answer depends on that row's inputs alone: not on its group, its batch or the process.

    Attributes
    ----------
    inputs : list of InputColumn
        The columns that scoring needs: the score's, and then any others of the rules, the gain and the loss.
    classes : tuple
        The unfavourable prediction, then the favourable one.
    label, protected, algorithm, learner, criterion
        As the spec gave or resolved them.
    verdict, certificate, provenance
        As in the model's report.
    risk : RiskSummary or None
        What its risks rest on, such as the odds that they assume for the declined. None for a model of release 0.1.

    Examples
    --------
    >>> from fairshift import Model, train
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(2_000)
    >>> model = train(loans.spec, loans.train, loans.population).model
    >>> scored = Model.from_bytes(model.to_bytes()).score(loans.test.head(3))
    >>> [(score > 0.5) == (answer == "yes") for score, answer in zip(scored.scores, scored.predictions)]
    [True, True, True]
    """

    def __init__(self, document: ModelDocument) -> None:
        self.document = document
        self.policy = policy = document.policy()
        self.encoder, self.scorecard = policy.encoder, policy.scorecard
        self.algorithm, self.learner, self.criterion = document.algorithm, document.learner, document.criterion
        self.label, self.classes, self.protected = document.label, document.classes, document.protected
        self.verdict, self.certificate, self.provenance = document.verdict, document.certificate, document.provenance
        self._terms, columns = policy.terms, document.columns_read()
        self.rules = scoring_rules(document.rules, columns)
        ruled = ((column.name, self.rules.rule_for(column.name)) for column in columns)
        self._ruled = [(name, rule.keeps_numbers) for name, rule in ruled if rule and rule.changes_cells]
        self.label_values = document.label_values or LabelValues(
            unfavourable=[self.classes[0]], favourable=[self.classes[1]]
        )
        self.inputs = [each.described() for each in columns]
        self._names = frozenset(each.name for each in columns)
        self.cell_checker = CellChecker(self.encoder, neutral=policy.neutral is not None, terms=self._terms)
        self.risk = None if document.risk is None else document.risk.summary
        self._has_terms = bool(self._terms.rules or self._terms.gain)
        self._explainer = Explainer(document, self.policy)

    def score(self, frame: Any, *, explain: bool = False, first_row: int = 1) -> Scored:
        """Score a table.

        Parameters
        ----------
        frame : pandas or Polars frame, dict of columns, or list of dicts
            It needs every column of `inputs`. Other columns are ignored.
        explain : bool
            Also give each row's reasons.
        first_row : int
            The number of the first row in errors and in `row_warnings`, for a table that is scored in pieces.

        Returns
        -------
        Scored
            `predictions` in the label's own values, `scores` in [0, 1], `risks`, a scorecard's `points`, the `rules`
            met, `warnings`, `row_warnings` and `reasons`.

        Raises
        ------
        InputError
            If a column is absent, or a cell cannot be read, or can be read two ways. It names the row and the column.
        """
        # In a table, one record's column would stand in for another's that is absent or spelled otherwise.
        if isinstance(frame, list | tuple) and all(isinstance(record, Mapping) for record in frame):
            return self.score_records(frame, explain=explain, first_row=first_row)
        table = self.rules.apply(as_frame_like(frame, self.rules, used=[each.name for each in self.inputs]))
        where: dict[str, Any] = {"table": "the rows to score", "first_row": first_row}
        columns = self.encoder.read(table, **where)
        rows, values = self._terms.beside(self.encoder.encode_values(columns), table, **where), None
        if explain:
            columns += self._terms.encoder.read(table, **where)
            values = [[value_at(each, row) for each in columns] for row in range(len(table))]
        return self._score_rows(rows, values, first_row)

    def score_records(
        self, records: Sequence[Mapping[str, Any]], *, explain: bool = False, first_row: int = 1
    ) -> Scored:
        """`score` for JSON-like records. For a few rows this is far quicker than building a table."""
        if not self._need_no_rules(records):
            records = self.rules.apply_to_records(records)
        records = [each if each.keys() >= self._names else self._respelled(each) for each in records]
        cells = [self.encoder.encode_record(record, row) for row, record in enumerate(records, first_row)]
        flagged, terms = self.cell_checker.flagged_slots, self._terms
        if len(cells) == 1 and not explain and (found := terms.of_record(records[0]) if self._has_terms else (0, [])):
            (met, money), is_flagged = found, any(far or slot in flagged for slot, _, far in cells[0])
            approved, score, risks, points = self.policy.decide_one(cells[0], met > 0, money, is_flagged=is_flagged)
            warnings, marks = self.cell_checker.of_record(cells[0], first_row) if is_flagged else ([], [])
            rules = [terms.names_of(met)] if terms.rules else None
            return Scored(
                [self.classes[approved]], [score], warnings, row_warnings=marks, risks=risks, points=points, rules=rules
            )
        rows, parts = self.encoder.rows_of(cells), [*self.encoder.parts, *terms.encoder.parts]
        if self._has_terms:
            rows = terms.beside_records(rows, records, first_row)
        values = [[each.read_cell(record, 0) for each in parts] for record in records] if explain else None
        return self._score_rows(rows, values, first_row)

    def predict_risk(self, frame: Any) -> Floats:
        """Each row's chance of an unfavourable outcome: `score(frame).risks`, as an array.

        Raises
        ------
        InputError
            As `score` does, and for a model of release 0.1, which has no risks.
        """
        return self.score(frame).required_risks()

    def weights(self) -> Weights:
        """The coefficients in each column's own unit, if the model is linear; the importances; the selection weights.

        The intercept includes the cut-off, so the sum is favourable when it is above 0.
        """
        coefficients: list[Coefficient] | None = None
        intercept, predictor = None, self.policy.predictor
        if isinstance(predictor, LinearPredictor):
            intercept, coefficients = predictor.intercept - self.document.cut_off, []
            for column, start in zip(self.encoder.columns, self.encoder.starts, strict=True):
                values = predictor.coefficients[start : start + column.width]
                centring = 0.0 if column.type == "category" else values[0] / column.scale * column.center
                intercept -= centring
                coefficients += _coefficients(column, values, centring)
        return Weights(
            intercept=intercept,
            coefficients=coefficients,
            importances=self.document.importances,
            cells=self.document.cells,
        )

    def points_table(self) -> PointsTable | None:
        """A scorecard's bins with their points, its base and its cut-off. None for another learner."""
        return None if self.scorecard is None else points_table(self.scorecard, self.encoder)

    def export(
        self, format: str, *, dialect: str | None = None, table: str | None = None, keep: Sequence[str] = ()
    ) -> str | bytes:
        """The model in a form that runs without fairshift.

        Parameters
        ----------
        format : {"sql", "sql_check", "onnx", "onnx_check", "scorecard"}
            One `SELECT`; an ONNX graph, as bytes; or a scorecard's points as CSV. `sql_check` is a query on made-up
            rows, which returns those that the database gets wrong. `onnx_check` is those rows with answers, as JSON.
        dialect : str, optional
            For `sql` and `sql_check`: the database, by default `postgres`.
        table : str, optional
            For `sql`: the table to read, by default `applicants`.
        keep : list of str
            For `sql`: columns to copy to the output, such as an identifier.

        Raises
        ------
        InputError
            If the format or the dialect is unknown, this model's learner has no such form, or the query would be too
            long for the database.
        """
        from fairshift.export import export_policy  # scoring has no use for it

        return export_policy(
            self.policy, self.document, format, score=self.score_records, dialect=dialect, table=table, keep=keep
        )

    def to_bytes(self) -> bytes:
        """The model file."""
        return pack(self.document)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The model in a model file. Raises InputError if the file is damaged, or of a later release."""
        document = unpack(data)
        try:
            model = cls(document)
            model.weights()  # a column's scale must leave its coefficient finite
        except ValueError:
            raise invalid("parts") from None
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file."""
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model file, as `from_bytes` does."""
        return cls.from_bytes(Path(path).read_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def _need_no_rules(self, records: Sequence[Mapping[str, Any]]) -> bool:
        """Most rules are about numbers written as text, and would add a third to the time that a plain record takes."""
        for record in records:
            for name, keeps_numbers in self._ruled:
                if not keeps_numbers or type(record.get(name)) not in _NUMBERS:
                    return False
        return True

    def _respelled(self, record: Mapping[str, Any]) -> Mapping[str, Any]:
        """With the cells under the model's own names too, so that no column has to search the record for its cell."""
        names = ColumnNames(record)
        found = {name: names.matching(name) for name in self._names}
        return {**record, **{name: record[own[0]] for name, own in found.items() if len(own) == 1}}

    def _score_rows(self, rows: EncodedRows, values: list[list[Value]] | None, first_row: int) -> Scored:
        """With reasons, if it is given the values that the rows were encoded from."""
        decisions, warnings = self.policy.decide(rows), self.cell_checker.warnings(rows)
        names = [rule.name for rule in self._terms.rules]
        return Scored(
            predictions=[self.classes[approved] for approved in decisions.approved.tolist()],
            scores=decisions.scores.tolist(),
            warnings=warnings,
            reasons=None if values is None else self._explainer.explain(rows, decisions, values),
            row_warnings=self.cell_checker.row_warnings(rows, first_row) if warnings else [],
            risks=None if decisions.risks is None else decisions.risks.tolist(),
            points=decisions.points,
            rules=None if rows.rules_met is None else [list(compress(names, met)) for met in rows.rules_met.tolist()],
        )


def _coefficients(column: Column, values: list[float], centring: float) -> Iterator[Coefficient]:
    """A missing number or a code counts as 0 times the slope, so its indicator gives the centring back."""
    for slot, (feature, value) in enumerate(zip(column.slot_names(), values, strict=True)):
        if column.type != "category" and slot == 0:
            low, high = (bound * column.scale + column.center for bound in (column.low, column.high))
            bounds = {"low": low, "high": high} if np.isfinite([low, high]).all() else {}
            yield Coefficient(feature=column.name, column=column.name, coefficient=value / column.scale, **bounds)
        elif feature:
            yield Coefficient(feature=feature, column=column.name, coefficient=value + centring)
