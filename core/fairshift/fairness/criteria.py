"""Fairness criteria. Each crosses some events with the groups, and compares the groups' rates within each event."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairshift.numerics.arrays import Floats

Metric = Literal["risk_difference", "equal_opportunity_difference", "equalized_odds_difference", "impact_ratio"]


@dataclass(frozen=True, kw_only=True)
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

    def membership(self, rows: int, labels: Floats | None) -> Floats:
        """Shape (events, rows): the chance that each row is in each event. Without labels none is known to be."""
        if not self.outcomes:
            return np.ones((1, rows))
        if labels is None:
            return np.zeros((self.events, rows))
        return np.array([labels if favourable else 1 - labels for favourable in self.outcomes])

    def limit(self, tolerance: float, min_ratio: float) -> float:
        """The largest disparity that is fair."""
        return round(1 - min_ratio, 12) if self.is_ratio else tolerance

    def shown(self, disparity: float) -> float:
        """A disparity as the criterion's metric states it."""
        return round(1 - disparity, 12) if self.is_ratio else disparity


PARITY = Criterion(metric="risk_difference", phrase="approval rates")
CRITERIA = {
    "demographic_parity": PARITY,
    "equal_opportunity": Criterion(
        metric="equal_opportunity_difference", phrase="true positive rates", outcomes=(True,)
    ),
    "equalized_odds": Criterion(
        metric="equalized_odds_difference", phrase="true or false positive rates", outcomes=(True, False)
    ),
    "impact_ratio": Criterion(metric="impact_ratio", phrase="approval rates", is_ratio=True),
}
