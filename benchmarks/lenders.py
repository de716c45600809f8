"""Selection as lenders make it: an old scorecard with a hard cut-off, on three public data sets.

The scorecard is a logistic model fitted to rows that are then put aside. In the `hidden` and `lottery` policies it read
columns that the applicants' file lacks. In the `lottery` ones a twentieth of the declined were approved at random.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from benchmarks.scenarios import ROLES, Scenario, read

# The share that the old policy approves, and the columns that it alone may see.
_SOURCES = {
    "adult": (0.3, ["education", "education_num", "capital_gain"]),
    "dutch": (0.5, ["edu_level"]),
    "law": (0.6, ["decile3", "zgpa"]),
}
NAMES = [f"{source}-{kind}" for source in _SOURCES for kind in ("cutoff", "hidden", "lottery")]
_SCORECARD_ROWS, _SCORECARD_C, _APPLICANT_SHARE, _LOTTERY_SHARE = 3_000, 0.05, 0.6, 0.05
_TIE_BREAKING_NOISE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Lender:
    tables: Scenario
    """`train` is the approved, `population` the applicants, and `candidates` those with their true outcomes."""
    applicants: pl.DataFrame
    """Everyone, with an outcome only for the approved."""
    by_lot: pl.Series
    rate: float

    @property
    def spec(self) -> dict[str, Any]:
        return self.tables.spec | {"selection_rate": self.rate}


def build(name: str, seed: int, folder: Path) -> Lender:
    source, _, kind = name.partition("-")
    (label, favourable, protected), (rate, hidden), rng = ROLES[source], _SOURCES[source], np.random.default_rng(seed)
    rows = read(folder, source)
    rows = rows[rng.permutation(len(rows))]
    inputs = rows.drop(label, protected)
    inputs = inputs.to_dummies(inputs.columns if source == "dutch" else pl.selectors.string())
    matrix, good = scale(inputs.to_numpy().astype(float)), (rows[label].cast(pl.String) == favourable).to_numpy()
    scorecard = LogisticRegression(C=_SCORECARD_C, max_iter=300).fit(matrix[:_SCORECARD_ROWS], good[:_SCORECARD_ROWS])
    scores = scorecard.decision_function(matrix) + rng.normal(0, _TIE_BREAKING_NOISE, len(rows))
    approved = scores > np.quantile(scores, 1 - rate)
    by_lot = ~approved & (rng.random(len(rows)) < _LOTTERY_SHARE) & (kind == "lottery")

    rows = rows if kind == "cutoff" else rows.drop(hidden)
    applied = slice(_SCORECARD_ROWS, _SCORECARD_ROWS + int(_APPLICANT_SHARE * (len(rows) - _SCORECARD_ROWS)))
    everyone, booked = rows[applied], pl.Series((approved | by_lot)[applied])
    spec: dict[str, Any] = {"label": label, "positive_label": favourable, "protected": [protected]}
    spec["features"] = rows.drop(label, protected).columns
    if source == "dutch":
        spec["categorical"] = rows.drop(label, protected).columns
    return Lender(
        tables=Scenario(
            train=everyone.filter(booked),
            population=everyone.drop(label),
            test=rows[applied.stop :],
            spec=spec,
            selected_on=[],
            candidates=everyone,
        ),
        applicants=everyone.with_columns(pl.when(booked).then(pl.col(label))),
        by_lot=pl.Series("by_lot", by_lot[applied]),
        rate=rate,
    )
