"""Checking the rows that are about persons. A person's id is the household's, a slash, and the person's own."""

import numpy as np
import pyarrow.compute as pc

from adaptive.intake import limits
from adaptive.intake.batch import user_column
from adaptive.intake.keys import Values
from adaptive.intake.numbers import looks_numeric, parse_numbers, plain_numbers
from adaptive.intake.problems import Problems
from adaptive.intake.results import UNLISTED, any_of, yes_and_no
from adaptive.intake.table import TextColumn, TextTable, is_no_value
from adaptive.intake.times import NO_TIME
from adaptive.settings import Settings
from adaptive.settings.households import PersonsTable, Screener
from adaptive.settings.tables import TableSettings


def person_ids(table: TextTable, described: TableSettings) -> dict[str, Values]:
    """`case_id`, which names the person where a row has one; and then `household` and `person` too."""
    household, name = table.column(described.id), getattr(described, "person", None)
    if not name or not table.matches(name):
        return {"case_id": household}
    person = _given(table, name)
    # Spreadsheets turn the line number 01 into 1, and data frames turn it into 1.0.
    person = person.respelled(pc.replace_substring_regex(person.levels, r"^0*(\d+)([.,]0+)?$", r"\1"))
    joined = pc.binary_join_element_wise(household.array(), person.array(), "/")
    ids = TextColumn.of(pc.if_else(person.blank, household.array(), joined))
    return {"case_id": ids, "household": household, "person": person}


def _given(table: TextTable, name: str) -> TextColumn:
    column = table.column(name)
    return column.blanked(is_no_value(column.levels))


def telling_rows(table: TextTable, settings: Settings) -> TextTable:
    """The file may be the frame or the calls, whose other rows say nothing of persons."""
    assert settings.persons
    named = [name for name in (settings.persons.person, settings.persons.count) if name and table.matches(name)]
    return table.take(np.any([~_given(table, name).blank for name in named], axis=0)) if named else table


def person_columns(table: TextTable, persons: PersonsTable, problems: Problems) -> dict[str, Values]:
    columns: dict[str, Values] = {"time": np.full(len(table), NO_TIME)}
    if persons.count:
        with problems.collect():
            count = columns["count"] = parse_numbers(table, persons.count, decimal=persons.decimal)
            if (wrong := (count < 0) | (count > limits.PERSONS_PER_HOUSEHOLD) | (count % 1 > 0)).any():
                raise table.error(
                    wrong,
                    f"{persons.count!r} is {count[wrong][0]:g}, not a number of persons from 0 to "
                    f"{limits.PERSONS_PER_HOUSEHOLD}. Correct it or, if it is a code, list it under `missing`.",
                )
    if persons.selected:
        with problems.collect():
            book = yes_and_no()
            mark = table.spelled_as(persons.selected, book.knows)
            found = np.where(is_no_value(mark.levels), 0, book.find_all(mark))
            table.refuse(
                persons.selected, mark, found == UNLISTED, "yes or no", "Write 1 or yes for those to interview."
            )
            columns["selected"] = found[mark.codes].astype(float)
    for name in persons.covariates:
        with problems.collect():
            column = table.labelled(name)
            is_number = name not in persons.categorical and looks_numeric(column)
            columns[user_column(name)] = plain_numbers(table, name, decimal=persons.decimal) if is_number else column
    return columns


def stage_column(table: TextTable, screener: Screener) -> TextColumn:
    ((name, values),) = screener.calls.items()
    return table.spelled_as(name, any_of(values).knows)
