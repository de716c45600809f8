"""Whether the rows that are marked as random approvals look like a lot drawn among all the declined."""

import numpy as np
from scipy.special import ndtri, xlogy
from scipy.stats import rankdata

from fairshift.errors import InputError
from fairshift.evidence.training_data import TrainingData
from fairshift.numerics.arrays import Bools, Floats, divide, effective_size, sums
from fairshift.numerics.logistic import fit_logistic

# How seldom a true lottery may be taken for a choice. Half is for the risk, and half is shared by the columns.
_FALSE_ALARMS = 1e-4


def refuse_chosen_approvals(data: TrainingData) -> None:
    """An underwriter's overrides are better risks than the other declined, or differ from them in some column. Taken
    for a lottery, they would pass their good outcomes on to everyone who was declined."""
    population, column = data.applicants, data.spec.random_approval
    if column is None or population.approved is None or population.by_lot is None:
        return
    if (population.approved | population.by_lot).all():
        return
    declined, loans = population.take(~population.approved), population.take(population.known & ~population.by_lot)
    rows, weights, marked = declined.rows, declined.relative_weights, population.by_lot[~population.approved]
    in_risk, columns = False, []
    if len(loans):
        coefficients, _ = fit_logistic(loans.rows.matrix, loans.labels, weights=loans.uneven_weights)
        in_risk = bool(abs(_rank_sum_z(rows.matrix @ coefficients, marked, weights)) > -ndtri(_FALSE_ALARMS / 4))
    critical = -ndtri(_FALSE_ALARMS / 4 / data.encoder.width)
    for each, start, slots, values in zip(
        data.encoder.columns, data.encoder.starts, rows.slots.T, rows.values.T, strict=True
    ):
        # A number's upper half stands as one more value beside its slots.
        upper = (slots == start) & (values > np.median(values)) & (each.type != "category")
        if _largest_share_z(np.where(upper, each.width, slots - start), marked, weights) > critical:
            columns.append(each.name)
    if in_risk or columns:
        raise InputError(
            "invalid_random_approval.chosen", field="random_approval", name=column, in_risk=in_risk, columns=columns
        )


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
