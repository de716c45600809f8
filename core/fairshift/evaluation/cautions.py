"""What a reader should be told beside the figures."""

from collections.abc import Iterable, Iterator

import numpy as np

from fairshift.evaluation.verdict import Measurement, is_near_constant, selection_rate
from fairshift.fairness.constraint import MIN_ROWS
from fairshift.features.encoder import Encoder
from fairshift.features.samples import TrainingData
from fairshift.features.strata import Strata
from fairshift.numerics.arrays import Ints, at_most, effective_size, sums
from fairshift.report import Caution, Verdict
from fairshift.solver.minimax import SolverResult
from fairshift.uncertainty.cells import Cells

_SMALL_GROUP = 100
# A column gives another away when it removes this share of the errors of always guessing the commonest value.
_GIVES_AWAY = 0.9


def untrained_values(encoder: Encoder, slots: Iterable[int], where: str = "") -> list[Caution]:
    """A caution for each of these slots that no training row filled."""
    cautions = []
    for slot in slots:
        if slot in encoder.untrained_slots:
            name, missing = encoder.untrained_slots[slot]
            what = "an empty cell, which training never had" if missing else "a value that the model did not learn"
            cautions.append(
                Caution(
                    code="unexpected_missing" if missing else "unseen_category",
                    message=f"Column {name!r}{where} has {what}. It was taken as neutral.",
                    remedy="Check the column. If such rows are usual, train with some of them.",
                    column=name,
                )
            )
    return cautions


def about_evidence(evidence: Measurement, verdict: Verdict) -> Iterator[Caution]:
    measure, groups = evidence.measure, evidence.groups
    if is_near_constant(rate := selection_rate(evidence.outcome)):
        yield Caution(
            code="near_constant",
            message=f"The model approves {rate:.1%} of the rows. A rule that treats nearly everyone alike is fair for "
            "that reason alone.",
            remedy="Name the columns that selection depended on in selection_features, or lower rho."
            if evidence.basis == "worst_case"
            else "Set selection_rate or cost_ratio to the cut-off that you would really use.",
        )
    rows = measure.rows.reshape(-1, groups.count).min(0)
    small = np.flatnonzero(rows <= max(_SMALL_GROUP - 1, rows.min() if verdict.rows_needed else 0))
    if len(small):
        named = "; ".join(f"{groups.name(group)} ({rows[group]:,.0f} rows)" for group in small[:10])
        tiny = f" Under {MIN_ROWS} rows a rate cannot be steered, only reported." if rows.min() < MIN_ROWS else ""
        yield Caution(
            code="small_group",
            message=f"Too few rows to measure precisely: {named}{' and others' * (len(small) > 10)}.{tiny}",
            remedy=f"Collect about {verdict.rows_needed:,} rows of each group, or merge small groups."
            if verdict.rows_needed
            else "Collect more rows of these groups, or merge them with others.",
        )
    if unknown := int((measure.groups == groups.count).sum()):
        yield Caution(
            code="unknown_group",
            message=f"{unknown:,} rows have no protected value. They enter no gap between groups.",
            remedy="Fill in the missing values if you can, and check that they are not mostly of one group.",
        )


def about_fit(data: TrainingData, cells: Cells, fit: SolverResult, rate: float) -> Iterator[Caution]:
    if data.spec.algorithm.startswith("paper:"):
        yield from _about_paper_fit(fit)
    elif not fit.feasible:
        yield Caution(
            code="constraint_not_met",
            message="The solver found no model within the limit; this is the nearest that it came.",
            remedy="Loosen the limit, merge small groups, or try another learner.",
        )
    elif not fit.converged:
        yield Caution(
            code="not_converged",
            message="The solver stopped at its limit of rounds, so a slightly more accurate model may exist.",
            remedy="Nothing is needed: every figure is measured on this very model.",
        )
    if (wanted := data.spec.selection_rate) is not None and abs(rate - wanted) > 0.01:
        yield Caution(
            code="selection_rate_missed",
            message=f"The model approves {rate:.1%} and not {wanted:.1%}, because many rows have the same score.",
            remedy="Add a column that tells those rows apart.",
        )
    size, unsupported = effective_size(cells.row_weights), cells.unsupported_share or 0
    if unsupported > 0.02 or size < 0.2 * len(data.train):
        yield Caution(
            code="poor_overlap",
            message=f"{unsupported:.1%} of the population resembles no training row, and once weighted the "
            f"{len(data.train):,} training rows count as {size:,.0f}. Accuracy on such applicants is not known.",
            remedy="Get outcomes for some applicants of the kind that was turned down.",
        )
    if data.population is not None:
        yield from untrained_values(data.encoder, data.population.rows.filled_slots(), " of the population")


def _about_paper_fit(fit: SolverResult) -> Iterator[Caution]:
    remedy = "For a model that holds a tolerance, use rflearn1 or rflearn2."
    if not fit.feasible:
        message = "The bound sigma on the covariance could not be kept; the nearest weights were used."
        yield Caution(code="constraint_not_met", message=message, remedy=remedy)
    if not fit.converged:
        message = "The learner and the adversary had not settled at the limit of rounds; this is the last model."
        yield Caution(code="not_converged", message=message, remedy=remedy)


def about_inputs(data: TrainingData) -> Iterator[Caution]:
    """Inputs that give the label away, or copy a protected column."""
    train = data.train
    if len(train) > 5_000:
        train = train.take(at_most(np.arange(len(train)), 5_000, np.random.default_rng(0)))
    strata = Strata.fit(data.encoder, train.rows, bins=int(np.clip(len(train) // 20, 2, 100)))
    protected = {name: data.groups.alone(place, train.groups)[1] for place, name in enumerate(data.groups.columns)}
    for place, name in enumerate(data.encoder.names):
        codes = strata.of(train.rows, place)
        if _gives_away(codes, train.labels.astype(np.int64)):
            yield Caution(
                code="label_leak",
                message=f"Column {name!r} alone predicts the label almost perfectly.",
                remedy="If it is known only after the outcome, put it in ignore.",
                column=name,
            )
        for other in (other for other, values in protected.items() if _gives_away(codes, values)):
            yield Caution(
                code="protected_proxy",
                message=f"Column {name!r} all but copies the protected {other!r}, so the model can read the group.",
                remedy="Put it in ignore.",
                column=name,
            )


def _gives_away(codes: Ints, target: Ints) -> bool:
    width, values = int(codes.max()) + 1, int(target.max()) + 1
    table = sums(codes * values + target, None, width * values).reshape(width, values)
    # A stratum of one row predicts itself, so it counts as a miss.
    errors, blind = len(codes) - table.max(1)[table.sum(1) > 1].sum(), len(codes) - table.sum(0).max()
    return bool(errors < (1 - _GIVES_AWAY) * blind)
