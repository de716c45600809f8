"""The cores and the memory that a job uses.

Independent fits run side by side on threads: LightGBM, NumPy and SciPy release the interpreter while they work. Threads
share the tables, where processes would each need a copy, and they end with their process. Every fit still computes on
one thread and from its own seed, so the results are the same on any number.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from fairshift.errors import InputError
from fairshift.evidence.training_data import TrainingData

T = TypeVar("T")
# A new thread starts from the default, so a fit that has fits of its own never adds to the threads.
CORES = ContextVar("cores", default=1)
MEMORY_LIMIT = ContextVar[int | None]("memory_limit", default=None)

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


@contextmanager
def using_cores(n_jobs: int | None, memory_limit: int | None = None) -> Iterator[None]:
    """As in joblib, −1 is every core. A job uses fewer if more would pass the limit, in bytes. None changes nothing."""
    if n_jobs is not None and (type(n_jobs) is not int or n_jobs == 0):
        raise InputError("invalid_option.n_jobs", field="n_jobs", given=n_jobs)
    cores = CORES.set(CORES.get() if n_jobs is None else effective_n_jobs(n_jobs))
    limit = MEMORY_LIMIT.set(memory_limit or MEMORY_LIMIT.get())
    try:
        yield
    finally:
        CORES.reset(cores)
        MEMORY_LIMIT.reset(limit)


def side_by_side(tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Their results, in order. They also start in order, so the longest should come first."""
    pool = Parallel(CORES.get(), backend="threading", return_as="generator", pre_dispatch="all", batch_size=1)
    results: Iterator[T] = pool(delayed(task)() for task in tasks)
    return results


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads change the order of sums, and with it the model. One keeps it the same on any number of cores."""
    with _thread_pools().limit(limits=1):
        yield


def estimate_memory(data: TrainingData, test_rows: int = 0, cores: int = 1) -> int:
    """The peak of a job's process in bytes, with its tables and the libraries. It comes within a tenth of the
    widest logistic job's; for the other learners it is rough."""
    learner, columns, coefficients = data.spec.learner, len(data.encoder.names), int(np.sum(~data.encoder.untrained))
    population_rows = 0 if data.population is None else len(data.population)
    rows = len(data.train) + population_rows + test_rows
    table_rows = len(data.frame) + test_rows + (0 if data.population_file is None else population_rows)
    square = 8 * (max(coefficients, _BINS * columns) if learner == "scorecard" else coefficients) ** 2
    kept = (
        table_rows * data.frame.width * _TABLE_CELL
        + rows * (columns * (_ENCODED_CELL + _PER_CELL[learner]) + _PER_ROW[learner])
        + _SQUARES_KEPT * square
    )
    at_work = _WORKING_COPIES * len(data.train) * columns * _ENCODED_CELL + _SQUARES_AT_WORK * square
    return int(_LIBRARIES + kept + min(cores, _MOST_AT_ONCE) * (_THREAD + at_work))


def affordable_cores(data: TrainingData, test_rows: int) -> int:
    """The most of the cores at hand whose fits stay within the memory limit together; at least one."""
    limit, counts = MEMORY_LIMIT.get(), range(1, CORES.get() + 1)
    return max((count for count in counts if not limit or estimate_memory(data, test_rows, count) <= limit), default=1)


def require_memory(limit: int | None, data: TrainingData, test_rows: int) -> None:
    if limit is not None and (needed := estimate_memory(data, test_rows)) > limit:
        raise InputError("memory_limit", field="train", needed=needed, limit=limit)


@cache
def _thread_pools() -> ThreadpoolController:
    """NumPy's and SciPy's. A library that is loaded later has to be limited where it is used."""
    return ThreadpoolController()
