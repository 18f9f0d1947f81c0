"""When a later row is a copy of an earlier record, corrected or not, and when it is another record.

A key does not settle it. Calls known only by their date share one, and numbers and keys may start again in each
export. The same rules hold between two copies of one file, between files, and between a file and a push.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from adaptive.intake import stored
from adaptive.intake.keys import among, combined, largest_by
from adaptive.intake.times import has_clock
from adaptive.spelling import fold

_KEYED_BY = ("call_key", "number", "mode")


def identities(rows: pa.Table) -> pd.DataFrame:
    """What tells stored rows apart, with text as hashes. Rows pair only within a `side`."""
    time, interviewer = stored.times(rows, "time"), stored.text(rows, "interviewer")
    day, keyed = time.astype("M8[D]").astype("M8[s]"), stored.filled(rows, "call_key")
    columns = {
        "side": np.zeros(rows.num_rows, np.int64),
        "key": rows["key"].to_numpy(),
        "row_digest": rows["row_digest"].to_numpy(),
        "case": stored.text(rows, "case_id").hashes,
        "time": time,
        "day": day,
        "result": stored.text(rows, "result").map(fold).hashes,
        "interviewer": interviewer.map(fold).hashes,
        "nameless": interviewer.blank,
        "clocked": has_clock(time),
        "keyed": keyed,
        "by_date": ~keyed & ~has_clock(time) & np.isnan(stored.floats(rows, "number")),
    }
    return pd.DataFrame(columns, copy=False)


def partners(kind: str, old: pd.DataFrame, new: pd.DataFrame, *, spanned: Any, complete: Any) -> np.ndarray:
    """For each old row, the position of the new row that repeats or corrects it; -1 if none does.

    An old row is `spanned` if it is not from before the new copy's first day, and `complete` if the new copy is
    known to hold all the records of its day.
    """
    partner, free = np.full(len(old), -1), np.ones(len(new), bool)
    for names, may_go, may_come in _likenesses(kind, old, new, spanned, complete) if len(old) and len(new) else ():
        going, coming = np.flatnonzero((partner < 0) & may_go), np.flatnonzero(free & may_come)
        if len(going) and len(coming):
            found = pd.Index(_numbered(new, coming, names)).get_indexer(_numbered(old, going, names))
            partner[going[found >= 0]] = coming[found[found >= 0]]
            free[coming[found[found >= 0]]] = False
    return partner


def _likenesses(
    kind: str, old: pd.DataFrame, new: pd.DataFrame, spanned: Any, complete: Any
) -> Iterator[tuple[str, Any, Any]]:
    """The closest first: what must agree, and which old and which new rows may pair by it."""
    yield "row_digest", True, True
    if kind != "calls":
        yield "key time", True, True
        yield "key", spanned, True
        return
    by_date, keyed, clocked = (old[name].to_numpy() for name in ("by_date", "keyed", "clocked"))
    yield "key case time result interviewer", True, True
    yield "key case time result", old["nameless"].to_numpy(), True
    yield "key case time result", True, new["nameless"].to_numpy()
    yield "case time result", complete, True  # its key is another, as after a change in study.toml
    yield "key case time", ~by_date | complete, True
    yield "key case", keyed | (spanned & ~by_date), True  # its time is corrected
    yield "key time", keyed & (clocked | complete), True  # its case is corrected
    yield "case time", clocked & complete, True


def _numbered(rows: pd.DataFrame, at: np.ndarray, names: str) -> np.ndarray:
    """Hashes that tell like rows apart by their turn, so that they pair one to one."""
    code = combined([rows[name].to_numpy()[at] for name in ("side", *names.split())])
    return combined([code, pd.Series(code).groupby(code, sort=False).cumcount().to_numpy()])


def distinct_calls(rows: pa.Table, precedence: np.ndarray, from_file: np.ndarray) -> np.ndarray:
    """Which of the calls of several sources count: all but those that a row of higher precedence stands for."""
    key, digest, source = (rows[name].to_numpy() for name in ("key", "digest", "source"))
    counts = precedence == largest_by(key, precedence)
    beaten = np.flatnonzero(~counts)
    if not len(beaten := beaten[~among(digest[beaten], digest[counts])]):
        return counts
    winners = np.flatnonzero(counts & among(key, key[beaten]))
    old, new = (
        identities(rows.take(beaten)).assign(side=source[beaten].astype(np.int64)),
        identities(rows.take(winners)),
    )
    # A file speaks for the days since its first, and a push only for its own.
    first = pd.Series(stored.times(rows, "time")).groupby(source).min().dt.normalize().loc[source[winners]]
    new = new.assign(begins=np.where(from_file[winners], first, new["day"]), from_file=from_file[winners])
    rival = new.drop_duplicates("key").set_index("key").loc[old["key"]]
    begins, day = rival["begins"].to_numpy(), old["day"].to_numpy()
    complete = from_file[beaten] & rival["from_file"].to_numpy() & (day > begins)
    new = new.drop(columns="side").merge(old[["key", "side"]].drop_duplicates())
    others = partners("calls", old, new, spanned=~(day < begins), complete=complete) < 0
    # Several sources may hold such a call.
    old, beaten = old[others], beaten[others]
    call = combined(
        [old[name].to_numpy() for name in ("key", "case", "time")] + [(old["result"] * old["by_date"]).to_numpy()]
    )
    counts[beaten[precedence[beaten] == largest_by(call, precedence[beaten])]] = True
    return counts


def keyed_alike(rows: pa.Table) -> bool:
    return not any(0 < rows[name].null_count < rows.num_rows for name in _KEYED_BY if name in rows.column_names)


def under_latest_keys(rows: pa.Table, precedence: np.ndarray) -> np.ndarray:
    """A call that came before and after a change of key in study.toml counts once, as it came last."""
    found = identities(rows)
    call = combined(
        [found["case"].to_numpy(), found["time"].to_numpy(), (found["result"] * ~found["clocked"]).to_numpy()]
    )
    layout = sum(stored.given(rows, name) << place for place, name in enumerate(_KEYED_BY))
    return layout == largest_by(call, precedence * 8 + layout) % 8
