"""The gap between groups on the rows of the comparison, as an audit of the decisions finds it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshift.audit import DecisionAuditSpec, audit_decisions
from fairshift.evidence.roles import probability_columns
from fairshift.numerics.arrays import Bools, Floats
from fairshift.report import Audit
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import column_key

_DECISION, _OUTCOME, _WEIGHT = "decision of the candidate", "outcome of the loan", "weight of the row"


@dataclass(frozen=True, kw_only=True)
class GapRows:
    """Rows that stand for the population, once weighted."""

    frame: pl.DataFrame
    weights: Floats | None
    labels: Floats | None
    """For a criterion that needs outcomes: 0 or 1 where one was observed, and its chance where it was inferred."""
    are_direct: bool
    """They are rows of the population itself, and nothing of them was inferred."""

    @property
    def has_inferred_outcomes(self) -> bool:
        return self.labels is not None and not np.isin(self.labels, (0, 1)).all()

    def audit(self, spec: Spec, approved: Bools) -> Audit:
        options = _review_options(spec)
        wanted = set(map(column_key, [*spec.protected, *probability_columns(spec)]))
        rows = self.frame.select(column for column in self.frame if column_key(column.name) in wanted)
        rows, weights = rows.with_columns(pl.Series(_DECISION, approved)), self.weights
        if self.labels is not None and self.has_inferred_outcomes:
            # A row counts as a good loan and as a bad one, each by its chance.
            rows = pl.concat([rows.with_columns(pl.lit(good).alias(_OUTCOME)) for good in (True, False)])
            weights = np.append(self.labels, 1 - self.labels) * (1 if weights is None else np.tile(weights, 2))
        elif self.labels is not None:
            rows = rows.with_columns(pl.Series(_OUTCOME, self.labels == 1))
        if weights is not None:
            rows = rows.with_columns(pl.Series(_WEIGHT, weights))
        named = {"label": None if self.labels is None else _OUTCOME, "weight": None if weights is None else _WEIGHT}
        asked = options | named | {"decision": _DECISION, "is_population": self.are_direct}
        return audit_decisions(rows, DecisionAuditSpec.parse(asked))


def _review_options(spec: Spec) -> dict[str, object]:
    """The spec's criterion and groups. Monitored columns and periods enter no verdict, and are left to the reports."""
    applied, protected = spec.as_applied(), set(map(column_key, spec.protected))
    options = {name: applied[name] for name in applied.keys() & ReviewOptions.model_fields.keys() - {"monitor", "time"}}
    for option in ("reference", "bands", "group_probabilities"):
        options[option] = {name: value for name, value in options[option].items() if column_key(name) in protected}
    return options | {"protected": spec.protected}
