"""Keeping the values of few rows out of a fit, and out of the reading rules that a model stores."""

from dataclasses import replace

import numpy as np
import polars as pl

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.features.encoder import Encoder
from fairshift.features.levels import Factor
from fairshift.numerics.arrays import Bools
from fairshift.numerics.disclosure import LEAST_ROWS
from fairshift.tables import CellRules, category_key


def rare_cells(sample: Evidence, encoder: Encoder) -> Bools:
    rare, outside = encoder.untrained[sample.rows.slots], sample.rows.out_of_range
    if outside is not None:
        outside = outside & (sample.rows.slots == encoder.starts)  # an unknown word is a blank
        rare |= outside & (outside.sum(0) < LEAST_ROWS)
    return np.asarray(rare)


def imputed(sample: Evidence, encoder: Encoder) -> Evidence:
    """The rows as a learner gets them: a value that too few have is its column's commonest category, or its centre.

    Left as it is, an untrained value would stand apart from all the trained ones, whose coefficients would then add up
    to its row's outcome. A number far out of range would bend the slope toward its own.
    """
    if not (rare := rare_cells(sample, encoder)).any():
        return sample
    slots, values = sample.rows.slots.copy(), sample.rows.values.copy()
    for place in np.flatnonzero(rare.any(0)):
        rows = rare[:, place]
        if encoder.columns[place].type != "category":
            slots[rows, place], values[rows, place] = encoder.starts[place], 0
        elif not rows.all():
            slots[rows, place], values[rows, place] = np.bincount(slots[~rows, place]).argmax(), 1
    return replace(sample, rows=replace(sample.rows, slots=slots, values=values))


def stored_rules(data: TrainingData) -> CellRules:
    """The training table's rules without the words and value labels that the model may not name."""
    inputs, rules = {column.name: column for column in (*data.terms.columns, *data.encoder.columns)}, {}
    for name, rule in sorted(data.rules.columns.items()):  # so that the order of a file's columns leaves no trace
        if name != data.spec.label and (rule.words or rule.labels):
            column = inputs.get(name)
            named = [*column.categories, *column.words] if column else _common(data.frame, name)
            keys = set(map(category_key, named))
            rule = rule.changed(
                words=[word for word in rule.words if category_key(word) in keys],
                labels={code: label for code, label in rule.labels.items() if category_key(label) in keys},
            )
        rules[name] = rule
    return CellRules(**dict(data.rules.model_dump(), columns=rules))


def _common(frame: pl.DataFrame, name: str) -> list[str]:
    counts = Factor.of(frame[name]).counts if name in frame.columns else {}
    return [text for text, rows in counts.items() if rows >= LEAST_ROWS]
