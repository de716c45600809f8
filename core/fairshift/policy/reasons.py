"""Why a row got its score: each column's contribution, and the reasons that counted against the applicant."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairshift.features.encoder import ColumnEncoder
from fairshift.features.rows import EncodedRows
from fairshift.features.values import Value, day_text
from fairshift.numerics.arrays import TIE, Floats
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Decisions, Policy
from fairshift.report import Explanation, Reason
from fairshift.report.description import AdverseReason


@dataclass(frozen=True)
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
        self._policy, self._card = policy, policy.scorecard
        self._codes = {column: code for code, columns in document.reason_codes.items() for column in columns}
        if (card := policy.scorecard) is None:
            average = np.array(document.average_contributions)
            higher = np.array(document.approved_contributions or average)
            self._average = _Reference(average, document.average_margin)
            self._higher = _Reference(higher, document.average_margin + (higher - average).sum())
        else:
            by_column = [(round(np.dot(each.points, each.shares)), max(each.points)) for each in card.columns]
            self._average, self._higher = (
                _Reference(own, card.margin_at(card.base + int(own.sum())) - policy.cut_off)
                for own in np.array(by_column).T
            )

    def explain(self, rows: EncodedRows, decisions: Decisions, values: list[list[Value]]) -> list[Explanation]:
        """`values` are what each row was encoded from."""
        if not values:
            return []
        contributions = self._policy.contributions(rows) if self._card is None else self._card.column_points(rows)
        explanations = []
        for row, margin in enumerate(decisions.margins.tolist()):
            taken = list(map(_as_taken, self._policy.encoder.parts, rows.slots[row].tolist(), values[row]))
            explanation = self._from(self._average, contributions[row], margin, taken)
            if not (explanation.adverse_reasons or decisions.approved[row]):
                explanation = self._from(self._higher, contributions[row], margin, taken)
            explanations.append(explanation)
        return explanations

    def _from(self, reference: _Reference, contributions: Floats, margin: float, values: list[Value]) -> Explanation:
        gains = zip(self._policy.encoder.names, values, (contributions - reference.contributions).tolist(), strict=True)
        reasons, by_code = [], defaultdict(list)
        for name, value, gain in sorted(gains, key=lambda each: each[2]):
            about: dict[str, Any] = {"column": name, "value": value, "code": (code := self._codes.get(name))}
            reasons.append(Reason(**about, **self._effect(gain)))
            by_code[code, name if code is None else None].append((about, gain))
        adverse = []
        for members in by_code.values():  # the first of them is the one that counted most
            if (effect := self._effect(sum(gain for _, gain in members)))["contribution"] < -TIE:
                columns = [about["column"] for about, _ in members]
                adverse.append(AdverseReason(**members[0][0], **effect, columns=columns))
        adverse.sort(key=lambda each: each.contribution)
        return Explanation(baseline=reference.margin, margin=margin, contributions=reasons, adverse_reasons=adverse)

    def _effect(self, gain: float) -> dict[str, Any]:
        if self._card is None:
            return {"contribution": gain}
        return {"contribution": gain * self._card.unit, "points_lost": -gain}


def _as_taken(part: ColumnEncoder, slot: int, value: Value) -> Value:
    """The value as the model took it, given the slot that it filled: in training's spelling, None if it counts as
    missing, and a date as its text."""
    column, slot = part.column, slot - part.start
    if column.type == "category":
        known = len(column.categories)
        return column.categories[slot] if slot < known else None if slot == known else value
    if slot > 0:
        return [None, *column.codes, *column.words][slot - 1]
    return day_text(value) if column.type == "date" and isinstance(value, float) else value
