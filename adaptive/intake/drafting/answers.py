"""The roles of the responses' columns, and candidates for the key outcomes."""

from typing import Any

import numpy as np

from adaptive.intake.drafting.document import Document, some
from adaptive.intake.drafting.results import MOST_CODES, codes_in
from adaptive.intake.drafting.source import Source
from adaptive.intake.drafting.times import find_time, is_date
from adaptive.intake.drafting.vocabulary import NO_ANSWER, fit, says, words
from adaptive.intake.table import NO_VALUE
from adaptive.spelling import fold

PROPOSED, OFFERED = 5, 30
_USUAL_YES = ({"0", "1"}, {"no", "yes"}, {"false", "true"})
_OTHER_YES = ("y", "ja", "si", "sí", "oui", "sim", "1")
_FINAL_RESULT = "^(final |interview |case )?(result|disposition|dispo)( code)?$|^final (status|outcome)$"
_NOT_ANSWERS = ("personal", "bookkeeping", "interviewer", "cluster", "stratum", "result")


def find_response_columns(responses: Source) -> None:
    if responses.is_open("time") and (found := find_time(responses, finishing=True)):
        # Any date that was asked for in the interview would pass for the interview's own.
        names = [found] if isinstance(found, str) else found if isinstance(found, list) else []
        if names and (
            fit(names[0], "late_time")
            or says(names[0], "^(interview |response |survey )?(date ?time|date|time ?stamp|datum|fecha)$")
        ):
            responses.keys["time"] = found
    for name in responses.named("result"):
        codes = codes_in(responses, name, {}) if responses.distinct(name) <= MOST_CODES else []
        if {"interview"} < {code.proposed for code in codes}:
            responses.propose("status", [name])
        elif says(name, _FINAL_RESULT) and codes[1:] and responses.is_open("status"):
            responses.questions["status"] = (
                f"Does {name} say whether a row is an interview? If so, name it here and class its codes "
                f"({some([code.text for code in codes])}) under [dispositions]. If every row is one, delete the line."
            )
    for name in responses.free:
        # Web surveys export the questionnaires that were only begun as well.
        answers = {fold(text): text for text in responses.table.column(name).levels[:4].to_pylist()}
        if words(name) in ("finished", "complete", "completed") and answers.keys() - {""} <= {
            "0",
            "1",
            "no",
            "yes",
            "false",
            "true",
        }:
            responses.select(
                "where",
                name,
                [text for key, text in answers.items() if key in ("1", "yes", "true")] or ["1", "yes", "true"],
            )


def write_outcomes(document: Document, responses: Source, frame: Source | None) -> None:
    known_beforehand = frame.keys.get("covariates", []) if frame else []
    names = [n for n in responses.free if n not in known_beforehand and not any(fit(n, role) for role in _NOT_ANSWERS)]
    candidates = {name: found for name in names if (found := _outcome(responses, name))}
    document.section("outcomes")
    document.note("The estimates that fieldwork should serve. Keep the few that matter most.")
    for place, (name, (outcome, remark)) in enumerate(list(candidates.items())[:OFFERED]):
        (document.set if place < PROPOSED else document.offer)(
            name, outcome if len(outcome) > 1 else outcome["kind"], remark
        )
    if others := [name for name in names if name not in list(candidates)[:OFFERED]]:
        document.note(f"Other columns: {some(others)}. For the share who gave one answer, write:")
        document.offer("column", {"kind": "binary", "yes": "that answer"})


def _outcome(responses: Source, name: str) -> tuple[dict[str, Any], str] | None:
    column, labels = responses.table.column(name), responses.table.labels.get(name, {})
    if not responses.distinct(name) or is_date(responses, name):
        return None
    counts = (
        {text: count for text, count in column.counts().items() if fold(text) not in NO_VALUE}
        if len(column.levels) < 2000
        else {}
    )
    missing = [text for text in counts if text[0].isalpha() or text in labels]
    missing = [text for text in missing if says(labels.get(text, text), f"^({NO_ANSWER})$")]
    answered = column.map(lambda text: "" if text in missing else text)
    values = Source(responses.table.replacing(name, answered), {}).numbers(name)
    if values is not None:
        odd = _missing_codes(values)
        missing, values = [*missing, *map(str, odd)], values[np.isfinite(values) & ~np.isin(values, odd)]
    levels = {fold(text): text for text in counts if fold(text) not in map(fold, missing)}
    blanks = {"missing": missing} if missing else {}
    if len(levels) == 2:
        if set(levels) in _USUAL_YES:
            return {"kind": "binary", **blanks}, ""
        yes = levels[next((key for key in _OTHER_YES if key in levels), min(levels))]
        other = next(text for text in levels.values() if text != yes)
        return {
            "kind": "binary",
            "yes": yes,
            **blanks,
        }, f"the share of {labels.get(yes, yes)[:40]}, against {labels.get(other, other)[:40]}"
    if values is None or not len(values) or (len(values) > 10 and np.ptp(values) == 0) or fit(name, "code"):
        return None
    if labels and all(text in labels for text in levels.values()):
        return None  # categories, whose mean means nothing
    return {"kind": "continuous", **blanks}, f"from {values.min():g} to {values.max():g}"


def _missing_codes(values: np.ndarray) -> list[int]:
    """Find codes such as 99 or -8 that stand well apart from the answers."""
    distinct = np.unique(values[np.isfinite(values)])
    usual = (
        {int(digit * width) for digit in "6789" for width in range(1, 9)}
        | {10**width - back for width in range(2, 9) for back in (2, 3, 4)}
        | {8}
    )
    high = [int(value) for value in distinct[distinct == distinct.round()][-8:] if int(value) in usual]
    low = [int(value) for value in distinct[distinct < 0][:10] if -value in usual | {1, 2, 3, 4, 5}]
    rest = distinct[~np.isin(distinct, high + low)]
    if not len(rest):
        return []
    # A scale from -2 to 2 has as many negative values as positive ones; missing codes come with a gap or alone.
    signed = rest.min() < 0 or (low and rest.max() <= -min(low) <= 5 and rest.min() == 0)
    top = rest.max()
    for value in high:  # those that carry on from the answers, as 6 and 7 do on a scale, are answers
        top = value if value <= max(1.5 * top, top + 1) else top
    return ([] if signed else low) + [value for value in high if value > top]
