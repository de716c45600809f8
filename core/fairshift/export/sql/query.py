"""The whole query: a step that takes the cells, steps that reach the margin, and the answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairshift.errors import InputError
from fairshift.export.check import MadeUp
from fairshift.export.inputs import Input
from fairshift.export.sql.cells import Cell
from fairshift.export.sql.check import ROW, add_rows, disagreeing
from fairshift.export.sql.dialects import DIALECTS, Dialect, case, total
from fairshift.export.sql.steps import Steps
from fairshift.export.sql.terms import read_terms, term_answers, term_steps
from fairshift.export.sql.trees import Forest
from fairshift.numerics.arrays import Floats
from fairshift.policy.file import ModelDocument
from fairshift.policy.policy import Policy
from fairshift.policy.predictors import LinearPredictor
from fairshift.policy.risk import RiskMap
from fairshift.policy.scorecard import ColumnPoints, Scorecard
from fairshift.policy.trees import TreeEnsemble

# Beyond this, EXP overflows or underflows, and PostgreSQL fails on either.
_LARGEST_EXPONENT = 700
# Near a database's limit the checking query has fewer rows, but no fewer than this.
_LEAST_ROWS = 10
# No text of the user's goes in a comment, which it could end.
_HEADER = """\
-- A fairshift model ({learner}), written for {dialect}. It gives each row's prediction, score and risk.
-- The first step names the columns that it reads. They should hold:
--   numbers     a double, decimal or integer type, or plain text such as 1250.5, with no currency or grouping
--   dates       a date type, or text that begins YYYY-MM-DD
--   categories  text or codes; case and surplus spaces count only where they did in training
-- NULL, empty text and the model's missing-value codes are missing. Give special values as they are.
-- {caution}
-- Before use, run the export of the format sql_check in the same database.
"""
_CHECK_HEADER = """\
-- The check of a fairshift model ({learner}), written for {dialect}. It reads no table.
-- It scores {rows} made-up rows, and returns those on which the database disagrees with fairshift.
-- If it returns no row, the export works here.
"""
_GAP = "\n        "


@dataclass(frozen=True, kw_only=True)
class Query:
    policy: Policy
    document: ModelDocument
    inputs: list[Input]
    of_terms: list[Input]
    dialect: str
    """One of `DIALECTS`."""

    def scoring(self, table: str, keep: Sequence[str]) -> str:
        steps = Steps(dialect := DIALECTS[self.dialect])
        kept = list(map(dialect.name, keep))
        answers = self._add_steps(steps, ".".join(map(dialect.name, table.split("."))), kept)
        if clash := answers.keys() & set(map(str.lower, keep)):
            raise InputError("invalid_option.keep_answer", field="keep", name=min(clash))
        columns = {name: f"kept_{number}" for number, name in enumerate(kept, 1)}
        # Some databases reserve the word `rule`.
        columns |= {dialect.name(name) if name in ("rule", "cut_off") else name: each for name, each in answers.items()}
        header = _HEADER.format(learner=self.document.learner, dialect=self.dialect, caution=dialect.caution)
        return self._within_limit(header + steps.ending_in(steps.select(columns, steps.last)))

    def checking(self, made_up: MadeUp) -> str:
        dialect = DIALECTS[self.dialect]
        cases = made_up.cases + (made_up.text_cases() if dialect.reads_text else [])
        while True:
            steps = Steps(dialect)
            rows = add_rows(steps, made_up.inputs, cases)
            last = disagreeing(steps, rows, made_up.inputs, self._add_steps(steps, rows, [ROW]), list(cases[0].answers))
            header = _CHECK_HEADER.format(learner=self.document.learner, dialect=self.dialect, rows=len(cases))
            query = header + steps.ending_in(last)
            if len(query.encode()) <= dialect.most_bytes or len(cases) <= _LEAST_ROWS:
                return self._within_limit(query)
            cases = cases[: max(len(cases) // 2, _LEAST_ROWS)]

    def _within_limit(self, query: str) -> str:
        size, most = len(query.encode()), DIALECTS[self.dialect].most_bytes
        if size > most:
            # The same model is about as long in any dialect, and seldom twice as long.
            others = [name for name, each in DIALECTS.items() if each.most_bytes > 2 * size]
            values: dict[str, Any] = {
                "size": size,
                "most": most,
                "dialect": self.dialect,
                "learner": self.document.learner,
            }
            raise InputError("unsupported_export.too_long", field="dialect", others=others, **values)
        return query

    def _add_steps(self, steps: Steps, table: str, kept: Sequence[str]) -> dict[str, str]:
        """Returns the answers, which read the last step. There the kept columns are `kept_1` and so on."""
        policy, dialect, real = self.policy, steps.dialect, steps.dialect.real
        cells, term_cells = (
            [Cell(input=each, dialect=dialect) for each in own] for own in (self.inputs, self.of_terms)
        )
        columns = {f"kept_{number}": f"given.{name}" for number, name in enumerate(kept, 1)}
        steps.carried = list(columns)
        for cell in cells + term_cells:
            columns |= cell.selected_from("given")
        first = steps.select(columns, f"{table} AS given")
        steps.last = steps.add(
            "cells", dialect.uncompiled(first) if isinstance(policy.predictor, TreeEnsemble) else first
        )
        answers, beside = _answers(policy, self.document, dialect), read_terms(term_cells)
        if policy.risk_map is not None and (correction := policy.risk_map.correction) is not None:
            terms = [real(correction.intercept), *(_linear_term(cell, correction, None) for cell in cells)]
            beside["risk_correction"] = dialect.number(total(terms))

        def read_cells(name: str, own: dict[str, str]) -> None:  # only the second step can
            steps.then(name, own | beside)
            steps.carried += beside

        match policy.predictor:
            case LinearPredictor() as linear:
                terms = [real(linear.intercept - policy.cut_off)]
                terms += [_linear_term(cell, linear, policy.neutral) for cell in cells]
                read_cells("margins", {"margin": dialect.number(total(terms))})
            case Scorecard() as card:
                read_cells("points", {"points": total([str(card.base), *map(_points_term, cells, card.columns)])})
                steps.carried.append("points")
                margin = f"({dialect.number('points')} - ({card.cut_off}) + {real(0.5)}) * {real(card.unit)}"
                steps.then("margins", {"margin": margin})
                answers["points"] = "points"
            case TreeEnsemble() as trees:
                read_cells("encoded", (forest := Forest(trees, policy, cells, steps)).encoded())
                forest.add_steps()
            case _:
                raise InputError("unsupported_export.no_sql", field="format", learner=self.document.learner)
        if policy.terms.rules or policy.hurdle:
            steps.carried.append("margin")
            for name, columns in term_steps(policy, dialect).items():
                steps.then(name, columns)
            answers |= term_answers(policy, dialect)
            for name in answers.keys() - {"prediction", "score"}:  # a row that gets no decision gets no answer
                answers[name] = case([("decided IS NULL", "NULL")], answers[name])
        return answers


def _answers(policy: Policy, document: ModelDocument, dialect: Dialect) -> dict[str, str]:
    unfavourable, favourable = map(dialect.literal, document.classes)
    margin = "decided" if policy.terms.rules or policy.hurdle else "margin"
    prediction = case([(f"{margin} > 0", favourable), (f"{margin} <= 0", unfavourable)], "NULL")
    risk = dialect.number("NULL") if policy.risk_map is None else _risk(policy.risk_map, dialect)
    return {"prediction": prediction, "score": _sigmoid(margin, dialect), "risk": risk}


def _risk(risk: RiskMap, dialect: Dialect) -> str:
    real, correction = dialect.real, "" if risk.correction is None else " + risk_correction"
    *pieces, last = (
        _sigmoid(f"{real(log_odds)} + {real(slope)} * (margin - {real(knot)}){correction}", dialect)
        for knot, log_odds, slope in zip(risk.margins, risk.log_odds, risk.slopes, strict=False)
    )
    return case(
        list(zip((f"margin < {real(end)}" for end in risk.margins[1:-1]), pieces, strict=True)), last, "\n      "
    )


def _sigmoid(log_odds: str, dialect: Dialect) -> str:
    ends = (f"{log_odds} < -{_LARGEST_EXPONENT}", 0.0), (f"{log_odds} > {_LARGEST_EXPONENT}", 1.0)
    return case([(beyond, dialect.real(end)) for beyond, end in ends], f"1 / (1 + EXP(-({log_odds})))")


def _linear_term(cell: Cell, linear: LinearPredictor, neutral: Floats | None) -> str:
    given, column, real = cell.input, cell.input.column, cell.dialect.real

    def effect(slot: int) -> str:
        coefficient = linear.coefficients[slot]
        if slot in given.untrained:
            return real(0 if neutral is None else neutral[given.place])
        if column.type == "category" or slot != given.start:
            return real(coefficient)
        # The bounds are tried in the column's own unit, so that no absurd amount is ever computed with.
        held = [
            (f"{cell.amount} {beyond} {real(bound * column.scale + column.center)}", real(coefficient * bound))
            for beyond, bound in (("<", column.low), (">", column.high))
        ]
        return case(held, f"({cell.amount} - {real(column.center)}) / {real(column.scale)} * {real(coefficient)}", _GAP)

    return cell.by_slot(effect)


def _points_term(cell: Cell, bins: ColumnPoints) -> str:
    def points(slot: int) -> str:
        if slot != bins.start or not bins.edges:
            return str(bins.points[bins.slot_bins[slot - bins.start]])
        edges = bins.edges
        if cell.input.column.type == "number":  # once standardised, the last few floats below an edge are on it
            edges = [cell.input.either_side(math.nextafter(each, -math.inf))[1] for each in bins.thresholds]
        below = [f"{cell.amount} < {cell.dialect.real(edge)}" for edge in edges]
        return case(list(zip(below, map(str, bins.points), strict=False)), str(bins.points[len(below)]), _GAP)

    return cell.by_slot(points)
