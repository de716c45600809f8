"""Whom each knock-out rule stops, and its part in the gap between groups."""

import numpy as np

from fairshift.evaluation.metrics import each_group, weighted_share
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.terms import Terms
from fairshift.numerics.arrays import Bools, Floats
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.policy.policy import Decisions
from fairshift.report.policy import RuleEffect, StoppedGroup


def rule_effects(
    terms: Terms, applicants: Evidence, weights: Floats, groups: Groups, judged: Decisions, measure: FairnessMeasure
) -> list[RuleEffect]:
    """The counts are of the `applicants`, and the gaps of the `judged` rows, which the `measure` is on."""
    if not terms.rules:
        return []
    listed = list(each_group(groups, applicants, weights)) if applicants.has_groups else []
    listed = [each for each in listed if round(each.chances.sum()) >= LEAST_ROWS]
    met, passes = np.asarray(judged.rows.rules_met), judged.margins_before_rules > 0
    return [
        RuleEffect(
            name=rule.name,
            inferred=rule.inferred,
            where=rule.model_dump(mode="json")["where"],
            conditions=rule.in_words(),
            rows=stopped.sum(),
            share=np.average(stopped, weights=weights),
            groups=[
                StoppedGroup(
                    group=each.values,
                    rows=round(float(each.chances @ stopped)),
                    share=weighted_share(stopped, each.weights) or 0.0,
                )
                for each in (listed if _tells_of_nobody(stopped) else [])
            ],
            disparity_without=measure.compare(passes & (met.sum(1) == own)).as_reported().disparity()
            if _tells_of_nobody(own)
            else None,
            disparity_alone=measure.compare(~own).as_reported().disparity() if _tells_of_nobody(own) else None,
        )
        for rule, stopped, own in zip(terms.rules, np.asarray(applicants.rows.rules_met).T, met.T, strict=True)
    ]


def _tells_of_nobody(stopped: Bools) -> bool:
    """Of a few rows, the figures would give away the groups and the scores."""
    return not 0 < stopped.sum() < LEAST_ROWS
