"""A policy: a risk model and a cut-off. Every verdict, report, audit, score, reason and export goes through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats
from fairshift.policy.predictors.base import Predictor
from fairshift.policy.risk import RiskMap, scores_of


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What a policy makes of some rows."""

    margins: Floats
    risk_map: RiskMap | None = None

    @cached_property
    def scores(self) -> Floats:
        return scores_of(self.margins)

    @cached_property
    def approved(self) -> Bools:
        return self.scores > 0.5

    @cached_property
    def risks(self) -> Floats | None:
        return None if self.risk_map is None else self.risk_map.risks(self.margins)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A margin is the predictor's log-odds less the cut-off, so a decision is favourable when it is above 0."""

    predictor: Predictor
    encoder: Encoder
    cut_off: float = 0.0
    neutral: Floats | None = None
    """Each column's contribution for the average applicant, which an untrained value gets in place of its own. None
    for a model of format 1, which scores such a value as its slots happen to."""
    monotone: Sequence[int] = ()
    """The places of the columns in which the margin may move one way only."""
    risk_map: RiskMap | None = None
    """None for a model of release 0.1, and while a model is being fitted."""

    def decide(self, rows: EncodedRows) -> Decisions:
        return Decisions(margins=self.margins(rows), risk_map=self.risk_map)

    def margins(self, rows: EncodedRows) -> Floats:
        margins = self.predictor.margins(rows) - self.cut_off
        affected, untrained = self._untrained(rows)
        if len(affected):
            margins[affected] -= self._excess(rows.take(affected), untrained)
        return margins

    def margin(self, cells: Sequence[Cell]) -> float:
        """`margins` for one record that has no untrained value."""
        return self.predictor.margin(cells, self.encoder) - self.cut_off

    def contributions(self, rows: EncodedRows) -> Floats:
        """Shape (rows, columns). Each row's add up to its margin, less a constant."""
        contributions = self.predictor.contributions(rows, self.encoder)
        affected, untrained = self._untrained(rows)
        if self.neutral is None or not len(affected):
            return contributions
        own = contributions[affected]
        neutralised = np.where(untrained, self.neutral, own)
        if self.monotone:
            # What `_excess` leaves in the margin is the untrained values' interaction with the monotone columns.
            left = (own - neutralised).sum(1) - self._excess(rows.take(affected), untrained)
            bearers = np.isin(np.arange(own.shape[1]), self.monotone) & ~untrained
            neutralised += bearers * (left / np.maximum(bearers.sum(1), 1))[:, None]
        contributions[affected] = neutralised
        return contributions

    def _untrained(self, rows: EncodedRows) -> tuple[np.ndarray, Bools]:
        """The rows that have an untrained value to make neutral, and which of their cells."""
        cells = self.encoder.untrained[rows.slots]
        affected = np.flatnonzero(cells.any(1) & (self.neutral is not None and not self.predictor.scores_untrained))
        return affected, cells[affected]

    def _excess(self, rows: EncodedRows, untrained: Bools) -> Floats:
        """What each row's untrained values contribute beyond the average applicant's."""
        if self.monotone:
            # Measured with the monotone columns at their centre, so that taking it off cannot reverse their direction.
            amounts = np.isin(rows.slots, np.array(self.encoder.starts)[list(self.monotone)])
            rows = replace(rows, values=np.where(amounts, 0.0, rows.values))
        assert self.neutral is not None
        excess = (self.predictor.contributions(rows, self.encoder) - self.neutral) * untrained
        return np.asarray(excess.cumsum(1)[:, -1])  # adds in one order, whatever the size of the batch
