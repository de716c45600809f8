"""All that a model may depend on: the evidence of the loans and of the population, and how it was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.evidence.labels import LabelValues
from fairshift.evidence.overlap import match_rows, placement, shared_rows
from fairshift.evidence.roles import TRAINING
from fairshift.features.encoder import Encoder
from fairshift.features.terms import Terms
from fairshift.features.trends import Trend, find_trends, raw_statistics
from fairshift.numerics.arrays import Bools, Ints
from fairshift.report import Basis, Caution
from fairshift.report.book import Book
from fairshift.spec import USUAL_DECLINED_ODDS, Spec
from fairshift.tables import CellRules


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The test set is not part of it."""

    spec: Spec
    encoder: Encoder
    groups: Groups
    label_values: LabelValues
    train: Evidence
    """The loans that have an outcome, seen or projected."""
    population: Evidence | None
    """Everyone who applies. Where these are the very applicants that the loans were chosen from, they have the old
    decisions and the loans' outcomes, whether they came in the same file or in another."""
    places: Ints
    """Each loan's place among the population rows; −1 for one that is not known to be among them."""
    frame: pl.DataFrame
    """The training file, for columns that describe the selection without being inputs."""
    origins: Ints
    """Each loan's place in `frame`."""
    population_file: pl.DataFrame | None
    """As it was given, if the population came in a file of its own."""
    pending_rows: int
    left_out: list[str]
    """Columns without a role that did not become inputs. A caution gives each one's reason."""
    rules: CellRules
    cautions: list[Caution]
    doubts: tuple[Caution, ...] = ()
    """Cautions that also keep the verdict from claiming fairness."""
    terms: Terms = field(default_factory=Terms)
    """The rules, stated and inferred, and the money."""
    book: Book | None = None
    timing: Sequence[float] = ()
    """Where the loans' ages are known: the share of the bad ones that have gone bad by the end of each month."""

    @property
    def applicants(self) -> Evidence:
        """The rows that stand best for the population: its own, or else the loans."""
        return self.train if self.population is None else self.population

    @property
    def lifelong(self) -> "TrainingData":
        return replace(self, train=self.train.lifelong, population=self.population and self.population.lifelong)

    @property
    def scoring_terms(self) -> Terms:
        """Those that a decision needs."""
        return self.terms if self.spec.objective == "profit" else self.terms.without_money()

    @property
    def grouped_population(self) -> Evidence | None:
        """The population rows, if a gap between groups can be measured on them."""
        return self.population if self.population is not None and self.population.has_groups else None

    @property
    def old_decisions(self) -> Bools | None:
        """Which population rows the old policy approved."""
        return None if self.population is None else self.population.approved

    @property
    def has_lottery(self) -> bool:
        """Some loans with an outcome were approved by lot."""
        return self.train.by_lot is not None and bool(self.train.by_lot.any())

    @cached_property
    def holds_everyone(self) -> bool:
        """Every loan is one of the population rows."""
        return bool((self.places >= 0).all())

    @property
    def basis(self) -> Basis:
        """What a gap between groups rests on, as long as no outcome is inferred."""
        if self.population is not None:
            return "population" if self.population.has_groups and not self.spec.fairness.outcomes else "reweighted"
        if self.spec.population_shares:
            return "shares"
        return "worst_case" if self.spec.guarantee == "worst_case" else "training_only"

    @cached_property
    def trends(self) -> list[Trend]:
        """The direction that the outcomes give each input."""
        train, everyone, curved, among_all = self.train, self.applicants, self.spec.learner != "logistic", None
        if self.old_decisions is not None:
            # The declined count as going bad at their stated multiple of the loans' odds, whatever their inputs.
            good = np.average(train.labels, weights=train.weights)
            odds = self.spec.declined_odds or USUAL_DECLINED_ODDS
            assumed = np.where(self.old_decisions, good, good / (good + odds * (1 - good)))
            labels = np.where(everyone.known, everyone.labels, assumed)
            among_all = raw_statistics(self.encoder, everyone.rows, labels, everyone.weights)
        return find_trends(self.encoder, train.rows, train.labels, train.weights, curved=curved, among_all=among_all)

    @cached_property
    def shared_rows(self) -> sparse.csr_array | None:
        """Shape (population, loans): the chance that two rows are the same applicant."""
        if self.population is None:
            return None
        if self.old_decisions is not None:
            return placement(self.places, len(self.population))
        return shared_rows(*self.train.fingerprints_beside(self.population))

    @cached_property
    def file_places(self) -> Ints:
        """For each row of the training file, a population row that may be the same applicant, or −1."""
        places = np.full(len(self.frame), -1)
        if self.population is None:
            return places
        if self.population_file is None:
            return np.arange(len(self.frame))
        places[self.origins] = match_rows(*self.train.fingerprints_beside(self.population))
        unlabelled = np.setdiff1d(np.arange(len(self.frame)), self.origins)
        free = np.setdiff1d(np.arange(len(self.population)), places)
        if len(unlabelled) and len(free):
            rows = self.encoder.encode(self.frame[unlabelled], table=TRAINING)
            found = match_rows(rows.fingerprints, self.population.rows.fingerprints[free])
            places[unlabelled] = np.where(found >= 0, free[found], -1)
        return places

    @property
    def applicants_frame(self) -> pl.DataFrame:
        """The cells of `applicants`."""
        if self.population is None:
            return self.frame[self.origins]
        return self.frame if self.population_file is None else self.rules.apply(self.population_file)

    def column(self, name: str) -> pl.Series:
        return self.frame[name].gather(self.origins)

    def without(self, loans: Bools, applicants: Bools) -> "TrainingData":
        """Without these loans, and without these population rows as far as they are those of the loans' own time."""
        rest = replace(self, train=self.train.take(~loans), origins=self.origins[~loans], places=self.places[~loans])
        if self.population is None or self.old_decisions is None:
            return rest
        places = np.where(rest.places >= 0, (~applicants).cumsum()[rest.places] - 1, -1)
        return replace(rest, population=self.population.take(~applicants), places=places)
