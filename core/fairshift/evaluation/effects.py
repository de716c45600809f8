"""Each input's signed effect on a model's log-odds, with every other input held as it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairshift.evaluation.swaps import swap_effects
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.trends import Trend
from fairshift.numerics.arrays import TIE, Bools, Floats, Ints, at_most
from fairshift.policy.predictors import Predictor
from fairshift.report import Effect

# This many pairs of applicants, spread evenly over a column's values, give its effect to a few per cent.
_PAIRS = 500
# The values are drawn from this many rows, so that even a flag that one in a thousand has is among them.
_ROWS_FOR_VALUES = 10_000
# Each category is tried on at least this many applicants.
_LEAST_PAIRS = 8
_BLANK = "(blank)"
# A reversal of less than this share of the margins' spread moves about one decision in fifty among the rows that have
# either value, and is not worth a reviewer's time.
_NOTICEABLE_REVERSAL = 0.05


@dataclass(frozen=True, kw_only=True)
class Reversal:
    """Two categories that the model ranks against their outcomes."""

    column: str
    favoured: str
    """It scores higher than `other`, whose outcomes are clearly better."""
    other: str


@dataclass(frozen=True, kw_only=True)
class MatchedPairs:
    """For each column, pairs of applicants who differ in it alone: `rows`, with its cell from `high` and from `low`."""

    encoder: Encoder
    trends: list[Trend]
    rows: EncodedRows
    high: EncodedRows
    low: EncodedRows
    varies: Bools
    """The columns that have two values to compare."""

    @classmethod
    def draw(cls, encoder: Encoder, trends: list[Trend], rows: EncodedRows, weights: Floats) -> Self:
        rng = np.random.default_rng(0)
        some = at_most(np.arange(len(rows)), _ROWS_FOR_VALUES, rng)
        rows, weights, shape = rows.take(some), weights[some], (2, _PAIRS, len(trends))
        slots, values = np.broadcast_to(np.array(encoder.starts, np.int32), shape).copy(), np.ones(shape)
        # A Latin hypercube: the rest of the row, one value and the other each cover their range evenly.
        rest, first, second = ((rng.permutation(_PAIRS) + 0.5) / _PAIRS for _ in range(3))
        for place, (column, start, trend) in enumerate(zip(encoder.columns, encoder.starts, trends, strict=True)):
            if trend.slots is not None:
                slots[:, :, place] = np.array(trend.slots)[:, None]
            elif column.type != "category":
                amounts = rows.slots[:, place] == start
                values[:, :, place] = _unequal(rows.values[amounts, place], weights[amounts], first, second)
        high, low = (EncodedRows(slots=slots[side], values=values[side], width=rows.width) for side in (0, 1))
        varies = ((high.slots != low.slots) | (high.values != low.values)).any(0)
        return cls(
            encoder=encoder, trends=trends, rows=rows.take(_at(weights, rest)), high=high, low=low, varies=varies
        )

    def effects(self, predictor: Predictor) -> Floats:
        effects = swap_effects(predictor, self.encoder, self.rows, self.high, self.low).mean(0)
        return np.where(np.abs(effects) > TIE, effects, 0.0)

    def reversed_categories(self, predictor: Predictor) -> Iterator[Reversal]:
        """Column by column, each wrongly favoured value once; first those that move the most applicants furthest."""
        pairs = {place: np.array(trend.clear_pairs) for place, trend in enumerate(self.trends) if trend.clear_pairs}
        if not pairs:
            return
        levels = self._category_effects(predictor, {place: np.unique(own) for place, own in pairs.items()})
        rows = np.bincount(self.rows.slots.ravel(), minlength=self.rows.width) + 1
        least = max(_NOTICEABLE_REVERSAL * float(predictor.margins(self.rows).std()), TIE)
        for place, (better, worse) in ((place, own.T) for place, own in pairs.items()):
            column, start, named = self.encoder.columns[place], self.encoder.starts[place], set()
            excess = levels[worse] - levels[better]
            for pair in np.argsort(-excess * np.minimum(rows[better], rows[worse]), kind="stable"):
                if excess[pair] > least and worse[pair] not in named:
                    named.add(worse[pair])
                    favoured, other = (column.categories[each[pair] - start] for each in (worse, better))
                    yield Reversal(column=column.name, favoured=favoured, other=other)

    def _category_effects(self, predictor: Predictor, slots: dict[int, Ints]) -> Floats:
        """For these slots of these columns: the mean margin of the same applicants with that value, less a constant."""
        most = max(map(len, slots.values()))
        some = max(_PAIRS // most, _LEAST_PAIRS)
        rows = self.rows.take(np.tile(np.arange(some), most))
        tried = replace(rows, slots=rows.slots.copy(), values=rows.values.copy())
        for place, own in slots.items():
            tried.slots[:, place], tried.values[:, place] = np.repeat(np.resize(own, most), some), 1.0
        effects = swap_effects(predictor, self.encoder, rows, tried, rows).reshape(most, some, -1).mean(1)
        levels = np.zeros(rows.width)
        for place, own in slots.items():
            levels[own] = effects[: len(own), place]
        return levels

    def describe(self, predictor: Predictor, plain: Predictor | None, held_slots: Ints) -> list[Effect]:
        """In the encoder's order. `held_slots` are the signs that `monotone` gave the slots."""
        own, others, described = self.effects(predictor), None if plain is None else self.effects(plain), []
        for place, (column, start) in enumerate(zip(self.encoder.columns, self.encoder.starts, strict=True)):
            trend, varies = self.trends[place], self.varies[place]
            value, against = [[*column.categories, _BLANK][slot - start] for slot in trend.slots or ()] or (None, None)
            described.append(
                Effect(
                    name=column.name,
                    effect=own[place] if varies else None,
                    plain_effect=others[place] if varies and others is not None else None,
                    value=value,
                    against=against,
                    direction=None if not trend.sign else "increasing" if trend.sign > 0 else "decreasing",
                    held=bool(held_slots[start : start + column.width].any()),
                    reversed=bool(own[place] * trend.sign < 0),
                )
            )
        return described


def _unequal(values: Floats, weights: Floats, first: Floats, second: Floats) -> Floats:
    """The higher and the lower of two values that are drawn at these quantiles, given that the two differ."""
    distinct, index = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return np.zeros((2, len(first)))
    mass = np.bincount(index, weights)
    above = np.append(mass[:0:-1].cumsum()[::-1], 0)
    lower = _at(mass * above, first)
    higher = np.searchsorted(mass.cumsum(), mass.cumsum()[lower] + second * above[lower])
    return np.asarray(distinct[[np.clip(higher, lower + 1, len(distinct) - 1), lower]])


def _at(mass: Floats, quantiles: Floats) -> Ints:
    return np.asarray(np.searchsorted(mass.cumsum(), quantiles * mass.sum()))
