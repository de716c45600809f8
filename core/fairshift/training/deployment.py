"""The parts of a report that a credit committee reads: what each cut-off would do, and a scorecard's points."""

import math

import numpy as np

from fairshift.evaluation.verdict import Finding
from fairshift.fairness.worst_case import nominal_of
from fairshift.model import Model
from fairshift.numerics.arrays import Floats, cut_for_rate
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.policy.risk import score_of
from fairshift.report.deployment import CutOff, PointsBand, PointsTable
from fairshift.training.forecast import Forecast
from fairshift.training.predictions import SolvedPlan

_APPROVAL_RATES = np.arange(1, 20) / 20
# A cut-off whose approval rate is within this of the delivered one's would only repeat its line.
_SAME_RATE = 0.01
# A table of bands should fit on a slide, and its ends hold at least this share of the applicants each.
_MOST_BANDS, _END_SHARE = 12, 0.01


def cut_off_table(model: Model, forecast: Forecast, finding: Finding) -> list[CutOff]:
    """The strictest first. The gaps are on the rows of the `finding` that the verdict rests on."""
    risk_map, scorecard, solved, rows = model.document.risk, model.scorecard, forecast.solved, []
    assert risk_map is not None
    margins, weights = solved.model_margins.population, solved.plan.applicant_weights
    judged, measure = solved.decide(finding.predictions.evidence.rows).margins, nominal_of(finding.measure)
    for cut in _cuts(margins, weights):
        # A scorecard is cut halfway between two whole numbers, so the first to be approved is half a point above.
        steps = None if scorecard is None else math.floor(cut / scorecard.unit + 0.5)
        at = cut if scorecard is None or steps is None else steps * scorecard.unit
        analysis = forecast.evaluator.analysis(moved := forecast.margins.shifted(at))
        bad_rate, profit = analysis.bad_rate(moved), None
        if (life := forecast.of_money) is not None:
            profit = life.evaluator.analysis(own := life.margins.shifted(at)).profit(own)
        rows.append(
            CutOff(
                score=score_of(at),
                points=None if scorecard is None or steps is None else scorecard.cut_off + steps,
                risk=risk_map.risk(at + (0 if scorecard is None else scorecard.unit / 2)),
                approval_rate=float(np.average(margins > at, weights=weights)),
                bad_rate=bad_rate and bad_rate.estimate,
                bad_rate_range=bad_rate and bad_rate.bounds,
                basis=analysis.basis,
                profit=profit and profit.estimate,
                profit_range=profit and profit.bounds,
                gap=measure.compare(judged > at).as_reported().disparity(),
                delivered=cut == 0,
            )
        )
    return rows


def _cuts(margins: Floats, weights: Floats) -> list[float]:
    """The delivered cut-off, and one for each approval rate that ties among the margins allow."""
    delivered = np.average(margins > 0, weights=weights)
    cuts = {cut_for_rate(margins, weights, rate) for rate in _APPROVAL_RATES}
    rates = {cut: np.average(margins > cut, weights=weights) for cut in cuts}
    kept = [cut for cut, rate in rates.items() if 0 < rate < 1 and abs(rate - delivered) > _SAME_RATE]
    return sorted([0.0, *kept], reverse=True)


def scorecard_table(model: Model, solved: SolvedPlan) -> PointsTable | None:
    """The points with their bands; None for another learner."""
    table, scorecard, risk_map = model.points_table(), model.scorecard, model.document.risk
    if table is None or scorecard is None or risk_map is None:
        return table
    margins, index = np.unique(solved.on_applicants.risk_margins, return_inverse=True)
    shares = np.bincount(index, weights := solved.plan.applicant_weights) / weights.sum()
    points = np.array([scorecard.points_at(margin) for margin in margins])
    each_row = risk_map.risks(solved.on_applicants.risk_margins, solved.plan.data.applicants.rows)
    risks = np.bincount(index, weights * each_row) / np.bincount(index, weights)
    scale = solved.plan.data.spec.points
    nominal = np.array(
        [score_of(-math.log(scale.odds) - (each - scale.base) * math.log(2) / scale.pdo) for each in points]
    )
    ends = points[np.searchsorted(shares.cumsum(), [_END_SHARE, 1 - _END_SHARE])]
    width = _round_width((ends[1] - ends[0] + 1) / (_MOST_BANDS - 1))
    # Counted from the cut-off, so that no band is partly approved.
    first, last = (ends - table.cut_off) // width
    band_of = np.clip((points - table.cut_off) // width, min(first, -1), max(last, 0))
    bands = []
    for band in np.unique(band_of[shares > 0]):
        own, low = band_of == band, table.cut_off + band * width
        enough = np.count_nonzero(own[index]) >= LEAST_ROWS
        bands.append(
            PointsBand(
                low=min(low, points[own].min()),
                high=max(low + width - 1, points[own].max()),
                share=shares[own].sum(),
                risk=np.average(risks[own], weights=shares[own]) if enough else None,
                nominal_risk=np.average(nominal[own], weights=shares[own]) if enough else None,
            )
        )
    return table.model_copy(update={"bands": bands})


def _round_width(least: float) -> int:
    """The first of 1, 2, 5, 10, 20, 50 … that is at least this."""
    power = 10 ** max(math.floor(math.log10(least)), 0)
    return int(next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least))
