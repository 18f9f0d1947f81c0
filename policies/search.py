"""Find where spending meets the budget."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

NEAR_ENOUGH = 5e-4  # of the budget


def price_level(
    spending: Callable[[float], float],
    budget: float,
    guess: float,
    reach: float = 1.0,
    *,
    within: float = 1 / 80,
    highest: float = np.inf,
) -> float:
    """The log of the money per unit of value at which spending, which rises with it, meets the budget."""
    near, at_near = guess, spending(guess)
    step = reach if at_near < budget else -reach
    # The budget may cover everything, or not even what is owed.
    while (step < 0 or near < highest) and abs(near - guess) <= 30:
        far = min(near + step, highest)
        if ((at_far := spending(far)) < budget) != (at_near < budget):
            return crossing(spending, budget, (near, at_near), (far, at_far), within)
        near, at_near, step = far, at_far, 2 * step
    return near


def crossing(
    spending: Callable[[float], float],
    budget: float,
    one: tuple[float, float],
    other: tuple[float, float],
    within: float,
) -> float:
    """Between two points, given with their spending, of which one is below the budget and one is not.

    False position (the Illinois method) goes on until the points are `within` each other or one is near enough.
    """
    (near, over_near), (far, over_far) = ((point, spent - budget) for point, spent in (one, other))
    damping = 1.0
    while abs(far - near) > within and min(abs(over_near), abs(over_far)) > NEAR_ENOUGH * budget:
        middle = far + (near - far) * over_far / (over_far - damping * over_near)
        if ((over := spending(middle) - budget) < 0) == (over_far < 0):
            damping /= 2
        else:
            near, over_near, damping = far, over_far, 1.0
        far, over_far = middle, over
    return far + (near - far) * over_far / (over_far - over_near)
