"""Mail that came back, and the addresses to which no more should go."""

from __future__ import annotations

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.calendar import day_numbers
from adaptive.fieldwork.snapshot import Columns
from adaptive.settings import Settings


def returned_rows(calls: Columns, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The rows that record an earlier piece's return, and the rows that sent those pieces.

    A bounce may also be the only record of a new mailing. It is taken for one if the case could still get that mode,
    and others were sent it on that day.
    """
    modes, none = settings.modes.values(), np.zeros(0, np.intp)
    mode, case, bad = calls["mode"], calls["case"], calls["result"] == Disposition.BAD_ADDRESS.value
    unled = np.array([not each.interviewer_led for each in modes])
    if settings.calls.layout or not unled[mode[bad]].any():
        return none, none
    mailed = unled[mode]
    sent, bounced = np.flatnonzero(mailed & ~bad), np.flatnonzero(mailed & bad)
    piece, batch = case.astype(np.int64) * len(modes) + mode, day_numbers(calls) * len(modes) + mode
    sent = sent[np.argsort(piece[sent], kind="stable")]
    keys = piece[sent] * len(case) + sent
    first, place = (np.searchsorted(keys, piece[bounced] * len(case) + row) for row in (0, bounced))
    spent = place - first >= np.array([each.max_attempts or np.inf for each in modes])[mode[bounced]]
    back = (place > first) & (spent | ~np.isin(batch[bounced], batch[sent]))
    return bounced[back], sent[place[back] - 1]


def undeliverable(calls: Columns, settings: Settings, cases: int) -> np.ndarray:
    """Cases x modes: whether the last word on the address that this mode uses is that it is bad.

    Pieces share an address if they go the same way; other modes without an interviewer, if they need the same column.
    """
    modes, found = settings.modes, np.zeros((cases, len(settings.modes)), bool)
    mode, case, result = (calls[name] for name in ("mode", "case", "result"))
    if not (result == Disposition.BAD_ADDRESS.value).any():
        return found
    address = [
        settings.mailings[name].by if name in settings.mailings else (each.needs,) for name, each in modes.items()
    ]
    for place, each in enumerate(modes.values()):
        if not each.interviewer_led:
            shares = [
                own == address[place] and not other.interviewer_led
                for own, other in zip(address, modes.values(), strict=True)
            ]
            rows = np.array(shares)[mode]
            found[case[rows], place] = result[rows] == Disposition.BAD_ADDRESS
    return found
