"""Runs a list of middleware around the one loop."""

import asyncio
import inspect
import logging
import sys
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nooa_nb.core.errors import ConfigError, NooaError
from nooa_nb.core.events import (
    Event,
    Feedback,
    Json,
    Notice,
    Reply,
    TextDelta,
    ToolCall,
    ToolResult,
)
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask
from nooa_nb.middleware.hooks import HookInput, Middleware, ParsedCall, ParsedResponse
from nooa_nb.middleware.messages import as_messages, from_messages, paired
from nooa_nb.middleware.window import Window
from nooa_nb.models.replies import new_call_id
from nooa_nb.prompts import prompt
from nooa_nb.tools.calling import in_thread
from nooa_nb.tools.outputs import Outcome, as_output_dict, as_text, failure, for_model, outcome
from nooa_nb.tools.sandbox import ToolError
from nooa_nb.tools.state import AgentState
from nooa_nb.tools.tool import Tool

_MAY_SET = {
    "before_agent": {"messages"},
    "before_model": {"messages"},
    "after_model": {"messages", "parsed_response", "force_continue"},
    "before_tool": {"tool_input"},
    "after_tool": {"tool_output", "llm_tool_output"},
    "after_agent": {"messages", "agent_response"},
}
HOOKS = (*_MAY_SET, "wrap_model_call", "wrap_tool_call", "stream_chunk")
logger = logging.getLogger("nooa_nb")


def log_failure(what: str, error: Exception) -> None:
    logger.error("%s failed: %s", what, mask(f"{type(error).__name__}: {error}"))


def check_middleware(middleware: Any) -> Any:
    if isinstance(middleware, type) or not any(hasattr(middleware, hook) for hook in HOOKS):
        raise ConfigError(
            f"{middleware!r} is no middleware. Give an instance of a Middleware class."
        )
    return middleware


def condenser_in(middlewares: Sequence[Any]) -> Any:
    return next((one for one in middlewares if hasattr(one, "condense")), None)


def install(agent: Any, middlewares: Sequence[Any]) -> None:
    """For a class agent: `middlewares` go around each of its runs."""
    if condenser := condenser_in(list(map(check_middleware, middlewares))):
        agent._window = Window(history_tokens=sys.maxsize, condenser=condenser)
    agent._interceptors.append(_ForEachRun(middlewares, AgentState(type(agent).__name__)))


class _ForEachRun(Interceptor):
    def __init__(self, middlewares: Sequence[Any], state: AgentState) -> None:
        self._middlewares, self._state = middlewares, state

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        chain = run.interceptors[run.interceptors.index(self)] = Chain(
            self._middlewares, self._state
        )
        await chain.around_run(run, proceed)


class Chain(Interceptor):
    """One for each run. What hooks append joins the log; their other changes last for the run."""

    def __init__(self, middlewares: Sequence[Any], state: AgentState) -> None:
        self.stop_reason = "success"
        self._state = state
        self._hooks = {
            name: [
                hook
                for middleware in (middlewares[::-1] if name.startswith("after") else middlewares)
                if (hook := getattr(middleware, name, None))
                and getattr(hook, "__func__", None) is not getattr(Middleware, name)
            ]
            for name in HOOKS
        }
        self._iteration = self._most = 0
        self._system: str | None = None
        self._start: tuple[int, list[Event]] = (0, [])  # what stands for the first so many events
        self._later: list[Event] = []  # they follow the results of the last reply's calls
        self._goes_on = False

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        self._most = run.max_steps
        await self._on_messages("before_agent", run)
        await proceed()
        while self._goes_on and self.stop_reason == "success":
            run.finished, run.answer, self._goes_on = False, None, False
            run.max_steps = self._most - self._iteration
            self._later = self._later or [Feedback(prompt("go_on"))]
            await proceed()
        if self._hooks["after_agent"]:
            await self._after_agent(run)

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        self._iteration += 1
        known = len(run.events)
        while self._later:
            run.record(self._later.pop(0))
        await self._on_messages("before_model", run)
        if len(run.events) > known:
            request = replace(request, events=[*request.events, *run.events[known:]])
        seen = self._view(request)

        async def send(params: HookInput) -> Reply:
            system, events = from_messages(params.messages)
            changed = replace(seen, system=system, events=paired(events), params=params.api_params)
            return await self._streaming(run, params, proceed(changed))

        if self._hooks["wrap_model_call"] or self._hooks["stream_chunk"]:
            reply = await self._wrapped("wrap_model_call", send)(self._input(seen))
            reply = Reply(reply) if isinstance(reply, str) else reply
            if not isinstance(reply, Reply):
                raise ConfigError("wrap_model_call must return what call_next gave it, or a text.")
        else:
            reply = await proceed(seen)
        return await self._after_model(request, reply) if self._hooks["after_model"] else reply

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        if not any(self._hooks[name] for name in ("before_tool", "after_tool", "wrap_tool_call")):
            return await proceed(call)
        tool = run.tools.get(call.name)
        results: list[tuple[ToolResult, Json]] = []

        def result_for(output: Any) -> ToolResult:
            if results and _is_unchanged(output, results[-1][1]):
                return results[-1][0]
            if isinstance(tool, Tool):
                return tool.outcome(call, as_output_dict(output))
            output = as_output_dict(output)
            return outcome(call.id, call.name, output, as_text(for_model(output)))

        async def execute(params: HookInput) -> Json:
            result = await proceed(replace(call, arguments=params.tool_input))
            plain = {"error" if result.failed else "result": result.text}
            results.append((result, result.output if isinstance(result, Outcome) else plain))
            return dict(results[-1][1])

        given = HookInput(self._state, tool_name=call.name, tool_call_id=call.id)
        given.tool_input = dict(call.arguments)
        await self._run_hooks("before_tool", given)
        try:
            given.tool_output = await self._wrapped("wrap_tool_call", execute)(given)
        except Exception as error:
            if isinstance(error, NooaError) and not isinstance(error, ToolError):
                raise
            given.tool_output = failure(call.name, error)
        result = result_for(given.tool_output)
        given.llm_tool_output = _whole_text(result)
        for hook in self._hooks["after_tool"]:
            changes = await self._run_hook("after_tool", hook, given)
            if "tool_output" in changes:
                result = result_for(given.tool_output)
                given.llm_tool_output = changes.get("llm_tool_output", _whole_text(result))
        if given.llm_tool_output is _whole_text(result):
            return result
        text = as_text(for_model(as_output_dict(given.llm_tool_output)))
        return replace(result, text=outcome(call.id, call.name, {}, text).text)

    def _view(self, request: Request) -> Request:
        covered, start = self._start
        events = paired([*start, *request.events[covered:]]) if covered else request.events
        system = request.system if self._system is None else self._system
        return replace(request, system=system, events=events)

    def _input(self, seen: Request, **fields: Any) -> HookInput:
        messages = as_messages(seen.system, seen.events)
        numbers = self._iteration, self._most
        return HookInput(self._state, messages, *numbers, dict(seen.params), **fields)

    def _adopt(self, request: Request, system: str, events: list[Event]) -> list[Event]:
        """Take what hooks made of `request`, and return the events that they only appended."""
        seen = self._view(request)
        if system != seen.system:
            self._system = system
        before = from_messages(as_messages("", seen.events))[1]
        if events[: len(before)] == before:
            return events[len(before) :]
        self._start = len(request.events), events
        return []

    async def _on_messages(self, name: str, run: Run) -> None:
        if self._hooks[name]:
            given = self._input(self._view(request := run.request()))
            await self._run_hooks(name, given)
            for event in self._adopt(request, *from_messages(given.messages)):
                run.record(event)

    async def _after_model(self, request: Request, reply: Reply) -> Reply:
        calls = [ParsedCall(call.name, dict(call.arguments), call.id) for call in reply.calls]
        given = self._input(self._view(request), original_response=reply.text)
        given.parsed_response = ParsedResponse(calls)
        given.messages.append(own := as_messages("", [reply])[0])
        await self._run_hooks("after_model", given)
        messages = given.messages
        place = messages.index(own) if own in messages else len(messages)
        self._later += self._adopt(request, *from_messages(messages[:place]))
        self._later += from_messages(messages[place + 1 :])[1]
        problems = {call.id: call.problem for call in reply.calls}
        made = tuple(
            ToolCall(
                id := c.tool_call_id or new_call_id(),
                c.tool_name,
                c.parameters,
                problems.get(id, ""),
            )
            for c in given.parsed_response.tool_calls
        )
        self._goes_on = given.force_continue and not made
        return replace(reply, text=own.content, calls=made)

    async def _after_agent(self, run: Run) -> None:
        request, response = run.request(), run.answer.text if run.answer else ""
        is_text = isinstance(run.value, str)
        given = self._input(self._view(request), stop_reason=self.stop_reason)
        given.agent_response = response = run.value if is_text else response
        await self._run_hooks("after_agent", given)
        start = self._start
        for event in self._adopt(request, *from_messages(given.messages)):
            run.record(event)
        if self._start is not start and run.log is not None:  # a history for later runs
            run.log.rewrite([turn for turn in run.log.turns if turn not in run.history])
            run.events[:] = paired(self._start[1])
        if is_text and given.agent_response != response:
            run.finish(given.agent_response, given.agent_response)

    async def _run_hooks(self, name: str, given: HookInput) -> None:
        for hook in self._hooks[name]:
            await self._run_hook(name, hook, given)

    async def _run_hook(
        self, name: str, hook: Callable[[HookInput], Any], given: HookInput
    ) -> Json:
        try:
            result = hook(given)
            result = await result if inspect.isawaitable(result) else result
            changes: Json = {} if result is None else result.changes
            if wrong := changes.keys() - _MAY_SET[name]:
                raise ConfigError(f"It may set {sorted(_MAY_SET[name])}, not {sorted(wrong)}.")
            from_messages(changes.get("messages", ()))  # so that a wrong message fails here
        except Exception as error:
            log_failure(f"The {name} hook {getattr(hook, '__qualname__', hook)}", error)
            return {}
        vars(given).update(changes)
        return changes

    def _wrapped(self, name: str, innermost: Any) -> Callable[[HookInput], Awaitable[Any]]:
        call_next = innermost
        for wrapper in reversed(self._hooks[name]):
            call_next = partial(_wrap, wrapper, call_next)
        return call_next  # type: ignore[no-any-return]

    async def _streaming(self, run: Run, params: HookInput, asking: Awaitable[Reply]) -> Reply:
        """The reply, with its text as the `stream_chunk` hooks left it."""
        if not self._hooks["stream_chunk"]:
            return await asking
        listeners, was_streaming = run.listeners, run.stream
        came: list[str] = []
        passed: list[str] = []

        def listen(event: Any) -> None:
            if isinstance(event, Notice):  # the reply starts anew
                del came[:], passed[:]
            elif isinstance(event, TextDelta):
                came.append(event.text)
                for hook in self._hooks["stream_chunk"]:
                    try:
                        event = event and hook(event, params)
                    except Exception as error:
                        log_failure("A stream_chunk hook", error)
                passed.append(event.text if event else "")
            for listener in listeners if event else ():
                listener(event)

        run.listeners, run.stream = [listen], True
        try:
            reply = await asking
        finally:
            run.listeners, run.stream = listeners, was_streaming
        is_all_text = "".join(came).strip() == reply.text.strip()
        return replace(reply, text="".join(passed)) if is_all_text and came != passed else reply


def _is_unchanged(output: Any, original: Json) -> bool:
    """By identity, as `==` on a table gives no yes or no."""
    is_alike = isinstance(output, dict) and output.keys() == original.keys()
    return is_alike and all(output[key] is value for key, value in original.items())


def _whole_text(result: ToolResult) -> str:
    return result.whole_text if isinstance(result, Outcome) else result.text


async def _wrap(
    wrapper: Any, call_next: Callable[[HookInput], Coroutine[Any, Any, Any]], params: HookInput
) -> Any:
    if inspect.iscoroutinefunction(wrapper):
        return await wrapper(params, call_next)
    # A plain wrapper waits for `call_next`, so it needs a thread while the loop goes on.
    loop, started, is_over = asyncio.get_running_loop(), [], False

    def blocking(params: HookInput) -> Any:
        if is_over:
            raise asyncio.CancelledError
        started.append(asyncio.run_coroutine_threadsafe(call_next(params), loop))
        return started[-1].result()

    try:
        return await in_thread(lambda: wrapper(params, blocking))
    finally:
        is_over = True
        for future in started:
            future.cancel()
