"""The tables of a job, checked and encoded."""

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.features.encoder import Encoder
from fairshift.features.groups import Groups
from fairshift.features.inputs import fit_inputs, naming_table
from fairshift.features.labels import FAVOURABLE, PENDING, doubt_favourable, encode_labels, find_label_values
from fairshift.features.levels import MISSING
from fairshift.features.old_decisions import match_old_decisions, read_old_decisions
from fairshift.features.roles import POPULATION, TRAINING, match_columns
from fairshift.features.rows import EncodedRows
from fairshift.features.samples import LabelledSample, Sample, TrainingData
from fairshift.numerics.arrays import Ints
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import CellRules, column_key, find_column

TEST = "the test data"


def prepare(
    spec: Spec,
    frame: pl.DataFrame,
    population: pl.DataFrame | None,
    rules: CellRules | None = None,
    *,
    learn_from_everyone: bool = False,
) -> TrainingData:
    """Encode the training file and the population rows under a resolved spec.

    With `learn_from_everyone` the model gets a slot for values that only the declined have, as it must if they are
    in the loss.
    """
    rules = rules or CellRules()
    _require_rows(frame, "train", TRAINING)
    if population is not None:
        _require_rows(population := rules.apply(population), "population", POPULATION)
    spec = match_columns(spec, frame.columns)
    values = find_label_values(frame[spec.label], spec.positive_label, spec.negative_label, spec.pending_label)
    labels, cautions = encode_labels(frame[spec.label], values, table=TRAINING)
    if spec.positive_label is None and spec.negative_label is None:
        cautions += doubt_favourable(spec.label, values, "positive_label")
    origins = np.flatnonzero(labels >= 0)
    cautions += _check_unlabelled(spec, labels)
    labelled = TRAINING if len(origins) == len(frame) else "the training rows that have an outcome"
    groups = Groups.fit([frame[name].gather(origins) for name in spec.protected], table=labelled)
    encoder, rows, about_inputs = fit_inputs(frame, spec, origins, population, learn_from_everyone=learn_from_everyone)

    def sample(kept: Ints) -> Sample:
        codes, attributes = groups.encode([frame[name].gather(kept) for name in spec.protected], table=TRAINING)
        return Sample(rows=rows if len(kept) == len(rows) else rows.take(kept), groups=codes, attributes=attributes)

    everyone, old, pending = None, None, labels == PENDING
    if spec.unlabelled == "unselected":
        everyone = sample(np.arange(len(frame)))
        old, about_old = read_old_decisions(spec, frame, labels)
        cautions, pending = cautions + about_old, old.approved & (labels < 0)
    train = _with_labels(sample(origins) if everyone is None else everyone.take(origins), labels[origins])
    if population is not None:
        everyone = _population(population, encoder, groups)
        old, about_old = match_old_decisions(spec, train, sample(np.flatnonzero(pending)), everyone)
        cautions += about_old
    if pending.any():
        message = f"{pending.sum():,} approved loans are still open, so they have no outcome to learn from."
        remedy = "Loans that end early are not typical. If many are open, train on an older period."
        cautions.append(Caution(code="open_loans", message=message, remedy=remedy, column=spec.label))
    return TrainingData(
        spec=spec,
        encoder=encoder,
        groups=groups,
        label_values=values,
        train=train,
        population=everyone,
        old_decisions=old,
        frame=frame,
        origins=origins,
        pending_rows=int(pending.sum()),
        rules=rules,
        cautions=cautions + about_inputs,
        doubts=[],
    )


def prepare_test(data: TrainingData, frame: pl.DataFrame) -> tuple[LabelledSample, list[Caution]]:
    _require_rows(frame := data.rules.apply(frame), "test", TEST)
    label = frame[find_column(frame.columns, data.spec.label, field="test", table=TEST)]
    labels, cautions = encode_labels(label, data.label_values, table=TEST)
    if (labels < 0).any():
        row = int(np.argmax(labels < 0)) + 1
        lack = "is a loan that is still open" if labels[row - 1] == PENDING else f"has no {label.name!r}"
        message = f"Row {row} of {TEST} {lack}. Every test row needs an outcome: take such rows out."
        raise InputError("missing_label", message, field="test", row=row)
    protected = [frame[find_column(frame.columns, name, field="test", table=TEST)] for name in data.groups.columns]
    rows, (codes, attributes) = _encode(data.encoder, frame, TEST), data.groups.encode(protected, table=TEST)
    return _with_labels(Sample(rows=rows, groups=codes, attributes=attributes), labels), cautions


def _with_labels(sample: Sample, labels: Ints) -> LabelledSample:
    assert sample.groups is not None
    observed = (labels == FAVOURABLE).astype(float)
    return LabelledSample(rows=sample.rows, groups=sample.groups, attributes=sample.attributes, labels=observed)


def _population(frame: pl.DataFrame, encoder: Encoder, groups: Groups) -> Sample:
    rows = _encode(encoder, frame, POPULATION)
    if set(map(column_key, frame.columns)).isdisjoint(map(column_key, groups.columns)):
        return Sample(rows=rows)
    names = [find_column(frame.columns, name, field="population", table=POPULATION) for name in groups.columns]
    codes, attributes = groups.encode([frame[name] for name in names], table=POPULATION)
    if len(np.unique(codes[codes < groups.count])) < 2:
        message = (
            "The population holds fewer than two groups. Give rows of every group, or take the protected columns out "
            "of it if they are not known."
        )
        raise InputError("one_group", message, field="population")
    return Sample(rows=rows, groups=codes, attributes=attributes)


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


def _encode(encoder: Encoder, frame: pl.DataFrame, table: str) -> EncodedRows:
    with naming_table(table):
        return encoder.encode(frame, table=table)
