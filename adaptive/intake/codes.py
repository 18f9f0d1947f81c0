"""Values that look like codes for "no answer" and not like answers. None counts until study.toml says what it is."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from adaptive.intake.table import TextColumn

# In English, German, French, Spanish, Portuguese, Italian and Dutch, as plain lower-case words.
_NON_ANSWER = re.compile(
    r"(i )?(don ?t|do not|does ?n[o ]?t|can ?t|cannot) (know|say|remember|recall|apply)( .*)?"
    r"|(dk|rf|ref|n a)( (dk|na|rf|ref))*|refus(ed|al|e to answer)?( .*)?|declined?( to .*)?"
    r"|no (answer|response|reply|opinion)|not (applicable|available|answered|asked|known|stated|sure)"
    r"|un(known|sure|answered)|(i )?(would |d )?(prefer|rather) not.*|missing|skip(ped)?"
    r"|weiss (ich )?nicht|keine angabe|k a|verweigert|trifft nicht zu|(je )?ne sai[st] pas|nsp|sans reponse"
    r"|no (sabe|se|contesta|responde|aplica)( .*)?|ns n[cr]|nao (sabe|sei|respondeu)( .*)?"
    r"|non (so|sa|risponde)( .*)?|weet (ik )?niet|geen antwoord"
)
_NINES = {10**width - back for width in range(2, 11) for back in (1, 2, 3, 4)}
_REPEATED = {int(digit * width) for digit in "678" for width in range(2, 11)}
_WITH_DECIMALS = {round(10.0**width - 0.1**places, places) for width in range(2, 10) for places in (1, 2)}
_LONG = np.array(sorted(_NINES | _REPEATED | _WITH_DECIMALS))
_HIGH, _LOW = np.append([7, 8, 9], _LONG), -np.append(np.arange(1, 10), _LONG)
_NEIGHBOURS = 5  # distinct values on each side, against which a pile of one value is judged
_A_SCALE = 20  # answers, from which their highest shows where a short scale ends


def says_no_answer(text: str) -> bool:
    """Such as "Don't know" or "-8. Refused"."""
    plain = (
        unicodedata.normalize("NFKD", text[:80].casefold().replace("\u2019", " ")).encode("ascii", "ignore").decode()
    )
    return _NON_ANSWER.fullmatch(" ".join(re.findall(r"[a-z]+", plain))) is not None


def non_answers(column: TextColumn) -> np.ndarray:
    """The levels that say in words that there is no answer."""
    found = pc.match_substring_regex(column.levels, r"[a-zA-Z].*[a-zA-Z]").to_numpy(zero_copy_only=False)
    found[found] = [says_no_answer(level) for level in column.levels.filter(found).to_pylist()]
    return found


def could_be_codes(values: np.ndarray) -> np.ndarray:
    return np.isin(values, _HIGH) | np.isin(values, _LOW)


def doubtful_numbers(values: np.ndarray, valid: Iterable[str] = (), *, categories: bool = False) -> list[float]:
    """The usual codes, such as 99, 9999999 or -9, that stand apart from the other values or pile up among them.

    `categories` are numbered without gaps, so among them any such number after a gap stands apart.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if not could_be_codes(distinct).any():
        return []
    usual = could_be_codes(distinct) & ~np.isin(distinct, [float(each) for each in valid if _is_number(each)])
    high, low = usual & (distinct > 0), usual & (distinct < 0)
    if categories:
        after_gap = np.cumsum(high & (np.diff(distinct, prepend=0) > 1) & (distinct > distinct[~high].max(initial=0)))
        return distinct[low | (high & (after_gap > 0))].tolist()
    found = {*_far_above(distinct, counts, high), *_far_below(distinct, low, high)}
    found |= {
        distinct[at]
        for at in np.flatnonzero(usual & (np.abs(distinct) > 95))
        if _stray(distinct, counts, usual, int(at))
    }
    return sorted(map(float, found))


def _stray(distinct: np.ndarray, counts: np.ndarray, usual: np.ndarray, at: int) -> bool:
    """Whether a code within the range of the values is far commoner than its neighbours, or far under them all."""
    value, around = distinct[at], np.arange(max(at - _NEIGHBOURS, 0), min(at + _NEIGHBOURS + 1, len(distinct)))
    if len(others := around[~usual[around]]) < _NEIGHBOURS:
        return False
    if abs(value) < 100 and (np.abs(distinct[others] - value) <= 5).any():
        return False  # a share of 99% among others near it is no code, however common
    commonest, nines = counts[others].max(), set(f"{abs(value):.0f}") == {"9"}
    under = 0 < 5 * value < distinct[~usual].min() and counts.sum() >= _A_SCALE
    return bool(under or counts[at] >= (3 if nines and commonest == 1 else 5 * commonest))


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d+(\.\d*)?", text.strip()) is not None


def _far_above(distinct: np.ndarray, counts: np.ndarray, high: np.ndarray) -> list[float]:
    if high.all():
        return [value for value in distinct if value > 1000]
    top, found = int(np.flatnonzero(~high)[-1]), list[float]()
    for at in range(top + 1, len(distinct)):
        value, highest, answers = distinct[at], distinct[top], counts[: top + 1].sum()
        if value < 10:  # a count thins out towards its highest value, and a scale does not
            scale = answers >= _A_SCALE and counts[top] >= max(0.15 * answers, 8)
            apart = value >= highest + 2 and (scale or (value >= highest + 3 and counts[at] >= 3))
            apart &= bool((distinct[: top + 1] % 1 == 0).all())
        elif value < 96:
            apart = value >= 3 * highest
        elif value < 100:
            apart = value >= 1.5 * highest or (
                value == 99 and value >= highest + 5 and counts[at] >= max(3, counts[top])
            )
        else:
            apart = value >= (2 if value in _REPEATED else 1.1) * highest
        if apart or found:
            found.append(value)
        else:  # it carries on from the answers, as 7 and 8 do on a scale to 10
            top = at
    return found


def _far_below(distinct: np.ndarray, low: np.ndarray, high: np.ndarray) -> list[float]:
    ordinary = distinct[~low & ~(high & (distinct > 10))]
    lowest, found = min(ordinary.min(initial=0), 0), list[float]()
    if lowest == 0 and 0 in ordinary:
        # A signed scale runs down from 0 without a gap, about as far as it runs up.
        reach = int(np.cumprod(np.isin(-np.arange(1, 10), distinct)).sum())
        lowest = -reach if ordinary.max() <= 2 * reach + 1 and reach <= ordinary.max() + 1 else 0
    for value in distinct[low & (distinct < lowest)][::-1]:
        if found or lowest == 0 or value <= min(2 * lowest, lowest - 3):
            found.append(value)
        else:
            lowest = value
    return found
