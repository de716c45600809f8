"""The tables of a job, checked and encoded."""

from collections.abc import Collection

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table, numbering_rows
from fairshift.evidence.eligibility import Facts, set_after_decision
from fairshift.evidence.groups import Groups, about_unread_attributes
from fairshift.evidence.inputs import fit_inputs
from fairshift.evidence.labels import FAVOURABLE, PENDING, encode_labels, find_label_values
from fairshift.evidence.mismatch import check_in_population
from fairshift.evidence.old_decisions import match_old_decisions, read_old_decisions
from fairshift.evidence.reading import settle_rules
from fairshift.evidence.roles import POPULATION, TEST, TRAINING, match_columns
from fairshift.evidence.samples import LabelledSample, OldDecisions, Sample, TrainingData
from fairshift.evidence.weights import read_weights
from fairshift.features.levels import MISSING
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Ints
from fairshift.report import Caution
from fairshift.spec import Spec
from fairshift.tables import CellRules, find_column


def prepare(
    spec: Spec,
    frame: pl.DataFrame,
    population: pl.DataFrame | None,
    rules: CellRules | None = None,
    *,
    learn_from_everyone: bool = False,
    after_decision: Collection[str] = (),
) -> TrainingData:
    """Encode the training file and the population rows under a resolved spec.

    With `learn_from_everyone` the model gets a slot for values that only the declined have, as it must if they are
    in the loss.
    """
    given = population
    _require_rows(frame, "train", TRAINING)
    spec = match_columns(spec, frame.columns)
    frame, rules = settle_rules(frame, spec, rules or CellRules())
    if population is not None:
        with naming_table(POPULATION):
            _require_rows(population := rules.apply(population), "population", POPULATION)
    values = find_label_values(
        rules.as_given(frame[spec.label]), spec.positive_label, spec.negative_label, spec.pending_label
    )
    labels, cautions = encode_labels(frame[spec.label], values, table=TRAINING)
    origins = np.flatnonzero(labels >= 0)
    cautions += _check_unlabelled(spec, labels)
    labelled = TRAINING if len(origins) == len(frame) else "the training rows that have an outcome"
    # Crossed groups are those of the loans, as each needs outcomes of its own. A review takes every applicant's.
    separate = spec.combine == "separately" and len(spec.protected) > 1
    reviewed = separate or spec.min_group_share > 0 or bool(spec.monitor or spec.group_probabilities)
    sources = [frame, *([] if population is None else [population])] if reviewed else [frame[origins]]
    groups = Groups.fit(spec, spec.protected, sources, table=TRAINING if reviewed else labelled)
    for attribute in groups.attributes:
        if population is not None and not attribute.is_inferred:
            check_in_population(attribute, frame, population)
    old, pending = None, labels == PENDING
    if spec.unlabelled == "unselected":
        old, about_old = read_old_decisions(spec, frame, labels)
        cautions, pending = cautions + about_old, old.approved & (labels < 0)
    facts = _facts(spec, frame, labels, groups, old)
    encoder, rows, about_inputs, left_out = fit_inputs(
        frame,
        spec,
        origins,
        population,
        facts,
        learn_from_everyone=learn_from_everyone,
        rules=rules,
        after_decision=after_decision,
    )

    def sample(kept: Ints) -> Sample:
        whole = len(kept) == len(rows)
        with numbering_rows(kept):
            return _sample(frame if whole else frame[kept], rows if whole else rows.take(kept), groups, spec, "train")

    everyone = None if old is None else sample(np.arange(len(frame)))
    train = _with_labels(sample(origins) if everyone is None else everyone.take(origins), labels[origins])
    if population is not None:
        with naming_table(POPULATION):
            cells = encoder.read(population, table=POPULATION)
        everyone = _population(population, encoder.encode_values(cells), groups, spec)
        old, about_old = match_old_decisions(spec, train, sample(np.flatnonzero(pending)), everyone)
        cautions += about_old
        if not after_decision and (late := [*set_after_decision(encoder, cells, old)]):
            return prepare(spec, frame, given, rules, learn_from_everyone=learn_from_everyone, after_decision=late)
    if spec.min_group_share:
        counted = train if everyone is None or everyone.groups is None else everyone
        groups = groups.with_shares(counted, counted.relative_weights, spec.min_group_share)
    cautions += about_unread_attributes(groups, frame)
    if pending.any():
        cautions.append(Caution.of("open_loans", column=spec.label, loans=pending.sum()))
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
        left_out=left_out,
        rules=rules,
        cautions=cautions + about_inputs,
        doubts=[],
    )


def prepare_test(data: TrainingData, frame: pl.DataFrame) -> tuple[LabelledSample, list[Caution]]:
    with naming_table(TEST):
        _require_rows(frame := data.rules.apply(frame), "test", TEST)
    label = frame[find_column(frame.columns, data.spec.label, field="test", table=TEST)]
    labels, cautions = encode_labels(label, data.label_values, table=TEST)
    if (labels < 0).any():
        row = int(np.argmax(labels < 0)) + 1
        lack = "is a loan that is still open" if labels[row - 1] == PENDING else f"has no {label.name!r}"
        message = f"Row {row} of {TEST} {lack}. Every test row needs an outcome: take such rows out."
        raise InputError("missing_label", message, field="test", row=row)
    with naming_table(TEST):
        rows = data.encoder.encode(frame, table=TEST)
    sample = _sample(frame, rows, data.groups, data.spec, "test")
    return _with_labels(sample, labels), cautions


def _facts(spec: Spec, frame: pl.DataFrame, labels: Ints, groups: Groups, old: OldDecisions | None) -> Facts:
    used = np.flatnonzero((labels >= 0) | (old is not None))
    levels = np.full((len(groups.attributes), len(frame)), MISSING)
    weights = None if spec.weight is None else np.zeros(len(frame))
    with numbering_rows(used):
        own = frame if len(used) == len(frame) else frame[used]
        levels[:, used] = groups.encode(own, table=TRAINING).attributes.T
        if weights is not None:
            weights[used] = read_weights(own, spec.weight, table=TRAINING)
    approvals = [labels != MISSING] if old is None else [old.approved, labels != MISSING]
    return Facts.of(labels, list(zip(groups.attributes, levels, strict=True)), approvals, weights)


def _sample(frame: pl.DataFrame, rows: EncodedRows, groups: Groups, spec: Spec, role: str) -> Sample:
    table = {"train": TRAINING, "population": POPULATION, "test": TEST}[role]
    grouped = groups.encode(frame, table=table, field="protected" if role == "train" else role)
    weights = read_weights(frame, spec.weight, table=table, required=role == "train")
    return Sample(
        rows=rows, groups=grouped.groups, attributes=grouped.attributes, chances=grouped.chances, weights=weights
    )


def _with_labels(sample: Sample, labels: Ints) -> LabelledSample:
    return sample.labelled((labels == FAVOURABLE).astype(float))


def _population(frame: pl.DataFrame, rows: EncodedRows, groups: Groups, spec: Spec) -> Sample:
    if not any(each.is_in(frame) for each in groups.attributes if not each.monitored):
        return Sample(rows=rows, weights=read_weights(frame, spec.weight, table=POPULATION, required=False))
    sample = _sample(frame, rows, groups, spec, "population")
    if np.count_nonzero(groups.membership(sample).rows) < 2:
        message = (
            "The population holds fewer than two groups. Give rows of every group, or take the protected columns out "
            "of it if they are not known."
        )
        raise InputError("one_group", message, field="population")
    return sample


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
        raise InputError("no_rows.in_table", field=field, table=table)
