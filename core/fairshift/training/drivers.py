"""What drives a model: each input's effect beside the plain model's, and its part in the gaps between groups."""

from dataclasses import replace
from functools import partial

import numpy as np

from fairshift.evaluation.gap_sources import split_gaps, widest_pairs
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats
from fairshift.policy.trees import TreeEnsemble
from fairshift.report import Effect, GapSources
from fairshift.training.predictions import SolvedPlan


def effects_of(solved: SolvedPlan, plain: SolvedPlan | None = None) -> list[Effect]:
    """Over the population, as far as it is known; the most important input first."""
    effects = solved.plan.matched_pairs.describe(
        solved.solution.predictor, plain.solution.predictor if plain else None, solved.plan.problem.monotone
    )
    return [effects[place] for place in np.argsort(-solved.average.importances, kind="stable")]


def gap_sources_of(solved: SolvedPlan, plain: SolvedPlan) -> list[GapSources]:
    """On the population rows if their groups are known, and else on the weighted training rows."""
    data = solved.plan.data
    if data.population is not None and data.population.groups is not None and plain.population is not None:
        rows, decided = data.population.rows, plain.population
    else:
        rows, decided = data.train.rows, replace(plain.train, weights=solved.plan.train_weights)
    pairs = list(widest_pairs(data.groups, decided, data.spec.min_group_share))
    costly = isinstance(solved.solution.predictor, TreeEnsemble)
    return split_gaps(
        pairs, data.encoder, rows, [partial(_contributions, each) for each in (solved, plain)], costly=costly
    )


def _contributions(solved: SolvedPlan, rows: EncodedRows) -> Floats:
    """A value that training never had counts as the average applicant's does, as in the stored model."""
    predictor, encoder = solved.solution.predictor, solved.plan.data.encoder
    contributions, untrained = predictor.contributions(rows, encoder), encoder.untrained[rows.slots]
    if predictor.scores_untrained or not untrained.any():
        return contributions
    return np.where(untrained, solved.average.contributions, contributions)
