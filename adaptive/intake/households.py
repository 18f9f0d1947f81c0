"""The records of a survey with a screener or of persons. The household is the case, and each visit one call."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.dispositions import Disposition
from adaptive.intake import stored
from adaptive.intake.assembly import assemble, last_resort
from adaptive.intake.notices import examples
from adaptive.intake.results import classes_of, for_the_screener, show_a_screener
from adaptive.intake.roster import Roster, household_ids, source
from adaptive.intake.sample import Sample
from adaptive.intake.times import NO_TIME
from adaptive.phrases import counted
from adaptive.records import Records, positions
from adaptive.settings import Settings

_ONE_VISIT = np.timedelta64(2, "h")  # from one row to the next, which leaves time for an interview
_BEGUN = [Disposition.INTERVIEW, Disposition.PARTIAL]
# Of a visit's results, the last of these is the visit's. Those that find nobody come first.
_ORDER = ("UNKNOWN UNKNOWN_ELIGIBILITY NONCONTACT BAD_ADDRESS CONTACT PARTIAL APPOINTMENT UNABLE REFUSAL INTERVIEW "
          "INELIGIBLE OPT_OUT UNTOUCHED")  # fmt: skip
_BY_RANK = np.array([Disposition[name] for name in _ORDER.split()], np.int8)
_RANK = np.argsort(_BY_RANK)


def assemble_households(
    sample: Sample,
    calls: pa.Table,
    responses: pa.Table,
    settings: Settings,
    *,
    persons: pa.Table,
    revision: int,
    as_of: date | None,
) -> Records:
    """As `assemble`, with `screened` in the calls, and `screened_on` and `persons` in the cases."""
    plain, size = settings.model_copy(update={"screener": None, "persons": None}), len(sample.ids)
    roster = Roster.of(persons, sample, settings) if settings.persons else None
    own, notices = None, list(roster.notices if roster else ())
    of_households = responses
    if roster and settings.has_roster:
        own, of_households, said = _of_persons(roster, sample, calls, responses, settings, plain, as_of)
        notices += said
    marked = _marked(calls, own, settings, plain)
    records = assemble(
        sample, marked, of_households, settings, revision=revision, as_of=as_of, carried=("screened", "part")
    )
    visits = _visits(records.calls)

    screened_on = roster.listed_on.copy() if roster else np.full(size, NO_TIME)
    shown = [visits[visits["screened"]], records.responses[records.responses["status"].isin([-1, *_BEGUN])]]
    if own:
        household = positions(own.cases["household"], sample.cases["case_id"])
        shown.append(own.responses.assign(case=household[own.responses["case"]]))
    for rows in shown:
        np.fmin.at(screened_on, rows["case"].to_numpy(), rows["day"].to_numpy())
    if len(stated := np.flatnonzero(show_a_screener(of_households, settings))):
        case, time = (
            sample.positions(of_households["case_id"].take(stated)),
            stored.times(of_households, "time")[stated],
        )
        day = np.where(np.isnat(time), last_resort(of_households, stated, settings)[0], time.astype("M8[D]"))
        np.fmin.at(screened_on, case[case >= 0], day[case >= 0])

    cases = records.cases.assign(screened_on=screened_on, persons=roster.count if roster else np.nan)
    records = replace(records, cases=cases, calls=visits, persons=own)
    if roster:
        records = _with_covariates(records, roster, settings)
        notices += _uncounted(records, settings, np.datetime64(as_of or date.max, "s"))
    return replace(records, notices=(*records.notices, *notices))


def _marked(calls: pa.Table, persons: Records | None, settings: Settings, plain: Settings) -> pa.Table:
    """The calls under their households' ids. `screened` marks those that show that the screener has been done."""
    staged = bool(settings.screener and settings.screener.calls)
    main = staged & ~for_the_screener(calls, settings) & stored.filled(calls, "stage")
    classes = classes_of("calls", calls, plain)
    screened = show_a_screener(calls, settings) | main | (classes == Disposition.INTERVIEW)
    screened |= (classes == Disposition.PARTIAL) & (not staged)
    if persons:
        screened |= (positions(calls["case_id"].to_pandas(), persons.cases["case_id"]) >= 0) & (not staged)
    if (staged or settings.calls.person) and not settings.calls.count and "number" in calls.column_names:
        calls = calls.drop_columns("number")  # it may start again for each stage or person
    part = 2 * stored.text(calls, "person").codes.astype(np.int64) + main
    calls = _with_ids(calls, household_ids(calls))
    return calls.append_column("screened", pa.array(screened, pa.bool_())).append_column("part", pa.array(part))


def _with_ids(rows: pa.Table, ids: pa.Array | pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index("case_id"), "case_id", ids)


def _visits(calls: pd.DataFrame) -> pd.DataFrame:
    """One row a visit. Rows for several persons, or for the screener and then the interview, share one."""
    case, day, time, mode, part = (calls[name].to_numpy() for name in ("case", "day", "time", "mode", "part"))
    rank, screened = _RANK[calls["result"].to_numpy()], calls["screened"].groupby(case).cummax().to_numpy()
    same_case, wait = case[1:] == case[:-1], time[1:] - time[:-1]
    screening = screened & ~np.append(False, screened[:-1] & same_case)[: len(case)]
    stayed = (rank[:-1] >= _RANK[Disposition.CONTACT]) & ~(wait > _ONE_VISIT)
    together = same_case & (day[1:] == day[:-1]) & (mode[1:] == mode[:-1])
    joins = ((part[1:] != part[:-1]) & (stayed | ~(wait > np.timedelta64(0, "s")))) | (screening[:-1] & stayed)
    begins = np.append(True, ~(together & joins))[: len(case)]
    calls = calls.drop(columns="part").assign(screened=screened)
    if begins.all():
        return calls
    first, visit = np.flatnonzero(begins), calls.groupby(np.cumsum(begins))
    return (
        calls[begins]
        .reset_index(drop=True)
        .assign(
            result=_BY_RANK[np.maximum.reduceat(rank, first)],
            screened=np.logical_or.reduceat(screened, first),
            cost=visit["cost"].sum(min_count=1).to_numpy(),
            appointment=np.fmin.reduceat(calls["appointment"].to_numpy(), first),
        )
    )


def _of_persons(
    roster: Roster,
    sample: Sample,
    calls: pa.Table,
    responses: pa.Table,
    settings: Settings,
    plain: Settings,
    as_of: date | None,
) -> tuple[Records, pa.Table, list[str]]:
    """The chosen persons' records, the responses that give a whole household's status, and notices."""
    persons, household = Sample.of_ids(roster.rows["case_id"].filter(roster.chosen).combine_chunks()), roster.household
    household = household[roster.chosen]
    only = np.full(len(sample.ids) + 1, -1)
    only[household] = np.where(np.bincount(household)[household] == 1, np.arange(len(household)), -1)

    def addressed(kind: str, rows: pa.Table) -> tuple[pa.Table, np.ndarray]:
        """An interview that names nobody is that of the household's one chosen person. Also gives those left over."""
        unnamed, person = ~stored.filled(rows, "person"), only[sample.positions(rows["case_id"])]
        begun = unnamed & np.isin(classes_of(kind, rows, plain), _BEGUN)
        ids = pc.coalesce(persons.ids.take(pa.array(person, mask=(person < 0) | ~begun)), rows["case_id"])
        return _with_ids(rows, ids).filter(~unnamed | (begun & (person >= 0))), begun & (person < 0)

    made, _ = addressed("calls", calls.filter(~for_the_screener(calls, settings)))
    given, nobodys = addressed("responses", responses)
    records = assemble(persons, made, given, plain, revision=0, as_of=as_of, of_persons=True)
    records = replace(records, cases=records.cases.assign(household=sample.cases["case_id"].array.take(household)))

    held, notices = records.held[records.held["day"] < np.datetime64(as_of or date.max, "s")], list(records.notices)
    for table, rows in held.groupby("table"):
        ids, described = sorted(set(rows["case_id"])), getattr(settings, str(table))
        notices.append(
            f"In the {table}, {counted(len(ids), 'person')} {examples(ids)} cannot be placed in a household: "
            f"{source(settings)} has no such person to interview. Their results are held. Add them there, or correct "
            f"{described.id} and {described.person} in the {table}."
        )
    if nobodys.any():
        ids = responses["case_id"].filter(nobodys).unique()
        notices.append(
            f"For {counted(len(ids), 'household')} {examples(ids[:4].to_pylist())}, the responses have answers that "
            f"name no person, and {source(settings)} does not give just one. They are held. Fill in the column that "
            "[responses] person names."
        )
    whole = ~stored.filled(responses, "person") & ~np.isin(classes_of("responses", responses, plain), _BEGUN)
    return records, responses.filter(whole & stored.filled(responses, "result")), notices


def _with_covariates(records: Records, roster: Roster, settings: Settings) -> Records:
    """A household has its one person's covariates. With a roster it has only its size, and each person their own."""
    (covariates, labels), row = roster.covariates(settings), np.full(len(records.cases), -1)
    row[roster.household[roster.chosen]] = np.arange(len(covariates))
    if records.persons:
        records = replace(records, persons=replace(records.persons, covariates=covariates, labels=labels))
        covariates, labels = covariates.iloc[:, :1], labels[:0]
    covariates, labels = (each.reindex(row).reset_index(drop=True) for each in (covariates, labels))
    return replace(records, person_covariates=covariates, labels=records.labels.join(labels))


def _uncounted(records: Records, settings: Settings, morning: np.datetime64) -> Iterator[str]:
    cases, calls = records.cases, records.calls
    void = calls["case"][calls["result"] == Disposition.INELIGIBLE]
    interviewed = cases.index.isin(calls["case"][calls["result"].isin(_BEGUN) & (calls["day"] < morning)])
    lacking = (cases["screened_on"] < morning) & cases["persons"].isna() & ~cases.index.isin(void)
    if len(ids := cases["case_id"][lacking | (interviewed & (cases["persons"] == 0))]):
        yield (
            f"{source(settings)} gives no eligible persons for {counted(len(ids), 'household')} "
            f"{examples(ids[:4].tolist())} that the records show to have some. Until it does, each is weighted by "
            "the number that like households have."
        )
