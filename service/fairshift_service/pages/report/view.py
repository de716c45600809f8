"""A report or an audit as its sections need it: each set of rows under its name, and the criterion with its limit."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fairshift.criteria import BY_METRIC, PARITY
from fairshift.report import Audit, Caution, Comparison, Evaluation, Metrics, Report, Verdict
from fairshift.reporting.cautions import about_losses, about_money
from fairshift.wording import say
from fairshift_service.pages.report.content import Limit
from fairshift_service.pages.report.strips import Mark, Series
from fairshift_service.pages.wording import group_name, level, within

MODELS: dict[Series, str] = {
    "plain": "Plain model",
    "model": "This model",
    "old": "Old policy",
}
BESIDE_PLAIN: list[tuple[Series, str]] = [("plain", MODELS["plain"]), ("model", MODELS["model"])]
ROW_SETS = {
    "train": "Training rows",
    "holdout": "Held-out rows of another fit",
    "weighted_train": "Reweighted training rows",
    "population": "Population rows",
    "test": "Test rows",
}
_ROWS_OF_BASIS = {
    "population": "population",
    "inferred_outcomes": "population",
    "test": "test",
    "reweighted": "weighted_train",
    "shares": "weighted_train",
}


class RowSet(NamedTuple):
    """One set of rows, with the metrics of the model and of any plain model on it."""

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


class Judged(NamedTuple):
    """Decisions of which no more is known than how they treat the groups."""

    verdict: Verdict
    comparisons: list[Comparison]
    rules: tuple[()] = ()
    warnings: Sequence[Caution] = ()


class View:
    """What a report and an audit have in common. A section that reads no more than this serves both."""

    verdict_rows: RowSet
    """The rows that the verdict was measured on."""
    selection_rate_rows: RowSet
    """Selection rates need no outcomes, so the population gives them even where it cannot give the verdict."""
    error_rows: RowSet
    """The rows whose error rates are given by group."""

    def __init__(
        self,
        record: Report | Audit | Judged,
        spec: Mapping[str, Any],
        protected: Sequence[str],
        *,
        separately: bool,
        horizon: int | None,
    ) -> None:
        self.verdict, self.comparisons, self.spec, self.protected = record.verdict, record.comparisons, spec, protected
        self.rules = record.rules
        self.criterion = BY_METRIC[self.verdict.metric]
        self.metric = self.criterion.metric_title
        self.limit = Limit(self.verdict.limit, is_floor=self.criterion.is_ratio)
        # The level of every interval. The verdict's own is higher where its model was picked from several.
        self.confidence: float = spec.get("confidence") or self.verdict.confidence
        self.level = level(self.confidence)
        self.horizon, self.within = horizon, within(horizon)
        # A finding for a section whose bad rates are too many to say so one by one.
        self.about_horizon = [f"A loan counts as bad if it goes bad{self.within}."] if horizon else []
        self.warnings = record.warnings
        # With those that the figures call for, which an earlier release did not raise.
        self.warning_codes = {warning.code for warning in record.warnings}
        if any(self.is_failing(pair) for pair in self.comparisons if not pair.constrained):
            self.warning_codes.add("group_beyond_limit")
        code, uncovered = "group_may_be_beyond_limit", (pair for pair in self.comparisons if not pair.constrained)
        if code not in self.warning_codes and any(map(self._may_be_failing, uncovered)):
            reservations = self.verdict.reservations | {code: say(f"{code}.reservation", is_real=True)}
            self.verdict = self.verdict.model_copy(update={"reservations": reservations})
        self.is_separate = len(protected) > 1 and separately
        self.is_crossed = len(protected) > 1 and not separately
        self.infers_groups = any(pair.estimator == "linear" for pair in self.comparisons)

    def disparity(self, metrics: Metrics, series: Series = "model") -> Mark:
        """The criterion's figure as the verdict gives it."""
        if self.criterion.is_ratio:
            return Mark(metrics.impact_ratio, metrics.impact_ratio_interval, series)
        return Mark(metrics.disparity, metrics.disparity_interval, series)

    def is_beyond(self, disparity: float | None) -> bool:
        return disparity is not None and disparity > self.criterion.disparity(self.limit.value)

    def gap_of(self, pair: Comparison) -> float | None:
        """A pair has no figure for a criterion that needs outcomes, only its status."""
        if self.criterion.outcomes or pair.impact_ratio is None:
            return None
        return 1 - pair.impact_ratio if self.criterion.is_ratio else pair.risk_difference

    def _may_be_failing(self, pair: Comparison) -> bool:
        """Its gap is real, and is measured beyond the limit."""
        is_real = pair.risk_difference_interval is not None and pair.risk_difference_interval[0] > 0
        return is_real and pair.status == "inconclusive" and self.is_beyond(self.gap_of(pair))

    def is_failing(self, pair: Comparison) -> bool:
        """It is shown to be beyond the limit. A small group can be so by being far ahead, which does it no harm."""
        return pair.status == "not_met" and (bool(self.criterion.outcomes) or (pair.risk_difference or 0) > 0)

    def group_name(self, group: Mapping[str, str | None]) -> str:
        """Taken separately, two columns may have a value in common, such as "Other"."""
        return f"{group_name(group)} ({', '.join(group)})" if self.is_separate else group_name(group)


class AuditView(View):
    def __init__(self, audit: Audit, spec: Mapping[str, Any]) -> None:
        """`spec` may lack the options that were not given, so the way of grouping is read off the groups."""
        columns = [each.group.keys() for each in audit.metrics.groups]
        protected = list(dict.fromkeys(name for names in columns for name in names))
        separately = all(len(names) == 1 for names in columns)
        super().__init__(audit, spec, protected, separately=separately, horizon=audit.horizon)
        self.audit = audit
        caveat = "a selection" if spec.get("is_population") is False else "given as a fair sample of the applicants"
        self.verdict_rows = self.selection_rate_rows = RowSet("Audited rows", caveat, {"model": audit.metrics})
        self.error_rows = self.verdict_rows
        if audit.with_outcomes:
            self.error_rows = RowSet("Loans with an outcome", "a selection", {"model": audit.with_outcomes})


class ReportView(View):
    def __init__(self, report: Report) -> None:
        spec, basis, performance = report.provenance.spec, report.verdict.basis, report.performance
        separately = spec.get("combine") == "separately"
        super().__init__(report, spec, report.data.protected, separately=separately, horizon=spec.get("horizon"))
        self.report = report
        self.warning_codes.update(each.code for each in (about_money(report.money) if report.money else ()))
        self._add_surely_worse()
        self.is_for_profit = spec.get("objective") == "profit"
        most_odds = report.bad_rate.most_odds if report.bad_rate else None
        # How the declined do at the far end of a range.
        self.at_worst = f"having {most_odds:g} times their odds of going bad" if most_odds else "all going bad"
        # Inferred outcomes rest on the lottery if there is one, and else on the assumed odds.
        self.has_lottery = bool(report.risk.basis == "random_approvals" if report.risk else spec.get("random_approval"))
        self.declares_test = bool(spec.get("test_is_population"))
        # The test rows were declared a sample of the population, and a warning speaks against that.
        against_test = self.warning_codes & {"test_unlike_population", "test_repeats_training"}
        self.doubts_test = self.declares_test and (performance.basis != "test" if performance else bool(against_test))
        # No bad rate or accuracy is known for the population.
        self.is_for_the_sample = performance is None or performance.basis == "training_only"
        # Format 1 certified the risk difference, whichever criterion was chosen.
        self.certifies_criterion = report.certificate.limit is not None or self.criterion is PARITY

        # A stress test of the weights says nothing of a verdict that was counted on the population.
        self.needs_certificate = basis in ("reweighted", "shares", "worst_case", "training_only")

        self.row_sets = {key: self._row_set(key, caveat) for key, caveat in self._caveats().items() if report[key]}
        self.verdict_rows = self.selection_rate_rows = self._first(_ROWS_OF_BASIS.get(basis, "train"), "train")
        if basis == "reweighted" and report.population and report.population.groups:
            self.selection_rate_rows = self.row_sets["population"]
        # Rows with outcomes; if possible, ones that were not fitted to.
        self.error_rows = self._first("test", "holdout", "weighted_train", "train")
        if self.criterion.outcomes:
            self.error_rows = self.row_sets["train"] if basis == "inferred_outcomes" else self.verdict_rows

    def _add_surely_worse(self) -> None:
        """An earlier release said "may be worse", or nothing, where even the best case is."""
        report, old = self.report, self.report.incumbent
        if report.bad_rate is None or old is None or report.population is None:
            return
        approved, trade = report.population.selection_rate or 0, report.against_incumbent
        for found in about_losses(report.bad_rate, approved, old.bad_outcome_rate, trade, at_random=1.0):
            if found.reservation and not any(each.reservation for each in self.warnings if each.code == found.code):
                self.warnings = [found, *(each for each in self.warnings if each.code != found.code)]
                self.warning_codes.add(found.code)
                reservations = self.verdict.reservations | {found.code: found.reservation}
                self.verdict = self.verdict.model_copy(update={"reservations": reservations})

    def _row_set(self, key: str, caveat: str) -> RowSet:
        models: dict[Series, Evaluation] = {"plain": self.report.baselines.unconstrained, "model": self.report}
        return RowSet(ROW_SETS[key], caveat, {series: each[key] for series, each in models.items() if each[key]})

    def _caveats(self) -> dict[str, str]:
        sample = "the sample, not the population"
        weighted = "the sample, weighted toward the population; weights cannot reach people unlike any of it"
        test = "declared a sample of the population" if self.declares_test else "not known to stand for the population"
        everyone = "all who applied, approved or not" if self.report.swap_set else "taken to be like future applicants"
        return {
            "train": sample,
            "holdout": f"not the delivered model; {'the weighted sample' if self.report.weighted_train else sample}",
            "weighted_train": weighted,
            "population": everyone,
            "test": f"{test}, but in doubt" if self.doubts_test else test,
        }

    def _first(self, *keys: str) -> RowSet:
        return next(self.row_sets[key] for key in keys if key in self.row_sets)
