"""Stored calls and responses, put in order, dated and joined to the sample."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.dispositions import Disposition
from adaptive.intake import notices, stored
from adaptive.intake.batch import user_column
from adaptive.intake.keys import combined, has_repeats, sorted_by
from adaptive.intake.results import (
    answer_text,
    answer_values,
    classes_of,
    doubtful_answers,
    for_the_household,
    has_answers,
    mode_positions,
    result_book,
)
from adaptive.intake.sample import Sample
from adaptive.intake.table import TextColumn
from adaptive.intake.times import NO_TIME, has_clock
from adaptive.records import Records
from adaptive.settings import Settings

_EPOCH, _SPAN = np.datetime64("1899-01-01", "s"), 2**34 - 1  # every accepted time is a 34-bit count of seconds

# The order of calls that have the same time: work on a case goes from no contact to a final result, and a
# finished form whose answers show the case to be ineligible is ineligible.
_ORDER = ("UNKNOWN UNKNOWN_ELIGIBILITY NONCONTACT BAD_ADDRESS CONTACT APPOINTMENT UNABLE REFUSAL PARTIAL OPT_OUT "
          "INTERVIEW INELIGIBLE UNTOUCHED")  # fmt: skip
_RANK = np.argsort([Disposition[name] for name in _ORDER.split()]).astype(np.int8)

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class _Cases:
    """Positions in the sample. Ids that the frame lacks are numbered on from its end, so that they are dated alike."""

    of_calls: np.ndarray
    of_responses: np.ndarray
    unknown: pa.StringArray


def assemble(
    sample: Sample,
    calls: pa.Table,
    responses: pa.Table,
    settings: Settings,
    *,
    revision: int,
    as_of: date | None,
    carried: tuple[str, ...] = (),
    of_persons: bool = False,
) -> Records:
    """All records, whatever their date. The notices, and the choice among a case's responses, go by `as_of`.

    The calls keep the stored columns that are `carried`. Persons' calls have had their notices with the household's.
    """
    morning = np.datetime64(as_of or date.max, "s")
    calls, responses = (stored.rezoned(rows, settings.timezone) for rows in (calls, responses))
    size, cases = len(sample.ids), _locate(sample, calls, responses)
    made = _calls(calls, cases.of_calls, settings)
    counts = _are_responses(responses, cases.of_responses, made, settings)
    empty = cases.of_responses[~counts & ~(stored.times(responses, "time") >= morning)]
    empty = empty[~np.isin(empty, cases.of_responses[counts])]
    responses = responses if counts.all() else responses.filter(counts)
    given, answers, repeated = _responses(responses, cases.of_responses[counts], made, settings, morning)

    held = {"calls": made["case"] >= size, "responses": given["case"] >= size}
    waiting = {
        "table": pd.array(pa.array(list(held)).take(np.repeat([0, 1], [h.sum() for h in held.values()])), dtype="str"),
        "case_id": pd.array(
            cases.unknown.take(np.r_[made["case"][held["calls"]], given["case"][held["responses"]]] - size), dtype="str"
        ),
        "day": np.r_[made["day"][held["calls"]], given["day"][held["responses"]]],
    }
    made, given = (_in_sample(rows, size) for rows in (made, given))

    row, filled = made["row"], made["filled"]

    def of_real_calls(read: Callable[[pa.Table, str], np.ndarray], name: str, blank: Any) -> np.ndarray:
        return (
            np.where(filled, blank, read(calls, name)[row]) if name in calls.column_names else np.full(len(row), blank)
        )

    call_table = {
        "case": made["case"],
        "day": made["day"],
        "time": np.where(has_clock(made["time"]), made["time"], NO_TIME),
        "result": made["result"],
        "mode": made["mode"],
        "interviewer": stored.categorical(stored.text(calls, "interviewer"))[row],
        "cost": of_real_calls(stored.floats, "cost", np.nan),
        "appointment": of_real_calls(stored.times, "appointment", NO_TIME),
        "contact_point": stored.categorical(stored.text(calls, "contact_point"), exact=True)[row],
        **{name: calls[name].to_numpy()[row] * ~filled for name in carried},
    }
    found = []
    if not of_persons:
        found = [
            *notices.held(sample, waiting["case_id"][waiting["day"] < morning]),
            *notices.about_frame(sample, settings),
            *notices.about_calls(sample, made, settings, morning),
            *notices.outside_periods(sample, made, settings, morning),
            *notices.untimed_appointments(sample, made, call_table["appointment"], settings, morning),
        ]
    found += [
        *notices.about_responses(sample, made, given, repeated, settings, morning, called=not of_persons),
        *notices.empty_responses(sample, empty[empty < size]),
        *notices.about_answers(answers, given["day"] < morning, settings),
        *notices.absent_columns(
            calls if (made["day"] < morning).any() and not of_persons else None,
            responses if (given["day"] < morning).any() else None,
            settings,
        ),
    ]
    count = len(given["case"])
    answered = pd.DataFrame({name: given[name] for name in ("case", "day", "status")}, copy=False)
    if settings.responses and settings.responses.mode:
        answered["mode"] = stored.categorical(stored.text(responses, "mode"))[given["row"]]
    return Records(
        cases=sample.cases,
        covariates=sample.covariates,
        calls=pd.DataFrame(call_table, copy=False),
        responses=answered,
        answers=pd.DataFrame({name: a.values[:count] for name, a in answers.items()}, pd.RangeIndex(count)),
        labels=sample.labels,
        held=pd.DataFrame(waiting, copy=False),
        notices=tuple(found),
        revision=revision,
        undated={
            name: sample.ids.take(np.unique(rows["case"][rows["undated"]])).to_pylist()
            for name, rows in {"calls": made, "responses": given}.items()
        },
    )


def _in_sample(rows: Arrays, size: int) -> Arrays:
    """The rows are sorted by case, so those that are held come last."""
    count = np.count_nonzero(rows["case"] < size)
    return {name: values[:count] for name, values in rows.items()}


def _locate(sample: Sample, calls: pa.Table, responses: pa.Table) -> _Cases:
    ids = pa.chunked_array([*calls["case_id"].chunks, *responses["case_id"].chunks], pa.string())
    case, unknown = sample.positions(ids), pa.array([], pa.string())
    if (absent := case < 0).any():
        unknown, case = ids.filter(absent).unique().sort(), case.copy()
        case[absent] = len(sample.ids) + pc.index_in(ids.filter(absent), unknown).to_numpy()
    return _Cases(case[: calls.num_rows], case[calls.num_rows :], unknown)


def last_resort(rows: pa.Table, chosen: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The day before the record was first taken in, or the study's end if that is earlier; and whether that day is
    arbitrary, as it is for what came with the table's first intake or after the end."""
    moments, which = np.unique(rows["first_taken"].to_numpy()[chosen], return_inverse=True)
    zone = ZoneInfo(settings.timezone) if settings.timezone else None
    days = np.array([datetime.fromtimestamp(moment, zone).date() for moment in moments.tolist()], "M8[D]")
    days, end = days - np.timedelta64(1, "D"), np.datetime64(settings.end)
    arbitrary = (days > end) | (moments == rows["first_taken"].to_numpy().min(initial=np.iinfo(np.int64).max))
    return np.minimum(days, end).astype("M8[s]")[which], arbitrary[which]


def _midnight(times: np.ndarray) -> np.ndarray:
    return times.astype("M8[D]").astype("M8[s]")


def _calls(rows: pa.Table, case: np.ndarray, settings: Settings) -> Arrays:
    """The calls in order, each with its `row` in the store."""
    table = stored.as_table("calls", rows)
    result = for_the_household(result_book(settings).classes(table, stored.text(rows, "result")), rows, settings)
    time, number = stored.times(rows, "time"), stored.floats(rows, "number")
    place = time
    if (undated := np.isnat(time)).any():
        hint = rows["first_taken"].to_numpy().view("M8[s]") if settings.calls.count else stored.times(rows, "place")
        place = np.where(undated, hint, time)
    moment = (place - _EPOCH).view(np.int64)
    moment[np.isnat(place)] = _SPAN
    moment <<= 4
    moment |= case.astype(np.int64) << 38 | _RANK.take(result)
    if settings.calls.count:
        number = np.nan_to_num(number)
    order = sorted_by(moment, rows["row_digest"].to_numpy())
    if np.isfinite(number).any():
        # Numbers give the order only where all of a case's calls have one.
        usable, by_time = np.where(np.isin(case, case[np.isnan(number)]), 0, number)[order], case[order]
        astray = np.isin(by_time, by_time[1:][(np.diff(usable) < 0) & (np.diff(by_time) == 0)])
        order[astray] = order[astray][np.lexsort((usable[astray], by_time[astray]))]
    made = {"row": order, "case": case[order], "time": time[order], "result": result[order], "number": number[order]}
    made["mode"] = mode_positions(table, stored.text(rows, "mode"), settings)[order]
    made["filled"], made["undated"] = np.zeros((2, len(order)), bool)

    made["day"] = _midnight(made["time"])
    if undated.any():
        by_case = pd.Series(made["day"]).groupby(made["case"])
        made["day"] = by_case.bfill().fillna(by_case.ffill()).to_numpy("M8[s]", copy=True)
        lost = np.isnat(made["day"])
        made["day"][lost], made["undated"][lost] = last_resort(rows, order[lost], settings)
    return _from_snapshots(made) if settings.calls.count else made


def _from_snapshots(made: Arrays) -> Arrays:
    """Each rise of a case's count is that many attempts, of which only the last has a known result."""
    first = np.diff(made["case"], prepend=-1) != 0
    rise = np.where(first, made["number"], np.diff(made["number"], prepend=0)).astype(np.int64)
    attempts = np.maximum(rise, first | (np.diff(made["result"], prepend=-1) != 0))
    spread = {name: np.repeat(values, attempts) for name, values in made.items()}
    spread["filled"][:] = True
    spread["filled"][np.cumsum(attempts)[attempts > 0] - 1] = False
    spread["result"][spread["filled"]] = Disposition.UNKNOWN
    spread["time"][spread["filled"]] = NO_TIME
    return spread


def _are_responses(rows: pa.Table, case: np.ndarray, made: Arrays, settings: Settings) -> np.ndarray:
    """A row with no status and no answer counts only as the date of an interview that something else shows.

    Posted beside other rows, it is a correction that blanks their answers.
    """
    telling = classes_of("responses", rows, settings) != Disposition.UNKNOWN
    if telling.all():
        return telling
    interviewed = np.isin(case, made["case"][made["result"] == Disposition.INTERVIEW])
    return telling | np.where(np.isin(case, case[telling]), rows["in_parts"].to_numpy(), interviewed)


def _responses(
    rows: pa.Table, case: np.ndarray, made: Arrays, settings: Settings, morning: np.datetime64
) -> tuple[Arrays, dict[str, notices.Answers], np.ndarray]:
    """One response a case, its answers, and the cases that had several in one source."""
    text = {name: stored.text(rows, user_column(name)) for name in settings.outcomes}
    # Rows that were pushed, or have left the export, came before any later change to `missing`.
    table = stored.as_table("responses", rows, text).without_markers(
        settings.responses.missing if settings.responses else ()
    )
    results = stored.text(rows, "result")
    status = np.where(results.blank, np.int8(-1), result_book(settings).classes(table, results))
    text = {name: answer_text(table, name, outcome, ".") for name, outcome in settings.outcomes.items()}
    values = {name: answer_values(table, name, settings.outcomes[name], text[name]) for name in text}
    time = stored.times(rows, "time")

    order, repeated = np.argsort(case), case[:0]
    if has_repeats(case):
        answered = sum((np.isfinite(column) for column in values.values()), np.zeros(len(case), int))
        order, repeated = _best_per_source(rows, case, time, status, answered, morning)
    ends = np.flatnonzero(np.diff(case[order], append=-1) != 0)

    def latest(present: np.ndarray) -> np.ndarray:
        """For each case, the row of the last source that has a column; its first row if none has."""
        first = np.diff(case[order], prepend=-1) != 0
        return order[np.maximum.accumulate(np.where(present[order] | first, np.arange(len(order)), 0))[ends]]

    # A source that may only add fills blanks. It cannot date or class a response that another source gave.
    add_only = rows["add_only"].to_numpy()
    yields = add_only & np.isin(case, case[~add_only & has_answers(rows, settings)]) if add_only.any() else add_only

    def holding(name: str) -> np.ndarray:
        present = stored.given(rows, name)
        if add_only.any():
            present = present & (~np.isin(case, case[add_only & present]) | stored.filled(rows, name))
        return latest(present)

    given = {"case": case[order[ends]], "status": np.where(yields, np.int8(-1), status)[holding("result")]}
    given["row"] = latest(stored.filled(rows, "mode"))
    day = given["day"] = _midnight(np.where(yields, NO_TIME, time)[latest(~np.isnat(time))])
    interviews = np.flatnonzero(made["result"] == Disposition.INTERVIEW)
    given["undated"] = np.isnat(day) & np.isin(given["case"], made["case"][interviews][made["undated"][interviews]])
    if len(interviews):
        call = interviews[np.searchsorted(made["case"][interviews], given["case"]).clip(max=len(interviews) - 1)]
        day[:] = np.where(np.isnat(day) & (made["case"][call] == given["case"]), made["day"][call], day)
    if (lost := np.isnat(day)).any():
        day[lost], given["undated"][lost] = last_resort(rows, order[ends][lost], settings)
    # An invitation is dated when it was sent, so the form that screened its case out always comes later.
    led = np.array([mode.interviewer_led for mode in settings.modes.values()])
    ineligible = np.flatnonzero(made["result"] == Disposition.INELIGIBLE)
    screened = made["case"][ineligible[~led[made["mode"][ineligible]]]]
    screened = screened[~np.isin(screened, made["case"][interviews])]
    given["status"][(given["status"] < 0) & np.isin(given["case"], screened)] = Disposition.INELIGIBLE
    answers = {}
    for name, outcome in settings.outcomes.items():
        at = holding(user_column(name))
        said = TextColumn(text[name].codes[at], text[name].levels)
        doubtful = doubtful_answers(outcome, said, values[name][at], day < morning)
        answers[name] = notices.Answers(np.where(doubtful, np.nan, values[name][at]), said, doubtful)
    return given, answers, repeated


def _best_per_source(
    rows: pa.Table, case: np.ndarray, time: np.ndarray, status: np.ndarray, answered: np.ndarray, morning: np.datetime64
) -> tuple[np.ndarray, np.ndarray]:
    """Of a case's rows in one source keep a finished one, then the fullest, then the earliest.

    A questionnaire that was begun at another time corrects no finished one, in whichever source.
    """
    known = ~((time >= morning) & np.isin(case, case[time < morning]))
    finished = known & ((status < 0) | (status == Disposition.INTERVIEW)) & ~np.isnat(time) & (answered > 0)
    if (begun := (status == Disposition.PARTIAL) & ~np.isnat(time) & np.isin(case, case[finished])).any():
        moment = combined([case.astype(np.int64), time])
        known &= ~begun | np.isin(moment, moment[finished])
    precedence = rows["precedence"].to_numpy()
    rank = _RANK[np.where(status < 0, Disposition.INTERVIEW, status)]
    keys = (rows["row_digest"].to_numpy(), time, -answered, -rank, precedence, case)
    order = np.flatnonzero(known)[np.lexsort([key[known] for key in keys])]
    best = (np.diff(case[order], prepend=-1) != 0) | (np.diff(precedence[order], prepend=-1) != 0)
    return order[best], np.unique(case[order[~best]])
