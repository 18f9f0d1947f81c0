from dataclasses import fields
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptive.dispositions import Disposition as D
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.calendar import window_of
from adaptive.fieldwork.costs import spent
from adaptive.fieldwork.history import REACHED, CallHistory, median_of_counts
from adaptive.fieldwork.selection import fingerprints, lots
from tests.models import made_up

ONE = pd.DataFrame(index=range(1))
WINDOWS = {"day": {"from": "09:00", "to": "17:00", "days": ["mon"]}, "night": {"from": "22:00", "to": "02:00"}}


@pytest.mark.parametrize(
    ("results", "status"),
    [
        ([], D.UNTOUCHED),
        ([D.UNKNOWN], D.UNKNOWN),
        ([D.CONTACT, D.NONCONTACT, D.UNKNOWN], D.NONCONTACT),
        ([D.REFUSAL, D.NONCONTACT], D.REFUSAL),
        ([D.PARTIAL, D.REFUSAL], D.REFUSAL),
        ([D.REFUSAL, D.PARTIAL], D.PARTIAL),
        ([D.OPT_OUT, D.PARTIAL], D.OPT_OUT),
        ([D.REFUSAL, D.INTERVIEW, D.OPT_OUT], D.INTERVIEW),
        ([D.INELIGIBLE, D.INTERVIEW], D.INTERVIEW),
        ([D.INTERVIEW, D.INELIGIBLE], D.INELIGIBLE),
    ],
)
def test_status_follows_from_the_calls(results, status):
    records = made_up.records(ONE, case=[0] * len(results), day=range(len(results)), result=results)
    assert made_up.snapshot(records, made_up.settings()).status[0] == status


def test_a_burst_of_redials_is_one_attempt_but_each_dial_is_paid_for():
    results = [D.NONCONTACT, D.CONTACT, D.NONCONTACT, D.NONCONTACT]
    records = made_up.records(ONE, case=[0] * 4, day=0, result=results, minute=[600, 604, 608, 620])
    settings = made_up.settings()
    snapshot = made_up.snapshot(records, settings)
    attempts = Attempts.of(snapshot, settings)
    assert attempts.result.tolist() == [D.CONTACT, D.NONCONTACT]
    assert spent(snapshot, settings, attempts) == 4


def test_an_answer_without_a_call_row_goes_to_the_last_invitation_before_it():
    calls = {"case": [0] * 4, "day": [0, 3, 4, 9], "mode": [0, 0, 1, 0], "result": D.NONCONTACT}
    settings = made_up.settings(modes=made_up.WEB_THEN_VISIT)
    attempts = Attempts.of(made_up.snapshot(made_up.records(ONE, **calls, answered={0: 5}), settings), settings)
    assert attempts.outcome.tolist() == [D.NONCONTACT, D.INTERVIEW, D.NONCONTACT, D.NONCONTACT]


def test_windows_hold_their_days_and_run_past_midnight():
    times = ["2025-01-06T09:00", "2025-01-06T17:00", "2025-01-07T10:00", "2025-01-06T01:59", "2025-01-06T02:00", "NaT"]
    found = window_of(np.array(times, "datetime64[s]"), made_up.settings(windows=WINDOWS))
    assert found.tolist() == [0, -1, -1, 1, -1, -1]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.sampled_from(list(D)[1:8])), min_size=1, max_size=15)
)
def test_a_history_counts_only_its_own_cases_earlier_attempts(calls):
    case, mode, result = map(list, zip(*calls, strict=True))
    settings = made_up.settings(modes=made_up.WEB_THEN_VISIT, windows=WINDOWS)
    records = made_up.records(pd.DataFrame(index=range(3)), case=case, mode=mode, result=result, day=range(len(calls)))
    made = Attempts.of(made_up.snapshot(records, settings), settings)
    past = CallHistory(made, 3, 2).past
    for row in range(len(made.case)):  # a piece that comes back is no attempt
        before = np.flatnonzero(made.case[:row] == made.case[row])
        missed = before[~REACHED[made.result[before]]]
        assert past.misses[row] == (made.mode[missed] == made.mode[row]).sum()
        assert past.other_misses[row] == (made.mode[missed] != made.mode[row]).sum()
        assert past.last[row] == (made.result[before[-1]] if len(before) else D.UNTOUCHED)
    distinct, pattern = past.distinct()
    assert all((getattr(distinct, f.name)[pattern] == getattr(past, f.name)).all() for f in fields(past))


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-1, 1), st.sampled_from(list(D)[1:7])), max_size=12))
def test_tallies_kept_day_by_day_give_the_histories_of_the_whole_record(calls):
    def history_of(rows):
        mode, window, result = np.array(rows, int).reshape(-1, 3).T
        zero = np.zeros(len(rows), int)
        return CallHistory(
            Attempts(zero, np.arange(len(rows)) ** 2, mode, window, zero, result, result, zero + 1, []), 1, 2, windows=2
        )

    past, tallies, case = history_of(calls).past, history_of([]).so_far, np.zeros(1, int)
    for row, (mode, window, result) in enumerate(calls):
        attempt = case, case + mode, case + window, row**2
        for found in (tallies.history(*attempt), history_of(calls[:row]).next(*attempt)):
            assert all(getattr(found, f.name) == getattr(past, f.name)[row] for f in fields(past))
        same = [call[:2] == (mode, window) and not REACHED[call[2]] for call in calls[:row]]
        assert window < 0 or past.window_misses[row] == sum(same)
        tallies.add(*attempt, case + result)


def test_counts_stay_exact_past_sixteen_bits():
    case = np.arange(210_000) // 3
    missed, zero = np.full(len(case), D.NONCONTACT), 0 * case
    history = CallHistory(Attempts(case, zero, zero, zero, zero, missed, missed, zero + 1, []), 70_000, 1)
    assert (history.past.misses == np.arange(len(case)) % 3).all()
    following = history.next(case[::3], zero[::3], zero[::3], 1)
    assert (following.window_misses == 3).all() and not following.contacts.any()


@given(st.lists(st.integers(0, 9), min_size=1))
def test_the_median_of_counts_is_that_of_the_numbers(numbers):
    assert median_of_counts(np.bincount(numbers)) == np.median(numbers)


def test_lots_keep_their_values():
    """Approved draws depend on them. Pandas mixes whole numbers with the same function."""
    keys = fingerprints(pd.Series(["a", "17", "Z-9"]))
    salt = np.random.SeedSequence([7, crc32(b"draw")]).generate_state(1, np.uint64)
    assert lots(keys, 7, "draw").tolist() == (((pd.util.hash_array(keys ^ salt) >> 11) + 0.5) / 2**53).tolist()


def test_lots_are_permanent_uniform_and_independent_between_purposes():
    ids = pd.Series(np.arange(20_000).astype(str))
    first, second = (lots(fingerprints(ids), 7, purpose) for purpose in ("one", "two"))
    assert (lots(fingerprints(ids[::-3]), 7, "one") == first[::-3]).all()
    assert np.abs(np.sort(first) - np.linspace(0, 1, len(ids))).max() < 0.012
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.025
