"""An audit's figures period by period."""

from dataclasses import replace

import numpy as np

from fairshift.evaluation.periods import Dated, PeriodRows, measure_periods
from fairshift.evidence.groups import Groups
from fairshift.numerics.arrays import Bools
from fairshift.policy.sketch import ScoreDistribution
from fairshift.report import Timeline
from fairshift.reporting.periods import with_note
from fairshift.spec import ReviewOptions


def audited_timeline(
    rows: Dated, known: Bools, groups: Groups, options: ReviewOptions, reference: ScoreDistribution | None
) -> Timeline:
    """`known` marks the rows that have an outcome, and `reference` is the scores that the model was made for."""
    assert options.time is not None
    labelled = rows.predictions
    decided = replace(rows, predictions=replace(labelled, labels=np.where(known, np.asarray(labelled.labels), np.nan)))
    loans = Dated(predictions=labelled.take(np.flatnonzero(known)), days=rows.days[known])
    parts = PeriodRows(decided=decided, compared=decided, with_outcomes=loans)
    unit, periods = measure_periods(parts, groups, options, reference)
    return with_note(
        Timeline(
            column=options.time,
            unit=unit,
            rows="audited",
            fitted=False,
            outcomes_are_selection=bool(known.any() and not known.all()),
            undated_rows=int(np.isnan(rows.days).sum()),
            periods=periods,
        )
    )
