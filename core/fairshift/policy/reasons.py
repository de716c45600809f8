"""Why a row got its score: each column's contribution, and the reasons that counted against the applicant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairshift.features.column import Column
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Values, day_text, value_at
from fairshift.numerics.arrays import TIE, Floats
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Policy
from fairshift.policy.scorecard import Scorecard
from fairshift.report import Explanation, Reason
from fairshift.report.description import AdverseReason
from fairshift.tables import category_key, category_of, days_of, find_column, number_of

Value = float | str | None


@dataclass(frozen=True, kw_only=True)
class _Reference:
    """The applicant whom contributions are measured from."""

    contributions: Floats
    """In a scorecard, points."""
    margin: float


class Explainer:
    """Contributions are measured from the average applicant; a scorecard's in whole points.

    Under a strict cut-off an applicant can be declined and yet be at or above the average in every column. Theirs are
    measured from the average approved applicant, or a scorecard's best bins, so that no refusal lacks a reason.
    """

    def __init__(self, document: ModelDocument, policy: Policy) -> None:
        self._policy, self._encoder = policy, policy.encoder
        self._scorecard = card = policy.predictor if isinstance(policy.predictor, Scorecard) else None
        codes = {column: code for code, columns in document.reason_codes.items() for column in columns}
        self._codes = [codes.get(name) for name in self._encoder.names]
        if card is None:
            average = np.array(document.average_contributions)
            higher = np.array(document.approved_contributions or average)
            self._average = _Reference(contributions=average, margin=document.average_margin)
            self._higher = _Reference(contributions=higher, margin=document.average_margin + (higher - average).sum())
        else:
            by_column = [(round(np.dot(each.points, each.shares)), max(each.points)) for each in card.columns]
            self._average, self._higher = (
                _Reference(contributions=own, margin=card.margin_at(card.base + int(own.sum())) - policy.cut_off)
                for own in np.array(by_column).T
            )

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
        explanations = self._from(self._average, rows, margins, values)
        if bare := [row for row, each in enumerate(explanations) if each.margin <= 0 and not each.adverse_reasons]:
            own = [margins[row] for row in bare], [values[row] for row in bare]
            for row, each in zip(bare, self._from(self._higher, rows.take(np.array(bare)), *own), strict=True):
                explanations[row] = each
        return explanations

    def _from(
        self, reference: _Reference, rows: EncodedRows, margins: list[float], values: list[list[Value]]
    ) -> list[Explanation]:
        if self._scorecard is None:
            moves = self._policy.contributions(rows) - reference.contributions
            lost = np.full(moves.shape, None)
        else:
            lost = reference.contributions - self._scorecard.column_points(rows)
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
                    baseline=reference.margin,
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
    if column.is_other_word(value):
        return None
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
