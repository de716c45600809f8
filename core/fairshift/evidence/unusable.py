"""Columns that a model should not learn from: identifiers, row indexes and constants."""

import re

import numpy as np

from fairshift.errors import InputError
from fairshift.features.column import Kind
from fairshift.features.levels import Factor
from fairshift.features.values import Values, amounts_in, row_count, word_counts
from fairshift.numerics.arrays import Floats
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import CellRules, is_index_name

# With no more values than this, a column in which none repeats may be an input all the same.
_FEW = 20
# Whole numbers that never repeat are serial numbers if amounts of that range would have repeated this often.
_EXPECTED_REPEATS = 10
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|ssn|index|row|unnamed\W*\d*)$|^id[\W_])|[a-z](Id|ID)$")


def reason_to_leave_out(name: str, kind: Kind, values: Values, spec: Spec, rules: CellRules) -> Caution | None:
    """Why a column is no input, given its labelled rows. One that `features` names is used, or else refused here."""
    rule = rules.rule_for(name)
    is_index = bool(rule and rule.is_index) or is_index_name(name)
    if spec.features is not None:
        if problem := "is a saved row index" if is_index else _nothing_to_learn(values):
            message = f"Column {name!r} {problem}, so a model cannot learn from it. Take it out of features."
            raise InputError("unusable_feature", message, field="features")
        return None
    if is_index:
        message = f"Column {name!r} is a saved row index, so it was left out."
        return Caution(code="identifier_column", message=message, remedy="Put it in ignore.", column=name)
    if isinstance(values, Factor):
        is_identifier = names_rows(values)
    else:
        asked_for = name in spec.directions or name in spec.special_values
        is_identifier = kind == "number" and not asked_for and _numbers_rows(name, amounts_in(values, []))
    if is_identifier:
        otherwise = "" if _nothing_to_learn(values) else " If it is a real input, list it in features."
        return Caution(
            code="identifier_column",
            message=f"Column {name!r} looks like an identifier or free text, so it was left out.",
            remedy=f"Put it in ignore.{otherwise}",
            column=name,
        )
    if is_constant(values):
        message = f"Column {name!r} is the same in every labelled row, so it was left out."
        return Caution(code="constant_column", message=message, remedy="Put it in ignore.", column=name)
    return None


def names_rows(values: Factor) -> bool:
    """Whether most rows have a text that too few others share for a model to keep it."""
    counts = list(values.counts().values())
    return len(counts) > _FEW and sum(count for count in counts if count < LEAST_ROWS) > sum(counts) / 2


def is_constant(values: Values) -> bool:
    counts = _counts(values)
    return not counts or counts == [row_count(values)]


def _counts(values: Values) -> list[int]:
    """The rows that have each value."""
    if isinstance(values, Factor):
        return list(values.counts().values())
    numbers = amounts_in(values, [])
    lowest = int((numbers == numbers.min(initial=np.inf)).sum())  # all other numbers may count as one value here
    return [count for count in (lowest, len(numbers) - lowest, *word_counts(values).values()) if count]


def _nothing_to_learn(values: Values) -> str | None:
    if not (counts := _counts(values)):
        return "is empty in every labelled row"
    if isinstance(values, Factor) and names_rows(values) and max(counts) < LEAST_ROWS:
        return f"is an identifier or free text: none of its values occurs in {LEAST_ROWS} labelled rows"
    return None


def _numbers_rows(name: str, numbers: Floats) -> bool:
    """Whole numbers that never repeat, where an amount of that range would have, or under an identifier's name."""
    if len(numbers) <= _FEW or (numbers != np.rint(numbers)).any() or len(np.unique(numbers[:_FEW])) < _FEW:
        return False
    if len(np.unique(numbers)) < len(numbers):
        return False
    expected_repeats = len(numbers) ** 2 / (2 * np.ptp(numbers))
    return bool(expected_repeats > _EXPECTED_REPEATS or _ID_NAME.search(name))
