"""Run replicates on every core, or on any `concurrent.futures` executor."""

from __future__ import annotations

import gc
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, as_completed
from contextlib import ExitStack, suppress
from functools import lru_cache
from importlib import import_module
from queue import SimpleQueue
from time import perf_counter
from typing import Any, TypeVar

import cloudpickle
import loky
from rich.console import Console
from rich.progress import track

from adaptive import process
from adaptive.errors import InputError
from adaptive.models.threads import one_blas_thread

Result = TypeVar("Result")

MOST_REPLICATES = 100_000
_WORTH_PROCESSES = 3.0  # seconds of work left
_WORTH_FITS = 40  # each takes a twentieth of a second or more
_MOST_TASKS = 200  # each task is sent its own copy of the study


class Workers:
    """A number of processes (by default one a core), or an executor such as a Dask client's `get_executor()`.

    Each new process must load the libraries, so by default none is started for short work. With many `fits` of the
    models to come they start at once, and load while this process prepares the work.
    """

    def __init__(self, workers: int | Executor | None = None, *, fits: int = 0) -> None:
        self._executor = workers if isinstance(workers, Executor) else None
        self._others = 0 if isinstance(workers, Executor) else (workers or loky.cpu_count()) - 1
        self._asked, self._closing = workers is not None, ExitStack()
        self._pool: Executor | None = None
        if self._others and fits >= _WORTH_FITS:
            self._started(fits).submit(int)

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.close()

    def begin(self, replicate: Callable[[int], Result], count: int, label: str) -> Callable[[], list[Result]]:
        """Set the other workers to call `replicate` with 0 to `count` - 1. The function returned joins them, and gives
        the results in that order. A replicate takes its randomness from its number, so the workers change nothing.
        """
        if not 1 <= count <= MOST_REPLICATES:
            raise InputError(f"The number of replicates must be from 1 to {MOST_REPLICATES:,}, not {count:,}.")
        size = -(-count // _MOST_TASKS)
        tasks = deque(range(first, min(first + size, count)) for first in range(0, count, size))
        total = len(tasks)
        if self._executor:
            futures = [self._executor.submit(_run, replicate, task) for task in tasks]
            for future in futures:
                self._closing.callback(future.cancel)
            parts: Iterator[dict[int, Result]] = (future.result() for future in as_completed(futures))
        elif self._others and total > 1 and (self._pool or self._asked):
            parts = self._shared_out(replicate, tasks)
        else:
            parts = self._alone_while_short(replicate, tasks)

        def join() -> list[Result]:
            results = {number: each for part in shown_progress(parts, label, total) for number, each in part.items()}
            return [results[number] for number in range(count)]

        return join

    def _started(self, tasks: int) -> Executor:
        if not self._pool:
            self._others = min(self._others, tasks)
            self._pool = self._closing.enter_context(loky.ProcessPoolExecutor(self._others, initializer=_prepare))
        return self._pool

    def _alone_while_short(
        self, replicate: Callable[[int], Result], tasks: deque[range]
    ) -> Iterator[dict[int, Result]]:
        began, done = perf_counter(), 0
        while tasks:
            yield _run(replicate, tasks.popleft())
            done += 1
            if self._others and len(tasks) > 1 and (perf_counter() - began) / done * len(tasks) > _WORTH_PROCESSES:
                yield from self._shared_out(replicate, tasks)

    def _shared_out(self, replicate: Callable[[int], Result], tasks: deque[range]) -> Iterator[dict[int, Result]]:
        """Whichever process is free takes the next task; this one too, once the results are asked for."""
        # Unlike the standard pickle, this one can hold a policy that was written in a notebook.
        pool, packed, total = self._started(len(tasks) - 1), cloudpickle.dumps(replicate), len(tasks)
        finished: SimpleQueue[Future[dict[int, Result]]] = SimpleQueue()
        self._closing.callback(tasks.clear)

        def hand_out(done: Future[dict[int, Result]] | None = None) -> None:
            if done:
                finished.put(done)
            if not (done and done.exception()) and (task := _next(tasks)):
                pool.submit(_run_packed, packed, task).add_done_callback(hand_out)

        def next_result() -> dict[int, Result]:
            task = _next(tasks) if finished.empty() else None
            return _run(replicate, task) if task else finished.get().result()

        for _ in range(min(self._others, total - 1)):
            hand_out()
        return (next_result() for _ in range(total))


def run_replicates(
    replicate: Callable[[int], Result], count: int, *, workers: int | Executor | None = None, label: str = "Simulating"
) -> list[Result]:
    with Workers(workers) as team:
        return team.begin(replicate, count, label)()


def shown_progress(steps: Iterable[Result], label: str, total: int | None = None) -> Iterable[Result]:
    """A progress bar on standard error, where a person is watching."""
    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    return track(steps, label, total, console=console, transient=True, disable=not watched)


def _next(tasks: deque[range]) -> range | None:
    with suppress(IndexError):  # another thread may take the last
        return tasks.popleft()
    return None


def _prepare() -> None:
    process.tune()
    import_module("adaptive.review")
    # loky searches for garbage every second, and need not search the libraries.
    gc.freeze()


_unpacked = lru_cache(maxsize=1)(pickle.loads)  # so that what a replicate has cached serves the next


def _run_packed(packed: bytes, numbers: range) -> dict[int, Any]:
    return _run(_unpacked(packed), numbers)


def _run(replicate: Callable[[int], Result], numbers: range) -> dict[int, Result]:
    # Threaded BLAS would fight the other workers, and round differently from one machine to the next.
    with one_blas_thread():
        return {number: replicate(number) for number in numbers}
