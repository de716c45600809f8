"""Audits: a model's decisions on new rows, or the decisions of a model from elsewhere, judged as a report would."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from pydantic import Field, StrictBool

from fairshift.errors import InputError
from fairshift.evaluation import cautions
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evaluation.verdict import Measurement, judge
from fairshift.fairness.criteria import CRITERIA
from fairshift.fairness.measures import FairnessMeasure
from fairshift.features.encoder import EncodedRows
from fairshift.features.groups import Groups
from fairshift.features.labels import Classes, encode_labels, find_classes
from fairshift.features.levels import MISSING
from fairshift.features.samples import Sample, digest
from fairshift.model import Model
from fairshift.report import Audit, Caution, ColumnShift
from fairshift.spec import CriterionOptions, Value
from fairshift.tables import as_frame, category_key, column_key, find_column
from fairshift.training.predictions import decide

_TABLE = "the audited rows"
_LARGE_DRIFT = 0.25


class DecisionAuditSpec(CriterionOptions):
    """Which columns hold the decisions of a model from elsewhere, and what to hold them to."""

    decision: str = Field(min_length=1)
    """The column of decisions."""
    positive_decision: Value | None = None
    """The favourable decision. May be left out only for 0/1, true/false and yes/no."""
    protected: list[str] = Field(min_length=1)
    label: str | None = None
    """The column of outcomes, if any are known."""
    positive_label: Value | None = None
    is_population: StrictBool = True
    """The rows are all applicants, or a fair sample of them. If not, the verdict cannot be `met`."""


def audit_model(model: Model, rows: Any, *, is_population: bool = True) -> Audit:
    """Judge a model on new rows, which need the protected columns and may have the label."""
    frame = _rows(rows)
    encoded = model.encoder.encode(frame, table=_TABLE)
    drift = model.document.profile.drift(model.encoder, encoded)
    warnings = cautions.untrained_values(model.encoder, encoded.filled_slots())
    if drifted := [shift.name for shift in drift if shift.psi > _LARGE_DRIFT]:
        message = f"These rows differ much from those that the model was made for, in {', '.join(drifted[:5])}."
        warnings.append(
            Caution(code="drift", message=message, remedy="Train again on today's population.", column=drifted[0])
        )
    applied = model.provenance.spec
    options = CriterionOptions.parse({name: applied[name] for name in CriterionOptions.model_fields if name in applied})
    label = next((column for column in frame if column_key(column.name) == column_key(model.label)), None)
    outcome = decide(model.scorer, Sample(encoded))
    doubts = partial(_doubts_of, model, encoded)
    return _audit(
        frame, outcome, model.protected, label, model.classes, options, is_population, warnings, drift, doubts
    )


def audit_decisions(rows: Any, spec: DecisionAuditSpec) -> Audit:
    """Judge a column of decisions that some other model made."""
    frame = _rows(rows)
    spec.refuse_unread()
    if spec.label is None and spec.positive_label is not None:
        raise InputError("invalid_spec", "positive_label is set, but no label column is named.", field="positive_label")
    column = frame[find_column(frame.columns, spec.decision, field="decision", table=_TABLE)]
    decided = find_classes(column, spec.positive_decision, field="decision", option="positive_decision")
    decisions, warnings = encode_labels(column, decided, table=_TABLE)
    if (decisions == MISSING).any():
        row = int(np.argmax(decisions == MISSING)) + 1
        message = f"Row {row} has no decision in column {column.name!r}. Fill it in, or take the row out."
        raise InputError("missing_decision", message, field="decision", row=row)
    label, classes = None, decided
    if spec.label is not None:
        label = frame[find_column(frame.columns, spec.label, field="label", table=_TABLE)]
        classes = find_classes(label, spec.positive_label, field="label", option="positive_label")
    return _audit(
        frame, Predictions(decisions == 1), spec.protected, label, classes, spec, spec.is_population, warnings, []
    )


def _doubts_of(model: Model, rows: EncodedRows, groups: Groups, outcome: Predictions) -> Iterator[str]:
    """Why these rows cannot show this model to be fair."""
    found = {tuple(category_key(str(value)) for value in groups.describe(k).values()) for k in range(groups.count)}
    if absent := [" and ".join(each) for each in model.document.groups if tuple(map(category_key, each)) not in found]:
        yield f"There are no rows to measure for {'; '.join(absent[:3])}."
    hashes = model.provenance.data_hashes
    if digest(Sample(rows, outcome.groups, outcome.labels)) == hashes.get("train"):
        yield "These are the model's training rows, so they say nothing of who was left out."
    elif model.verdict.status != "met" and digest(Sample(rows, outcome.groups)) == hashes.get("population"):
        yield "The model was tuned on these very rows, which flatters it; its own verdict allows for that."


def _rows(rows: Any) -> pl.DataFrame:
    frame = as_frame(rows)
    if frame.is_empty():
        raise InputError("no_rows", "There are no rows to audit.")
    return frame


def _audit(
    frame: pl.DataFrame,
    outcome: Predictions,
    protected: list[str],
    label: pl.Series | None,
    classes: Classes,
    options: CriterionOptions,
    is_population: bool,
    warnings: list[Caution],
    drift: list[ColumnShift],
    further_doubts: Callable[[Groups, Predictions], Iterable[str]] = lambda groups, outcome: (),
) -> Audit:
    criterion = CRITERIA[options.criterion]
    columns = [frame[find_column(frame.columns, name, field="protected", table=_TABLE)] for name in protected]
    groups = Groups.fit(columns, table=_TABLE)
    labels = None
    if label is not None:
        codes, spellings = encode_labels(label, classes, table=_TABLE)
        warnings += spellings
        if not (unlabelled := int((codes == MISSING).sum())):
            labels = codes == 1
        elif unlabelled < len(codes):
            message = f"{unlabelled:,} rows have no outcome. The others are a selection, so no outcome was used."
            remedy = "For accuracy on the labelled rows, audit them alone with is_population set to false."
            warnings.append(Caution(code="partly_labelled", message=message, remedy=remedy, column=label.name))
    members = groups.encode(columns, table=_TABLE)
    outcome = Predictions(outcome.decisions, outcome.scores, members, labels)

    doubts = [] if is_population else ["These rows are not a fair sample of the population."]
    doubts += further_doubts(groups, outcome)
    # Without outcomes, a criterion that needs them has no row to measure.
    measure = FairnessMeasure(criterion, members, groups.count, labels)
    if criterion.outcomes and labels is None:
        doubts.append("This criterion needs an outcome for every row.")
    evidence = Measurement(
        outcome, measure, groups, "population", f"{len(frame):,} audited rows", doubt=" ".join(doubts)
    )
    verdict = judge(evidence, criterion.limit(options.tolerance, options.min_ratio), options.confidence)
    return Audit(
        criterion=options.criterion,
        verdict=verdict,
        metrics=measure_block(outcome, groups, criterion, options.confidence),
        drift=drift,
        warnings=[*cautions.about_evidence(evidence, verdict), *warnings],
    )
