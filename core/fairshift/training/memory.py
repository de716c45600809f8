"""A job's peak of memory, estimated from the shape of its data before anything is fitted.

It is the libraries, what the job keeps until its report is written, and for each core the most that one step works
with. Sizes are in bytes. `benchmarks/memory.py` compares it with true peaks.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshift.errors import InputError
from fairshift.evidence.pooling import rare_cells
from fairshift.evidence.tables import Tables
from fairshift.evidence.training_data import TrainingData
from fairshift.learners.trees import count_runs
from fairshift.numerics.logistic import MOST_NARROW_COLUMNS
from fairshift.policy.trees import BATCH_CELLS
from fairshift.training.holdout import HOLDOUT_SHARE, ROWS_TO_FIT, STEP_FACTOR
from fairshift.training.plan import asks_for_inference
from fairshift.training.resources import CORES, MEMORY_LIMIT

# A worker's job process after a small job.
_LIBRARIES = 320 * 2**20
# What the allocators hold back and the sums below leave out. Too low an estimate costs a job that is killed halfway,
# and too high a one refuses work that would fit, so the aim is the middle of 1 to 2 times the peak.
_ALLOWANCE = 1.4
# No job has more fits than this to run at once, but for a frontier, whose fits are small.
_MOST_AT_ONCE = 4

# A float; a cell's slot and value; and the view that Polars has of each text, which its own size leaves out.
_FLOAT, _CELL, _VIEW = 8, 12, 16
# Reading a table and taking its loans leave part of a second copy with Polars' allocator.
_TABLE_COPIES = 1.6
# A column of free text is examined as Python's texts, each with a count of its spellings.
_TEXT_COPIES, _PER_TEXT = 5, 600
# The margins, weights, gradients and errors of the model, its baselines and the holdout's three: for a row of the loss,
# those that are kept and those of a fit at work; and for any other row.
_LOSS_ROW_KEPT, _LOSS_ROW_AT_WORK, _OTHER_ROW = 650, 350, 250
# Square matrices over the coefficients. A fit keeps its inverse Hessian, and the same without the held directions. It
# works with the Hessian, its factor, the inverse and the update.
_SQUARES_KEPT, _SQUARES_AT_WORK = 2, 4
# A scorecard has points for at most 50 columns, of up to about ten bins.
_SCORECARD_BINS = 500
# A network's units, of which about two thirds are active in a row.
_UNITS, _ACTIVE_UNITS = 33, 20
# One fit's trees, as LightGBM's and as Python's objects.
_ENSEMBLE = 6 * 2**20
# The most rows that the selection score and K-means fit to, and the most cells that a gap's sources are taken from.
_SELECTION_ROWS, _CLUSTER_ROWS, _GAP_ROWS, _GAP_CELLS = 200_000, 20_000, 50_000, 10_000_000


@dataclass(frozen=True)
class _Fit:
    in_loss: float
    rows: float
    """With the population's, if it needs their margins."""
    loans: float
    step_factor: int = 1


def estimate_memory(data: TrainingData, tables: Tables, cores: int = 1) -> int:
    spec, columns, loans = data.spec, len(data.encoder.names), len(data.train)
    rows = loans + (0 if data.population is None else len(data.population)) + tables.test_rows
    fits, holdout_share = _fits(data, has_holdout=tables.test is None or spec.time is not None)
    in_loss, copied = fits[0].in_loss, loans + (0 if data.old_decisions is None else len(data.applicants))
    # Learners get a copy of any rows in which a rare value has to be replaced.
    replaced = (in_loss + (loans if in_loss != loans else 0)) if rare_cells(data.train, data.encoder).any() else 0
    kept = (
        _CELL * columns * (rows + replaced + holdout_share * (copied + replaced))
        + _LOSS_ROW_KEPT * in_loss
        + (_OTHER_ROW + len(data.terms.rules) + _CELL * len(data.terms.columns)) * rows
        - _OTHER_ROW * in_loss
        + sum(_kept_by(fit, data) for fit in fits)
    )
    at_work = _LOSS_ROW_AT_WORK * in_loss + max(_steps(data, fits[0]))
    frames = [each for each in (tables.train.frame, tables.population, tables.test) if each is not None]
    texts = [cells for cells in data.frame if cells.dtype == pl.String and cells.name in data.left_out]
    reading = max((_TEXT_COPIES * cells.estimated_size() + _PER_TEXT * cells.n_unique() for cells in texts), default=0)
    fitting = kept + min(cores, _MOST_AT_ONCE) * at_work
    return int(_LIBRARIES + _ALLOWANCE * (_TABLE_COPIES * sum(map(_table_bytes, frames)) + max(reading, fitting)))


def affordable_cores(data: TrainingData, tables: Tables) -> int:
    """The most of the cores at hand whose fits stay within the memory limit together; at least one."""
    limit, counts = MEMORY_LIMIT.get(), range(CORES.get(), 1, -1)
    return next((count for count in counts if not limit or estimate_memory(data, tables, count) <= limit), 1)


def require_memory(limit: int | None, data: TrainingData, tables: Tables) -> None:
    if limit is not None and (needed := estimate_memory(data, tables)) > limit:
        raise InputError("memory_limit", field="train", needed=needed, limit=limit)


def _table_bytes(frame: pl.DataFrame) -> float:
    return frame.estimated_size() + _VIEW * len(frame) * frame.dtypes.count(pl.String())


def _fits(data: TrainingData, *, has_holdout: bool) -> tuple[list[_Fit], float]:
    """The model's, its two baselines' and the holdout's three; and the share of the rows that those three are given."""
    loans, everyone = len(data.train), len(data.applicants)
    both = loans if data.population is None else loans + everyone
    own = _Fit(everyone, everyone, loans) if asks_for_inference(data.spec) else _Fit(loans, both, loans)
    baseline = _Fit(loans, loans if data.spec.selection_rate is None else both, loans)
    fits, share = [own, baseline, baseline], min(1 - HOLDOUT_SHARE, ROWS_TO_FIT / everyone)
    if not has_holdout:
        return fits, 0.0
    return fits + [_Fit(share * fit.in_loss, share * fit.rows, share * loans, STEP_FACTOR) for fit in fits], share


def _kept_by(fit: _Fit, data: TrainingData) -> float:
    """The design matrix that the learner gave the solver, and the solver's squares."""
    columns, squares = len(data.encoder.names), _SQUARES_KEPT * _FLOAT
    match data.spec.learner:
        case "boosted_trees":
            return _ENSEMBLE + fit.rows * _FLOAT * count_runs(round(fit.rows), round(fit.loans), fit.step_factor)
        case "mlp":
            return fit.rows * _CELL * (columns + _ACTIVE_UNITS) + squares * (data.encoder.width + _UNITS) ** 2
        case "scorecard":
            # Beside its bins it keeps each cell's fine class, for refits.
            return (fit.rows * _CELL + fit.in_loss * _FLOAT) * columns + squares * _SCORECARD_BINS**2
    return squares * _coefficients(data) ** 2


def _steps(data: TrainingData, fit: _Fit) -> list[float]:
    """What the largest steps work with. One ends before the next begins."""
    spec, columns, everyone = data.spec, len(data.encoder.names), len(data.applicants)
    learning = {
        "logistic": 0,
        # The bins' numbers, as they are found, stacked and shifted.
        "scorecard": 3 * _FLOAT * columns,
        # The binned rows, and LightGBM's sample of them.
        "boosted_trees": 2 * _CELL * columns,
        # The units before and after their activation, and the pieces of the design matrix.
        "mlp": 2 * _FLOAT * _UNITS + _CELL * (columns + _ACTIVE_UNITS),
    }
    side = data.encoder.width if spec.learner == "mlp" else _coefficients(data)
    steps = [
        fit.rows * learning[spec.learner],
        _SQUARES_AT_WORK * _FLOAT * side**2,
        3 * _FLOAT * min(min(everyone, _GAP_ROWS) * columns, _GAP_CELLS),  # two models' contributions, and one centred
        _FLOAT * len(data.terms.rules) * everyone,  # the rules that each row meets, weighted
    ]
    if spec.learner == "boosted_trees":  # a dense block of the rows to score, and its absolute values
        steps.append(2 * _FLOAT * min(data.encoder.width * everyone, BATCH_CELLS))
    if data.population is not None:
        # The larger group's rows of both kinds, and in a narrow table a step for each number beside them.
        copies = 3 if columns <= MOST_NARROW_COLUMNS else 1
        steps.append(copies * _CELL * columns * min(max(len(data.train), everyone), _SELECTION_ROWS))
    elif not (spec.population_shares or spec.selection_features):
        # Dense, in single precision, with scikit-learn's two copies.
        steps.append(3 * (_FLOAT // 2) * data.encoder.width * min(everyone, _CLUSTER_ROWS))
    return [float(each) for each in steps]


def _coefficients(data: TrainingData) -> int:
    return int(np.sum(~data.encoder.untrained))
