"""About how much memory a whole job will take, from the shape of its tables.

The terms follow what a job holds. They come within a tenth of the widest logistic job's peak; for the other learners
they are rough.
"""

import numpy as np

from fairshift.errors import InputError
from fairshift.evidence.samples import TrainingData

_LIBRARIES, _THREAD = 270 * 2**20, 10 * 2**20
# A number in a table, and the slot and value that it is encoded as.
_TABLE_CELL, _ENCODED_CELL = 8, 12
# Bytes for each row (three models' margins, weights and errors) and for each cell that a learner copies.
_PER_ROW = {"logistic": 550, "scorecard": 600, "boosted_trees": 1_600, "mlp": 1_600}
_PER_CELL = {"logistic": 0, "scorecard": 24, "boosted_trees": 16, "mlp": 24}
# The holdout, the selection score and the trends each work on a copy of about the training rows.
_WORKING_COPIES = 1.3
# Square matrices over the coefficients: those that the fits keep, and those that one of them works with.
_SQUARES_KEPT, _SQUARES_AT_WORK = 4, 3
# A scorecard has about this many bins for each column, in place of its slots.
_BINS = 6
# No job has more fits than this to run at once, but for a frontier, whose fits are small.
_MOST_AT_ONCE = 4


def estimate_memory(data: TrainingData, test_rows: int = 0, cores: int = 1) -> int:
    """The peak of a job's process in bytes, with its tables and the libraries."""
    learner, columns, coefficients = data.spec.learner, len(data.encoder.names), int(np.sum(~data.encoder.untrained))
    population_rows = 0 if data.population is None else len(data.population)
    rows = len(data.train) + population_rows + test_rows
    table_rows = len(data.frame) + test_rows + (0 if data.holds_everyone else population_rows)
    square = 8 * (max(coefficients, _BINS * columns) if learner == "scorecard" else coefficients) ** 2
    kept = (
        table_rows * data.frame.width * _TABLE_CELL
        + rows * (columns * (_ENCODED_CELL + _PER_CELL[learner]) + _PER_ROW[learner])
        + _SQUARES_KEPT * square
    )
    at_work = _WORKING_COPIES * len(data.train) * columns * _ENCODED_CELL + _SQUARES_AT_WORK * square
    return int(_LIBRARIES + kept + min(cores, _MOST_AT_ONCE) * (_THREAD + at_work))


def cores_within(limit: int, data: TrainingData, test_rows: int, cores: int) -> int:
    """The most of `cores` whose fits stay within the limit together; at least one."""
    return max((count for count in range(1, cores + 1) if estimate_memory(data, test_rows, count) <= limit), default=1)


def require_memory(limit: int, data: TrainingData, test_rows: int) -> None:
    if (needed := estimate_memory(data, test_rows)) > limit:
        message = (
            f"This job would need about {needed / 2**20:,.0f} MiB of memory, and the limit is {limit / 2**20:,.0f} "
            "MiB. Name fewer columns in features, give fewer rows, or have the limit for a job raised."
        )
        raise InputError("memory_limit", message, field="train")
