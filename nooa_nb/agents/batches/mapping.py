"""`method.map`: checks what it was given, runs the job and shapes its results."""

import gc
import math
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from nooa_nb.agents.batches.job import Job
from nooa_nb.agents.batches.ledger import Ledger
from nooa_nb.agents.batches.outcomes import Outcome, Reader, call_once
from nooa_nb.agents.batches.pacing import NOT_ASKED, Limits, Pacer, Window
from nooa_nb.agents.batches.progress import Progress
from nooa_nb.agents.batches.recipes import Keys
from nooa_nb.agents.batches.results import PENDING, Batch, MapError, explain
from nooa_nb.agents.batches.rows import Rows
from nooa_nb.agents.calls import fields_of, steady_fields
from nooa_nb.agents.methods import CONCURRENCY, Generated
from nooa_nb.core.errors import ConfigError, NooaError
from nooa_nb.core.run import Run, current_run
from nooa_nb.core.text import count
from nooa_nb.core.user import notify
from nooa_nb.models.client import gate

MOST_CONCURRENCY = 10_000
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
CallRow = Callable[[dict[str, Any]], Awaitable[Outcome]]


@dataclass(frozen=True)
class Options:
    concurrency: int = CONCURRENCY
    checkpoint: str | os.PathLike[str] | None = None
    errors: str = "raise"
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None
    progress: bool = True
    client: Any = None

    def __post_init__(self) -> None:
        if type(self.concurrency) is not int or not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise ConfigError(
                f"concurrency is {self.concurrency!r}. Give a whole number from 1 to {MOST_CONCURRENCY:,}."
            )
        if self.errors not in ("raise", "keep"):
            raise ConfigError(f'errors is {self.errors!r}. Use "raise" or "keep".')
        for name in ("requests_per_minute", "tokens_per_minute"):
            limit = getattr(self, name)
            if limit is not None and not (isinstance(limit, int | float) and 0 < limit < math.inf):
                raise ConfigError(f"{name} is {limit!r}. Give a number above 0.")
        if not isinstance(self.checkpoint, str | os.PathLike | None) or self.checkpoint == "":
            raise ConfigError('checkpoint takes the name of a file, such as "tickets.db".')
        if self.client is not None and not hasattr(self.client, "run_on_scheduler"):
            raise ConfigError(
                "client= takes a dask.distributed Client. A model goes in llm=, and an argument "
                "named client in a column."
            )

    def limits(self) -> Limits | None:
        given = self.requests_per_minute, self.tokens_per_minute
        return Limits(*given) if any(given) else None

    def pacer(self) -> Pacer:
        limits = self.limits()
        return Pacer(self.concurrency, limits.reserve if limits else None)

    def bar(self, title: str, total: int) -> Progress:
        is_nested = gate.get() is not None or current_run.get() is not None
        return Progress(title, total, self.progress and not is_nested)


def start_map(
    method: Generated, given: Any, keywords: dict[str, Any], options: Options
) -> Coroutine[Any, Any, Any]:
    require_bound(method)
    shared, overrides = method.split_overrides(keywords)
    rows = Rows(given, method.__name__, method.__signature__, shared)
    rows.check(allow_missing=options.errors == "keep")
    outline = method.outline(overrides)
    if options.checkpoint is not None and method.result.json_schema is None:
        raise ConfigError(
            f"A checkpoint holds results as JSON, and a {method.result.name} has no such form. "
            "Return plain data or a Pydantic model, or leave checkpoint out."
        )
    return _map(method, rows, shared, outline, options)


def require_bound(method: Any) -> None:
    if isinstance(method, Generated) and "self" in method.__signature__.parameters:
        owner = method.__wrapped__.__qualname__.split(".")[-2:][0]
        raise ConfigError(f"Take the method from an agent, as in {owner}().{method.__name__}.")


async def _map(
    method: Generated, rows: Rows, shared: dict[str, Any], outline: Run, options: Options
) -> Any:
    reader, keys = Reader(outline.conclude, method.result), Keys(method, shared)
    ledger = Ledger(keys.recipe(outline), reader, options.checkpoint)
    if ledger.changed:
        notify(
            f"The {' and the '.join(ledger.changed)} of {outline.name} changed since {options.checkpoint} "
            "was written, so its rows are asked anew. The earlier results stay in the file."
        )
    batch = Batch(outline.name, reader, rows, shared)
    progress, pacer = options.bar(outline.name, len(rows)), options.pacer()
    with (
        _caller(method, shared, outline, options, pacer.window, reader) as call,
        nullcontext() if outline.tools or method.has_prefill else _lean(method.agent),
    ):
        job = Job(
            rows=rows,
            call=partial(_unless_missing, rows, call),
            key=keys,
            deliver=batch.take,
            ledger=ledger,
            pacer=pacer,
            progress=progress,
            repeatable=not outline.tools,
            share_equal=not outline.tools,
        )
        try:
            await job.run()
        except NooaError as error:
            if ledger:
                _hand_over_anyway(error, batch, ledger, keys)
            raise
    if ledger.kept_only_here:
        notify(
            f"{count(ledger.kept_only_here, 'result')} did not go into the checkpoint: each holds a "
            "secret, or would come back from JSON as something else. A precise return type helps."
        )
    batch.usage = progress.usage
    batch.failures.sort(key=lambda failure: failure.position)
    results = batch.shaped()
    if not batch.failures:
        ledger.release()
    elif options.errors == "raise":
        raise MapError(_failed(batch), results, batch.failures) from batch.failures[0].error
    return results


def _hand_over_anyway(error: NooaError, batch: Batch, ledger: Ledger, keys: Keys) -> None:
    """With the credit or budget spent, no later call could return what is paid for."""
    not_asked = Outcome(error=NooaError(NOT_ASKED))
    for position, row in enumerate(batch.rows):
        if batch.values[position] is PENDING:
            batch.take(position, ledger.get(keys(row)) or not_asked)
    vars(error)["results"] = batch.shaped()
    error.add_note("What is done is kept, and is in this error's `.results`.")


@contextmanager
def _caller(
    method: Generated,
    shared: dict[str, Any],
    outline: Run,
    options: Options,
    window: Window,
    reader: Reader,
) -> Iterator[CallRow]:
    if options.client is None:
        yield lambda row: call_once(method, shared | row, outline.model)
        return
    from nooa_nb.agents.batches.on_dask import Cluster

    with Cluster(options.client, method, shared, outline.model, options.limits()) as cluster:
        yield partial(cluster.call, window, reader)


@contextmanager
def _lean(agent: Any) -> Iterator[None]:
    """For rows that run no code: the agent is described once, and garbage is looked for less often.

    At its usual pace, the collector spends a fifth of a row's time on the calls under way.
    """
    token, usual = steady_fields.set((agent, fields_of(agent))), gc.get_threshold()
    is_eager = 0 < usual[0] < _OBJECTS_BETWEEN_COLLECTIONS
    if is_eager:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if is_eager:
            gc.set_threshold(*usual)
        steady_fields.reset(token)


async def _unless_missing(rows: Rows, call: CallRow, row: dict[str, Any]) -> Outcome:
    if name := rows.missing_in(row):
        return Outcome(error=ConfigError(f"`{name}` is missing, so nothing was asked."))
    return await call(row)


def _failed(batch: Batch) -> str:
    by_kind = Counter(type(failure.error) for failure in batch.failures)
    examples = {type(failure.error): failure for failure in reversed(batch.failures)}
    lines = [
        f"- {count(number, 'row')}, first {examples[kind].label!r}: {explain(examples[kind].error)}"
        for kind, number in by_kind.most_common(3)
    ]
    return "\n".join(
        [
            f"{len(batch.failures):,} of {count(len(batch.values), 'row')} failed in {batch.title}.",
            *lines,
            'The others are kept: the same call asks only for these, and errors="keep" returns what '
            "there is. This error has `.results` and `.failures`.",
        ]
    )
