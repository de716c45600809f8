"""A report as its sections need it: each set of rows under its name, and the verdict's metric and limit."""

from collections.abc import Mapping
from dataclasses import dataclass

from fairshift.report import Evaluation, Gaps, Metrics, Report
from fairshift_service.pages.report.strips import Limit, Mark, Series
from fairshift_service.pages.wording import METRICS, ROW_SETS, group_name

MODELS: dict[Series, str] = {
    "plain": "Plain model",
    "naive": "Fair on the sample",
    "model": "This model",
    "old": "Old policy",
}
BESIDE_PLAIN: list[tuple[Series, str]] = [("plain", MODELS["plain"]), ("model", MODELS["model"])]
_ROWS_OF_BASIS = {
    "population": "population",
    "inferred_outcomes": "population",
    "test": "test",
    "reweighted": "weighted_train",
    "shares": "weighted_train",
}


@dataclass(frozen=True, kw_only=True)
class RowSet:
    """One set of rows, with the metrics of the model and of its baselines on it."""

    name: str
    caveat: str
    """How far these rows speak for the population."""
    models: dict[Series, Metrics]

    @property
    def metrics(self) -> Metrics:
        return self.models["model"]

    @property
    def phrase(self) -> str:
        return f"the {self.name.lower()} ({self.caveat})"


def interval_confidence(report: Report) -> float:
    """The level of every interval. The verdict's own is higher where its model was picked from several."""
    return float(report.provenance.spec["confidence"])


class ReportView:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.confidence = interval_confidence(report)
        self.is_ratio = report.criterion == "impact_ratio"
        self.metric = METRICS[report.verdict.metric]
        self.limit = Limit(value=report.verdict.limit, is_floor=self.is_ratio)
        self.warning_codes = {warning.code for warning in report.warnings}
        self.needs_outcomes = report.criterion in ("equal_opportunity", "equalized_odds")
        self.declares_test = bool(report.provenance.spec.get("test_is_population"))
        several = len(report.data.protected) > 1
        self.is_separate = several and report.provenance.spec.get("combine") == "separately"
        self.is_crossed = several and not self.is_separate
        self.has_weights = bool(report.provenance.spec.get("weight"))
        self.infers_groups = any(pair.estimator == "linear" for pair in report.comparisons)
        models: dict[Series, Evaluation] = {
            "plain": report.baselines.unconstrained,
            "naive": report.baselines.fair_on_train,
            "model": report,
        }
        self.row_sets = {
            key: RowSet(
                name=ROW_SETS[key],
                caveat=caveat,
                models={series: each[key] for series, each in models.items() if each[key]},
            )
            for key, caveat in self._caveats().items()
            if report[key]
        }

    @property
    def verdict_rows(self) -> RowSet:
        """The rows that the verdict was measured on."""
        return self._first(_ROWS_OF_BASIS.get(self.report.verdict.basis, "train"), "train")

    @property
    def selection_rate_rows(self) -> RowSet:
        """Selection rates need no outcomes, so the population gives them even where it cannot give the verdict."""
        population = self.row_sets.get("population")
        if self.report.verdict.basis == "reweighted" and population and population.metrics.groups:
            return population
        return self.verdict_rows

    @property
    def labelled_rows(self) -> RowSet:
        """Rows with outcomes; if possible, ones that were not fitted to."""
        return self._first("test", "holdout", "weighted_train", "train")

    @property
    def doubts_test(self) -> bool:
        """The test rows were declared a sample of the population, and a warning speaks against that."""
        if self.report.performance:
            return self.declares_test and self.report.performance.basis != "test"
        return self.declares_test and bool(self.warning_codes & {"test_unlike_population", "test_repeats_training"})

    @property
    def is_for_the_sample(self) -> bool:
        """No bad rate or accuracy is known for the population."""
        return self.report.performance is None or self.report.performance.basis == "training_only"

    @property
    def certifies_criterion(self) -> bool:
        """Format 1 certified the risk difference, whichever criterion was chosen."""
        return self.report.certificate.limit is not None or self.report.criterion == "demographic_parity"

    def disparity(self, metrics: Metrics, series: Series = "model") -> Mark:
        """The criterion's figure as the verdict gives it."""
        if self.is_ratio:
            return Mark(value=metrics.impact_ratio, interval=metrics.impact_ratio_interval, series=series)
        return Mark(value=metrics.disparity, interval=metrics.disparity_interval, series=series)

    def group_name(self, group: Mapping[str, str | None]) -> str:
        """Taken separately, two columns may have a value in common, such as "Other"."""
        return group_name(group) + f" ({', '.join(group)})" * self.is_separate

    def named_gaps(self, metrics: Metrics) -> list[tuple[str, Gaps]]:
        """A column alone counts pairs that the verdict may not, so its gap can be beyond a limit that is met."""
        alone = [(f"Any two groups of {column.name}", column) for column in metrics.by_column]
        return [("The groups that the verdict compares", metrics), *alone]

    def as_metric(self, disparity: float) -> float:
        """For the impact ratio, a report's disparity is one minus the ratio."""
        return 1 - disparity if self.is_ratio else disparity

    def _caveats(self) -> dict[str, str]:
        report = self.report
        test = "declared a sample of the population" if self.declares_test else "not known to stand for the population"
        sample = "the sample, not the population"
        weighted = "the sample, weighted toward the population; weights cannot reach people unlike any of it"
        return {
            "train": sample,
            "holdout": f"not the delivered model; {'the weighted sample' if report.weighted_train else sample}",
            "weighted_train": weighted,
            "population": "all who applied, approved or not"
            if report.swap_set
            else "taken to be like future applicants",
            "test": test + ", but in doubt" * self.doubts_test,
        }

    def _first(self, *keys: str) -> RowSet:
        return next(self.row_sets[key] for key in keys if key in self.row_sets)
