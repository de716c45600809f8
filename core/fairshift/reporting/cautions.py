"""Which warnings a verdict, a fit and its inputs call for."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from fairshift.evaluation.comparisons import uncovered_breaches
from fairshift.evaluation.effects import Reversal
from fairshift.evaluation.verdict import Finding, is_near_constant
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.features.characteristics import AGE, characteristic_of
from fairshift.features.levels import MISSING
from fairshift.numerics.arrays import Floats, effective_size
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.report import BadRate, Caution, Effect, PolicyComparison
from fairshift.report.policy import Money
from fairshift.selection.cells import Cells
from fairshift.solver.minimax import SolverResult
from fairshift.solver.problem import MOST_RATE_ERROR, RATE_PRECISION
from fairshift.spec import Spec
from fairshift.wording import say

# A rate on fewer rows is not known to ±10 points.
_SMALL_GROUP = 100
# Overlap deserves a word where more of the population is unsupported than a sample's own tails explain, or where the
# weights leave less than this share of the rows' worth.
_MOST_UNSUPPORTED, _LEAST_EFFECTIVE_SHARE = 0.02, 0.2
# Ten loans of the rarer outcome is the usual least for a single coefficient, and fifty in all the least from which a
# model's ranking is more than chance. With fewer, the limit would be met by what amounts to a lottery.
_LEAST_LOANS, _LEAST_OF_EACH_OUTCOME = 50, 10
# Much worse is a quarter more bad loans, and at least a point more, which a lender's margin would feel.
_MUCH_WORSE_FACTOR, _MUCH_WORSE_POINTS = 1.25, 0.01
UNCOVERED_CODES = "group_beyond_limit", "group_may_be_beyond_limit"


def about_finding(finding: Finding, groups: Groups, decision_column: str | None = None) -> Iterator[Caution]:
    """`decision_column` is for decisions that were not made by a model of ours."""
    if is_near_constant(rate := finding.selection_rate):
        if decision_column:
            yield Caution.of("near_constant.decisions", rate=rate, name=decision_column)
        else:
            yield Caution.of("near_constant.model", rate=rate, worst_case=finding.basis == "worst_case")
    rows = np.where(finding.measure.membership.covered, finding.measure.rows.reshape(-1, groups.count).min(0), np.inf)
    small = np.flatnonzero((rows < _SMALL_GROUP) | ((rows == rows.min()) & bool(finding.rows_needed)))
    if named := [(groups.name(group), rows[group]) for group in small.tolist()]:
        unsteered = MIN_ROWS if rows.min() < MIN_ROWS else None
        yield Caution.of("small_group", groups=named, unsteered=unsteered, needed=finding.rows_needed)


def about_uncovered_groups(finding: Finding, groups: Groups, whose: str = "") -> Iterator[Caution]:
    """Of the monitored groups, and those below `min_group_share`. `whose` tells two sets of decisions apart."""
    breaches, criterion = uncovered_breaches(finding, groups), finding.measure.criterion
    monitored = {each.name for each in groups.attributes if each.monitored}
    for code, is_sure in zip(UNCOVERED_CODES, (True, False), strict=True):
        if own := [each for each in breaches if each.is_sure == is_sure]:
            yield Caution.of(
                code,
                column=own[0].column,
                gaps=say("uncovered_gaps", breaches=own, criterion=criterion, limit=finding.limit),
                whose=whose,
                count=len(own),
                is_real=any(each.is_real for each in own),
                monitored=[*dict.fromkeys(each.column for each in own if each.column in monitored)],
                has_small=any(each.column not in monitored for each in own),
            )


def about_unknown_groups(groups: Groups, tables: dict[str, Evidence | None]) -> Iterator[Caution]:
    """`tables` holds each set of rows under what to call them."""
    for place, name in enumerate(each.name for each in groups.attributes):
        blank = {called: (rows.attributes[:, place] == MISSING).sum() for called, rows in tables.items() if rows}
        if counts := {called: rows for called, rows in blank.items() if rows}:
            crossed = groups.are_crossed and name in groups.columns
            yield Caution.of("unknown_group", column=name, counts=counts, crossed=crossed)


def about_hollow_model(data: TrainingData, rate: float) -> Iterator[Caution]:
    """Why a model that is within the limit may still not be called fair. `rate` is the share that it approves."""
    loans, labels = len(data.train), data.train.labels
    if loans < _LEAST_LOANS or min((labels == 0).sum(), (labels == 1).sum()) < _LEAST_OF_EACH_OUTCOME:
        yield Caution.of("few_loans", loans=loans, least=_LEAST_LOANS, of_each=_LEAST_OF_EACH_OUTCOME)
    if (wanted := data.spec.selection_rate) is not None and abs(rate - wanted) > MOST_RATE_ERROR:
        yield Caution.of("selection_rate_missed", rate=rate, wanted=wanted, is_far=True)


def about_unmeasured_rules(data: TrainingData, loan_weights: Floats) -> Iterator[Caution]:
    """For a gap that is measured on the loans. Weights cannot bring back those whom the old policy ruled out too."""
    for place, rule in enumerate(data.terms.rules):
        loans, applicants = (np.asarray(each.rows.rules_met)[:, place] for each in (data.train, data.applicants))
        unseen = np.average(applicants, weights=data.applicants.weights) - np.average(loans, weights=loan_weights)
        if loans.sum() < LEAST_ROWS if data.population is None else unseen > _MOST_UNSUPPORTED:
            yield Caution.of("rule_unmeasured", rule=rule.name)


def about_fit(spec: Spec, result: SolverResult, rate: float) -> Iterator[Caution]:
    if spec.algorithm.startswith("paper:"):
        if not result.feasible:
            yield Caution.of("constraint_not_met.paper")
        if not result.converged:
            yield Caution.of("not_converged.paper")
    elif not spec.constrain:
        yield Caution.of("unconstrained")
    elif not result.feasible:
        yield Caution.of("constraint_not_met.solver")
    elif not result.converged:
        yield Caution.of("not_converged.solver")
    if (wanted := spec.selection_rate) is not None and RATE_PRECISION < abs(rate - wanted) <= MOST_RATE_ERROR:
        yield Caution.of("selection_rate_missed", rate=rate, wanted=wanted, is_far=False)


def about_overlap(cells: Cells, *, inferred: bool, has_lottery: bool) -> Iterator[Caution]:
    rows, size = len(cells.index), effective_size(cells.row_weights)
    unsupported = cells.unsupported_share if (cells.unsupported_share or 0) > _MOST_UNSUPPORTED else None
    if unsupported or size < _LEAST_EFFECTIVE_SHARE * rows:
        in_shares = cells.kind == "shares"
        yield Caution.of(
            "poor_overlap",
            unsupported=unsupported,
            in_shares=in_shares,
            inferred=inferred,
            has_lottery=has_lottery,
            rows=rows,
            size=size,
        )


def about_inputs(data: TrainingData) -> Iterator[Caution]:
    for column in data.encoder.columns:
        if characteristic_of(column.name, {}) == (AGE, "name"):
            yield Caution.of("protected_input.age", column=column.name)
        elif column.type == "date":
            yield Caution.of("date_input", column=column.name, has_time=data.spec.time is not None)


def about_effects(effects: list[Effect], reversals: Iterable[Reversal], spec: Spec) -> Iterator[Caution]:
    for effect in (each for each in effects if each.reversed):
        rises, is_paper = effect.direction == "increasing", spec.algorithm.startswith("paper:")
        yield Caution.of("direction_reversed", column=effect.name, effect=effect, rises=rises, is_paper=is_paper)
    # Only a category's clearest pair is held, so fairness may lean on its other values.
    for column, pairs in groupby(reversals, lambda each: each.column):
        yield Caution.of("category_reversed", column=column, pairs=list(pairs), has_points=spec.learner == "scorecard")


def about_holding(lost: float | None, column: str | None, regained: float, spec: Spec) -> Caution:
    """`lost` and `regained` are shares. `lost` is None where the limit is reached only by turning a column round."""
    freed = json.dumps({**spec.directions, **dict.fromkeys([*spec.freed, column], "free")}, ensure_ascii=False)
    return Caution.of("monotone_cost", column=column, lost=lost, regained=regained, spec=spec, freed=freed)


def about_losses(
    rate: BadRate, approved: float, old: float | None, at_old_rate: PolicyComparison | None, at_random: float
) -> Iterator[Caution]:
    """`approved` is the model's share, `old` the old policy's bad rate, and `at_random` that of all applicants."""
    if old is not None and (rate.low > old or rate.high > max(_MUCH_WORSE_FACTOR * old, old + _MUCH_WORSE_POINTS)):
        # A model that approves fewer may match the old bad rate for that alone, and still rank surely worse.
        is_moved = rate.low <= old and at_old_rate is not None and at_old_rate.new_bad_rate_range[0] > old
        low, high = at_old_rate.new_bad_rate_range if at_old_rate and is_moved else (rate.low, rate.high)
        approved = at_old_rate.approval_rate if at_old_rate and is_moved else approved
        yield Caution.of(
            "may_be_worse_than_incumbent", rate=rate, old=old, low=low, high=high, approved=approved, is_moved=is_moved
        )
    if rate.estimate > at_random + _MUCH_WORSE_POINTS:
        yield Caution.of("worse_than_random", rate=rate.estimate, at_random=at_random)


def about_money(money: Money) -> Iterator[Caution]:
    """Only what holds over the whole range."""
    if money.profit.high < 0:
        yield Caution.of("loses_money", money=money)
    elif money.over_incumbent is not None and money.over_incumbent.high < 0:
        yield Caution.of("earns_less_than_incumbent", money=money)
