"""Checking the rows of a frame, of calls or of responses, and giving each its key."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from adaptive.dispositions import Disposition
from adaptive.intake import limits
from adaptive.intake.batch import Batch, user_column
from adaptive.intake.keys import Values, among, combined, duplicated, has_repeats, shared
from adaptive.intake.layouts import arrange, frame_text_columns, section
from adaptive.intake.numbers import has_leading_zeros, looks_numeric, not_numbers, parse_numbers, plain_numbers
from adaptive.intake.persons import person_columns, person_ids, stage_column, telling_rows
from adaptive.intake.problems import Problems
from adaptive.intake.results import (
    answer_text,
    answer_values,
    mode_book,
    mode_positions,
    period_positions,
    result_book,
)
from adaptive.intake.stored import IN_UTC
from adaptive.intake.table import ATTEMPT, TextColumn, TextTable, is_no_value, mask
from adaptive.intake.times import NO_TIME, Calendar, has_clock, parse_appointments, parse_moments, parse_times
from adaptive.settings import Settings
from adaptive.settings.tables import TableSettings, names_in
from adaptive.spelling import fold, fold_name

_RESULTS_WITHOUT_A_CALL = [Disposition.INTERVIEW, Disposition.PARTIAL, Disposition.REFUSAL, Disposition.UNABLE,
                           Disposition.INELIGIBLE, Disposition.OPT_OUT]  # fmt: skip


def check(table: TextTable, settings: Settings, kind: str, *, partial: bool = False, pushed: bool = False) -> Batch:
    """Raises InvalidRecords, naming all that is wrong. A `partial` table may leave out optional columns."""
    problems = Problems()
    ends_cleanly = table.ends_cleanly
    table = arrange(table, settings, kind, partial=partial, problems=problems)
    if kind == "calls":
        table = _only_attempts(table, settings)
    if kind == "persons":
        table = telling_rows(table, settings)
    described = section(settings, kind)
    if (blank := table.column(described.id).blank).any():
        fault = "the case id is blank. Fill it in"
        if kind == "persons" or (kind == "responses" and settings.has_roster):
            fault = f"a person has no household, since {described.id!r} is blank. Fill in the household's id"
        problems.extend(table.error(blank, f"{fault}, or remove the row.").problems)
    # A missing column is met again below, and is still reported only once.
    read = {"frame": _frame_columns, "calls": _call_columns, "responses": _response_columns, "persons": _person_columns}
    columns = {**person_ids(table, described), **read[kind](table, settings, problems)}
    problems.raise_any()
    if not pushed:  # a file is read again whenever the zone changes
        columns = {name: values for name, values in columns.items() if name not in IN_UTC.values()}
    batch = Batch(columns, _keys(columns, kind, settings), ends_cleanly, table.lines)
    return _without_repeats(batch, table, settings, kind, pushed=pushed) if has_repeats(batch.keys) else batch


def with_omissions(batch: Batch, rows: pd.DataFrame, settings: Settings, *, blanks: bool) -> Batch:
    """Mark what pushed responses leave unsaid: None and NaN, and with `blanks` empty text too."""
    assert settings.responses and batch.lines is not None
    headings = {fold_name(str(name)): name for name in rows.columns}
    named = {user_column(name): name for name in settings.outcomes} | {"result": settings.responses.status or ""}
    omitted = {}
    for stored_as, name in named.items():
        if isinstance(column := batch.columns.get(stored_as), TextColumn) and len(batch):
            absent = rows[name if name in rows else headings[fold_name(name)]].isna().to_numpy()[batch.lines - 1]
            omitted[stored_as] = column.blank if blanks else absent
    if "result" in omitted:  # no later part hides an opt-out
        asked = _opt_outs(batch, settings)
        omitted["result"] = omitted["result"] | (~asked & among(batch.keys, batch.keys[asked]))
    return replace(batch, omitted=omitted)


def _opt_outs(batch: Batch, settings: Settings) -> np.ndarray:
    results = batch.columns["result"]
    assert isinstance(results, TextColumn)
    return (result_book(settings).meanings(results) == Disposition.OPT_OUT)[results.codes]


def keys_of(table: TextTable, settings: Settings, kind: str) -> np.ndarray:
    """The keys of rows that hold no more than their key columns."""
    calls, described = settings.calls, section(settings, kind)
    if kind == "calls" and calls.key:
        return combined([table.column(calls.key)])
    columns = person_ids(table, described)
    if kind == "calls" and calls.number:
        columns["number"] = parse_numbers(table, calls.number)
    elif kind == "calls":
        columns["time"] = parse_times(table, calls.time or "time", _calendar(settings, calls))
        columns |= {"mode": table.column(calls.mode)} if calls.mode else {}
    return _keys(columns, kind, settings)


def _calendar(settings: Settings, described: TableSettings) -> Calendar:
    return Calendar((settings.start, settings.end), settings.timezone, described.times_in, described.date_order)


def _keys(columns: dict[str, Values], kind: str, settings: Settings) -> np.ndarray:
    ids = columns["case_id"]
    if kind != "calls":
        return combined([ids])
    time, mode, number, given = (columns.get(name) for name in ("time", "mode", "number", "call_key"))
    if settings.calls.count:
        return combined([ids, columns["number"], columns["time"], columns["result"]])
    keys = combined(
        [ids, *([] if time is None else [time]), *([mode.map(fold)] if isinstance(mode, TextColumn) else [])]
    )
    if isinstance(number, np.ndarray):
        keys = np.where(np.isnan(number), keys, combined([ids, number]))
    if isinstance(given, TextColumn):
        keys = np.where(given.blank, keys, combined([given]))
    return keys


def _without_repeats(batch: Batch, table: TextTable, settings: Settings, kind: str, *, pushed: bool) -> Batch:
    """Copies of a row count once. Rows that share a key but differ are all kept, unless the key is the user's own."""
    keys = batch.keys
    if kind == "frame" and settings.frame.file != settings.calls.file:
        _refuse_repeats(table, shared(keys), settings.frame.id, "Each case has one row in the frame")
    copies = duplicated(batch.row_digests)
    if kind == "persons" and settings.persons:
        rule = "Each person has one row" if settings.has_roster else "Without [persons] person, a household has one row"
        _refuse_repeats(table, among(keys, keys[~copies & duplicated(keys)]), settings.persons.id, rule)
    unique = np.full(len(batch), kind == "frame")
    if kind == "calls":
        given, number, time = (batch.columns.get(name) for name in ("call_key", "number", "time"))
        unique = ~given.blank if isinstance(given, TextColumn) else unique
        numbered = np.isfinite(number) if isinstance(number, np.ndarray) else False
        # With nothing but a date to tell them apart, two like rows are two calls on one day.
        copies &= unique | numbered | has_clock(np.asarray(time))
    if pushed and kind == "responses":  # they may be parts of one, and a whole push is read as a file is
        return batch
    if pushed and kind == "calls":  # a push is in order of time, so its last word on a call holds, and any opt-out
        call = pd.Index(combined([batch.keys, batch.columns["case_id"]]))
        return batch.take(~np.where(unique & ~_opt_outs(batch, settings), call.duplicated(keep="last"), copies))
    clashing = among(keys, keys[unique & ~copies & duplicated(keys)])
    name = settings.frame.id if kind == "frame" else settings.calls.key or ""
    _refuse_repeats(table, clashing, name, "Rows that share it must agree")
    return batch.take(~copies)


def _refuse_repeats(table: TextTable, rows: np.ndarray, name: str, rule: str) -> None:
    if rows.any():
        values = ", ".join(map(repr, table.column(name).take(rows).levels[:4].to_pylist()))
        raise table.error(rows, f"{name} {values} is repeated. {rule}: remove the extra rows, or correct the value.")


def _frame_columns(table: TextTable, settings: Settings, problems: Problems) -> dict[str, Values]:
    frame, columns = settings.frame, dict[str, Values]()
    if frame.weight:
        with problems.collect():
            weight = columns["weight"] = parse_numbers(table, frame.weight, decimal=frame.decimal)
            if not (weight > 0).all():
                found = table.column(frame.weight)[int((weight > 0).argmin())]
                raise table.error(
                    ~(weight > 0),
                    f"the weight {frame.weight!r} is {found or 'blank'}. Every case needs a weight above zero.",
                )
    for name in frame_text_columns(settings):
        with problems.collect():
            covariate = name in frame.covariates
            columns[user_column(name)] = _covariate(table, name, settings) if covariate else table.labelled(name)
    if frame.period:
        with problems.collect():
            _require_periods(table, settings)
    if frame.fpc:
        with problems.collect():
            if (wrong := ~(parse_numbers(table, frame.fpc, decimal=frame.decimal) > 0)).any():
                raise table.error(wrong, f"{frame.fpc!r} must give the size of the case's stratum, above zero.")
            columns[user_column(frame.fpc)] = plain_numbers(table, frame.fpc, decimal=frame.decimal)
    for name in filter(None, [frame.stratum, *frame.cluster]):
        with problems.collect():
            column = table.column(name)
            named = not looks_numeric(column) and mask(pc.equal(column.levels, "NA"))  # such as North America
            if (blank := column.among(is_no_value(column.levels) & ~np.array(named))).any():
                raise table.error(blank, f"{name!r} is blank. Standard errors need it for every case: fill it in.")
    return columns


def _require_periods(table: TextTable, settings: Settings) -> None:
    name = str(settings.frame.period)
    column = table.labelled(name)
    if column.blank.any():
        raise table.error(column.blank, f"{name!r} is blank. Every case needs its period: fill it in.")
    remedy = "Add a line for it under [periods] in study.toml, or correct the value."
    table.refuse(name, column, period_positions(column, settings) < 0, "a period of study.toml", remedy)


def _person_columns(table: TextTable, settings: Settings, problems: Problems) -> dict[str, Values]:
    assert settings.persons
    columns = person_columns(table, settings.persons, problems)
    if settings.persons.time:
        with problems.collect():
            columns |= _timed("time", table, settings.persons.time, _calendar(settings, settings.persons))
    return columns


def may_be_numeric(name: str, settings: Settings) -> bool:
    frame = settings.frame
    return name not in (frame.stratum, frame.interviewer, *frame.cluster, *frame.categorical)


def _covariate(table: TextTable, name: str, settings: Settings) -> TextColumn:
    column = table.labelled(name)
    if may_be_numeric(name, settings):
        if looks_numeric(column):
            return plain_numbers(table, name, decimal=settings.frame.decimal)
        words = not_numbers(column)
        if words.mean() < 0.2 and not has_leading_zeros(column) and table.find(name) not in table.labels:
            remedy = "Correct the value or list it under `missing`; if these are codes, list it under `categorical`."
            table.refuse(name, column, words, "a number like the rest", remedy)
    require_few_levels(table, name, column)
    return column


def require_few_levels(table: TextTable, name: str, column: TextColumn) -> None:
    levels = len(column.levels)
    if levels > limits.CATEGORY_LEVELS or levels > max(50, 0.5 * len(table)):
        raise table.error(
            np.ones(len(table), bool),
            f"the covariate {name!r} has {levels:,} different values among {len(table):,} cases, like an id (the limit "
            f"is {limits.CATEGORY_LEVELS:,}, and half the cases). Group its values, or remove it from `covariates`.",
        )


def _only_attempts(table: TextTable, settings: Settings) -> TextTable:
    """Leave out the rows that stand for a case and not for a call."""
    calls = settings.calls
    if calls.count and table.matches(calls.count):
        book = result_book(settings)
        results = book.deciding(table, filter(table.matches, calls.disposition))
        settled = np.isin(book.meanings(results), _RESULTS_WITHOUT_A_CALL)[results.codes]
        counts = table.column(calls.count)
        untried = np.array([fold(count) in ("", "0") for count in counts.levels.to_pylist()], bool)
        return table.take(settled | ~untried[counts.codes])
    if calls.number or calls.key:
        named = filter(None, [calls.number, calls.key, calls.mode, *names_in(calls.time), *calls.disposition])
        filled = [~table.column(name).blank for name in named if table.matches(name)]
        return table.take(np.any(filled, axis=0)) if filled else table
    return table


def _call_columns(table: TextTable, settings: Settings, problems: Problems) -> dict[str, Values]:
    calls, calendar = settings.calls, _calendar(settings, settings.calls)
    columns: dict[str, Values] = {}
    with problems.collect():
        columns |= _timed("time", table, calls.time, calendar) if calls.time else {"time": _date_in_name(table)}
    with problems.collect():
        book = result_book(settings)
        results = columns["result"] = book.deciding(table, filter(table.matches, calls.disposition))
        book.classes(table, results)
    if calls.mode:
        with problems.collect():
            modes = columns["mode"] = table.spelled_as(calls.mode, mode_book(settings).knows)
            mode_positions(table, modes, settings)
    for role, name in {"interviewer": calls.interviewer, "contact_point": calls.contact_point}.items():
        if name and table.matches(name):
            with problems.collect():
                columns[role] = table.labelled(name)
    if settings.screener and settings.screener.calls:
        with problems.collect():
            columns["stage"] = stage_column(table, settings.screener)
    if calls.key and table.matches(calls.key):
        columns["call_key"] = table.column(calls.key)
    number = calls.count or calls.number or (ATTEMPT if ATTEMPT in table.header else None)
    for role, name, largest in (
        ("number", number, limits.ATTEMPTS_PER_CASE if calls.count else np.inf),
        ("cost", calls.cost, np.inf),
    ):
        if name and table.matches(name):
            with problems.collect():
                values = columns[role] = parse_numbers(table, name, decimal=calls.decimal)
                if (wrong := (values < 0) | (values > largest)).any():
                    raise table.error(wrong, f"{name!r} is {values[wrong][0]:g}, which cannot be right. Correct it.")
    if calls.appointment and all(map(table.matches, names_in(calls.appointment))):
        with problems.collect():
            columns |= _timed("appointment", table, calls.appointment, _like(calendar, table, settings))
    if "number" not in columns and "time" in columns:
        columns["place"] = _places(table.column(calls.id), np.asarray(columns["time"]))
    return columns


def _timed(role: str, table: TextTable, names: Any, calendar: Calendar) -> dict[str, Values]:
    local, utc = (parse_appointments if role == "appointment" else parse_moments)(table, names, calendar)
    return {role: local} if np.isnat(utc).all() else {role: local, IN_UTC[role]: utc}


def _like(calendar: Calendar, table: TextTable, settings: Settings) -> Calendar:
    """A few appointments rarely settle the order of day and month, so they follow the calls' own times."""
    if calendar.order or not settings.calls.time or isinstance(settings.calls.time, dict):
        return calendar
    column = table.column(names_in(settings.calls.time)[0])
    if not len(table) or re.match(r"\d{4}|$", column[0]):
        return calendar
    times = parse_times(table, settings.calls.time, calendar)
    for order in ("dmy", "mdy"):
        with suppress(ValueError):
            ordered = replace(calendar, order=order)
            if np.array_equal(parse_times(table, settings.calls.time, ordered), times, equal_nan=True):
                return ordered
    return calendar


def _date_in_name(table: TextTable) -> np.ndarray:
    day = NO_TIME
    if found := re.findall(r"(20\d\d)[-_.]?([01]\d)[-_.]?([0-3]\d)", table.source):
        with suppress(ValueError):
            day = np.datetime64("-".join(found[-1]), "s")
    return np.full(len(table), day)


def _places(ids: TextColumn, time: np.ndarray) -> np.ndarray:
    """Without call numbers, only the order of the rows says where among its case's calls an undated one belongs."""
    undated = np.isnat(time)
    places = np.full(len(time), NO_TIME)
    if undated.any():
        rows = np.flatnonzero(np.isin(ids.codes, ids.codes[undated]))
        by_case, second = pd.Series(time[rows]).groupby(ids.codes[rows]), np.timedelta64(1, "s")
        places[rows] = (by_case.bfill() - second).fillna(by_case.ffill() + second).to_numpy()
        places[~undated] = NO_TIME
    return places


def _response_columns(table: TextTable, settings: Settings, problems: Problems) -> dict[str, Values]:
    responses, columns = settings.responses, dict[str, Values]()
    assert responses is not None
    if responses.time and all(map(table.matches, names_in(responses.time))):
        with problems.collect():
            columns |= _timed("time", table, responses.time, _calendar(settings, responses))
    if responses.status and table.matches(responses.status):
        with problems.collect():
            book = result_book(settings)
            results = columns["result"] = book.deciding(table, [responses.status])
            book.classes(table, results)
    if responses.mode and table.matches(responses.mode):
        with problems.collect():
            columns["mode"] = table.labelled(responses.mode)
    for name, outcome in settings.outcomes.items():
        if table.matches(name):
            with problems.collect():
                text = columns[user_column(name)] = answer_text(table, name, outcome, responses.decimal)
                answer_values(table, name, outcome, text)
    return columns
