"""The stored form of each learner, by the name that a spec gives it."""

from fairshift.model.predictors.base import Predictor
from fairshift.model.predictors.linear import LinearPredictor
from fairshift.model.predictors.network import NeuralNetwork
from fairshift.model.predictors.scorecard import Scorecard
from fairshift.model.predictors.trees import TreeEnsemble

PREDICTORS: dict[str, type[Predictor]] = {
    "logistic": LinearPredictor,
    "boosted_trees": TreeEnsemble,
    "mlp": NeuralNetwork,
    "scorecard": Scorecard,
}
