"""The tables of a job, checked and encoded."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.features.groups import Groups
from fairshift.features.inputs import TRAINING, fit_inputs, match_columns
from fairshift.features.labels import Classes, encode_labels, find_classes
from fairshift.features.levels import MISSING
from fairshift.numerics.arrays import Bools, Ints
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import column_key, find_column


@dataclass(frozen=True)
class Sample:
    """A set of encoded rows, with their groups and labels where those are known."""

    rows: EncodedRows
    groups: Ints | None = None
    labels: Bools | None = None

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class LabelledSample(Sample):
    groups: Ints
    labels: Bools

    def take(self, rows: Ints) -> "LabelledSample":
        return LabelledSample(self.rows.take(rows), self.groups[rows], self.labels[rows])


@dataclass(frozen=True)
class TrainingData:
    """All that a model may depend on. The test set is not part of it."""

    spec: Spec
    encoder: Encoder
    groups: Groups
    classes: Classes
    train: LabelledSample
    population: Sample | None
    frame: pl.DataFrame
    """The training file, for columns that describe the selection without being inputs."""
    origins: Ints
    """Each training row's place in `frame`."""
    cautions: list[Caution]

    @property
    def holds_everyone(self) -> bool:
        """The population rows are the training file's, so `origins` finds the training rows among them."""
        return self.spec.unlabelled == "unselected"

    def column(self, name: str) -> pl.Series:
        return self.frame[name].gather(self.origins)

    def keeping(self, rows: Ints) -> "TrainingData":
        return replace(self, train=self.train.take(rows), origins=self.origins[rows])


def digest(sample: Sample) -> str:
    """A hash of the values that were used, so one table has one hash however it was saved."""
    total = hashlib.sha256()
    for array in (sample.rows.slots, sample.rows.values, sample.groups, sample.labels):
        if array is not None:
            total.update(np.ascontiguousarray(array).data)
    return f"sha256:{total.hexdigest()}"


def prepare(spec: Spec, frame: pl.DataFrame, population: pl.DataFrame | None) -> TrainingData:
    """Encode the training file and the population rows under a resolved spec."""
    _require_rows(frame, "train", TRAINING)
    spec = match_columns(spec, frame.columns)
    classes = find_classes(frame[spec.label], spec.positive_label, field="label", option="positive_label")
    labels, cautions = encode_labels(frame[spec.label], classes, table=TRAINING)
    origins = np.flatnonzero(labels != MISSING)
    cautions += _check_unlabelled(spec, labels)
    protected = [frame[name] for name in spec.protected]
    groups = Groups.fit([series.gather(origins) for series in protected], table=TRAINING)
    encoder, rows, left_out = fit_inputs(frame, spec, origins)
    train = LabelledSample(
        rows if len(origins) == len(rows) else rows.take(origins),
        groups.encode([series.gather(origins) for series in protected], table=TRAINING),
        labels[origins] == 1,
    )
    everyone = None
    if spec.unlabelled == "unselected":
        everyone = Sample(rows, groups.encode(protected, table=TRAINING))
    elif population is not None:
        everyone = _population(population, encoder, groups)
    return TrainingData(spec, encoder, groups, classes, train, everyone, frame, origins, cautions + left_out)


def prepare_test(data: TrainingData, frame: pl.DataFrame) -> tuple[LabelledSample, list[Caution]]:
    table = "the test data"
    _require_rows(frame, "test", table)
    label = frame[find_column(frame.columns, data.spec.label, field="test", table=table)]
    labels, cautions = encode_labels(label, data.classes, table=table)
    if (labels == MISSING).any():
        row = int(np.argmax(labels == MISSING)) + 1
        message = f"Row {row} of {table} has no {label.name!r}. Every test row needs a label: take such rows out."
        raise InputError("missing_label", message, field="test", row=row)
    protected = [frame[find_column(frame.columns, name, field="test", table=table)] for name in data.groups.columns]
    with _naming(table):
        rows = data.encoder.encode(frame, table=table)
    return LabelledSample(rows, data.groups.encode(protected, table=table), labels == 1), cautions


def _population(frame: pl.DataFrame, encoder: Encoder, groups: Groups) -> Sample:
    table = "the population"
    _require_rows(frame, "population", table)
    with _naming(table):
        rows = encoder.encode(frame, table=table)
    if set(map(column_key, frame.columns)).isdisjoint(map(column_key, groups.columns)):
        return Sample(rows)
    protected = [frame[find_column(frame.columns, name, field="population", table=table)] for name in groups.columns]
    codes = groups.encode(protected, table=table)
    if len(np.unique(codes[codes < groups.count])) < 2:
        message = (
            "The population holds fewer than two groups. Give rows of every group, or take the protected columns out "
            "of it if they are not known."
        )
        raise InputError("one_group", message, field="population")
    return Sample(rows, codes)


def _check_unlabelled(spec: Spec, labels: Ints) -> list[Caution]:
    count = int((labels == MISSING).sum())
    if count and spec.unlabelled == "refuse":
        row = int(np.argmax(labels == MISSING)) + 1
        message = (
            f"{count:,} training rows have no {spec.label!r}, the first in row {row}. Set unlabelled to "
            '"unselected" if the file holds everyone and only the selected have an outcome, or to "drop".'
        )
        raise InputError("missing_label", message, field="unlabelled", row=row)
    if not count and spec.unlabelled == "unselected":
        # Taking a file of the approved for the whole population would give a false `met`.
        message = (
            f'unlabelled is "unselected", but every row has a {spec.label!r}, so the file does not hold the '
            "unselected. Add them with an empty label, or leave unlabelled out."
        )
        raise InputError("no_unselected_rows", message, field="unlabelled")
    if count and spec.unlabelled == "drop":
        message = f"{count:,} training rows have no label and were left out."
        remedy = 'If they are applicants who were turned down, set unlabelled to "unselected".'
        return [Caution(code="unlabelled_dropped", message=message, remedy=remedy, column=spec.label)]
    return []


def _require_rows(frame: pl.DataFrame, field: str, table: str) -> None:
    if frame.is_empty():
        raise InputError("no_rows", f"There are no rows in {table}.", field=field)


@contextmanager
def _naming(table: str) -> Iterator[None]:
    """Say which of a job's tables a bad cell is in."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        raise InputError(error.code, f"In {table}: {error.message}", field=error.field, row=error.row) from None
