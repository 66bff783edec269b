"""The one loop: ask the model, act on the reply, append what happened."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import groupby
from typing import Any

from nooa_nb.core.attachments import as_taken_by, check_task, lasting_turn
from nooa_nb.core.errors import StepLimitError, ValidationError
from nooa_nb.core.events import Feedback, Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import Request
from nooa_nb.core.run import Run, current_run
from nooa_nb.core.secrets import learn_environment_secrets
from nooa_nb.core.spans import Span
from nooa_nb.core.stop import Stoppable
from nooa_nb.core.text import count, keep_ends
from nooa_nb.prompts import prompt

_ANSWER_LIMIT = 20_000


async def carry_out(run: Run) -> Any:
    """Take `run` to its result. However it ends, its log stays fit to continue."""
    learn_environment_secrets()
    check_task(run.task, run.model)
    token = current_run.set(run)
    try:
        with Stoppable(), Span("run", run.name, run.owner) as run.span:
            run.record(run.task)
            await _through("around_run", run, partial(_steps, run))()
            if run.answer:
                run.record(run.answer)
            return run.value
    finally:
        current_run.reset(token)
        if run.log is not None:
            if run.key is not None:
                run.log.forget(run.key)
            run.turn = lasting_turn(run.events, run.key)
            run.log.append(run.turn)
        for tell in run.when_over:
            tell(run)


async def _steps(run: Run) -> None:
    for _ in range(run.max_steps):
        reply = await _ask(run)
        if problem := _defect(reply):
            _send_back(run, problem)
        elif reply.calls:
            await _act(run, reply.calls)
        else:
            try:
                run.finish(run.conclude(reply.text), keep_ends(reply.text, _ANSWER_LIMIT))
            except ValidationError as error:
                _send_back(run, str(error))
        if run.finished:
            return
    raise StepLimitError(
        f"{run.name} reached its limit of {count(run.max_steps, 'step')} with no result. "
        f"The work done so far is kept. {run.limit_advice}"
    )


async def _ask(run: Run) -> Reply:
    with Span("request", run.model.model) as span:

        async def send(request: Request) -> Reply:
            span.request, span.sending = request, True
            try:
                reply = await run.model.reply(request, run.announce if run.stream else None)
            finally:
                span.sending = False
            paying: Run | None = run
            while paying:
                paying.usage += reply.usage
                paying = paying.parent
            return reply

        reply: Reply = await _through("around_request", run, send)(run.request())
        run.record(reply)
        return reply


def _defect(reply: Reply) -> str:
    if reply.cut_short:
        return prompt("reply_cut_short")
    return "" if reply.calls or reply.text.strip() else prompt("reply_empty")


def _send_back(run: Run, problem: str) -> None:
    run.count_retry(problem)
    run.record(Feedback(problem))


async def _act(run: Run, calls: tuple[ToolCall, ...]) -> None:
    def parallel(call: ToolCall) -> bool:
        return call.name in run.tools and run.tools[call.name].parallel

    start = len(run.events)
    try:
        for together, group in groupby(calls, parallel):
            batch = list(group)
            if together and len(batch) > 1:
                await _call_together(run, batch)
                continue
            for call in batch:
                await _call(run, call)
    finally:
        # Providers refuse a conversation in which a call has no result.
        answered = {e.call_id for e in run.events[start:] if isinstance(e, ToolResult)}
        for call in calls:
            if call.id not in answered:
                run.record(ToolResult(call.id, call.name, prompt("interrupted"), failed=True))


async def _call_together(run: Run, calls: list[ToolCall]) -> None:
    tasks = [asyncio.ensure_future(_call(run, call)) for call in calls]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _call(run: Run, call: ToolCall) -> None:
    async def execute(call: ToolCall) -> ToolResult:
        if call.problem:
            problem = call.problem
        elif call.name not in run.tools:
            problem = prompt("unknown_tool", name=call.name, tools=", ".join(run.tools) or "none")
        elif run.finished:
            problem = prompt("already_finished")
        else:
            return await run.tools[call.name].execute(call, run)
        return ToolResult(call.id, call.name, problem, failed=True)

    with Span("tool", call.name, call=call):
        result = await _through("around_tool", run, execute)(call)
        run.record(as_taken_by(run.model, result))


def _through(
    hook: str, run: Run, innermost: Callable[..., Awaitable[Any]]
) -> Callable[..., Awaitable[Any]]:
    """`innermost`, wrapped in that hook of each interceptor. The first is outermost."""
    proceed = innermost
    for interceptor in reversed(run.interceptors):
        proceed = partial(_wrap, getattr(interceptor, hook), run, proceed)
    return proceed


def _wrap(hook: Callable[..., Awaitable[Any]], run: Run, proceed: Any, *args: Any) -> Any:
    return hook(run, *args, proceed)
