"""Whether the old score accounts for the old decisions.

If it does, the old policy knew nothing that the outcome model does not, and only extrapolation is left in doubt. A
model of the old decisions from the inputs alone cannot show that: what was hidden may go closely with the inputs.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.numerics.arrays import Floats, at_most, effective_size
from fairshift.report import Caution
from fairshift.spec import USUAL_DECLINED_ODDS

# Beyond a known cut-off the outcome model only has the wrong shape. On 30 books the true odds then lay between 1 and 3.
# The range runs to the first of these, and the estimate takes the second, which is about the middle of those.
MOST_EXTRAPOLATED_ODDS, _EXTRAPOLATED_ODDS = 5.0, 1.5
# Ties on the cut-off and a few overrides leave this share of the decisions unexplained. More is another source of
# knowledge: an underwriter, or a score other than this one.
_MOST_UNEXPLAINED = 0.02
# Enough leaves for a cut-off that changed over time or by segment, with a few knock-outs. A tree this small cannot
# rebuild a score from the inputs.
_LEAVES, _ROWS_TO_FIT = 16, 20_000
# A score that does not rank the loans' outcomes by this many standard errors holds no knowledge to extrapolate.
_CLEAR_ERRORS = 3.0


def weigh_old_score(data: TrainingData) -> TrainingData:
    """The same data with the odds of the declined settled, and those marked whose odds the old score bounds."""
    spec, everyone = data.spec, data.applicants
    if spec.incumbent_score is None:
        return data
    odds, cautions = USUAL_DECLINED_ODDS, []
    if everyone.approved is None or everyone.old_scores is None:
        cautions = [Caution.of("old_score_unexplained.no_decisions", column=spec.incumbent_score)]
    elif (unexplained := _unexplained_share(everyone, spec.seed)) > _MOST_UNEXPLAINED:
        cautions = [Caution.of("old_score_unexplained.decisions", column=spec.incumbent_score, share=unexplained)]
    elif abs(_ranking_statistic(data.train)) < _CLEAR_ERRORS:
        cautions = [Caution.of("old_score_unexplained.outcomes", column=spec.incumbent_score)]
    else:
        odds, data = _EXTRAPOLATED_ODDS, replace(data, population=replace(everyone, below_cut_off=_below(everyone)))
    if spec.declined_odds is None and "declined_odds" not in spec.unread():
        spec = spec.model_copy(update={"declined_odds": odds})
    return replace(data, spec=spec, cautions=data.cautions + cautions)


def _unexplained_share(everyone: Evidence, seed: int) -> float:
    """The decisions that a small tree of the score, the date and the inputs gets wrong, on rows that it has not
    seen."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import, and most jobs never need it

    rng = np.random.default_rng(seed)
    some = everyone.take(rng.permutation(at_most(np.arange(len(everyone)), _ROWS_TO_FIT, rng)))
    days = np.zeros(len(some)) if some.days is None else np.nan_to_num(some.days)
    matrix = sparse.csr_matrix(sparse.hstack([some.with_old_score().matrix, days[:, None]]))
    approved, half = np.asarray(some.approved), len(some) // 2
    tree = DecisionTreeClassifier(max_leaf_nodes=_LEAVES, random_state=seed).fit(matrix[:half], approved[:half])
    return float(np.average(tree.predict(matrix[half:]) != approved[half:], weights=some.relative_weights[half:]))


def _ranking_statistic(loans: Evidence) -> float:
    """Spearman's correlation of the old score with the outcome, in standard errors."""
    loans = loans.take(~np.isnan(np.asarray(loans.old_scores)))
    if len(loans) < 2:
        return 0.0
    moments = np.cov(rankdata(loans.old_scores), loans.labels, aweights=loans.relative_weights)
    spread = np.sqrt(moments[0, 0] * moments[1, 1] / effective_size(loans.relative_weights))
    return float(moments[0, 1] / spread) if spread > 0 else 0.0


def _below(everyone: Evidence) -> np.ndarray:
    """The applicants on the declined side of the one cut-off that best tells the decisions apart. Whoever was declined
    on the other side was stopped by something else, such as a rule, and may be any amount riskier."""
    scores: Floats = np.asarray(everyone.old_scores)
    scored = ~np.isnan(scores)
    values, index = np.unique(scores[scored], return_inverse=True)
    is_approved = np.asarray(everyone.approved)[scored]
    lead = np.bincount(index, is_approved.mean() - is_approved).cumsum()  # Youden's index, in counts
    cut = int(np.abs(lead).argmax())
    # Ties on the cut-off went both ways, so the first value beyond it counts too.
    return np.asarray(scores <= values[min(cut + 1, len(values) - 1)] if lead[cut] > 0 else scores >= values[cut])
