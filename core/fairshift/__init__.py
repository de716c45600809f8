"""Classifiers that stay fair on the population although their training data was a biased sample of it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairshift.alternatives.run import search
    from fairshift.audit import DecisionAuditSpec, audit_decisions, audit_model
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
_HOMES = {
    "alternatives.run": ("search",),
    "audit": ("DecisionAuditSpec", "audit_decisions", "audit_model"),
    "errors": ("FairshiftWarning", "InputError"),
    "estimators": (
        "PaperClassifier",
        "PartlyLabelledKFold",
        "RFLearn1",
        "RFLearn2",
        "keep_whole",
        "labelled_scorer",
        "load",
    ),
    "model": ("Model",),
    "training.job": ("train",),
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line and a process that only scores do not wait for scikit-learn.
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fairshift.{home}"), name)
    raise AttributeError(f"module 'fairshift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
