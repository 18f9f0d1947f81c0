"""REDCap: a case is a record, and calls are the instances of a repeating instrument."""

from collections.abc import Callable, Iterator
from typing import Any

from redcap import Project, RedcapError

from adaptive.connectors.base import Case, Connector, Gone, News, Pulled, Row, ServerError, as_row
from adaptive.connectors.transport import check_reply, patiently
from adaptive.errors import InputError

# The API has no paging, and large exports exhaust the server's memory.
BATCH = 200
INSTRUMENT, EVENT = "redcap_repeat_instrument", "redcap_event_name"


class Redcap(Connector):
    def open(self) -> None:
        url = self.setting("url", "the address of REDCap's API").removesuffix("/api") + "/api/"
        token = self.secret("ADAPTIVE_REDCAP_TOKEN")
        if len(token) != 32:
            raise InputError("ADAPTIVE_REDCAP_TOKEN must be a project's API token, which has 32 characters.")
        self.project = Project(url, token, timeout=self.connection.timeout, hooks={"response": check_reply})
        self.dictionary = patiently(_ask, self.project.export_metadata)
        self.record_id = self.dictionary[0]["field_name"]
        self.known = [item["field_name"] for item in self.dictionary]
        self.known += list({f"{item['form_name']}_complete": None for item in self.dictionary})

    def pull(self, table: str, bookmark: Any) -> Pulled:
        # Asking by date would miss deleted instances, and depends on the server's time zone, which it does not tell.
        return Pulled([row for records in self._batches() for row in self._rows(table, records)])

    def cases(self) -> Iterator[Case]:
        for records in self._batches():
            yield from self._cases(records)

    def read(self, case: Case) -> Case:
        # Importing to an id that does not exist would create the record.
        if not (found := self._cases([case.key])):
            raise Gone(f"REDCap has no record {case.key!r}.")
        return found[0]

    def news(self, case: Case) -> News:
        self.setting("calls", "the instrument that holds the calls, which are checked before each write")
        tables = [table for table in ("calls", "responses") if getattr(self.connection, table)]
        found = {table: self._rows(table, [case.key]) for table in tables if getattr(self.settings, table)}
        return News(found.get("calls", []), found.get("responses", []))

    def write(self, case: Case, fields: Row) -> None:
        event = {EVENT: self.connection.cases} if self.connection.cases else {}
        # "overwrite" lets a blank clear a field. It reaches only the fields that are in the row.
        row = {self.record_id: case.key, **event, **fields}
        if _ask(self.project.import_records, [row], overwrite="overwrite") != {"count": 1}:
            raise ServerError(f"REDCap did not save record {case.key!r}.")

    def _batches(self) -> Iterator[list[str]]:
        records = list({row[self.record_id]: None for row in self._export([], None)})
        return (records[start : start + BATCH] for start in range(0, len(records), BATCH))

    def _cases(self, records: list[str]) -> list[Case]:
        owned, case_id = list(self.connection.fields.values()), self.settings.frame.id
        rows = self._base_rows(self._export([case_id, *owned], records))
        return [Case(key, row.get(case_id, ""), as_row(row, owned)) for key, row in rows.items()]

    def _rows(self, table: str, records: list[str]) -> list[Row]:
        columns, case_id = self.columns(table), getattr(self.settings, table).id
        if table == "frame":
            return [as_row(row, columns) for row in self._base_rows(self._export(columns, records)).values()]
        form = self.setting(table, f"the unique name of the instrument that holds the {table}")
        exported = self._export([*columns, f"{form}_complete"], records)
        if table == "calls":
            own = [item["field_name"] for item in self.dictionary[1:] if item["form_name"] == form]
            rows = [row for row in exported if any(row.get(name) for name in own if name != case_id)]
        else:
            rows = [row for row in exported if str(row.get(f"{form}_complete")) == "2"]
        # An instance carries no field of the other instruments, where the case's id may be.
        ids = {key: row.get(case_id) for key, row in self._base_rows(exported).items()}
        return [as_row(row | {case_id: row.get(case_id) or ids[row[self.record_id]]}, columns) for row in rows]

    def _base_rows(self, exported: list[Row]) -> dict[str, Row]:
        """Each record's row of fields that do not repeat, which may be left out when they are all blank."""
        rows = {row[self.record_id]: {self.record_id: row[self.record_id]} for row in exported}
        for row in exported:
            if EVENT in row:
                self.setting("cases", "the unique name of the event that holds the sample's fields")
            if not row.get(INSTRUMENT) and row.get(EVENT) in (None, self.connection.cases):
                rows[row[self.record_id]] = row
        return rows

    def _export(self, columns: list[str], records: list[str] | None) -> list[Row]:
        # Checkboxes are asked for without their ___code; time stamps and redcap_ columns come unasked.
        stamps = {
            name.removesuffix("_complete") + "_timestamp": name for name in self.known if name.endswith("_complete")
        }
        asked = [stamps.get(name, name.partition("___")[0]) for name in columns if not name.startswith("redcap_")]
        self.require(asked, self.known, "The REDCap project")
        return patiently(
            _ask,
            self.project.export_records,
            records=records,
            fields=list(dict.fromkeys([self.record_id, *asked])),
            export_survey_fields=True,
            export_data_access_groups="redcap_data_access_group" in columns,
        )


def _ask(method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return method(*arguments, **options)
    except RedcapError as error:
        # PyCap raises the base class of requests for an error in the body; its subclasses are failures on the way.
        if type(error) is RedcapError:
            raise ServerError(f"REDCap said: {error.args[0]['error']}") from None
        raise
