"""Why the rows of an audit may not show a model to be fair."""

import numpy as np

from fairshift.evaluation.recognition import Recognition, has_training_moments, recognise
from fairshift.evidence.attributes import RARE_VALUE
from fairshift.evidence.groups import Groups
from fairshift.evidence.samples import Sample, digest
from fairshift.model import Model
from fairshift.report import Caution, ColumnShift
from fairshift.reporting.recognition import about_recognition
from fairshift.tables import category_key

# The population stability index of two samples that hardly overlap.
_ANOTHER_SCALE = 5.0
_NAMED = 5
_UNCHECKED = Caution(
    code="training_rows_unchecked",
    message="This older model cannot recognise a part of its training rows. If these rows are those, or are only the "
    "approved, the verdict does not hold.",
    remedy="Check that they are all the applicants of a later period.",
)


def check_audited_rows(
    model: Model, sample: Sample, groups: Groups, shifts: list[ColumnShift], *, regrouped: bool
) -> tuple[list[Caution], list[Caution]]:
    """The doubts, which keep the verdict from `met`, and the other warnings.

    `regrouped` says that the audit has other groups than the model was trained for.
    """
    document, keys = model.document, [tuple(map(category_key, values)) for values in groups.values()]
    own = {} if regrouped else {tuple(map(category_key, values)): group for group, values in enumerate(document.groups)}
    if document.sketch is None:
        found = Recognition(
            training_share=float(has_training_moments(model.encoder, sample.rows)),
            are_own_population=digest(sample) == model.provenance.data_hashes.get("population"),
            resemblance="none",
        )
    else:
        assert sample.groups is not None
        as_in_training = np.array([own.get(key, len(own)) for key in keys] + [len(own)])[sample.groups]
        found = recognise(
            document.sketch, document.profile.strata(model.encoder), sample.rows, None if regrouped else as_in_training
        )
    doubts, remarks = about_recognition(found, "audited", verdict_met=model.verdict.status == "met")
    remarks += [_UNCHECKED] * (document.sketch is None)
    lacking = [document.groups[group] for key, group in own.items() if key not in keys]
    # The model does not know which value a rare one was, so it cannot miss it.
    lacking = [values for values in lacking if not any(value.startswith(RARE_VALUE) for value in values)]
    named = (
        ", ".join(f"{name}={value}" for name, value in zip(document.protected, values, strict=True) if value)
        for values in lacking
    )
    if absent := [name for name in named if name not in model.verdict.not_covered]:
        doubts.append(
            Caution(code="absent_group", message=f"There are no rows to measure for {'; '.join(absent[:_NAMED])}.")
        )
    if strange := [shift.name for shift in shifts if shift.drifted and shift.psi > _ANOTHER_SCALE]:
        message = f"In {', '.join(strange[:_NAMED])}, these rows resemble almost none that the model was made for."
        remedy = "Check that they have the unit and coding of the training data."
        doubts.append(Caution(code="unlike_training", message=message, remedy=remedy, column=strange[0]))
    if drifted := [shift.name for shift in shifts if shift.drifted]:
        message = f"These rows differ much from those that the model was made for, in {', '.join(drifted[:_NAMED])}."
        remarks.append(
            Caution(code="drift", message=message, remedy="Train again on today's population.", column=drifted[0])
        )
    return doubts, remarks
