"""The whole query: a step that takes the cells, steps that reach the margin, and the answers."""

from collections.abc import Sequence

from fairshift.errors import InputError
from fairshift.export.inputs import Input
from fairshift.export.sql.cells import Cell
from fairshift.export.sql.dialects import Dialect, case, dialect_named, total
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
# No text of the user's goes in a comment, which it could end.
_HEADER = """\
-- A fairshift model ({learner}), written for {dialect}. It gives each row's prediction, score and risk.
-- The first step names the columns that it reads. They should hold:
--   numbers     a double, decimal or integer type, or plain text such as 1250.5, with no currency or grouping
--   dates       a date type, or text that begins YYYY-MM-DD
--   categories  text or codes; case and surplus spaces count only where they did in training
-- NULL, empty text and the model's missing-value codes are missing. Give special values as they are.
-- {caution}
"""
_GAP = "\n        "


def to_sql(
    policy: Policy,
    document: ModelDocument,
    inputs: list[Input],
    of_terms: list[Input],
    dialect_name: str,
    table: str,
    keep: Sequence[str],
) -> str:
    dialect = dialect_named(dialect_name)
    cells, term_cells = ([Cell(input=each, dialect=dialect) for each in own] for own in (inputs, of_terms))
    kept = {f"kept_{number}": dialect.name(name) for number, name in enumerate(keep, 1)}
    copied = [f"given.{name} AS {alias}" for alias, name in kept.items()]
    source = f"{'.'.join(map(dialect.name, table.split('.')))} AS given"
    first = _select(copied + [cell.selected_from("given") for cell in cells + term_cells], source, dialect)
    answers, real = _answers(policy, document, dialect), dialect.real
    match policy.predictor:
        case LinearPredictor() as linear:
            terms = [real(linear.intercept - policy.cut_off), *(_linear_term(c, linear, policy.neutral) for c in cells)]
            later = {"margins": [f"{dialect.number(total(terms))} AS margin"]}
        case Scorecard() as card:
            terms = [str(card.base), *map(_points_term, cells, card.columns)]
            margin = f"({dialect.number('points')} - {card.cut_off} + {real(0.5)}) * {real(card.unit)}"
            later = {"points": [f"{total(terms)} AS points"], "margins": ["points", f"{margin} AS margin"]}
            answers.append("points")
        case TreeEnsemble() as trees:
            forest, first = Forest(trees, policy, cells, dialect), dialect.uncompiled(first)
            later = {"encoded": forest.encoded(), "margins": [f"{dialect.number(forest.margin())} AS margin"]}
        case _:
            raise InputError("unsupported_export.no_sql", field="format", learner=document.learner)
    from_cells, carried = read_terms(term_cells), ["margin", *(["points"] if policy.scorecard else [])]
    if policy.risk_map is not None and (correction := policy.risk_map.correction) is not None:
        terms = [real(correction.intercept), *(_linear_term(cell, correction, None) for cell in cells)]
        from_cells["risk_correction"] = dialect.number(total(terms))
        carried.append("risk_correction")
    first_step, *others = later.values()  # only the first can read the cells
    first_step += _named(from_cells)
    for columns in others:
        columns += from_cells
    if policy.terms.rules or policy.hurdle:
        later |= {name: carried + _named(columns) for name, columns in term_steps(policy, dialect).items()}
        further = term_answers(policy, dialect)
        if clash := further.keys() & set(map(str.lower, keep)):
            raise InputError("invalid_option.keep_answer", field="keep", name=min(clash))
        answers += _named({dialect.name(name): answer for name, answer in further.items()})
    steps = {"fairshift_cells": first}
    for name, columns in later.items():
        steps[f"fairshift_{name}"] = _select([*kept, *columns], list(steps)[-1], dialect)
    body = ",\n".join(f"{name} AS (\n  {step}\n  {dialect.fence}".rstrip() + "\n)" for name, step in steps.items())
    last = _select([f"{alias} AS {name}" for alias, name in kept.items()] + answers, list(steps)[-1], dialect)
    header = _HEADER.format(learner=document.learner, dialect=dialect_name, caution=dialect.caution)
    return f"{header}WITH {body}\n{last}\n"


def _named(columns: dict[str, str]) -> list[str]:
    return [f"{value} AS {name}" for name, value in columns.items()]


def _select(columns: list[str], source: str, dialect: Dialect) -> str:
    if len(columns) > dialect.most_columns:
        raise InputError("unsupported_export.too_wide", field="format", needed=len(columns), most=dialect.most_columns)
    return "SELECT\n    " + ",\n    ".join(columns) + f"\n  FROM {source}"


def _answers(policy: Policy, document: ModelDocument, dialect: Dialect) -> list[str]:
    unfavourable, favourable = map(dialect.literal, document.classes)
    margin = "decided" if policy.terms.rules or policy.hurdle else "margin"
    prediction = case([(f"{margin} > 0", favourable), (f"{margin} <= 0", unfavourable)], "NULL")
    risk = dialect.number("NULL") if policy.risk_map is None else _risk(policy.risk_map, dialect)
    return [f"{prediction} AS prediction", f"{_sigmoid(margin, dialect)} AS score", f"{risk} AS risk"]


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
        below = [f"{cell.amount} < {cell.dialect.real(edge)}" for edge in bins.edges]
        return case(list(zip(below, map(str, bins.points), strict=False)), str(bins.points[len(below)]), _GAP)

    return cell.by_slot(points)
