"""The timer that the benchmarks share."""

from time import process_time


def least_cpu(work, repeats=1):
    """The result, and the CPU seconds of the fastest run."""
    seconds = []
    for _ in range(repeats):
        began = process_time()
        result = work()
        seconds.append(process_time() - began)
    return result, min(seconds)
