"""Review, approve, override, undo, upload and erase, each with the files that must follow it.

The command line and the service both come through here. A decision that was made stands, so whatever goes wrong with
its files afterwards is a warning and not an error.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adaptive import reports
from adaptive.errors import InputError
from adaptive.results.review import PlanSummary
from adaptive.store import outputs
from adaptive.study import Decision, Intake, StaleReview, Study, Upload
from adaptive.study.actions import CLOSED_SINCE
from adaptive.study.amendments import Amendment
from adaptive.study.privacy import LOOK_BACK, Erasure
from adaptive.study.records import default_day, is_outdated

if TYPE_CHECKING:
    from adaptive.review import Review

ACTIONS_FILE = "actions.csv"
_LOOKING_BACK = "<p>This page looks back. Nothing on it can be approved, and today's lists do not follow it.</p>"
_log = logging.getLogger(__name__)


class OutdatedReview(StaleReview):
    """The live review is of an earlier day."""


@dataclass(frozen=True)
class ReviewRun:
    review: Review
    number: int
    looks_back: bool
    folder: Path  # of its page and actions


@dataclass(frozen=True)
class DecisionRun:
    decision: Decision
    reviewed: bool  # the live review was made again
    warnings: list[str]


def review(study: Study, as_of: date | str | None = None) -> ReviewRun:
    """A look back gets a folder of its own, and leaves the live files as they are."""
    with ThreadPoolExecutor(1) as beside:
        beside.submit(import_module, "adaptive.reports.morning")
        made = study.review(as_of)
    stored = study.stored_review(made)
    folder = study.out / LOOK_BACK if stored.looks_back else study.out
    with outputs.collecting_failures() as failures:
        if stored.looks_back:
            from markupsafe import Markup

            outputs.write_csv(folder / ACTIONS_FILE, made.actions)
            outputs.write_text(
                folder / reports.REVIEW_PAGE, reports.review_html(study, made, form=Markup(_LOOKING_BACK))
            )
            failures += after_intake(study) if "intake" in study.logged else []
        else:
            reports.write_morning_files(study, made)
            for write in _system_lists(study, ()):
                with _noting(failures):
                    write()
    if failures:
        raise InputError(f"Review {stored.number} was made, but not all of its files. {' '.join(failures)}")
    return ReviewRun(made, stored.number, stored.looks_back, folder)


def approve(study: Study, *, only_as_of: date | None = None, **order: Any) -> DecisionRun:
    """`order` is as for `Study.approve`; and so below. With `only_as_of`, a live review before that day is refused."""
    live = study.stored_review()
    if only_as_of and not live.approved and is_outdated(live.as_of, only_as_of, study.settings):
        raise OutdatedReview(
            f"The live review is of {live.as_of}, and knows nothing of the work done since. Review today first."
        )
    decision = study.approve(**order)
    warnings = refresh(study) if decision.counts or "intake" in study.logged else []
    if decision.counts and decision.day < (only_as_of or default_day(study.settings)) <= study.settings.end:
        warnings.append(f"That review is of {decision.day}, not of today. Review again, or undo this if in doubt.")
    return DecisionRun(decision, False, warnings)


def override(study: Study, **order: Any) -> DecisionRun:
    return _followed_up(study, study.override(**order), review_again=True)


def undo(study: Study, **order: Any) -> DecisionRun:
    live, decision = study.latest_review(), study.undo(**order)
    return _followed_up(study, decision, review_again=bool(live and decision.number in live.decisions_then))


def take_in_upload(study: Study, upload: Upload) -> Intake:
    """Save the files and take them in. Cases that they close leave the lists at once, whatever becomes of a review."""
    study.save_upload(upload)
    taken = study.take_in_files(confirm=upload.confirm, keep=upload.keep)
    after_intake(study, page=False)
    return taken


def try_plan(study: Study, change: Amendment) -> PlanSummary:
    """What the live review would advise with another budget or end date. It changes nothing."""
    _require_possible(study, change)
    return PlanSummary.of(study.review_under(change))


def amend(study: Study, change: Amendment) -> list[str]:
    """Give the study another budget or end date, and make the live review again. Gives what could not be done."""
    _require_possible(study, change)
    study.amend(change)
    warnings: list[str] = []
    with _noting(warnings):
        review(study, study.stored_review().as_of)
    return warnings


def _require_possible(study: Study, change: Amendment) -> None:
    live = study.stored_review()
    if change.end and change.end < live.as_of:
        raise InputError(f"Fieldwork cannot end on {change.end}, which is before the review. Choose a later day.")
    if change.budget is not None and change.budget < live.figures.spent:
        raise InputError(f"{live.figures.spent:,.0f} has been spent already. Choose a budget above that.")


def erase(study: Study, cases: Collection[str]) -> tuple[Erasure, list[str]]:
    """The day's page and lists are written again, without the person."""
    erased = study.erase(list(cases))
    return erased, refresh(study, also=erased.deleted) if erased.deleted else []


def _followed_up(study: Study, decision: Decision, *, review_again: bool) -> DecisionRun:
    warnings: list[str] = []
    reviewed = False
    with _noting(warnings):
        if review_again and (live := study.latest_review()):
            try:
                review(study, live.as_of)
            finally:
                reviewed = study.stored_review().number != live.number
    return DecisionRun(decision, reviewed, warnings if reviewed else warnings + refresh(study))


def after_intake(study: Study, *, page: bool = True) -> list[str]:
    """Take the cases that have closed off the files that list them. The page is left alone unless it is today's."""
    warnings: list[str] = []
    with _noting(warnings):
        live = study.latest_review()
        if live and study.out.is_dir() and (study.current_actions(take_in=False)["reason"] == CLOSED_SINCE).any():
            warnings += refresh(study, page=page and live.as_of >= default_day(study.settings))
    return warnings


def refresh(study: Study, *, page: bool = True, also: Collection[Path] = ()) -> list[str]:
    """Make the live files that exist, and those in `also`, say what stands now. Gives what could not be done."""
    actions, morning = study.out / ACTIONS_FILE, study.out / reports.REVIEW_PAGE
    steps: list[Callable[[], object]] = [partial(reports.refresh_work_lists, study), *_system_lists(study, also)]
    if actions.exists() or actions in also:
        steps.append(lambda: outputs.write_csv(actions, study.open_actions()))
    if page and (morning.exists() or morning in also):
        steps.append(lambda: reports.write_review_page(study, study.load_review()))
    with outputs.collecting_failures() as warnings:
        for step in steps:
            with _noting(warnings):
                if study.latest_review():
                    step()
    return list(dict.fromkeys(warnings))


def _system_lists(study: Study, also: Collection[Path]) -> list[Callable[[], object]]:
    """A step for each list that has been written for another system to import."""
    names = {path.name for path in (*study.out.glob("worklist_*"), *also) if path.name.startswith("worklist_")}
    if not names:
        return []
    from adaptive.connectors.worklists import LAYOUTS, file_name, write_worklist

    return [partial(write_worklist, study, system, take_in=False) for system in LAYOUTS if file_name(system) in names]


@contextmanager
def _noting(warnings: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        warnings.append(str(error))
    except Exception as error:
        _log.exception("The files in out/ could not all be written.")
        warnings.append(f"The files in out/ could not all be written ({error!r}). Review again.")
