"""A policy: rules, a risk model and a cut-off. Every verdict, report, audit, score, reason and export goes through
it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from fairshift.features.encoder import Cell, Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.terms import Terms
from fairshift.numerics.arrays import NEVER, Bools, Floats
from fairshift.policy.hurdle import Hurdle
from fairshift.policy.predictors import Predictor
from fairshift.policy.risk import RiskMap, score_of, scores_of
from fairshift.policy.scorecard import Scorecard

# Of records with an untrained value: a few megabytes for each model.
_CELLS_REMEMBERED = 30_000


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """What a policy makes of some rows."""

    rows: EncodedRows
    risk_margins: Floats
    """Of the risk model alone."""
    cut_offs: Floats | float = 0.0
    """What each row's must pass, given its gain and loss."""
    risk_map: RiskMap | None = None
    scorecard: Scorecard | None = None

    @cached_property
    def margins_before_rules(self) -> Floats:
        return np.maximum(self.risk_margins - self.cut_offs, NEVER)

    @cached_property
    def margins(self) -> Floats:
        """A decision is favourable when this is above 0."""
        return np.where(self.rows.ruled_out, NEVER, self.margins_before_rules)

    @cached_property
    def scores(self) -> Floats:
        return scores_of(self.margins)

    @cached_property
    def approved(self) -> Bools:
        return self.scores > 0.5

    @cached_property
    def risks(self) -> Floats | None:
        return None if self.risk_map is None else self.risk_map.risks(self.risk_margins, self.rows)

    @cached_property
    def points(self) -> list[int] | None:
        return None if self.scorecard is None else list(map(self.scorecard.points_at, self.risk_margins.tolist()))


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A margin is the predictor's log-odds less the cut-off, which an applicant must pass as well as the rules."""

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
    terms: Terms = field(default_factory=Terms)
    hurdle: Hurdle | None = None
    """Given where it decides by profit."""

    @cached_property
    def scorecard(self) -> Scorecard | None:
        return self.predictor if isinstance(self.predictor, Scorecard) else None

    def encode(self, frame: pl.DataFrame, *, table: str) -> EncodedRows:
        """All that `decide` needs of a table's rows."""
        return self.terms.beside(self.encoder.encode(frame, table=table), frame, table=table)

    def decide(self, rows: EncodedRows) -> Decisions:
        assert rows.rules_met is not None or not self.terms.rules, "the rows were encoded without the rules"
        return Decisions(
            rows=rows,
            risk_margins=self.margins(rows) if len(rows) else np.empty(0),
            cut_offs=0.0 if self.hurdle is None else self.hurdle.cut_offs(np.asarray(rows.money)),
            risk_map=self.risk_map,
            scorecard=self.scorecard,
        )

    def decide_one(
        self, cells: Sequence[Cell], is_ruled_out: bool, money: Sequence[float], *, is_flagged: bool
    ) -> tuple[bool, float, list[float] | None, list[int] | None]:
        """`decide` for one record, without the arrays that would double its time: whether it is approved, its score,
        and the lists of its risk and its points. The two must agree to the last bit. Only a record that `is_flagged`
        may have an untrained value."""
        margin = self.predictor.margin(cells, self.encoder) - self.cut_off
        if is_flagged and not self._untrained_slots.isdisjoint(slot for slot, _, _ in cells):
            centred = self._centred
            margin -= self._recent_excess(tuple((slot, 0.0 if slot in centred else x, False) for slot, x, _ in cells))
        risks = None
        if (risk_map := self.risk_map) is not None:
            risks = [
                risk_map.risk(margin, risk_map.correction.margin(cells, self.encoder) if risk_map.correction else 0.0)
            ]
        points = None if self.scorecard is None else [self.scorecard.points_at(margin)]
        if self.hurdle is not None:
            margin -= self.hurdle.cut_off(*money)
        return (score := 0.0 if is_ruled_out else score_of(margin)) > 0.5, score, risks, points

    def margins(self, rows: EncodedRows) -> Floats:
        """Of the risk model alone."""
        margins = self.predictor.margins(rows) - self.cut_off
        affected, untrained = self._untrained(rows)
        if len(affected):
            margins[affected] -= self._excess(rows.take(affected), untrained)
        return margins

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

    @cached_property
    def _centred(self) -> frozenset[int]:
        """The slots of the monotone columns' amounts."""
        return frozenset(self.encoder.starts[place] for place in self.monotone)

    @cached_property
    def _recent_excess(self) -> Callable[[tuple[Cell, ...]], float]:
        """`_excess` of one record. With the monotone amounts at their centre, many records are alike."""

        def excess(cells: tuple[Cell, ...]) -> float:
            rows = self.encoder.rows_of([cells])
            return float(self._excess(rows, self.encoder.untrained[rows.slots])[0])

        return lru_cache(_CELLS_REMEMBERED // len(self.encoder.parts))(excess)

    @cached_property
    def _untrained_slots(self) -> frozenset[int]:
        """Those whose values must be made neutral."""
        if self.neutral is None or self.predictor.scores_untrained:
            return frozenset()
        return frozenset(np.flatnonzero(self.encoder.untrained).tolist())

    def _untrained(self, rows: EncodedRows) -> tuple[np.ndarray, Bools]:
        """The rows that have an untrained value to make neutral, and which of their cells."""
        cells = self.encoder.untrained[rows.slots]
        affected = np.flatnonzero(cells.any(1) & bool(self._untrained_slots))
        return affected, cells[affected]

    def _excess(self, rows: EncodedRows, untrained: Bools) -> Floats:
        """What each row's untrained values contribute beyond the average applicant's."""
        # Measured with the monotone columns at their centre, so that taking it off cannot reverse their direction.
        is_centred = np.zeros(rows.width, bool)
        is_centred[list(self._centred)] = True
        rows = replace(rows, values=np.where(is_centred[rows.slots], 0.0, rows.values))
        assert self.neutral is not None
        own = self.predictor.untrained_contributions(rows, untrained, self.encoder, self._centred)
        excess = (own - self.neutral) * untrained
        return np.asarray(excess.cumsum(1)[:, -1])  # adds in one order, whatever the size of the batch
