"""Using idle cores, with results that no number of threads changes.

BLAS rounds differently with each number of threads, so it is held to one. gdlab takes as many of its own,
and gives them fixed blocks of rows.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_TASK_CELLS, _CELLS_AT_ONCE = 2**19, 2**25
_threads = ContextVar("threads", default=0)


@contextmanager
def lent(threads: int) -> Iterator[None]:
    """Let `by_blocks` use that many. By default it takes as many as BLAS would have."""
    before = _threads.set(threads)
    try:
        yield
    finally:
        _threads.reset(before)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    threaded = [
        (library, count) for library in _blas_libraries() if (count := library.get_num_threads()) != 1
    ]
    try:
        for library, _ in threaded:
            library.set_num_threads(1)
        with lent(_threads.get() or max((count for _, count in threaded), default=1)):
            yield
    finally:
        for library, count in threaded:
            library.set_num_threads(count)


def by_blocks(function: Callable[[slice], Result], shape: Sequence[int], rows: int) -> Iterator[Result]:
    """The function of each block of that many rows, in their order."""
    blocks, cells = [slice(i, i + rows) for i in range(0, shape[0], rows)], rows * max(shape[1], 1)
    each = -(-_TASK_CELLS // cells)
    tasks = [blocks[i : i + each] for i in range(0, len(blocks), each)]
    if len(tasks) > 1:
        with one_blas_thread():
            threads = min(_threads.get(), _CELLS_AT_ONCE // cells)
        if threads > 1:
            context = copy_context()  # It holds NumPy's error state.
            with ThreadPoolExecutor(threads) as pool:
                for results in pool.map(lambda task: context.copy().run(list, map(function, task)), tasks):
                    yield from results
            return
    yield from map(function, blocks)


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers
