"""What both kinds of audit share: reading the rows' groups and outcomes, and judging decisions on them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fairshift.audit.outcomes import fair_outcomes, own_horizon
from fairshift.errors import InputError, numbering_rows
from fairshift.evaluation.comparisons import compare_groups
from fairshift.evaluation.drift import score_drift
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.periods import measure_periods
from fairshift.evaluation.rules import rule_effects
from fairshift.evaluation.verdict import judge
from fairshift.evidence.book import with_ages
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.evidence.labels import LabelValues, encode_labels
from fairshift.evidence.old_decisions import read_chances
from fairshift.evidence.prepare import read_evidence
from fairshift.evidence.roles import AUDITED
from fairshift.evidence.tables import counted_rows
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.terms import Terms
from fairshift.numerics.arrays import Bools
from fairshift.policy.policy import Decisions
from fairshift.policy.sketch import ScoreDistribution
from fairshift.report import Audit, Caution
from fairshift.report.documents import REPORT_FORMAT
from fairshift.reporting import cautions
from fairshift.reporting.new_rows import state_timeline
from fairshift.reporting.reservations import qualified
from fairshift.reporting.verdict import blaming_rules, state_verdict
from fairshift.spec import ReviewOptions
from fairshift.tables import as_frame


def audit_counted(rows: Any, weight: str | None, audit: Callable[[pl.DataFrame], Audit]) -> Audit:
    """Audit the rows whose weight is not 0."""
    if (frame := as_frame(rows)).is_empty():
        raise InputError("no_rows.to_audit")
    counted, places = counted_rows(frame, weight, table=AUDITED)
    with numbering_rows(places):
        found = audit(counted)
    weights = {"weight": weight, "weightless_rows": len(frame) - len(counted)}
    return found.model_copy(update=weights | {"verdict": qualified(found.verdict, found.warnings)})


def read_rows(
    frame: pl.DataFrame,
    options: ReviewOptions,
    protected: list[str],
    label: pl.Series | None,
    values: LabelValues,
    approved: Bools | None = None,
) -> tuple[Evidence, Groups, list[Caution]]:
    """Where no status marks the open loans, they are the `approved` who have none. Chances of approval are held against
    those decisions too."""
    groups = Groups.fit(options, protected, [frame], table=AUDITED)
    labels, warnings = (None, []) if label is None else encode_labels(label, values, table=AUDITED)
    rows = read_evidence(frame, groups, options, labels, table=AUDITED)
    no_loan = np.zeros(len(frame), bool) if label is None else values.without_loan(label)
    if label is not None and options.approval_chance is not None:
        rows, about_chances = read_chances(frame, options.approval_chance, rows, approved, no_loan, table=AUDITED)
        warnings += about_chances
    elif approved is not None and not values.pending:
        rows = replace(rows, is_open=approved & ~rows.known & ~no_loan)
    if label is not None and (options.ended or options.as_of or (options.horizon and rows.is_open.any())):
        rows = with_ages(rows, frame, options, options.ended, table=AUDITED)
    return rows, groups.with_shares(rows, options.min_group_share), warnings + groups.about_unread_columns(frame)


def judge_rows(
    predictions: Predictions,
    groups: Groups,
    options: ReviewOptions,
    *,
    is_population: bool,
    doubts: list[Caution],
    usual_scores: ScoreDistribution | None = None,
    decision_column: str | None = None,
    label: str | None = None,
    horizon: int | None = None,
    policy: tuple[Terms, Decisions] | None = None,
) -> Audit:
    """`usual_scores` are those of the population that a model was made for. Others' decisions have a column instead."""
    criterion, confidence, rows = options.fairness, options.confidence, predictions.evidence
    about_outcomes: list[Caution] = []
    if label is not None:
        if horizon is None and (horizon := own_horizon(rows)):  # risks of a whole life say nothing of this one
            predictions = replace(predictions, risks=None)
        rows, about_outcomes = fair_outcomes(rows, horizon, AUDITED)
        predictions = replace(predictions, evidence=rows)
        if 0 < (known := rows.known.sum()) < len(rows):
            counts = {"without": len(rows) - known, "known": known, "has_chances": rows.approval_chances is not None}
            about_outcomes.append(Caution.of("partly_labelled", column=label, **counts))
    loans, is_partial = predictions.take(np.flatnonzero(rows.known)), bool(rows.known.any() and not rows.known.all())
    reasons = [*([] if is_population else [Caution.of("not_population")]), *doubts]
    if criterion.outcomes and rows.outcomes is None:
        reasons.append(Caution.of("needs_outcomes"))
    # Without outcomes, a criterion that needs them has no row to measure.
    measure = FairnessMeasure(criterion, groups.membership(rows), labels=rows.outcomes, weights=predictions.weights)
    constraint = FairnessConstraint(measure=measure, limit=options.limit, confidence=confidence)
    finding = judge(predictions, constraint, "population", confidence, doubted=bool(reasons))
    warnings = [
        *cautions.about_uncovered_groups(finding, groups),
        *cautions.about_finding(finding, groups, decision_column),
        *cautions.about_unknown_groups(groups, {"rows": rows}),
        *doubts,
        *about_outcomes,
    ]
    shift, timeline = None, None
    if usual_scores is not None and predictions.scores is not None:
        shift = score_drift(usual_scores, predictions.scores, predictions.weights)
        if shift.drifted:
            warnings.append(Caution.of("score_drift", found=shift))
    if rows.days is not None:
        periods = measure_periods(predictions, loans, groups, options, usual_scores)
        timeline, about_periods = state_timeline(
            **periods, rows="audited", fitted=False, outcomes_are_selection=is_partial, horizon=horizon
        )
        warnings += about_periods
    verdict, rules = state_verdict(finding, groups, doubts=reasons, rows="audited rows"), []
    if policy is not None:
        verdict = blaming_rules(verdict, finding, policy[0])
        rules = rule_effects(policy[0], rows, predictions.row_weights, groups, policy[1], measure)
    return Audit(
        format_version=REPORT_FORMAT,
        criterion=options.criterion,
        verdict=verdict,
        rules=rules,
        metrics=measure_block(predictions, groups, criterion, confidence),
        comparisons=compare_groups(finding, groups),
        with_outcomes=measure_block(loans, groups, criterion, confidence) if is_partial else None,
        horizon=None if label is None else horizon,
        drift=[],
        score_psi=None if shift is None else shift.psi,
        timeline=timeline,
        warnings=warnings,
    )
