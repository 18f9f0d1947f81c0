"""Erasure where a household has persons with ids of their own."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from adaptive.intake import stored
from adaptive.store import blobs
from adaptive.store.database import Store


def with_members(store: Store, ids: Sequence[str]) -> list[str]:
    """Add each household's persons, and any household that would be left with nobody to interview.

    Such a household would look as if its interview were still due, and its erased person be approached again.
    """
    if not store.rows("select 1 from batches where kind = 'persons' limit 1"):
        return list(ids)
    parts = [pd.DataFrame(columns=["case_id", "household", "chosen"])]
    for number, kind in store.rows("select id, kind from batches"):
        rows = blobs.unpack(store.value("select rows from batches where id = ?", number))
        if "person" in rows.column_names:
            rows = rows.filter(stored.filled(rows, "person"))
            chosen = (stored.floats(rows, "selected") != 0) & (kind == "persons")
            parts.append(rows.select(["case_id", "household"]).to_pandas().assign(chosen=chosen))
    persons = pd.concat(parts, ignore_index=True).astype({"chosen": bool})
    chosen, named = persons[persons["chosen"]], persons["case_id"].isin(ids)[persons["chosen"]]
    households = [*ids, *sorted(set(chosen["household"][named]) - set(chosen["household"][~named]))]
    return list(dict.fromkeys([*households, *persons["case_id"][persons["household"].isin(households)]]))


def unlist(store: Store, ids: Sequence[str]) -> None:
    """Take persons out of the stored lists, where they stand in their household's row."""
    if not store.rows("select 1 from batches where kind = 'persons' limit 1"):
        return
    unwanted = set(ids)
    for (number,) in store.rows("select id from reviews"):
        actions = blobs.unpack(store.value("select actions from reviews where id = ?", number))
        if "persons" in actions.column_names:
            due = [
                each and ", ".join(p for p in each.split(", ") if p not in unwanted)
                for each in actions["persons"].to_pylist()
            ]
            actions = actions.set_column(actions.column_names.index("persons"), "persons", pa.array(due, pa.string()))
            store.rows("update reviews set actions = ? where id = ?", blobs.pack(actions), number)
