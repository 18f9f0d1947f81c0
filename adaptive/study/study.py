"""Load a snapshot, call `decide`, save the result."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from adaptive.errors import InputError
from adaptive.fieldwork import Snapshot, closure
from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.history import closing_results
from adaptive.intake import stored as stored_text
from adaptive.records import by_case_id, positions
from adaptive.results.estimates import Estimates
from adaptive.results.exhibits import Exhibits
from adaptive.results.review import Review
from adaptive.settings import Settings
from adaptive.store import decisions, outputs, reviews
from adaptive.store.reviews import Provenance, StoredReview
from adaptive.store.sources import file_labels
from adaptive.study import actions, control, draws, opt_outs, privacy, snapshots
from adaptive.study.amendments import Amendment
from adaptive.study.control import Decision, Group
from adaptive.study.folder import Day, StudyFolder
from adaptive.study.proposals import ProposalSelection
from adaptive.study.records import SettingsFile, day_of, default_day, settings_digest

if TYPE_CHECKING:
    from adaptive.estimation import FittedModels
    from adaptive.results.areas import Run
    from policies import Policy


class Study(StudyFolder):
    """A folder with a study.toml, the user's exports and the store. Threads may share one."""

    @cached_property
    def _policies(self) -> dict[int, Policy | None]:
        """Those behind the reviews made while it is open."""
        return {}

    # Reviews

    def review(self, as_of: Day = None, *, policy: Policy | None = None) -> Review:
        """Take in changed files, update the models and recommend. Commits to nothing, and writes no report.

        It becomes the live review, unless it looks back: its day is past, and a later one has been reviewed.
        """
        began, toml, store = time.perf_counter(), self._toml(), self._store
        day, today, generation = day_of(as_of, toml.settings), default_day(toml.settings), store.generation
        with ThreadPoolExecutor(1) as beside:
            beside.submit(import_module, "adaptive.review")  # intake leaves the interpreter mostly idle
            self._take_in_files(toml)
            decided, previous = reviews.decisions_in_force(store), reviews.review_before(store, day)
            self._records.records(toml, day, decided)  # the snapshot must wait, since a panel's needs the engine
        snapshot = self._snapshots.of(toml, day, decided)
        self._records.archive.release()
        seconds = time.perf_counter() - began
        review = self._decide(snapshot, toml.settings, previous, policy)
        review = replace(review, seconds=review.seconds | {"intake": round(seconds, 4)})
        if not reviews.looks_back(store, day, today):
            review = actions.without_closed(review, self._snapshots.latest(toml, day), toml.settings)
        origin = Provenance(toml.digest, toml.text, decided, previous.number if previous else None)
        self._policies[reviews.save_review(store, review, origin, today, generation)] = policy
        return review

    def _decide(
        self, snapshot: Snapshot, settings: Settings, previous: StoredReview | None, policy: Policy | None
    ) -> Review:
        from adaptive.indicators.follow_through import AdviceGiven
        from adaptive.review import decide

        fit = given = None
        if previous:
            given = AdviceGiven(previous.as_of, actions.current_actions(self._store, previous, None, settings))
            fit = previous.posterior
        review = decide(snapshot, settings, fit, policy=policy, given=given)
        return replace(review, exhibits=replace(review.exhibits, file_labels=file_labels(self._store)))

    def review_under(self, change: Amendment) -> Review:
        """The live review as it would be with another budget or end date. Nothing is saved."""
        live = self.stored_review()
        previous = self.stored_review(live.previous) if live.previous else None
        settings = change.applied(SettingsFile(live.settings_text)).settings
        return self._decide(self.as_reviewed(live)[0], settings, previous, self._policies.get(live.number))

    def estimate(self) -> pd.DataFrame:
        """Estimates with 95% intervals from all that has come in. Takes in changed files."""
        return self.estimation().table

    def estimation(self) -> Estimates:
        """As `estimate`, with `.table`, `.notices` and a JSON-ready `.summary`."""
        from adaptive.review import estimate

        snapshot = self.whole_snapshot()
        return estimate(snapshot, self.settings, self.posterior_before(snapshot.as_of))

    def posterior_before(self, day: date) -> dict[str, np.ndarray] | None:
        """That of the last review of an earlier day. A fit that starts from it is quicker."""
        previous = reviews.review_before(self._store, day)
        return previous.posterior if previous else None

    def reviews(self, *, look_backs: bool = False) -> list[StoredReview]:
        """Every review that has been live, the oldest first; with `look_backs`, the others too."""
        return reviews.all_reviews(self._store, look_backs=look_backs)

    def stored_review(self, review: Review | int | None = None) -> StoredReview:
        """A review as it was made, by default the live one. It is an error if there is none."""
        if review is None or isinstance(review, int):
            return reviews.stored_review(self._store, review)
        if (found := reviews.review_like(self._store, review, settings_digest(review.settings))) is None:
            raise InputError("That review was not made by this study, or was altered since. Review again.")
        return found

    def latest_review(self, *, approved: bool = False) -> StoredReview | None:
        """The live review; with `approved`, the last that stands approved in whole or in part."""
        return reviews.live_review(self._store, approved=approved)

    def load_review(self, number: int | None = None) -> Review:
        """A stored review, whole. By default it is the live one, less the cases that have closed since."""
        stored = self.stored_review(number)
        # One from an earlier release is computed again, but its actions are those that went on the lists.
        review = stored.whole() or actions.with_actions(self.recall(stored.number), stored.actions)
        if number is not None or self.revision == stored.revision:
            return review
        return actions.without_closed(review, self._snapshots.latest(self._toml(), stored.as_of), self.settings)

    def recall(self, number: int | None = None) -> Review:
        """As an audit, compute a stored review again from the records, settings and decisions that it had."""
        stored = self.stored_review(number)
        previous = self.stored_review(stored.previous) if stored.previous else None
        return self._decide(*self.as_reviewed(stored), previous, self._policies.get(stored.number))

    def as_reviewed(self, stored: StoredReview) -> tuple[Snapshot, Settings]:
        """What a stored review saw."""
        toml = SettingsFile(stored.settings_text)
        return self._snapshots.as_reviewed(stored, toml), toml.settings

    def approved_exhibits(self, review: Review, stored: StoredReview) -> Exhibits:
        """A review's exhibits, with the sample as it stands under those of its proposals that are approved."""
        own = tuple(each.number for each in decisions.standing(self._store) if each.review == stored.number)
        if not own:
            return review.exhibits
        from adaptive.indicators import accounting

        toml, decided = SettingsFile(stored.settings_text), stored.decisions_then + own
        snapshot = self._snapshots.as_reviewed(replace(stored, decisions_then=decided), toml)
        open_ = positions(review.next_attempts["case_id"], snapshot.records.cases["case_id"])
        return replace(
            review.exhibits,
            standings=accounting.standings(snapshot, toml.settings, open_[open_ >= 0]),
            sample=accounting.sample_facts(snapshot, calibrated=review.exhibits.sample.calibrated),
        )

    def cases_now(self) -> tuple[Snapshot, pd.DataFrame, pd.DataFrame]:
        """A snapshot of all that has been taken in; where its cases stand, and which are finished; the frame by id."""
        from adaptive.indicators.accounting import standing_of

        toml = self._toml()
        snapshot, sample = self._snapshots.latest(toml, day := self.stored_review().as_of), self._records.sample(toml)
        groups = {name: stored_text.categorical(column) for name, column in sample.text.columns.items()}
        closed = closure.closed(snapshot, toml.settings)
        unresolved = ~closed | ~np.isin(snapshot.status, closing_results(toml.settings))
        if snapshot.periods:  # the snapshot may be of tomorrow
            expired = snapshot.expired & (snapshot.own_period[1] < day_number(day))
            closed, unresolved = closed | expired, unresolved & ~expired
        standing = pd.DataFrame({"standing": standing_of(snapshot, toml.settings, unresolved), "finished": closed})
        return snapshot, standing, pd.DataFrame(groups, pd.Index(sample.cases["case_id"]))

    def reviewed_models(self) -> FittedModels:
        """The live review's models, fitted again."""
        from adaptive.review import fit_models

        return fit_models(*self.as_reviewed(live := self.stored_review()), live.posterior)

    def reviewed_areas(self) -> tuple[dict[str, Run], list[str]]:
        """Small area estimates as of the live review, with notices. A faulty population file is only a notice."""
        from adaptive.areas.survey import study_areas

        try:
            return study_areas(self.reviewed_models(), self.folder)
        except InputError as error:
            return {}, [str(error)]

    def open_actions(self) -> pd.DataFrame:
        """The live review's recommendation, less the cases that have closed since."""
        review, toml = self.stored_review(), self._toml()
        return actions.open_actions(
            review.actions, review.as_of, self._snapshots.latest(toml, review.as_of), toml.settings
        )

    def current_actions(self, review: StoredReview | None = None, *, take_in: bool = True) -> pd.DataFrame:
        """What goes to interviewers now: the live review's actions, with no proposal that awaits approval.

        A case that has closed since is stopped. For a review of an earlier day, it is what went out then.
        """
        live, toml = self.stored_review(), self._toml()
        if (review := review or live).as_of < live.as_of:
            return actions.current_actions(self._store, review, None, toml.settings)
        if take_in:
            with suppress(InputError):  # a faulty export must not keep a stop from the lists
                self._take_in_files(toml)
        return actions.current_actions(self._store, review, self._snapshots.latest(toml, review.as_of), toml.settings)

    def write_actions(self, review: StoredReview, path: Path) -> Path:
        """Write a review's actions to a file that only its owner can read, unless it is in out/."""
        privacy.note_output(self._store, self.out, path, live=review.number == self.stored_review().number)
        return outputs.write_table(path, review.actions, private=True)

    # Decisions

    def approve(
        self,
        review: Review | StoredReview | int | None = None,
        *,
        only: Collection[str] = (),
        group: Group | None = None,
        cases: Sequence[str] | None = None,
        live_only: bool = False,
        user: str | None = None,
    ) -> Decision:
        """Record a review's proposals as decided, by default the live one's. Fails if a change has altered them.

        `only` names parts (subsample, stop, release, treatment) and `group` cases, as in {"region": "North"}. Stops
        alone can be picked by id, as `cases`. With `live_only`, it fails if a later review has been made.
        """
        stored = review if isinstance(review, StoredReview) else self.stored_review(review)
        self._take_in_files(toml := self._toml())
        among, parts = None, (only,) if isinstance(only, str) else tuple(only)
        if group:
            sample = self._records.sample(toml)
            among = sample.ids.take(control.select(sample, (), group))
        selection = ProposalSelection(parts, among, cases, live_only)

        def propose_again(decided: tuple[int, ...]) -> pa.Table | None:
            # An answer that has come with no date is today's, though the next review will date it yesterday.
            now = self._snapshots.of(toml, stored.as_of, decided, dated_after=stored.revision)
            if toml.digest == stored.settings_digest and snapshots.alike(
                now, self._snapshots.as_reviewed(stored, toml)
            ):
                return None
            from adaptive.review import recommend

            previous, policy = self.posterior_before(stored.as_of), self._policies.get(stored.number)
            proposals = recommend(now, toml.settings, previous, policy=policy).proposals
            return decisions.as_stored(by_case_id(proposals, now.frame_ids))

        return control.approve(self._store, stored, toml, selection, {"group": group, "user": user}, propose_again)

    def override(
        self,
        action: str,
        *,
        reason: str,
        cases: Sequence[str] = (),
        group: Group | None = None,
        mode: str | None = None,
        window: str | None = None,
        described_as: Group | None = None,
        user: str | None = None,
    ) -> Decision:
        """Order attempt, hold or stop for some cases, whatever the engine advises, until an override says clear.

        It holds from the day of the live review; review again to plan around it. "lift-opt-out" is an action too.
        `described_as` tells the audit trail which group the `cases` are.
        """
        cases = [cases] if isinstance(cases, str) else cases
        if not len(cases) and not group:
            raise InputError("An override needs cases: name them by id, or as a group such as region=North.")
        toml, live = self._toml(), self.latest_review()
        self._take_in_files(toml)
        sample, day = (
            self._records.sample(toml),
            live.as_of if live else min(default_day(toml.settings), toml.settings.start),
        )
        if action == opt_outs.LIFT:
            sample, whole = opt_outs.holding(sample, cases, self._snapshots.latest(toml, day))
            chosen = control.select(sample, cases, group)
            chosen = opt_outs.liftable(sample, chosen, whole, toml.settings, by_id=bool(len(cases)))
        else:
            chosen = control.select(sample, cases, group)
        order: dict[str, Any] = {"action": action, "mode": mode, "window": window, "reason": reason, "user": user}
        order["group"] = group or described_as
        if live and action != opt_outs.LIFT:
            order["open"] = int((positions(sample.cases["case_id"].iloc[chosen], live.actions["case_id"]) >= 0).sum())
        return control.override(self._store, sample, toml.settings, chosen, day, order)

    def undo(self, number: int | None = None, *, force: bool = False, user: str | None = None) -> Decision:
        """Take back an approval or override by its number in the audit trail; by default the last.

        A draw that has been worked is taken back only by `force`.
        """

        def require_unworked(decision: decisions.StoredDecision) -> None:
            if draws.has_lots(rows := decisions.decision_rows(self._store, decision.number)):
                self._take_in_files(toml := self._toml())
                if self.revision != decision.revision:
                    draws.require_unworked(decision, rows, self._snapshots.latest(toml, decision.day))

        return control.undo(self._store, number, user, None if force else require_unworked)

    def decisions_in_force(self) -> pd.DataFrame:
        """The rows of every approval and override that stands, in their order, each with its `number`."""
        return self._records.decided(reviews.decisions_in_force(self._store)).to_pandas()

    def decided(self, decision: Decision) -> pd.DataFrame:
        """The rows of an approval or override: case_id, kind, detail, probability, chosen and more."""
        rows = decisions.decision_rows(self._store, decision.number) if decision.number else decisions.NO_DECISIONS
        return rows.to_pandas()
