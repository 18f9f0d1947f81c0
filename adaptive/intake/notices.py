"""What a manager should know about the records. Each notice looks only at those dated before the review's morning."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.dispositions import Disposition
from adaptive.intake.batch import user_column
from adaptive.intake.sample import Sample
from adaptive.intake.stored import loosely
from adaptive.intake.table import TextColumn
from adaptive.phrases import counted
from adaptive.settings import Settings
from adaptive.spelling import fold


@dataclass(frozen=True)
class Answers:
    values: np.ndarray
    text: TextColumn
    doubtful: np.ndarray  # rows whose answer may be a code for none, and is left out


def examples(ids: list[str]) -> str:
    return f"({'such as ' * (len(ids) > 3)}{', '.join(ids[:3])})"


def _cases(sample: Sample, cases: np.ndarray) -> str:
    distinct = np.unique(cases)
    return f"{counted(len(distinct), 'case')} {examples(sample.ids.take(distinct[:4]).to_pylist())}"


def held(sample: Sample, ids: Iterable[str]) -> Iterator[str]:
    ids = list(ids)
    if not ids:
        return
    distinct = sorted(set(ids))
    notice = (
        f"The frame lacks the ids of {counted(len(ids), 'record')} {examples(distinct)}. "
        "They are held, and will count once their cases are in the frame."
    )
    places = pc.index_in(loosely(pa.array(distinct, pa.string())), loosely(sample.ids)).to_pylist()
    if alike := [(case, sample.ids[at].as_py()) for case, at in zip(distinct, places, strict=True) if at is not None]:
        notice += (
            f" For {counted(len(alike), 'id')}, the frame has one that differs only in padding with leading zeros, "
            f"letter case or decimals ({alike[0][0]} and {alike[0][1]}): export ids as text, the same in every file."
        )
    yield notice


def about_frame(sample: Sample, settings: Settings) -> Iterator[str]:
    known_before = [name for name in settings.frame.covariates if name not in settings.frame.observed]
    if empty := [repr(name) for name in known_before if not any(sample.text.columns[name].levels[:2].to_pylist())]:
        yield f"No case has a value of {', '.join(empty)}. Check the frame's export, or remove it from `covariates`."
    for name, codes in sample.doubtful.items():
        yield (
            f"In the frame, {name} holds {', '.join(f'{code:.12g}' for code in codes)}, which may stand for no "
            "value, and is read as blank. Under [frame], list it in `missing` if so, or else in `valid`."
        )


def about_calls(
    sample: Sample, made: dict[str, np.ndarray], settings: Settings, morning: np.datetime64
) -> Iterator[str]:
    case, day = made["case"], made["day"]
    past = day < morning
    if undated := (past & np.isnat(made["time"])).sum() * (not settings.calls.count):
        yield f"The date is missing for {counted(undated, 'call')}; each took that of a neighbouring call, if any."
    if blank := (past & (made["result"] == Disposition.UNKNOWN) & ~made["filled"]).sum():
        yield f"The result is missing for {counted(blank, 'call')}; each counts as an attempt with no known result."
    outside = past & ((day < np.datetime64(settings.start)) | (day > np.datetime64(settings.end)))
    if outside.any():
        yield (
            f"The field period does not include the date of {counted(outside.sum(), 'call')}, for "
            f"{_cases(sample, case[outside])}. They are counted; check the dates, and `start` and `end`."
        )
    follows = (case[1:] == case[:-1]) & past[1:] & past[:-1]
    if (backwards := follows & (day[1:] < day[:-1])).any():
        yield (
            f"For {_cases(sample, case[1:][backwards])}, a call is dated before the one it follows. "
            "The calls' numbers give their order."
        )
    if not settings.calls.count and (twice := follows & (made["number"][1:] == made["number"][:-1])).any():
        yield f"For {_cases(sample, case[1:][twice])}, different calls have the same number. Each is counted."


def outside_periods(
    sample: Sample, made: dict[str, np.ndarray], settings: Settings, morning: np.datetime64
) -> Iterator[str]:
    if not settings.periods:
        return
    days = np.array([(each.begins, each.ends) for each in settings.periods.values()], "M8[s]")
    period, day = sample.cases["period"].to_numpy()[made["case"]], made["day"]
    if (outside := (day < morning) & ((day < days[period, 0]) | (day > days[period, 1]))).any():
        names = [list(settings.periods)[place] for place in np.unique(period[outside])]
        yield (
            f"For {_cases(sample, made['case'][outside])}, a call is dated outside the case's own period "
            f"{examples(names)}. Such calls are counted; check their dates, and the days under [periods]."
        )


def untimed_appointments(
    sample: Sample, made: dict[str, np.ndarray], agreed: np.ndarray, settings: Settings, morning: np.datetime64
) -> Iterator[str]:
    if not settings.calls.appointment:
        return
    past = np.flatnonzero(made["day"] < morning)
    last = past[np.diff(made["case"][past], append=-1) != 0]
    untimed = last[(made["result"][last] == Disposition.APPOINTMENT) & np.isnat(agreed[last])]
    if len(untimed):
        yield f"The time of the appointment is missing or cannot be read for {_cases(sample, made['case'][untimed])}."


def about_responses(
    sample: Sample,
    made: dict[str, np.ndarray],
    given: dict[str, np.ndarray],
    repeated: np.ndarray,
    settings: Settings,
    morning: np.datetime64,
    *,
    called: bool,
) -> Iterator[str]:
    """`called` says that each interview should have a call of its own. A person's may be part of a visit."""
    size, past = len(sample.ids), given["day"] < morning
    interviews = np.bincount(
        made["case"][(made["result"] == Disposition.INTERVIEW) & (made["day"] < morning)], minlength=size
    )
    twice = np.append(np.flatnonzero(interviews > 1), repeated[np.isin(repeated, given["case"][past])])
    if len(twice):
        yield (
            f"There is more than one interview or response for {_cases(sample, twice)}. "
            "Each case counts once, with its fullest answers."
        )
    if not settings.responses:
        return
    case, status = given["case"][past], given["status"][past]
    finished = (status < 0) | (status == Disposition.INTERVIEW)
    # An answer on the web or by post follows an invitation, and rarely has a call row of its own.
    led = np.array([mode.interviewer_led for mode in settings.modes.values()])
    invited = np.bincount(made["case"][~led.take(made["mode"]) & (made["day"] < morning)], minlength=size) > 0
    uncalled = case[finished & (interviews[case] == 0) & ~invited[case]]
    if len(uncalled) and called and led.any() and settings.dispositions.get("interview"):
        yield (
            f"There are answers but no interview in the calls for {_cases(sample, uncalled)}. "
            "They count as respondents, unless a later call found them ineligible."
        )
    if len(overruled := case[~finished & (interviews[case] > 0)]):
        yield (
            f"The calls show an interview but the responses give another status for {_cases(sample, overruled)}. "
            "The responses' status holds."
        )
    interviews[case] = 0
    if interviews.any():
        yield (
            f"There is an interview in the calls but no row of answers for {_cases(sample, np.flatnonzero(interviews))}"
            ". They count as respondents whose answers are missing."
        )


def absent_columns(calls: pa.Table | None, responses: pa.Table | None, settings: Settings) -> Iterator[str]:
    """Pieces and pushes may leave a column out, but one that none of them has is probably misnamed."""
    named = {role: getattr(settings.calls, role) for role in ("interviewer", "cost", "appointment", "contact_point")}
    answers: dict[str, object] = {user_column(name): name for name in settings.outcomes}
    if settings.responses:
        answers |= {"time": settings.responses.time, "result": settings.responses.status}
        answers["mode"] = settings.responses.mode
    for kind, rows, columns in (("calls", calls, named), ("responses", responses, answers)):
        for role, name in columns.items():
            if rows is not None and name and role not in rows.column_names:
                yield f"None of the {kind} has the column {name!r}. Check its name in study.toml."


def empty_responses(sample: Sample, cases: np.ndarray) -> Iterator[str]:
    if len(cases):
        yield (
            f"The responses have a row with no answer to any outcome for {_cases(sample, cases)}, and the calls no "
            "interview. They are no respondents, unless `status` under [responses] names a column that says so."
        )


def about_answers(answers: dict[str, Answers], past: np.ndarray, settings: Settings) -> Iterator[str]:
    known = np.flatnonzero(past)
    for name, answer in answers.items():
        outcome = settings.outcomes[name]
        if codes := answer.text.take(known[answer.doubtful[known]]).counts():
            found = ", ".join(f"{code[:60]!r} ({count:,})" for code, count in list(codes.items())[:6])
            yield (
                f"For {name}, {found}{', ...' * (len(codes) > 6)} may mean that there is no answer, so the estimates "
                f"leave {'it' if len(codes) == 1 else 'them'} out. Under [outcomes], list each in its `missing` if so, "
                f"or else in {'`valid`' if outcome.kind == 'continuous' else '`yes` or `no`'}."
            )
        if outcome.yes and not outcome.no:
            values = answer.values[known]
            others = sorted({fold(level) for level in answer.text.take(known[values == 0]).levels.to_pylist()})
            if len(others) > 1:
                yield (
                    f"For {name}, {'' if (values == 1).any() else 'no answer is ' + repr(outcome.yes[0]) + ', and '}"
                    f"all of {', '.join(map(repr, others[:6]))} count as no. List any that mean no answer under its "
                    "`missing`, and the rest under `no`."
                )
