"""One study as the service holds it: the store, the queue, and the workers that keep the two in step."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
from fastapi import Depends, HTTPException, Request

from adaptive.errors import InputError
from adaptive.service import jobs
from adaptive.service.batches import SOURCE, Results, rows_of
from adaptive.service.day_list import DAY, hashes, seconds
from adaptive.service.leases import Leases
from adaptive.service.queue import Queue
from adaptive.study import Decision, Intake, Study

Result = TypeVar("Result")
Clock = Callable[[], datetime]

_WATCH_SECONDS = 2.0
_log = logging.getLogger(__name__)


class Desk:
    """Call its methods from the event loop only."""

    def __init__(self, folder: Path, clock: Clock | None, workers: Callable[[], Executor]) -> None:
        self.study = Study.open(folder)
        self.leases = Leases(folder)
        self._clock, self._new_workers, self._workers = clock, workers, workers()
        self._settings = self.study.settings
        self._queue: Queue | None = None
        self._fault: str | None = None
        self._day: date | None = None  # for which the queue was made
        self._event = 0  # the last of the audit trail that it reflects
        self._doubtful = False
        self.changes = 0  # times that the study was found changed, other than by posts
        self._meanwhile: list[tuple[int, Results]] | None = None  # posted while a new queue is being made
        self._refreshing, self._reviewing, self._posting = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)
        self.leases.close()
        self.study.close()

    def now(self) -> datetime:
        """The time where the fieldwork is."""
        zone = self._settings.timezone
        return self._clock() if self._clock else datetime.now(ZoneInfo(zone) if zone else None).replace(tzinfo=None)

    async def run(self, job: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        workers, call = self._workers, partial(job, self.study.folder, *arguments, **options)
        try:
            return await asyncio.get_running_loop().run_in_executor(workers, call)
        except BrokenExecutor:
            if workers is self._workers:
                self._workers = self._new_workers()
            raise HTTPException(503, "A worker process died, perhaps for want of memory. Try again.") from None

    async def queue(self) -> Queue:
        if self._day != self.now().date():
            await self.refresh()
        if self._fault or self._queue is None:
            raise HTTPException(409, self._fault or "This study has not been reviewed yet. POST /reviews first.")
        return self._queue

    async def post(self, table: str, body: bytes, user: str) -> Intake:
        """Store a batch, and let it take effect in the queue before it is acknowledged."""

        def store() -> tuple[Intake, Results | None]:
            settings = self.study.settings
            rows = rows_of(body, settings, table)
            results = Results.of(rows, settings, table) if len(rows) and table != "frame" else None
            return self.study.take_in(table, rows, source=SOURCE, user=user), results

        # The store takes one writer at a time anyway, and more threads would only starve the queue.
        async with self._posting:
            intake, results = await asyncio.to_thread(store)
            if results is not None and (intake.added or intake.corrected):
                self._take_note(intake, results)
        return intake

    def _take_note(self, intake: Intake, results: Results) -> None:
        now, case, time = self.now(), hashes(results.case_id), seconds(results.time)
        today = time >= seconds(now) // DAY * DAY
        self.leases.note_busy(
            zip(case[today & results.busy].tolist(), time[today & results.busy].tolist(), strict=True)
        )
        held = self.leases.held(int(seconds(now)))
        reported = np.isin(list(held.values()), case[(today | np.isnat(results.time)) & (results.mode >= 0)])
        self.leases.release(name for name, done in zip(held, reported, strict=True) if done)
        if self._queue and intake.revision > self._queue.listed.revision:
            self._queue.add(results, now)
        if self._meanwhile is not None:
            self._meanwhile.append((intake.revision, results))
        # Rows that were known already have now been counted twice, which errs on the safe side until the recount.
        self._doubtful |= bool(intake.corrected or intake.unchanged)

    async def review(self, as_of: date | None) -> int:
        async with self._reviewing:
            number = await self.run(jobs.review, as_of or min(self.now().date(), self._settings.end + timedelta(1)))
        await self.refresh()
        return number

    async def decide(self, how: Callable[..., Decision], **order: Any) -> Decision:
        try:
            return await self.run(jobs.decide, how, **order)
        finally:  # the decision may stand even if its files could not be written
            await self.refresh()

    async def refresh(self) -> None:
        """Make the queue anew if the study has changed. The old one goes on answering meanwhile."""
        async with self._refreshing:
            if not await self._stale():
                return
            self.changes += 1
            day, self._meanwhile, self._doubtful = self.now().date(), [], False
            try:
                event = await asyncio.to_thread(self._last_event)
                self._settings = self.study.settings
                listed = await self.run(jobs.day_list, day)
                async with self._posting:
                    queue = Queue(listed, self.leases) if listed else None
                    for revision, results in self._meanwhile:
                        if queue and revision > queue.listed.revision:
                            queue.add(results, self.now())
                    self._queue, self._fault, self._day, self._event = queue, None, day, event
            except InputError as error:
                # Decisions may have changed, so the old queue cannot be trusted either.
                self._fault, self._day = f"The queue is stopped until this is mended: {error}", day
            finally:
                self._meanwhile = None

    def _last_event(self) -> int:
        return max((event["number"] for event in self.study.history(last=1)), default=0)

    async def _stale(self) -> bool:
        """Whether anything but our own posts has changed the study, such as a command run from cron."""

        def changed() -> bool:
            new = self._last_event() - self._event
            # Others may be adding events, so look a little further back than the count.
            events = (
                [each for each in self.study.history(last=new + 100) if each["number"] > self._event] if new else []
            )
            if len(events) >= new + 100 or self.study.settings is not self._settings:
                return True
            if any(each["kind"] != "intake" or any(s["source"] != SOURCE for s in each["sources"]) for each in events):
                return True
            self._event += len(events)
            return False

        if self._day != self.now().date() or self._fault or self._doubtful:
            return True
        try:
            return await asyncio.to_thread(changed)
        except InputError:
            return True

    async def watch(self) -> None:
        while True:
            try:
                await self.refresh()
            except Exception:
                _log.exception("The queue could not be brought up to date.")
            await asyncio.sleep(_WATCH_SECONDS)


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


AtDesk = Annotated[Desk, Depends(_desk)]
