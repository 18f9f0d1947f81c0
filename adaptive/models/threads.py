"""Use the machine's cores for whole models side by side, which pays far better than splitting their matrices."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_WORTH_THREADS = 8000  # cases; below this the work is mostly Python's, which threads only slow down
_MOST_THREADS = 4  # each holds a model's working arrays


class cached_property(functools.cached_property[Result]):
    """Before Python 3.12 the standard one has a lock for the whole class, so models side by side would take turns."""

    def __init__(self, function: Callable[[Any], Result]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], *, cases: int) -> list[Result]:
    if cases < _WORTH_THREADS:
        return list(map(work, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, items))


@contextmanager
def meanwhile(work: Callable[[], Result], *, cases: int) -> Iterator[Future[Result]]:
    """Do `work` beside the body of the `with` block. It is done when the block ends."""
    if cases >= _WORTH_THREADS:
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(work)
    else:
        done: Future[Result] = Future()
        done.set_result(work())
        yield done


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
