"""From files to a draft, step by step."""

from datetime import date
from pathlib import Path

import numpy as np

from adaptive.errors import InputError
from adaptive.intake.drafting.answers import find_response_columns, write_outcomes
from adaptive.intake.drafting.calls import attempt_groups, find_call_columns, write_modes, write_windows
from adaptive.intake.drafting.document import Document, some
from adaptive.intake.drafting.files import open_source
from adaptive.intake.drafting.frame import Progress, find_frame_columns
from adaptive.intake.drafting.ids import find_ids, note_unmatched
from adaptive.intake.drafting.presets import Preset, Sources, preset_named
from adaptive.intake.drafting.results import Code, classes_of_rows, gather_codes, write_dispositions
from adaptive.intake.drafting.source import Source, is_unique
from adaptive.intake.drafting.times import Period, needs_zone, read_times, write_period
from adaptive.intake.drafting.vocabulary import MAILED, fit, says
from adaptive.intake.layouts import lengthened
from adaptive.intake.table import ATTEMPT
from adaptive.settings.tables import names_in


def draft_study(
    folder: Path,
    *,
    calls: str,
    frame: str | None = None,
    responses: str | None = None,
    system: str | None = None,
    period: Period | None = None,
    encoding: str | None = None,
    today: date | None = None,
) -> Document:
    """Propose the study.toml of `folder`. Nothing is written."""
    period, preset = period or Period(), preset_named(system) if system else None
    sources = _open(folder, frame, calls, responses, encoding, preset)
    find_ids(sources.frame, sources.records)
    find_call_columns(sources.calls)
    if sources.responses:
        _set_apart(sources.responses, sources.calls)
        find_response_columns(sources.responses)
    known = preset.codes if preset else {}
    codes = gather_codes(sources.calls, sources.responses, known)
    _keep_interviews(sources, codes)
    if sources.frame:
        _set_apart(sources.frame, sources.calls)
        _keep_cases(sources.frame, sources)
        progress = Progress(sources.frame, sources.calls, classes_of_rows(sources.calls, codes), sources.responses)
        find_frame_columns(sources.frame, progress)
        for source in sources.records:
            note_unmatched(sources.frame, source)

    none = np.zeros(0, "M8[s]")
    times = [none if (found := read_times(source, period)) is None else found for source in sources.records]
    document = Document()
    document.note('Drafted by `adaptive init`. Each "?" needs an answer; the rest is proposed, and yours to correct.')
    document.set("name", folder.resolve().name or "Survey")
    write_period(document, period, np.concatenate(times), sources.records, today or date.today())
    document.offer("budget", 50_000, "for all attempts and interviews; without it, cost times error is minimised")
    if not sources.frame:
        document.note("With no [frame], the sample is the cases that have a record: those never tried are missing.")
    for section in ("frame", "calls", "responses"):
        if source := getattr(sources, section):
            source.write(document, section)
    if sources.responses:
        write_outcomes(document, sources.responses, sources.frame)
    write_dispositions(document, codes, known)
    write_windows(document, times[0] if period.timezone or not needs_zone(sources.calls) else none)
    write_modes(document, sources.calls, sources.frame, preset.mode if preset else _lone_mode(codes))
    if preset and system:
        _write_connector(document, system, preset, sources)
    return document


def _lone_mode(codes: list[Code]) -> str:
    """A log of what was sent and what bounced is one of invitations, whose answers have no row in it."""
    sent = sum(code.count for code in codes if says(code.remark or code.text, MAILED))
    return "web" if 2 * sent > sum(code.count for code in codes) else "call"


def _open(
    folder: Path, frame: str | None, calls: str, responses: str | None, encoding: str | None, preset: Preset | None
) -> Sources:
    try:
        log = open_source(folder, calls, encoding)
    except InputError as error:
        raise InputError(f"{error} As --calls, give {preset.expects}.") if preset else error from None
    if preset and preset.marks and not any(map(log.spelt, preset.marks)):
        raise InputError(
            f"{log.table.source} has no column {preset.marks[0]!r}, but {some(list(log.table.columns))}. "
            f"As --calls, give {preset.expects}; or leave --from out."
        )
    groups, holds = attempt_groups(list(log.table.columns)), preset.holds if preset else ()

    def opened(named: str | None, within_calls: bool) -> Source | None:
        if named == calls or (not named and within_calls):
            return Source(log.table, dict(log.keys))
        return open_source(folder, named, encoding) if named else None

    sources = Sources(opened(frame, bool(groups) or "frame" in holds), log, opened(responses, "responses" in holds))
    if groups:
        repeated = {name for names in groups.values() for name in names}
        for source in sources.all:
            if source.table is log.table:
                source.ignored |= repeated
        once = [name for name in log.table.columns if name not in repeated]
        log.table = lengthened(log.table, [*groups, *once])
        log.ignored |= {ATTEMPT, *(name for name in once if not (fit(name, "id") or fit(name, "interviewer")))}
        log.notes.append(f"A row holds a case, with a group of columns for each attempt; {ATTEMPT} is its number.")
    if preset:
        preset.prepare(sources)
    return sources


def _set_apart(source: Source, calls: Source) -> None:
    """Where one file serves as two tables, what describes a call describes nothing else."""
    if source.shares_file_with(calls):
        source.ignored |= calls.taken


def _keep_interviews(sources: Sources, codes: list[Code]) -> None:
    calls, responses = sources.calls, sources.responses
    if not responses or "status" in responses.keys:
        return
    column = next(iter(names_in(calls.keys.get("disposition"))), "")
    # A form that is filled in at every visit is an interview only when its result says so.
    if column not in responses.table.columns or not responses.shares_file_with(calls) or sources.told_apart:
        return
    responses.questions.pop("status", None)
    if interviews := [code.text for code in codes if code.proposed == "interview"]:
        responses.select("where", column, interviews)
    elif "id" in responses.keys and is_unique(responses.table.column(responses.keys["id"])):
        responses.keys["status"] = column
    else:
        responses.ask_for_values(column, "Which results mean that the answers on the row are an interview?")


def _keep_cases(frame: Source, sources: Sources) -> None:
    """A frame that is the call records themselves has as covariates only what is the same on all of a case's rows."""
    if sources.responses and frame.shares_file_with(sources.responses):
        frame.ignored |= {name for name in frame.free if frame.given(name).mean() < 0.9} if len(frame.table) else set()
    if frame.shares_file_with(sources.calls) and "id" in frame.keys:
        frame.ignored |= {name for name in frame.free if not frame.is_per_case(name)}
        frame.table = frame.table.take(np.unique(frame.table.column(frame.keys["id"]).codes, return_index=True)[1])


def _write_connector(document: Document, system: str, preset: Preset, sources: Sources) -> None:
    document.section("connector")
    document.set("system", system, "`adaptive worklist` writes the layout that it imports")
    for key, value in sources.connector.items():
        document.set(key, value)
    if preset.server:
        document.note("For `adaptive pull` and `push`, fill these in. A table is pulled once its `file` is deleted.")
    for key, example in preset.server.items():
        if key not in sources.connector:
            document.offer(key, example)
