"""A report's sets of rows, and how far each may speak for the population."""

from dataclasses import dataclass

from fairshift.report import Evaluation, Metrics, Report
from fairshift_service.pages.report.strips import Limit, Mark, Series

MODELS: dict[Series, str] = {"plain": "Plain model", "naive": "Fair on the sample", "model": "This model"}
_OF_BASIS = {"population": "population", "test": "test", "reweighted": "weighted_train", "shares": "weighted_train"}


@dataclass(frozen=True)
class Block:
    """One set of rows, with the figures of this model and of its baselines."""

    name: str
    standing: str
    """What these rows are to the population."""
    models: dict[Series, Metrics]

    @property
    def own(self) -> Metrics:
        return self.models["model"]

    @property
    def phrase(self) -> str:
        return f"the {self.name.lower()} ({self.standing})"


class Evidence:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.is_ratio = report.criterion == "impact_ratio"
        self.limit = Limit(report.verdict.limit, is_floor=self.is_ratio)
        self.warned = {warning.code for warning in report.warnings}
        declared = bool(report.provenance.spec.get("test_is_population"))
        trusted = declared and not self.warned & {"test_unlike_population", "test_repeats_training"}
        test = "declared a sample of the population" if declared else "not known to stand for the population"
        estimate = "an estimate for the population, if the weights are right"
        sample = "the sample, not the population"
        standings = {
            "train": ("Training rows", sample),
            "holdout": ("Held-out rows", f"a separate fit; {estimate if report.weighted_train else sample}"),
            "weighted_train": ("Reweighted training rows", estimate),
            "population": ("Population rows", "given as the population"),
            "test": ("Test rows", test + (", but see the warnings" if declared != trusted else "")),
        }
        models: dict[Series, Evaluation] = {
            "plain": report.baselines.unconstrained,
            "naive": report.baselines.fair_on_train,
            "model": report,
        }
        self.blocks = {
            key: Block(name, standing, {series: each[key] for series, each in models.items() if each[key]})
            for key, (name, standing) in standings.items()
            if report[key]
        }

    @property
    def judged(self) -> Block:
        """The rows that the verdict was measured on."""
        return self._first(_OF_BASIS.get(self.report.verdict.basis, "train"), "train")

    @property
    def for_groups(self) -> Block:
        """Selection rates need no outcomes, so the population gives them even where it cannot give the verdict."""
        population = self.blocks.get("population")
        direct = self.report.verdict.basis == "reweighted" and population and population.own.groups
        return self.blocks["population"] if direct else self.judged

    @property
    def for_accuracy(self) -> Block:
        """Rows that the fit did not see, and of those the nearest to the population."""
        return self._first("test", "holdout", "weighted_train", "train")

    def disparity(self, metrics: Metrics, series: Series = "model") -> Mark:
        """The criterion's figure as the verdict gives it."""
        if self.is_ratio:
            return Mark(metrics.impact_ratio, metrics.impact_ratio_interval, series)
        return Mark(metrics.disparity, metrics.disparity_interval, series)

    def _first(self, *keys: str) -> Block:
        return next(self.blocks[key] for key in keys if key in self.blocks)
