"""Whether the rows that are marked as random approvals look like a lot drawn among all the declined."""

import numpy as np
from scipy.special import ndtri, xlogy
from scipy.stats import rankdata

from fairshift.errors import InputError
from fairshift.evidence.samples import TrainingData
from fairshift.numerics.arrays import Bools, Floats, divide, effective_size, sums
from fairshift.numerics.logistic import fit_logistic

# How seldom a true lottery may be taken for a choice. Half is for the risk, and half is shared by the columns.
_FALSE_ALARMS = 1e-4
# The logistic learner's ridge.
_RIDGE = 3.0


def refuse_chosen_approvals(data: TrainingData) -> None:
    """An underwriter's overrides are better risks than the other declined, or differ from them in some column. Taken
    for a lottery, they would pass their good outcomes on to everyone who was declined."""
    old, population, column = data.old_decisions, data.population, data.spec.random_approval
    if old is None or population is None or column is None or not (others := ~old.approved & ~old.by_lot).any():
        return
    declined = np.flatnonzero(old.by_lot | others)
    rows, weights, marked = population.rows.take(declined), population.relative_weights[declined], old.by_lot[declined]
    approved = data.train.take(np.flatnonzero(~old.by_lot[old.places]))
    found = []
    if len(approved):
        coefficients, _ = fit_logistic(approved.rows.matrix, approved.labels, _RIDGE, approved.uneven_weights)
        if abs(_rank_sum_z(rows.matrix @ coefficients, marked, weights)) > -ndtri(_FALSE_ALARMS / 4):
            found.append("their risk")
    critical = -ndtri(_FALSE_ALARMS / 4 / data.encoder.width)
    for each, start, slots, values in zip(
        data.encoder.columns, data.encoder.starts, rows.slots.T, rows.values.T, strict=True
    ):
        # A number's upper half stands as one more value beside its slots.
        upper = (slots == start) & (values > np.median(values)) & (each.type != "category")
        if _largest_share_z(np.where(upper, each.width, slots - start), marked, weights) > critical:
            found.append(repr(each.name))
    if found:
        message = (
            f"The rows that {column!r} marks differ from the other declined in {', '.join(found[:3])} by more than "
            "chance, so they cannot speak for them. Mark only approvals that were drawn by lot among all the declined, "
            "and not an underwriter's overrides, or leave random_approval out."
        )
        raise InputError("invalid_random_approval", message, field="random_approval")


def _rank_sum_z(scores: Floats, marked: Bools, weights: Floats) -> float:
    """Wilcoxon's test, on weighted rows."""
    ranks = rankdata(scores)
    means = [np.average(ranks[side], weights=weights[side]) for side in (marked, ~marked)]
    error = ranks.std() * np.sqrt(sum(1 / effective_size(weights[side]) for side in (marked, ~marked)))
    return float(divide(np.array(means[0] - means[1]), np.array(error)))


def _largest_share_z(codes: np.ndarray, marked: Bools, weights: Floats) -> float:
    """For each value, the root of the G-test of its two shares, which unlike Pearson's holds for rare values."""
    counts = np.array(
        [
            sums(codes[side], weights[side], int(codes.max()) + 1) / weights[side].sum() * effective_size(weights[side])
            for side in (marked, ~marked)
        ]
    )
    sizes = counts.sum(1, keepdims=True)
    observed = np.array([counts, np.maximum(sizes - counts, 0)])
    expected = observed.sum(1, keepdims=True) * sizes / sizes.sum()
    return float(np.sqrt(max(2 * xlogy(observed, divide(observed, expected, 1.0)).sum((0, 1)).max(), 0)))
