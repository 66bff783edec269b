"""Working through the rows: a fixed number of tasks, each taking the next row that is left."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from nooa_nb.agents.batches.ledger import Ledger
from nooa_nb.agents.batches.outcomes import Outcome
from nooa_nb.agents.batches.pacing import Pacer
from nooa_nb.agents.batches.progress import Progress
from nooa_nb.agents.batches.spelling import digest
from nooa_nb.agents.decisions.questions import NoProbabilitiesError
from nooa_nb.core.errors import AuthenticationError, FatalError, ModelError, TransientModelError
from nooa_nb.core.stop import Stoppable
from nooa_nb.models.direct import connections_on_this_loop

_ENDS_THE_JOB = (AuthenticationError, FatalError, NoProbabilitiesError)
_UNREACHABLE = (None, 429, 502, 503)
_MOST_IN_A_ROW = 20
_QUOTA_PAUSES = (10, 20, 40)  # together over a minute, which most quotas count in
_REDRAW_SECONDS = 0.25
_LONGEST_TURN = 0.05
_STOPPED = "stopped; the same call does what is missing"


@dataclass(kw_only=True)
class Job:
    """`repeatable` rows have no effects, so one that met a passing fault may start over."""

    rows: Iterable[dict[str, Any]]
    call: Callable[[dict[str, Any]], Awaitable[Outcome]]
    key: Callable[[dict[str, Any]], bytes]
    deliver: Callable[[int, Outcome], None]
    ledger: Ledger
    pacer: Pacer
    progress: Progress
    repeatable: bool
    share_equal: bool

    _under_way: dict[bytes, list[int]] = field(default_factory=dict)
    _failed: dict[bytes, Exception] = field(default_factory=dict)
    _fatal: Exception | None = None
    _successes: int = 0
    _unreachable: int = 0

    async def run(self) -> None:
        async with connections_on_this_loop() if self.repeatable else nullcontext():
            with Stoppable(), self.pacer.installed():
                await self._supervise()
        if self._fatal:
            raise self._fatal

    async def _supervise(self) -> None:
        numbered = enumerate(self.rows)
        self.progress.draw()
        workers = min(self.pacer.window.widest, self.progress.total)
        tasks = [asyncio.ensure_future(self._work(numbered)) for _ in range(workers)]
        pending = set(tasks)
        try:
            while pending:
                ended, pending = await asyncio.wait(pending, timeout=_REDRAW_SECONDS)
                for task in ended:
                    task.result()
                self.progress.draw(self._note())
        finally:
            for task in pending:
                task.cancel()
            is_whole = self.progress.done == self.progress.total and not self._fatal
            self.progress.draw("" if is_whole else _STOPPED, ended=True)
            await asyncio.gather(*tasks, return_exceptions=True)

    def _note(self) -> str:
        width, widest = int(self.pacer.window.width), self.pacer.window.widest
        slowed = f"slowed to {width} at a time" if width < widest else ""
        return " · ".join(filter(None, [slowed, self.pacer.last_wait]))

    async def _work(self, numbered: Iterable[tuple[int, dict[str, Any]]]) -> None:
        turn = _LONGEST_TURN / self.pacer.window.widest
        turn_ends = time.monotonic() + turn
        try:
            for position, row in numbered:
                if self._fatal:
                    return
                await self._do(position, row)
                if time.monotonic() > turn_ends:  # rows that never wait must not shut Stop out
                    await asyncio.sleep(0)
                    turn_ends = time.monotonic() + turn
        except Exception as error:  # the checkpoint failed, say: let the rows under way finish
            self._end(error)

    async def _do(self, position: int, row: dict[str, Any]) -> None:
        key = self.key(row)
        if not self.share_equal and (key in self._under_way or self.ledger.is_repeat(key)):
            key = digest(f"{key.hex()}{position}")
        if key in self._under_way:
            self._under_way[key].append(position)
            return
        if known := self._known(key):
            self._hand_over(position, known)
            return
        self._under_way[key] = []
        outcome = await self._persist(row)
        if outcome.error is None:
            await self.ledger.put(key, outcome)
        elif self.share_equal:
            self._failed[key] = outcome.error
        self._hand_over(position, outcome)
        for twin in self._under_way.pop(key):
            self._hand_over(twin, self._known(key) or replace(outcome, reused=True))

    def _known(self, key: bytes) -> Outcome | None:
        return Outcome(error=self._failed[key]) if key in self._failed else self.ledger.get(key)

    async def _persist(self, row: dict[str, Any]) -> Outcome:
        """Start a row over while others get through, or while a quota that has served is used up."""
        successes, outcome = self._successes, await self.call(row)
        for pause in _QUOTA_PAUSES if self.repeatable else ():
            if not isinstance(outcome.error, TransientModelError):
                break
            if successes == self._successes:
                is_quota = outcome.error.status == 429 and outcome.error.retry_after is None
                if self._fatal or not (is_quota and successes):
                    break
                self.pacer.last_wait = f"The rate limit holds. Trying again in {pause} s."
                await asyncio.sleep(pause)
            spent, outcome = outcome.usage, await self.call(row)
            outcome.usage += spent
        self._judge(outcome.error)
        return outcome

    def _judge(self, error: Exception | None) -> None:
        """End the job on an error that every other row would meet too."""
        if error is None:
            self._successes, self._unreachable = self._successes + 1, 0
            return
        status = error.status if isinstance(error, ModelError) else 0
        self._unreachable += isinstance(error, TransientModelError) and status in _UNREACHABLE
        left = self.progress.total - self.progress.done - len(self._under_way)
        is_down = self._unreachable >= _MOST_IN_A_ROW and left > 0
        if isinstance(error, _ENDS_THE_JOB) or status in (404, 405) or is_down:
            self._end(error)

    def _end(self, error: Exception) -> None:
        self._fatal = self._fatal or error
        self.pacer.halt()

    def _hand_over(self, position: int, outcome: Outcome) -> None:
        self.progress.add(outcome)
        self.deliver(position, outcome)
