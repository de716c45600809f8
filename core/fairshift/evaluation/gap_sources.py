"""Which inputs carry the gap between two groups: the difference of their mean contributions to the log-odds.

For a linear model this is the explained part of an Oaxaca-Blinder decomposition; for trees it is that of the Shapley
values.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fairshift.evaluation.metrics import Predictions, each_group
from fairshift.evidence.groups import Groups
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import TIE, Floats, Ints, divide, sums
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import GapShare, GapSources

Contributions = Callable[[EncodedRows], Floats]
# Means over more rows, or over more cells than this, would change no share by more than a point or two.
_MOST_ROWS, _MOST_CELLS = 50_000, 10_000_000
# Shapley values take about a millisecond a row, so only this many rows get them.
_COSTLY_ROWS = 1_000


@dataclass(frozen=True, kw_only=True)
class GroupPair:
    column: str
    group: str
    reference: str
    contrast: Floats
    """What to weigh each row by, for the reference's mean less the group's."""


def widest_pairs(groups: Groups, plain: Predictions, least_share: float) -> Iterator[GroupPair]:
    """For each protected column, the group that the plain model approves least, against its reference."""
    for place, attribute in enumerate(groups.attributes[: len(groups.columns)]):
        listed = each_group(groups.of_attribute(place), plain.evidence, plain.row_weights)
        found = [each for each in listed if each.number is not None and each.weights.sum() > 0]
        found = [each for each in found if round(each.chances.sum()) >= LEAST_ROWS]
        known = sum(each.chances @ plain.row_weights for each in found)
        means = {each.number: each.weights / each.weights.sum() for each in found}
        large = [
            each.number
            for each in found
            if each.number == attribute.reference
            or (each.chances.sum() >= MIN_ROWS and each.chances @ plain.row_weights >= least_share * known)
        ]
        # Where all are approved alike, as when everyone is, the scores decide.
        rates = {group: (round(means[group] @ plain.decisions, 9), means[group] @ plain.scores) for group in means}
        ranked = sorted(large if len(large) > 1 else means, key=rates.__getitem__)
        if len(ranked) < 2:
            continue
        reference = attribute.reference if attribute.reference in ranked else ranked[-1]
        group = next(each for each in ranked if each != reference)
        assert group is not None
        assert reference is not None
        yield GroupPair(
            column=attribute.name,
            group=attribute.levels.names[group],
            reference=attribute.levels.names[reference],
            contrast=means[reference] - means[group],
        )


def split_gaps(
    pairs: list[GroupPair], encoder: Encoder, rows: EncodedRows, models: list[Contributions], *, costly: bool
) -> list[GapSources]:
    """`models` are the delivered one and the plain one. `costly` says that their contributions are slow to compute."""
    if not pairs:
        return []
    most = min(_MOST_ROWS, _MOST_CELLS // len(encoder.names))
    some, contrasts = _thinned(np.array([pair.contrast for pair in pairs]), most)
    rows = rows.take(some)
    own, plain = (
        _estimated(model, encoder, rows, contrasts) if costly else _differences(model(rows), contrasts)
        for model in models
    )
    return [_sources(pair, encoder.names, *each) for pair, *each in zip(pairs, own, plain, strict=True)]


def _thinned(contrasts: Floats, most: int) -> tuple[Ints, Floats]:
    """About `most` rows, each drawn by its weight in the contrasts, and the contrasts that make up for the others."""
    sizes = np.abs(contrasts).sum(0)
    chances = np.minimum(sizes * most / sizes.sum(), 1) if np.count_nonzero(sizes) > most else (sizes > 0) * 1.0
    some = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    return some, contrasts[:, some] / chances[some]


def _differences(contributions: Floats, contrasts: Floats) -> Floats:
    # A thinned contrast does not add up to 0, and would pick up each column's level.
    return np.asarray(contrasts @ (contributions - contributions.mean(0)))


def _estimated(model: Contributions, encoder: Encoder, rows: EncodedRows, contrasts: Floats) -> Floats:
    """The regression estimator of survey sampling. A contribution mostly follows its own column's stratum, which all
    the rows have, so only what that leaves is taken from a few."""
    few, their_contrasts = _thinned(contrasts, _COSTLY_ROWS)
    contributions, strata = model(rows.take(few)), Strata.fit(encoder, rows)
    contributions, expected = contributions - contributions.mean(0), np.empty(rows.slots.shape)
    for place, own in enumerate(contributions.T):
        codes, count = strata.of(rows, place), strata.count(place)
        expected[:, place] = divide(sums(codes[few], own, count), sums(codes[few], None, count))[codes]
    return _differences(expected, contrasts) + _differences(contributions - expected[few], their_contrasts)


def _sources(pair: GroupPair, names: list[str], own: Floats, plain: Floats) -> GapSources:
    own, plain = (np.where(np.abs(each) > TIE, each, 0.0) for each in (own, plain))
    shares, plain_shares = (divide(each, np.array(np.maximum(each, 0).sum())) for each in (own, plain))
    return GapSources(
        column=pair.column,
        group=pair.group,
        reference=pair.reference,
        score_gap=own.sum(),
        plain_score_gap=plain.sum(),
        inputs=[
            GapShare(
                name=names[place],
                difference=own[place],
                share=shares[place],
                plain_difference=plain[place],
                plain_share=plain_shares[place],
            )
            for place in np.argsort(-plain, kind="stable")
        ],
    )
