"""From tables to evidence. Only this module tells the forms of input apart."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from fairshift.errors import InputError, naming_table, numbering_rows
from fairshift.evidence.attributes import has_column
from fairshift.evidence.book import date_book, outcomes_within, with_ages
from fairshift.evidence.eligibility import Facts, set_after_decision
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.evidence.inputs import fit_inputs
from fairshift.evidence.labels import PENDING, encode_labels, find_label_values
from fairshift.evidence.mismatch import check_in_population
from fairshift.evidence.old_decisions import match_old_decisions, read_old_decisions, read_old_scores
from fairshift.evidence.reading import settle_rules
from fairshift.evidence.roles import POPULATION, TEST, TRAINING, match_columns
from fairshift.evidence.tables import read_weights
from fairshift.evidence.times import read_times
from fairshift.evidence.training_data import TrainingData
from fairshift.features.levels import MISSING
from fairshift.features.rows import EncodedRows, mix
from fairshift.numerics.arrays import Ints
from fairshift.report import Caution
from fairshift.spec import ReviewOptions, Spec
from fairshift.tables import CellRules, find_column

# The option that an error about a table's groups is laid to.
_FIELDS = {POPULATION: "population", TEST: "test"}
# Sampling by outcome gives two or three different weights. A table of counts has more, and in it most combinations of
# inputs come with both outcomes or with several groups.
_LEAST_COUNTS, _MOST_DISTINCT_INPUTS = 4, 0.75


def read_evidence(
    frame: pl.DataFrame, groups: Groups, options: ReviewOptions, labels: Ints | None = None, *, table: str
) -> Evidence:
    """A table's groups, outcomes, weights and dates; its inputs are for the caller to fill in. `labels` are as
    `encode_labels` gives them. A population or a test set may lack weights and dates, and a population its groups."""

    def has(column: str) -> bool:
        return table not in _FIELDS or has_column(frame, column)

    no_inputs = EncodedRows(slots=np.empty((len(frame), 0), np.int32), values=np.empty((len(frame), 0)), width=0)
    if table == POPULATION and not any(each.is_in(frame) for each in groups.attributes if not each.monitored):
        codes, chances = np.full(len(frame), groups.count), None
        attributes: Ints = np.full((len(frame), len(groups.attributes)), MISSING)
    else:
        codes, attributes, chances = groups.encode(frame, table=table, field=_FIELDS.get(table, "protected"))
    return Evidence(
        rows=no_inputs,
        groups=codes,
        attributes=attributes,
        chances=chances,
        labels=np.full(len(frame), np.nan) if labels is None else np.where(labels >= 0, labels, np.nan),
        is_open=np.zeros(len(frame), bool) if labels is None else labels == PENDING,
        weights=read_weights(frame, options.weight, table=table) if options.weight and has(options.weight) else None,
        days=read_times(frame, options.time, table=table) if options.time and has(options.time) else None,
    )


def prepare(
    spec: Spec,
    frame: pl.DataFrame,
    population_file: pl.DataFrame | None,
    rules: CellRules | None = None,
    *,
    learn_from_everyone: bool = False,
    after_decision: Collection[str] = (),
) -> TrainingData:
    """Encode the training file and the population rows under a resolved spec.

    With `learn_from_everyone` the model gets a slot for values that only the declined have, as it must if they are
    in the loss. `after_decision` are inputs that the population has shown to follow from the old decision.
    """
    _require_rows(frame, "train", TRAINING)
    spec = match_columns(spec, frame.columns)
    frame, rules = settle_rules(frame, spec, rules or CellRules())
    others = None if population_file is None else _under_rules(population_file, rules, POPULATION)
    values = find_label_values(
        rules.as_given(frame[spec.label]),
        spec.positive_label,
        spec.negative_label,
        spec.pending_label,
        spec.unselected_label,
    )
    labels, cautions = encode_labels(frame[spec.label], values, table=TRAINING)
    cautions += _check_unlabelled(spec, labels)
    is_everyone, groups = spec.unlabelled == "unselected", _fit_groups(spec, frame, np.flatnonzero(labels >= 0), others)

    used = np.flatnonzero((labels != MISSING) | is_everyone)
    kept = frame if len(used) == len(frame) else frame[used]
    with numbering_rows(used):
        own = read_evidence(kept, groups, spec, labels[used], table=TRAINING)
        if is_everyone:
            own, about_old = read_old_decisions(spec, frame, own, values)
            cautions += about_old
        own, spec = date_book(own, kept, spec, table=TRAINING)
    # With their ages, the open loans get an outcome too.
    in_train = own.known if own.ages is None else own.is_loan
    origins, old_scores = used[in_train], read_old_scores(spec, rules, [kept] if others is None else [kept, others])
    encoder, rows, about_inputs, left_out = fit_inputs(
        frame,
        spec,
        origins,
        others,
        _facts(own, used, labels, groups),
        learn_from_everyone=learn_from_everyone,
        rules=rules,
        after_decision=after_decision,
    )
    as_input = encoder.names.index(name) if (name := spec.incumbent_score) in encoder.names else None
    rows = rows if len(used) == len(frame) else rows.take(used)
    own = replace(own, rows=rows, old_scores=old_scores[0], old_score_input=as_input)
    train = own if in_train.all() else own.take(in_train)
    population, places = (own, origins) if is_everyone else (None, np.full(len(train), -1))
    if others is not None:
        with naming_table(POPULATION):
            cells = encoder.read(others, table=POPULATION)
        population = replace(
            read_evidence(others, groups, spec, table=POPULATION),
            rows=encoder.encode_values(cells),
            old_scores=old_scores[1],
            old_score_input=as_input,
        )
        if population.has_groups and np.count_nonzero(groups.membership(population).rows) < 2:
            raise InputError("one_group.in_population", field="population")
        population, places, about_old = match_old_decisions(spec, own, population)
        places, cautions = places[in_train], cautions + about_old
        if not after_decision and (late := [*set_after_decision(encoder, cells, population.approved)]):
            return prepare(
                spec, frame, population_file, rules, learn_from_everyone=learn_from_everyone, after_decision=late
            )
    if train.days is not None and len(np.unique(train.days[~np.isnan(train.days)])) < 2:
        raise InputError("one_date", field="time", name=spec.time)
    if own.ages is None and own.is_open.any():
        cautions.append(Caution.of("open_loans.like_ended", column=spec.label, loans=own.is_open.sum()))
    if _weights_are_counts(own):
        cautions.append(Caution.of("weights_like_counts", column=spec.weight, rows=len(own)))
    counted = population if population is not None and population.has_groups else train
    return TrainingData(
        spec=spec,
        encoder=encoder,
        groups=groups.with_shares(counted, spec.min_group_share),
        label_values=values,
        train=train,
        population=population,
        places=places,
        frame=frame,
        origins=origins,
        population_file=population_file,
        pending_rows=int(own.is_open.sum()),
        left_out=left_out,
        rules=rules,
        cautions=cautions + groups.about_unread_columns(frame) + about_inputs,
    )


def prepare_test(data: TrainingData, frame: pl.DataFrame) -> tuple[Evidence, list[Caution]]:
    frame = _under_rules(frame, data.rules, TEST)
    label = frame[find_column(frame.columns, data.spec.label, field="test", table=TEST)]
    labels, cautions = encode_labels(label, data.label_values, table=TEST)
    test, horizon, ended = (
        read_evidence(frame, data.groups, data.spec, labels, table=TEST),
        data.spec.horizon,
        data.spec.ended,
    )
    if horizon is not None and test.days is not None and ended is not None and has_column(frame, ended):
        # A test set may be of a later extract than the training file.
        test = with_ages(test, frame, data.spec.model_copy(update={"as_of": None}), ended, table=TEST)
        if data.spec.as_of is not None and str(test.as_of) < data.spec.as_of.isoformat():
            test = with_ages(test, frame, data.spec, ended, table=TEST)
        if (young := test.is_loan & (np.asarray(test.ages) < horizon)).any():
            row = int(young.argmax()) + 1
            raise InputError("missing_label.too_young", field="test", row=row, table=TEST, horizon=horizon)
        test = replace(test, labels=outcomes_within(test, horizon))
    elif horizon is not None:
        cautions.append(Caution.of("horizon_unchecked", table=TEST, horizon=horizon))
    if not test.known.all():
        row = int(np.argmin(test.known))
        is_open = bool(test.is_open[row])
        raise InputError("missing_label.test", field="test", row=row + 1, table=TEST, name=label.name, is_open=is_open)
    with naming_table(TEST):
        terms = data.terms if all(has_column(frame, each.name) for each in data.terms.columns) else data.scoring_terms
        return replace(test, rows=terms.beside(data.encoder.encode(frame, table=TEST), frame, table=TEST)), cautions


def _under_rules(frame: pl.DataFrame, rules: CellRules, table: str) -> pl.DataFrame:
    _require_rows(frame, _FIELDS[table], table)
    with naming_table(table):
        return rules.apply(frame)


def _fit_groups(spec: Spec, frame: pl.DataFrame, origins: Ints, population: pl.DataFrame | None) -> Groups:
    """Crossed groups are those of the loans, as each needs outcomes of its own. A review takes every applicant's."""
    separate = spec.combine == "separately" and len(spec.protected) > 1
    if separate or spec.min_group_share or spec.monitor or spec.group_probabilities:
        frames, table = [frame] if population is None else [frame, population], TRAINING
    else:
        frames, table = (
            [frame[origins]],
            TRAINING if len(origins) == len(frame) else "the training rows that have an outcome",
        )
    groups = Groups.fit(spec, spec.protected, frames, table=table)
    for attribute in groups.attributes:
        if population is not None and not attribute.is_inferred:
            check_in_population(attribute, frame, population)
    return groups


def _facts(evidence: Evidence, used: Ints, labels: Ints, groups: Groups) -> Facts:
    """`evidence` is of the `used` rows of the file, and the facts are of all."""
    levels = np.full((len(groups.attributes), len(labels)), MISSING)
    levels[:, used] = evidence.attributes.T
    weights = None if evidence.weights is None else np.bincount(used, evidence.weights, len(labels)).astype(float)
    approvals = [labels != MISSING] if evidence.approved is None else [evidence.approved, labels != MISSING]
    if evidence.approved is not None and evidence.by_lot is not None and evidence.by_lot.any():
        approvals.append(evidence.approved | evidence.by_lot)  # the final decision
    return Facts.of(labels, list(zip(groups.attributes, levels, strict=True)), approvals, weights)


def _weights_are_counts(rows: Evidence) -> bool:
    """Whether this looks like a pivot table: whole weights of several sizes, and one row for each combination of
    inputs, groups and outcome, although most inputs recur."""
    if rows.weights is None or (rows.weights % 1).any() or len(np.unique(rows.weights)) < _LEAST_COUNTS:
        return False
    inputs = rows.rows.fingerprints
    whole = reduce(mix, [*rows.attributes.T, np.nan_to_num(rows.labels, nan=MISSING).astype(np.int64)], inputs)
    return len(np.unique(whole)) == len(rows) and len(np.unique(inputs)) <= _MOST_DISTINCT_INPUTS * len(rows)


def _check_unlabelled(spec: Spec, labels: Ints) -> list[Caution]:
    count = int((labels == MISSING).sum())
    if count and spec.unlabelled == "refuse":
        row = int(np.argmax(labels == MISSING)) + 1
        raise InputError("missing_label.training", field="unlabelled", row=row, rows=count, name=spec.label)
    if not count and spec.unlabelled == "unselected":
        # Taking a file of the approved for the whole population would give a false `met`.
        raise InputError("no_unselected_rows", field="unlabelled", name=spec.label)
    if count and spec.unlabelled == "drop":
        return [Caution.of("unlabelled_dropped", column=spec.label, rows=count)]
    return []


def _require_rows(frame: pl.DataFrame, field: str, table: str) -> None:
    if frame.is_empty():
        raise InputError("no_rows.in_table", field=field, table=table)
