"""The cores that a job uses, and its limit of memory.

Independent fits run side by side on threads: LightGBM, NumPy and SciPy release the interpreter while they work. Threads
share the tables, where processes would each need a copy, and they end with their process. Every fit still computes on
one thread and from its own seed, so the results are the same on any number.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from fairshift.errors import InputError

T = TypeVar("T")
# A new thread starts from the default, so a fit that has fits of its own never adds to the threads.
CORES = ContextVar("cores", default=1)
MEMORY_LIMIT = ContextVar[int | None]("memory_limit", default=None)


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


@cache
def _thread_pools() -> ThreadpoolController:
    """NumPy's and SciPy's. A library that is loaded later has to be limited where it is used."""
    return ThreadpoolController()
