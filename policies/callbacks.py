"""Subsampling callbacks: from which attempt on to keep only a random share of the open cases.

Elliott, Little and Lewitzky (2000).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, slots=True)
class CallbackPlan:
    """The best subsample. An efficiency is the cost at equal variance, over that of not subsampling."""

    start: int | None  # the first subsampled callback, from 1; None when subsampling does not pay
    fraction: float
    efficiency: float  # the mean over draws
    probability: float  # that this plan pays; without a plan, that some subsample would
    late_cost_share: np.ndarray  # draws x starts: B / (A + B)
    late_variance_share: np.ndarray  # draws x starts: W q

    def curve(self, fraction: ArrayLike) -> np.ndarray:
        """Expected efficiency: a row for each start, a column for each fraction."""
        cost, variance = self.late_cost_share[..., None], self.late_variance_share[..., None]
        return _efficiency(cost, variance, np.atleast_1d(np.asarray(fraction, float))).mean(axis=0)

    def _repr_html_(self) -> str:
        figures = {name: getattr(self, name) for name in ("start", "fraction", "efficiency", "probability")}
        cells = (f"<tr><th>{name}</th><td>{value and round(value, 3)}</td></tr>" for name, value in figures.items())
        return f"<table><caption>Callback subsampling</caption>{''.join(cells)}</table>"


def elliott_little(
    interview: ArrayLike,
    refusal: ArrayLike,
    attempt_cost: ArrayLike,
    interview_cost: ArrayLike,
    case_cost: float = 0.0,
    *,
    q: ArrayLike = 1.0,
    earliest: int = 1,
    smallest_fraction: float = 0.0,
) -> CallbackPlan:
    """Choose the callback m and fraction a that minimise the expected cost at equal variance.

        efficiency(m, a) = (A + a B) / (A + B) * (1 + W q (1/a - 1))

    A is the cost per sampled case before callback m, B that from m on, and W the share of interviews from m on.
    `q` is those late interviews' mean squared deviation from the overall mean, over the overall variance.

    Each argument has a value per callback, or a row of them per posterior draw. Rates are among cases still
    open, and `refusal` counts every result that closes a case without an interview. `earliest` rules out
    callbacks that have been made already. The saving assumes that the starting sample can grow.
    """
    interview, refusal, attempt_cost, interview_cost, q = _checked(
        interview=interview, refusal=refusal, attempt_cost=attempt_cost, interview_cost=interview_cost, q=q
    )
    if not (np.isfinite(case_cost) and case_cost >= 0 and 0 <= smallest_fraction <= 1):
        raise ValueError("case_cost must be 0 or more, and smallest_fraction between 0 and 1.")
    reached = np.ones_like(interview)
    reached[:, 1:] = np.cumprod(np.maximum(1 - interview - refusal, 0), axis=1)[:, :-1]
    cost = _share_from_here_on(reached * (attempt_cost + interview * interview_cost), case_cost)
    variance = _share_from_here_on(reached * interview) * q
    # Subsampling everyone is just a smaller sample, and without interviews there is no variance to trade.
    variance[:, 0] = 1
    variance[~(reached * interview).any(axis=1)] = 1

    fraction = _best_fraction(((1 - cost) * variance).mean(axis=0), (cost * (1 - variance)).mean(axis=0))
    fraction = np.maximum(fraction, smallest_fraction)
    fraction[: max(earliest - 1, 0)] = 1
    efficiency = _efficiency(cost, variance, fraction)
    expected = efficiency.mean(axis=0)
    best = int(expected.argmin())
    if expected[best] < 1 - 1e-9:
        pays = float(np.mean(efficiency[:, best] < 1))
        return CallbackPlan(best + 1, float(fraction[best]), float(expected[best]), pays, cost, variance)
    # The best fraction is below 1 exactly when late callbacks hold more of the cost than of the variance.
    would_pay = (cost > variance + 1e-9)[:, max(earliest - 1, 0) :].any(axis=1) & (smallest_fraction < 1)
    return CallbackPlan(None, 1.0, 1.0, float(would_pay.mean()), cost, variance)


def _checked(**arguments: ArrayLike) -> list[np.ndarray]:
    arrays = {name: np.atleast_2d(np.asarray(value, float)) for name, value in arguments.items()}
    for name, array in arrays.items():
        if not (array.size and array.ndim == 2 and np.isfinite(array).all() and array.min() >= 0):
            raise ValueError(f"{name} needs a number of 0 or more for each callback.")
    lengths = {name: array.shape[1] for name, array in arrays.items() if np.ndim(arguments[name])}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"Give each list one value per callback. Their lengths differ: {lengths}.")
    if (arrays["interview"] + arrays["refusal"]).max() > 1 + 1e-9:
        raise ValueError("interview and refusal are shares of the cases still open, so they add up to 1 at most.")
    return list(np.broadcast_arrays(*arrays.values()))


def _share_from_here_on(amount: np.ndarray, fixed: float = 0.0) -> np.ndarray:
    rest = np.cumsum(amount[:, ::-1], axis=1)[:, ::-1]
    total = rest[:, :1] + fixed
    return np.divide(rest, total, out=np.zeros_like(rest), where=total > 0)


def _best_fraction(harm: np.ndarray, saving: np.ndarray) -> np.ndarray:
    # The efficiency is constant + saving * a + harm / a in every draw, so its mean has the same closed form.
    return np.sqrt(np.divide(harm, saving, out=np.ones_like(harm), where=saving > harm))


def _efficiency(cost: np.ndarray, variance: np.ndarray, fraction: np.ndarray) -> np.ndarray:
    fraction = np.maximum(fraction, 1e-100)  # the best fraction is 0 when late callbacks yield nothing
    return (1 - cost + cost * fraction) * (1 - variance + variance / fraction)


@dataclass(frozen=True, slots=True)
class Subsample:
    kept: np.ndarray
    probability: np.ndarray  # of being kept, for dropped cases too


def subsample(lot: np.ndarray, fraction: ArrayLike, *, protected: ArrayLike = False) -> Subsample:
    """Draw a Poisson subsample with one `fraction`, or one for each case.

    `lot` is each case's permanent uniform number, so drawing again gives the same cases.
    A protected case, such as one with an appointment, is kept for certain and so keeps its weight.
    """
    probability = np.broadcast_to(np.where(protected, 1.0, fraction), lot.shape).astype(float)
    if not ((probability > 0) & (probability <= 1)).all():
        raise ValueError("A subsampling fraction must be above 0 and at most 1: no weight can undo a chance of 0.")
    return Subsample(lot < probability, probability)
