"""Look results up by their class."""

from collections.abc import Iterable

import numpy as np

from adaptive.dispositions import Disposition


def is_in(results: np.ndarray, classes: Iterable[int]) -> np.ndarray:
    """As `np.isin`, several times faster. -1 stands for no result."""
    table = np.zeros(len(Disposition) + 1, bool)
    table[list(map(int, classes))] = True
    return table.take(results)
