"""Fairness criteria. Each crosses some events with the groups, and compares the groups' rates within each event."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairshift.numerics.arrays import Bools, Ints

Metric = Literal["risk_difference", "equal_opportunity_difference", "equalized_odds_difference", "impact_ratio"]


@dataclass(frozen=True)
class Criterion:
    metric: Metric
    phrase: str
    """What is compared, for a sentence."""
    outcomes: tuple[bool, ...] = ()
    """The label of each event. With none, the one event is all rows."""
    is_ratio: bool = False
    """The disparity is one minus the lowest rate over the highest, in place of their difference."""

    @property
    def events(self) -> int:
        return len(self.outcomes) or 1

    def slices(self, groups: Ints, count: int, labels: Bools | None) -> Ints:
        """Each row's slice, `event · count + group`; `events · count` for a row that is in none."""
        outside = self.events * count
        slices = np.full(len(groups), outside) if self.outcomes else groups
        for event, outcome in enumerate(self.outcomes):
            slices = np.where((labels == outcome) & (groups < count), event * count + groups, slices)
        return slices

    def limit(self, tolerance: float, min_ratio: float) -> float:
        """The largest disparity that is fair."""
        return round(1 - min_ratio, 12) if self.is_ratio else tolerance

    def shown(self, disparity: float) -> float:
        """A disparity as the criterion's metric states it."""
        return round(1 - disparity, 12) if self.is_ratio else disparity


PARITY = Criterion("risk_difference", "approval rates")
RATIO = Criterion("impact_ratio", "approval rates", is_ratio=True)
CRITERIA = {
    "demographic_parity": PARITY,
    "equal_opportunity": Criterion("equal_opportunity_difference", "true positive rates", (True,)),
    "equalized_odds": Criterion("equalized_odds_difference", "true or false positive rates", (True, False)),
    "impact_ratio": RATIO,
}
