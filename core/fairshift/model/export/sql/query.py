"""The whole query: a step that takes the cells, steps that reach the margin, and the answers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fairshift.errors import InputError
from fairshift.model.decision import DecisionFunction
from fairshift.model.export.inputs import inputs_of
from fairshift.model.export.sql.cells import Cell
from fairshift.model.export.sql.dialects import Dialect, case, dialect_named, total
from fairshift.model.export.sql.trees import Forest
from fairshift.model.predictors.linear import LinearPredictor
from fairshift.model.predictors.trees import TreeEnsemble

if TYPE_CHECKING:
    from fairshift.model.model import Model

# Beyond this, EXP overflows or underflows, and PostgreSQL fails on either.
_LARGEST_EXPONENT = 700
# No text of the user's goes in a comment, which it could end.
_HEADER = """\
-- A fairshift model ({learner}), written for {dialect}. It gives each row's prediction, score and risk.
-- The first step names the columns that it reads. They should hold:
--   numbers     a number type, or plain text such as 1250.5, with no currency, percent sign or grouping
--   dates       a date type, or text that begins YYYY-MM-DD
--   categories  text or codes; case and surplus spaces count only where they did in training
-- NULL, empty text and the model's missing-value codes are missing. Give special values as they are.
-- A number or date in another form makes the query fail, or the row's three answers NULL.
"""


def to_sql(model: "Model", dialect_name: str, table: str, keep: Sequence[str]) -> str:
    dialect, function = dialect_named(dialect_name), model.decision_function
    cells = [Cell(input=each, dialect=dialect) for each in inputs_of(model.encoder, model.rules)]
    kept = [f"kept_{number}" for number in range(1, len(keep) + 1)]

    def select(columns: list[str], source: str) -> str:
        if len(columns) > dialect.most_columns:
            message = (
                f"The query would need {len(columns):,} columns, and {dialect_name} allows {dialect.most_columns:,}. "
                "Export the model as onnx, or train it with fewer features."
            )
            raise InputError("unsupported_export", message, field="format")
        return "SELECT\n    " + ",\n    ".join(columns) + f"\n  FROM {source}"

    taken = [f"given.{dialect.name(name)} AS {alias}" for name, alias in zip(keep, kept, strict=True)]
    taken += [cell.selected_from("given") for cell in cells]
    steps = {"fairshift_cells": select(taken, f"{'.'.join(map(dialect.name, table.split('.')))} AS given")}
    match function.predictor:
        case LinearPredictor() as linear:
            terms = [_linear_term(cell, linear, function) for cell in cells]
            margin = total([dialect.real(linear.intercept - function.cut_off), *terms])
        case TreeEnsemble() as trees:
            forest = Forest(trees, function, cells, dialect)
            steps["fairshift_cells"] = dialect.source(steps["fairshift_cells"])
            steps["fairshift_encoded"] = select(kept + forest.encoded(), "fairshift_cells")
            margin = forest.margin()
        case _:
            message = f"A model of the learner {model.learner} cannot be written as SQL. Export it as onnx."
            raise InputError("unsupported_export", message, field="format")
    steps["fairshift_margins"] = select([*kept, f"{dialect.number(margin)} AS margin"], list(steps)[-1])
    copied = [f"{alias} AS {dialect.name(name)}" for name, alias in zip(keep, kept, strict=True)]
    header = _HEADER.format(learner=model.learner, dialect=dialect_name)
    body = ",\n".join(f"{name} AS (\n  {step}\n  {dialect.fence}".rstrip() + "\n)" for name, step in steps.items())
    return f"{header}WITH {body}\n{select(copied + _answers(model, dialect), 'fairshift_margins')}\n"


def _linear_term(cell: Cell, linear: LinearPredictor, function: DecisionFunction) -> str:
    given, column, real = cell.input, cell.input.column, cell.dialect.real

    def effect(slot: int) -> str:
        coefficient = linear.coefficients[slot]
        if slot in given.untrained:
            return real(0 if function.neutral is None else function.neutral[given.place])
        if column.type == "category" or slot != given.start:
            return real(coefficient)
        # The bounds are tried in the column's own unit, so that no absurd amount is ever computed with.
        held = [
            (f"{cell.amount} {beyond} {real(bound * column.scale + column.center)}", real(coefficient * bound))
            for beyond, bound in (("<", column.low), (">", column.high))
        ]
        standardised = f"({cell.dialect.number(cell.amount) if column.type == 'date' else cell.amount} - {real(column.center)}) / {real(column.scale)}"
        return case(held, f"{standardised} * {real(coefficient)}", "\n        ")

    return cell.by_slot(effect)


def _answers(model: "Model", dialect: Dialect) -> list[str]:
    unfavourable, favourable = map(dialect.literal, model.classes)
    prediction = case([("margin > 0", favourable), ("margin <= 0", unfavourable)], "NULL")
    return [f"{prediction} AS prediction", f"{_sigmoid('margin')} AS score", f"{dialect.number('NULL')} AS risk"]


def _sigmoid(log_odds: str) -> str:
    ends = [(f"{log_odds} < -{_LARGEST_EXPONENT}", "0.0"), (f"{log_odds} > {_LARGEST_EXPONENT}", "1.0")]
    return case(ends, f"1 / (1 + EXP(-({log_odds})))")
