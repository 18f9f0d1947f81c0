"""The SQLite file: opening it safely, transactions, and the audit trail."""

from __future__ import annotations

import getpass
import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from adaptive.errors import InputError
from adaptive.store import outputs
from adaptive.store.schema import migrations

FILE_NAME = "study.db"
WAIT_SECONDS = 30.0


class StoreBusy(InputError):
    """Another program held the store for longer than we wait."""


class Store:
    """One connection, which threads may share.

    The journal is SQLite's default. A write-ahead log would be a little faster, but is unsafe on the network drives
    where study folders often live.
    """

    def __init__(self, path: Path, *, in_memory: bool = False) -> None:
        """With `in_memory`, work on a copy and leave the folder as it is."""
        self.path = path
        self.lock = threading.RLock()
        with self._explained():
            connection = sqlite3.connect(
                ":memory:" if in_memory else path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                if in_memory and path.exists():
                    with closing(
                        sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", timeout=WAIT_SECONDS, uri=True)
                    ) as file:
                        file.execute("select count(*) from sqlite_master")  # `backup` would wait for ever
                        file.backup(connection)
                self.db = Database(connection, execute_plugins=False)
                self._migrate()
            except BaseException:
                connection.close()
                raise

    def _migrate(self) -> None:
        applied = {migration.name for migration in migrations.applied(self.db)}
        known = {migration.name for migration in migrations.pending(Database(memory=True, execute_plugins=False))}
        if applied - known:
            raise InputError(f"{self.path} was written by a newer release of adaptive-survey. Upgrade to open it.")
        if not applied and self.db.table_names() and "_sqlite_migrations" not in self.db.table_names():
            raise InputError(f"{self.path} is another program's database. Move it out of the study's folder.")
        self.db.execute("pragma secure_delete = on")
        if known - applied:
            self.db.execute("pragma page_size = 16384")  # suits blobs; has no effect once there are tables
            with self.writing():
                migrations.apply(self.db)

    def close(self) -> None:
        with self.lock:
            self.db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise StoreBusy(f"Another program is writing to {self.path}. Try again when it has finished.") from None
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise InputError(
                    f"{self.path} could not be written ({error}), and is as it was. "
                    "See that the disk has room and that you may write to the folder, then try again."
                ) from None
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise InputError(
                    f"{self.path} is damaged ({error}). Put a backup in its place. Without one, move it away: "
                    "the files are then taken in again, but approvals and pushed rows are lost."
                ) from None
            raise

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self.lock, self._explained():
            if self.db.conn.in_transaction:
                yield
                return
            self.db.conn.execute(begin)
            try:
                yield
                self.db.conn.commit()
            finally:
                self.db.conn.rollback()

    def reading(self) -> Any:
        """A block in which no other program's write can be seen half-way."""
        return self._transaction("begin")

    def writing(self) -> Any:
        """A block that is saved whole or not at all. A second writer waits its turn."""
        return self._transaction("begin immediate")

    def rows(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self.lock, self._explained():
            return self.db.conn.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        found = self.rows(sql, *parameters)
        return found[0][0] if found else None

    def insert(self, table: str, row: Mapping[str, Any]) -> int:
        # Table.insert looks the schema up on every call, which would take longer than the rest of a push.
        columns, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
        with self.lock, self._explained():
            cursor = self.db.conn.execute(f"replace into {table} ({columns}) values ({marks})", tuple(row.values()))
            return cursor.lastrowid or 0

    @property
    def revision(self) -> int:
        """Rises with every change to the records."""
        return self.value("select revision from events order by id desc limit 1") or 0

    def log(self, kind: str, detail: Mapping[str, Any], *, revision: int | None = None, user: str | None = None) -> int:
        event = {"at": now(), "user": user or _login(), "kind": kind, "detail": json.dumps(detail)}
        return self.insert("events", event | {"revision": revision or self.revision})

    def events(self, *, last: int | None = None) -> list[dict[str, Any]]:
        found = self.rows(
            "select id, at, user, kind, revision, detail from events order by id desc limit ?", last or -1
        )
        names = ("number", "at", "user", "kind", "revision")
        return [dict(zip(names, row, strict=False)) | json.loads(row[-1]) for row in reversed(found)]

    def backup(self, path: Path) -> Path:
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name for the backup.")
        with outputs.replacing(path) as partial, self.reading(), closing(sqlite3.connect(partial)) as copy:
            self.revision  # noqa: B018 - takes the read lock, waiting no longer than for any other read
            self.db.conn.backup(copy)
        return path


class State:
    """Small JSON values that a connector keeps between runs. Erasing a case removes those about it."""

    def __init__(self, store: Store, owner: str) -> None:
        self._store, self._owner = store, owner

    def get(self, key: str, default: Any = None) -> Any:
        value = self._store.value("select value from state where owner = ? and key = ?", self._owner, key)
        return default if value is None else json.loads(value)

    def items(self) -> dict[str, Any]:
        found = self._store.rows("select key, value from state where owner = ?", self._owner)
        return {key: json.loads(value) for key, value in found}

    def put(self, key: str, value: Any, *, case_id: str | None = None) -> None:
        self.update({key: value}, case_ids={key: case_id} if case_id else None)

    def update(self, values: Mapping[str, Any], *, case_ids: Mapping[str, str] | None = None) -> None:
        """Put many values in one transaction. `case_ids` says, by key, which case a value is about."""
        with self._store.writing():
            for key, value in values.items():
                row = {"owner": self._owner, "key": key, "value": json.dumps(value)}
                self._store.insert("state", row | {"case_id": (case_ids or {}).get(key)})

    def delete(self, keys: Sequence[str]) -> None:
        with self._store.writing():
            for key in keys:
                self._store.rows("delete from state where owner = ? and key = ?", self._owner, key)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def _login() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"
