"""Columns that are no inputs.

A model cannot learn from an identifier, a row index or a constant. A lender would not use a column that gives away the
outcome, the old decision or a protected attribute: that is an input only where the spec names it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairshift.errors import InputError
from fairshift.evidence import leakage
from fairshift.evidence.attributes import Attribute
from fairshift.evidence.leakage import BLANK, Binned
from fairshift.features.characteristics import AGE, characteristic_of
from fairshift.features.column import Kind
from fairshift.features.encoder import Encoder
from fairshift.features.levels import Factor
from fairshift.features.values import Values, amounts_in, row_count, take_values, word_counts
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import CellRules, is_index_name

# With no more values than this, a column in which none repeats may be an input all the same.
_FEW = 20
# Whole numbers that never repeat are serial numbers if amounts of that range would have repeated this often.
_EXPECTED_REPEATS = 10
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|ssn|index|row|unnamed\W*\d*)$|^id[\W_])|[a-z](Id|ID)$")
# Enough to see a field that is filled for a third of the bad loans, in a book where one loan in a hundred is bad.
_ROWS_TO_CHECK = 20_000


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


@dataclass(frozen=True, kw_only=True)
class Objection:
    """What speaks against a column as an input."""

    code: str
    column: str
    finding: str
    """Completes a sentence that starts with the column's name."""
    unless: str
    """When the column may be used all the same."""

    def as_left_out(self) -> Caution:
        message = f"Column {self.column!r} {self.finding}, so it was left out."
        remedy = f"If {self.unless}, name it in allow_inputs."
        # Under the plain code, a page or a program would take it for a fault of the model.
        return Caution(code=f"{self.code}_left_out", message=message, remedy=remedy, column=self.column)

    def as_used(self) -> Caution:
        message = f"Column {self.column!r} is an input of the model, and {self.finding}."
        remedy = f"Unless {self.unless}, take it out of the inputs."
        return Caution(code=self.code, message=message, remedy=remedy, column=self.column)


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What no input should give away, for some rows of a table."""

    rows: Ints
    attributes: list[tuple[Attribute, Ints]]
    outcomes: Ints
    weights: Floats | None
    approvals: list[Bools]
    """Who was approved, and who got a loan. They differ by a lottery, by overrides, and by offers not taken up."""

    @classmethod
    def of(
        cls,
        outcomes: Ints,
        attributes: list[tuple[Attribute, Ints]],
        approvals: list[Bools],
        weights: Floats | None = None,
    ) -> Self:
        """Each argument is over all rows of the table. An outcome or a level is negative where it is not known."""
        rng = np.random.default_rng(0)
        sides = (at_most(np.flatnonzero(side), _ROWS_TO_CHECK, rng) for side in (outcomes >= 0, outcomes < 0))
        rows = np.concatenate(list(sides))
        return cls(
            rows=rows,
            attributes=[(attribute, levels[rows]) for attribute, levels in attributes],
            outcomes=outcomes[rows],
            weights=None if weights is None else weights[rows],
            approvals=[each[rows] for each in approvals if each.any() and not each.all()],
        )

    def objections(self, name: str, values: Values, codes: list[float]) -> Iterator[Objection]:
        """`codes` are the column's special values."""
        values = take_values(values, self.rows)
        column, counts = Binned.of(values, codes), values.counts() if isinstance(values, Factor) else {}
        lawful = "decisions may depend on it"
        for attribute, levels in self.attributes:
            if finding := _copy_of(attribute, column, levels):
                yield Objection(code="protected_proxy", column=name, finding=finding, unless=lawful)
        if (found := characteristic_of(name, counts)) and found[0] != AGE:
            finding = f"records {found[0]}, to judge by its {found[1]}"
            yield Objection(code="protected_input", column=name, finding=finding, unless=lawful)
        if finding := self._leak(column):
            yield Objection(code="label_leak", column=name, finding=finding, unless="it is known on application")
        if any(leakage.copies_decision(name, column, each, counts) for each in self.approvals):
            yield old_decision(name)

    def _leak(self, column: Binned) -> str | None:
        if leakage.predicts_outcome(column, self.outcomes):
            return "gives the outcome away: alone, it predicts the label almost perfectly"
        side = leakage.marks_outcome(column, self.outcomes, self.weights)
        return side and f"gives the outcome away: some of its cells occur with {side} outcomes alone"


def set_after_decision(encoder: Encoder, population: list[Values], approved: Bools | None) -> Iterator[str]:
    """The inputs that a population file shows to be the old decision, or to be filled in only after it."""
    rows = at_most(np.arange(row_count(population[0])), _ROWS_TO_CHECK, np.random.default_rng(0))
    for column, values in zip(encoder.columns, population, strict=True):
        binned = Binned.of(take_values(values, rows), column.codes)
        is_unknown_yet = (binned.strata == BLANK).all() and not column.has_missing
        if is_unknown_yet or (
            approved is not None and leakage.copies_decision(column.name, binned, approved[rows], column.categories)
        ):
            yield column.name


def old_decision(name: str) -> Objection:
    finding = "copies the old decision, or is filled in only after it"
    return Objection(code="old_decision_input", column=name, finding=finding, unless="it is known on application")


def is_allowed(objection: Objection, spec: Spec) -> bool:
    """Whether the column is an input all the same. Raises InputError if it is not, and an option takes it for one."""
    name = objection.column
    if spec.features is not None or name in spec.allow_inputs or spec.algorithm.startswith("paper:"):
        return True
    reasons = [column for columns in spec.reason_codes.values() for column in columns]
    options = {"monotone": [*spec.directions], "special_values": [*spec.special_values], "reason_codes": reasons}
    for option, columns in options.items():
        if name in columns:
            message = (
                f"{option} names {name!r}, which is no input because it {objection.finding}. Take it out of {option}, "
                f"or, if {objection.unless}, name it in allow_inputs too."
            )
            raise InputError("invalid_spec", message, field=option)
    return False


def _copy_of(attribute: Attribute, column: Binned, levels: Ints) -> str | None:
    role = f"the {'monitored' if attribute.monitored else 'protected'} {attribute.name!r}"
    if share := leakage.copied_share(column, levels):
        return f"all but copies {role}" if share == 1 else f"all but copies {role} on {share:.0%} of the rows"
    if (level := leakage.copied_group(column, levels)) is not None:
        return f"tells almost perfectly who has {attribute.levels.names[level]!r} in {role}"
    return None
