"""The learners, by the name that a spec gives them."""

from fairshift.learners.base import Scorer
from fairshift.learners.logistic import Logistic
from fairshift.learners.network import Network
from fairshift.learners.trees import BoostedTrees

LEARNERS: dict[str, type[Scorer]] = {"logistic": Logistic, "boosted_trees": BoostedTrees, "mlp": Network}
