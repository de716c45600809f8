"""How each learner is fitted, by the name that a spec gives it. Their stored forms are in `policy`."""

from fairshift.learners.base import Learner
from fairshift.learners.logistic import fit_linear
from fairshift.learners.network import fit_network
from fairshift.learners.scorecard.fit import fit_scorecard
from fairshift.learners.trees import fit_trees

LEARNERS: dict[str, Learner] = {
    "logistic": fit_linear,
    "boosted_trees": fit_trees,
    "mlp": fit_network,
    "scorecard": fit_scorecard,
}
