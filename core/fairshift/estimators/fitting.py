"""The one place where the estimators call on the rest of the library to train."""

from typing import Any

from fairshift.estimators.arguments import FitTables
from fairshift.features.samples import prepare
from fairshift.model import Model
from fairshift.spec import Spec
from fairshift.training.fit import fit, one_thread
from fairshift.training.frontier import frontier, rho_frontier
from fairshift.training.plan import check_method


def fit_model(options: dict[str, Any], tables: FitTables) -> tuple[Model, Any, Any]:
    """The model, its frontier over tolerances and its frontier over rho."""
    spec = Spec.parse(options | {"label": tables.label, "protected": tables.protected})
    resolved = spec.resolve(has_population=tables.population is not None, has_test=False)
    data = prepare(resolved, tables.frame, tables.population)
    check_method(data)
    with one_thread():
        fitted = fit(data, lambda stage, fraction: None)
        points = frontier(fitted.blocks) if spec.frontier else None
        rho_points = rho_frontier(fitted.blocks) if spec.frontier and spec.algorithm == "rflearn2" else None
    document, verdict = fitted.model.document, fitted.model.verdict
    if tables.doubts and verdict.status in ("met", "conditional"):
        verdict = verdict.model_copy(update={"status": "inconclusive", "summary": tables.doubts[0].message})
    update = {"verdict": verdict, "warnings": [*tables.doubts, *document.warnings]}
    return Model(document.model_copy(update=update)), points, rho_points
