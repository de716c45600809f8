"""The checking query: the model's own steps on made-up rows, and the rows whose answers are not the library's."""

from collections.abc import Mapping, Sequence
from datetime import date

from fairshift.export.check import TOLERANCE, Case, Cell
from fairshift.export.inputs import Input
from fairshift.export.sql.dialects import Dialect
from fairshift.export.sql.steps import Steps
from fairshift.report import LabelValue
from fairshift.tables.numbers import one_way

ROW = "fairshift_row"
# Far finer than the tolerance.
_DECIMALS = 11


def add_rows(steps: Steps, inputs: Sequence[Input], cases: Sequence[Case]) -> str:
    """Adds the rows with the library's answers, and returns the step's name."""
    dialect, answers = steps.dialect, list(cases[0].answers)
    names = [ROW, *(dialect.name(given.name) for given in inputs), *(f"fairshift_{name}" for name in answers)]
    rows = [
        [
            str(number),
            *(_cell(dialect, given, case.cells[given.name]) for given in inputs),
            *(_answer(dialect, name, case.answers[name], cases) for name in answers),
        ]
        for number, case in enumerate(cases, 1)
    ]
    return steps.add("rows", dialect.table(names, rows), fenced=False)


def disagreeing(
    steps: Steps, rows: str, inputs: Sequence[Input], answers: Mapping[str, str], compared: Sequence[str]
) -> str:
    """The last SELECT. A row that the steps lost disagrees too."""
    name = steps.dialect.name
    columns = {ROW: "kept_1"} | {name(each): answers[each] for each in compared}
    found = steps.add("answers", steps.select(columns, steps.last), looked_up=True)
    differences = [f"got.{ROW} IS NULL"]
    for each in compared:
        ours, theirs = f"made.fairshift_{each}", f"got.{name(each)}"
        agree = f"ABS({ours} - {theirs}) <= {TOLERANCE}" if each in ("score", "risk") else f"{ours} = {theirs}"
        differences.append(f"CASE WHEN {agree} OR {ours} IS NULL AND {theirs} IS NULL THEN 0 ELSE 1 END = 1")
    shown = [f"made.{each}" for each in (ROW, *(name(given.name) for given in inputs))]
    shown += [f"made.fairshift_{each} AS expected_{each}, got.{name(each)} AS found_{each}" for each in compared]
    joined = f"{rows} AS made LEFT JOIN {found} AS got ON got.{ROW} = made.{ROW}"
    return f"SELECT {', '.join(shown)}\nFROM {joined}\nWHERE " + "\n  OR ".join(differences)


def _cell(dialect: Dialect, given: Input, cell: Cell) -> str:
    """A column has one type. It is text where the dialect allows, since more can go wrong with that."""
    column = given.column
    if not (dialect.reads_text or column.type == "category" or column.words):
        if isinstance(cell, float):
            return dialect.real(cell)
        value = "NULL" if cell is None else f"'{cell}'"
        return dialect.cast(value, "DATE" if column.type == "date" else "DOUBLE")
    if cell is None:
        return dialect.cast("NULL", "TEXT")
    if isinstance(cell, bool):
        return dialect.as_text(dialect.maybe_boolean(dialect.literal(cell)))
    if isinstance(cell, float) and column.type == "category":  # as the database writes a column of doubles
        return dialect.as_text(dialect.number(dialect.real(cell)))
    if isinstance(cell, float):
        return dialect.literal(one_way(repr(cell), decimal=True))
    return dialect.literal(cell.isoformat() if isinstance(cell, date) else cell)


def _answer(dialect: Dialect, name: str, value: LabelValue | None, cases: Sequence[Case]) -> str:
    if value is None:  # some databases take a bare NULL for a whole number, and others for text
        usual = next((case.answers[name] for case in cases if case.answers[name] is not None), None)
        if usual is None:
            return dialect.cast("NULL", "TEXT" if name == "rule" else "DOUBLE")
        return f"CASE WHEN 1=0 THEN {_answer(dialect, name, usual, cases)} END"
    return dialect.real(round(float(value), _DECIMALS)) if name in ("score", "risk") else dialect.literal(value)
