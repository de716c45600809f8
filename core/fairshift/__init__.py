"""Classifiers that stay fair on the population although their training data was a biased sample of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairshift.alternatives.run import search
    from fairshift.audit import audit_decisions, audit_model
    from fairshift.audit_spec import DecisionAuditSpec
    from fairshift.errors import FairshiftWarning, InputError
    from fairshift.estimators import (
        PaperClassifier,
        PartlyLabelledKFold,
        RFLearn1,
        RFLearn2,
        keep_whole,
        labelled_scorer,
        load,
    )
    from fairshift.model import Model
    from fairshift.training.job import train

__all__ = [
    "DecisionAuditSpec",
    "FairshiftWarning",
    "InputError",
    "Model",
    "PaperClassifier",
    "PartlyLabelledKFold",
    "RFLearn1",
    "RFLearn2",
    "audit_decisions",
    "audit_model",
    "keep_whole",
    "labelled_scorer",
    "load",
    "search",
    "train",
]
# The module of each name that is not about estimators.
_HOMES = {
    "DecisionAuditSpec": "audit_spec",
    "FairshiftWarning": "errors",
    "InputError": "errors",
    "Model": "model",
    "audit_decisions": "audit",
    "audit_model": "audit",
    "search": "alternatives.run",
    "train": "training.job",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line and a process that only scores do not wait for scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module 'fairshift' has no attribute {name!r}")
    return getattr(import_module(f"fairshift.{_HOMES.get(name, 'estimators')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
