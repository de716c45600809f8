"""Why a row got its score: each column's contribution, and the reasons that counted against the applicant."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fairshift.features.column import Column
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Values, value_at
from fairshift.model.decision import DecisionFunction
from fairshift.model.file import ModelDocument
from fairshift.model.points import day_text
from fairshift.model.predictors.scorecard import Scorecard
from fairshift.numerics.arrays import TIE
from fairshift.report import Explanation, Reason
from fairshift.report.description import AdverseReason
from fairshift.tables import category_key, category_of, days_of, find_column, number_of

Value = float | str | None


class Explainer:
    """Contributions are measured from the average applicant; a scorecard's in whole points."""

    def __init__(self, document: ModelDocument, function: DecisionFunction) -> None:
        self._function, self._encoder = function, function.encoder
        self._scorecard = card = function.predictor if isinstance(function.predictor, Scorecard) else None
        codes = {column: code for code, columns in document.reason_codes.items() for column in columns}
        self._codes = [codes.get(name) for name in self._encoder.names]
        self._baseline, self._origins = document.average_margin, np.array(document.average_contributions)
        if card is not None:
            self._origins = np.array([round(np.dot(column.points, column.shares)) for column in card.columns])
            self._baseline = card.margin_at(card.base + int(self._origins.sum())) - function.cut_off

    def of_table(self, rows: EncodedRows, margins: list[float], columns: Sequence[Values]) -> list[Explanation]:
        """`columns` are what the rows were encoded from."""
        return self._explain(rows, margins, [[value_at(each, row) for each in columns] for row in range(len(rows))])

    def of_records(
        self, rows: EncodedRows, margins: list[float], records: Sequence[Mapping[str, Any]]
    ) -> list[Explanation]:
        """The same for records that the encoder has accepted."""
        columns = self._encoder.columns
        return self._explain(rows, margins, [[_read(column, record) for column in columns] for record in records])

    def _explain(self, rows: EncodedRows, margins: list[float], values: list[list[Value]]) -> list[Explanation]:
        if self._scorecard is None:
            moves = self._function.contributions(rows) - self._origins
            lost = np.full(moves.shape, None)
        else:
            lost = self._origins - self._scorecard.column_points(rows)
            moves = -lost * self._scorecard.unit
        columns, orders = self._encoder.columns, np.argsort(moves, axis=1, kind="stable")
        by_row = (each.tolist() for each in (moves, lost, orders, rows.slots - np.array(self._encoder.starts)))
        explanations = []
        for margin, given, moved, points, order, slots in zip(margins, values, *by_row, strict=True):
            reasons = [
                Reason(
                    column=columns[place].name,
                    contribution=moved[place],
                    value=_as_taken(columns[place], slots[place], given[place]),
                    code=self._codes[place],
                    points_lost=points[place],
                )
                for place in order
            ]
            explanations.append(
                Explanation(
                    baseline=self._baseline,
                    margin=margin,
                    contributions=reasons,
                    adverse_reasons=self._adverse(reasons),
                )
            )
        return explanations

    def _adverse(self, reasons: list[Reason]) -> list[AdverseReason]:
        """`reasons` are ranked, so the first with each code is the one that counted most."""
        together: dict[tuple[str | None, str | None], list[Reason]] = {}
        for reason in reasons:
            together.setdefault((reason.code, reason.column if reason.code is None else None), []).append(reason)
        adverse = []
        for members in together.values():
            total, lost = sum(each.contribution for each in members), None
            if self._scorecard is not None:
                lost = sum(each.points_lost or 0 for each in members)
                total = -lost * self._scorecard.unit
            if total < -TIE:
                adverse.append(
                    AdverseReason(
                        column=members[0].column,
                        contribution=total,
                        value=members[0].value,
                        code=members[0].code,
                        points_lost=lost,
                        columns=[each.column for each in members],
                    )
                )
        return sorted(adverse, key=lambda each: each.contribution)


def _read(column: Column, record: Mapping[str, Any]) -> Value:
    """One cell of a record, as `value_at` gives one of a table."""
    name = column.name
    value = record[name if name in record else find_column(record, name, field=name, table="the record")]
    if column.type == "category":
        return category_of(value)
    if column.words and isinstance(value, str) and column.levels.code(value) >= 0:
        return value
    if column.aliases and isinstance(value, str | bool | np.bool_):
        value = column.aliases.get(category_key(str(value)), value)
    return days_of(value) if column.type == "date" else number_of(value)


def _as_taken(column: Column, slot: int, value: Value) -> Value:
    """The value as the model took it, given which of the column's slots it filled: in training's spelling, None if
    it counts as missing, and a date as its text."""
    if column.type == "category":
        known = len(column.categories)
        return column.categories[slot] if slot < known else None if slot == known else value
    if slot > 0:
        return [None, *column.codes, *column.words][slot - 1]
    return day_text(value) if column.type == "date" and isinstance(value, float) else value
