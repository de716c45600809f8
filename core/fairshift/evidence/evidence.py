"""The one record of applicants. A file of everyone, a file of loans, a population, a test set and an audit's rows all
become this, and differ only in what is known."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairshift.features.levels import MISSING
from fairshift.features.rows import EncodedRows, Hashes, mix
from fairshift.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One row for each applicant. A field is None where no row has it."""

    rows: EncodedRows
    """The inputs."""
    groups: Ints
    """One group for each row, or the number of groups where it is unknown. With attributes taken separately it is the
    first one's, and serves only to stratify the rows."""
    attributes: Ints
    """Shape (rows, attributes): the level in each, or MISSING. A row may know its race and not its crossed group."""
    chances: Floats | None = None
    """The chances of the inferred attributes' levels, side by side."""
    labels: Floats
    """The chance of a favourable outcome: 0 or 1 where it was observed, in between where it was inferred, and NaN
    where nothing is known."""
    label_errors: Floats | None = None
    """Where outcomes were projected: how each chance of going bad moves with one standard error of the projection."""
    life_labels: Floats | None = None
    life_errors: Floats | None = None
    """The same two over each loan's whole life, where they are at a horizon and money needs those."""
    is_open: Bools
    """A loan that is still running."""
    weights: Floats | None = None
    """Sampling weights: how many applicants each row stands for."""
    days: Floats | None = None
    """The date of the application, in days since 1970; NaN for a row that has none."""
    as_of: str | None = None
    ages: Floats | None = None
    """The day of the extract, and the months from the application to that."""
    durations: Floats | None = None
    """The months from the application to the loan's end; NaN where it has not ended."""
    approved: Bools | None = None
    """The old policy's decision."""
    by_lot: Bools | None = None
    """Declined by the old policy, and then approved at random."""
    approval_chances: Floats | None = None
    """1 where the old policy approved, the lot's chance for all who were in one, drawn or not, and else 0."""
    past_rule: Bools | None = None
    """The rows with a value that the old policy never approved, and that a lot has shown the risk of."""
    old_scores: Floats | None = None
    """The old policy's score, as a normal score; NaN for a row that has none."""
    old_score_input: int | None = None
    """Its place among the inputs, if it is one."""
    below_cut_off: Bools | None = None
    """Given where the old score reproduces the old decisions: the rows on the declined side of its cut-off. Any of
    them that is `approved` was an override."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints | Bools) -> Self:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        taken: dict[str, Any] = {name: each[rows] for name, each in arrays.items() if isinstance(each, np.ndarray)}
        return replace(self, rows=self.rows.take(rows), **taken)

    @cached_property
    def has_groups(self) -> bool:
        return bool((self.attributes != MISSING).any())

    @cached_property
    def known(self) -> Bools:
        """The rows that have an outcome."""
        return ~np.isnan(self.labels)

    @property
    def lifelong(self) -> Self:
        """These rows with the outcomes of their whole lives."""
        return (
            self if self.life_labels is None else replace(self, labels=self.life_labels, label_errors=self.life_errors)
        )

    @property
    def is_loan(self) -> Bools:
        return self.known | self.is_open

    @property
    def outcomes(self) -> Floats | None:
        """The labels if every row has one. Those of some rows alone would be a selection."""
        return self.labels if self.known.all() else None

    @cached_property
    def relative_weights(self) -> Floats:
        """The sampling weights, scaled to average 1. Rounding keeps their unit from leaving a trace in a model."""
        if self.weights is None:
            return np.ones(len(self))
        return np.asarray((self.weights / self.weights.mean()).astype(np.float32), np.float64)

    @property
    def uneven_weights(self) -> Floats | None:
        """`relative_weights`, or None where the rows have no sampling weights."""
        return None if self.weights is None else self.relative_weights

    def with_old_score(self) -> EncodedRows:
        """What an outcome may be inferred from: the inputs, and the old score whether or not it is one."""
        if self.old_scores is None:
            return self.rows
        is_blank = np.isnan(self.old_scores)
        rows = self.rows.with_category(is_blank.astype(np.int32), 2)
        rows.values[:, -1] = np.where(is_blank, 1.0, self.old_scores)
        if self.old_score_input is not None:  # in its own unit it would extrapolate otherwise
            rows.values[:, self.old_score_input] = 0
        return rows

    def with_lot(self) -> EncodedRows:
        """What a loan's further life may be projected from. A lot's loans have what the old policy saw against them."""
        rows = self.with_old_score()
        return rows if self.by_lot is None or not self.by_lot.any() else rows.with_category(self.by_lot.astype(int), 2)

    def fingerprints_beside(self, other: "Evidence") -> tuple[Hashes, Hashes]:
        """A hash of each row of both, by its inputs and, if both know it, its group."""
        if self.has_groups and other.has_groups:
            return mix(self.rows.fingerprints, self.groups), mix(other.rows.fingerprints, other.groups)
        return self.rows.fingerprints, other.rows.fingerprints

    def digest(self) -> str:
        """A hash of the values that were used, so one table has one hash however it was saved."""
        total, groups = hashlib.sha256(), self.groups if self.has_groups else None
        labels = None if self.outcomes is None else self.outcomes == 1
        for array in (self.rows.slots, self.rows.values, groups, labels, self.chances, self.weights):
            if array is not None:
                total.update(np.ascontiguousarray(array).data)
        return f"sha256:{total.hexdigest()}"
