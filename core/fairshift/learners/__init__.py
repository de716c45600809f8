"""The learners, by the name that a spec gives them."""

from fairshift.learners.base import Scorer
from fairshift.learners.logistic import Logistic

LEARNERS: dict[str, type[Scorer]] = {"logistic": Logistic}
