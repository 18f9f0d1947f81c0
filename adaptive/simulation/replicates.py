"""Run replicates on every core, or on any `concurrent.futures` executor."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, as_completed
from contextlib import ExitStack
from typing import TypeVar

import loky
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from adaptive.errors import InputError

Result = TypeVar("Result")

MOST_REPLICATES = 100_000
_MOST_TASKS = 200  # each task is sent its own copy of the study


def run_replicates(
    replicate: Callable[[int], Result], count: int, *, workers: int | Executor | None = None, label: str = "Simulating"
) -> list[Result]:
    """Call `replicate` with 0 to `count` - 1, and return the results in that order.

    `workers` is a number of processes (by default one a core) or an executor, such as a Dask client's
    `get_executor()`. A replicate takes its randomness from its number alone, so the workers change nothing.
    """
    if not 1 <= count <= MOST_REPLICATES:
        raise InputError(f"The number of replicates must be from 1 to {MOST_REPLICATES:,}, not {count:,}.")
    size = -(-count // _MOST_TASKS)
    tasks = [range(first, min(first + size, count)) for first in range(0, count, size)]
    results: dict[int, Result] = {}
    for part in shown_progress(_finish(replicate, tasks, workers), label, len(tasks)):
        results |= part
    return [results[number] for number in range(count)]


def shown_progress(steps: Iterable[Result], label: str, total: int | None = None) -> Iterable[Result]:
    """A progress bar on standard error, where a person is watching."""
    console = Console(stderr=True)
    watched = console.is_terminal or console.is_jupyter
    return track(steps, label, total, console=console, transient=True, disable=not watched)


def _finish(
    replicate: Callable[[int], Result], tasks: list[range], workers: int | Executor | None
) -> Iterator[dict[int, Result]]:
    with ExitStack() as stack:
        if isinstance(workers, Executor):
            executor = workers
        else:
            processes = min(workers or loky.cpu_count(), len(tasks))
            if processes <= 1:
                yield from (_run(replicate, task) for task in tasks)
                return
            # Unlike the standard pool, loky's can be sent a policy that was written in a notebook.
            executor = stack.enter_context(loky.ProcessPoolExecutor(processes))
        futures = [executor.submit(_run, replicate, task) for task in tasks]
        for future in futures:
            stack.callback(future.cancel)
        yield from (future.result() for future in as_completed(futures))


def _run(replicate: Callable[[int], Result], numbers: range) -> dict[int, Result]:
    # Threaded BLAS would fight the other workers, and round differently from one machine to the next.
    with threadpool_limits(1):
        return {number: replicate(number) for number in numbers}
