"""The user's codes for results, modes and answers, matched however they are spelled."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.dispositions import CLASSES, Disposition
from adaptive.intake import stored
from adaptive.intake.codes import could_be_codes, doubtful_numbers, non_answers, says_no_answer
from adaptive.intake.numbers import as_floats, plain_numbers
from adaptive.intake.problems import InvalidRecords
from adaptive.intake.table import NO_VALUE, TextColumn, TextTable, is_no_value, mask
from adaptive.settings import Settings
from adaptive.settings.tables import Outcome
from adaptive.spelling import fold, fold_name

UNLISTED = -1
_YES, _NO = ("1", "yes", "y", "true", "t", "checked"), ("0", "no", "n", "false", "f", "unchecked")
_YES_AND_NO = [("yes", "no"), ("y", "n"), ("true", "false"), ("ja", "nein"), ("ja", "nee"), ("ja", "nej"),
               ("oui", "non"), ("sí", "no"), ("si", "no"), ("sì", "no"), ("sim", "não")]  # fmt: skip


class CodeBook:
    """Finds a code as written; else folded; else by its value, since spreadsheets turn 01 into 1 and 1.10 into 1,1."""

    def __init__(self, codes: Iterable[tuple[str, int]]) -> None:
        self._meanings: dict[tuple[int, str], int] = {}
        for code, meaning in codes:
            for spelling in _spellings(code):
                if self._meanings.setdefault(spelling, meaning) != meaning:
                    self._meanings[spelling] = UNLISTED

    def find(self, code: str) -> int:
        return next((self._meanings[s] for s in _spellings(code) if s in self._meanings), UNLISTED)

    def knows(self, code: str) -> bool:
        return self.find(code) != UNLISTED

    def find_all(self, column: TextColumn) -> np.ndarray:
        """The meaning of each level."""
        levels, found = column.levels, np.full(len(column.levels), UNLISTED, np.int8)
        possible = np.ones(len(levels), bool)
        if len(levels) > 200:  # an amount has many values, of which only those equal to a code can match
            plain = mask(pc.match_substring_regex(levels, r"^-?\d+(\.\d+)?$"))
            values = [float(code) for way, code in self._meanings if way == 2]
            possible[plain] = np.isin(levels.filter(plain).cast("float64").to_numpy(), values)
        found[possible] = [self.find(level) for level in levels.filter(possible).to_pylist()]
        return found


@lru_cache(maxsize=10_000)
def _spellings(code: str) -> tuple[tuple[int, str], ...]:
    folded = fold(code)
    spellings = ((0, code.strip()), (1, folded))
    try:
        return (*spellings, (2, repr(float(folded.replace(",", ".")))))
    except ValueError:
        return spellings


def any_of(codes: Iterable[str]) -> CodeBook:
    return CodeBook((code, 0) for code in codes)


class ResultBook:
    """The dispositions of study.toml. A code written `column=value` holds for that column only, and goes first."""

    def __init__(self, dispositions: Mapping[str, tuple[str, ...]]) -> None:
        listed = [(code, CLASSES.index(name)) for name, codes in dispositions.items() for code in codes]
        split = [(code.split("=")[0], code.split("=", 1)[1], meaning) for code, meaning in listed if "=" in code]
        self._anywhere = CodeBook(listed)
        self._by_column = {
            _stem(column): CodeBook((code, meaning) for other, code, meaning in split if _stem(other) == _stem(column))
            for column, _, _ in split
        }

    def find(self, column: str, code: str) -> int:
        own = self._by_column.get(_stem(column))
        return own.find(code) if own and own.knows(code) else self._anywhere.find(code)

    def deciding(self, table: TextTable, names: Iterable[str]) -> TextColumn:
        """`column=code` from the last of the columns that is not empty."""
        codes, levels = np.zeros(len(table), np.int32), [""]
        for name in names:
            column = table.spelled_as(name, lambda code, name=name: self.find(name, code) != UNLISTED)  # type: ignore[misc]
            written = column.levels.to_pylist()
            empty = [not code or (code.lower() in NO_VALUE and self.find(name, code) == UNLISTED) for code in written]
            codes = np.where(column.among(np.array(empty, bool)), codes, column.codes + len(levels))
            levels += [f"{name.replace('=', '')}={code}" for code in written]
        return TextColumn.of_levels(codes, levels).take(slice(None))

    def meanings(self, results: TextColumn) -> np.ndarray:
        """The Disposition of each level of a column that `deciding` made."""
        written = results.levels.to_pylist()
        return np.array([self.find(*r.split("=", 1)) if r else Disposition.UNKNOWN for r in written], np.int8)

    def classes(self, table: TextTable, results: TextColumn) -> np.ndarray:
        """Each row's Disposition. An error lists every code that has none."""
        found = self.meanings(results)
        if (found == UNLISTED).any():
            unlisted = (found == UNLISTED)[results.codes]
            counts = [(result.split("=", 1), n) for result, n in results.take(unlisted).counts().items()]
            columns = dict.fromkeys(column for (column, _), _ in counts[:300])
            listed = {c: [f"{code[:100]!r} ({n:,})" for (own, code), n in counts[:300] if own == c] for c in columns}
            codes = "; ".join(
                f"these codes of column {column!r} have no class (rows in brackets): {', '.join(own)}"
                for column, own in listed.items()
            )
            more = f" and {len(counts) - 300:,} more; is this the right column?" if len(counts) > 300 else "."
            remedy = f"List each in study.toml under [dispositions], as one of {', '.join(CLASSES)}."
            (problem,) = table.error(unlisted, f"{codes}{more} {remedy}").problems
            raise InvalidRecords(replace(problem, codes=tuple(code for (_, code), _ in counts[:300])))
        return found[results.codes]


def _stem(column: str) -> str:
    return fold_name(column.replace("{n}", ""))


def result_book(settings: Settings) -> ResultBook:
    return ResultBook({str(name): codes for name, codes in settings.dispositions.items()})


def mode_book(settings: Settings) -> CodeBook:
    return CodeBook(
        (code, place) for place, (name, mode) in enumerate(settings.modes.items()) for code in mode.codes or (name,)
    )


def mode_positions(table: TextTable, modes: TextColumn, settings: Settings) -> np.ndarray:
    """Each call's position in `Settings.modes`. A blank is the first mode."""
    if "modes" not in settings.model_fields_set:
        return np.zeros(len(table), np.int8)
    found = mode_book(settings).find_all(modes)
    found[(found == UNLISTED) & is_no_value(modes.levels)] = 0
    remedy = "Add it to a mode's `codes`, or give it a [modes.NAME] section (max_attempts = 0 if never to be advised)."
    table.refuse(settings.calls.mode or "mode", modes, found == UNLISTED, "a mode of study.toml", remedy)
    return found[modes.codes]


def period_positions(periods: TextColumn, settings: Settings) -> np.ndarray:
    """Each level's position in `Settings.periods`, or UNLISTED."""
    book = CodeBook((name, place) for place, name in enumerate(settings.periods))
    return np.array([book.find(level) for level in periods.levels.to_pylist()], np.int16)


def answer_text(table: TextTable, name: str, outcome: Outcome, decimal: str | None = None) -> TextColumn:
    """An outcome's column with its missing codes blanked, and its numbers written plainly.

    Words such as "Don't know" stay, also where they are a value's label, until study.toml says what they are.
    """
    heading = table.find(name)
    column, labels = table.columns[heading], table.labels.get(heading, {})
    if outcome.missing:
        missing = any_of(outcome.missing)
        labelled = [code for code, label in labels.items() if missing.knows(label)]
        column = column.blanked(any_of([*outcome.missing, *labelled]).find_all(column) != UNLISTED)
    if outcome.kind == "binary":
        book = _binary_book(outcome)
        column = table.replacing(heading, column).spelled_as(name, book.knows)
        return column.blanked(is_no_value(column.levels) & (book.find_all(column) == UNLISTED))
    valid = any_of(outcome.valid)
    if worded := {code: label for code, label in labels.items() if says_no_answer(label) and not valid.knows(code)}:
        column = column.map(lambda code: worded.get(code, code))
    words = non_answers(column)
    numbers = plain_numbers(table.replacing(heading, column.blanked(words)), name, decimal=decimal)
    return TextColumn.of(pc.if_else(words[column.codes], column.array(), numbers.array())) if words.any() else numbers


def answer_values(table: TextTable, name: str, outcome: Outcome, text: TextColumn) -> np.ndarray:
    """The numbers for a column that `answer_text` made; NaN for an answer that has no known meaning."""
    unanswered = non_answers(text)
    if outcome.kind == "continuous":
        return as_floats(text.blanked(unanswered))
    found = _binary_book(outcome).find_all(text)
    unlisted = (found == UNLISTED) & ~is_no_value(text.levels) & ~unanswered
    if not outcome.yes:
        remedy = f'Say which answers count as 1: {name} = {{ kind = "binary", yes = [...], missing = [...] }}.'
        table.refuse(name, text, unlisted & ~could_be_codes(_numbers(text)), "yes or no", remedy)
    elif not outcome.no and not _asks_yes_or_no(outcome, text):
        found[unlisted] = 0
    return np.where(found == UNLISTED, np.nan, found)[text.codes]


def doubtful_answers(outcome: Outcome, text: TextColumn, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The rows whose answer may be a code for none. The `known` rows show what is ordinary."""
    numbers, listed = values, outcome.valid
    if outcome.kind == "binary":
        numbers, listed = _numbers(text)[text.codes], (*outcome.valid, *outcome.yes, *outcome.no)
    codes = doubtful_numbers(numbers[known], listed, categories=outcome.kind == "binary")
    return ~text.blank & (np.isnan(values) | np.isin(numbers, codes))


def _numbers(text: TextColumn) -> np.ndarray:
    return pd.to_numeric(text.levels.to_pandas(), errors="coerce").to_numpy(float)


def _asks_yes_or_no(outcome: Outcome, text: TextColumn) -> bool:
    """Beside a plain yes and no, a third answer is no kind of no, in whatever language."""
    said = set(map(fold, text.levels.to_pylist()))
    return any(fold(yes) in map(fold, outcome.yes) and fold(no) in said for yes, no in _YES_AND_NO)


def yes_and_no() -> CodeBook:
    return _binary_book(Outcome(kind="binary"))


def _binary_book(outcome: Outcome) -> CodeBook:
    plain = [fold(no) for yes, no in _YES_AND_NO if fold(yes) in map(fold, outcome.yes)]
    noes = (
        [*outcome.no, *(no for no in plain if no not in map(fold, outcome.yes))] if outcome.yes else [*outcome.no, *_NO]
    )
    return CodeBook([*((code, 1) for code in outcome.yes or _YES), *((code, 0) for code in noes)])


def has_answers(rows: pa.Table, settings: Settings) -> np.ndarray:
    """Whether each row of responses holds any answer. In a study with no outcomes, the row itself is one."""
    filled = [stored.filled(rows, name) for name in stored.answer_columns(rows)]
    return np.any([np.full(rows.num_rows, not settings.outcomes), *filled], axis=0)


def show_a_screener(rows: pa.Table, settings: Settings) -> np.ndarray:
    """The stored calls or responses whose code is listed as a completed screener."""
    results, book = (
        stored.text(rows, "result"),
        ResultBook({"contact": settings.screener.completed if settings.screener else ()}),
    )
    return (book.meanings(results) == Disposition.CONTACT)[results.codes]


def for_the_screener(rows: pa.Table, settings: Settings) -> np.ndarray:
    """The stored calls whose stage is the screener."""
    stage, stated = stored.text(rows, "stage"), settings.screener.calls.values() if settings.screener else ()
    return (any_of(value for values in stated for value in values).find_all(stage) != UNLISTED)[stage.codes]


def for_the_household(classes: np.ndarray, rows: pa.Table, settings: Settings) -> np.ndarray:
    """What results mean for a household. Neither a finished screener nor one person's result ends work on it."""
    if not (settings.screener or settings.has_roster):
        return classes
    begun, classes = np.isin(classes, [Disposition.INTERVIEW, Disposition.PARTIAL]), classes.copy()
    if settings.has_roster:
        ends = [Disposition.OPT_OUT, *(Disposition[name.upper()] for name in settings.closes)]
        classes[np.isin(classes, ends) & stored.filled(rows, "person")] = Disposition.CONTACT
        classes[begun] = Disposition.PARTIAL
    classes[begun & for_the_screener(rows, settings)] = Disposition.CONTACT
    return classes


def classes_of(kind: str, rows: pa.Table, settings: Settings) -> np.ndarray:
    """The Disposition of each stored call or response. A response that gives none is an interview if it has answers."""
    results = stored.text(rows, "result")
    classes = result_book(settings).meanings(results)[results.codes]
    if kind == "responses":
        classes[results.blank & has_answers(rows, settings)] = Disposition.INTERVIEW
    return for_the_household(classes, rows, settings)
