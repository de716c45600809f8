"""Why a row got its score: each column's contribution, and the reasons that counted against the applicant."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import compress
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
from fairshift.wording import say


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
        """`values` are what each row was encoded from: its inputs, and then the columns of the policy's terms."""
        if not values:
            return []
        contributions = self._policy.contributions(rows) if self._card is None else self._card.column_points(rows)
        explanations, inputs = [], self._policy.encoder.parts
        cut_offs = np.broadcast_to(decisions.cut_offs, len(rows)).tolist()
        for row, margin in enumerate(decisions.risk_margins.tolist()):
            taken = list(map(_as_taken, inputs, rows.slots[row].tolist(), values[row]))
            explanation = self._from(self._average, contributions[row], margin, taken)
            if not (explanation.adverse_reasons or decisions.approved[row] or margin > 0):
                explanation = self._from(self._higher, contributions[row], margin, taken)
            if self._policy.terms.columns:
                met = [] if rows.rules_met is None else rows.rules_met[row].tolist()
                explanation = self._with_terms(explanation, met, cut_offs[row], values[row][len(inputs) :])
            explanations.append(explanation)
        return explanations

    def _with_terms(self, of_score: Explanation, met: list[bool], cut_off: float, values: list[Value]) -> Explanation:
        """Rules come first. So does money, where no risk would have passed, or this applicant's alone would have."""
        terms, adverse = self._policy.terms, list(of_score.adverse_reasons)

        def about(names: list[str]) -> dict[str, Any]:
            column = terms.columns[place := terms.encoder.names.index(names[0])]
            if isinstance(value := values[place], float):
                value = None if math.isnan(value) else day_text(value) if column.type == "date" else value
            return {"column": column.name, "columns": list(dict.fromkeys(names)), "value": value}

        money = 0.0 if (cannot_pay := math.isinf(cut_off)) else -cut_off
        names = [name for each in (terms.gain, terms.loss) if each for name in each.columns]
        if names and cut_off > 0:
            code = say("money_reason", cannot_pay=cannot_pay)
            adverse.insert(0, AdverseReason(**about(names), kind="money", code=code, contribution=money))
            if not (cannot_pay or 0 < of_score.margin <= cut_off):
                adverse.sort(key=lambda each: each.contribution)
        stopped = [
            AdverseReason(**about(list(rule.where)), kind="rule", code=rule.name, contribution=0.0)
            for rule in compress(terms.rules, met)
        ]
        changes = {"margin": of_score.margin + money, "money": money, "adverse_reasons": stopped + adverse}
        return of_score.model_copy(update=changes)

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
        return [None, *map(column.shown, column.codes), *column.words][slot - 1]
    return day_text(value) if column.type == "date" and isinstance(value, float) else value
