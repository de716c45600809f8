"""The stored form of each learner, by the name that a spec gives it."""

from fairshift.policy.predictors.base import Predictor
from fairshift.policy.predictors.linear import LinearPredictor
from fairshift.policy.predictors.network import NeuralNetwork
from fairshift.policy.predictors.scorecard import Scorecard
from fairshift.policy.predictors.trees import TreeEnsemble

PREDICTORS: dict[str, type[Predictor]] = {
    "logistic": LinearPredictor,
    "boosted_trees": TreeEnsemble,
    "mlp": NeuralNetwork,
    "scorecard": Scorecard,
}
