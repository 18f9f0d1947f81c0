"""The step from a logistic model's posterior mode to its mean, which matters for rare results."""

import numpy as np

from adaptive.models.penalised import expit
from adaptive.models.posterior import Posterior
from adaptive.models.updating import Data

_WORK, _AT_ONCE = 4_000_000, 400_000  # rows x probes
_MOST_PROBES = 48  # they leave the worst coefficient within about 0.05 posterior standard deviations


def posterior_mean(posterior: Posterior, data: Data) -> np.ndarray:
    """mode - C D' (w p (1 - p) (1 - 2 p) var(logit)) / 2, the next term of Laplace's expansion.

    Each row's variance is estimated from a few fixed vectors of random signs (Hutchinson 1990), whose noise averages
    out over the rows.
    """
    design, weight = data.design, np.ones(len(data.y)) if data.weight is None else data.weight
    chance, variance = expit(design.linear(posterior.mean)), np.zeros(len(weight))
    count, at_once = int(np.clip(_WORK // (len(weight) + 1), 8, _MOST_PROBES)), 1 + _AT_ONCE // (len(weight) + 1)
    probes = posterior.covariance.correlated(np.random.default_rng(0).choice([-1.0, 1.0], (len(posterior.mean), count)))
    for first in range(0, count, at_once):
        logits = design.linear(probes[:, first : first + at_once])
        variance += np.einsum("ij,ij->i", logits, logits) / count
    # The expansion overshoots where a logit is hardly known; this damping agrees with it to first order.
    third = weight * chance * (1 - chance) * (1 - 2 * chance) * variance / (1 + variance / 8)
    return posterior.mean - posterior.covariance @ design.score(third) / 2
