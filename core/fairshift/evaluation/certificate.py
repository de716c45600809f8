"""The certificate: how wrong the sample may be before the model is unfair."""

from collections.abc import Sequence

import numpy as np

from fairshift.fairness.criteria import PARITY
from fairshift.fairness.extremes import SharedGap, raising_factors, rate_at
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.samples import TrainingData
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Bools, Floats, Ints, chunks, divide, sums
from fairshift.report import Certificate, CertificatePoint, ColumnCertificate
from fairshift.uncertainty.cells import Cells

Tally = tuple[Floats, Floats]
"""The mass and the approval rate of each group (rows) in each cell (columns)."""
_LARGEST_RHO = 0.999
_BATCH = 100_000


def certify(data: TrainingData, cells: Cells, decisions: Bools) -> Certificate:
    spec, train = data.spec, data.train
    own = tally(data, cells, cells.index, decisions)
    radii = np.unique(np.append(np.arange(10) / 10, spec.rho))
    curve = np.maximum.accumulate(worst_gaps([own] * len(radii), radii, shared=cells.shared))
    strata = Strata.fit(data.encoder, train.rows)
    tallies = [tally(data, cells, strata.of(train.rows, place), decisions) for place in range(len(strata.edges))]
    by_column = worst_gaps(tallies, np.full(len(tallies), spec.rho), shared=True)
    sample = FairnessMeasure(PARITY, train.groups, data.groups.count, None, cells.row_weights).compare(decisions)
    return Certificate(
        rho=spec.rho,
        cells=len(cells),
        cell_kind=cells.kind,
        worst_case_risk_difference=curve[radii == spec.rho][0],
        sampling_error=sample.upper(1 - spec.confidence) - (sample.disparity() or 0),
        largest_certified_rho=largest_rho(own, spec.tolerance, shared=cells.shared),
        curve=[
            CertificatePoint(rho=rho, worst_case_risk_difference=gap) for rho, gap in zip(radii, curve, strict=True)
        ],
        by_column=[
            ColumnCertificate(name=data.encoder.names[place], worst_case_risk_difference=by_column[place])
            for place in np.argsort(-by_column, kind="stable")
        ],
    )


def tally(data: TrainingData, cells: Cells, index: Ints, decisions: Bools) -> Tally:
    width, count = int(index.max()) + 1, data.groups.count
    atoms = data.train.groups * width + index
    mass, hits = (sums(atoms, cells.row_weights * part, count * width).reshape(count, width) for part in (1, decisions))
    return mass[:, mass.any(0)], divide(hits, mass)[:, mass.any(0)]


def largest_rho(own: Tally, tolerance: float, *, shared: bool) -> float | None:
    """To within 0.001, and never above the true one."""
    low, high = 0.0, _LARGEST_RHO
    for _ in range(3):
        radii = np.linspace(low, high, 11)
        beyond = worst_gaps([own] * len(radii), radii, shared=shared) > tolerance
        if beyond[0]:
            return low or None
        if not beyond.any():
            return high
        low, high = float(radii[beyond.argmax() - 1]), float(radii[beyond.argmax()])
    return low


def worst_gaps(tallies: Sequence[Tally], radii: Floats, *, shared: bool) -> Floats:
    """An upper bound on the largest gap between two groups' rates, for each tally at its radius."""
    worst = np.zeros(len(tallies))
    open_pairs = []
    for place, ((mass, rate), rho) in enumerate(zip(tallies, radii, strict=True)):
        highest, lowest = (rate_at(raising_factors(mass, sign * rate, rho), mass, rate) for sign in (1, -1))
        apart = highest[:, None] - lowest
        np.fill_diagonal(apart, 0)
        if not shared:
            worst[place] = apart.max()
            continue
        # Groups with their own weights can only be further apart, so most pairs need no closer look.
        worst[place] = np.ptp(rate_at(np.ones_like(mass), mass, rate))
        open_pairs += [(mass.shape[1], place, high, low) for high, low in np.argwhere(apart > worst[place])]
    open_pairs.sort()
    for part in chunks(len(open_pairs), _BATCH // open_pairs[-1][0] if open_pairs else 1):
        batch = open_pairs[part]
        arrays = np.zeros((4, len(batch), batch[-1][0]))
        for row, (width, place, high, low) in enumerate(batch):
            mass, rate = tallies[place]
            arrays[:, row, :width] = mass[high], rate[high], mass[low], rate[low]
        places = np.array([place for _, place, _, _ in batch])
        np.maximum.at(
            worst, places, SharedGap(arrays[0], arrays[1], arrays[2], arrays[3], radii[places, None]).solve()[0]
        )
    return np.clip(worst, 0, 1)
