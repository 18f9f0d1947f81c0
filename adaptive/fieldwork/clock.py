"""The respondent's time, where a study spans several zones."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion
from adaptive.records import Records
from adaptive.settings import Settings


def respondent_time(records: Records, settings: Settings, case: np.ndarray, time: np.ndarray) -> np.ndarray:
    """What these cases' clocks show at these times of the study's."""
    if not settings.rules.local_zone:
        return time
    zones, local = records.labels[settings.rules.local_zone].array, time.copy()
    daylight = np.ones(len(time), bool)
    instant = pd.DatetimeIndex(time).tz_localize(settings.timezone, ambiguous=daylight, nonexistent="shift_forward")
    code = zones.codes[case]
    for place, name in enumerate(zones.categories.tolist()):
        if name:
            zone = _zone(name, settings.rules.local_zone)
            local[code == place] = instant[code == place].tz_convert(zone).tz_localize(None)
    return local


def _zone(name: str, column: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {zone.lower(): zone for zone in sorted(available_timezones())}
        if name.lower() in known:
            return ZoneInfo(known[name.lower()])
        hint = suggestion(name, known.values())
        raise InputError(f"In the frame, {column} has {name!r}, which is not a time zone. {hint}") from None
