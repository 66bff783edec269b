"""Rows on a Dask cluster. The notebook still keeps the order, the checkpoint and the progress."""

import asyncio
import os
import time
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import cycle
from typing import Any, Self

import distributed

from nooa_nb.agents.batches.outcomes import Outcome, Reader, call_once
from nooa_nb.agents.batches.pacing import Limits, Pacer, Window
from nooa_nb.agents.batches.shipping import pack, unpack
from nooa_nb.agents.methods import CONCURRENCY, Generated
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError, TransientModelError
from nooa_nb.core.events import Json, Usage
from nooa_nb.core.protocols import Model
from nooa_nb.middleware.costs import Spent, add_spending, check_budgets
from nooa_nb.middleware.replay import active_recorder
from nooa_nb.models.client import on_retry
from nooa_nb.traces.records import merge_spans, spans_of

_PROCESS = os.urandom(8).hex()
_limits: dict[str, Limits] = {}  # on the scheduler, where every worker can ask


@dataclass
class _Report:
    outcome: Outcome
    spans: list[Json]
    throttles: list[float | None]  # the Retry-After of each 429
    process: str


class Cluster:
    def __init__(
        self,
        client: Any,
        method: Generated,
        shared: dict[str, Any],
        model: Model,
        limits: Limits | None,
    ) -> None:
        if client.asynchronous or client.status != "running":
            raise ConfigError("Pass a Dask Client that is running, made without asynchronous=True.")
        if active_recorder():
            raise ConfigError(
                "Replay does not reach Dask workers. Turn it off, or leave client out."
            )
        self._client, self._model, self._limits = client, model.model, limits
        self._id = f"{method.__name__}-{os.urandom(8).hex()}"
        # A task and not scattered data, so that the cluster can make it again if a worker dies.
        self._packed = client.submit(bytes, pack(method, shared, model), key=f"agent-{self._id}")
        self._workers = cycle(client.nthreads() or [None])

    def __enter__(self) -> Self:
        if self._limits:
            self._client.run_on_scheduler(_share, self._id, self._limits)
        return self

    def __exit__(self, *_: object) -> None:
        self._packed.release()
        if self._limits and self._client.status == "running":
            self._client.run_on_scheduler(_share, self._id, None)

    async def call(self, window: Window, reader: Reader, row: dict[str, Any]) -> Outcome:
        check_budgets()
        return await window.through(partial(self._call, window, reader, row))

    async def _call(self, window: Window, reader: Reader, row: dict[str, Any]) -> Outcome:
        sent_at, worker = time.monotonic(), next(self._workers)
        future = self._client.submit(
            _on_worker,
            self._packed,
            _Row(row),
            self._limits and self._id,
            key=f"{self._id}-{os.urandom(8).hex()}",
            workers=worker,
            allow_other_workers=worker is not None,
        )
        try:
            fetch = asyncio.run_coroutine_threadsafe(
                _result(future), self._client.loop.asyncio_loop
            )
            report: _Report = await asyncio.wrap_future(fetch)
        except distributed.KilledWorker as error:
            return Outcome(error=error)
        finally:
            future.release()
        for retry_after in report.throttles:
            window.narrow(sent_at, retry_after)
        outcome = report.outcome
        merge_spans(report.spans)
        if report.process != _PROCESS:  # a cluster of threads has counted here already
            self._count(report)
        if outcome.text is not None:
            outcome.value = reader.value(outcome.text)
        return outcome

    def _count(self, report: _Report) -> None:
        for span in report.spans:
            if span["kind"] == "request" and "usage" in span:
                sent, received, cached, cost = span["usage"]
                usage = Usage(sent, received, cached, cost or 0.0)
                add_spending(self._model, Spent(1, usage, cost is None), sent + received)


class _Row:
    """Keeps Dask from reading the user's data as keys and tasks."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments = arguments


async def _result(future: Any) -> Any:
    return await future.client.gather(future, asynchronous=True)


def _share(job: str, limits: Limits | None) -> None:
    if limits:
        _limits[job] = limits
    else:
        _limits.pop(job, None)


async def _reserve_on_scheduler(job: str, requests: int, tokens: int) -> float:
    if job not in _limits:
        raise ConfigError("The batch has ended.")
    return await _limits[job].reserve(requests, tokens)


_unpacked = lru_cache(maxsize=4)(unpack)


def _on_worker(packed: bytes, row: _Row, limited_job: str | None) -> _Report:
    method, shared, model = _unpacked(packed)
    client, started, throttles = distributed.get_client(), time.time(), []

    async def reserve(requests: int, tokens: int) -> float:
        return float(client.run_on_scheduler(_reserve_on_scheduler, limited_job, requests, tokens))

    def note_retry(error: TransientModelError, _: float) -> None:
        if error.status == 429:
            throttles.append(error.retry_after)

    async def call() -> Outcome:
        with Pacer(CONCURRENCY, reserve if limited_job else None).installed():
            on_retry.set(note_retry)
            return await call_once(method, shared | row.arguments, model)

    distributed.secede()  # a row mostly waits, so `concurrency` counts, not the worker's threads
    outcome = run_blocking(call())
    if outcome.text is not None:
        outcome.value = None  # the notebook reads the text into its own class
    return _Report(outcome, spans_of(outcome.trace, started), throttles, _PROCESS)
