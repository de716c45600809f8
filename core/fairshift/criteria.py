"""Fairness criteria. Each crosses some events with the groups, and compares the groups' rates within each event.

The solver and the verdict work with a *disparity*, which is 0 where the groups are treated alike and has an upper
limit. People read the criterion's *metric*: the same number for a difference, and one minus it for a ratio.
"""

from dataclasses import dataclass
from typing import Any, Literal

CriterionName = Literal["demographic_parity", "equal_opportunity", "equalized_odds", "impact_ratio"]
Metric = Literal["risk_difference", "equal_opportunity_difference", "equalized_odds_difference", "impact_ratio"]

_DECIMALS = 12  # so that 1 − 0.8 is 0.2


@dataclass(frozen=True, kw_only=True)
class Criterion:
    title: str
    meaning: str
    metric: Metric
    metric_title: str
    metric_meaning: str
    phrase: str
    """What is compared, for a sentence."""
    outcomes: tuple[bool, ...] = ()
    """The label of each event. With none, the one event is all rows."""
    is_ratio: bool = False
    """The metric is the lowest rate over the highest, in place of their difference, so more is fairer."""

    @property
    def events(self) -> int:
        return len(self.outcomes) or 1

    @property
    def limit_option(self) -> str:
        """The option of a spec that holds the metric's limit."""
        return "min_ratio" if self.is_ratio else "tolerance"

    @property
    def side(self) -> str:
        """Where a fair metric lies, of its limit."""
        return "at least" if self.is_ratio else "at most"

    @property
    def bound_title(self) -> str:
        """The confidence bound that a verdict holds against the limit."""
        return "Lower bound" if self.is_ratio else "Upper bound"

    def shown(self, disparity: float) -> float:
        """A disparity as the metric states it."""
        return round(1 - disparity, _DECIMALS) if self.is_ratio else disparity

    def disparity(self, shown: float) -> float:
        """The inverse of `shown`."""
        return self.shown(shown)

    def as_json(self) -> dict[str, Any]:
        """For a page's scripts."""
        return vars(self) | {name: getattr(self, name) for name in ("limit_option", "side", "bound_title")}


PARITY = Criterion(
    title="Demographic parity",
    meaning="Groups get the favourable decision equally often.",
    metric="risk_difference",
    metric_title="Risk difference",
    metric_meaning="the largest gap between groups in the share of favourable decisions",
    phrase="approval rates",
)
CRITERIA: dict[str, Criterion] = {
    "demographic_parity": PARITY,
    "equal_opportunity": Criterion(
        title="Equal opportunity",
        meaning="Among people with a favourable outcome, groups get the favourable decision equally often.",
        metric="equal_opportunity_difference",
        metric_title="Opportunity gap",
        metric_meaning="the largest gap between groups in true positive rate",
        phrase="true positive rates",
        outcomes=(True,),
    ),
    "equalized_odds": Criterion(
        title="Equalized odds",
        meaning="Among people with the same outcome, groups get the favourable decision equally often.",
        metric="equalized_odds_difference",
        metric_title="Odds gap",
        metric_meaning="the largest gap between groups in true or false positive rate",
        phrase="true or false positive rates",
        outcomes=(True, False),
    ),
    "impact_ratio": Criterion(
        title="Impact ratio",
        meaning="The lowest group's selection rate is close to the highest group's.",
        metric="impact_ratio",
        metric_title="Impact ratio",
        metric_meaning="the lowest group's selection rate over the highest group's",
        phrase="approval rates",
        is_ratio=True,
    ),
}
# A verdict names its metric, and not its criterion.
BY_METRIC: dict[str, Criterion] = {criterion.metric: criterion for criterion in CRITERIA.values()}
