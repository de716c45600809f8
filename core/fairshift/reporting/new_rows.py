"""Why a test set or an audit's rows may not stand for the population, and what their periods show.

A *doubt* is a warning that also keeps a verdict from `met`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fairshift.evaluation.recognition import Recognition, has_training_moments, recognise
from fairshift.evidence.attributes import RARE_VALUE
from fairshift.evidence.evidence import Evidence
from fairshift.evidence.groups import Groups
from fairshift.model import Model
from fairshift.report import Caution, ColumnShift, Timeline
from fairshift.tables import category_key
from fairshift.wording import say

# The population stability index of two samples that hardly overlap.
_ANOTHER_SCALE = 5.0
_TIMELINE_ROWS = {
    "applicants": "applicants",
    "training": "training rows",
    "test": "test rows",
    "audited": "audited rows",
}


def about_recognition(found: Recognition, rows: str, *, verdict_met: bool) -> tuple[list[Caution], list[Caution]]:
    """The doubts, and the other warnings. `rows` is "test" or "audited"; `verdict_met` is about the model's own."""
    if found.are_own_population:
        return [] if verdict_met else [Caution.of("tuned_on_these_rows")], []
    if found.training_share:
        doubt = Caution.of("training_rows", share=found.training_share, rows=rows)
        return [doubt.model_copy(update={"code": "test_repeats_training"}) if rows == "test" else doubt], []
    if found.resemblance == "sample_and_not_population":
        return [Caution.of("like_training.biased", rows=rows)], []
    return [], [Caution.of("like_training.perhaps", rows=rows)] if found.resemblance == "sample" else []


def about_audited_rows(
    model: Model, rows: Evidence, groups: Groups, shifts: list[ColumnShift], *, regrouped: bool
) -> tuple[list[Caution], list[Caution]]:
    """The doubts, and the other warnings. `regrouped` says that the audit has other groups than the model had."""
    document, keys = model.document, [tuple(map(category_key, values)) for values in groups.values()]
    own = {} if regrouped else {tuple(map(category_key, values)): group for group, values in enumerate(document.groups)}
    if document.sketch is None:
        bare = replace(rows, labels=np.full(len(rows), np.nan), chances=None, weights=None)  # as release 0.1 hashed
        found = Recognition(
            training_share=float(has_training_moments(model.encoder, rows.rows)),
            are_own_population=bare.digest() == model.provenance.data_hashes.get("population"),
            resemblance="none",
        )
    else:
        as_in_training = None if regrouped else np.array([own.get(key, len(own)) for key in [*keys, ()]])[rows.groups]
        found = recognise(document.sketch, document.profile.strata(model.encoder), rows.rows, as_in_training)
    doubts, remarks = about_recognition(found, "audited", verdict_met=model.verdict.status == "met")
    if document.sketch is None:
        remarks.append(Caution.of("training_rows_unchecked"))
    lacking = [document.groups[group] for key, group in own.items() if key not in keys]
    # The model does not know which value a rare one was, so it cannot miss it.
    named = (
        ", ".join(f"{name}={value}" for name, value in zip(document.protected, values, strict=True) if value)
        for values in lacking
        if not any(value.startswith(RARE_VALUE) for value in values)
    )
    if absent := [name for name in named if name not in model.verdict.not_covered]:
        doubts.append(Caution.of("absent_group", groups=absent))
    if strange := [shift.name for shift in shifts if shift.drifted and shift.psi > _ANOTHER_SCALE]:
        doubts.append(Caution.of("unlike_training", column=strange[0], columns=strange))
    if drifted := [shift.name for shift in shifts if shift.drifted]:
        remarks.append(Caution.of("drift", column=drifted[0], columns=drifted))
    return doubts, remarks


def state_timeline(*, horizon: int | None, gap_of_loans: bool = False, **fields: Any) -> tuple[Timeline, list[Caution]]:
    """`gap_of_loans` says that the gaps are measured on the rows with an outcome, and the approval rates on others."""
    timeline, warnings = Timeline(**fields), []
    column, rows = timeline.column, _TIMELINE_ROWS[timeline.rows]
    if timeline.undated_rows:
        warnings.append(Caution.of("undated_rows", column=column, undated=timeline.undated_rows, rows=rows))
    if drifted := [period.name for period in timeline.periods if period.drifted]:
        warnings.append(Caution.of("period_drift", column=column, periods=drifted, rows=rows, fitted=timeline.fitted))
    note = say("timeline_note", timeline=timeline, gap_of_loans=gap_of_loans, horizon=horizon)
    return timeline.model_copy(update={"note": note}), warnings
