"""A review that is killed, or meets a full disk, loses nothing."""

import itertools
import os
import shutil
import signal
import sqlite3

import pytest

from adaptive import InputError, Study
from adaptive.store import outputs
from tests.intake.folders import CALLS, RESPONSES, assert_same, make, records

resource = pytest.importorskip("resource", reason="needs fork and file size limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def in_child(work):
    """The exit status of `work` in a process of its own: 0 if it ended, 2 for an input error."""
    if not (child := os.fork()):
        status = 1
        try:
            work()
            status = 0
        except InputError:
            status = 2
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def morning(folder):
    with Study.open(folder) as study:
        review = study.review("2026-04-01")
        outputs.write_csv(study.out / "actions.csv", review.actions)
        study.approve(review)


@pytest.fixture(scope="module")
def mornings(tmp_path_factory):
    """A study with yesterday's store and today's files, and the same after an undisturbed morning."""
    start = make(tmp_path_factory.mktemp("start"))
    records(start)
    make(start, files={"calls.csv": CALLS.replace("Refused", "Complete"), "responses.csv": RESPONSES + "002,5,no\n"})
    done = shutil.copytree(start, tmp_path_factory.mktemp("done") / "study")
    morning(done)
    return start, done


def assert_recovers(folder, done):
    with Study.open(folder) as study:
        assert study.revision in (1, 2)
    written = folder / "out/actions.csv"
    assert not written.exists() or written.read_bytes() == (done / "out/actions.csv").read_bytes()
    morning(folder)
    assert_same(records(folder), records(done))
    assert records(folder).revision == 2
    assert {path.name: path.read_bytes() for path in written.parent.iterdir()} == {
        "actions.csv": (done / "out/actions.csv").read_bytes()
    }


def test_killed_at_every_write(mornings, tmp_path):
    def dying_at(folder, moment):
        steps, connect = itertools.count(), sqlite3.connect

        def step(statement="commit"):
            if statement.lower().startswith(("replace", "commit")) and next(steps) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.execute("pragma cache_size = 1")  # so that unfinished work reaches the file
            connection.set_trace_callback(lambda sql: connection.total_changes and step(sql))
            return connection

        sqlite3.connect, os.fsync = traced, lambda _: step()
        morning(folder)

    for moment in itertools.count():
        folder = shutil.copytree(mornings[0], tmp_path / str(moment))
        status = in_child(lambda: dying_at(folder, moment))  # noqa: B023
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert_recovers(folder, mornings[1])
    assert moment > 10


@pytest.mark.parametrize("room", [0.01, 0.5, 1.0])
def test_a_full_disk(mornings, tmp_path, room):
    folder = shutil.copytree(mornings[0], tmp_path / "study")
    limit = int(room * (folder / "study.db").stat().st_size)

    def cramped():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        morning(folder)

    assert in_child(cramped) == 2
    assert_recovers(folder, mornings[1])
