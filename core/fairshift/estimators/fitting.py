"""The one place where the estimators call on the rest of the library to train."""

from typing import Any

from fairshift.estimators.arguments import FitTables
from fairshift.model import Model
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables


def fit_model(options: dict[str, Any], tables: FitTables) -> tuple[Model, Any, Any]:
    """The model, its frontier over tolerances and its frontier over rho."""
    spec = Spec.parse(options | {"label": tables.label, "protected": tables.protected})
    model = fit_tables(spec, tables.frame, tables.population, doubts=tables.doubts).model
    return model, model.document.frontier, model.document.rho_frontier
