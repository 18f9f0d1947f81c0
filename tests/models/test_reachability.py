import numpy as np
import pytest
from scipy import stats

from adaptive.fieldwork.history import MOST_COUNTED
from adaptive.models.reachability import FirstContacts, Reachability, chances


def test_the_curve_is_the_hazard_of_a_beta_geometric_with_a_cure_fraction():
    mean, concentration, never, misses = 0.3, 4.0, 0.2, np.arange(10)
    waiting = stats.betanbinom(1, mean * concentration, (1 - mean) * concentration)
    expected = (1 - never) * waiting.pmf(misses) / (never + (1 - never) * waiting.sf(misses - 1))
    found, _ = chances(np.log([[mean / (1 - mean), concentration, never / (1 - never)]]))
    assert found[0, :10] == pytest.approx(expected)


def first_contacts(rng, never, deepest, size=2000):
    needed = np.where(rng.random(size) < never, 10**6, rng.geometric(rng.beta(2.4, 3.6, size)))
    step = np.arange(1, MOST_COUNTED + 2)
    made = step <= deepest
    return FirstContacts((needed >= step[:, None]).sum(1) * made, (needed == step[:, None]).sum(1) * made)


def test_the_share_never_reachable_is_covered_and_vague_until_the_calls_go_deep():
    rng, held = np.random.default_rng(0), []
    for _ in range(40):
        logit = rng.normal(-2, 1)
        counts = first_contacts(rng, 1 / (1 + np.exp(-logit)), 8)
        fit = Reachability.fit(counts, (0.0, 1.5), [])
        held.append(abs(fit.mean[2] - logit) < 1.96 * fit.sd[2])
    assert np.mean(held) >= 0.85
    early, late = (Reachability.fit(first_contacts(rng, 0.25, deepest), (0.0, 1.5), []) for deepest in (1, 12))
    assert early.sd[2] > 0.8 > 3 * late.sd[2]


def test_an_earlier_wave_sharpens_it_unless_it_disagrees():
    rng = np.random.default_rng(1)
    now = first_contacts(rng, 0.25, 1)
    same, other = (Reachability.fit(now, (0.0, 1.5), [(first_contacts(rng, share, 12), None)]) for share in (0.25, 0.7))
    assert same.sd[2] < 0.4
    assert other.borrowed[0][1] < 0.05 < same.borrowed[0][1]


@pytest.mark.parametrize("seed", range(4))
def test_a_sharp_posterior_agrees_with_plain_quadrature(seed):
    counts = first_contacts(np.random.default_rng(seed), 0.2, 15, size=3000)
    fit = Reachability.fit(counts, (0.0, 1.5), [])
    axes = np.linspace(-0.8, 0.0, 41), np.linspace(0.6, 3.4, 41), np.linspace(-2.2, -0.9, 41)
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
    chance, misses = chances(points)[0], counts.attempts - counts.contacts
    log_density = np.log(chance + 1e-3) @ counts.contacts + np.log1p(-chance) @ misses
    log_density += stats.norm([0, np.log(5), -2], [1.5, 0.8, 1]).logpdf(points).sum(1)
    weight = np.exp(log_density - log_density.max())
    mean = np.average(points, axis=0, weights=weight)
    sd = np.sqrt(np.average((points - mean) ** 2, axis=0, weights=weight))
    assert np.abs((fit.mean - mean) / sd).max() < 0.15
    assert fit.sd == pytest.approx(sd, rel=0.1)
