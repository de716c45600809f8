"""The scikit-learn estimators, and what cross-validating them needs."""

from fairshift.estimators.classifiers import PaperClassifier, RFLearn1, RFLearn2, load
from fairshift.estimators.folds import PartlyLabelledKFold, keep_whole
from fairshift.estimators.scoring import labelled_scorer

__all__ = ["PaperClassifier", "PartlyLabelledKFold", "RFLearn1", "RFLearn2", "keep_whole", "labelled_scorer", "load"]
