"""Sets of encoded rows, and all that a model may depend on."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from fairshift.evidence.groups import Groups
from fairshift.evidence.labels import LabelValues
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows, Hashes, mix
from fairshift.features.trends import Trend, find_trends, raw_statistics
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.report import Caution
from fairshift.spec import USUAL_DECLINED_ODDS, Spec
from fairshift.tables import CellRules


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Encoded rows, with whatever else is known of them."""

    rows: EncodedRows
    groups: Ints | None = None
    attributes: Ints | None = None
    chances: Floats | None = None
    """These three are as in `GroupedRows`."""
    labels: Floats | None = None
    """The chance of a favourable outcome: 0 or 1 where it was observed, in between where it was inferred."""
    weights: Floats | None = None
    """Sampling weights: how many applicants each row stands for. None means one each."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints) -> Self:
        arrays = {name: getattr(self, name) for name in ("groups", "attributes", "chances", "labels", "weights")}
        taken = {name: array[rows] for name, array in arrays.items() if array is not None}
        return replace(self, rows=self.rows.take(rows), **taken)

    @cached_property
    def relative_weights(self) -> Floats:
        """The sampling weights, scaled to average 1. Rounding keeps their unit from leaving a trace in a model."""
        if self.weights is None:
            return np.ones(len(self))
        return np.asarray((self.weights / self.weights.mean()).astype(np.float32), np.float64)

    @property
    def uneven_weights(self) -> Floats | None:
        """`relative_weights`, or None where the rows have no sampling weights."""
        return None if self.weights is None else self.relative_weights

    def labelled(self, labels: Floats) -> "LabelledSample":
        own = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "labels"}
        return LabelledSample(**own, labels=labels)

    def fingerprints(self, *, with_groups: bool) -> Hashes:
        if with_groups and self.groups is not None:
            return mix(self.rows.fingerprints, self.groups)
        return self.rows.fingerprints


@dataclass(frozen=True, kw_only=True)
class LabelledSample(Sample):
    groups: Ints = field()
    labels: Floats = field()


@dataclass(frozen=True, kw_only=True)
class OldDecisions:
    """What the old policy did with each population row."""

    approved: Bools
    by_lot: Bools
    """Declined, and then approved at random."""
    places: Ints
    """Each training row's place among the population rows; −1 for one that is not among them."""


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """All that a model may depend on. The test set is not part of it."""

    spec: Spec
    encoder: Encoder
    groups: Groups
    label_values: LabelValues
    train: LabelledSample
    """The rows whose outcome was observed."""
    population: Sample | None
    old_decisions: OldDecisions | None
    """Known where the population rows are the very applicants that the training rows were selected from."""
    frame: pl.DataFrame
    """The training file, for columns that describe the selection without being inputs."""
    origins: Ints
    """Each training row's place in `frame`."""
    pending_rows: int
    left_out: list[str]
    """Columns without a role that did not become inputs. A caution gives each one's reason."""
    rules: CellRules
    cautions: list[Caution]
    doubts: list[Caution]
    """Cautions that also keep the verdict from claiming fairness."""

    @property
    def holds_everyone(self) -> bool:
        """The population rows are the training file's, so `origins` finds the training rows among them."""
        return self.spec.unlabelled == "unselected"

    @cached_property
    def trends(self) -> list[Trend]:
        """The direction that the outcomes give each input."""
        train, curved = self.train, self.spec.learner != "logistic"
        among_all, everyone, old = None, self.population, self.old_decisions
        if everyone is not None and old is not None:
            # The declined count as going bad at their stated multiple of the loans' odds, whatever their inputs.
            good = np.average(train.labels, weights=train.weights)
            odds = self.spec.declined_odds or USUAL_DECLINED_ODDS
            labels = np.where(old.approved, good, good / (good + odds * (1 - good)))
            labels[old.places[old.places >= 0]] = train.labels[old.places >= 0]
            among_all = raw_statistics(self.encoder, everyone.rows, labels, everyone.weights)
        return find_trends(self.encoder, train.rows, train.labels, train.weights, curved=curved, among_all=among_all)

    @property
    def spec_for_refit(self) -> Spec:
        """For a fit to some of the rows, which on their own might speak for or against other inputs."""
        if self.spec.features is not None:
            return self.spec
        inputs = {"ignore": [*self.spec.ignore, *self.left_out], "allow_inputs": self.encoder.names}
        return self.spec.model_copy(update=inputs | {"reason_codes": {}})  # they may name a constant that is left out

    def column(self, name: str) -> pl.Series:
        return self.frame[name].gather(self.origins)

    def keeping(self, rows: Ints) -> "TrainingData":
        """With only these training rows. The others stay among the applicants, as loans without an outcome."""
        old = self.old_decisions and replace(self.old_decisions, places=self.old_decisions.places[rows])
        return replace(self, train=self.train.take(rows), origins=self.origins[rows], old_decisions=old)


def digest(sample: Sample) -> str:
    """A hash of the values that were used, so one table has one hash however it was saved."""
    total = hashlib.sha256()
    labels = None if sample.labels is None else sample.labels == 1
    for array in (sample.rows.slots, sample.rows.values, sample.groups, labels, sample.chances, sample.weights):
        if array is not None:
            total.update(np.ascontiguousarray(array).data)
    return f"sha256:{total.hexdigest()}"
