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
from fairshift.numerics.arrays import Bools, Floats, Ints, effective_size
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
_LEAVES, _ROWS_TO_FIT, _ROWS_AT_ONCE = 16, 10_000, 100_000
# A score that does not rank the loans' outcomes by this many standard errors holds no knowledge to extrapolate.
_CLEAR_ERRORS = 3.0
# Along a score that is in order, approvals rise. A fall of this much between two of these bands says that it is not, as
# with grades that are words.
_MOST_FALL, _BANDS = 0.5, 20


def weigh_old_score(data: TrainingData) -> TrainingData:
    """The same data with the odds of the declined settled, and those marked whose odds the old score bounds."""
    spec, everyone = data.spec, data.applicants
    if spec.incumbent_score is None:
        return data
    odds, cautions = USUAL_DECLINED_ODDS, []
    if everyone.approved is None or everyone.old_scores is None:
        cautions = [Caution.of("old_score_unexplained.no_decisions", column=spec.incumbent_score)]
    else:
        foreseen, unexplained = _reproduce(everyone, spec.seed)
        direction, ranking = _direction(everyone), _ranking_statistic(data.train)
        if unexplained > _MOST_UNEXPLAINED:
            cautions = [Caution.of("old_score_unexplained.decisions", column=spec.incumbent_score, share=unexplained)]
            if direction * ranking >= _CLEAR_ERRORS:
                odds = _odds_between(
                    unexplained, _reproduce(replace(everyone, old_scores=np.zeros(len(everyone))), spec.seed)[1]
                )
        elif abs(ranking) < _CLEAR_ERRORS:
            cautions = [Caution.of("old_score_unexplained.outcomes", column=spec.incumbent_score)]
        elif direction != np.sign(ranking):  # extrapolating along it would lead the wrong way
            cautions = [Caution.of("old_score_unexplained.order", column=spec.incumbent_score)]
            data = replace(
                data, train=replace(data.train, old_scores=None), population=replace(everyone, old_scores=None)
            )
        else:
            below = _below(everyone) & ~(everyone.approved & foreseen)
            odds, data = _EXTRAPOLATED_ODDS, replace(data, population=replace(everyone, below_cut_off=below))
    if spec.declined_odds is None and "declined_odds" not in spec.unread():
        spec = spec.model_copy(update={"declined_odds": odds})
    return replace(data, spec=spec, cautions=data.cautions + cautions)


def _odds_between(unexplained: float, without_score: float) -> float:
    """From the usual odds toward those of extrapolation alone, by the share of what the inputs leave unexplained that
    the score explains. This moves the estimate, and never the range."""
    left = unexplained / max(without_score, unexplained)
    return round(float(_EXTRAPOLATED_ODDS * (USUAL_DECLINED_ODDS / _EXTRAPOLATED_ODDS) ** left), 1)


def _reproduce(everyone: Evidence, seed: int) -> tuple[Bools, float]:
    """The decisions of a small tree of the score, the date and the inputs, and the share of the old ones that it gets
    wrong on rows that it has not seen."""
    from sklearn.tree import DecisionTreeClassifier  # slow to import, and most jobs never need it

    def inputs(rows: Ints) -> sparse.csr_matrix:
        some = everyone.take(rows)
        days = np.zeros(len(some)) if some.days is None else np.nan_to_num(some.days)
        return sparse.csr_matrix(sparse.hstack([some.with_old_score().matrix, days[:, None]]))

    order, approved = np.random.default_rng(seed).permutation(len(everyone)), np.asarray(everyone.approved)
    seen, unseen = np.split(order, [min(len(order) // 2, _ROWS_TO_FIT)])
    tree = DecisionTreeClassifier(max_leaf_nodes=_LEAVES, random_state=seed).fit(inputs(seen), approved[seen])
    parts = np.array_split(np.arange(len(everyone)), len(everyone) // _ROWS_AT_ONCE + 1)
    foreseen = np.concatenate([tree.predict(inputs(part)) for part in parts])
    return foreseen, float(np.average((foreseen != approved)[unseen], weights=everyone.relative_weights[unseen]))


def _direction(everyone: Evidence) -> int:
    """1 if approvals rise with the score, −1 if they fall, and 0 if they do both."""
    scores, approved = np.asarray(everyone.old_scores), np.asarray(everyone.approved)
    approved, scores = approved[~np.isnan(scores)], scores[~np.isnan(scores)]
    _, bands = np.unique(rankdata(scores) * _BANDS // (len(scores) + 1), return_inverse=True)
    shares = np.bincount(bands, approved) / np.bincount(bands)
    rise, fall = (shares - np.minimum.accumulate(shares)).max(), (np.maximum.accumulate(shares) - shares).max()
    return 0 if min(rise, fall) > _MOST_FALL else int(np.sign(rise - fall))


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
