"""Approvals by lot: whether they fit their chances, and how many applicants each of their loans stands for."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from fairshift.errors import InputError
from fairshift.evidence.evidence import Evidence
from fairshift.features.encoder import Encoder
from fairshift.numerics.arrays import Bools, Floats, Ints, divide, sums
from fairshift.numerics.logistic import fit_logistic
from fairshift.reject_inference.outcomes import InferredOutcomes

# How seldom a true lottery may be refused. A third each is for its count, for the risk, and for the columns together.
_FALSE_ALARMS = 1e-4
# Where the risk and the chances are cut in two. Overrides gather at an end, and a slight favour shows in the middle.
_CUTS = 0.1, 0.25, 0.5, 0.75, 0.9
# Where only the loans show who was drawn, those drawn may have passed up the offer this many times as readily as the
# old policy's approved did.
_MOST_RELUCTANCE = 3
# With fewer loans by lot on one side of a cut-off, a normal interval cannot be trusted.
LEAST_LOTTERY_ROWS = 20
# A chance is as good as none if one loan would stand for more than this share of all who were in the lot.
_MOST_SHARE_OF_ONE_LOAN = 0.2


def refuse_chosen_approvals(rows: Evidence, encoder: Encoder | None, field: str, name: str) -> None:
    """An underwriter's overrides are better risks than the other declined, or differ from them in some column. Taken
    for a lottery, they would pass their good outcomes on to everyone in it. `field` is the option that names the
    column of marks or of chances."""
    approved, by_lot = np.asarray(rows.approved), np.asarray(rows.by_lot)
    all_chances = np.asarray(rows.approval_chances)
    if not (in_lot := (all_chances > 0) & (all_chances < 1)).any():
        return
    lot, chances, drawn = rows.take(in_lot), all_chances[in_lot], by_lot[in_lot]
    shows_offers = (by_lot & ~rows.is_loan).any() or not approved.any()
    take_up = 1.0 if shows_offers else float(rows.is_loan[approved].mean())
    draw = _Draw(chances=chances, drawn=drawn, weights=lot.relative_weights, least=take_up**_MOST_RELUCTANCE)
    if draw.is_off(np.zeros(len(lot), int), tests=1) or draw.is_off_along(chances):
        raise InputError(
            "invalid_approval_chance.count",
            field=field,
            name=name,
            rows=len(lot),
            drawn=drawn.sum(),
            expected=chances.sum(),
            in_all=draw.is_off(np.zeros(len(lot), int), tests=1),
            shows_offers=shows_offers,
        )
    if encoder is None:
        return
    in_risk, columns, loans = False, [], rows.take(rows.known & ~by_lot)
    if len(loans):
        fit = fit_logistic(loans.rows.matrix, loans.labels, weights=loans.uneven_weights)
        in_risk = draw.is_off_along(fit.margins(lot.rows.matrix))
    for each, start, slots, values in zip(
        encoder.columns, encoder.starts, lot.rows.slots.T, lot.rows.values.T, strict=True
    ):
        # A number's upper half stands as one more value beside its slots.
        upper = (slots == start) & (values > np.median(values)) & (each.type != "category")
        if draw.is_off(np.where(upper, each.width, slots - start), tests=encoder.width + len(encoder.columns)):
            columns.append(each.name)
    if in_risk or columns:
        key = "invalid_random_approval.chosen" if field == "random_approval" else "invalid_approval_chance.chosen"
        raise InputError(key, field=field, name=name, in_risk=in_risk, columns=columns)


@dataclass(frozen=True, kw_only=True)
class _Draw:
    """Those who were in a lot."""

    chances: Floats
    drawn: Bools
    weights: Floats
    least: float
    """The least share of those drawn who may be seen to be."""

    def is_off(self, codes: Ints, tests: int) -> bool:
        """Whether for any value the rows with it, and those without, were drawn otherwise than their chances say. It is
        a G-test, which unlike Pearson's holds for rare values, and only gets safer where the chances differ."""
        size, weights = int(codes.max()) + 1, self.weights
        # Weighted counts vary as much as plain counts in units of this weight would.
        unit = max(
            weights[side] @ weights[side] / weights[side].sum() for side in (self.drawn, ~self.drawn) if side.any()
        )
        counts = (sums(codes, weights * each / unit, size) for each in (1.0, self.drawn, self.chances))
        rows, drawn, most = (np.array([each, np.maximum(each.sum() - each, 0)]) for each in counts)
        expected = np.clip(drawn, self.least * most, most)
        others = np.maximum(rows - drawn, 0), np.maximum(rows - expected, np.finfo(float).eps)
        deviance = 2 * (rel_entr(drawn, np.maximum(expected, np.finfo(float).eps)) + rel_entr(*others)).sum(0)
        # The tail of χ² with two degrees of freedom.
        return bool(np.exp(-deviance.max() / 2) < _FALSE_ALARMS / 3 / tests)

    def is_off_along(self, scores: Floats) -> bool:
        cuts = np.unique(np.quantile(scores, _CUTS, method="lower"))
        return any(self.is_off((scores > cut).astype(int), tests=len(_CUTS)) for cut in cuts)


@dataclass(frozen=True, kw_only=True)
class LotteryWeights:
    """Inverse-probability weights, over the population rows. They are normalised on each side of a policy's cut-off
    (Hájek's estimator), which also makes up for offers that were not taken up."""

    estimated: Bools
    """The declined whom the lot's loans speak for."""
    bounded: Bools
    """The others of the declined who have no outcome."""
    factors: Floats
    """How many rows each loan stands for: 1 unless it is the lot's."""
    inflation: Floats
    """Of each loan's error. If the draw missed those with the least chances, its loans vary less than others would."""

    @classmethod
    def of(cls, outcomes: InferredOutcomes, approved: Bools) -> "LotteryWeights":
        chances, weights, side = outcomes.approval_chances, outcomes.weights, approved.astype(np.int64)
        in_lot = outcomes.declined & (chances > 0) & (outcomes.by_lot | ~outcomes.known)
        in_lot &= chances * in_lot.sum() * _MOST_SHARE_OF_ONE_LOAN >= 1
        estimated = in_lot & (sums(side, in_lot & outcomes.by_lot, 2) >= LEAST_LOTTERY_ROWS)[side]
        drawn, inverses = estimated & outcomes.by_lot, divide(estimated.astype(float), chances)

        def ratio(of_all: Floats, of_drawn: Floats) -> Floats:
            return divide(sums(side, weights * of_all, 2), sums(side, weights * of_drawn * drawn, 2))[side]

        factors, good = inverses * ratio(estimated.astype(float), inverses), outcomes.chances()
        shortfall = ratio(factors * good * (1 - good), factors**2 * good * (1 - good))
        return cls(
            estimated=estimated,
            bounded=outcomes.declined & ~estimated & ~outcomes.known,
            factors=np.where(drawn, factors, 1.0),
            inflation=np.where(drawn, np.sqrt(np.maximum(shortfall, 1)), 1.0),
        )
