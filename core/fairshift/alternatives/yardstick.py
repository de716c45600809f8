"""One measure for every candidate: the same unseen rows, and the same view of the declined.

A candidate's own report infers the outcomes of the declined from its own inputs, so one that drops a column would be
judged by another standard. Here they are inferred once, from all rows and all inputs. The estimator is the report's,
over the held-back rows alone; no model was fitted to those, so it needs no correction for optimism.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fairshift.alternatives.gaps import GapRows
from fairshift.alternatives.hold_back import HeldBack, Tables
from fairshift.criteria import CRITERIA
from fairshift.evaluation.performance import DoublyRobust, ModelMargins, SensitivityAnalysis
from fairshift.evidence.prepare import prepare_test
from fairshift.evidence.samples import TrainingData
from fairshift.model import Model
from fairshift.numerics.arrays import Bools, Floats
from fairshift.reject_inference.outcomes import infer_outcomes
from fairshift.report import Audit, Interval
from fairshift.report.search import BadRateBasis, Candidate
from fairshift.spec import Spec
from fairshift.training.forecast import analysis_of
from fairshift.training.plan import make_plan


class Yardstick(ABC):
    spec: Spec
    rows: int
    gap_rows: GapRows

    @abstractmethod
    def margins(self, model: Model) -> ModelMargins: ...

    @abstractmethod
    def analysis(self, margins: ModelMargins) -> tuple[BadRateBasis, SensitivityAnalysis]: ...

    @abstractmethod
    def on_gap_rows(self, margins: ModelMargins) -> Floats: ...

    def widened(self, bad_rate: Interval, selection_rate: float) -> Interval:
        return bad_rate

    def measure(self, model: Model, plain: Model | None) -> dict[str, Any]:
        """The fields of `Candidate` that hold a model's figures."""
        return self._figures(self.margins(model), self.margins(plain) if plain else None)[0]

    def _figures(self, margins: ModelMargins, plain: ModelMargins | None) -> tuple[dict[str, Any], Audit]:
        basis, analysis = self.analysis(margins)
        own = analysis.estimates("bad_rate", margins)
        others = analysis.estimates("bad_rate", plain) if plain else [None] * len(own)
        differences = [a - b if a and b else None for a, b in zip(own, others, strict=True)]
        bad_rate, auc = analysis.summarise(own), analysis.summarise(analysis.estimates("auc", margins))
        rate = min(float(analysis.stated.shares @ (margins.population > 0)), 1.0)
        audit = self.gap_rows.audit(self.spec, self.on_gap_rows(margins) > 0)
        gap, is_ratio = audit.verdict.estimate, CRITERIA[self.spec.criterion].is_ratio
        # An audit knows nothing of the error of selection weights or of inferred outcomes.
        counted = self.gap_rows.are_direct or basis == "training_only"
        figures = {
            "selection_rate": rate,
            "bad_rate": bad_rate and bad_rate.estimate,
            "bad_rate_range": bad_rate and self.widened(bad_rate.range or bad_rate.interval, rate),
            "bad_rate_basis": basis,
            "bad_rate_over_plain": analysis.summarise(differences, least=-1.0),
            "auc": auc and auc.estimate,
            "disparity": 1 - gap if is_ratio and gap is not None else gap,
            "disparity_interval": audit.metrics.disparity_interval if counted else None,
            "comparisons": audit.comparisons if self.gap_rows.are_direct else [],
        }
        return figures, audit


class OnTestRows(Yardstick):
    """For a test set that is a sample of the population, with every outcome."""

    def __init__(self, data: TrainingData, test: pl.DataFrame) -> None:
        self.spec, self.rows, self._sample = data.spec, len(test), prepare_test(data, test)[0]
        labels = self._sample.labels if CRITERIA[data.spec.criterion].outcomes else None
        self.gap_rows = GapRows(
            frame=data.rules.apply(test), weights=self._sample.weights, labels=labels, are_direct=True
        )

    def margins(self, model: Model) -> ModelMargins:
        return ModelMargins(population=_margins(model, self.gap_rows.frame), train=np.empty(0))

    def analysis(self, margins: ModelMargins) -> tuple[BadRateBasis, SensitivityAnalysis]:
        return "test", _counting(self._sample.labels, self._sample.relative_weights, self.spec)

    def on_gap_rows(self, margins: ModelMargins) -> Floats:
        return margins.population


class OnHeldBackRows(Yardstick):
    """Margins are over all rows, and are −∞ on those that were not held back."""

    def __init__(self, data: TrainingData, tables: Tables, held: HeldBack) -> None:
        self._plan = plan = make_plan(data, tables.population)
        self.spec, data = data.spec, plan.data
        self._outcomes = plan.outcomes or infer_outcomes(data, plan.cells)
        self._held_loans, self._loans = held.in_file[data.origins], data.frame[data.origins[held.in_file[data.origins]]]
        self._held, self._applicants = self._held_loans, self._loans  # without population rows, the loans stand in
        if held.in_population is not None:
            everyone = data.frame if tables.population is None else data.rules.apply(tables.population)
            self._held, self._applicants = held.in_population, everyone.filter(held.in_population)
        self.rows = len(self._applicants)
        # The gap is measured as a verdict's is: on the applicants if it can be, and else on the weighted loans.
        self._gap_on_applicants = plan.basis in ("population", "inferred_outcomes")
        self.gap_rows = self._choose_gap_rows()

    def margins(self, model: Model) -> ModelMargins:
        return self._spread(_margins(model, self._applicants), _margins(model, self._loans))

    def analysis(self, margins: ModelMargins) -> tuple[BadRateBasis, SensitivityAnalysis]:
        basis, whole, _ = analysis_of(self._plan, self._outcomes, margins.population > 0)
        return basis, replace(
            whole, stated=self._narrowed(whole.stated), extremes=[*map(self._narrowed, whole.extremes)]
        )

    def on_gap_rows(self, margins: ModelMargins) -> Floats:
        return margins.population[self._held] if self._gap_on_applicants else margins.train[self._held_loans]

    def widened(self, bad_rate: Interval, selection_rate: float) -> Interval:
        """Census lines with no training row: at worst all of their applicants are approved, and go bad."""
        unseen = self._plan.cells.unsupported_share
        if self._plan.data.population is not None or not unseen:
            return bad_rate
        seen = (1 - unseen) * selection_rate
        return bad_rate[0], (bad_rate[1] * seen + unseen) / (seen + unseen)

    def incumbent(self, number: int) -> Candidate | None:
        """The old policy, where its decisions are known."""
        if (old := self._plan.data.old_decisions) is None:
            return None
        sides = np.where(old.approved, 1.0, -1.0)
        on_loans, loans = self._outcomes.on_training_rows(sides, 1.0)[self._held_loans], self._plan.data.train
        figures, audit = self._figures(self._spread(sides[self._held], on_loans), None)
        # Its own loans have outcomes, so nothing need be inferred. It has decisions, and no scores.
        counted = _counting(loans.labels[self._held_loans], loans.relative_weights[self._held_loans], self.spec)
        own = counted.summarise(counted.estimates("bad_rate", ModelMargins(population=on_loans, train=np.empty(0))))
        figures |= {
            "bad_rate": own and own.estimate,
            "bad_rate_range": own and own.interval,
            "bad_rate_basis": "observed",
            "auc": None,
        }
        if self.gap_rows.are_direct:
            figures |= {"verdict": audit.verdict, "warning_codes": sorted({each.code for each in audit.warnings})}
        return Candidate(number=number, kind="incumbent", name="Old policy", changes={}, status="succeeded", **figures)

    def _choose_gap_rows(self) -> GapRows:
        plan, population = self._plan, self._plan.data.population
        needs_outcomes = bool(CRITERIA[self.spec.criterion].outcomes)
        if self._gap_on_applicants and population is not None:
            return GapRows(
                frame=self._applicants,
                weights=None if population.weights is None else population.weights[self._held],
                labels=self._outcomes.labels()[self._held] if needs_outcomes else None,
                are_direct=not needs_outcomes,
            )
        return GapRows(
            frame=self._loans,
            weights=plan.train_weights[self._held_loans],
            labels=plan.data.train.labels[self._held_loans] if needs_outcomes else None,
            are_direct=False,
        )

    def _spread(self, on_applicants: Floats, on_loans: Floats) -> ModelMargins:
        return ModelMargins(population=_placed(on_applicants, self._held), train=_placed(on_loans, self._held_loans))

    def _narrowed(self, whole: DoublyRobust) -> DoublyRobust:
        shares = whole.shares * self._held
        residual_weights = whole.residual_weights * self._held_loans
        return replace(whole, shares=shares / shares.sum(), residual_weights=residual_weights / shares.sum())


def _counting(labels: Floats, weights: Floats, spec: Spec) -> SensitivityAnalysis:
    """For rows that all have an outcome."""
    stated = DoublyRobust.of_labelled_rows(labels, weights)
    return SensitivityAnalysis(stated=stated, extremes=[], confidence=spec.confidence)


def _margins(model: Model, frame: pl.DataFrame) -> Floats:
    return model.policy.margins(model.encoder.encode(frame, table="the rows of the comparison"))


def _placed(values: Floats, where: Bools) -> Floats:
    spread = np.full(len(where), -np.inf)
    spread[where] = values
    return spread
