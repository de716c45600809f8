"""What both kinds of audit share: reading the rows' groups and outcomes, and judging decisions on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fairshift.audit.periods import audited_timeline
from fairshift.criteria import CRITERIA
from fairshift.errors import InputError, numbering_rows
from fairshift.evaluation.comparisons import compare_groups
from fairshift.evaluation.drift import score_drift
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.periods import Dated
from fairshift.evaluation.verdict import judge
from fairshift.evidence.groups import GroupedRows, Groups, about_unread_attributes
from fairshift.evidence.labels import FAVOURABLE, LabelValues, encode_labels
from fairshift.evidence.times import read_times
from fairshift.evidence.weights import counted_rows, read_weights
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.policy.risk import RiskMap
from fairshift.policy.sketch import ScoreDistribution
from fairshift.report import Audit, Caution
from fairshift.report.documents import REPORT_FORMAT
from fairshift.reporting import cautions
from fairshift.reporting.periods import about_scores, about_timeline
from fairshift.reporting.verdict import state_verdict
from fairshift.spec import ReviewOptions
from fairshift.tables import as_frame

TABLE = "the audited rows"
_NOT_THE_POPULATION = Caution(code="not_population", message="These rows are not a fair sample of the population.")
_NEEDS_OUTCOMES = Caution(code="needs_outcomes", message="This criterion needs an outcome for every row.")


@dataclass(frozen=True, kw_only=True)
class AuditedRows:
    groups: Groups
    grouped: GroupedRows
    weights: Floats | None
    days: Floats | None
    outcomes: Ints
    """As `encode_labels` gives them; all missing if there is no label column."""
    label: str | None
    warnings: list[Caution]

    @classmethod
    def read(
        cls,
        frame: pl.DataFrame,
        options: ReviewOptions,
        protected: list[str],
        label: pl.Series | None,
        values: LabelValues,
    ) -> "AuditedRows":
        groups = Groups.fit(options, protected, [frame], table=TABLE)
        grouped, weights = groups.encode(frame, table=TABLE), read_weights(frame, options.weight, table=TABLE)
        if options.min_group_share:
            groups = groups.with_shares(
                grouped, np.ones(len(frame)) if weights is None else weights, options.min_group_share
            )
        column = pl.repeat(None, len(frame), eager=True) if label is None else label
        outcomes, warnings = encode_labels(column, values, table=TABLE)
        return cls(
            groups=groups,
            grouped=grouped,
            weights=weights,
            days=None if options.time is None else read_times(frame, options.time, table=TABLE),
            outcomes=outcomes,
            label=None if label is None else label.name,
            warnings=warnings + about_unread_attributes(groups, frame),
        )


def as_rows(rows: Any) -> pl.DataFrame:
    frame = as_frame(rows)
    if frame.is_empty():
        raise InputError("no_rows", "There are no rows to audit.")
    return frame


def audit_counted(frame: pl.DataFrame, weight: str | None, audit: Callable[[pl.DataFrame], Audit]) -> Audit:
    """Audit the rows whose weight is not 0."""
    counted, places = counted_rows(frame, weight, table=TABLE)
    with numbering_rows(places):
        return audit(counted).model_copy(update={"weightless_rows": len(frame) - len(counted)})


def judge_rows(
    audited: AuditedRows,
    decisions: Bools,
    scores: Floats | None,
    options: ReviewOptions,
    *,
    is_population: bool,
    doubts: list[Caution],
    usual_scores: ScoreDistribution | None = None,
    risk: RiskMap | None = None,
) -> Audit:
    """`usual_scores` are those of the population that the model was made for, and `risk` is its risk map."""
    criterion, groups, known = CRITERIA[options.criterion], audited.groups, audited.outcomes >= 0
    labelled = Predictions(
        decisions=decisions,
        scores=scores,
        groups=audited.grouped.groups,
        attributes=audited.grouped.attributes,
        chances=audited.grouped.chances,
        labels=(audited.outcomes == FAVOURABLE).astype(float),
        weights=audited.weights,
    )
    predictions = labelled if known.all() else replace(labelled, labels=None)
    warnings, with_outcomes = [*doubts, *audited.warnings], None
    if known.any() and not known.all():
        with_outcomes = measure_block(labelled.take(np.flatnonzero(known)), groups, criterion, options.confidence, risk)
        message = (
            f"{(~known).sum():,} rows have no outcome. The figures that need one are for the other "
            f"{known.sum():,} alone, which are a selection."
        )
        remedy = "Do not read them as the figures of all applicants."
        warnings.append(Caution(code="partly_labelled", message=message, remedy=remedy, column=audited.label))
    doubts = [*[_NOT_THE_POPULATION] * (not is_population), *doubts]
    doubts += [_NEEDS_OUTCOMES] * bool(criterion.outcomes and not known.all())
    # Without outcomes, a criterion that needs them has no row to measure.
    measure = FairnessMeasure(
        criterion, groups.membership(predictions), labels=predictions.labels, weights=audited.weights
    )
    limit = options.limit
    constraint = FairnessConstraint(measure=measure, limit=limit, confidence=options.confidence)
    finding = judge(predictions, constraint, "population", options.confidence, doubted=bool(doubts))
    shift, timeline = None, None
    if usual_scores is not None and scores is not None:
        shift = score_drift(usual_scores, scores, audited.weights)
        warnings += about_scores(shift)
    if audited.days is not None:
        dated = Dated(predictions=labelled, days=audited.days)
        timeline = audited_timeline(dated, known, groups, options, usual_scores)
        warnings += about_timeline(timeline, "audited rows")
    return Audit(
        format_version=REPORT_FORMAT,
        criterion=options.criterion,
        verdict=state_verdict(finding, groups, doubts=doubts, rows="audited rows"),
        metrics=measure_block(predictions, groups, criterion, options.confidence, risk),
        comparisons=compare_groups(finding, groups, audited.weights),
        with_outcomes=with_outcomes,
        drift=[],
        score_psi=None if shift is None else shift.psi,
        timeline=timeline,
        warnings=[
            *cautions.about_finding(finding, groups),
            *cautions.about_unknown_groups(groups, {"rows": audited.grouped.attributes}),
            *warnings,
        ],
    )
