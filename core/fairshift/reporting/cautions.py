"""Warnings about a verdict, a fit and its inputs."""

from collections.abc import Iterator

import numpy as np

from fairshift.evaluation.verdict import Finding, is_near_constant
from fairshift.evidence.groups import Groups
from fairshift.evidence.samples import TrainingData
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.features.characteristics import AGE, characteristic_of
from fairshift.features.column import Column
from fairshift.features.levels import MISSING
from fairshift.numerics.arrays import Ints, effective_size
from fairshift.report import Caution
from fairshift.selection.cells import Cells
from fairshift.solver.minimax import SolverResult
from fairshift.solver.problem import MOST_RATE_ERROR, RATE_PRECISION

# A rate on fewer rows is not known to ±10 points.
_SMALL_GROUP = 100
_GROUPS_NAMED = 10
# Overlap deserves a word where more of the population is unsupported than a sample's own tails explain, or where the
# weights leave less than this share of the rows' worth.
_MOST_UNSUPPORTED, _LEAST_EFFECTIVE_SHARE = 0.02, 0.2


def about_finding(finding: Finding, groups: Groups) -> Iterator[Caution]:
    if is_near_constant(rate := finding.selection_rate):
        yield Caution(
            code="near_constant",
            message=f"The model approves {rate:.1%} of the rows. A rule that treats nearly everyone alike is fair for "
            "that reason alone.",
            remedy="Name the columns that selection depended on in selection_features, or lower rho."
            if finding.basis == "worst_case"
            else "Set selection_rate or cost_ratio to the cut-off that you would really use.",
        )
    rows = np.where(finding.measure.membership.covered, finding.measure.rows.reshape(-1, groups.count).min(0), np.inf)
    small = np.flatnonzero((rows < _SMALL_GROUP) | ((rows == rows.min()) & bool(finding.rows_needed)))
    if len(small):
        named = "; ".join(f"{groups.name(group)} ({rows[group]:,.0f} rows)" for group in small[:_GROUPS_NAMED])
        tiny = f" Under {MIN_ROWS} rows a rate cannot be steered, only reported." if rows.min() < MIN_ROWS else ""
        yield Caution(
            code="small_group",
            message=f"Too few rows to measure precisely: {named}{' and others' * (len(small) > _GROUPS_NAMED)}.{tiny}",
            remedy=f"Collect about {finding.rows_needed:,} rows of each group, or merge small groups."
            if finding.rows_needed
            else "Collect more rows of these groups, or merge them with others.",
        )


def about_unknown_groups(groups: Groups, tables: dict[str, Ints | None]) -> Iterator[Caution]:
    """`tables` holds the attributes of each set of rows, under what to call those rows."""
    for place, name in enumerate(each.name for each in groups.attributes):
        counts = {rows: (codes[:, place] == MISSING).sum() for rows, codes in tables.items() if codes is not None}
        if any(counts.values()):
            listed = " and ".join(f"{count:,} {rows}" for rows, count in counts.items() if count)
            others = " Each other protected column's own figures, in by_column, still count them."
            yield Caution(
                code="unknown_group",
                message=f"{listed} have no value in {name!r}. They enter no gap between "
                + (f"groups.{others}" if groups.are_crossed and name in groups.columns else "its groups."),
                remedy="Fill in the missing values if you can, and check that they are not mostly of one group.",
                column=name,
            )


def about_fit(data: TrainingData, result: SolverResult, rate: float) -> Iterator[Caution]:
    if data.spec.algorithm.startswith("paper:"):
        yield from _about_paper_fit(result)
    elif not data.spec.constrain:
        message = "This model was trained with no limit enforced. The verdict only measures it against the limit."
        yield Caution(code="unconstrained", message=message, remedy="Leave constrain out to train a fair model.")
    elif not result.feasible:
        yield Caution(
            code="constraint_not_met",
            message="The solver found no useful model within the limit; this is the nearest that it came.",
            remedy="Loosen the limit, merge small groups, or try another learner.",
        )
    elif not result.converged:
        yield Caution(
            code="not_converged",
            message="The solver stopped at its limit of rounds, so a slightly more accurate model may exist.",
            remedy="Nothing is needed: every figure is measured on this very model.",
        )
    if (wanted := data.spec.selection_rate) is not None and RATE_PRECISION < abs(rate - wanted) <= MOST_RATE_ERROR:
        yield Caution(
            code="selection_rate_missed",
            message=f"The model approves {rate:.1%} and not {wanted:.1%}, because many rows have the same score.",
            remedy="Add a column that tells those rows apart.",
        )


def about_overlap(cells: Cells, *, inferred: bool) -> Iterator[Caution]:
    rows, size, unsupported = len(cells.index), effective_size(cells.row_weights), cells.unsupported_share or 0
    if unsupported > _MOST_UNSUPPORTED or size < _LEAST_EFFECTIVE_SHARE * rows:
        instead = "Their outcomes were inferred for training." if inferred else "Accuracy on them is not known."
        where = "is in lines of the shares that have" if cells.kind == "shares" else "resembles"
        beyond = f"{unsupported:.1%} of the population {where} no training row. {instead} "
        yield Caution(
            code="poor_overlap",
            message=beyond * (unsupported > _MOST_UNSUPPORTED)
            + f"Once weighted, the {rows:,} training rows count as {size:,.0f}.",
            remedy="Get outcomes for some applicants of the kind that was turned down, by approving them at random.",
        )


def about_inputs(data: TrainingData) -> Iterator[Caution]:
    for column in data.encoder.columns:
        yield from _about_kind(column, has_time=data.spec.time is not None)


def _about_kind(column: Column, *, has_time: bool) -> Iterator[Caution]:
    name = column.name
    if characteristic_of(name, {}) == (AGE, "name"):
        yield Caution(
            code="protected_input",
            message=f"Column {name!r} is an input of the model, and its name suggests that it records age.",
            remedy="Unless decisions may depend on it, name it in protected, monitor or ignore.",
            column=name,
        )
    elif column.type == "date":
        dates_application = "" if has_time else "If it is the date of the application, name it in time. "
        yield Caution(
            code="date_input",
            message=f"Column {name!r} is a date, and an input of the model. New applicants' dates will lie beyond the "
            "training rows', where its effect is not known.",
            remedy=f"{dates_application}Replace a date that matters with the time from it to the application.",
            column=name,
        )


def _about_paper_fit(result: SolverResult) -> Iterator[Caution]:
    remedy = "For a model that holds a tolerance, use rflearn1 or rflearn2."
    if not result.feasible:
        message = "The bound sigma on the covariance could not be kept; the nearest weights were used."
        yield Caution(code="constraint_not_met", message=message, remedy=remedy)
    if not result.converged:
        message = "The learner and the adversary had not settled at the limit of rounds; this is the last model."
        yield Caution(code="not_converged", message=message, remedy=remedy)
