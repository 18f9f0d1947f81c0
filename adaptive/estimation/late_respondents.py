"""Whether late respondents differ from early ones, by how much, and which way the estimate is then likely to be off."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from adaptive.disclosure import FEWEST_SHOWN
from adaptive.estimation.fitted import FittedModels
from adaptive.results.estimates import AttemptBand, LateRespondents
from adaptive.weighting.intervals import Z95

_FIRST_OF_BAND = np.array([1, 2, 3, 4, 6, 9])
_FALSE_ALARMS = 0.05  # in a study with no drift, over all its outcomes and modes
_SLIGHT = 0.03  # standard deviations for each doubling of the attempts, which a large survey could show


def late_respondents(models: FittedModels) -> dict[str, LateRespondents]:
    """Outcomes whose interviews all took about as many attempts are left out."""
    slopes, outcomes, found = models.drift.slopes, list(models.settings.outcomes), {}
    z = slopes.estimate / np.sqrt(slopes.variance)
    tests = np.isfinite(slopes.variance).sum() + len(models.fits)
    critical = -ndtri(_FALSE_ALARMS / 2 / max(tests * slopes.independent, 1))
    for name, made in models.headlines.items():
        row, spread = outcomes.index(name), models.paradata.spreads[name]
        if not np.isfinite(slopes.variance[row, :-1]).any() or not made.variance:
            continue
        clear = (np.abs(z[row]) > critical) & (np.abs(slopes.estimate[row]) * np.log(2) > _SLIGHT)
        mode = int(np.abs(z[row, :-1]).argmax() if clear[:-1].any() else slopes.variance[row, :-1].argmin())
        onward = models.alternatives(name)["no_anchor"]
        unreached = onward.mean**2 > max(critical**2 * onward.variance, (_SLIGHT * spread) ** 2)
        # The nonrespondents are more like those who were missed often, and those who refused, than like the rest.
        gaps = [onward.mean - made.shift.mean if unreached else 0, *(z[row] * clear)[[mode, -1]]]
        direction = next((gap for gap in gaps if gap), 0)
        found[name] = LateRespondents(
            mode="mail" if mode < len(models.settings.mailings) else list(models.settings.modes)[mode],
            per_doubling=float(slopes.estimate[row, mode] * spread * np.log(2)),
            per_doubling_se=float(np.sqrt(slopes.variance[row, mode]) * spread * np.log(2)),
            differ=bool(clear[mode]),
            hard_to_reach_differ=bool(unreached),
            after_refusal=float(slopes.estimate[row, -1] * spread) if clear[-1] else None,
            likely_off=None if not direction else "too low" if direction > 0 else "too high",
            by_attempt=_by_attempt(models, name, mode),
        )
    return found


def _by_attempt(models: FittedModels, name: str, mode: int) -> tuple[AttemptBand, ...]:
    rows, attempt = (models.effort.series == mode) & models.fits[name].given, models.effort.number.astype(int)
    band = np.where(rows, np.searchsorted(_FIRST_OF_BAND, attempt, side="right"), 0)
    while band.max() > 1 and (band == band.max()).sum() < 4 * FEWEST_SHOWN:
        band = np.minimum(band, band.max() - 1)
    bands = []
    for place in 1 + np.flatnonzero(np.bincount(band)[1:] >= FEWEST_SHOWN):
        first, last = attempt[band == place].min(), attempt[band == place].max()
        label = f"{first}" if first == last else f"{first} or more" if place == band.max() else f"{first} to {last}"
        bands.append(AttemptBand(label, int((band == place).sum()), *adjusted_mean(models, name, band == place)))
    return tuple(bands)


def adjusted_mean(models: FittedModels, name: str, among: np.ndarray) -> tuple[float, float, float]:
    """The mean of some respondents' answers, had they the whole population's frame; and its 95% interval."""
    made, size = models.headlines[name], models.paradata.sizes.get(name)
    residual = made.residual / (size.relative[models.respondents.rows] if size else 1)
    mean, reach = made.frame_only + residual[among].mean(), Z95 * residual.std() / np.sqrt(among.sum())
    return float(mean), float(mean - reach), float(mean + reach)
