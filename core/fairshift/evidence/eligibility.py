"""Columns that are no inputs.

A model cannot learn from an identifier, a row index or a constant. A lender would not use a column that gives away the
outcome, the old decision or a protected attribute: that is an input only where the spec names it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence import leakage
from fairshift.evidence.attributes import Attribute
from fairshift.evidence.leakage import BLANK, Binned
from fairshift.evidence.siblings import probability_families
from fairshift.features.characteristics import AGE, characteristic_of
from fairshift.features.encoder import Encoder
from fairshift.features.levels import Factor
from fairshift.features.values import Kind, Values, amounts_in, row_count, take_values, word_counts
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import CellRules, column_key, is_index_name
from fairshift.wording import say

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
        if problem := "index" if is_index else _nothing_to_learn(values):
            raise InputError("unusable_feature", field="features", name=name, problem=problem, least=LEAST_ROWS)
        return None
    if isinstance(values, Factor):
        is_identifier = names_rows(values)
    else:
        asked_for = name in spec.directions or name in spec.special_values
        is_identifier = kind == "number" and not asked_for and numbers_rows(name, amounts_in(values, []))
    if is_index or is_identifier:
        may_be_input = not (is_index or _nothing_to_learn(values))
        return Caution.of("identifier_column", column=name, is_index=is_index, may_be_input=may_be_input)
    return Caution.of("constant_column.left_out", column=name) if is_constant(values) else None


def names_rows(values: Factor) -> bool:
    """Whether most rows have a text that too few others share for a model to keep it."""
    counts = list(values.counts.values())
    return len(counts) > _FEW and sum(count for count in counts if count < LEAST_ROWS) > sum(counts) / 2


def is_constant(values: Values) -> bool:
    counts = _counts(values)
    return not counts or counts == [row_count(values)]


def _counts(values: Values) -> list[int]:
    """The rows that have each value."""
    if isinstance(values, Factor):
        return list(values.counts.values())
    numbers = amounts_in(values, [])
    lowest = int((numbers == numbers.min(initial=np.inf)).sum())  # all other numbers may count as one value here
    return [count for count in (lowest, len(numbers) - lowest, *word_counts(values).values()) if count]


def _nothing_to_learn(values: Values) -> str | None:
    if not (counts := _counts(values)):
        return "empty"
    if isinstance(values, Factor) and names_rows(values) and max(counts) < LEAST_ROWS:
        return "identifier"
    return None


def numbers_rows(name: str, numbers: Floats) -> bool:
    """Whole numbers that never repeat, where an amount of that range would have, or under an identifier's name."""
    if len(numbers) <= _FEW or (numbers != np.rint(numbers)).any() or len(np.unique(numbers[:_FEW])) < _FEW:
        return False
    if len(np.unique(numbers)) < len(numbers):
        return False
    expected_repeats = len(numbers) ** 2 / (2 * np.ptp(numbers))
    return bool(expected_repeats > _EXPECTED_REPEATS or _ID_NAME.search(name))


@dataclass(frozen=True)
class Objection:
    """What speaks against a column as an input."""

    code: str
    finding: str
    """Completes a sentence that starts with the column's name."""

    @property
    def unless(self) -> str:
        """When the column may be used all the same."""
        return say("objection.unless", code=self.code)

    def caution(self, column: str, *, is_used: bool) -> Caution:
        caution = Caution.of("objection", column=column, finding=self.finding, unless=self.unless, is_used=is_used)
        # Under the plain code, a page or a program would take a column that was left out for a fault of the model.
        code = self.code if is_used else f"{self.code}_left_out"
        but = say("protected_input_used") if code == "protected_input" else None
        return caution.model_copy(update={"code": code, "reservation": but})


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

    def objections(self, name: str, values: Values, codes: list[float], *, is_late: bool) -> Iterator[Objection]:
        """`codes` are the column's special values. `is_late` is what `set_after_decision` found."""
        values = take_values(values, self.rows)
        column, counts = Binned.of(values, codes), values.counts if isinstance(values, Factor) else {}
        for attribute, levels in self.attributes:
            about = {"name": attribute.name, "is_monitored": attribute.monitored}
            if share := leakage.copied_share(column, levels):
                yield Objection("protected_proxy", say("finding.copy", share=share, **about))
            elif (level := leakage.copied_group(column, levels)) is not None:
                yield Objection("protected_proxy", say("finding.group", level=attribute.levels.names[level], **about))
        if (found := characteristic_of(name, counts)) and found[0] != AGE:
            yield Objection("protected_input", say("finding.characteristic", what=found[0], sign=found[1]))
        if leakage.predicts_outcome(column, self.outcomes):
            yield Objection("label_leak", say("finding.predicts"))
        elif side := leakage.marks_outcome(column, self.outcomes, self.weights):
            yield Objection("label_leak", say("finding.marks", side=side))
        if is_late or any(leakage.copies_decision(name, column, each, counts) for each in self.approvals):
            yield Objection("old_decision_input", say("finding.old_decision"))


def siblings_of_chances(frame: pl.DataFrame, spec: Spec) -> dict[str, Objection]:
    """The columns that are probabilities of an inferred attribute's other groups, and so tell of those it names."""
    named = {column_key(column): name for name, by in spec.group_probabilities.items() for column in by.values()}
    return {
        sibling: Objection("protected_proxy", say("finding.sibling", name=named[column_key(column)], column=column))
        for family in (probability_families(frame) if named else [])
        for column in family
        if column_key(column) in named
        for sibling in family
    }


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


def is_allowed(name: str, objection: Objection, spec: Spec) -> bool:
    """Whether the column is an input all the same. Raises InputError if it is not, and an option takes it for one."""
    if spec.features is not None or name in spec.allow_inputs or spec.algorithm.startswith("paper:"):
        return True
    reasons = [column for columns in spec.reason_codes.values() for column in columns]
    options = {"monotone": [*spec.directions], "special_values": [*spec.special_values], "reason_codes": reasons}
    for option, columns in options.items():
        if name in columns:
            finding, unless = objection.finding, objection.unless
            raise InputError("invalid_spec.ineligible", field=option, name=name, finding=finding, unless=unless)
    return False
