"""The certificate: how wrong the sample may be before the model is unfair."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairshift.criteria import PARITY, Criterion
from fairshift.evaluation.metrics import Predictions
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.extremes import SumOfRatios, raising_factors, rate_at
from fairshift.fairness.measures import FairnessMeasure
from fairshift.fairness.worst_case import RATIO_STEPS
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Bools, Floats, Ints, chunks, divide
from fairshift.report import Certificate, CertificatePoint, ColumnCertificate
from fairshift.selection.cells import Cells

# At 1 a weight may vanish, and a rate with it.
_LARGEST_RHO = 0.999
# Three rounds of ten steps find the largest rho to 0.001.
_SEARCH_ROUNDS, _SEARCH_POINTS = 3, 11
_CURVE = np.arange(10) / 10
# Pairs are bounded together, in batches of this many cells, which bounds the memory.
_BATCH_CELLS = 100_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Tally:
    """The mass and the approval rate of each group (rows) in each cell (columns), within one event."""

    mass: Floats
    rate: Floats
    compared: Bools | bool = True
    """As in `Membership`; by default, all pairs."""


class Certifier:
    """Worst cases of one model's decisions on `sample`, around the weights of `cells`."""

    def __init__(self, data: TrainingData, sample: Evidence, cells: Cells, decisions: Bools) -> None:
        self._data, self._sample, self._cells, self._decisions = data, sample, cells, decisions
        self._criterion, self._limit = data.spec.fairness, data.spec.limit
        membership, weights = data.groups.membership(sample), sample.relative_weights * cells.row_weights
        self._measures = {
            criterion: FairnessMeasure(criterion, membership, labels=sample.labels, weights=weights)
            for criterion in {PARITY, self._criterion}
        }

    def certificate(self, predictions: Predictions) -> Certificate:
        """`predictions` are those same decisions, with the optimism of having been fitted to their rows."""
        data, sample, cells, rho = self._data, self._sample, self._cells, self._data.spec.rho
        radii, strata = np.unique(np.append(_CURVE, rho)), Strata.fit(data.encoder, sample.rows)
        curves, columns = {}, {}
        for criterion in self._measures:
            own = [self._tallies(criterion, cells.index)] * len(radii)
            curves[criterion] = np.maximum.accumulate(_worst(criterion, own, radii, shared=cells.shared))
            each = [self._tallies(criterion, strata.of(sample.rows, place)) for place in range(len(strata.edges))]
            columns[criterion] = _worst(criterion, each, np.full(len(each), rho), shared=True)
        chosen, at_rho = self._criterion, int(np.argmax(radii == rho))
        observed = predictions.compare(self._measures[chosen])
        gap = observed.disparity()
        return Certificate(
            rho=rho,
            cells=len(cells),
            cell_kind=cells.kind,
            worst_case_risk_difference=curves[PARITY][at_rho],
            worst_case_disparity=curves[chosen][at_rho],
            limit=self._limit,
            sampling_error=0.0 if gap is None else observed.upper(1 - data.spec.confidence) - gap,
            largest_certified_rho=self.largest_rho(),
            curve=[
                CertificatePoint(rho=radius, worst_case_risk_difference=difference, worst_case_disparity=disparity)
                for radius, difference, disparity in zip(radii, curves[PARITY], curves[chosen], strict=True)
            ],
            by_column=[
                ColumnCertificate(
                    name=data.encoder.names[place],
                    worst_case_risk_difference=columns[PARITY][place],
                    worst_case_disparity=columns[chosen][place],
                )
                for place in np.argsort(-columns[chosen], kind="stable")
            ],
        )

    def largest_rho(self) -> float | None:
        events = self._tallies(self._criterion, self._cells.index)
        options = {"shared": self._cells.shared, "is_ratio": self._criterion.is_ratio}
        found = [largest_rho(tally, self._limit, **options) for tally in events]
        return None if None in found else min((rho for rho in found if rho is not None), default=None)

    def _tallies(self, criterion: Criterion, index: Ints) -> list[Tally]:
        """One for each event that holds a pair to compare."""
        measure, tallies = self._measures[criterion], []
        masses, rates = (
            each.reshape(criterion.events, measure.group_count, -1) for each in measure.by_cell(index, self._decisions)
        )
        for mass, rate, present in zip(masses, rates, measure.present.reshape(criterion.events, -1), strict=True):
            held = present & measure.membership.covered
            filled, compared = np.ix_(held, mass[held].any(0)), measure.membership.compared[np.ix_(held, held)]
            if compared.any():
                tallies.append(Tally(mass=mass[filled], rate=rate[filled], compared=compared))
        return tallies


def largest_rho(tally: Tally, limit: float, *, shared: bool, is_ratio: bool = False) -> float | None:
    """To within 0.001, and never above the true one."""
    low, high = 0.0, _LARGEST_RHO
    for _ in range(_SEARCH_ROUNDS):
        radii = np.linspace(low, high, _SEARCH_POINTS)
        beyond = worst_gaps([tally] * len(radii), radii, shared=shared, is_ratio=is_ratio) > limit
        if beyond[0]:
            return low or None
        if not beyond.any():
            return high
        low, high = float(radii[beyond.argmax() - 1]), float(radii[beyond.argmax()])
    return low


def worst_gaps(tallies: Sequence[Tally], radii: Floats, *, shared: bool, is_ratio: bool = False) -> Floats:
    """An upper bound on the largest disparity between two groups, for each tally at its radius."""

    def disparities(high: Floats, low: Floats, compared: Bools | bool) -> Floats:
        gaps = (high[..., None] - low[..., None, :]) * (1 - np.eye(high.shape[-1])) * compared
        return divide(gaps, high[..., None]) if is_ratio else gaps

    worst, open_pairs, repeats = np.zeros(len(tallies)), [], dict[Tally, list[int]]()
    for place, tally in enumerate(tallies):
        repeats.setdefault(tally, []).append(place)
    # All the radii of one tally at once, since its cells need sorting only once.
    for tally, own in repeats.items():
        mass, rate = tally.mass, tally.rate
        factors = (raising_factors(mass, sign * rate, radii[own][:, None, None]) for sign in (1, -1))
        highest, lowest = (rate_at(each, mass, rate) for each in factors)
        apart, nominal = disparities(highest, lowest, tally.compared), rate_at(np.ones_like(mass), mass, rate)
        # Groups with their own weights can only be further apart, so most pairs need no closer look.
        worst[own] = disparities(nominal, nominal, tally.compared).max() if shared else apart.max((1, 2))
        wider = np.argwhere(apart > worst[own][:, None, None])
        open_pairs += [(mass.shape[1], own[radius], high, low) for radius, high, low in wider]
    open_pairs.sort()
    for part in chunks(len(open_pairs), _BATCH_CELLS // open_pairs[-1][0] if open_pairs else 1):
        batch = open_pairs[part]
        a, p, b, q = arrays = np.zeros((4, len(batch), batch[-1][0]))
        for row, (width, place, high, low) in enumerate(batch):
            mass, rate = tallies[place].mass, tallies[place].rate
            arrays[:, row, :width] = mass[high], rate[high], mass[low], rate[low]
        places = np.array([place for _, place, _, _ in batch])
        gaps = SumOfRatios(a=a, p=p, b=b, q=q, rho=radii[places, None])
        np.maximum.at(worst, places, _worst_ratio(gaps) if is_ratio else gaps.solve()[0])
    return np.clip(worst, 0, 1)


def _worst(criterion: Criterion, tallies: Sequence[list[Tally]], radii: Floats, *, shared: bool) -> Floats:
    """`worst_gaps` over the events of each entry. Where no two groups can be compared, any gap is possible."""
    owners = np.array([place for place, events in enumerate(tallies) for _ in events], int)
    flat, worst = [tally for events in tallies for tally in events], np.array([float(not events) for events in tallies])
    np.maximum.at(worst, owners, worst_gaps(flat, radii[owners], shared=shared, is_ratio=criterion.is_ratio))
    return worst


def _worst_ratio(gaps: SumOfRatios) -> Floats:
    """An upper bound on 1 − Q/P. For any κ it is at most 1 − κ + max(κP − Q) / min P, which is tight at the worst κ."""

    def scaled(kappa: Floats) -> SumOfRatios:
        return SumOfRatios(a=gaps.a, p=kappa[:, None] * gaps.p, b=gaps.b, q=gaps.q, rho=gaps.rho)

    def ratio(factors: Floats) -> Floats:
        return divide(rate_at(factors, gaps.b, gaps.q), rate_at(factors, gaps.a, gaps.p), 1.0)

    kappa = np.minimum(ratio(np.ones_like(gaps.a)), 1.0)
    for _ in range(RATIO_STEPS):
        kappa = np.minimum(kappa, ratio(scaled(kappa).climb()))
    kappa = np.minimum(kappa, ratio(scaled(kappa).solve()[1]))
    least = rate_at(raising_factors(gaps.a, -gaps.p, gaps.rho), gaps.a, gaps.p)
    return np.asarray(1 - kappa + divide(np.maximum(scaled(kappa).solve()[0], 0), least, 1.0))
